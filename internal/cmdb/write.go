package cmdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
)

// cause is who is behind a change: an order, or else a user.
type cause struct{ orderID, actor string }

// row is a CI and its change, as upsertCIs reads them.
type row struct {
	ID           string                `json:"id"`
	Class        string                `json:"class"`
	Name         string                `json:"name"`
	ObjectID     string                `json:"object_id"`
	Identity     string                `json:"identity,omitempty"`
	StackID      string                `json:"stack_id,omitempty"`
	Address      string                `json:"address"`
	ResourceType string                `json:"resource_type"`
	ResourceID   string                `json:"resource_id"`
	Attributes   Record                `json:"attributes"`
	Sources      map[string]source     `json:"sources"`
	Retired      bool                  `json:"retired"`
	Action       string                `json:"action"`
	Changes      map[string]Difference `json:"changes"`
}

const upsertCIs = `
	WITH given AS (
		SELECT * FROM jsonb_to_recordset($1::text::jsonb) AS given (
			id text, class text, name text, object_id text, identity text, stack_id text, address text, resource_type text,
			resource_id text, attributes jsonb, sources jsonb, retired boolean, action text, changes jsonb)
	), history AS (
		INSERT INTO ci_history (ci_id, action, changes, order_id, actor)
		SELECT id, action, changes, nullif($2, ''), $3 FROM given WHERE changes <> '{}'
	)
	INSERT INTO cis (id, class, name, object_id, identity, stack_id, address, resource_type, resource_id, attributes, sources, retired)
	SELECT id, class, name, object_id, identity, stack_id, address, resource_type, resource_id, attributes, sources, retired FROM given
	ON CONFLICT (id) DO UPDATE SET
		(class, name, object_id, identity, stack_id, address, resource_type, resource_id, attributes, sources, retired, updated_at) = (
			excluded.class, excluded.name, excluded.object_id, excluded.identity, excluded.stack_id, excluded.address, excluded.resource_type,
			excluded.resource_id, excluded.attributes, excluded.sources, excluded.retired, now())`

// syncRelations adds the relations in $1 to $4, and takes back the others that those in $5 gave.
const syncRelations = `
	WITH wanted AS (
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS w (parent, type, child, given_by)
	), removed AS (
		DELETE FROM ci_relations WHERE (parent, type, child) IN (
			SELECT parent, type, child FROM ci_relations WHERE given_by = ANY($5)
			EXCEPT SELECT parent COLLATE "C", type, child COLLATE "C" FROM wanted)
	)
	INSERT INTO ci_relations SELECT parent, type, child, nullif(given_by, '') FROM wanted ON CONFLICT DO NOTHING`

type edge struct {
	parent       *node
	relationType string
	child        *node
	// givenBy names the CI or stack that gave it, and may take it back. It is empty for one that stays.
	givenBy string
}

// changeSet is CIs and relations that are written together.
type changeSet struct {
	schema Schema
	nodes  []*node
	edges  []edge
	// givers are those whose relations are all among edges.
	givers []string
}

func (set *changeSet) changes() []Change {
	changes := []Change{}
	for _, n := range set.nodes {
		if n.changed() {
			changes = append(changes, n.change())
		}
	}
	return changes
}

func (set *changeSet) write(ctx context.Context, tx pgx.Tx, by cause) ([]Change, error) {
	changes, undeclared := set.changes(), map[string]bool{}
	rows := make([]row, len(changes))
	for i, change := range changes {
		ci := change.CI
		rows[i] = row{
			ci.ID, ci.Class, ci.Name, ci.ObjectID, ci.identity, ci.StackID, ci.Address, ci.ResourceType, ci.resourceID,
			ci.Attributes, ci.sources, ci.Retired, change.Action, change.Differences,
		}
		for name := range change.Differences {
			if _, declared := set.schema.Column(ci.Class, name); !declared {
				undeclared[name] = true
			}
		}
	}
	batch := &pgx.Batch{}
	if len(rows) > 0 {
		batch.Queue(upsertCIs, jsonval.Text(rows), by.orderID, by.actor)
	}
	if len(undeclared) > 0 {
		batch.Queue(`INSERT INTO ci_undeclared_attributes SELECT n FROM unnest($1::text[]) n WHERE length(n) < 200 ON CONFLICT DO NOTHING`, defs.Keys(undeclared))
	}
	var parents, types, children, givenBy []string
	seen := map[edge]bool{}
	for _, e := range set.edges {
		if key := (edge{e.parent, e.relationType, e.child, ""}); !seen[key] {
			seen[key] = true
			parents, types = append(parents, e.parent.ID), append(types, e.relationType)
			children, givenBy = append(children, e.child.ID), append(givenBy, e.givenBy)
		}
	}
	batch.Queue(syncRelations, parents, types, children, givenBy, set.givers)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("writing CIs: %w", err)
	}
	return changes, nil
}
