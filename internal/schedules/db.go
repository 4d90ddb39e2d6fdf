package schedules

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// mark is the time up to which a schedule's actions have been taken up. Now is the database's, which all servers share.
type mark struct {
	Schedule   string
	Until, Now time.Time
}

func selectMarks(ctx context.Context, db postgres.DB) ([]mark, error) {
	return postgres.Select[mark](ctx, db, `SELECT schedule, until, now() FROM schedule_marks`)
}

func setMark(ctx context.Context, db postgres.DB, schedule string) error {
	_, err := db.Exec(ctx,
		`INSERT INTO schedule_marks VALUES ($1, now()) ON CONFLICT (schedule) DO UPDATE SET until = now()`, schedule)
	return fault.Wrap(err, "storing the schedule's start")
}

// moveMark reports whether the mark was still where it had been read.
func moveMark(ctx context.Context, tx pgx.Tx, m mark) (bool, error) {
	result, err := tx.Exec(ctx, `UPDATE schedule_marks SET until = $3 WHERE schedule = $1 AND until = $2`,
		m.Schedule, m.Until, m.Now)
	return result.RowsAffected() > 0, fault.Wrap(err, "storing the schedule's time")
}

func deleteMark(ctx context.Context, db postgres.DB, schedule string) error {
	_, err := db.Exec(ctx, `DELETE FROM schedule_marks WHERE schedule = $1`, schedule)
	return fault.Wrap(err, "deleting the schedule's times")
}

func selectStacks(
	ctx context.Context, db postgres.DB, caller auth.Caller, schedule *Schedule, only string,
) ([]string, error) {
	var filter postgres.Filter
	filter.Add("ended_at IS NULL")
	filter.Add(caller.Sees(&filter, "s"))
	filter.AddIf("id = ?", only)
	matches := "false"
	if schedule.hasSelector() {
		matches = "labels @> " + filter.Arg(schedule.Labels.OrEmpty())
	}
	for _, selector := range []struct {
		column string
		names  []string
	}{{"item", schedule.Items}, {"group_name", schedule.Groups}, {"name", schedule.Stacks}} {
		if len(selector.names) > 0 {
			matches += " AND " + selector.column + " = ANY(" + filter.Arg(selector.names) + ")"
		}
	}
	filter.Add("(" + matches + " OR labels @> " + filter.Arg(stacks.Labels{Label: schedule.Name}) + ")")
	return postgres.Column[string](ctx, db, `SELECT id FROM stacks s`+filter.Where(), filter.Args...)
}

// insertRuns leaves a skipped one as it is, and drops those that were due earlier and never ordered.
func insertRuns(ctx context.Context, tx pgx.Tx, schedule string, at time.Time, actions []Action, ids []string) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM schedule_runs WHERE status = 'pending' AND schedule = $1`, schedule)
	for _, action := range actions {
		batch.Queue(`
			INSERT INTO schedule_runs (schedule, stack_id, due_at, operation, status)
			SELECT $1, unnest($2::text[]), $3, $4, 'pending' ON CONFLICT DO NOTHING`, schedule, ids, at,
			action.Operation)
	}
	return fault.Wrap(tx.SendBatch(ctx, batch).Close(), "storing what is due")
}

const fromRuns = `
	SELECT schedule, stack_id, due_at, operation, status, coalesce(order_id, '') AS "order", note FROM schedule_runs `

// holdPending gives pgx.ErrNoRows if there is none that no other transaction holds.
func holdPending(ctx context.Context, tx pgx.Tx) (Run, error) {
	return postgres.SelectOne[Run](ctx, tx,
		fromRuns+`WHERE status = 'pending' ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED`)
}

func selectRuns(ctx context.Context, db postgres.DB, stackID string) ([]Run, error) {
	return postgres.Select[Run](ctx, db, fromRuns+`WHERE stack_id = $1 ORDER BY due_at DESC LIMIT 200`, stackID)
}

// selectUnfinished gives the number of the schedule's last order on the stack, if that is of the same operation and has
// not ended.
func selectUnfinished(ctx context.Context, tx pgx.Tx, run Run) ([]int64, error) {
	numbers, err := postgres.Column[int64](ctx, tx, `
		SELECT number FROM orders WHERE finished_at IS NULL AND operation = $3 AND id = (
			SELECT order_id FROM schedule_runs WHERE stack_id = $1 AND schedule = $2 AND order_id IS NOT NULL
			ORDER BY due_at DESC LIMIT 1)`, run.StackID, run.Schedule, run.Operation)
	return numbers, fault.Wrap(err, "reading the schedule's last order")
}

func upsertRun(ctx context.Context, tx pgx.Tx, run Run) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO schedule_runs (schedule, stack_id, due_at, operation, status, order_id, note)
		VALUES ($1, $2, $3, $4, $5, nullif($6, ''), $7)
		ON CONFLICT (stack_id, schedule, due_at, operation) DO UPDATE
		SET status = $5, order_id = excluded.order_id, note = $7`,
		run.Schedule, run.StackID, run.At, run.Operation, run.Status, run.Order, postgres.Text(run.Note))
	return fault.Wrap(err, "storing a scheduled action")
}

func deleteRun(ctx context.Context, tx pgx.Tx, run Run) error {
	_, err := tx.Exec(ctx,
		`DELETE FROM schedule_runs WHERE schedule = $1 AND stack_id = $2 AND due_at = $3 AND operation = $4`,
		run.Schedule, run.StackID, run.At, run.Operation)
	return fault.Wrap(err, "deleting a scheduled action")
}

func deleteOldRuns(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `DELETE FROM schedule_runs WHERE due_at < now() - interval '31 days'`)
	return fault.Wrap(err, "deleting old scheduled actions")
}
