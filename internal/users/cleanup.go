package users

import (
	"context"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// endAccess deletes all that lets a user in without signing in again, so that enabling them brings none of it back.
func endAccess(ctx context.Context, db postgres.DB, name string) error {
	_, err := db.Exec(ctx, `DELETE FROM tokens WHERE user_name = $1`, name)
	return err
}

func userStored(ctx context.Context, c *defs.Checker, user *User) error {
	previous, existed := c.Previous.(*User)
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM identities WHERE user_name = $1 AND provider <> $2`, user.Name, postgres.Text(user.IdentityProvider))
	if existed && (previous.Password.value() != user.Password.value() || previous.IdentityProvider != user.IdentityProvider) {
		batch.Queue(`DELETE FROM tokens WHERE user_name = $1 AND kind = $2`, user.Name, sessionToken)
	}
	if err := c.DB.SendBatch(ctx, batch).Close(); err != nil || !user.Disabled {
		return err
	}
	return endAccess(ctx, c.DB, user.Name)
}

func (s *Service) userDeleted(ctx context.Context, db postgres.DB, name string) error {
	// The shipped admin comes back when the stored one is deleted, but with no way in.
	if err := s.requireAdmin(ctx, db, name); err != nil {
		return err
	}
	if name != auth.FirstUser {
		if err := s.release(ctx, db, s.Users.Ref(name)); err != nil {
			return err
		}
	}
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM identities WHERE user_name = $1`, name)
	batch.Queue(`DELETE FROM known_addresses WHERE user_hash = $1`, hash(name))
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}
	return endAccess(ctx, db, name)
}

func (s *Service) groupDeleted(ctx context.Context, db postgres.DB, name string) error {
	return s.release(ctx, db, s.Groups.Ref(name))
}

func providerDeleted(ctx context.Context, db postgres.DB, name string) error {
	_, err := db.Exec(ctx, `DELETE FROM tokens WHERE user_name IN (SELECT user_name FROM identities WHERE provider = $1)`, name)
	return err
}

// Sweep deletes what has run out. An expired API token stays for a month, so that its owner can see why it stopped working.
func (s *Service) Sweep(ctx context.Context) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM tokens WHERE expires_at < now() AND (kind <> $1 OR expires_at < now() - interval '30 days')`, apiToken)
	batch.Queue(`DELETE FROM password_attempts WHERE at < now() - $1::interval`, attemptWindow)
	batch.Queue(`DELETE FROM known_addresses WHERE at < now() - interval '90 days'`)
	return s.pool.SendBatch(ctx, batch).Close()
}
