package carts

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

type lineRow struct {
	ID         string
	SealedLine []byte
}

func lockCart(ctx context.Context, tx pgx.Tx, owner string) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('cart ' || $1, 0))`, owner)
	return fault.Wrap(err, "locking the cart")
}

func selectLines(ctx context.Context, db postgres.DB, owner string) ([]lineRow, error) {
	rows, err := postgres.Select[lineRow](ctx, db,
		`SELECT id, sealed_line FROM cart_lines WHERE owner = $1 ORDER BY id`, owner)
	return rows, fault.Wrap(err, "reading the cart")
}

func replaceLine(ctx context.Context, tx pgx.Tx, owner, stack string, row lineRow) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM cart_lines WHERE owner = $1 AND (stack = $2 OR id = $3)`, owner, stack, row.ID)
	batch.Queue(`INSERT INTO cart_lines (id, owner, stack, sealed_line) VALUES ($1, $2, $3, $4)`,
		row.ID, owner, stack, row.SealedLine)
	return fault.Wrap(tx.SendBatch(ctx, batch).Close(), "adding to the cart")
}

func deleteLine(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `DELETE FROM cart_lines WHERE id = $1`, id)
	return fault.Wrap(err, "removing from the cart")
}

func deleteLines(ctx context.Context, db postgres.DB, owner string) error {
	_, err := db.Exec(ctx, `DELETE FROM cart_lines WHERE owner = $1`, owner)
	return fault.Wrap(err, "emptying the cart")
}

// selectCheckout gives the first order of the checkout that had this key, if there was one.
func selectCheckout(ctx context.Context, tx pgx.Tx, requester, key string) ([]string, error) {
	ids, err := postgres.Column[string](ctx, tx, `
		SELECT first_order_id FROM checkout_orders JOIN orders ON id = order_id
		WHERE requester = $1 AND idempotency_key = $2`, requester, postgres.Text(key))
	return ids, fault.Wrap(err, "looking for a checkout with the same key")
}

func insertCheckoutOrder(ctx context.Context, tx pgx.Tx, id, first string) error {
	_, err := tx.Exec(ctx, `INSERT INTO checkout_orders (order_id, first_order_id) VALUES ($1, $2)`, id, first)
	return fault.Wrap(err, "recording the checkout")
}
