package defs

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

func (batch Batch) checkSet() error {
	switch {
	case batch.Set != "" && !validName(batch.Set):
		return fault.At("set", "a set's name has 1 to %d characters, with no slash and no control character", maxName)
	case batch.Prune && batch.Set == "":
		return fault.At("prune", "this needs the name of a set")
	case batch.Prune && len(batch.Documents) == 0:
		return fault.At("prune", "there are no definitions, so this would delete the whole set")
	}
	return nil
}

// keepSet makes what a batch has stored its set's and, if that is asked for, deletes the rest of the set.
func (s *Store) keepSet(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, batch Batch, applied []Applied,
) ([]Applied, error) {
	if batch.Set == "" {
		return applied, nil
	}
	kept := make([]Ref, len(applied))
	for i, one := range applied {
		kept[i] = one.Ref
	}
	members, err := joinSet(ctx, tx, batch.Set, kept)
	if err != nil || !batch.Prune {
		return applied, err
	}
	members = slices.DeleteFunc(members, func(ref Ref) bool { return slices.Contains(kept, ref) })
	// Those that go together may use each other.
	for _, ref := range members {
		if err := SetUses(ctx, tx, ref, nil); err != nil {
			return nil, err
		}
	}
	for _, ref := range members {
		if err := caller.RequireTo(s.kinds[ref.Kind].info().Write, "delete a "+ref.Kind+" of this set"); err != nil {
			return nil, err
		}
		if err := s.deleteIn(ctx, tx, caller, ref, nil); err != nil {
			return nil, err
		}
		applied = append(applied, Applied{Ref: ref, Action: Pruned})
	}
	return applied, nil
}

// Export reads every stored definition that the caller may see, without its secrets. Shipped ones are left out.
func (s *Store) Export(ctx context.Context, caller auth.Caller) ([]Definition, error) {
	if err := caller.Require(auth.ReadDefinitions); err != nil {
		return nil, err
	}
	all := []Definition{}
	for _, kind := range s.Kinds() {
		stored, err := listNames(ctx, s.pool, kind.Name)
		if err != nil {
			return nil, err
		}
		visible, err := s.visible(ctx, s.pool, caller, kind.Name)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(visible, func(def Definition) bool {
			return !slices.Contains(stored, def.Head().Name)
		})...)
	}
	return all, nil
}
