// Package defs stores what admins write. Every kind of definition shares its decoding, versions,
// checks on names, and the rule that a stored definition takes the place of a shipped one.
package defs

import (
	"cmp"
	"context"
	"reflect"

	"cmpd/internal/platform/auth"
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
	// Shipped notes, in a shipped definition that has just been read, what its JSON does not hold.
	Shipped func(def T)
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
	markShipped(def Definition)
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
	return KindInfo{
		Name: k.Name, Plural: k.Plural, Type: reflect.TypeFor[T]().Elem(),
		Read: cmp.Or(k.Read, auth.ReadDefinitions), Write: cmp.Or(k.Write, auth.Administer),
	}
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

func (k Kind[T]) markShipped(def Definition) {
	if k.Shipped != nil {
		k.Shipped(def.(T))
	}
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
