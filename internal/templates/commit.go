package templates

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/creds"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// VersionAt gives the version that a template has at a commit of its config provider's repository, named by its whole hash.
// An order can then ask for that version. Which one is the newest does not change.
func (s *Service) VersionAt(ctx context.Context, provider ConfigProvider, path, commit string) (version string, err error) {
	var credential *creds.Credential
	if provider.Credential != "" {
		if credential, err = s.creds.Credentials.Get(ctx, s.pool, provider.Credential); err != nil {
			return "", err
		}
	}
	unread, err := s.creds.Locate(ctx, s.pool, credential)
	if err != nil {
		return "", err
	}
	provider.Ref = commit
	r, err := s.read(ctx, &provider, unread)
	if err != nil {
		return "", err
	} else if r.commit != commit {
		return "", fault.New(fault.Invalid, "a branch or tag has the name of the commit %s", commit)
	}
	for _, t := range r.templates {
		if t.Path != path {
			continue
		}
		batch := &pgx.Batch{}
		if err := s.queueVersion(batch, t, r.digest); err != nil {
			return "", err
		}
		batch.Queue(`INSERT INTO templates (config_provider, path, version, newest, is_root) VALUES ($1, $2, $3, false, $4) ON CONFLICT DO NOTHING`,
			provider.Name, postgres.Text(t.Path), t.Version, t.IsRoot)
		return t.Version, s.pool.SendBatch(ctx, batch).Close()
	}
	return "", fault.New(fault.Invalid, "the commit %s has no Terraform files in %q", commit, path)
}
