package orders

import (
	"context"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// Conditions on an order o, for SQL.
const (
	// isServed holds if a worker or an agent that may take it is running.
	isServed = `(EXISTS (
			SELECT FROM workers WHERE alive_until > now() AND slots > 0 AND (o.node = '' OR o.node = ANY(nodes)))
		OR o.node LIKE 'pool:%' AND EXISTS (SELECT FROM live_agents WHERE 'pool:' || pool = o.node AND NOT leaving))`
	// couldStart holds of a stack's next order if somebody asked for it, and it lacks only a free worker.
	couldStart = `NOT o.scheduled AND o.status = 'queued' AND lock_order IS NULL AND ` + isServed
	// isHeld holds if a restore holds it, or one before it. The view next_orders leaves these out.
	isHeld = `EXISTS (SELECT FROM hold) AND EXISTS (
		SELECT FROM orders h WHERE h.stack_id = o.stack_id AND h.held AND h.status IN ` + stacks.Unfinished + `
			AND (NOT (h.scheduled OR h.speculative OR o.speculative) OR h.id = o.id))`
	// awaitsRun holds if it waits for the run of an earlier order. The view next_orders leaves these out too.
	awaitsRun = `o.operation NOT IN ('ImportResource', 'RestoreState') AND NOT o.speculative
		AND o.stack_id IN (SELECT stack_id FROM awaited_runs)`
)

// visibleTo keeps the orders that the caller may see.
func visibleTo(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	filter.Add(Visible(filter, caller))
	return filter
}

// Visible gives the SQL that holds of an order o, of a stack s, if the caller may see it. Their own speculative plans
// are among those.
func Visible(filter *postgres.Filter, caller auth.Caller) string {
	sql := caller.Sees(filter, "s")
	if asked, ok := caller.IsAsked(filter, "a"); ok {
		sql += ` OR o.id IN (SELECT order_id FROM approvals a WHERE ` + asked + `)`
	}
	if !caller.SeesEveryStack() {
		// The part that is about s alone lets the database narrow the stacks before it reads their orders.
		planner := `planner = ` + filter.Arg(caller.Name)
		sql += ` OR o.` + planner + ` AND s.id IN (SELECT stack_id FROM orders WHERE ` + planner + `)`
		if caller.Kind == auth.Webhook {
			sql += ` AND s.item = ANY(` + filter.Arg(caller.Items) + `::text[])`
		}
	}
	return "(" + sql + ")"
}

func selectOrders(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Order, error) {
	type row struct {
		Order
		Unserved, Held, AwaitsRun bool
	}
	rows, err := postgres.Select[row](ctx, db, `
		SELECT o.id, o.number, o.status, s.name AS stack, o.stack_id, s.engine, o.operation, o.requester,
			coalesce(nullif(o.to_item, ''), s.item) AS item, o.from_item, o.adopts,
			o.error, coalesce(o.retry_of, '') AS retry_of, o.preview, coalesce(o.from_preview, '') AS from_preview,
			o.comment, o.on_behalf_of, o.node, o.created_at, o.started_at, o.finished_at,
			o.log_removed_at, o.plan_removed_at, o.dismissed_by, o.speculative, o.ref, o.commit_hash,
			o.had_effect, coalesce(o.fence, 0) AS fence, o.scheduled, o.partial, o.cancel_requested,
			o.status = 'queued' AND NOT `+isServed+` AS unserved, o.status = 'queued' AND `+isHeld+` AS held,
			o.status = 'queued' AND `+awaitsRun+` AS awaits_run
		FROM orders o JOIN stacks s ON s.id = o.stack_id `+clauses, args...)
	if err != nil {
		return nil, err
	}
	orders := make([]*Order, len(rows))
	for i := range rows {
		order := &rows[i].Order
		switch {
		case rows[i].Held:
			order.Waiting, order.WaitingCommand = waitingForResume, "cmpd resume"
		case rows[i].AwaitsRun:
			order.Waiting = waitingForRun
			order.WaitingCommand = fmt.Sprintf("cmpd get unsettled %s, then cmpd proceed %[1]s", order.Stack)
		case rows[i].Unserved:
			order.Waiting, order.WaitingCommand = WaitingFor(order.Node), workerCommand(order.Node)
		}
		orders[i] = order
	}
	return orders, nil
}

// selectFirst gives nil if there is no such order.
func selectFirst(ctx context.Context, db postgres.DB, clauses string, args ...any) (*Order, error) {
	found, err := selectOrders(ctx, db, clauses+" LIMIT 1", args...)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

func selectByIDOrNumber(ctx context.Context, db postgres.DB, caller auth.Caller, idOrNumber string) ([]*Order, error) {
	filter := visibleTo(caller)
	if number, err := strconv.ParseInt(idOrNumber, 10, 64); err == nil && !postgres.IsID(idOrNumber) {
		filter.Add("o.number = ?", number)
	} else {
		filter.Add("o.id = ?", postgres.Text(idOrNumber))
	}
	return selectOrders(ctx, db, filter.Where(), filter.Args...)
}

func matching(caller auth.Caller, query OrderQuery) *postgres.Filter {
	filter := visibleTo(caller)
	if postgres.IsID(query.Stack) {
		filter.Add("s.id = ?", query.Stack)
	} else {
		filter.AddIf("s.name = ?", query.Stack)
	}
	filter.AddIf("o.status = ?", string(query.Status))
	filter.AddIf("o.operation = ?", query.Operation)
	filter.AddIf("s.item = ?", query.Item)
	filter.AddIf("o.requester = ?", query.Requester)
	filter.AddIf("o.speculative::text = ?", query.Speculative)
	if query.Unresolved {
		filter.Add(`NOT o.read_only
			AND NOT EXISTS (
				SELECT FROM orders WHERE stack_id = o.stack_id AND number > o.number AND NOT read_only AND NOT partial)
			AND ` + isRecent)
	}
	if query.Attention != "" {
		filter.Add(troubles[query.Attention] + " AND " + needsAttention)
	}
	if query.AwaitsMe {
		keepAwaiting(filter, caller)
	}
	if query.Waiting {
		filter.Add("o.status = 'queued' AND (NOT " + isServed + " OR " + isHeld + " OR " + awaitsRun + ")")
	}
	return filter
}

func selectPage(
	ctx context.Context, db postgres.DB, filter *postgres.Filter, page postgres.Page,
) (list postgres.List[*Order], err error) {
	clauses, err := filter.Paged(page, "o.id", true)
	if err != nil {
		return list, err
	}
	orders, err := selectOrders(ctx, db, clauses, filter.Args...)
	if err != nil {
		return list, fmt.Errorf("listing orders: %w", err)
	}
	return postgres.Cut(page, orders, func(o *Order) string { return o.ID }), nil
}

// WithInputs lists, newest first, the orders that may change a stack and have their inputs, and if asked the previews
// of published code too.
func WithInputs(ctx context.Context, db postgres.DB, previews bool, page postgres.Page) (postgres.List[*Order], error) {
	filter := &postgres.Filter{}
	filter.Add("o.sealed_inputs IS NOT NULL")
	if previews {
		filter.Add("(NOT o.read_only OR o.preview AND NOT o.speculative)")
	} else {
		filter.Add("NOT o.read_only")
	}
	return selectPage(ctx, db, filter, page)
}

// NextOf gives the order that a stack runs next, once its lock is free; nil if there is none.
func NextOf(ctx context.Context, db postgres.DB, stackID string) (*Order, error) {
	return selectFirst(ctx, db, `WHERE o.id = (SELECT id FROM next_orders WHERE stack_id = $1)`, stackID)
}

// LastWithState gives the order that made a stack's state; nil if it has none.
func LastWithState(ctx context.Context, db postgres.DB, stackID string) (*Order, error) {
	return selectFirst(ctx, db,
		`JOIN states ON order_id = o.id AND NOT set_aside WHERE s.id = $1 ORDER BY o.number DESC`, stackID)
}

func selectAwaitingApproval(ctx context.Context, db postgres.DB, stackID string) ([]*Order, error) {
	return selectOrders(ctx, db, `WHERE o.stack_id = $1 AND o.status = 'awaiting_approval'`, stackID)
}

// selectLaterChange gives the number of the newest order after this one that has changed its stack, or may yet;
// 0 if there is none.
func selectLaterChange(ctx context.Context, db postgres.DB, order *Order, repairsToo bool) (number int64, err error) {
	err = db.QueryRow(ctx, `
		SELECT coalesce(max(number), 0) FROM orders WHERE stack_id = $1 AND number > $2 AND NOT read_only
			AND (had_effect OR status = 'succeeded' AND NOT partial OR status IN `+stacks.Unfinished+`)
			AND ($3 OR operation NOT IN ('ImportResource', 'RestoreState'))`,
		order.StackID, order.Number, repairsToo).Scan(&number)
	return number, err
}

// selectEnders gives the numbers of the orders that are to end a stack.
func selectEnders(ctx context.Context, db postgres.DB, stackID string) ([]int64, error) {
	return postgres.Column[int64](ctx, db, `
		SELECT number FROM orders WHERE stack_id = $1 AND operation IN ('DeleteStack', 'AbandonStack') AND NOT read_only
			AND status IN `+stacks.Unfinished, stackID)
}

func selectStepReports(ctx context.Context, db postgres.DB, orderID string) ([][]byte, error) {
	return postgres.Column[[]byte](ctx, db, `SELECT shown FROM order_steps WHERE order_id = $1 ORDER BY position`,
		orderID)
}

// selectHasRunElsewhere reports whether an order has a run that goes on without a worker.
func selectHasRunElsewhere(ctx context.Context, db postgres.DB, orderID string) (has bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM runs WHERE order_id = $1 AND home <> '')`, orderID).Scan(&has)
	return has, err
}

// closeRuns reports whether the order had any that was open.
func closeRuns(ctx context.Context, db postgres.DB, orderID string) (bool, error) {
	// One that is still on a node is asked about at once, so that it is told to stop.
	result, err := db.Exec(ctx, `UPDATE runs SET open = false, ask_at = now() WHERE order_id = $1 AND open`, orderID)
	return result.RowsAffected() > 0, err
}

// selectAwaitingRun gives the ids of a stack's orders that wait for the run of an earlier one.
func selectAwaitingRun(ctx context.Context, db postgres.DB, stackID string) ([]string, error) {
	return postgres.Column[string](ctx, db,
		`SELECT id FROM orders o WHERE stack_id = $1 AND status = 'queued' AND `+awaitsRun, stackID)
}

type storedRequest struct{ SealedRequest, SealedInputs []byte }

func selectRequest(ctx context.Context, db postgres.DB, orderID string) (storedRequest, error) {
	return postgres.SelectOne[storedRequest](ctx, db, `SELECT sealed_request, sealed_inputs FROM orders WHERE id = $1`,
		orderID)
}

func updateInputs(ctx context.Context, db postgres.DB, orderID string, sealed []byte) error {
	_, err := db.Exec(ctx, `UPDATE orders SET sealed_inputs = $2 WHERE id = $1`, orderID, sealed)
	return err
}

type keyedOrder struct {
	ID            string
	RequestDigest []byte
}

// selectByKey also makes others with the same key wait until the transaction ends.
func selectByKey(ctx context.Context, tx pgx.Tx, requester, key string) (keyedOrder, error) {
	key = postgres.Text(key)
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`, requester, key); err != nil {
		return keyedOrder{}, err
	}
	return postgres.SelectOne[keyedOrder](ctx, tx,
		`SELECT id, request_digest FROM orders WHERE requester = $1 AND idempotency_key = $2`, requester, key)
}

func insertOrder(
	ctx context.Context, tx pgx.Tx, id string, by Submission, digest []byte, d draft, request storedRequest,
) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO orders (
			id, stack_id, operation, requester, retry_of, idempotency_key, request_digest, sealed_request,
			sealed_inputs, preview, from_preview, scheduled, partial, comment, on_behalf_of, node
		) VALUES (
			$1, $2, $3, $4, nullif($5, ''), nullif($6, ''), $7, $8, $9, $10, nullif($11, ''), $12, $13, $14, $15, $16)`,
		id, d.stack.ID, d.task.Operation, by.Caller.Name, d.retryOf, postgres.Text(by.IdempotencyKey), digest,
		request.SealedRequest, request.SealedInputs, d.task.Preview, d.task.FromPreview, d.scheduled, d.partial,
		postgres.Text(d.task.Comment), d.task.OnBehalfOf, d.node)
	if d.task.movesItem(d.stack) && err == nil {
		_, err = tx.Exec(ctx, `UPDATE orders SET from_item = $2, to_item = $3 WHERE id = $1`,
			id, d.stack.Item, d.task.Item)
	}
	if d.task.Adoption != nil && err == nil {
		_, err = tx.Exec(ctx, `UPDATE orders SET adopts = $2 WHERE id = $1`, id, d.task.Adoption.CIs)
	}
	if code := d.task.Speculation; code != nil && err == nil {
		_, err = tx.Exec(ctx, `
			UPDATE orders SET speculative = true, planner = requester, unpublished = $2, ref = $3, commit_hash = $4
			WHERE id = $1`, id, code.Template, postgres.Text(code.Ref), code.Commit)
	}
	return err
}

func lockRow(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `SELECT FROM orders WHERE id = $1 FOR NO KEY UPDATE`, id)
	return err
}
