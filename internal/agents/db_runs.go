package agents

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/executor"
	"cmpd/internal/platform/postgres"
)

// isRestored holds of a run r that came with a backup. It may have been taken since that was made.
const isRestored = `EXISTS (SELECT FROM hold WHERE since > r.made_at)`

// notifyAgent wakes the agent of each run that the statement before it has called changed.
const notifyAgent = `SELECT pg_notify('cmpd', 'agent ' || agent_id) FROM changed JOIN assignments USING (order_id)`

type standing struct {
	Orders  int
	Leaving bool
	Calls   []string
}

type offerRow struct {
	ID, StackID, OrderID           string
	ChangesStack, Taken, Cancelled bool
	SealedSecretFiles              []byte
}

// selectWork finds no row for an agent whose token is gone.
func selectWork(ctx context.Context, db postgres.DB, caller Caller) (standing, []offerRow, error) {
	is, err := postgres.SelectOne[standing](ctx, db, `
		SELECT leaving, (SELECT count(*) FROM assignments WHERE agent_id = a.id) AS orders,
			ARRAY(
				SELECT id::text FROM agent_calls
				WHERE agent_id = a.id AND sealed_request IS NOT NULL AND made_at > now() - $3::interval ORDER BY id
			) AS calls
		FROM agents a WHERE id = $1 AND EXISTS (SELECT FROM agent_tokens WHERE id = $2)`,
		caller.id, caller.tokenID, 2*giveUpAfter)
	if err != nil || is.Orders == 0 {
		return is, nil, err
	}
	offers, err := postgres.Select[offerRow](ctx, db, `
		SELECT id, stack_id, order_id, changes_stack, taken_by <> '' OR `+isRestored+` AS taken, cancelled,
			sealed_secret_files
		FROM agent_runs r JOIN assignments USING (order_id) WHERE agent_id = $1 AND sealed_result IS NULL ORDER BY id`,
		caller.id)
	return is, offers, err
}

// slot is an order's place on its agent. RunID is empty if it has no run there.
type slot struct {
	AgentID, AgentName, RunID string
	Engines                   []string
	StackIsBusy               bool
}

func selectSlot(ctx context.Context, tx pgx.Tx, pool, orderID string) (slot, error) {
	// The lock comes first, so that the next statement sees the run of whoever held it.
	if _, err := tx.Exec(ctx, `SELECT FROM assignments WHERE order_id = $1 FOR UPDATE`, orderID); err != nil {
		return slot{}, err
	}
	return postgres.SelectOne[slot](ctx, tx, `
		SELECT agent_id, a.name AS agent_name, a.engines,
			coalesce((SELECT id FROM agent_runs WHERE order_id = $1), '') AS run_id,
			EXISTS (
				SELECT FROM agent_runs JOIN assignments other USING (order_id)
				WHERE other.agent_id = a.id AND other.stack_id = s.stack_id AND changes_stack) AS stack_is_busy
		FROM assignments s JOIN agents a ON a.id = agent_id WHERE order_id = $1 AND pool = $2`, orderID, pool)
}

// insertRun takes the place of a run that only reads, which a worker that has died may have left.
func insertRun(ctx context.Context, tx pgx.Tx, id, agentID string, spec executor.Spec, sealed []byte) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM agent_runs WHERE order_id = $1 AND NOT changes_stack`, spec.Handle.OrderID)
	batch.Queue(`INSERT INTO agent_runs (id, order_id, changes_stack, sealed_spec) VALUES ($1, $2, $3, $4)`,
		id, spec.Handle.OrderID, spec.ChangesStack, sealed)
	postgres.QueueNotify(batch, agentTopic(agentID))
	return tx.SendBatch(ctx, batch).Close()
}

func selectRunID(ctx context.Context, db postgres.DB, handle executor.Handle) (id string, err error) {
	err = db.QueryRow(ctx, `SELECT id FROM agent_runs WHERE order_id = $1`, handle.OrderID).Scan(&id)
	return id, err
}

func takeRun(ctx context.Context, db postgres.DB, caller Caller, id string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `
		UPDATE agent_runs r SET taken_by = $3 FROM assignments s
		WHERE id = $1 AND s.order_id = r.order_id AND agent_id = $2 AND taken_by IN ('', $3) AND sealed_spec IS NOT NULL
			AND NOT `+isRestored+`
		RETURNING sealed_spec`, postgres.Text(id), caller.id, caller.Process).Scan(&sealed)
	return sealed, err
}

// ownRun is how far an agent has reported on a run that it has taken.
type ownRun struct {
	Position                executor.Position
	OutputSize              int64
	ChangesStack, HasResult bool
}

// selectOwnRun also holds the run's row, in a transaction.
func selectOwnRun(ctx context.Context, db postgres.DB, agentID, id string) (ownRun, error) {
	lock := ""
	if _, inTransaction := db.(pgx.Tx); inTransaction {
		lock = ` FOR NO KEY UPDATE OF r`
	}
	return postgres.SelectOne[ownRun](ctx, db, `
		SELECT position, output_size, changes_stack, sealed_result IS NOT NULL AS has_result
		FROM agent_runs r JOIN assignments USING (order_id)
		WHERE id = $1 AND agent_id = $2 AND (taken_by <> '' OR `+isRestored+`)`+lock, postgres.Text(id), agentID)
}

func storePart(ctx context.Context, tx pgx.Tx, id string, p part) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		UPDATE agent_runs SET sealed_spec = NULL, position = $2, output_size = $3, sealed_result = $5,
			sealed_state = coalesce($4, sealed_state), state_number = state_number + ($4::bytea IS NOT NULL)::int
		WHERE id = $1`, id, p.position, p.outputSize, p.sealedState, p.sealedResult)
	if p.sealedLines != nil {
		batch.Queue(`INSERT INTO agent_output (run_id, position, sealed_lines) VALUES ($1, $2, $3)`,
			id, p.position, p.sealedLines)
	}
	if p.sealedResult != nil {
		// If the order has ended without the run, it is collected now, and not after the usual pause.
		batch.Queue(`
			UPDATE runs SET ask_at = now()
			WHERE order_id = (SELECT order_id FROM agent_runs WHERE id = $1) AND ask_at > now()`, id)
	}
	postgres.QueueNotify(batch, runTopic(id))
	return tx.SendBatch(ctx, batch).Close()
}

// runStatus is what a worker needs to know of a run and its agent.
type runStatus struct {
	Position    executor.Position
	StateNumber int
	// MayHaveEffect is set once an agent has taken a run that changes its stack.
	HasResult, MayHaveEffect bool
	AgentName                string
	LastSeen                 time.Time
	Gone                     bool
}

func selectRunStatus(ctx context.Context, db postgres.DB, id string) (runStatus, error) {
	return postgres.SelectOne[runStatus](ctx, db, `
		SELECT position, state_number, sealed_result IS NOT NULL AS has_result, a.name AS agent_name, last_seen, gone,
			changes_stack AND (taken_by <> '' OR `+isRestored+`) AS may_have_effect
		FROM agent_runs r JOIN assignments USING (order_id) JOIN agents a ON a.id = agent_id WHERE r.id = $1`, id)
}

type outputRow struct {
	Position    executor.Position
	SealedLines []byte
}

func selectOutput(ctx context.Context, db postgres.DB, id string, after, upTo executor.Position) (outputRow, error) {
	return postgres.SelectOne[outputRow](ctx, db, `
		SELECT position, sealed_lines FROM agent_output WHERE run_id = $1 AND position > $2 AND position <= $3
		ORDER BY position LIMIT 1`, id, after, upTo)
}

type stateRow struct {
	StateNumber int
	SealedState []byte
}

func selectState(ctx context.Context, db postgres.DB, id string) (stateRow, error) {
	return postgres.SelectOne[stateRow](ctx, db, `SELECT state_number, sealed_state FROM agent_runs WHERE id = $1`, id)
}

func selectResult(ctx context.Context, db postgres.DB, id string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_result FROM agent_runs WHERE id = $1`, id).Scan(&sealed)
	return sealed, err
}

func updateSecretFiles(ctx context.Context, db postgres.DB, id string, sealed []byte) error {
	_, err := db.Exec(ctx, `
		WITH changed AS (UPDATE agent_runs SET sealed_secret_files = $2 WHERE id = $1 RETURNING order_id) `+notifyAgent,
		id, sealed)
	return err
}

func markCancelled(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `
		WITH changed AS (UPDATE agent_runs SET cancelled = true WHERE id = $1 RETURNING order_id) `+notifyAgent, id)
	return err
}

func endWithoutAgent(ctx context.Context, db postgres.DB, id string, evenIfRunning bool, sealedResult []byte) error {
	ended, err := db.Exec(ctx, `
		UPDATE agent_runs r SET sealed_result = $3, sealed_spec = NULL WHERE id = $1 AND sealed_result IS NULL
			AND (taken_by = '' AND NOT `+isRestored+` OR $2 AND NOT changes_stack)`, id, evenIfRunning, sealedResult)
	if err != nil || ended.RowsAffected() == 0 {
		return err
	}
	return postgres.Notify(ctx, db, runTopic(id))
}

// deleteEndedRun reports whether there is one that goes on instead.
func deleteEndedRun(ctx context.Context, db postgres.DB, handle executor.Handle) (goesOn bool, err error) {
	err = db.QueryRow(ctx, `
		WITH released AS (DELETE FROM agent_runs WHERE order_id = $1 AND sealed_result IS NOT NULL)
		SELECT EXISTS (SELECT FROM agent_runs WHERE order_id = $1 AND sealed_result IS NULL)`,
		handle.OrderID).Scan(&goesOn)
	return goesOn, err
}
