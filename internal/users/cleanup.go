package users

import (
	"context"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// userStored ends the sign-ins that a change to a user has made invalid.
func userStored(ctx context.Context, c *defs.Checker, user *User) error {
	if err := deleteStaleIdentity(ctx, c.DB, user); err != nil {
		return err
	}
	if user.Disabled {
		return deleteTokensOf(ctx, c.DB, user.Name)
	}
	previous, existed := c.Previous.(*User)
	if existed &&
		(previous.Password.value() != user.Password.value() || previous.IdentityProvider != user.IdentityProvider) {
		return deleteSessionsOf(ctx, c.DB, user.Name)
	}
	return nil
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
	if err := forgetUser(ctx, db, name); err != nil {
		return err
	}
	return deleteTokensOf(ctx, db, name)
}

func (s *Service) groupDeleted(ctx context.Context, db postgres.DB, name string) error {
	return s.release(ctx, db, s.Groups.Ref(name))
}

// Sweep deletes what has run out. An expired API token stays for a month,
// so that its owner can see why it stopped working.
func (s *Service) Sweep(ctx context.Context) error {
	return deleteExpired(ctx, s.pool)
}
