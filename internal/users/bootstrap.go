package users

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

const linkLife = time.Hour

var errLink = fault.New(fault.Unauthenticated, "this link has been used or has expired; cmpd recover, on the server's machine, makes another")

// Bootstrap gives admin the token that first returns, once in the life of a database. It reports whether that was now.
func (s *Service) Bootstrap(ctx context.Context, first func() (string, error)) (isFirst bool, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		inserted, err := tx.Exec(ctx, `INSERT INTO first_start DEFAULT VALUES ON CONFLICT DO NOTHING`)
		if isFirst = inserted.RowsAffected() > 0; err != nil || !isFirst {
			return err
		}
		token, err := first()
		if err != nil {
			return err
		}
		return giveAdmin(ctx, tx, apiToken, token, "first start", longestTokenLife)
	})
	return isFirst, err
}

func giveAdmin(ctx context.Context, db postgres.DB, kind tokenKind, secret, name string, life time.Duration) error {
	token, err := insert(ctx, db, kind, secret, Token{User: auth.FirstUser, Name: name, CreatedBy: auth.Server.Name}, life, nil)
	if err != nil {
		return err
	}
	return audit.Record(ctx, db, auth.Server, "issue "+string(kind), token.describe())
}

// NewLink gives the code of a link that signs a browser in as admin, once. An earlier link stops working.
// It is for whoever runs the server, so no route may call it.
func (s *Service) NewLink(ctx context.Context) (string, error) {
	code := rand.Text()
	return code, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM tokens WHERE kind = $1`, linkToken); err != nil {
			return err
		}
		return giveAdmin(ctx, tx, linkToken, code, "one-time link", linkLife)
	})
}

// Recover makes admin an enabled admin again, and gives a token of theirs that lasts a day. No route may call it either.
func (s *Service) Recover(ctx context.Context) (string, error) {
	if err := s.amend(ctx, auth.Server, auth.FirstUser, "", func(user *User, _ bool) error {
		if user.Disabled = false; !slices.Contains(user.Roles, auth.Admin) {
			user.Roles = append(slices.Clone(user.Roles), auth.Admin)
		}
		return nil
	}); err != nil {
		return "", err
	}
	token := GenerateToken()
	return token, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return giveAdmin(ctx, tx, apiToken, token, "recovery", day) })
}

// CheckLink says whether a link still works, and leaves it so.
func (s *Service) CheckLink(ctx context.Context, code string) error {
	var works bool
	err := s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tokens WHERE hash = $1 AND kind = $2 AND expires_at > now())`, hash(code), linkToken).Scan(&works)
	if err == nil && !works {
		return errLink
	}
	return err
}

// SessionByLink uses up a link, and starts a session.
func (s *Service) SessionByLink(ctx context.Context, code, source string) (session Session, err error) {
	in, err := s.authenticate(ctx, linkToken, code, source)
	if err == nil {
		err = s.granting(ctx, in, func(tx pgx.Tx) error {
			used, err := tx.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, in.tokenID)
			if err != nil {
				return err
			} else if used.RowsAffected() == 0 {
				return errLink
			}
			session, err = addSession(ctx, tx, in.Caller, "one-time link")
			return err
		})
	}
	if fault.CodeOf(err) == fault.Unauthenticated {
		err = s.failed(ctx, auth.Caller{Source: source}, "one-time link: it is not valid", errLink)
	}
	return session, err
}
