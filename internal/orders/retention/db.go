package retention

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
)

// overtaken gives the SQL that holds of the order with that alias once a later one has changed its stack.
// It can't be retried then.
func overtaken(alias string) string {
	return `EXISTS (
		SELECT FROM orders later WHERE later.stack_id = ` + alias + `.stack_id AND later.number > ` + alias + `.number
			AND NOT later.read_only AND (later.had_effect OR later.status = 'succeeded' AND NOT later.partial)
			AND later.operation NOT IN ('ImportResource', 'RestoreState'))`
}

var (
	// explainsStack holds of an order o that says why its live stack s is as it is, or what it has left unsettled.
	explainsStack = `(s.ended_at IS NULL AND (
			NOT o.read_only AND NOT ` + overtaken("o") + ` OR s.drift_order IS NOT DISTINCT FROM o.id)
		OR EXISTS (SELECT FROM unsettled WHERE order_id = o.id AND NOT settled))`
	// planIsTaken holds of a preview o whose plan an order is yet to apply, or a retry would.
	planIsTaken = `EXISTS (
		SELECT FROM orders taker WHERE taker.from_preview = o.id AND (taker.finished_at IS NULL
			OR taker.status <> 'succeeded' AND NOT taker.had_effect AND NOT ` + overtaken("taker") + `))`
)

// removal takes one thing from old orders.
type removal struct {
	// condition holds of an order o, of a stack s, that has it and may lose it. $1 is the age.
	condition string
	// holds names the tables, o or s, whose rows are held meanwhile.
	holds string
	// statement is the rest of one that starts WITH due.
	statement string
}

var oldLogs = removal{
	condition: `o.log_removed_at IS NULL AND NOT ` + explainsStack,
	holds:     "o",
	statement: `
		removed AS (DELETE FROM order_logs WHERE order_id IN (SELECT id FROM due)),
		noted AS (
			INSERT INTO order_logs (order_id, until, data)
			SELECT id, length(note) + coalesce((SELECT max(until) FROM order_logs WHERE order_id = due.id), 0), note
			FROM due, convert_to(
				'This log was removed for its age on ' || to_char(now(), 'YYYY-MM-DD') || E'.\n', 'UTF8') note
		)
		UPDATE orders SET log_removed_at = now() WHERE id IN (SELECT id FROM due)`,
}

var oldPlans = removal{
	condition: `o.id IN (SELECT order_id FROM plans WHERE made_at < now() - $1::interval)
		AND NOT ` + explainsStack + ` AND NOT ` + planIsTaken,
	// Whatever takes a preview holds its stack's row.
	holds: "o, s",
	statement: `
		removed AS (DELETE FROM plans WHERE order_id IN (SELECT id FROM due))
		UPDATE orders SET plan_removed_at = now() WHERE id IN (SELECT id FROM due)`,
}

var oldFindings = removal{
	condition: `o.id IN (SELECT order_id FROM findings) AND o.id NOT IN (SELECT order_id FROM plans)
		AND NOT ` + explainsStack,
	holds:     "o",
	statement: `removed AS (DELETE FROM findings WHERE order_id IN (SELECT id FROM due)) SELECT FROM due`,
}

var oldImpacts = removal{
	condition: `o.id IN (SELECT order_id FROM impacts) AND o.id NOT IN (SELECT order_id FROM plans)
		AND NOT ` + explainsStack,
	holds:     "o",
	statement: `removed AS (DELETE FROM impacts WHERE order_id IN (SELECT id FROM due)) SELECT FROM due`,
}

const ordersWithStacks = `SELECT o.id FROM orders o JOIN stacks s ON s.id = o.stack_id`

func (r removal) due() string {
	return ordersWithStacks + ` WHERE o.finished_at < now() - $1::interval AND ` + r.condition
}

func (r removal) selectDue(ctx context.Context, db postgres.DB, age time.Duration) ([]string, error) {
	return postgres.Column[string](ctx, db, r.due()+` LIMIT 100000`, age)
}

// remove asks the condition again, since a preview may have been taken meanwhile.
func (r removal) remove(
	ctx context.Context, pool *pgxpool.Pool, age time.Duration, ids []string,
) (count int, err error) {
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		held, err := postgres.Column[string](ctx, tx,
			ordersWithStacks+` WHERE o.id = ANY($1) FOR NO KEY UPDATE OF `+r.holds+` SKIP LOCKED`, ids)
		if err != nil {
			return err
		}
		result, err := tx.Exec(ctx, `WITH due AS MATERIALIZED (`+r.due()+` AND o.id = ANY($2)), `+r.statement,
			age, held)
		count = int(result.RowsAffected())
		return err
	})
	return count, err
}

// selectOpenOrders gives those that have not ended, and those that can be retried.
func selectOpenOrders(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db, ordersWithStacks+` WHERE o.status <> 'succeeded'
		AND (o.finished_at IS NULL OR s.ended_at IS NULL AND NOT o.read_only AND NOT `+overtaken("o")+`)`)
}

// selectRevisions gives those of the live stacks. Only each one's newest has its template version.
func selectRevisions(ctx context.Context, db postgres.DB) ([]driver.Deployment, error) {
	return postgres.Select[driver.Deployment](ctx, db, `
		SELECT DISTINCT CASE WHEN r.number = s.revision THEN template_version ELSE '' END AS template_version,
			r.engine, engine_version, lock_file
		FROM revisions r JOIN stacks s ON s.id = r.stack_id WHERE s.ended_at IS NULL`)
}

func selectLongestRun(ctx context.Context, db postgres.DB) (longest time.Duration, err error) {
	err = db.QueryRow(ctx,
		`SELECT coalesce(now() - min(started_at), '0') FROM orders WHERE status = 'running'`).Scan(&longest)
	return longest, err
}
