package templates

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
)

// GitNameColumns selects a GitName, in SQL that has a LEFT JOIN of version_names.
const GitNameColumns = `coalesce(tag, '') AS tag, coalesce(commit, '') AS commit, coalesce(subject, '') AS subject,
	committed_at`

// JoinGitName gives that join, for the version that some SQL gives.
func JoinGitName(version string) string {
	return ` LEFT JOIN LATERAL (SELECT * FROM version_names WHERE named_version = ` + version + `) names ON true `
}

func selectKnownTags(ctx context.Context, db postgres.DB, p *ConfigProvider) (map[string]string, error) {
	rows, err := postgres.Select[git.Tag](ctx, db,
		`SELECT tag AS name, commit FROM source_tags WHERE config_provider = $1 AND origin = $2`, p.Name, p.Source)
	commits := map[string]string{}
	for _, tag := range rows {
		commits[tag.Name] = tag.Commit
	}
	return commits, fault.Wrap(err, "reading the source's tags")
}

// queueForgetOtherOrigins drops the tags that a config provider had from another repository. Its commits stay names.
func queueForgetOtherOrigins(batch *pgx.Batch, p *ConfigProvider) {
	batch.Queue(`
		WITH gone AS (DELETE FROM source_tags WHERE config_provider = $1 AND origin <> $2 RETURNING tag)
		DELETE FROM template_names WHERE config_provider = $1 AND tag IN (SELECT tag FROM gone)`, p.Name, p.Source)
}

// queueName leaves out a tag that another discovery has meanwhile read at another commit.
func queueName(batch *pgx.Batch, provider, tag string, head git.Head, t sealedTemplate) {
	batch.Queue(`
		INSERT INTO template_names (config_provider, path, version, tag, commit, subject, committed_at)
		SELECT $1::text, $2, $3, $4::text, $5::text, $6, $7
		WHERE $4 = '' OR EXISTS (SELECT FROM source_tags WHERE config_provider = $1 AND tag = $4 AND commit = $5)
		ON CONFLICT DO NOTHING`,
		provider, postgres.Text(t.Path), t.Version, postgres.Text(tag), head.Hash, postgres.Text(head.Subject), head.At)
}

func storeTag(ctx context.Context, db postgres.DB, p *ConfigProvider, r taggedReading, all []sealedTemplate) error {
	batch := &pgx.Batch{}
	batch.Queue(`INSERT INTO source_tags VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		p.Name, p.Source, postgres.Text(r.tag), r.head.Hash)
	for _, t := range all {
		queueOlderTemplate(batch, p.Name, t)
		queueName(batch, p.Name, r.tag, r.head, t)
	}
	return fault.Wrap(db.SendBatch(ctx, batch).Close(), "storing the tag "+r.tag)
}

func storeCommit(ctx context.Context, db postgres.DB, provider string, head git.Head, all []sealedTemplate) error {
	batch := &pgx.Batch{}
	for _, t := range all {
		queueOlderTemplate(batch, provider, t)
		queueName(batch, provider, "", head, t)
	}
	return fault.Wrap(db.SendBatch(ctx, batch).Close(), "storing the commit "+head.Hash)
}

// matchTag gives the version that a template has at a tag, under that name.
func matchTag(ctx context.Context, db postgres.DB, provider, path, tag string) ([]Template, error) {
	return selectTemplates(ctx, db, `
		WHERE config_provider = $1 AND t.path = $2 AND version = (
			SELECT version FROM template_names n WHERE n.config_provider = $1 AND n.path = $2 AND n.tag = $3
			ORDER BY n.found_at LIMIT 1)`, provider, postgres.Text(path), postgres.Text(tag))
}

// matchCommit gives the version at each commit that starts so. Where modules have moved since, it is the newest.
func matchCommit(ctx context.Context, db postgres.DB, provider, path, prefix string) ([]Template, error) {
	return selectTemplates(ctx, db, `
		WHERE config_provider = $1 AND t.path = $2 AND version IN (
			SELECT DISTINCT ON (n.commit) version FROM template_names n
			WHERE n.config_provider = $1 AND n.path = $2 AND starts_with(n.commit, $3)
			ORDER BY n.commit, n.found_at DESC)`, provider, postgres.Text(path), postgres.Text(prefix))
}

func listTags(ctx context.Context, db postgres.DB, provider, path string) ([]string, error) {
	tags, err := postgres.Column[string](ctx, db, `
		SELECT tag FROM template_names WHERE config_provider = $1 AND path = $2 AND tag <> ''
		ORDER BY committed_at DESC LIMIT 200`, provider, postgres.Text(path))
	return tags, fault.Wrap(err, "listing the template's tags")
}

// NameOf gives that of a version, which may be empty.
func NameOf(ctx context.Context, db postgres.DB, version string) (GitName, error) {
	name, err := postgres.SelectOne[GitName](ctx, db, `SELECT `+GitNameColumns+` FROM (SELECT) one`+JoinGitName("$1"),
		version)
	return name, fault.Wrap(err, "reading the version's name")
}
