// Package templates turns the sources of config providers into immutable template versions.
package templates

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/keylock"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/templates/guard"
)

// DigestPrefix starts the source of a config provider whose templates were uploaded.
const DigestPrefix = "sha256:"

// ConfigProvider is a source of templates, and the workers that run them.
type ConfigProvider struct {
	defs.Header
	Type             string `json:"type,omitempty" doc:"opensource, the default, or enterprise, whose stacks run in HCP Terraform or Terraform Enterprise."`
	Source           string `json:"source,omitempty" doc:"A git URL, or the sha256:… of an upload. cmpd apply uploads a folder that is named here. Left out, it stays as it is."`
	Ref              string `json:"ref,omitempty" doc:"The branch, tag or commit. Left out, it is the default branch."`
	DiscoverInterval string `json:"discover_interval,omitempty" doc:"How often a git source is read again; 0 for never. The default is 15m."`
	URL              string `json:"url,omitempty" doc:"The NodeAddress: a worker's node, or a host as ssh://USER@HOST:PORT. The default, local, is any worker. For the type enterprise it is the service's, by default https://app.terraform.io."`
	Organization     string `json:"organization,omitempty" doc:"For the type enterprise: the one that gets a workspace for each stack."`
	ServerType       string `json:"server_type,omitempty" doc:"The default is Linux."`
	Credential       string `json:"credential,omitempty" doc:"Signs in at the url. Without a source_credential, it is also for the git source."`
	SourceCredential string `json:"source_credential,omitempty" doc:"For the git source, and for private modules."`
	Tags             string `json:"tags,omitempty" doc:"A pattern, such as v*. Each such git tag is discovered as a version."`
}

// sourceCredential gives the name of the one that reads the source, which may be empty, and the field that has it.
func (p *ConfigProvider) sourceCredential() (name, field string) {
	if p.SourceCredential != "" || p.Type == Enterprise {
		return p.SourceCredential, "source_credential"
	}
	return p.Credential, "credential"
}

// SourceAuth reads a source's credential for a run, whose redactor learns it. Origin is as for git.AuthOf.
func (s *Service) SourceAuth(ctx context.Context, name, origin string, redactor *seal.Redactor) (git.Auth, error) {
	credential, err := s.creds.Read(ctx, s.pool, name)
	if err != nil {
		return git.Auth{}, err
	}
	credential.AddSecrets(redactor)
	auth := git.AuthOf(credential.Reveal, origin)
	return auth, fault.Wrap(auth.Check(), "the source_credential "+name)
}

// Service keeps config providers and their templates.
type Service struct {
	Providers defs.Table[*ConfigProvider]
	// ItemsInTrouble describes each item of a config provider whose newest template is gone or broken.
	// If any items are named, it is about those only.
	ItemsInTrouble func(ctx context.Context, db postgres.DB, provider string, only ...string) ([]string, error)

	pool    *pgxpool.Pool
	key     *seal.Key
	store   *defs.Store
	creds   *creds.Service
	reader  guard.Reader
	scratch string
	// Unpublished code has a cache of its own, so that it pushes out no version.
	parsed, parsedUnpublished versionCache
	// parsing lets one request at a time parse a version.
	parsing keylock.Locks
}

// New registers the kind ConfigProvider. Repositories are read in folders under scratch.
func New(
	pool *pgxpool.Pool, key *seal.Key, store *defs.Store, credentials *creds.Service, reader guard.Reader,
	scratch string,
) *Service {
	s := &Service{pool: pool, key: key, store: store, creds: credentials, reader: reader, scratch: scratch}
	s.Providers = defs.Register(store, defs.Kind[*ConfigProvider]{
		Name: "ConfigProvider", Plural: "config-providers", Write: auth.Design,
		Prepare: prepareProvider, Stored: s.discoverStored, Check: s.checkStored, Deleted: deleteTemplates,
	})
	credentials.TryToken = s.tryToken
	return s
}

func (s *Service) checkStored(ctx context.Context, c *defs.Checker, provider *ConfigProvider) error {
	if err := s.checkType(ctx, c, provider); err != nil {
		return err
	}
	warnings, err := s.ItemsInTrouble(ctx, c.DB, provider.Name)
	c.Warnings = append(c.Warnings, warnings...)
	return err
}

func prepareProvider(_ *defs.Checker, provider, previous *ConfigProvider) {
	prepareEnterprise(provider)
	provider.URL = cmp.Or(provider.URL, "local")
	provider.ServerType = cmp.Or(provider.ServerType, "Linux")
	if previous != nil && provider.Source == "" {
		provider.Source, provider.Ref = previous.Source, cmp.Or(provider.Ref, previous.Ref)
		provider.Tags = cmp.Or(provider.Tags, previous.Tags)
	}
}

var never = regexp.MustCompile(`^0[smhdw]?$`)

// interval is 0 for a source that is read on demand only.
func (p *ConfigProvider) interval() time.Duration {
	if !git.IsURL(p.Source) {
		return 0
	}
	return defs.Duration(cmp.Or(p.DiscoverInterval, "15m")).Value()
}

const notARef = "this is not the name of a branch, tag or commit"

func isRef(name string) bool {
	return !strings.HasPrefix(name, "-") && !strings.ContainsFunc(name, unicode.IsControl)
}

// checkProvider gives the credential of the source, which may be nil, and whether the source can be read.
func (s *Service) checkProvider(
	ctx context.Context, c *defs.Checker, provider *ConfigProvider,
) (credential *creds.Credential, ok bool) {
	before := len(c.Problems)
	if s.checkHost(ctx, c, provider); len(c.Problems) > before {
		return nil, false
	}
	name, field := provider.sourceCredential()
	if name != "" {
		if credential, ok = s.creds.Credentials.Use(ctx, c, field, name); ok {
			if err := git.AuthOf(credential.RevealOrStandIn, "").Check(); err != nil {
				c.Add(field, "%s", err)
			}
		}
	}
	if provider.Credential != "" && field != "credential" {
		s.creds.Credentials.Use(ctx, c, "credential", provider.Credential)
	}
	isGit := git.IsURL(provider.Source)
	if IsFolder(provider.Source) {
		c.Add("source",
			"the server reads no folders: upload it under Templates in the portal, with cmpd apply, "+
				"or with PUT /config-providers/NAME/archive")
	} else if err := git.CheckURL(provider.Source); isGit && err != nil {
		c.Add("source", "%s", err)
	}
	for location, value := range map[string]string{
		"ref": provider.Ref, "tags": provider.Tags, "discover_interval": provider.DiscoverInterval,
	} {
		if value != "" && !isGit {
			c.Add(location,
				"this is for a source in git; a repository on the server's own disk is written as file:///PATH")
		}
	}
	if !isRef(provider.Ref) {
		c.Add("ref", notARef)
	}
	if _, err := path.Match(provider.Tags, ""); err != nil {
		c.Add("tags", "this is no pattern, such as v* or network/v[0-9]*")
	}
	text := provider.DiscoverInterval
	if text != "" && !never.MatchString(text) && defs.Duration(text).Value() < time.Second {
		c.Add("discover_interval", "this must be a time of a second or more, such as 15m or 7d, or 0 for never")
	}
	return credential, len(c.Problems) == before
}

// Views shows the config providers as the two tables that ServiceNow's expressions read.
func (s *Service) Views() map[string]cmdb.View {
	view := func(ctx context.Context, caller auth.Caller) ([]cmdb.Record, error) {
		if err := caller.Require(auth.ReadDefinitions); err != nil {
			return nil, err
		}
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
	return source != "" && !strings.HasPrefix(source, DigestPrefix) && !git.IsURL(source)
}
