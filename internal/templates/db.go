package templates

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Sources.

func insertSource(ctx context.Context, db postgres.DB, digest string, sealed []byte) error {
	_, err := db.Exec(ctx, `INSERT INTO snapshots (digest, sealed_archive) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		digest, sealed)
	return fault.Wrap(err, "storing a source")
}

// selectSource gives pgx.ErrNoRows if no source has the digest.
func selectSource(ctx context.Context, db postgres.DB, digest string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_archive FROM snapshots WHERE digest = $1`,
		postgres.Text(digest)).Scan(&sealed)
	return sealed, fault.Wrap(err, "reading a source")
}

func insertDownloads(ctx context.Context, db postgres.DB, version, variant string, archive, origins []byte) error {
	_, err := db.Exec(ctx, `INSERT INTO template_modules VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		version, variant, archive, origins)
	return fault.Wrap(err, "storing the template's modules")
}

// selectDownloads gives pgx.ErrNoRows if the engine has downloaded nothing for the version yet.
func selectDownloads(ctx context.Context, db postgres.DB, version, variant string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_archive FROM template_modules WHERE version = $1 AND variant = $2`,
		version, variant).Scan(&sealed)
	return sealed, fault.Wrap(err, "reading the template's modules")
}

// selectOrigins gives those of each variant of a version's downloads.
func selectOrigins(ctx context.Context, db postgres.DB, version string) ([][]byte, error) {
	all, err := postgres.Column[[]byte](ctx, db, `
		SELECT sealed_origins FROM template_modules WHERE version = $1 AND sealed_origins IS NOT NULL ORDER BY variant`,
		version)
	return all, fault.Wrap(err, "reading where the template's modules came from")
}

// Templates and their versions.

// sealedTemplate is a template that discovery found, as it is stored.
type sealedTemplate struct {
	driver.Found
	// digest is that of the source which has its files.
	digest         string
	config, readme []byte
}

func queueVersion(batch *pgx.Batch, t sealedTemplate) {
	batch.Queue(`
		INSERT INTO template_versions (version, snapshot, path, sealed_config, error, warnings, engine)
		VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (version) DO UPDATE SET error = $5, warnings = $6, engine = $7`,
		t.Version, t.digest, postgres.Text(t.RunsAt), t.config, postgres.Text(t.Error), append([]string{},
			t.Warnings...), t.Engine)
}

// insertOlderTemplate stores a version, and leaves which one is the newest as it is.
func insertOlderTemplate(ctx context.Context, db postgres.DB, provider string, t sealedTemplate) error {
	batch := &pgx.Batch{}
	queueOlderTemplate(batch, provider, t)
	return fault.Wrap(db.SendBatch(ctx, batch).Close(), "storing a template version")
}

func queueOlderTemplate(batch *pgx.Batch, provider string, t sealedTemplate) {
	queueVersion(batch, t)
	batch.Queue(`
		INSERT INTO templates (config_provider, path, version, newest, is_root, sealed_readme)
		VALUES ($1, $2, $3, false, $4, $5) ON CONFLICT DO NOTHING`,
		provider, postgres.Text(t.Path), t.Version, t.IsRoot, t.readme)
}

// storeDiscovery records a reading of a config provider's source, and makes its templates the newest.
func storeDiscovery(ctx context.Context, db postgres.DB, p *ConfigProvider, r reading, all []sealedTemplate) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		INSERT INTO discoveries (config_provider, origin, commit, snapshot, due_at, tag_warnings)
		VALUES ($1, $2, $3, $4, now() + nullif($5::interval, '0'), $6)
		ON CONFLICT (config_provider) DO UPDATE
		SET origin = $2, commit = $3, snapshot = $4, due_at = excluded.due_at, read_at = now(), error = '',
			tag_warnings = $6`,
		p.Name, p.Source, r.head.Hash, r.digest, p.interval(), append([]string{}, r.tagWarnings...))
	queueForgetOtherOrigins(batch, p)
	batch.Queue(`UPDATE templates SET newest = false WHERE config_provider = $1 AND newest`, p.Name)
	for _, t := range all {
		queueVersion(batch, t)
		batch.Queue(`
			INSERT INTO templates
				(config_provider, path, version, newest, is_root, sealed_readme, files_digest, newest_at)
			VALUES ($1, $2, $3, true, $4, $5, $6, clock_timestamp())
			ON CONFLICT (config_provider, path, version) DO UPDATE
			SET newest = true, is_root = $4, sealed_readme = $5, files_digest = $6, newest_at = excluded.newest_at`,
			p.Name, postgres.Text(t.Path), t.Version, t.IsRoot, t.readme, r.filesDigests[t.Path])
		if r.head.Hash != "" {
			queueName(batch, p.Name, "", r.head, t)
		}
	}
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("storing the templates of %s: %w", p.Name, err)
	}
	return postgres.Notify(ctx, db, Discovered)
}

// deleteTemplates leaves their versions, which stacks may still run.
func deleteTemplates(ctx context.Context, db postgres.DB, provider string) error {
	_, err := db.Exec(ctx, `
		WITH forgotten AS (DELETE FROM discoveries WHERE config_provider = $1),
			tags AS (DELETE FROM source_tags WHERE config_provider = $1),
			names AS (DELETE FROM template_names WHERE config_provider = $1)
		DELETE FROM templates WHERE config_provider = $1`, provider)
	return fault.Wrap(err, "deleting the templates of "+provider)
}

func selectTemplates(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]Template, error) {
	all, err := postgres.Select[Template](ctx, db, `
		SELECT config_provider, t.path, version, engine, error, warnings, `+GitNameColumns+`
		FROM templates t JOIN template_versions USING (version) `+JoinGitName("t.version")+clauses, args...)
	return all, fault.Wrap(err, "reading templates")
}

func listNewest(
	ctx context.Context, db postgres.DB, provider string, page postgres.Page,
) (postgres.List[Template], error) {
	var filter postgres.Filter
	filter.Add("newest AND is_root")
	filter.AddIf("config_provider = ?", provider)
	clauses, err := filter.Paged(page, "config_provider || '/' || t.path", false)
	if err != nil {
		return postgres.List[Template]{}, err
	}
	all, err := selectTemplates(ctx, db, clauses, filter.Args...)
	return postgres.Cut(page, all, func(t Template) string { return t.ConfigProvider + "/" + t.Path }), err
}

// matchVersions gives the versions of a template that start with prefix or, if that is empty, the newest.
func matchVersions(ctx context.Context, db postgres.DB, provider, path, prefix string) ([]Template, error) {
	return selectTemplates(ctx, db, `
		WHERE config_provider = $1 AND t.path = $2 AND CASE $3 WHEN '' THEN newest ELSE starts_with(version, $3) END`,
		provider, postgres.Text(path), postgres.Text(prefix))
}

// selectLastGood gives the version that was last the newest at a path and had no error, if there is one.
func selectLastGood(ctx context.Context, db postgres.DB, provider, path string) ([]Template, error) {
	return selectTemplates(ctx, db, `
		WHERE config_provider = $1 AND t.path = $2 AND error = '' AND newest_at IS NOT NULL
		ORDER BY newest_at DESC LIMIT 1`, provider, postgres.Text(path))
}

// currentRow is the newest version at a path, with the digest of the source that was last read.
type currentRow struct{ Path, Version, FilesDigest, Source string }

func selectCurrent(ctx context.Context, db postgres.DB, provider string) (map[string]currentRow, error) {
	rows, err := postgres.Select[currentRow](ctx, db, `
		SELECT path, version, files_digest, snapshot AS source FROM templates JOIN discoveries USING (config_provider)
		WHERE config_provider = $1 AND newest`, provider)
	byPath := map[string]currentRow{}
	for _, row := range rows {
		byPath[row.Path] = row
	}
	return byPath, fault.Wrap(err, "reading the newest templates")
}

func listPaths(ctx context.Context, db postgres.DB, provider string) ([]string, error) {
	paths, err := postgres.Column[string](ctx, db,
		`SELECT path FROM templates WHERE config_provider = $1 AND newest AND is_root ORDER BY path`, provider)
	return paths, fault.Wrap(err, "listing templates")
}

// selectReadme gives nil if there is none.
func selectReadme(ctx context.Context, db postgres.DB, provider, path, version string) (sealed []byte, err error) {
	err = db.QueryRow(ctx,
		`SELECT (SELECT sealed_readme FROM templates WHERE config_provider = $1 AND path = $2 AND version = $3)`,
		provider, path, version).Scan(&sealed)
	return sealed, fault.Wrap(err, "reading a README")
}

type versionRow struct {
	Path, Engine string
	Digest       string `db:"snapshot"`
	SealedConfig []byte
}

// selectVersion gives pgx.ErrNoRows if there is no such version.
func selectVersion(ctx context.Context, db postgres.DB, version string) (versionRow, error) {
	row, err := postgres.SelectOne[versionRow](ctx, db,
		`SELECT path, engine, snapshot, sealed_config FROM template_versions WHERE version = $1`,
		postgres.Text(version))
	return row, fault.Wrap(err, "reading the template")
}

// Discoveries.

// selectDiscovery gives pgx.ErrNoRows if the config provider's source has never been read.
func selectDiscovery(ctx context.Context, db postgres.DB, provider string) (Discovery, error) {
	discovery, err := postgres.SelectOne[Discovery](ctx, db,
		`SELECT commit, read_at, error, due_at, tag_warnings AS warnings FROM discoveries WHERE config_provider = $1`,
		postgres.Text(provider))
	return discovery, fault.Wrap(err, "reading the last discovery")
}

// lastReading gives the commit and digest that the config provider's repository last had. Both are empty for a new one.
func lastReading(ctx context.Context, db postgres.DB, p *ConfigProvider) (r reading, err error) {
	err = db.QueryRow(ctx, `
		SELECT commit, subject, committed_at, snapshot FROM discoveries JOIN template_names USING (config_provider,
			commit)
		WHERE config_provider = $1 AND origin = $2 LIMIT 1`,
		p.Name, p.Source).Scan(&r.head.Hash, &r.head.Subject, &r.head.At, &r.digest)
	if errors.Is(err, pgx.ErrNoRows) {
		return reading{}, nil
	}
	return r, fault.Wrap(err, "reading the last discovery")
}

func markDiscoveryFailed(ctx context.Context, db postgres.DB, p *ConfigProvider, cause string) error {
	_, err := db.Exec(ctx,
		`UPDATE discoveries SET error = $2, due_at = now() + nullif($3::interval, '0') WHERE config_provider = $1`,
		p.Name, postgres.Text(cause), p.interval())
	return fault.Wrap(err, "recording a failed discovery")
}

// claimDueDiscovery gives the name of a config provider, or pgx.ErrNoRows.
// Should this server die at it, another takes it up after ten minutes.
func claimDueDiscovery(ctx context.Context, db postgres.DB) (provider string, err error) {
	err = db.QueryRow(ctx, `
		UPDATE discoveries SET due_at = now() + interval '10 minutes' WHERE config_provider = (
			SELECT config_provider FROM discoveries WHERE due_at <= now() ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED
		) RETURNING config_provider`).Scan(&provider)
	return provider, fault.Wrap(err, "claiming a discovery")
}

// makeDiscoveryDue gives back the claim of a discovery that was not finished.
func makeDiscoveryDue(ctx context.Context, db postgres.DB, provider string) error {
	_, err := db.Exec(ctx, `UPDATE discoveries SET due_at = now() WHERE config_provider = $1 AND due_at IS NOT NULL`,
		provider)
	return err
}
