package defs

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// shows reports whether the caller may see a definition, and takes out of it what they may not.
func (s *Store) shows(ctx context.Context, db postgres.DB, caller auth.Caller, def Definition) (bool, error) {
	k := s.kinds[def.Head().Kind]
	shown, err := k.show(ctx, db, caller, def)
	if err != nil || !shown {
		return false, err
	}
	k.mask(ctx, db, def)
	return true, nil
}

// visible gives the definitions of a kind as the caller may see them.
func (s *Store) visible(
	ctx context.Context, db postgres.DB, caller auth.Caller, kind string,
) (list []Definition, err error) {
	all, err := s.all(ctx, db, kind, s.effective)
	if err != nil {
		return nil, err
	}
	for _, found := range all {
		if shown, err := s.shows(ctx, db, caller, found.Definition); err != nil {
			return nil, err
		} else if shown {
			list = append(list, found.Definition)
		}
	}
	return list, nil
}

// All is Store.List without pages, for a kind whose definitions are of type T.
func All[T Definition](ctx context.Context, store *Store, caller auth.Caller, kind string) ([]T, error) {
	if err := store.kinds[kind].requireListing(caller); err != nil {
		return nil, err
	}
	visible, err := store.visible(ctx, store.pool, caller, kind)
	if err != nil {
		return nil, err
	}
	all := make([]T, len(visible))
	for i, def := range visible {
		all[i] = def.(T)
	}
	return all, nil
}

// absent is the error for a definition that does not exist or is hidden, which must read the same.
func (s *Store) absent(ctx context.Context, db postgres.DB, caller auth.Caller, ref Ref) error {
	visible, err := s.visible(ctx, db, caller, ref.Kind)
	if err != nil {
		return err
	}
	names := make([]string, len(visible))
	for i, def := range visible {
		names[i] = def.Head().Name
	}
	return fault.New(fault.NotFound, "there is no %s %q%s", ref.Kind, ref.Name, fault.Suggest(ref.Name, names))
}

// Absent is the NotFound error for a name. It suggests only what the caller may see.
func (t Table[T]) Absent(ctx context.Context, db postgres.DB, caller auth.Caller, name string) error {
	return t.store.absent(ctx, db, caller, t.Ref(name))
}

// requireOn refuses a caller who lacks the right: with Forbidden if they see the definition, else with NotFound.
func (s *Store) requireOn(ctx context.Context, caller auth.Caller, right auth.Right, ref Ref) error {
	refusal := caller.Require(right)
	if refusal == nil {
		return nil
	}
	if _, err := s.Get(ctx, caller, ref); err != nil {
		return err
	}
	return refusal
}

// requireWriting refuses a batch with a kind that the caller may not write, before anything is read or checked.
func (s *Store) requireWriting(caller auth.Caller, documents []any) error {
	for _, document := range documents {
		object, _ := document.(map[string]any)
		name, _ := Scalar(object["kind"])
		if k, ok := s.kinds[name]; ok {
			if err := caller.Require(k.info().Write); err != nil {
				return fault.New(fault.Forbidden, "%s can't be stored, since %s", k.info().Plural, err)
			}
		}
	}
	return caller.Require(auth.Design)
}
