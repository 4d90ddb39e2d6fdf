// Package templates turns the sources of config providers into immutable template versions.
package templates

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"cmpd/internal/auth"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/seal"
	"cmpd/internal/templates/snapshot"

	"github.com/jackc/pgx/v5/pgxpool"
)

// DigestPrefix starts the source of a config provider whose templates were uploaded.
const DigestPrefix = "sha256:"

// ConfigProvider is a source of templates, and the workers that run them.
type ConfigProvider struct {
	defs.Header
	Source     string `json:"source,omitempty" doc:"The sha256:… of an upload. cmpd apply uploads a folder that is named here. Left out, it stays as it is."`
	URL        string `json:"url,omitempty" doc:"The NodeAddress. The default, local, is any worker."`
	ServerType string `json:"server_type,omitempty" doc:"The default is Linux."`
	Credential string `json:"credential,omitempty" doc:"For private modules."`
}

// Service keeps config providers and their templates.
type Service struct {
	Providers defs.Table[*ConfigProvider]

	pool    *pgxpool.Pool
	key     *seal.Key
	store   *defs.Store
	creds   *creds.Service
	modules moduleCache
}

// New registers the kind ConfigProvider.
func New(pool *pgxpool.Pool, key *seal.Key, store *defs.Store, credentials *creds.Service) *Service {
	s := &Service{pool: pool, key: key, store: store, creds: credentials}
	s.Providers = defs.Register(store, defs.Kind[*ConfigProvider]{
		Name: "ConfigProvider", Plural: "config-providers",
		Prepare: prepareProvider, Stored: s.discoverStored, Check: s.checkProvider, Deleted: forgetTemplates,
	})
	return s
}

func prepareProvider(_ *defs.Checker, provider, previous *ConfigProvider) {
	provider.URL = cmp.Or(provider.URL, "local")
	provider.ServerType = cmp.Or(provider.ServerType, "Linux")
	if previous != nil {
		provider.Source = cmp.Or(provider.Source, previous.Source)
	}
}

func (s *Service) checkProvider(ctx context.Context, c *defs.Checker, provider *ConfigProvider) error {
	if provider.Credential != "" {
		s.creds.Credentials.Use(ctx, c, "credential", provider.Credential)
	}
	return nil
}

func (s *Service) discoverStored(ctx context.Context, c *defs.Checker, provider *ConfigProvider) error {
	switch {
	case provider.Source == "":
	case !strings.HasPrefix(provider.Source, DigestPrefix):
		c.Add("source", "the server reads no folders or URLs: upload the folder with cmpd apply, or with PUT /config-providers/NAME/archive")
	default:
		source, err := s.loadSnapshot(ctx, c.DB, provider.Source)
		if err == nil {
			err = s.discover(ctx, c.DB, provider.Name, source)
		}
		c.Fail("source", err)
	}
	return nil
}

// Upload stores a tar.gz, and gives the digest that a config provider names it by.
func (s *Service) Upload(ctx context.Context, archive io.Reader) (string, error) {
	source, err := snapshot.FromArchive(archive)
	if err != nil {
		return "", err
	}
	return source.Digest(), s.saveSnapshot(ctx, s.pool, source)
}

// Replace makes a tar.gz the source of a config provider, which it makes if need be, and discovers its templates.
func (s *Service) Replace(ctx context.Context, caller auth.Caller, name string, archive io.Reader) (*ConfigProvider, error) {
	digest, err := s.Upload(ctx, archive)
	if err != nil {
		return nil, err
	}
	ref := s.Providers.Ref(name)
	found, err := s.store.Get(ctx, ref)
	if fault.CodeOf(err) == fault.NotFound {
		found.Definition = &ConfigProvider{Header: defs.Header{Kind: ref.Kind, Name: name}}
	} else if err != nil {
		return nil, err
	}
	provider := found.Definition.(*ConfigProvider)
	provider.Source = digest
	return provider, s.storeAgain(ctx, caller, found)
}

// Discover reads a config provider's source again.
func (s *Service) Discover(ctx context.Context, caller auth.Caller, name string) error {
	found, err := s.store.Get(ctx, s.Providers.Ref(name))
	if err != nil {
		return err
	}
	if found.Definition.(*ConfigProvider).Source == "" {
		return fault.New(fault.Conflict, "the config provider %s has no source yet: upload one", name)
	}
	return s.storeAgain(ctx, caller, found)
}

func (s *Service) storeAgain(ctx context.Context, caller auth.Caller, found defs.Found) error {
	unchanged := func(now defs.Found) bool { return now.Version == found.Version }
	_, err := s.store.Apply(ctx, caller, defs.Batch{Documents: []any{jsonval.Of(found.Definition)}, If: unchanged})
	return err
}

func forgetTemplates(ctx context.Context, db postgres.DB, name string) error {
	_, err := db.Exec(ctx, `DELETE FROM templates WHERE config_provider = $1`, name)
	return err
}

// Views shows the config providers as the two tables that ServiceNow's expressions read.
func (s *Service) Views() map[string]cmdb.View {
	view := func(ctx context.Context) ([]cmdb.Record, error) {
		providers, err := s.Providers.List(ctx, s.pool)
		records := make([]cmdb.Record, len(providers))
		for i, p := range providers {
			sum := sha256.Sum256([]byte(p.Name))
			records[i] = cmdb.Record{
				"sys_id": fmt.Sprintf("%x", sum[:16]), "name": p.Name,
				"url": p.URL, "server_type": p.ServerType, "credential": p.Credential,
			}
		}
		return records, err
	}
	return map[string]cmdb.View{"cmdb_ci_workload_config_provider": view, "sn_cmp_wl_cfg_mgmt_provider": view}
}

// IsFolder reports whether a source is a folder, which only the CLI reads.
func IsFolder(source string) bool {
	return source != "" && !strings.HasPrefix(source, DigestPrefix) && !strings.Contains(source, "://")
}
