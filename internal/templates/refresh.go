package templates

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
)

// Discovered is the topic that is notified when a source has been read.
const Discovered = "templates"

// Discovery is how the reading of a config provider's source last went.
type Discovery struct {
	Commit string     `json:"commit" doc:"Empty for an upload."`
	ReadAt time.Time  `json:"read_at" doc:"When it last succeeded."`
	Error  string     `json:"error" doc:"Why the last try failed; empty if it did not. The templates stay as they were."`
	DueAt  *time.Time `json:"due_at,omitempty" doc:"When it is read next."`
}

// reading is a source as it was read.
type reading struct {
	commit, digest string
	templates      []driver.Found
}

// discoverStored makes the modules of a config provider's source its newest templates.
func (s *Service) discoverStored(ctx context.Context, c *defs.Checker, provider *ConfigProvider) error {
	credential, ok := s.checkProvider(ctx, c, provider)
	if !ok || provider.Source == "" {
		return nil
	}
	// The secret store may be of this batch, which only the checker's transaction sees.
	unread, err := s.creds.Locate(ctx, c.DB, credential)
	if c.Fail("credential", err); err != nil {
		return nil
	}
	result, done := defs.Outside(c, "source", func(ctx context.Context) (reading, error) { return s.read(ctx, provider, unread) })
	if !done {
		return nil
	}
	batch := &pgx.Batch{}
	batch.Queue(`
		INSERT INTO discoveries (config_provider, origin, commit, snapshot, due_at) VALUES ($1, $2, $3, $4, now() + nullif($5::interval, '0'))
		ON CONFLICT (config_provider) DO UPDATE SET (origin, commit, snapshot, due_at, read_at, error) = ($2, $3, $4, excluded.due_at, now(), '')`,
		provider.Name, provider.Source, result.commit, result.digest, provider.interval())
	if err := s.queueTemplates(batch, provider.Name, result); err != nil {
		return err
	}
	return errors.Join(c.DB.SendBatch(ctx, batch).Close(), postgres.Notify(ctx, c.DB, Discovered))
}

func (s *Service) read(ctx context.Context, provider *ConfigProvider, unread creds.Unread) (r reading, err error) {
	var source *filetree.Tree
	if r.digest = provider.Source; git.IsURL(provider.Source) {
		err = s.pool.QueryRow(ctx, `SELECT commit, snapshot FROM discoveries WHERE config_provider = $1 AND origin = $2`, provider.Name, provider.Source).
			Scan(&r.commit, &r.digest)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return r, err
		}
		var credential *creds.Credential
		if credential, err = unread.Read(ctx); err != nil {
			return r, err
		}
		repository := git.Source{URL: provider.Source, Ref: provider.Ref, Auth: git.AuthOf(credential.Reveal, git.Origin(provider.Source))}
		if r.commit, source, err = git.Read(ctx, s.scratch, repository, r.commit); err != nil {
			return r, err
		}
	}
	if source == nil {
		source, err = s.loadSource(ctx, r.digest)
	} else {
		r.digest, err = s.Save(ctx, source)
	}
	if err == nil {
		r.templates = s.discover(source)
	}
	return r, err
}

// Upload is Save for a tar.gz.
func (s *Service) Upload(ctx context.Context, caller auth.Caller, archive io.Reader) (string, error) {
	if err := caller.Require(auth.Design); err != nil {
		return "", err
	}
	source, err := filetree.FromArchive(archive)
	if err != nil {
		return "", err
	}
	digest, err := s.Save(ctx, source)
	if err != nil {
		return "", err
	}
	return digest, audit.Record(ctx, s.pool, caller, "upload", digest)
}

// Replace makes a tar.gz the source of a config provider, which it makes if need be, and discovers its templates.
func (s *Service) Replace(ctx context.Context, caller auth.Caller, name string, archive io.Reader) (*ConfigProvider, error) {
	digest, err := s.Upload(ctx, caller, archive)
	if err != nil {
		return nil, err
	}
	ref := s.Providers.Ref(name)
	found, err := s.store.Get(ctx, caller, ref)
	if fault.CodeOf(err) == fault.NotFound {
		found.Definition = &ConfigProvider{Header: defs.Header{Kind: ref.Kind, Name: name}}
	} else if err != nil {
		return nil, err
	}
	provider := found.Definition.(*ConfigProvider)
	provider.Source, provider.Ref, provider.DiscoverInterval = digest, "", ""
	return provider, s.storeAgain(ctx, caller, found)
}

// Discover reads a config provider's source again. A failure leaves its templates as they were.
func (s *Service) Discover(ctx context.Context, caller auth.Caller, name string) error {
	found, err := s.store.Get(ctx, caller, s.Providers.Ref(name))
	if err != nil {
		return err
	}
	if err := caller.Require(auth.Design); err != nil {
		return err
	}
	provider := found.Definition.(*ConfigProvider)
	if provider.Source == "" {
		return fault.New(fault.Conflict, "the config provider %s has no source yet: upload one", name)
	}
	before, _ := s.LastDiscovery(ctx, auth.Server, name)
	if err = s.storeAgain(ctx, caller, found); err == nil {
		if after, _ := s.LastDiscovery(ctx, auth.Server, name); after.Commit != before.Commit {
			err = audit.Record(ctx, s.pool, caller, "new commit", "ConfigProvider "+name+", "+after.Commit)
		}
	}
	if invalid, ok := errors.AsType[*fault.Error](err); ok && len(invalid.Problems) > 0 {
		invalid.Message = "the source could not be read"
		_, errNoting := s.pool.Exec(ctx, `UPDATE discoveries SET error = $2, due_at = now() + nullif($3::interval, '0') WHERE config_provider = $1`,
			name, postgres.Text(invalid.Problems[0].Message), provider.interval())
		return cmp.Or(errNoting, err)
	}
	return err
}

func (s *Service) storeAgain(ctx context.Context, caller auth.Caller, found defs.Found) error {
	unchanged := func(now defs.Found) bool { return now.Version == found.Version }
	_, err := s.store.Apply(ctx, caller, defs.Batch{Documents: []any{jsonval.Of(found.Definition)}, If: unchanged})
	return err
}

// LastDiscovery says how the reading of a config provider's source last went.
func (s *Service) LastDiscovery(ctx context.Context, caller auth.Caller, name string) (Discovery, error) {
	if _, err := s.store.Get(ctx, caller, s.Providers.Ref(name)); err != nil {
		return Discovery{}, err
	}
	rows, err := postgres.Rows[Discovery](ctx, s.pool,
		`SELECT commit, read_at, error, due_at FROM discoveries WHERE config_provider = $1`, postgres.Text(name))
	if err != nil || len(rows) == 0 {
		return Discovery{}, cmp.Or(err, fault.New(fault.NotFound, "there is no config provider %q with a source", name))
	}
	return rows[0], nil
}

// KeepDiscovering reads each git source when it is due, until ctx ends. Of several servers, one reads it.
func (s *Service) KeepDiscovering(ctx context.Context, log *slog.Logger) {
	for {
		// Should this server die at it, another takes it up after ten minutes.
		due, _ := postgres.Column[string](ctx, s.pool, `
			UPDATE discoveries SET due_at = now() + interval '10 minutes' WHERE config_provider = (
				SELECT config_provider FROM discoveries WHERE due_at <= now() ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED
			) RETURNING config_provider`)
		if len(due) > 0 {
			if err := s.Discover(ctx, auth.Server, due[0]); err != nil && ctx.Err() == nil {
				log.Warn("a scheduled discovery failed", "config_provider", due[0], "error", err)
			}
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
