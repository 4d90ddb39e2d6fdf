package runner

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
)

type stepRow struct {
	OrderID               string
	Position              int
	Shown, SealedResponse []byte
}

func upsertStep(ctx context.Context, db postgres.DB, step stepRow) error {
	_, err := db.Exec(ctx, `
		INSERT INTO order_steps (order_id, position, shown, sealed_response) VALUES ($1, $2, $3, $4)
		ON CONFLICT (order_id, position) DO UPDATE SET shown = $3, sealed_response = $4`,
		step.OrderID, step.Position, step.Shown, step.SealedResponse)
	return err
}

func selectSteps(ctx context.Context, db postgres.DB, orderID string) ([]stepRow, error) {
	return postgres.Select[stepRow](ctx, db,
		`SELECT order_id, position, shown, sealed_response FROM order_steps WHERE order_id = $1 ORDER BY position`,
		orderID)
}

// selectPastSteps gives those of the stack's earlier orders, without their responses.
func selectPastSteps(ctx context.Context, db postgres.DB, order *orders.Order) ([]stepRow, error) {
	return postgres.Select[stepRow](ctx, db, `
		SELECT s.order_id, s.position, s.shown, NULL::bytea AS sealed_response
		FROM order_steps s JOIN orders o ON o.id = s.order_id
		WHERE o.stack_id = $1 AND o.fence <= $2 AND o.id <> $3 AND NOT o.read_only ORDER BY o.fence, s.position`,
		order.StackID, order.Fence, order.ID)
}

func selectResponse(ctx context.Context, db postgres.DB, orderID string, position int) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_response FROM order_steps WHERE order_id = $1 AND position = $2`,
		orderID, position).Scan(&sealed)
	return sealed, err
}

// statement is one that runs under the fence.
type statement = func(ctx context.Context, tx pgx.Tx) error

func aboutOrder(sql, orderID string) statement {
	return func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, orderID)
		return err
	}
}

func deleteSteps(orderID string) statement {
	return aboutOrder(`DELETE FROM order_steps WHERE order_id = $1`, orderID)
}

const setEffect = `UPDATE orders SET had_effect = true WHERE id = $1`

func markEffect(orderID string) statement { return aboutOrder(setEffect, orderID) }

func queueEffect(batch *pgx.Batch, orderID string) { batch.Queue(setEffect, orderID) }

// clearEffect leaves the mark on an order that has come as far as its engine.
func clearEffect(orderID string) statement {
	return aboutOrder(`UPDATE orders SET had_effect = EXISTS (SELECT FROM revisions WHERE order_id = $1) WHERE id = $1`,
		orderID)
}
