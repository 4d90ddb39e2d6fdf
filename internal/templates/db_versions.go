package templates

import (
	"context"
	"time"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Version is one that a template has had.
type Version struct {
	Version string
	FoundAt time.Time
}

// Versions lists the last 20 versions of a template that were its newest and had no error, the latest first.
func (s *Service) Versions(ctx context.Context, db postgres.DB, provider, path string) ([]Version, error) {
	versions, err := postgres.Select[Version](ctx, db, `
		SELECT version, found_at FROM templates t JOIN template_versions USING (version)
		WHERE config_provider = $1 AND t.path = $2 AND error = '' AND newest_at IS NOT NULL
		ORDER BY newest DESC, newest_at DESC LIMIT 20`, provider, postgres.Text(path))
	return versions, fault.Wrap(err, "listing the template's versions")
}
