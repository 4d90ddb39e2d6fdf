package users

import (
	"context"
	"errors"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// identity is a person as a provider knows them.
type identity struct {
	subject, name, email string
	groups               []string
}

type claims map[string]any

// at takes a claim's name, which may have dots in it, or else a path such as realm_access.roles.
func (c claims) at(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	return jsonval.At(map[string]any(c), name)
}

func (c claims) identity(p *IdentityProvider, subject string) (identity, error) {
	person := identity{subject: subject}
	if person.name, _ = c.at(p.UsernameClaim).(string); person.name == "" {
		return person, fault.New(fault.Unauthenticated, "the provider sent no claim %q for the user's name; it sent %s",
			p.UsernameClaim, strings.Join(defs.Keys(c), ", "))
	}
	if jsonval.Text(c["email_verified"]) != "false" {
		person.email, _ = c["email"].(string)
	} else if p.UsernameClaim == "email" {
		return person, fault.New(fault.Unauthenticated, "the provider has not verified the address %s", person.name)
	}
	values, isList := c.at(p.GroupsClaim).([]any)
	if !isList {
		values = []any{c.at(p.GroupsClaim)}
	}
	for _, value := range values {
		if group, ok := value.(string); ok {
			person.groups = append(person.groups, group)
		}
	}
	return person, nil
}

// enrol makes or updates the user that a person is, and gives their name. That is empty for one who is refused before they have a user.
func (s *Service) enrol(ctx context.Context, p *IdentityProvider, person identity, source string) (string, error) {
	grant := p.grant(person.groups)
	var refusal error
	if len(grant.Groups)+len(grant.Roles) == 0 {
		refusal = fault.New(fault.Unauthenticated, "none of the groups that %s has at the provider gives access to cmpd", person.name)
	}
	subject := postgres.Text(person.subject)
	// The name of the first sign-in stays, since stacks are owned by name.
	var name string
	err := s.pool.QueryRow(ctx, `SELECT user_name FROM identities WHERE provider = $1 AND issuer = $2 AND subject = $3`, p.Name, p.Issuer, subject).Scan(&name)
	isNew := errors.Is(err, pgx.ErrNoRows)
	if isNew && refusal != nil {
		return "", refusal
	} else if isNew {
		name, err = person.name, s.bind(ctx, p, subject, person.name)
	}
	if err != nil {
		return "", err
	}
	by := auth.Server
	by.Source = source
	err = s.amend(ctx, by, name, "", func(user *User, exists bool) error {
		switch {
		case exists && user.IdentityProvider != p.Name:
			return errNameTaken(name)
		case user.Disabled:
			return fault.New(fault.Unauthenticated, "the user %s is disabled", name)
		case person.email != "":
			user.Email = person.email
		}
		user.IdentityProvider, user.Groups, user.Roles = p.Name, grant.Groups, grant.Roles
		return nil
	})
	switch {
	case err != nil && isNew:
		_, undoing := s.pool.Exec(context.WithoutCancel(ctx), `DELETE FROM identities WHERE provider = $1 AND issuer = $2 AND subject = $3`, p.Name, p.Issuer, subject)
		return "", errors.Join(err, undoing)
	case err == nil && refusal != nil:
		if err = endAccess(ctx, s.pool, name); err == nil {
			err = refusal
		}
	}
	return name, err
}

func errNameTaken(name string) error {
	return fault.New(fault.Unauthenticated, "the name %s belongs to another user of cmpd: ask an admin", name)
}

// bind gives a name to a subject, before the user is written, so that of two who claim it at once only one goes on.
func (s *Service) bind(ctx context.Context, p *IdentityProvider, subject, name string) error {
	if user, err := s.find(ctx, s.pool, name); err != nil {
		return err
	} else if user != nil && user.IdentityProvider != p.Name {
		return errNameTaken(name)
	}
	bound, err := s.pool.Exec(ctx, `INSERT INTO identities (user_name, provider, issuer, subject) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		postgres.Text(name), p.Name, p.Issuer, subject)
	if err == nil && bound.RowsAffected() == 0 {
		return errNameTaken(name)
	}
	return err
}
