package templates

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// holdUnpublishedSource keeps one from being removed until the transaction ends.
// It gives pgx.ErrNoRows if there is none.
func holdUnpublishedSource(ctx context.Context, tx pgx.Tx, digest string) error {
	err := tx.QueryRow(ctx, `SELECT FROM unpublished_sources WHERE digest = $1 FOR KEY SHARE`, digest).Scan()
	return fault.Wrap(err, "looking for the code")
}

func insertUnpublishedSource(ctx context.Context, tx pgx.Tx, digest string, sealed []byte) error {
	_, err := tx.Exec(ctx, `INSERT INTO unpublished_sources VALUES ($1, $2) ON CONFLICT DO NOTHING`, digest, sealed)
	return fault.Wrap(err, "storing the code")
}

func selectUnpublishedSource(ctx context.Context, db postgres.DB, digest string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_archive FROM unpublished_sources WHERE digest = $1`, digest).Scan(&sealed)
	return sealed, fault.Wrap(err, "reading the code")
}

// insertUnpublishedTemplate holds the row of one that is there already, so that it is not removed meanwhile.
func insertUnpublishedTemplate(ctx context.Context, tx pgx.Tx, t sealedTemplate) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO unpublished_templates (version, source, path, engine, sealed_config) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (version) DO UPDATE SET engine = $4`,
		t.Version, t.digest, postgres.Text(t.RunsAt), t.Engine, t.config)
	return fault.Wrap(err, "storing the code's template")
}

// selectUnpublishedTemplate gives pgx.ErrNoRows if there is none by that name.
func selectUnpublishedTemplate(ctx context.Context, db postgres.DB, version string) (versionRow, error) {
	row, err := postgres.SelectOne[versionRow](ctx, db,
		`SELECT path, engine, source AS snapshot, sealed_config FROM unpublished_templates WHERE version = $1`,
		postgres.Text(version))
	return row, fault.Wrap(err, "reading the code's template")
}

func insertUnpublishedModules(ctx context.Context, db postgres.DB, version, variant string, sealed []byte) error {
	_, err := db.Exec(ctx, `INSERT INTO unpublished_modules VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		version, variant, sealed)
	return fault.Wrap(err, "storing the code's modules")
}

// selectUnpublishedModules gives nil if the engine has downloaded nothing yet.
func selectUnpublishedModules(ctx context.Context, db postgres.DB, version, variant string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `
		SELECT (SELECT sealed_archive FROM unpublished_modules WHERE version = $1 AND variant = $2)`,
		version, variant).Scan(&sealed)
	return sealed, fault.Wrap(err, "reading the code's modules")
}

// deleteUnpublished leaves what a plan that is being placed holds.
func deleteUnpublished(ctx context.Context, db postgres.DB, age time.Duration) (int, error) {
	result, err := db.Exec(ctx, `
		DELETE FROM unpublished_templates WHERE version IN (
			SELECT version FROM unpublished_templates WHERE NOT EXISTS (
				SELECT FROM orders WHERE unpublished = version AND coalesce(finished_at, now()) > now() - $1::interval)
			FOR UPDATE SKIP LOCKED)`, age)
	if err != nil {
		return 0, fault.Wrap(err, "removing unpublished templates")
	}
	_, err = db.Exec(ctx, `
		DELETE FROM unpublished_sources WHERE digest IN (
			SELECT digest FROM unpublished_sources
			WHERE NOT EXISTS (SELECT FROM unpublished_templates WHERE source = digest) FOR UPDATE SKIP LOCKED)`)
	return int(result.RowsAffected()), fault.Wrap(err, "removing unpublished sources")
}
