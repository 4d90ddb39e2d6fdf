package users

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const linkLife = time.Hour

var errLink = fault.New(fault.Unauthenticated,
	"this link has been used or has expired; cmpd recover, on the server's machine, makes another")

// Bootstrap gives admin the token that first returns, once in the life of a database. It reports whether that was now.
func (s *Service) Bootstrap(ctx context.Context, first func() (string, error)) (isFirst bool, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if isFirst, err = markFirstStart(ctx, tx); err != nil {
			return err
		}
		if !isFirst {
			return nil
		}
		token, err := first()
		if err != nil {
			return err
		}
		return issueToAdmin(ctx, tx, apiToken, token, "first start", longestTokenLife)
	})
	return isFirst, err
}

func issueToAdmin(ctx context.Context, db postgres.DB, kind tokenKind, secret, name string, life time.Duration) error {
	token, err := insertToken(ctx, db, newTokenRow{
		kind: kind, secret: secret, user: auth.FirstUser, name: name, createdBy: auth.Server.Name, life: life,
	})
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
		if err := deleteLinks(ctx, tx); err != nil {
			return err
		}
		return issueToAdmin(ctx, tx, linkToken, code, "one-time link", linkLife)
	})
}

// Recover makes admin an enabled admin again, and gives a token of theirs that lasts a day.
// No route may call it either.
func (s *Service) Recover(ctx context.Context) (string, error) {
	if err := s.updateUser(ctx, auth.Server, auth.FirstUser, "", func(user *User, _ bool) error {
		user.Disabled = false
		if !slices.Contains(user.Roles, auth.Admin) {
			user.Roles = append(slices.Clone(user.Roles), auth.Admin)
		}
		return nil
	}); err != nil {
		return "", err
	}
	token := GenerateToken()
	return token, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		return issueToAdmin(ctx, tx, apiToken, token, "recovery", day)
	})
}

// CheckLink says whether a link still works, and leaves it so.
func (s *Service) CheckLink(ctx context.Context, code string) error {
	link, err := findToken(ctx, s.pool, linkToken, code)
	if errors.Is(err, pgx.ErrNoRows) || link.Expired {
		return errLink
	}
	return err
}

// SessionByLink uses up a link, and starts a session.
func (s *Service) SessionByLink(ctx context.Context, code, source string) (Session, error) {
	session, err := s.useLink(ctx, code, source)
	if fault.CodeOf(err) == fault.Unauthenticated {
		return Session{}, s.refuse(ctx, auth.Caller{Source: source}, "one-time link: it is not valid", errLink)
	}
	return session, err
}

func (s *Service) useLink(ctx context.Context, code, source string) (Session, error) {
	in, err := s.authenticate(ctx, linkToken, code, source)
	if err != nil {
		return Session{}, err
	}
	var session Session
	err = s.whileSignedIn(ctx, in, func(tx pgx.Tx) error {
		wasUnused, err := deleteToken(ctx, tx, in.tokenID)
		if err != nil {
			return err
		}
		if !wasUnused {
			return errLink
		}
		session, err = addSession(ctx, tx, in.Caller, "one-time link")
		return err
	})
	return session, err
}
