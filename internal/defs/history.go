package defs

import (
	"context"
	"fmt"
	"time"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Version is one entry in a definition's history.
type Version struct {
	Version    int       `json:"version"`
	CreatedBy  string    `json:"created_by"`
	CreatedAt  time.Time `json:"created_at"`
	Definition any       `json:"definition" doc:"Null where this version is a deletion."`
}

// Versions lists a definition's history, newest first, without its secrets.
func (s *Store) Versions(ctx context.Context, caller auth.Caller, ref Ref, page postgres.Page) (postgres.List[Version], error) {
	return s.versions(ctx, caller, ref, postgres.Filter{}, page)
}

func (s *Store) versions(ctx context.Context, caller auth.Caller, ref Ref, filter postgres.Filter, page postgres.Page) (list postgres.List[Version], err error) {
	if err := s.requireOn(ctx, caller, s.kinds[ref.Kind].info().Read, ref); err != nil {
		return list, err
	}
	filter.Add("kind = ? AND name = ?", ref.Kind, postgres.Text(ref.Name))
	clauses, err := filter.Paged(page, "lpad(version::text, 10, '0')", true)
	if err != nil {
		return list, err
	}
	versions, err := postgres.Rows[Version](ctx, s.pool,
		`SELECT version, created_by, created_at, sealed_body FROM definition_versions`+clauses, filter.Args...)
	if err == nil && len(versions) == 0 {
		_, err = s.need(ctx, s.pool, ref)
	}
	for i, version := range versions {
		if sealed, ok := version.Definition.([]byte); ok {
			def := s.kinds[ref.Kind].blank()
			if err := s.key.OpenJSON(label(ref), sealed, def); err != nil {
				return list, err
			}
			s.kinds[ref.Kind].mask(ctx, s.pool, def)
			versions[i].Definition = def
		}
	}
	return postgres.Cut(page, versions, func(v Version) string { return fmt.Sprintf("%010d", v.Version) }), err
}

// Version reads one entry of a history. Number 0 is the definition as it is shipped.
func (s *Store) Version(ctx context.Context, caller auth.Caller, ref Ref, number int) (Version, error) {
	var filter postgres.Filter
	filter.Add("version = ?::bigint", number)
	list, err := s.versions(ctx, caller, ref, filter, postgres.Page{Limit: 1})
	switch {
	case err != nil:
		return Version{}, err
	case len(list.Items) > 0:
		return list.Items[0], nil
	case number != 0 || !s.IsShipped(ref):
		return Version{}, fault.New(fault.NotFound, "%s has no version %d", ref, number)
	}
	shipped, err := s.effective(ref, row{})
	s.kinds[ref.Kind].mask(ctx, s.pool, shipped.Definition)
	return Version{Definition: shipped.Definition}, err
}

// IsShipped reports whether cmpd comes with a definition of this name, even if a stored one has taken its place.
func (s *Store) IsShipped(ref Ref) bool { return s.shipped[ref.Kind][ref.Name] != nil }

// Newest gives, by name, the version that each stored definition of a kind is at, without its body.
func (s *Store) Newest(ctx context.Context, caller auth.Caller, kind string) (map[string]Version, error) {
	if err := caller.Require(s.kinds[kind].info().Read); err != nil {
		return nil, err
	}
	rows, err := postgres.Rows[struct {
		Name, By string
		Version  int
		At       time.Time
	}](ctx, s.pool, `SELECT name, v.created_by, version, v.created_at
		FROM definitions JOIN definition_versions v USING (kind, name, version) WHERE kind = $1`, kind)
	newest := map[string]Version{}
	for _, r := range rows {
		newest[r.Name] = Version{Version: r.Version, CreatedBy: r.By, CreatedAt: r.At}
	}
	return newest, err
}
