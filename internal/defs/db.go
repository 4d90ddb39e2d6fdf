package defs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// lockForWriting waits for all who Hold the definitions, and keeps them waiting until the transaction ends.
func lockForWriting(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd definitions'))`)
	return fault.Wrap(err, "locking the definitions")
}

// Hold keeps every definition as it is until the transaction ends.
func Hold(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock_shared(hashtext('cmpd definitions'))`)
	return fault.Wrap(err, "locking the definitions")
}

// row is the current version of a stored definition. The zero value stands for none.
type row struct {
	Name    string
	Version int
	Sealed  []byte `db:"sealed_body"`
}

const selectCurrent = `
	SELECT name, version, sealed_body FROM definitions JOIN definition_versions USING (kind, name, version)`

func selectRow(ctx context.Context, db postgres.DB, ref Ref) (row, error) {
	stored, err := postgres.SelectOne[row](ctx, db, selectCurrent+` WHERE kind = $1 AND name = $2`,
		ref.Kind, postgres.Text(ref.Name))
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return row{}, fmt.Errorf("reading %s: %w", ref, err)
	}
	return stored, nil
}

func listRows(ctx context.Context, db postgres.DB, kind string) ([]row, error) {
	rows, err := postgres.Select[row](ctx, db, selectCurrent+` WHERE kind = $1`, kind)
	return rows, fault.Wrap(err, "listing "+kind)
}

func listNames(ctx context.Context, db postgres.DB, kind string) ([]string, error) {
	names, err := postgres.Column[string](ctx, db, `SELECT name FROM definitions WHERE kind = $1`, kind)
	return names, fault.Wrap(err, "listing "+kind)
}

func setCurrentVersion(ctx context.Context, tx pgx.Tx, ref Ref, version int) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO definitions (kind, name, version) VALUES ($1, $2, $3)
		ON CONFLICT (kind, name) DO UPDATE SET version = excluded.version`, ref.Kind, ref.Name, version)
	return fault.Wrap(err, "storing "+ref.String())
}

// joinSet gives all that a set has, once some stored definitions have been made its own.
func joinSet(ctx context.Context, tx pgx.Tx, set string, refs []Ref) ([]Ref, error) {
	if _, err := tx.Exec(ctx, `
		UPDATE definitions SET set_name = $1
		WHERE (kind, name) IN (SELECT kind, name FROM json_to_recordset($2) AS r(kind text, name text))`,
		set, refs); err != nil {
		return nil, fmt.Errorf("storing the set %s: %w", set, err)
	}
	members, err := postgres.Select[Ref](ctx, tx,
		`SELECT kind, name FROM definitions WHERE set_name = $1 ORDER BY 1, 2`, set)
	return members, fault.Wrap(err, "reading the set "+set)
}

// deleteCurrent leaves the history.
func deleteCurrent(ctx context.Context, tx pgx.Tx, ref Ref) error {
	_, err := tx.Exec(ctx, `DELETE FROM definitions WHERE kind = $1 AND name = $2`, ref.Kind, ref.Name)
	return fault.Wrap(err, "deleting "+ref.String())
}

// insertVersion gives the number of the new version.
func insertVersion(ctx context.Context, tx pgx.Tx, ref Ref, sealed []byte, createdBy string) (int, error) {
	var version int
	err := tx.QueryRow(ctx, `
		INSERT INTO definition_versions (kind, name, version, sealed_body, created_by)
		SELECT $1, $2::text, coalesce(max(version), 0) + 1, $3, $4
		FROM definition_versions WHERE kind = $1 AND name = $2
		RETURNING version`, ref.Kind, ref.Name, sealed, createdBy).Scan(&version)
	return version, fault.Wrap(err, "storing a version of "+ref.String())
}

// versionRow is one entry of a history. Sealed is nil for a deletion.
type versionRow struct {
	row
	CreatedBy string
	CreatedAt time.Time
}

// cursor sorts as listVersions does.
func (v Version) cursor() string { return fmt.Sprintf("%010d", v.Version) }

const selectVersions = `SELECT name, version, sealed_body, created_by, created_at FROM definition_versions`

// listVersions gives a page of a history, newest first, with one more row if it goes on.
func listVersions(ctx context.Context, db postgres.DB, ref Ref, page postgres.Page) ([]versionRow, error) {
	var filter postgres.Filter
	filter.Add("kind = ? AND name = ?", ref.Kind, postgres.Text(ref.Name))
	clauses, err := filter.Paged(page, "lpad(version::text, 10, '0')", true)
	if err != nil {
		return nil, err
	}
	rows, err := postgres.Select[versionRow](ctx, db, selectVersions+clauses, filter.Args...)
	return rows, fault.Wrap(err, "reading the history of "+ref.String())
}

// selectVersion gives pgx.ErrNoRows if there is no version of that number.
func selectVersion(ctx context.Context, db postgres.DB, ref Ref, number int) (versionRow, error) {
	stored, err := postgres.SelectOne[versionRow](ctx, db,
		selectVersions+` WHERE kind = $1 AND name = $2 AND version = $3::bigint`,
		ref.Kind, postgres.Text(ref.Name), number)
	return stored, fault.Wrap(err, "reading a version of "+ref.String())
}

// listCurrentVersions leaves the bodies out.
func listCurrentVersions(ctx context.Context, db postgres.DB, kind string) ([]versionRow, error) {
	rows, err := postgres.Select[versionRow](ctx, db, `
		SELECT name, version, NULL::bytea AS sealed_body, created_by, created_at
		FROM definitions JOIN definition_versions USING (kind, name, version) WHERE kind = $1`, kind)
	return rows, fault.Wrap(err, "listing the versions of "+kind)
}

// listDeleted gives the deletion of each definition that is gone, by name, with the body of the version before it.
func listDeleted(ctx context.Context, db postgres.DB, kind string) ([]versionRow, error) {
	rows, err := postgres.Select[versionRow](ctx, db, `
		SELECT name, deletion.version, before.sealed_body, deletion.created_by, deletion.created_at
		FROM definition_versions deletion JOIN definition_versions before USING (kind, name)
		WHERE kind = $1 AND deletion.sealed_body IS NULL
			AND before.version = deletion.version - 1 AND before.sealed_body IS NOT NULL
			AND NOT EXISTS (
				SELECT FROM definition_versions later
				WHERE later.kind = $1 AND later.name = deletion.name AND later.version > deletion.version)
		ORDER BY name COLLATE "C"`, kind)
	return rows, fault.Wrap(err, "listing what was deleted of "+kind)
}

// SetUses records all that user uses, which can then not be deleted.
func SetUses(ctx context.Context, db postgres.DB, user Ref, uses []Ref) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM definition_uses WHERE user_kind = $1 AND user_name = $2`, user.Kind, user.Name)
	for _, used := range uses {
		batch.Queue(`INSERT INTO definition_uses VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			user.Kind, user.Name, used.Kind, used.Name)
	}
	return fault.Wrap(db.SendBatch(ctx, batch).Close(), "recording what "+user.String()+" uses")
}

// Users names, for a message, all that use a definition. It is empty if there are none.
func Users(ctx context.Context, db postgres.DB, ref Ref) (string, error) {
	return nameUsers(ctx, db, ref, postgres.Filter{})
}

// UsersOfKind is Users for one kind of user.
func UsersOfKind(ctx context.Context, db postgres.DB, ref Ref, kind string) (string, error) {
	var filter postgres.Filter
	filter.Add("user_kind = ?", kind)
	return nameUsers(ctx, db, ref, filter)
}

func nameUsers(ctx context.Context, db postgres.DB, ref Ref, filter postgres.Filter) (string, error) {
	filter.Add("kind = ? AND name = ?", ref.Kind, ref.Name)
	users, err := postgres.Column[string](ctx, db,
		`SELECT user_kind || ' ' || user_name FROM definition_uses`+filter.Where()+` ORDER BY 1`, filter.Args...)
	return fault.Some(users, 10), fault.Wrap(err, "finding what uses "+ref.String())
}

func listUserKinds(ctx context.Context, db postgres.DB, ref Ref) ([]string, error) {
	kinds, err := postgres.Column[string](ctx, db,
		`SELECT DISTINCT user_kind FROM definition_uses WHERE kind = $1 AND name = $2 ORDER BY 1`, ref.Kind, ref.Name)
	return kinds, fault.Wrap(err, "finding what uses "+ref.String())
}
