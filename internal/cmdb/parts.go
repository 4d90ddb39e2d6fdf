package cmdb

import (
	"context"
	"slices"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

const (
	// PartClass is above the classes of what has no id of its own to go by, such as a route or a bucket's versioning.
	PartClass = "cmdb_ci_resource_part"
	// PartOf is the attribute that has a part's whole, where the two are in one stack or both in none, or where the
	// part is implied.
	PartOf = "part_of"
)

// isKnownByAddress reports whether a stack's CIs of a class are told apart by their resources, since their ids repeat.
func (s Schema) isKnownByAddress(class string) bool {
	return class == ResourceClass || s.IsA(class, PartClass)
}

// namedKey is a name that a CI of a class may have in the datacenter with that identity.
type namedKey struct{ class, name, datacenter string }

func (set *changeSet) namedKeyOf(place Place, reference Entry) namedKey {
	chain := set.schema.complete(place, reference.Chain)
	ids := set.schema.identities(chain)
	return namedKey{reference.Class, chain[len(chain)-1].objectID(), ids[min(1, len(ids)-1)]}
}

// loadNamed finds the CIs of the references that give only a name. A name that several have finds none.
func (set *changeSet) loadNamed(ctx context.Context, db postgres.DB, place Place, entries []Entry) error {
	wanted := map[namedKey]bool{}
	for _, entry := range entries {
		for _, reference := range entry.References {
			if reference.ByName {
				wanted[set.namedKeyOf(place, reference)] = true
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	ids, err := selectNamed(ctx, db, wanted)
	if err != nil {
		return err
	}
	var all []string
	for _, id := range ids {
		all = append(all, id)
	}
	cis, err := selectCIs(ctx, db, `WHERE id = ANY($1::text[])`, postgres.Planned(all)...)
	nodes := map[string]*node{}
	for _, ci := range cis {
		nodes[ci.ID] = &node{CI: ci}
	}
	for _, n := range set.nodes {
		nodes[n.ID] = n
	}
	set.named = map[namedKey]*node{}
	for key, id := range ids {
		set.named[key] = nodes[id]
	}
	return err
}

// referredTo gives the CI of a reference; nil if it has only a name, and no CI is known by that.
func (g *graph) referredTo(reference Entry) (*node, error) {
	if reference.ByName {
		return g.named[g.namedKeyOf(g.Place, reference)], nil
	}
	return g.add(reference, false)
}

// foldParts sets PartOf. A part of another stack's whole has none, so that its own stack still lists it.
func (set *changeSet) foldParts() {
	for _, n := range set.nodes {
		switch column := set.schema.ColumnFor(n.Class, PartOf, n.Attributes[PartOf]); {
		case !n.hasReferences || n.Retired:
		case !column.yields: // the attribute is a user's
		case n.impliedBy != nil:
			_ = n.report(set.schema, Record{PartOf: n.impliedBy.ID}, true)
		case n.whole != nil && !n.whole.Retired && n.whole.StackID == n.StackID:
			_ = n.report(set.schema, Record{PartOf: n.whole.ID}, true) // an id fits a reference
		case n.Attributes[PartOf] != nil:
			_ = n.report(set.schema, Record{PartOf: nil}, true)
		}
	}
}

// Parts gives, by the id of each whole, up to limit of the live CIs that are folded under some which the caller has
// read. A part is in its whole's stack, so they may see it too, unless only scans know of it.
func (s *Service) Parts(ctx context.Context, caller auth.Caller, wholes []*CI, limit int) (map[string][]*CI, error) {
	wholes = slices.DeleteFunc(slices.Clone(wholes), func(ci *CI) bool {
		return ci.StackID == "" && !caller.SeesEveryStack()
	})
	cis, err := selectParts(ctx, s.pool, idsOf(wholes), limit)
	parts := map[string][]*CI{}
	for _, ci := range cis {
		if ci.hidden && !caller.SeesEveryStack() {
			continue
		}
		whole, _ := ci.Attributes[PartOf].(string)
		// They are only listed, and their references may be to what the caller doesn't see.
		ci.Attributes = Record{"tainted": ci.Attributes["tainted"]}
		parts[whole] = append(parts[whole], ci)
	}
	return parts, err
}
