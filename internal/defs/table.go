package defs

import (
	"context"
	"errors"
	"slices"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Table reads the definitions of one kind, secrets included, for the package that owns it.
type Table[T Definition] struct {
	store *Store
	kind  string
}

// Register adds a kind to the store.
func Register[T Definition](store *Store, k Kind[T]) Table[T] {
	store.kinds[k.Name] = k
	return Table[T]{store, k.Name}
}

// Ref names a definition of this kind.
func (t Table[T]) Ref(name string) Ref { return Ref{t.kind, name} }

// Get reads one definition. Its NotFound error suggests a name.
func (t Table[T]) Get(ctx context.Context, db postgres.DB, name string) (T, error) {
	found, err := t.store.require(ctx, db, t.Ref(name))
	def, _ := found.Definition.(T)
	return def, err
}

// List reads every definition, by name. The shipped ones are shared with other callers, so none may be changed.
func (t Table[T]) List(ctx context.Context, db postgres.DB) ([]T, error) {
	all, err := t.store.all(ctx, db, t.kind, t.store.shared)
	if err != nil {
		return nil, err
	}
	list := make([]T, len(all))
	for i, found := range all {
		list[i] = found.Definition.(T)
	}
	return list, nil
}

// OnlyShipped gives the names of the shipped definitions over which none is stored.
func (t Table[T]) OnlyShipped(ctx context.Context, db postgres.DB) ([]string, error) {
	stored, err := listNames(ctx, db, t.kind)
	return slices.DeleteFunc(Keys(t.store.shipped[t.kind]),
		func(name string) bool { return slices.Contains(stored, name) }), err
}

// Use reads a definition that the one being checked names at location. If there is none, that is
// a problem, and ok is false.
func (t Table[T]) Use(ctx context.Context, c *Checker, location, name string) (def T, ok bool) {
	if name == "" {
		c.Add(location, "the name of a %s is required", t.kind)
		return def, false
	}
	def, err := t.Get(ctx, c.DB, name)
	if err != nil {
		c.Fail(location, err)
		return def, false
	}
	c.uses[t.Ref(name)] = true
	return def, true
}

// Check gives the problems that storing a definition would have, without the lock and the writing that a dry run takes.
// It is for a kind whose checks don't read the definition back. The definition is prepared in place.
func (t Table[T]) Check(ctx context.Context, db postgres.DB, def, previous T) (fault.Problems, error) {
	k, c := t.store.kinds[t.kind], &Checker{DB: db, Previous: previous, uses: map[Ref]bool{}}
	k.prepare(c, def, previous)
	err := k.check(ctx, c, def)
	return c.Problems, errors.Join(err, c.err)
}
