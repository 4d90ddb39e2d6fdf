package templates

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// Template is one version of a root module.
type Template struct {
	ConfigProvider string   `json:"config_provider"`
	Path           string   `json:"path"`
	Version        string   `json:"version"`
	Error          string   `json:"error" doc:"Why it can't be ordered; empty if it can."`
	Warnings       []string `json:"warnings" nullable:"false"`
}

const selectTemplates = `
	SELECT config_provider, t.path, version, error, warnings FROM templates t JOIN template_versions USING (version)`

// List gives the newest version of each root module, of one config provider or of all.
func (s *Service) List(ctx context.Context, caller auth.Caller, provider string, page postgres.Page) (list postgres.List[Template], err error) {
	if err := caller.Require(auth.ReadDefinitions); err != nil {
		return list, err
	}
	if provider != "" {
		if _, err := s.Providers.Get(ctx, s.pool, provider); err != nil {
			return list, err
		}
	}
	var filter postgres.Filter
	filter.Add("newest AND is_root")
	filter.AddIf("config_provider = ?", provider)
	clauses, err := filter.Paged(page, "config_provider || '/' || t.path", false)
	if err != nil {
		return list, err
	}
	all, err := postgres.Rows[Template](ctx, s.pool, selectTemplates+clauses, filter.Args...)
	return postgres.Cut(page, all, func(t Template) string { return t.ConfigProvider + "/" + t.Path }), err
}

// Find gives a version of a config provider's template: the newest, or the one whose name starts with version.
func (s *Service) Find(ctx context.Context, db postgres.DB, provider, path, version string) (Template, error) {
	if version != "" && !strings.HasPrefix(version, DigestPrefix) {
		version = DigestPrefix + version
	}
	matches, err := postgres.Rows[Template](ctx, db, selectTemplates+`
		WHERE config_provider = $1 AND t.path = $2 AND CASE $3 WHEN '' THEN newest ELSE starts_with(version, $3) END`,
		provider, postgres.Text(path), postgres.Text(version))
	switch {
	case err != nil:
		return Template{}, err
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return Template{}, fault.New(fault.NotFound, "several versions of the template %s start with %s", path, version)
	case version != "":
		return Template{}, fault.New(fault.NotFound, "the template %s has no version %s", path, version)
	}
	const shown = 20
	paths, err := postgres.Column[string](ctx, db,
		`SELECT path FROM templates WHERE config_provider = $1 AND newest AND is_root ORDER BY path`, provider)
	if err != nil {
		return Template{}, err
	}
	has := "it has no templates at all"
	if len(paths) > shown {
		has = fmt.Sprintf("it has %d templates%s", len(paths), fault.Suggest(path, paths))
	} else if len(paths) > 0 {
		has = "the templates found are: " + strings.Join(paths, ", ")
	}
	return Template{}, fault.New(fault.NotFound, "the source of %s has no Terraform files in %q; %s", provider, path, has)
}

// Readme gives the Markdown beside a template version, as discovery last found it.
func (s *Service) Readme(ctx context.Context, provider, path, version string) ([]byte, error) {
	sealed, err := postgres.Column[[]byte](ctx, s.pool, `
		SELECT sealed_readme FROM templates WHERE config_provider = $1 AND path = $2 AND version = $3 AND sealed_readme IS NOT NULL`,
		provider, path, version)
	if len(sealed) == 0 {
		return nil, err
	}
	return s.key.Open("readme "+version, sealed[0])
}

// Version is a template version as one engine reads it.
type Version struct {
	ID, Path string
	*tfconfig.Module
	snapshot string
	// size is that of its stored files, of which the parsed form takes some twenty times.
	size int
}

// versionCache keeps parsed versions, which never change. When it is full, any of them may go.
type versionCache struct {
	mu       sync.Mutex
	versions map[string]*Version
	size     int
}

func (c *versionCache) get(key string) *Version {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.versions[key]
}

func (c *versionCache) put(key string, version *Version) {
	const maxSize = 8 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.versions == nil {
		c.versions = map[string]*Version{}
	}
	if c.versions[key] != nil {
		return
	}
	c.size += version.size
	for other, cached := range c.versions {
		if c.size <= maxSize {
			break
		}
		c.size -= cached.size
		delete(c.versions, other)
	}
	c.versions[key] = version
}

// Read parses a template version. A broken one is an Invalid error.
func (s *Service) Read(ctx context.Context, db postgres.DB, id string, tofu bool) (*Version, error) {
	cacheKey := fmt.Sprint(id, tofu)
	if version := s.parsed.get(cacheKey); version != nil {
		return version, nil
	}
	version := &Version{ID: id}
	var sealed []byte
	err := db.QueryRow(ctx, `SELECT path, snapshot, sealed_config FROM template_versions WHERE version = $1`, postgres.Text(id)).
		Scan(&version.Path, &version.snapshot, &sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fault.New(fault.NotFound, "there is no template version %q", id)
	}
	var files config
	if err = errors.Join(err, s.key.OpenJSON("template "+id, sealed, &files)); err != nil {
		return nil, err
	}
	reader := &tfconfig.Reader{Source: func(dir string) map[string][]byte { return files[dir] }, Tofu: tofu}
	if version.Module, err = reader.Read(version.Path); err != nil {
		return nil, fault.New(fault.Invalid, "the template %s is broken: %s", version.Path, err)
	}
	version.size = len(sealed)
	s.parsed.put(cacheKey, version)
	return version, nil
}
