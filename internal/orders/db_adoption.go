package orders

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
)

// lockAdoptions keeps others from placing one until the transaction ends. It gives, by the id of each CI that is being
// adopted, the order that does so.
func lockAdoptions(ctx context.Context, tx pgx.Tx) (map[string]*Order, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd adoptions'))`); err != nil {
		return nil, err
	}
	all, err := selectOrders(ctx, tx, `WHERE o.adopts IS NOT NULL AND o.finished_at IS NULL AND NOT o.preview`)
	byCI := map[string]*Order{}
	for _, order := range all {
		for _, id := range order.Adopts {
			byCI[id] = order
		}
	}
	return byCI, err
}

func updateRequest(ctx context.Context, db postgres.DB, orderID string, sealed []byte) error {
	_, err := db.Exec(ctx, `UPDATE orders SET sealed_request = $2 WHERE id = $1`, orderID, sealed)
	return err
}

func selectFailedAdoptions(ctx context.Context, db postgres.DB, stackName string) ([]int64, error) {
	return postgres.Column[int64](ctx, db, `
		SELECT o.number FROM orders o JOIN stacks s ON s.id = o.stack_id
		WHERE s.name = $1 AND o.adopts IS NOT NULL AND o.finished_at IS NOT NULL AND NOT o.had_effect
			AND o.retry_of IS NULL`, postgres.Text(stackName))
}
