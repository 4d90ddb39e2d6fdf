package templates

import (
	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/postgres"
)

// maxReadme is how many bytes of a README are kept for showing.
const maxReadme = 256 << 10

// discover has each driver look for its templates in a source.
func (s *Service) discover(source *filetree.Tree) []driver.Found {
	var all []driver.Found
	for _, d := range s.drivers {
		all = append(all, d.Discover(source)...)
	}
	return all
}

// queueTemplates makes what was read the newest templates of a config provider.
func (s *Service) queueTemplates(batch *pgx.Batch, provider string, r reading) error {
	batch.Queue(`UPDATE templates SET newest = false WHERE config_provider = $1 AND newest`, provider)
	for _, t := range r.templates {
		if err := s.queueVersion(batch, t, r.digest); err != nil {
			return err
		}
		batch.Queue(`
			INSERT INTO templates (config_provider, path, version, newest, is_root, sealed_readme) VALUES ($1, $2, $3, true, $4, $5)
			ON CONFLICT (config_provider, path, version) DO UPDATE SET newest = true, is_root = $4, sealed_readme = $5`,
			provider, postgres.Text(t.Path), t.Version, t.IsRoot, s.key.Seal("readme "+t.Version, t.Readme[:min(len(t.Readme), maxReadme)]))
	}
	return nil
}

// queueVersion stores a template's version, whose files are in the source with that digest.
func (s *Service) queueVersion(batch *pgx.Batch, t driver.Found, digest string) error {
	sealed, err := s.key.SealJSON("template "+t.Version, t.Config)
	if err != nil {
		return err
	}
	batch.Queue(`
		INSERT INTO template_versions (version, snapshot, path, sealed_config, error, warnings, engine)
		VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (version) DO UPDATE SET error = $5, warnings = $6, engine = $7`,
		t.Version, digest, postgres.Text(t.RunsAt), sealed, postgres.Text(t.Error), append([]string{}, t.Warnings...), t.Engine)
	return nil
}
