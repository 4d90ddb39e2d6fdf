package users

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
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
	in := SignIn{kind: kind}
	var name string
	var expired, unnoted bool
	err := s.pool.QueryRow(ctx, `
		SELECT id, user_name, expires_at, expires_at <= now(), coalesce(last_used_at < now() - interval '1 minute', true)
		FROM tokens WHERE hash = $1 AND kind = $2`, hash(secret), kind).Scan(&in.tokenID, &name, &in.ExpiresAt, &expired, &unnoted)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = fault.New(fault.Unauthenticated, "the %s is not valid", kind)
	case err == nil && expired:
		err = fault.New(fault.Unauthenticated, "the %s expired at %s", kind, in.ExpiresAt.UTC().Format(time.RFC3339))
	case err == nil && unnoted:
		// Of many requests at once, one writes, and none waits for it.
		_, err = s.pool.Exec(ctx, `
			UPDATE tokens SET last_used_at = now() WHERE id = (SELECT id FROM tokens WHERE id = $1 FOR UPDATE SKIP LOCKED)`, in.tokenID)
	}
	if err != nil {
		return SignIn{}, err
	}
	return s.signIn(ctx, in, name, source)
}

// Recheck is an Unauthenticated error once a sign-in has ended, or its user has lost a role or a group.
func (s *Service) Recheck(ctx context.Context, db postgres.DB, in SignIn) error {
	now, err := s.Caller(ctx, db, in.Name)
	if err != nil {
		return err
	}
	holds := true
	if in.tokenID != "" {
		err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tokens WHERE id = $1 AND expires_at > now())`, in.tokenID).Scan(&holds)
	} else if in.passwordHash != "" {
		var user *User
		user, err = s.find(ctx, db, in.Name)
		holds = user != nil && user.Password.value() == in.passwordHash
	}
	switch {
	case err != nil:
		return err
	case !holds:
		return fault.New(fault.Unauthenticated, "your sign-in has ended")
	case lost(in.Roles, now.Roles) || lost(in.Groups, now.Groups):
		return fault.New(fault.Unauthenticated, "your roles or groups have changed: ask again")
	}
	return nil
}

func lost(before, now []string) bool {
	return slices.ContainsFunc(before, func(name string) bool { return !slices.Contains(now, name) })
}

// granting runs work that lets someone in. No user changes meanwhile, so nothing slips past the one who disables them.
func (s *Service) granting(ctx context.Context, by SignIn, work func(tx pgx.Tx) error) error {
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

// insert stores the hash of a secret. It ends after life, or at latest if that is not nil and comes first.
func insert(ctx context.Context, db postgres.DB, kind tokenKind, secret string, token Token, life time.Duration, latest *time.Time) (Token, error) {
	token.ID = postgres.NewID()
	err := db.QueryRow(ctx, `
		INSERT INTO tokens (id, kind, hash, user_name, name, created_by, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6, least(now() + $7::interval, $8)) RETURNING created_at, expires_at`,
		token.ID, kind, hash(secret), token.User, token.Name, token.CreatedBy, life, latest).Scan(&token.CreatedAt, &token.ExpiresAt)
	return token, err
}
