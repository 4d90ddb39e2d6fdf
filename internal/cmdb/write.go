package cmdb

import (
	"context"
	"fmt"

	"cmpd/internal/jsonval"

	"github.com/jackc/pgx/v5"
)

const upsertCI = `
	INSERT INTO cis (id, class, name, object_id, identity, stack_id, address, resource_type, resource_id, attributes, retired)
	VALUES ($1, $2, $3, $4, nullif($5, ''), nullif($6, ''), $7, $8, $9, $10, $11)
	ON CONFLICT (id) DO UPDATE SET
		(class, name, object_id, stack_id, address, resource_type, resource_id, attributes, retired, updated_at) =
		($2, $3, $4, nullif($6, ''), $7, $8, $9, $10, $11, now())`

// syncRelations adds the relations in $1 to $4, and takes back the others that the CIs in $5 gave.
const syncRelations = `
	WITH wanted AS (
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS w (parent, type, child, given_by)
	), removed AS (
		DELETE FROM ci_relations r WHERE given_by = ANY($5)
		AND NOT EXISTS (SELECT FROM wanted w WHERE (w.parent, w.type, w.child) = (r.parent, r.type, r.child))
	)
	INSERT INTO ci_relations SELECT parent, type, child, nullif(given_by, '') FROM wanted ON CONFLICT DO NOTHING`

func (g *graph) write(ctx context.Context, tx pgx.Tx) (Counts, error) {
	var counts Counts
	batch := &pgx.Batch{}
	var givers []string
	for _, n := range g.nodes {
		if n.relationsGiven {
			givers = append(givers, n.ID)
		}
		if n.fingerprint() == n.loaded {
			continue
		}
		batch.Queue(upsertCI, n.ID, n.Class, n.Name, n.ObjectID, n.identity, n.StackID,
			n.Address, n.ResourceType, n.resourceID, jsonval.Text(n.Attributes), n.Retired)
		switch {
		case n.StackID != g.StackID:
		case n.Retired:
			counts.Retired++
		case n.loaded == "":
			counts.Created++
		default:
			counts.Updated++
		}
	}
	var parents, types, children, givenBy []string
	seen := map[edge]bool{}
	for _, e := range g.edges {
		if seen[e] {
			continue
		}
		seen[e] = true
		giver := ""
		if e.givenBy != nil {
			giver = e.givenBy.ID
		}
		parents, types = append(parents, e.parent.ID), append(types, e.relationType)
		children, givenBy = append(children, e.child.ID), append(givenBy, giver)
	}
	batch.Queue(syncRelations, parents, types, children, givenBy, givers)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return Counts{}, fmt.Errorf("writing CIs: %w", err)
	}
	return counts, nil
}
