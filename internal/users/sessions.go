package users

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

const sessionLife = 12 * time.Hour

// Session is a browser's sign-in, just begun.
type Session struct {
	Secret    string
	ExpiresAt time.Time
}

func addSession(ctx context.Context, db postgres.DB, caller auth.Caller, way string) (Session, error) {
	secret := rand.Text()
	row, err := insertToken(ctx, db, newTokenRow{
		kind: sessionToken, secret: secret, user: caller.Name, createdBy: caller.Name, life: sessionLife,
	})
	if err != nil {
		return Session{}, err
	}
	return Session{secret, row.ExpiresAt}, audit.Record(ctx, db, caller, "sign in", way)
}

func (s *Service) startSession(ctx context.Context, in SignIn, way string) (session Session, err error) {
	err = s.whileSignedIn(ctx, in, func(tx pgx.Tx) error {
		session, err = addSession(ctx, tx, in.Caller, way)
		return err
	})
	return session, err
}

// SessionByPassword starts a session.
func (s *Service) SessionByPassword(ctx context.Context, name, password, source string) (Session, error) {
	in, err := s.byPassword(ctx, name, password, source)
	if err != nil {
		return Session{}, err
	}
	return s.startSession(ctx, in, "password")
}

// AuthenticateSession finds the holder of a session.
func (s *Service) AuthenticateSession(ctx context.Context, secret, source string) (SignIn, error) {
	return s.authenticate(ctx, sessionToken, secret, source)
}

// EndSession ends a session, if there is one.
func (s *Service) EndSession(ctx context.Context, secret, source string) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		user, err := deleteSession(ctx, tx, secret)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		return audit.Record(ctx, tx, auth.Caller{Name: user, Source: source}, "sign out", user)
	})
}
