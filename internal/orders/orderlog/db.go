package orderlog

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
)

// queueChunk also wakes those who follow the order.
func queueChunk(batch *pgx.Batch, orderID string, text []byte) {
	batch.Queue(`
		WITH chunk AS (
			INSERT INTO order_logs (order_id, until, data)
			SELECT $1::text, coalesce(max(until), 0) + length($2::bytea), $2 FROM order_logs WHERE order_id = $1
		) SELECT pg_notify('cmpd', $1)`, orderID, text)
}

func selectChunks(ctx context.Context, db postgres.DB, orderID string, after int64, limit int) ([]Chunk, error) {
	return postgres.Select[Chunk](ctx, db,
		`SELECT until, data AS text FROM order_logs WHERE order_id = $1 AND until > $2 ORDER BY until LIMIT $3`,
		orderID, after, limit)
}
