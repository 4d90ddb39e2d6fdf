package users

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Tokens, sessions and the one-time link.

// newTokenRow is what insertToken stores.
type newTokenRow struct {
	kind tokenKind
	// secret is stored only as its hash.
	secret                string
	user, name, createdBy string
	life                  time.Duration
	// parent, if it is set, is the sign-in whose token this one can't outlive, and is revoked with.
	parent *SignIn
}

const tokenColumns = `id, user_name, name, created_by, created_at, expires_at, last_used_at,
	expires_at <= now() AS expired`

func insertToken(ctx context.Context, db postgres.DB, row newTokenRow) (Token, error) {
	var parentID *string
	var parentEnd *time.Time
	if row.parent != nil {
		parentID, parentEnd = &row.parent.tokenID, &row.parent.ExpiresAt
	}
	token, err := postgres.SelectOne[Token](ctx, db, `
		INSERT INTO tokens (id, kind, hash, user_name, name, created_by, expires_at, made_with)
		VALUES ($1, $2, $3, $4, $5, $6, least(now() + $7::interval, $8), $9) RETURNING `+tokenColumns,
		postgres.NewID(), row.kind, hash(row.secret), row.user, row.name, row.createdBy, row.life, parentEnd, parentID)
	return token, fault.Wrap(err, "storing a token")
}

// presentedToken is what a request needs to know of the token that it came with.
type presentedToken struct {
	ID, UserName string
	ExpiresAt    time.Time
	Expired      bool
	// UsedRecently spares most requests the writing of last_used_at.
	UsedRecently bool
}

// findToken gives pgx.ErrNoRows if no token of that kind has the secret.
func findToken(ctx context.Context, db postgres.DB, kind tokenKind, secret string) (presentedToken, error) {
	token, err := postgres.SelectOne[presentedToken](ctx, db, `
		SELECT id, user_name, expires_at, expires_at <= now() AS expired,
		       coalesce(last_used_at >= now() - interval '1 minute', false) AS used_recently
		FROM tokens WHERE hash = $1 AND kind = $2`, hash(secret), kind)
	return token, fault.Wrap(err, "reading a token")
}

// markTokenUsed skips a locked row, so that of many requests at once one writes, and none waits for it.
func markTokenUsed(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `
		UPDATE tokens SET last_used_at = now()
		WHERE id = (SELECT id FROM tokens WHERE id = $1 FOR UPDATE SKIP LOCKED)`, id)
	return fault.Wrap(err, "recording the use of a token")
}

func tokenIsLive(ctx context.Context, db postgres.DB, id string) (bool, error) {
	var live bool
	err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tokens WHERE id = $1 AND expires_at > now())`, id).Scan(&live)
	return live, fault.Wrap(err, "reading a token")
}

func listAPITokens(ctx context.Context, db postgres.DB, user string, page postgres.Page) (postgres.List[Token], error) {
	var filter postgres.Filter
	filter.Add("user_name = ? AND kind = ?", user, apiToken)
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return postgres.List[Token]{}, err
	}
	tokens, err := postgres.Select[Token](ctx, db, `SELECT `+tokenColumns+` FROM tokens`+clauses, filter.Args...)
	return postgres.Cut(page, tokens, func(token Token) string { return token.ID }), fault.Wrap(err, "listing tokens")
}

// deleteAPIToken gives pgx.ErrNoRows if the user has no such token.
func deleteAPIToken(ctx context.Context, db postgres.DB, user, id string) (Token, error) {
	token, err := postgres.SelectOne[Token](ctx, db,
		`DELETE FROM tokens WHERE id = $1 AND user_name = $2 AND kind = $3 RETURNING `+tokenColumns,
		postgres.Text(id), user, apiToken)
	return token, fault.Wrap(err, "deleting a token")
}

// deleteToken reports whether the token was still there.
func deleteToken(ctx context.Context, db postgres.DB, id string) (bool, error) {
	deleted, err := db.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, id)
	return deleted.RowsAffected() > 0, fault.Wrap(err, "deleting a token")
}

// deleteSession gives the session's user, or pgx.ErrNoRows.
func deleteSession(ctx context.Context, db postgres.DB, secret string) (string, error) {
	var user string
	err := db.QueryRow(ctx, `DELETE FROM tokens WHERE hash = $1 AND kind = $2 RETURNING user_name`,
		hash(secret), sessionToken).Scan(&user)
	return user, fault.Wrap(err, "deleting a session")
}

func deleteSessionsOf(ctx context.Context, db postgres.DB, user string) error {
	_, err := db.Exec(ctx, `DELETE FROM tokens WHERE user_name = $1 AND kind = $2`, user, sessionToken)
	return fault.Wrap(err, "deleting a user's sessions")
}

func deleteLinks(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `DELETE FROM tokens WHERE kind = $1`, linkToken)
	return fault.Wrap(err, "deleting the earlier link")
}

// deleteTokensOf deletes all that lets a user in without signing in again,
// so that enabling them brings none of it back.
func deleteTokensOf(ctx context.Context, db postgres.DB, user string) error {
	_, err := db.Exec(ctx, `DELETE FROM tokens WHERE user_name = $1`, user)
	return fault.Wrap(err, "deleting a user's tokens")
}

func deleteTokensOfProvider(ctx context.Context, db postgres.DB, provider string) error {
	_, err := db.Exec(ctx,
		`DELETE FROM tokens WHERE user_name IN (SELECT user_name FROM identities WHERE provider = $1)`, provider)
	return fault.Wrap(err, "deleting the tokens of a provider's users")
}

// markFirstStart reports whether this is the first call in the life of the database.
func markFirstStart(ctx context.Context, db postgres.DB) (bool, error) {
	inserted, err := db.Exec(ctx, `INSERT INTO first_start DEFAULT VALUES ON CONFLICT DO NOTHING`)
	return inserted.RowsAffected() > 0, fault.Wrap(err, "recording the first start")
}

// HasStarted reports whether a server has ever given admin a first token in this database.
func HasStarted(ctx context.Context, db postgres.DB) (bool, error) {
	var started bool
	err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM first_start)`).Scan(&started)
	return started, fault.Wrap(err, "looking for the first start")
}

// Who users are at their identity providers.

// findIdentity gives the name of the subject's user, or pgx.ErrNoRows.
func findIdentity(ctx context.Context, db postgres.DB, p *IdentityProvider, subject string) (string, error) {
	var user string
	err := db.QueryRow(ctx, `SELECT user_name FROM identities WHERE provider = $1 AND issuer = $2 AND subject = $3`,
		p.Name, p.Issuer, postgres.Text(subject)).Scan(&user)
	return user, fault.Wrap(err, "reading an identity")
}

// insertIdentity reports false if the name or the subject is taken.
func insertIdentity(ctx context.Context, db postgres.DB, p *IdentityProvider, subject, user string) (bool, error) {
	inserted, err := db.Exec(ctx, `
		INSERT INTO identities (user_name, provider, issuer, subject) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		postgres.Text(user), p.Name, p.Issuer, postgres.Text(subject))
	return inserted.RowsAffected() > 0, fault.Wrap(err, "storing an identity")
}

func deleteIdentity(ctx context.Context, db postgres.DB, p *IdentityProvider, subject string) error {
	_, err := db.Exec(ctx, `DELETE FROM identities WHERE provider = $1 AND issuer = $2 AND subject = $3`,
		p.Name, p.Issuer, postgres.Text(subject))
	return fault.Wrap(err, "deleting an identity")
}

// deleteStaleIdentity deletes the identity that a user has at another provider than their present one.
func deleteStaleIdentity(ctx context.Context, db postgres.DB, user *User) error {
	_, err := db.Exec(ctx, `DELETE FROM identities WHERE user_name = $1 AND provider <> $2`,
		user.Name, postgres.Text(user.IdentityProvider))
	return fault.Wrap(err, "deleting an identity")
}

// forgetUser deletes a user's identity, and the addresses that they have signed in from.
func forgetUser(ctx context.Context, db postgres.DB, user string) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM identities WHERE user_name = $1`, user)
	batch.Queue(`DELETE FROM known_addresses WHERE user_hash = $1`, hash(user))
	return fault.Wrap(db.SendBatch(ctx, batch).Close(), "forgetting a user's sign-ins")
}

// Attempts at a password.

// admitAttempt gives how long an attempt has to wait, or nil if no limit has been reached.
// With record, it stores one that need not wait.
func admitAttempt(ctx context.Context, db postgres.DB, a attempt, record bool) (*time.Duration, error) {
	var wait *time.Duration
	// A batch is one transaction, so the locks last until its end.
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('cmpd attempts by user'), hashtext($1::bytea::text))`,
		a.userHash)
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('cmpd attempts by address'), hashtext($1))`, a.address)
	batch.Queue(`
		WITH recent AS (
			SELECT at, user_hash = $1 AS same_user, address = $2 AS same_address FROM password_attempts
			WHERE (user_hash = $1 OR address = $2) AND at > now() - $3::interval
		), barred AS (
			SELECT greatest(
				(SELECT at FROM recent WHERE same_user AND same_address ORDER BY at DESC OFFSET $4 LIMIT 1),
				(SELECT at FROM recent WHERE same_address ORDER BY at DESC OFFSET $5 LIMIT 1),
				(SELECT at FROM recent
					WHERE same_user AND NOT EXISTS (SELECT FROM known_addresses WHERE user_hash = $1 AND address = $2)
					ORDER BY at DESC OFFSET $6 LIMIT 1)
			) + $3::interval - now() AS wait
		), counted AS (
			INSERT INTO password_attempts (id, user_hash, address)
			SELECT $7::text, $1, $2 FROM barred WHERE wait IS NULL AND $8
		)
		SELECT wait FROM barred`,
		a.userHash, a.address, attemptWindow, perUserAndAddress-1, perAddress-1, perUser-1, a.id, record,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&wait) })
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("counting wrong passwords: %w", err)
	}
	return wait, nil
}

// markAttemptRight stops counting an attempt as wrong, and remembers its address as one of the user's.
func markAttemptRight(ctx context.Context, db postgres.DB, a attempt) error {
	_, err := db.Exec(ctx, `
		WITH forgiven AS (DELETE FROM password_attempts WHERE id = $1)
		INSERT INTO known_addresses (user_hash, address) VALUES ($2, $3)
		ON CONFLICT (user_hash, address) DO UPDATE SET at = now()`, a.id, a.userHash, a.address)
	return fault.Wrap(err, "recording a right password")
}

func deleteExpired(ctx context.Context, db postgres.DB) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		DELETE FROM tokens
		WHERE expires_at < now() AND (kind <> $1 OR expires_at < now() - interval '30 days')`, apiToken)
	batch.Queue(`DELETE FROM password_attempts WHERE at < now() - $1::interval`, attemptWindow)
	batch.Queue(`DELETE FROM known_addresses WHERE at < now() - interval '90 days'`)
	return fault.Wrap(db.SendBatch(ctx, batch).Close(), "deleting expired tokens and attempts")
}
