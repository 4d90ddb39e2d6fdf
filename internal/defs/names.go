package defs

import (
	"context"
	"slices"

	"cmpd/internal/platform/postgres"
)

// Names lists those of every definition, in order, and decrypts none.
func (t Table[T]) Names(ctx context.Context, db postgres.DB) ([]string, error) {
	names, err := listNames(ctx, db, t.kind)
	return slices.Compact(slices.Sorted(slices.Values(append(names, Keys(t.store.shipped[t.kind])...)))), err
}

// Plurals gives the plural of each kind, by its name.
func (s *Store) Plurals() map[string]string {
	plurals := map[string]string{}
	for _, kind := range s.Kinds() {
		plurals[kind.Name] = kind.Plural
	}
	return plurals
}
