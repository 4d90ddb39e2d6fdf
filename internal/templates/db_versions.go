package templates

import (
	"context"
	"time"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Version is one that a template has had.
type Version struct {
	Version string `json:"version"`
	GitName
	Tags    []string  `json:"tags" nullable:"false" doc:"All that have it."`
	FoundAt time.Time `json:"found_at"`
}

// Versions lists the last 100 versions of a template that had no error, and were its newest or have a tag.
// The latest is first.
func (s *Service) Versions(ctx context.Context, db postgres.DB, provider, path string) ([]Version, error) {
	versions, err := postgres.Select[Version](ctx, db, `
		SELECT version, found_at, tags, `+GitNameColumns+`
		FROM templates t JOIN template_versions USING (version) `+JoinGitName("t.version")+`,
		LATERAL (SELECT ARRAY(
			SELECT n.tag FROM template_names n
			WHERE (n.config_provider, n.path, n.version) = (t.config_provider, t.path, t.version) AND n.tag <> ''
			ORDER BY n.committed_at, n.tag) AS tags) all_tags
		WHERE config_provider = $1 AND t.path = $2 AND error = '' AND (newest_at IS NOT NULL OR tags <> '{}')
		ORDER BY newest DESC, coalesce(committed_at, newest_at) DESC, newest_at DESC LIMIT 100`,
		provider, postgres.Text(path))
	return versions, fault.Wrap(err, "listing the template's versions")
}
