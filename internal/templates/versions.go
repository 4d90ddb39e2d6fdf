package templates

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Template is what discovery has found at one path of a source.
type Template struct {
	ConfigProvider string   `json:"config_provider"`
	Path           string   `json:"path"`
	Version        string   `json:"version"`
	Engine         string   `json:"engine" doc:"The one that an item gets unless it names another."`
	Error          string   `json:"error" doc:"Why it can't be ordered; empty if it can."`
	Warnings       []string `json:"warnings" nullable:"false"`
}

// List gives the newest version of each root module, of one config provider or of all.
func (s *Service) List(
	ctx context.Context, caller auth.Caller, provider string, page postgres.Page,
) (list postgres.List[Template], err error) {
	if err := caller.Require(auth.ReadDefinitions); err != nil {
		return list, err
	}
	if provider != "" {
		if _, err := s.Providers.Get(ctx, s.pool, provider); err != nil {
			return list, err
		}
	}
	return listNewest(ctx, s.pool, provider, page)
}

// Find gives a version of a config provider's template: the newest, or the one whose name starts with version.
func (s *Service) Find(ctx context.Context, db postgres.DB, provider, path, version string) (Template, error) {
	if version != "" && !strings.HasPrefix(version, DigestPrefix) {
		version = DigestPrefix + version
	}
	matches, err := matchVersions(ctx, db, provider, path, version)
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
	paths, err := listPaths(ctx, db, provider)
	if err != nil {
		return Template{}, err
	}
	has := "it has no templates at all"
	if len(paths) > shown {
		has = fmt.Sprintf("it has %d templates%s", len(paths), fault.Suggest(path, paths))
	} else if len(paths) > 0 {
		has = "the templates found are: " + strings.Join(paths, ", ")
	}
	return Template{}, fault.New(fault.NotFound,
		"the source of %s has no Terraform files in %q, and no template of that name; %s", provider, path, has)
}

// Readme gives the Markdown beside a template version, as discovery last found it.
func (s *Service) Readme(ctx context.Context, provider, path, version string) ([]byte, error) {
	sealed, err := selectReadme(ctx, s.pool, provider, path, version)
	if err != nil || sealed == nil {
		return nil, err
	}
	return s.key.Open("readme "+version, sealed)
}

// parsed is a template as the cache keeps it.
type parsed struct {
	template *driver.Template
	// size is that of its stored files, of which the parsed form takes some twenty times.
	size int
}

// versionCache keeps parsed versions, which never change. When it is full, any of them may go.
type versionCache struct {
	mu       sync.Mutex
	versions map[string]parsed
	size     int
}

func (c *versionCache) get(key string) *driver.Template {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.versions[key].template
}

func (c *versionCache) put(key string, version parsed) {
	const maxSize = 8 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.versions == nil {
		c.versions = map[string]parsed{}
	}
	if _, known := c.versions[key]; known {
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

// ReadFound is Read for a version that is yet to be ordered. It also refuses one whose mistake is in a file that only
// discovery reads, such as a template that it nests.
func (s *Service) ReadFound(
	ctx context.Context, db postgres.DB, found Template, engine string,
) (*driver.Template, error) {
	template, err := s.Read(ctx, db, found.Version, engine)
	if err != nil || found.Error == "" {
		return template, err
	}
	reader, err := s.drivers.For(engine)
	if err != nil {
		return nil, err
	}
	// Where a driver has several engines, the mistake may be in a file that only another of them reads.
	if len(reader.Engines()) > 1 {
		return template, nil
	}
	return nil, broken(found.Path, found.Error)
}

func broken(path, mistake string) error {
	return fault.New(fault.Invalid, "the template %s is broken: %s", path, mistake)
}

// Read parses a template version for an engine. One that is broken, or not for that engine, is an Invalid error.
func (s *Service) Read(ctx context.Context, db postgres.DB, version, engine string) (*driver.Template, error) {
	cacheKey := version + " " + engine
	if template := s.parsed.get(cacheKey); template != nil {
		return template, nil
	}
	reader, err := s.drivers.For(engine)
	if err != nil {
		return nil, err
	}
	stored, err := selectVersion(ctx, db, version)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, fault.New(fault.NotFound, "there is no template version %q", version)
	case err != nil:
		return nil, err
	case !slices.Contains(reader.Engines(), stored.Engine):
		return nil, fault.New(fault.Invalid, "the template %s is for the engine %s, and not for %s",
			stored.Path, stored.Engine, engine)
	}
	var config driver.Config
	if err := s.key.OpenJSON("template "+version, stored.SealedConfig, &config); err != nil {
		return nil, err
	}
	template := &driver.Template{Version: version, Path: stored.Path}
	if template.Schema, err = reader.Describe(engine, stored.Path, config); err != nil {
		return nil, broken(stored.Path, err.Error())
	}
	template.Source = storedSource{service: s, version: version, digest: stored.Digest}
	s.parsed.put(cacheKey, parsed{template, len(stored.SealedConfig)})
	return template, nil
}
