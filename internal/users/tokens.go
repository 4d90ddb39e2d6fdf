package users

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"cmpd/internal/audit"
	"cmpd/internal/auth"
	"cmpd/internal/fault"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
)

// GenerateToken makes a token that nobody holds yet.
func GenerateToken() string { return "cmpd_" + rand.Text() }

func hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

func insert(ctx context.Context, db postgres.DB, user, token string) error {
	_, err := db.Exec(ctx, `INSERT INTO tokens (id, user_name, hash) VALUES ($1, $2, $3)`, postgres.NewID(), user, hash(token))
	return err
}

// Bootstrap gives admin the token that first returns, unless some token exists already.
func (s *Service) Bootstrap(ctx context.Context, first func() (string, error)) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK TABLE tokens IN SHARE ROW EXCLUSIVE MODE`); err != nil {
			return err
		}
		var exists bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tokens)`).Scan(&exists); err != nil || exists {
			return err
		}
		token, err := first()
		if err != nil {
			return err
		}
		return insert(ctx, tx, auth.FirstUser, token)
	})
}

// Issue makes another token for a user.
func (s *Service) Issue(ctx context.Context, caller auth.Caller, user string) (string, error) {
	if caller.Name != user {
		if err := caller.Require(auth.Administer); err != nil {
			return "", err
		}
	}
	if _, err := s.Users.Get(ctx, s.pool, user); err != nil {
		return "", err
	}
	token := GenerateToken()
	return token, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := insert(ctx, tx, user, token); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "issue token", user)
	})
}

// Authenticate finds the holder of a token.
func (s *Service) Authenticate(ctx context.Context, token string) (auth.Caller, error) {
	var caller auth.Caller
	err := s.pool.QueryRow(ctx, `SELECT user_name FROM tokens WHERE hash = $1`, hash(token)).Scan(&caller.Name)
	if errors.Is(err, pgx.ErrNoRows) {
		err = fault.New(fault.Unauthenticated, "the token is not valid")
	}
	if err != nil {
		return auth.Caller{}, err
	}
	return s.Caller(ctx, s.pool, caller.Name)
}
