package users

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// tokenKind says what a row of tokens is for. One of a kind is never taken for another.
type tokenKind string

const (
	apiToken     tokenKind = "token"
	sessionToken tokenKind = "session"
	linkToken    tokenKind = "link"
)

const tokenPrefix = "cmpd_"

// GenerateToken makes a token that nobody holds yet.
func GenerateToken() string { return tokenPrefix + rand.Text() }

func hash(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// SignIn is a caller, with what they proved themselves by.
type SignIn struct {
	auth.Caller
	// ExpiresAt is the end of their token or session; zero for a password.
	ExpiresAt time.Time

	kind         tokenKind
	tokenID      string
	passwordHash string
}

// Proof is the same for sign-ins that end together. It is no secret.
func (in SignIn) Proof() string { return in.tokenID + string(hash(in.passwordHash)) }

func (s *Service) signIn(ctx context.Context, in SignIn, name, source string) (_ SignIn, err error) {
	if in.Caller, err = s.Caller(ctx, s.pool, name); err != nil {
		return SignIn{}, err
	}
	in.Source = source
	return in, nil
}

func (s *Service) authenticate(ctx context.Context, kind tokenKind, secret, source string) (SignIn, error) {
	token, err := findToken(ctx, s.pool, kind, secret)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return SignIn{}, fault.New(fault.Unauthenticated, "the %s is not valid", kind)
	case err != nil:
		return SignIn{}, err
	case token.Expired:
		return SignIn{}, fault.New(fault.Unauthenticated, "the %s expired at %s",
			kind, token.ExpiresAt.UTC().Format(time.RFC3339))
	}
	if !token.UsedRecently {
		if err := markTokenUsed(ctx, s.pool, token.ID); err != nil {
			return SignIn{}, err
		}
	}
	return s.signIn(ctx, SignIn{kind: kind, tokenID: token.ID, ExpiresAt: token.ExpiresAt}, token.UserName, source)
}

// Recheck is an Unauthenticated error once a sign-in has ended, or its user has lost a role or a group.
func (s *Service) Recheck(ctx context.Context, db postgres.DB, in SignIn) error {
	now, err := s.Caller(ctx, db, in.Name)
	if err != nil {
		return err
	}
	live, err := s.isLive(ctx, db, in)
	switch {
	case err != nil:
		return err
	case !live:
		return fault.New(fault.Unauthenticated, "your sign-in has ended")
	case lostAny(in.Roles, now.Roles) || lostAny(in.Groups, now.Groups):
		return fault.New(fault.Unauthenticated, "your roles or groups have changed: ask again")
	}
	return nil
}

// isLive reports whether the token or password of a sign-in is still good.
func (s *Service) isLive(ctx context.Context, db postgres.DB, in SignIn) (bool, error) {
	switch {
	case in.tokenID != "":
		return tokenIsLive(ctx, db, in.tokenID)
	case in.passwordHash == "":
		return true, nil
	}
	user, err := s.find(ctx, db, in.Name)
	if err != nil {
		return false, err
	}
	return user != nil && user.Password.value() == in.passwordHash, nil
}

func lostAny(before, now []string) bool {
	return slices.ContainsFunc(before, func(name string) bool { return !slices.Contains(now, name) })
}

// whileSignedIn runs work that issues a token or a session. No user can change meanwhile, so an admin who disables
// this one either comes first and stops the work, or comes after and deletes what it issued.
func (s *Service) whileSignedIn(ctx context.Context, by SignIn, work func(tx pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := defs.Hold(ctx, tx); err != nil {
			return err
		}
		if err := s.Recheck(ctx, tx, by); err != nil {
			return err
		}
		return work(tx)
	})
}
