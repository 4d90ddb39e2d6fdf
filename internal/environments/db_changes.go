package environments

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/platform/postgres"
)

func selectChange(ctx context.Context, db postgres.DB, environmentID, order string) (*Change, error) {
	change, err := postgres.SelectOne[Change](ctx, db, `
		SELECT id, operation, preview, status, requester, comment, error, created_at, finished_at, due, sealed_design
		FROM environment_changes WHERE environment_id = $1 ORDER BY `+order+` LIMIT 1`, environmentID)
	return &change, err
}

func selectNewestChange(ctx context.Context, db postgres.DB, environmentID string) (*Change, error) {
	return selectChange(ctx, db, environmentID, "number DESC")
}

// selectDefiningChange gives the newest that is no preview, unless there is no other. It passes over an update whose
// orders were all rejected or cancelled before they changed anything.
func selectDefiningChange(ctx context.Context, db postgres.DB, environmentID string) (*Change, error) {
	return selectChange(ctx, db, environmentID, `preview OR operation = 'UpdateStack' AND coalesce((
		SELECT bool_and(o.status IN ('rejected', 'cancelled') AND NOT had_effect)
		FROM environment_steps JOIN orders o ON o.id = order_id WHERE change_id = environment_changes.id), false),
		number DESC`)
}

type keyedChange struct {
	EnvironmentID string
	RequestDigest []byte
}

// selectByKey first waits for a request under the same key that is still being stored.
func selectByKey(ctx context.Context, tx pgx.Tx, requester, key string) (keyedChange, error) {
	key = postgres.Text(key)
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`, requester, key); err != nil {
		return keyedChange{}, err
	}
	return postgres.SelectOne[keyedChange](ctx, tx, `
		SELECT environment_id, request_digest FROM environment_changes WHERE requester = $1 AND idempotency_key = $2`,
		requester, key)
}

func insertChange(
	ctx context.Context, tx pgx.Tx, environmentID string, change *Change, key string, digest []byte, steps []*step,
) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		INSERT INTO environment_changes (
			id, environment_id, operation, preview, requester, comment, idempotency_key, request_digest, sealed_design,
				status
		) VALUES ($1, $2, $3, $4, $5, $6, nullif($7, ''), $8, $9, $10)`,
		change.ID, environmentID, change.Operation, change.Preview, change.Requester, postgres.Text(change.Comment),
		postgres.Text(key), digest, change.SealedDesign, change.Status)
	for position, step := range steps {
		batch.Queue(`
			INSERT INTO environment_steps (change_id, part, position, item, action, needs, status, stack_id, note)
			VALUES ($1, $2, $3, $4, $5, coalesce($6::text[], '{}'), $7, nullif($8, ''), '')`,
			change.ID, step.Part, position, step.Item, step.Action, step.Needs, step.Status, step.StackID)
	}
	return tx.SendBatch(ctx, batch).Close()
}

// updateChange stores how far a change is, and wakes those who wait for it. The end of the first one starts the lease.
// A success forgets the parts that are gone, and that of a destroy ends the environment.
func updateChange(ctx context.Context, tx pgx.Tx, environmentID string, change *Change) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		UPDATE environment_changes SET status = $2, error = $3, due = $4,
			finished_at = CASE WHEN $2 <> 'running' THEN now() END
		WHERE id = $1`, change.ID, change.Status, postgres.Text(change.Error), change.Due)
	if change.Status != Running && !change.Preview {
		batch.Queue(`
			UPDATE environments SET leased_at = now(), lease_expires_at = now() + lease
			WHERE id = $1 AND leased_at IS NULL`, environmentID)
	}
	if change.Status == Succeeded && !change.Preview {
		batch.Queue(`
			DELETE FROM environment_parts WHERE environment_id = $1 AND name NOT IN (
				SELECT part FROM environment_steps WHERE change_id = $2 AND action <> 'destroy')`, environmentID,
			change.ID)
		if change.Operation == blocks.DeleteStack {
			batch.Queue(`UPDATE environments SET ended_at = now(), lease_expires_at = NULL WHERE id = $1`,
				environmentID)
		}
	}
	postgres.QueueNotify(batch, environmentID)
	return tx.SendBatch(ctx, batch).Close()
}

func selectSteps(ctx context.Context, db postgres.DB, changeID string) ([]*step, error) {
	rows, err := postgres.Select[step](ctx, db, `
		SELECT part, t.item, action, needs, t.status, note,
			coalesce(t.stack_id, '') AS stack_id, coalesce(order_id, '') AS order_id, coalesce(s.status,
				'') AS stack_status,
			coalesce(o.number, 0) AS order_number, coalesce(o.status, '') AS order_status,
			coalesce(o.error, '') AS order_error, o.finished_at IS NOT NULL AS order_ended
		FROM environment_steps t LEFT JOIN stacks s ON s.id = t.stack_id LEFT JOIN orders o ON o.id = order_id
		WHERE change_id = $1 ORDER BY position`, changeID)
	steps := make([]*step, len(rows))
	for i := range rows {
		steps[i] = &rows[i]
	}
	return steps, err
}

func updateStep(ctx context.Context, tx pgx.Tx, changeID string, step *step) error {
	_, err := tx.Exec(ctx, `
		UPDATE environment_steps SET status = $3, note = $4, stack_id = nullif($5, ''), order_id = nullif($6, '')
		WHERE change_id = $1 AND part = $2`,
		changeID, step.Part, step.Status, postgres.Text(step.Note), step.StackID, step.OrderID)
	return err
}

// selectDue gives the environments whose change may be able to go on.
func selectDue(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db, `
		SELECT environment_id FROM environment_changes c WHERE finished_at IS NULL AND (due OR EXISTS (
			SELECT FROM environment_steps t JOIN orders o ON o.id = order_id
			WHERE change_id = c.id AND t.status = 'ordered' AND o.finished_at IS NOT NULL))`)
}
