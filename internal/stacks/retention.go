package stacks

import (
	"context"
	"slices"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// overtaken gives the SQL that holds of the order with that alias once a later one has changed its stack. It can't be retried then.
func overtaken(alias string) string {
	return `EXISTS (SELECT FROM orders later WHERE later.stack_id = ` + alias + `.stack_id AND later.number > ` + alias + `.number AND NOT later.read_only
		AND (later.had_effect OR later.status = 'succeeded' AND NOT later.partial)
		AND later.operation NOT IN ('` + blocks.ImportResource + `', '` + blocks.RestoreState + `'))`
}

var (
	// explainsStack holds of an order o that says why its live stack s is as it is.
	explainsStack = `(s.ended_at IS NULL AND (NOT o.read_only AND NOT ` + overtaken("o") + ` OR s.drift_order IS NOT DISTINCT FROM o.id
		OR EXISTS (SELECT FROM unsettled WHERE order_id = o.id AND NOT settled)))`
	// planIsTaken holds of a preview o whose plan an order is yet to apply, or a retry would.
	planIsTaken = `EXISTS (SELECT FROM orders taker WHERE taker.from_preview = o.id
		AND (taker.finished_at IS NULL OR taker.status <> 'succeeded' AND NOT taker.had_effect AND NOT ` + overtaken("taker") + `))`
)

// PruneLogs removes the logs of orders that ended longer ago than age, and gives their number. In a log's place it
// leaves a last chunk that says so, which a reader gets from whatever offset it resumes.
func (s *Service) PruneLogs(ctx context.Context, age time.Duration) (int, error) {
	return s.prune(ctx, age, "o", `o.log_removed_at IS NULL AND NOT `+explainsStack, `
		removed AS (DELETE FROM order_logs WHERE order_id IN (SELECT id FROM due)),
		noted AS (
			INSERT INTO order_logs SELECT id, length(note) + coalesce((SELECT max(until) FROM order_logs WHERE order_id = due.id), 0), note
			FROM due, convert_to('This log was removed for its age on ' || to_char(now(), 'YYYY-MM-DD') || E'.\n', 'UTF8') note
		)
		UPDATE orders SET log_removed_at = now() WHERE id IN (SELECT id FROM due)`)
}

// PrunePlans removes the plans of orders that ended longer ago than age, and gives the number of those orders.
func (s *Service) PrunePlans(ctx context.Context, age time.Duration) (int, error) {
	// Whatever takes a preview holds its stack's row.
	return s.prune(ctx, age, "o, s", `o.id IN (SELECT order_id FROM plans WHERE made_at < now() - $1::interval) AND NOT `+explainsStack+` AND NOT `+planIsTaken, `
		removed AS (DELETE FROM plans WHERE order_id IN (SELECT id FROM due))
		UPDATE orders SET plan_removed_at = now() WHERE id IN (SELECT id FROM due)`)
}

// prune runs the removal, which is the rest of a statement that starts WITH due, for the old orders that meet the condition.
// It holds the rows of the tables in hold, o for orders and s for stacks, and so takes only a few at a time.
func (s *Service) prune(ctx context.Context, age time.Duration, hold, condition, removal string) (count int, err error) {
	due := `SELECT o.id FROM orders o JOIN stacks s ON s.id = o.stack_id WHERE o.finished_at < now() - $1::interval AND ` + condition
	ids, err := postgres.Column[string](ctx, s.Pool, due+` LIMIT 100000`, age)
	if err != nil {
		return 0, err
	}
	for some := range slices.Chunk(ids, 25) {
		if err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
			held, err := postgres.Column[string](ctx, tx, `
				SELECT o.id FROM orders o JOIN stacks s ON s.id = o.stack_id WHERE o.id = ANY($1) FOR NO KEY UPDATE OF `+hold+` SKIP LOCKED`, some)
			if err != nil {
				return err
			}
			// The condition is asked again, since a preview may have been taken meanwhile.
			result, err := tx.Exec(ctx, `WITH due AS MATERIALIZED (`+due+` AND o.id = ANY($2)), `+removal, age, held)
			count += int(result.RowsAffected())
			return err
		}); err != nil {
			return count, err
		}
	}
	return count, nil
}
