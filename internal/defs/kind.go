// Package defs stores what admins write. Every kind of definition shares its decoding, versions,
// checks on names, and the rule that a stored definition takes the place of a shipped one.
package defs

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Header starts every definition.
type Header struct {
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// Head lets the store reach the header of any kind.
func (h *Header) Head() *Header { return h }

// Definition is a pointer to a struct that embeds Header.
type Definition interface{ Head() *Header }

// Ref names a definition.
type Ref struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

// Kind describes one kind of definition. Only Name and Plural must be set.
type Kind[T Definition] struct {
	Name, Plural string
	// Read and Write are the rights that the kind needs. Left out, they are ReadDefinitions and Administer.
	Read, Write auth.Right
	// Show takes the place of Read in a kind that everyone may list. It says whether the caller sees a
	// definition, and takes out of it what they may not. The history still needs Read.
	Show func(ctx context.Context, db postgres.DB, caller auth.Caller, def T) (bool, error)
	// Prepare fills defaults, and takes over what a definition keeps from the one before, which may be nil.
	Prepare func(c *Checker, def, previous T)
	// Complete fills what follows from other definitions. A kind that has it is written after those of its batch
	// are Stored, and so can't have Stored itself.
	Complete func(ctx context.Context, db postgres.DB, def T) error
	// Stored follows the writing of a definition, in its transaction and before any Check.
	Stored func(ctx context.Context, c *Checker, def T) error
	// Check reports what is wrong with a definition. It sees the others of its batch as stored.
	Check func(ctx context.Context, c *Checker, def T) error
	// Deleted follows the deletion of a definition, in its transaction.
	Deleted func(ctx context.Context, db postgres.DB, name string) error
	// Overlay fills a stored definition from the shipped one of its name. Without it, nothing of that one is left.
	Overlay func(def, shipped T)
	// Mask removes the secrets from a definition that is about to be shown.
	Mask func(ctx context.Context, db postgres.DB, def T)
}

// kind is a Kind of any type.
type kind interface {
	info() KindInfo
	blank() Definition
	requireListing(caller auth.Caller) error
	show(ctx context.Context, db postgres.DB, caller auth.Caller, def Definition) (bool, error)
	prepare(c *Checker, def, previous Definition)
	isWrittenLast() bool
	complete(ctx context.Context, db postgres.DB, def Definition) error
	stored(ctx context.Context, c *Checker, def Definition) error
	check(ctx context.Context, c *Checker, def Definition) error
	deleted(ctx context.Context, db postgres.DB, name string) error
	overlay(def, shipped Definition)
	mask(ctx context.Context, db postgres.DB, def Definition)
}

// KindInfo is what a client needs to know of a kind.
type KindInfo struct {
	Name   string       `json:"name"`
	Plural string       `json:"plural" doc:"The kind's route, below /api/v1."`
	Type   reflect.Type `json:"-"`
	Read   auth.Right   `json:"-"`
	Write  auth.Right   `json:"-"`
}

func (k Kind[T]) info() KindInfo {
	return KindInfo{k.Name, k.Plural, reflect.TypeFor[T]().Elem(), cmp.Or(k.Read, auth.ReadDefinitions), cmp.Or(k.Write, auth.Administer)}
}

func (k Kind[T]) requireListing(caller auth.Caller) error {
	if k.Show != nil {
		return nil
	}
	return caller.Require(k.info().Read)
}

func (k Kind[T]) show(ctx context.Context, db postgres.DB, caller auth.Caller, def Definition) (bool, error) {
	if k.Show == nil {
		return caller.Can(k.info().Read), nil
	}
	return k.Show(ctx, db, caller, def.(T))
}

func (k Kind[T]) blank() Definition { return reflect.New(k.info().Type).Interface().(Definition) }

func (k Kind[T]) prepare(c *Checker, def, previous Definition) {
	if k.Prepare != nil {
		before, _ := previous.(T)
		k.Prepare(c, def.(T), before)
	}
}

func (k Kind[T]) isWrittenLast() bool { return k.Complete != nil }

func (k Kind[T]) complete(ctx context.Context, db postgres.DB, def Definition) error {
	if k.Complete == nil {
		return nil
	}
	return k.Complete(ctx, db, def.(T))
}

func (k Kind[T]) stored(ctx context.Context, c *Checker, def Definition) error {
	if k.Stored == nil {
		return nil
	}
	return k.Stored(ctx, c, def.(T))
}

func (k Kind[T]) check(ctx context.Context, c *Checker, def Definition) error {
	if k.Check == nil {
		return nil
	}
	return k.Check(ctx, c, def.(T))
}

func (k Kind[T]) deleted(ctx context.Context, db postgres.DB, name string) error {
	if k.Deleted == nil {
		return nil
	}
	return k.Deleted(ctx, db, name)
}

func (k Kind[T]) overlay(def, shipped Definition) {
	if k.Overlay != nil {
		k.Overlay(def.(T), shipped.(T))
	}
}

func (k Kind[T]) mask(ctx context.Context, db postgres.DB, def Definition) {
	if k.Mask != nil && def != nil {
		k.Mask(ctx, db, def.(T))
	}
}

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
	found, err := t.store.need(ctx, db, t.Ref(name))
	def, _ := found.Definition.(T)
	return def, err
}

// List reads every definition, by name. The shipped ones are shared with other callers, so none may be changed.
func (t Table[T]) List(ctx context.Context, db postgres.DB) ([]T, error) {
	all, err := t.store.all(ctx, db, t.kind, t.store.shared)
	list := make([]T, len(all))
	for i, found := range all {
		list[i] = found.Definition.(T)
	}
	return list, err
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

// Checker collects what is wrong with one definition, and what it uses.
type Checker struct {
	fault.Problems
	DB postgres.DB
	// Previous is the definition that is being replaced, or nil.
	Previous Definition
	uses     map[Ref]bool
	// err is a failure of ours, such as a lost connection, and no fault of the definition.
	err error
	// outside is the definition's slow work, kept across the passes of one Apply.
	outside *outsideWork
}

type outsideWork struct {
	run    func(ctx context.Context) (any, error)
	done   bool
	result any
	err    error
}

// Outside gives the result of slow work, such as a download, which must not hold up every order by
// running under the lock on definitions. The first time, it only notes the work. Apply then lets
// go, does it, and starts again. A failure of the work is a problem at location.
func Outside[T any](c *Checker, location string, work func(ctx context.Context) (T, error)) (result T, ok bool) {
	if !c.outside.done {
		c.outside.run = func(ctx context.Context) (any, error) { return work(ctx) }
		return result, false
	}
	c.Fail(location, c.outside.err)
	result, _ = c.outside.result.(T)
	return result, c.outside.err == nil
}

// Fail records err as a problem at location if it is the definition's fault. Any other error ends the whole batch.
func (c *Checker) Fail(location string, err error) {
	switch {
	case err == nil:
	case fault.CodeOf(err) == fault.Internal:
		c.err = err
	default:
		c.Add(location, "%s", err)
	}
}

// Require reports a field that is empty.
func (c *Checker) Require(location, value string) {
	if value == "" {
		c.Add(location, "this field is required")
	}
}

// OneOf reports a field that is not one of the choices.
func (c *Checker) OneOf(location, value string, choices ...string) {
	if value == "" {
		c.Add(location, "this field is required: %s", strings.Join(choices, ", "))
	} else if !slices.Contains(choices, value) {
		c.Add(location, "%q is not known%s", value, fault.Suggest(value, choices))
	}
}

// Keys gives the keys of a map in order, so that problems are listed the same way each time.
func Keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
