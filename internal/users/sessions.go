package users

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

const sessionLife = 12 * time.Hour

// Session is a browser's sign-in, just begun.
type Session struct {
	Secret    string
	ExpiresAt time.Time
}

func addSession(ctx context.Context, db postgres.DB, caller auth.Caller, way string) (Session, error) {
	secret := rand.Text()
	row, err := insert(ctx, db, sessionToken, secret, Token{User: caller.Name, CreatedBy: caller.Name}, sessionLife, nil)
	if err != nil {
		return Session{}, err
	}
	return Session{secret, row.ExpiresAt}, audit.Record(ctx, db, caller, "sign in", way)
}

func (s *Service) startSession(ctx context.Context, in SignIn, way string) (session Session, err error) {
	err = s.granting(ctx, in, func(tx pgx.Tx) error {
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
		caller := auth.Caller{Source: source}
		err := tx.QueryRow(ctx, `DELETE FROM tokens WHERE hash = $1 AND kind = $2 RETURNING user_name`, hash(secret), sessionToken).Scan(&caller.Name)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "sign out", caller.Name)
	})
}
