package cmdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// cause is who is behind a change: an order, or else a user or a scan.
type cause struct{ orderID, actor string }

// changedRow is a CI and its change, as upsertCIs reads them.
type changedRow struct {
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
	Unowned      bool                  `json:"unowned"`
	Hidden       bool                  `json:"hidden"`
	Action       Action                `json:"action"`
	Changes      map[string]Difference `json:"changes"`
}

const upsertCIs = `
	WITH given AS (
		SELECT * FROM jsonb_to_recordset($1::text::jsonb) AS given (
			id text, class text, name text, object_id text, identity text, stack_id text, address text,
			resource_type text, resource_id text, attributes jsonb, sources jsonb, retired boolean,
			unowned boolean, hidden boolean, action text, changes jsonb)
	), history AS (
		INSERT INTO ci_history (ci_id, action, changes, order_id, actor)
		SELECT id, action, changes, nullif($2, ''), $3 FROM given WHERE changes <> '{}'
	)
	INSERT INTO cis (
		id, class, name, object_id, identity, stack_id, address, resource_type, resource_id,
		attributes, sources, retired, unowned, hidden)
	SELECT id, class, name, object_id, identity, stack_id, address, resource_type, resource_id,
		attributes, sources, retired, unowned, hidden
	FROM given
	ON CONFLICT (id) DO UPDATE SET
		class = excluded.class, name = excluded.name, object_id = excluded.object_id, identity = excluded.identity,
		stack_id = excluded.stack_id, address = excluded.address, resource_type = excluded.resource_type,
		resource_id = excluded.resource_id, attributes = excluded.attributes, sources = excluded.sources,
		retired = excluded.retired, unowned = excluded.unowned, hidden = excluded.hidden,
		drifted = cis.drifted AND NOT excluded.unowned, updated_at = now()`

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

func (set *changeSet) write(ctx context.Context, tx pgx.Tx, by cause) ([]Change, error) {
	changes, undeclared := set.changes(), map[string]bool{}
	rows := make([]changedRow, len(changes))
	for i, change := range changes {
		ci := change.CI
		rows[i] = changedRow{
			ID: ci.ID, Class: ci.Class, Name: ci.Name, ObjectID: ci.ObjectID, Identity: ci.identity,
			StackID: ci.StackID, Address: ci.Address, ResourceType: ci.ResourceType, ResourceID: ci.resourceID,
			Attributes: ci.Attributes, Sources: ci.sources, Retired: ci.Retired, Unowned: ci.Unowned, Hidden: ci.hidden,
			Action: change.Action, Changes: change.Differences,
		}
		for name := range change.Differences {
			if set.schema.ColumnFor(ci.Class, name, ci.Attributes[name]).Type == "" {
				undeclared[name] = true
			}
		}
	}
	batch := &pgx.Batch{}
	if len(rows) > 0 {
		batch.Queue(upsertCIs, jsonval.Text(rows), by.orderID, by.actor)
	}
	if len(undeclared) > 0 {
		batch.Queue(`
			INSERT INTO ci_undeclared_attributes
			SELECT n FROM unnest($1::text[]) n WHERE length(n) < 200 ON CONFLICT DO NOTHING`, defs.Keys(undeclared))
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
	set.queueMentions(batch)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("writing CIs: %w", err)
	}
	return changes, nil
}

// deleteCI removes a CI with its relations, and says so in its history.
func deleteCI(ctx context.Context, tx pgx.Tx, id, actor string) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM ci_relations WHERE parent = $1 OR child = $1`, id)
	batch.Queue(`DELETE FROM cis WHERE id = $1`, id)
	batch.Queue(`INSERT INTO ci_history (ci_id, action, changes, actor) VALUES ($1, $2, '{}', $3)`, id, Deleted, actor)
	return fault.Wrap(tx.SendBatch(ctx, batch).Close(), "deleting a CI")
}

// MarkDrift marks a stack's live CIs at these addresses as drifted, and no other. That overrules what scans have said.
func MarkDrift(ctx context.Context, db postgres.DB, stackID string, addresses []string) error {
	_, err := db.Exec(ctx, `
		WITH overruled AS (
			UPDATE ci_sightings SET gone = false WHERE gone AND ci_id IN (
				SELECT id FROM cis WHERE stack_id = $1 AND address <> ALL(coalesce($2::text[], '{}')))
		)
		UPDATE cis SET drifted = NOT drifted
		WHERE stack_id = $1 AND drifted <> (NOT retired AND address = ANY(coalesce($2::text[], '{}')))`,
		stackID, addresses)
	return fault.Wrap(err, "marking drifted CIs")
}

// HandOver gives a stack the live CIs that others have for the resources of its state.
func HandOver(ctx context.Context, db postgres.DB, from []string, to string, resources []Resource) error {
	var types, ids, addresses []string
	for _, r := range resources {
		types = append(types, r.Type)
		ids = append(ids, postgres.Text(r.ID))
		addresses = append(addresses, postgres.Text(r.Address))
	}
	_, err := db.Exec(ctx, `
		UPDATE cis SET stack_id = $2 WHERE stack_id = ANY($1) AND NOT retired
		AND (resource_type, resource_id, address) IN (SELECT * FROM unnest($3::text[], $4::text[], $5::text[]))`,
		from, to, types, ids, addresses)
	return fault.Wrap(err, "handing CIs over")
}

// relateToEnvironment makes a stack's live CIs the members of its environment's CI, if it is a part of one.
func relateToEnvironment(ctx context.Context, db postgres.DB, stackID string) error {
	_, err := db.Exec(ctx, `
		WITH members AS (
			SELECT whole.id AS parent, member.id AS child
			FROM stacks s JOIN cis whole ON whole.id = s.environment_id JOIN cis member ON member.stack_id = s.id
			WHERE s.id = $1 AND NOT member.retired
		), removed AS (DELETE FROM ci_relations WHERE given_by = $3 AND child NOT IN (SELECT child FROM members))
		INSERT INTO ci_relations SELECT parent, $2, child, $3 FROM members ON CONFLICT DO NOTHING`,
		stackID, Members, "members "+stackID)
	return fault.Wrap(err, "relating CIs to their environment")
}
