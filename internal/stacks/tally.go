package stacks

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// The measures of an order that has ended. One that never started has only the first.
const (
	MeasureEnd  = "end"
	MeasureWait = "wait"
	MeasureRun  = "run"
)

// Bounds are the seconds by which times are grouped.
var Bounds = []float64{0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600}

// Total is the ended orders of one operation and status that took up to Bound seconds, and more than the bound before.
type Total struct {
	Operation, Status, Measure string
	Bound                      float64
	Orders                     int64
	Seconds                    float64
}

const (
	untallied = `finished_at IS NOT NULL AND NOT tallied`
	// totalsOfEnded sums up the orders in "ended" as order_totals has them. $1 is Bounds.
	totalsOfEnded = `
		SELECT operation, status, measure, coalesce((SELECT min(b) FROM unnest($1::float8[]) b WHERE b >= seconds), 'Infinity'), count(*), sum(greatest(seconds, 0))
		FROM ended, LATERAL (VALUES
			('end', 0), ('wait', date_part('epoch', started_at - created_at)), ('run', date_part('epoch', finished_at - started_at))
		) AS m(measure, seconds)
		WHERE seconds IS NOT NULL GROUP BY 1, 2, 3, 4`
)

// Tally moves the orders that have ended into the totals, so that a census need not read every order there ever was.
// It is no part of an order's own end, where all orders would wait for the same few rows.
func (s *Service) Tally(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd tally'))`); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `
			WITH ended AS (
				UPDATE orders SET tallied = true WHERE id IN (SELECT id FROM orders WHERE `+untallied+` LIMIT 50000 FOR NO KEY UPDATE SKIP LOCKED)
				RETURNING operation, status, created_at, started_at, finished_at
			)
			INSERT INTO order_totals AS t `+totalsOfEnded+`
			ON CONFLICT (operation, status, measure, bound) DO UPDATE SET orders = t.orders + excluded.orders, seconds = t.seconds + excluded.seconds`, Bounds)
		return err
	})
}
