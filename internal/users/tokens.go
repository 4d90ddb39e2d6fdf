package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const (
	day              = 24 * time.Hour
	usualTokenLife   = 90 * day
	longestTokenLife = 365 * day
	longestTokenName = 100
)

// Token is what is known of an API token. The token itself is not kept.
type Token struct {
	ID         string     `json:"id"`
	User       string     `json:"user" db:"user_name"`
	Name       string     `json:"name"`
	CreatedBy  string     `json:"created_by"`
	CreatedAt  time.Time  `json:"created_at"`
	ExpiresAt  time.Time  `json:"expires_at"`
	LastUsedAt *time.Time `json:"last_used_at" doc:"To within a minute."`
	Expired    bool       `json:"expired"`
}

func (t Token) describe() string { return fmt.Sprintf("%s, token %s %q", t.User, t.ID, t.Name) }

// NewToken is a token as it is shown, once.
type NewToken struct {
	Secret string `json:"token"`
	Token
}

// TokenRequest asks for an API token.
type TokenRequest struct {
	Name      string        `json:"name,omitempty" doc:"What it is for."`
	ExpiresIn defs.Duration `json:"expires_in,omitempty" doc:"Such as 12h or 30d; 90d if left out."`
}

func (s *Service) requireSelfOrAdmin(ctx context.Context, caller auth.Caller, user string) error {
	if caller.Name == user {
		return nil
	}
	if err := caller.Require(auth.Administer); err != nil {
		return err
	}
	_, err := s.Users.Get(ctx, s.pool, user)
	return err
}

// Authenticate finds the holder of an API token.
func (s *Service) Authenticate(ctx context.Context, token, source string) (SignIn, error) {
	return s.authenticate(ctx, apiToken, token, source)
}

// Login gives an API token for a password.
func (s *Service) Login(ctx context.Context, name, password, source string, request TokenRequest) (NewToken, error) {
	in, err := s.byPassword(ctx, name, password, source)
	if err != nil {
		return NewToken{}, err
	}
	if err := audit.Record(ctx, s.pool, in.Caller, "sign in", "password, for a token"); err != nil {
		return NewToken{}, err
	}
	return s.Issue(ctx, in, in.Name, request)
}

// Issue makes an API token for a user.
// One that is made with another token ends no later than that one, except for an admin.
func (s *Service) Issue(ctx context.Context, by SignIn, user string, request TokenRequest) (NewToken, error) {
	if err := s.requireSelfOrAdmin(ctx, by.Caller, user); err != nil {
		return NewToken{}, err
	}
	if utf8.RuneCountInString(request.Name) > longestTokenName ||
		strings.ContainsFunc(request.Name, unicode.IsControl) {
		return NewToken{}, fault.At("name", "a token's name has up to %d characters, and no control character",
			longestTokenName)
	}
	if request.Name != "" && strings.TrimSpace(request.Name) == "" {
		return NewToken{}, fault.At("name", "a token's name needs more than spaces: say what it is for")
	}
	life := cmp.Or(request.ExpiresIn.Value(), usualTokenLife)
	var parent *SignIn
	if !by.Can(auth.Administer) {
		if life > longestTokenLife {
			return NewToken{}, fault.At("expires_in", "only an admin makes a token that lasts more than %dd",
				longestTokenLife/day)
		}
		if by.kind == apiToken {
			parent = &by
		}
	}
	if parent != nil && request.ExpiresIn != "" && time.Until(parent.ExpiresAt) < life {
		return NewToken{}, fault.At("expires_in", "a token can't outlive the one that makes it, which expires at %s",
			parent.ExpiresAt.UTC().Format(time.RFC3339))
	}
	made := NewToken{Secret: GenerateToken()}
	err := s.whileSignedIn(ctx, by, func(tx pgx.Tx) error {
		_, err := s.Caller(ctx, tx, user)
		if fault.CodeOf(err) == fault.Unauthenticated {
			return fault.New(fault.Conflict, "the user %s is disabled", user)
		} else if err != nil {
			return err
		}
		made.Token, err = insertToken(ctx, tx, newTokenRow{
			kind: apiToken, secret: made.Secret, user: user, name: strings.TrimSpace(request.Name),
			createdBy: by.Name, life: life, parent: parent,
		})
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, by.Caller, "issue token", made.describe())
	})
	return made, err
}

// Tokens lists a user's API tokens, newest first.
func (s *Service) Tokens(
	ctx context.Context, caller auth.Caller, user string, page postgres.Page,
) (list postgres.List[Token], err error) {
	if err := s.requireSelfOrAdmin(ctx, caller, user); err != nil {
		return list, err
	}
	return listAPITokens(ctx, s.pool, user, page)
}

// Revoke ends one of a user's API tokens.
func (s *Service) Revoke(ctx context.Context, caller auth.Caller, user, id string) error {
	if err := s.requireSelfOrAdmin(ctx, caller, user); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		token, err := deleteAPIToken(ctx, tx, user, id)
		if errors.Is(err, pgx.ErrNoRows) {
			return fault.New(fault.NotFound, "%s has no token with that id", user)
		} else if err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "revoke token", token.describe())
	})
}
