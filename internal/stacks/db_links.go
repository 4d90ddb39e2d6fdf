package stacks

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// insertLinks also keeps all others from adding a link, or ending a stack, until the transaction ends.
func insertLinks(
	ctx context.Context, tx pgx.Tx, stackID, orderID string, sources []catalog.Source, byTemplate bool,
) error {
	batch := &pgx.Batch{}
	for _, source := range sources {
		batch.Queue(`
			INSERT INTO dependencies (stack_id, order_id, source_id, output, digest, by_template)
			VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
			stackID, orderID, source.StackID, postgres.Text(source.Output), source.Digest, byTemplate)
	}
	queueLockLinks(batch)
	return tx.SendBatch(ctx, batch).Close()
}

func queueLockLinks(batch *pgx.Batch) {
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('cmpd dependencies'))`)
}

// selectDependingOn names those of the others that take an output of the stack, directly or not.
func selectDependingOn(ctx context.Context, tx pgx.Tx, stackID string, others []string) ([]string, error) {
	return postgres.Column[string](ctx, tx, `
		WITH RECURSIVE upstream(id, through) AS (
			SELECT id, id FROM stacks WHERE id = ANY($2)
			UNION SELECT source_id, through FROM upstream JOIN dependencies ON stack_id = id
		) SELECT name FROM stacks WHERE id IN (SELECT through FROM upstream WHERE id = $1)`, stackID, others)
}

// selectEnding names those of the stacks that have ended, or have an order to.
func selectEnding(ctx context.Context, tx pgx.Tx, ids []string) ([]string, error) {
	return postgres.Column[string](ctx, tx, `
		SELECT name FROM stacks s WHERE id = ANY($1) AND (ended_at IS NOT NULL OR EXISTS (
			SELECT FROM orders WHERE stack_id = s.id AND status IN `+Unfinished+`
				AND operation IN ('DeleteStack', 'AbandonStack') AND NOT read_only))`, ids)
}

// selectTakers names some stacks that take an output of this one, as far as the caller may see them.
// None can be added until the transaction ends.
func selectTakers(ctx context.Context, tx pgx.Tx, caller auth.Caller, stackID string) ([]string, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock_shared(hashtext('cmpd dependencies'))`); err != nil {
		return nil, err
	}
	var filter postgres.Filter
	filter.Add("id IN (SELECT stack_id FROM dependencies WHERE source_id = ?)", stackID)
	seen := caller.Sees(&filter, "s")
	return postgres.Column[string](ctx, tx, `
		SELECT DISTINCT CASE WHEN `+seen+` THEN name ELSE 'another''s stack' END FROM stacks s`+filter.Where()+`
		ORDER BY 1 LIMIT 20`, filter.Args...)
}

// QueueUnlinkAll forgets all that a stack takes from others.
func QueueUnlinkAll(batch *pgx.Batch, stackID string) {
	batch.Queue(`DELETE FROM dependencies WHERE stack_id = $1`, stackID)
}

// hasRun holds, in SQL, if the order $2 has started its engine to change the stack.
const hasRun = `EXISTS (SELECT FROM revisions r WHERE r.stack_id = $1 AND r.order_id = $2)`

// QueueUnlinkOrder forgets what one order takes from other stacks, but for what its template has read already.
func QueueUnlinkOrder(batch *pgx.Batch, stackID, orderID string) {
	batch.Queue(`
		DELETE FROM dependencies WHERE stack_id = $1 AND order_id = $2 AND NOT (by_template AND `+hasRun+`)`,
		stackID, orderID)
}

// QueueUnlinkOthers forgets what the stack's other orders took, if they have ended. What their template read
// stays unless this order has run that too.
func QueueUnlinkOthers(batch *pgx.Batch, stackID, orderID string) {
	batch.Queue(`
		DELETE FROM dependencies d USING orders o
		WHERE d.stack_id = $1 AND o.id = d.order_id AND o.id <> $2 AND o.status NOT IN `+Unfinished+`
			AND (NOT by_template OR `+hasRun+`)`, stackID, orderID)
}

// selectHeld gives, by output, the digests of the values that a stack's template has been applied with.
func selectHeld(ctx context.Context, db postgres.DB, stackID, sourceID string) (map[string][]string, error) {
	rows, err := postgres.Select[struct{ Output, Digest string }](ctx, db, `
		SELECT output, digest FROM dependencies JOIN revisions USING (stack_id, order_id)
		WHERE stack_id = $1 AND source_id = $2 AND by_template`, stackID, sourceID)
	held := map[string][]string{}
	for _, row := range rows {
		held[row.Output] = append(held[row.Output], row.Digest)
	}
	return held, err
}

// deleteReadsOf forgets what an order's template takes from the live stacks with these names.
func deleteReadsOf(ctx context.Context, tx pgx.Tx, orderID string, sources []string) error {
	_, err := tx.Exec(ctx, `
		DELETE FROM dependencies WHERE order_id = $1 AND by_template
			AND source_id IN (SELECT id FROM stacks WHERE name = ANY($2) AND ended_at IS NULL)`, orderID, sources)
	return err
}
