package cmdb

import (
	"context"
	"maps"
	"slices"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Reach says which CIs of no stack a search finds, for a caller who doesn't see everything. None has what only
// scans know of, unless an admin has offered it.
type Reach int

// The reaches. Each has the CIs of the caller's and their groups' stacks.
const (
	// Own has no others. It is for lists.
	Own Reach = iota
	// Near adds those that one of the caller's is related to, or refers to. It is for reading by id.
	Near
	// Stackless adds them all. It is for pools.
	Stackless
)

// visibility is the CIs that a caller may see. The zero value sees none.
type visibility struct {
	// everything makes the other fields unnecessary, and they are then empty.
	everything bool
	stacks     []string
	// stackless adds all the CIs that have no stack.
	stackless bool
	// near has CIs of no stack that one of the caller's is related to, or refers to. Finding them all is costly, so it
	// is filled as far as a request needs, and nearComplete says when it has them all.
	near         []string
	nearComplete bool
}

// visibilityOf applies the rule for who sees a stack, which is the caller's, to CIs.
func visibilityOf(ctx context.Context, db postgres.DB, caller auth.Caller, reach Reach) (*visibility, error) {
	switch {
	case caller.SeesEveryStack():
		return &visibility{everything: true}, nil
	case caller.Name == "":
		return &visibility{}, nil
	}
	stacks, err := visibleStacks(ctx, db, caller)
	if err != nil {
		return nil, err
	}
	return &visibility{stacks: stacks, stackless: reach == Stackless}, nil
}

// isSmall reports whether reading all the caller's CIs beats using an index on everybody's,
// which the planner is too ready to do.
func (v *visibility) isSmall() bool { return !v.everything && !v.stackless && len(v.stacks) <= 200 }

// nearTo names the CIs of the caller's whose neighbours are wanted: all, or those with these ids.
type nearTo struct {
	all bool
	ids []string
}

// addNear adds to v the CIs of no stack that are near some of the caller's.
func (s *Service) addNear(ctx context.Context, db postgres.DB, v *visibility, from nearTo) error {
	if v.everything || v.stackless || v.nearComplete {
		return nil
	}
	schema, err := s.Schema(ctx, db)
	if err != nil {
		return err
	}
	near, err := selectNear(ctx, db, v, schema.references(), from)
	if err != nil {
		return err
	}
	v.near, v.nearComplete = append(v.near, near...), from.all
	return nil
}

// references names the attributes, of any class, that are references.
func (s Schema) references() []string {
	names := map[string]bool{}
	for _, class := range s {
		for name, column := range class.Attributes {
			if column.Type == Reference {
				names[name] = true
			}
		}
	}
	return slices.Collect(maps.Keys(names))
}

// decideNear fills v far enough to tell whether each of these CIs of no stack is near. It first tries the neighbours of
// the CIs at hand, which are mostly enough.
func (s *Service) decideNear(ctx context.Context, db postgres.DB, v *visibility, stackless, atHand []string) error {
	for _, from := range []nearTo{{ids: atHand}, {all: true}} {
		if !slices.ContainsFunc(stackless, func(id string) bool { return !slices.Contains(v.near, id) }) {
			break
		}
		if err := s.addNear(ctx, db, v, from); err != nil {
			return err
		}
	}
	return nil
}

// hiddenIDs gives those of the values of some CIs that are the id of a CI or stack that the caller may not see.
func (s *Service) hiddenIDs(
	ctx context.Context, db postgres.DB, v *visibility, of []string, values []any,
) (map[string]bool, error) {
	var ids []string
	for _, value := range values {
		if id, ok := value.(string); ok && postgres.IsID(id) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	outsiders, err := selectOutsiders(ctx, db, v, ids)
	if err != nil {
		return nil, err
	}
	var stackless []string
	for _, other := range outsiders {
		if other.Stackless {
			stackless = append(stackless, other.ID)
		}
	}
	if err := s.decideNear(ctx, db, v, stackless, of); err != nil {
		return nil, err
	}
	hidden := map[string]bool{}
	for _, other := range outsiders {
		hidden[other.ID] = !other.Stackless || !v.stackless && !slices.Contains(v.near, other.ID)
	}
	return hidden, nil
}

// hideReferences takes out of CIs each reference to what the caller may not see, as if it were not set.
func (s *Service) hideReferences(ctx context.Context, db postgres.DB, v *visibility, cis ...*CI) error {
	if v.everything {
		return nil
	}
	var values []any
	for _, ci := range cis {
		values = slices.AppendSeq(values, maps.Values(ci.Attributes))
	}
	hidden, err := s.hiddenIDs(ctx, db, v, idsOf(cis), values)
	if err != nil {
		return err
	}
	for _, ci := range cis {
		maps.DeleteFunc(ci.Attributes, func(_ string, value any) bool {
			id, _ := value.(string)
			return hidden[id]
		})
	}
	return nil
}

// Read gives one CI, live or retired, as the caller may see it.
func (s *Service) Read(ctx context.Context, caller auth.Caller, id string) (*CI, error) {
	ci, _, err := s.read(ctx, caller, id)
	return ci, err
}

func (s *Service) read(ctx context.Context, caller auth.Caller, id string) (*CI, *visibility, error) {
	v, err := visibilityOf(ctx, s.pool, caller, Near)
	if err != nil {
		return nil, nil, err
	}
	ci, err := Get(ctx, s.pool, id)
	if err != nil {
		return nil, nil, err
	}
	if err := s.hideReferences(ctx, s.pool, v, ci); err != nil {
		return nil, nil, err
	}
	if ci.StackID == "" {
		if err := s.addNear(ctx, s.pool, v, nearTo{all: true}); err != nil {
			return nil, nil, err
		}
	}
	if !v.everything && !slices.Contains(v.stacks, ci.StackID) && !slices.Contains(v.near, id) {
		return nil, nil, noCI(id)
	}
	return ci, v, nil
}

func noCI(id string) error { return fault.New(fault.NotFound, "there is no CI %q", id) }

func idsOf(cis []*CI) []string {
	ids := make([]string, len(cis))
	for i, ci := range cis {
		ids[i] = ci.ID
	}
	return ids
}
