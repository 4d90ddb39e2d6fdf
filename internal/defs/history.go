package defs

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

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
	Reverted   bool      `json:"reverted,omitempty" doc:"Set for a deletion by which the shipped definition took effect again."`
}

// Versions lists a definition's history, newest first, without its secrets.
func (s *Store) Versions(
	ctx context.Context, caller auth.Caller, ref Ref, page postgres.Page,
) (list postgres.List[Version], err error) {
	if err := s.requireOn(ctx, caller, s.kinds[ref.Kind].info().Read, ref); err != nil {
		return list, err
	}
	rows, err := listVersions(ctx, s.pool, ref, page)
	if err != nil {
		return list, err
	}
	if len(rows) == 0 {
		if _, err := s.require(ctx, s.pool, ref); err != nil {
			return list, err
		}
	}
	versions := make([]Version, len(rows))
	for i, stored := range rows {
		if versions[i], err = s.openVersion(ctx, ref, stored); err != nil {
			return list, err
		}
	}
	return postgres.Cut(page, versions, Version.cursor), nil
}

// openVersion decrypts an entry of a history, and masks its secrets.
func (s *Store) openVersion(ctx context.Context, ref Ref, stored versionRow) (Version, error) {
	version := Version{Version: stored.Version, CreatedBy: stored.CreatedBy, CreatedAt: stored.CreatedAt}
	if stored.Sealed == nil {
		version.Reverted = s.IsShipped(ref)
		return version, nil
	}
	def := s.kinds[ref.Kind].blank()
	if err := s.key.OpenJSON(label(ref), stored.Sealed, def); err != nil {
		return Version{}, err
	}
	s.kinds[ref.Kind].mask(ctx, s.pool, def)
	version.Definition = def
	return version, nil
}

// Version reads one entry of a history. Number 0 is the definition as it is shipped.
func (s *Store) Version(ctx context.Context, caller auth.Caller, ref Ref, number int) (Version, error) {
	if err := s.requireOn(ctx, caller, s.kinds[ref.Kind].info().Read, ref); err != nil {
		return Version{}, err
	}
	stored, err := selectVersion(ctx, s.pool, ref, number)
	if err == nil {
		return s.openVersion(ctx, ref, stored)
	}
	if !errors.Is(err, pgx.ErrNoRows) {
		return Version{}, err
	}
	if _, err := s.require(ctx, s.pool, ref); err != nil {
		return Version{}, err
	}
	if number != 0 || !s.IsShipped(ref) {
		return Version{}, fault.New(fault.NotFound, "%s has no version %d", ref, number)
	}
	shipped, err := s.effective(ref, row{})
	if err != nil {
		return Version{}, err
	}
	s.kinds[ref.Kind].mask(ctx, s.pool, shipped.Definition)
	return Version{Definition: shipped.Definition}, nil
}

// IsShipped reports whether cmpd comes with a definition of this name, even if a stored one has taken its place.
func (s *Store) IsShipped(ref Ref) bool { return s.shipped[ref.Kind][ref.Name] != nil }

// Newest gives, by name, the version that each stored definition of a kind is at, without its body.
func (s *Store) Newest(ctx context.Context, caller auth.Caller, kind string) (map[string]Version, error) {
	if err := caller.Require(s.kinds[kind].info().Read); err != nil {
		return nil, err
	}
	rows, err := listCurrentVersions(ctx, s.pool, kind)
	if err != nil {
		return nil, err
	}
	newest := map[string]Version{}
	for _, r := range rows {
		newest[r.Name] = Version{Version: r.Version, CreatedBy: r.CreatedBy, CreatedAt: r.CreatedAt}
	}
	return newest, nil
}
