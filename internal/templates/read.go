package templates

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates/guard"
)

// parsed is a template as the cache keeps it.
type parsed struct {
	template *driver.Template
	// refusal is set in its place for one that is too costly to read, which is not tried again.
	refusal error
	// size is that of its stored files, of which the parsed form takes some twenty times.
	size int
}

// versionCache keeps parsed versions, which never change. When it is full, any of them may go.
type versionCache struct {
	mu       sync.Mutex
	versions map[string]parsed
	size     int
}

func (c *versionCache) get(key string) (parsed, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	version, known := c.versions[key]
	return version, known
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
	reader, err := s.reader.Drivers.For(engine)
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
	cache, cacheKey, find := &s.parsed, version+" "+engine, selectVersion
	if driver.IsUnpublished(version) {
		cache, find = &s.parsedUnpublished, selectUnpublishedTemplate
	}
	if cached, known := cache.get(cacheKey); known {
		return cached.template, cached.refusal
	}
	reader, err := s.reader.Drivers.For(engine)
	if err != nil {
		return nil, err
	}
	stored, err := find(ctx, db, version)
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
	unlock, err := s.parsing.Lock(ctx, cacheKey)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if cached, known := cache.get(cacheKey); known {
		return cached.template, cached.refusal
	}
	err = s.reader.Try(ctx, engine, stored.Path, config)
	if _, isCostly := errors.AsType[guard.TooCostly](err); isCostly {
		err = broken(stored.Path, err.Error())
		cache.put(cacheKey, parsed{refusal: err, size: 1 << 10})
	}
	if err != nil {
		return nil, err
	}
	template := &driver.Template{Version: version, Path: stored.Path}
	if template.Schema, err = reader.Describe(engine, stored.Path, config); err != nil {
		return nil, broken(stored.Path, err.Error())
	}
	template.Source = s.sourceOf(version, stored.Digest)
	cache.put(cacheKey, parsed{template: template, size: len(stored.SealedConfig)})
	return template, nil
}

func (s *Service) sourceOf(version, digest string) driver.Source {
	source := storedSource{service: s, version: version, digest: digest}
	if driver.IsUnpublished(version) {
		return unpublishedSource(source)
	}
	return source
}
