package users

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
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

// withholds reports whether the provider says that it has a claim, and has not sent it.
func (c claims) withholds(name string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return c.at(name) == nil && (elsewhere[name] != nil || name == "groups" && jsonval.Text(c["hasgroups"]) == "true")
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
	if len(p.Grants) > 0 && c.withholds(p.GroupsClaim) {
		return person, fault.New(fault.Unauthenticated, "the provider left out the groups of %s, as Entra ID does "+
			"for one who has over 200. Nothing of theirs has changed. An admin can have it send only the groups "+
			"that are assigned to the application, or use its roles as groups_claim", person.name)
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

// enrol makes or updates the user that a person is, and gives their name.
// That is empty for one who is refused before they have a user.
func (s *Service) enrol(ctx context.Context, p *IdentityProvider, person identity, source string) (string, error) {
	grant := p.grant(person.groups)
	var refusal error
	if len(grant.Groups)+len(grant.Roles) == 0 {
		refusal = fault.New(fault.Unauthenticated,
			"none of the groups that %s has at the provider gives access to cmpd", person.name)
	}
	// The name of the first sign-in stays, since stacks are owned by name.
	name, err := findIdentity(ctx, s.pool, p, person.subject)
	isNew := errors.Is(err, pgx.ErrNoRows)
	switch {
	case isNew && refusal != nil:
		return "", refusal
	case isNew:
		name = person.name
		if err := s.reserveName(ctx, p, person.subject, name); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	}
	by := auth.Server
	by.Source = source
	err = s.updateUser(ctx, by, name, "", func(user *User, exists bool) error {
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
		return "", errors.Join(err, deleteIdentity(context.WithoutCancel(ctx), s.pool, p, person.subject))
	case err != nil:
		return name, err
	case refusal != nil:
		if err := deleteTokensOf(ctx, s.pool, name); err != nil {
			return name, err
		}
	}
	return name, refusal
}

func errNameTaken(name string) error {
	return fault.New(fault.Unauthenticated, "the name %s belongs to another user of cmpd: ask an admin", name)
}

// reserveName gives a name to a subject before the user is written,
// so that of two who claim it at once only one goes on.
func (s *Service) reserveName(ctx context.Context, p *IdentityProvider, subject, name string) error {
	user, err := s.find(ctx, s.pool, name)
	if err != nil {
		return err
	}
	if user != nil && user.IdentityProvider != p.Name {
		return errNameTaken(name)
	}
	reserved, err := insertIdentity(ctx, s.pool, p, subject, name)
	if err != nil {
		return err
	}
	if !reserved {
		return errNameTaken(name)
	}
	return nil
}
