package defs

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// Deleted is a definition that is gone. Storing it again brings it back, and its history goes on.
type Deleted struct {
	// Definition is as it last was, without its secrets.
	Definition Definition
	// Deletion is the last entry of its history.
	Deletion Version
}

// Deleted lists, by name, the definitions of a kind that are gone. One that went back to the shipped one is not.
func (s *Store) Deleted(ctx context.Context, caller auth.Caller, kind string) ([]Deleted, error) {
	if err := caller.Require(s.kinds[kind].info().Read); err != nil {
		return nil, err
	}
	rows, err := listDeleted(ctx, s.pool, kind)
	if err != nil {
		return nil, err
	}
	var all []Deleted
	for _, stored := range rows {
		ref := Ref{kind, stored.Name}
		if s.IsShipped(ref) {
			continue
		}
		deletion, err := s.openVersion(ctx, ref, stored)
		if err != nil {
			return nil, err
		}
		last := deletion.Definition.(Definition)
		deletion.Definition = nil
		all = append(all, Deleted{last, deletion})
	}
	return all, nil
}

// ListDeleted is List, for the definitions that are gone.
func (s *Store) ListDeleted(
	ctx context.Context, caller auth.Caller, kind string, page postgres.Page,
) (postgres.List[Definition], error) {
	all, err := s.Deleted(ctx, caller, kind)
	if err != nil {
		return postgres.List[Definition]{}, err
	}
	list := make([]Definition, len(all))
	for i, deleted := range all {
		list[i] = deleted.Definition
	}
	return cutByName(page, list)
}
