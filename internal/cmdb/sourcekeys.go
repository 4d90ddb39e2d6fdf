package cmdb

import (
	"context"
	"slices"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// FromTool and a tool's name make the source of an attribute which that tool reported.
const FromTool = "source "

// SourceKey is how another tool knows a CI. The zero value is none.
type SourceKey struct{ Source, NativeKey string }

// ItemReference fills an attribute of one item with the id of another's CI. The items are given by their index.
type ItemReference struct {
	From, To  int
	Attribute string
}

// findByKey gives the CI that an item with this key was before; nil if the item has to be identified by its values.
// A key may also be a CI's own id, which is how a sync from here gets its CIs back.
func (in *intake) findByKey(ctx context.Context, item Item, class string, chain []string) (*node, error) {
	if item.Key.NativeKey == "" {
		return nil, nil
	}
	cis, err := lockByKey(ctx, in.tx, item.Key)
	if err != nil || len(cis) == 0 {
		return nil, err
	}
	n := in.known[cis[0].ID]
	if n == nil {
		n = existingNode(cis[0])
	}
	givenID := jsonval.Text(item.Values["sys_id"])
	status := installStatus(item.Values)
	revives := n.Retired && status != "" && status != "7"
	switches := in.schema.family(class) != in.schema.family(n.Class) && class != RootClass && item.MaySwitch
	if givenID != "" && givenID != n.ID || n.isMadeHere() && revives {
		return nil, nil
	}
	if !n.isMadeHere() && (revives || switches) {
		identity := n.identity
		if switches {
			identity = ""
			if chain != nil && class != ResourceClass {
				identity = chain[len(chain)-1]
			}
		}
		if taken, err := identityIsTaken(ctx, in.tx, identity, n.ID); err != nil || taken {
			return nil, err
		}
		n.identity, n.Retired = identity, n.Retired && !revives
		if switches {
			n.Class = class
		}
	}
	if in.known[n.ID] == nil {
		in.known[n.ID], in.nodes = n, append(in.nodes, n)
	}
	return n, nil
}

// isMadeHere reports whether the CI is that of a stack or of a scanned resource, whose class and life no tool decides.
func (n *node) isMadeHere() bool { return n.StackID != "" || n.ResourceType != "" }

// referable gives the CI with that id, which may be one that the change set is about to make.
func (set *changeSet) referable(ctx context.Context, db postgres.DB, id string) (*node, error) {
	if i := slices.IndexFunc(set.nodes, func(n *node) bool { return n.ID == id }); i >= 0 {
		return set.nodes[i], nil
	}
	ci, err := Get(ctx, db, id)
	return &node{CI: ci}, err
}

// GetAll reads those of the CIs that exist, live or retired, for cmpd itself.
func GetAll(ctx context.Context, db postgres.DB, ids []string) ([]*CI, error) {
	return selectCIs(ctx, db, `WHERE id = ANY($1)`, ids)
}

func lockByKey(ctx context.Context, db postgres.DB, key SourceKey) ([]*CI, error) {
	return selectCIs(ctx, db, `
		WHERE id = coalesce((SELECT ci_id FROM ci_source_keys WHERE source = $1 AND native_key = $2), $2)
		FOR NO KEY UPDATE`, postgres.Text(key.Source), postgres.Text(key.NativeKey))
}

func identityIsTaken(ctx context.Context, db postgres.DB, identity, except string) (bool, error) {
	return exists(ctx, db, `SELECT FROM cis WHERE identity = $1 AND NOT retired AND id <> $2`, identity, except)
}

// storeKeys remembers which CI each item with a key has turned out to be.
func storeKeys(ctx context.Context, db postgres.DB, items []Item, outcomes []Outcome) error {
	var sources, keys, ids []string
	var made []bool
	for i, item := range items {
		if item.Key.NativeKey != "" {
			sources = append(sources, postgres.Text(item.Key.Source))
			keys = append(keys, postgres.Text(item.Key.NativeKey))
			ids, made = append(ids, outcomes[i].ID), append(made, outcomes[i].Operation == Insert)
		}
	}
	if ids == nil {
		return nil
	}
	_, err := db.Exec(ctx, `
		INSERT INTO ci_source_keys AS k
		SELECT DISTINCT ON (source, key) * FROM unnest($1::text[], $2::text[], $3::text[], $4::boolean[])
			AS given(source, key, id, made)
		ON CONFLICT (source, native_key) DO UPDATE SET ci_id = excluded.ci_id, made = excluded.made
		WHERE k.ci_id <> excluded.ci_id`, sources, keys, ids, made)
	return fault.Wrap(err, "storing the items' keys")
}
