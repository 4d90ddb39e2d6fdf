package runner

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
)

type runRow struct {
	Step, Worker string
	Handle       []byte
	Position     string
	Home         driver.Home
	SealedPlace  []byte
	// Open is as orders.CloseRuns means it.
	Open bool
}

func queueRun(batch *pgx.Batch, orderID string, run runRow) {
	batch.Queue(`
		INSERT INTO runs (order_id, step, handle, worker, open, home, sealed_place) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (order_id, step) DO UPDATE SET handle = $3, worker = $4, open = $5, home = $6, sealed_place = $7,
			position = '', collected = false, made_at = now()`,
		orderID, run.Step, run.Handle, run.Worker, run.Open, run.Home, run.SealedPlace)
}

func queuePosition(batch *pgx.Batch, orderID, step, position string) {
	batch.Queue(`UPDATE runs SET position = $3, collected = false WHERE order_id = $1 AND step = $2`,
		orderID, step, postgres.Text(position))
}

func queueCollected(batch *pgx.Batch, orderID, step string) {
	batch.Queue(`UPDATE runs SET collected = true WHERE order_id = $1 AND step = $2`, orderID, step)
}

// selectRuns gives those of an order, oldest first.
func selectRuns(ctx context.Context, db postgres.DB, orderID string) ([]runRow, error) {
	return postgres.Select[runRow](ctx, db, `
		SELECT step, worker, handle, position, home, sealed_place, open FROM runs WHERE order_id = $1 ORDER BY made_at`,
		orderID)
}

// selectLastRun gives nil for an order that has none.
func selectLastRun(ctx context.Context, db postgres.DB, orderID string) (*runRow, error) {
	runs, err := selectRuns(ctx, db, orderID)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return &runs[len(runs)-1], nil
}

// forgetCollected removes the places of an order's runs that have nothing left there. It reports whether that is all.
func forgetCollected(ctx context.Context, tx pgx.Tx, orderID string) (all bool, err error) {
	err = tx.QueryRow(ctx, `
		WITH forgotten AS (UPDATE runs SET sealed_place = NULL WHERE order_id = $1 AND collected)
		SELECT NOT EXISTS (SELECT FROM runs WHERE order_id = $1 AND sealed_place IS NOT NULL AND NOT collected)`,
		orderID).Scan(&all)
	return all, err
}

type uncollected struct{ StackID, OrderID string }

// claimUncollected gives an order that has ended with a run still on a node, if it is time to ask about that. The
// longer a node has been silent, the less often it is asked.
func claimUncollected(ctx context.Context, db postgres.DB) (uncollected, error) {
	return postgres.SelectOne[uncollected](ctx, db, `
		UPDATE runs r SET ask_at = now() + least(interval '10 minutes',
			interval '20 seconds' + (now() - finished_at) / 20)
		FROM orders o WHERE o.id = r.order_id AND (r.order_id, r.step) = (
			SELECT order_id, step FROM runs JOIN orders ON id = order_id
			WHERE sealed_place IS NOT NULL AND ask_at <= now() AND finished_at IS NOT NULL
			ORDER BY ask_at LIMIT 1 FOR NO KEY UPDATE OF runs SKIP LOCKED)
		RETURNING o.stack_id, r.order_id`)
}
