package orders

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// Approvals lists those of an order.
func Approvals(ctx context.Context, db postgres.DB, orderID string) ([]Approval, error) {
	return postgres.Select[Approval](ctx, db, `
		SELECT policy, kind, message, groups, decision, decided_by, decided_at, comment
		FROM approvals WHERE order_id = $1 ORDER BY policy, kind`, orderID)
}

// AddApprovals records what an order needs. One that it has already stays as it is, but for the message of one that
// is pending, which may name what a new plan has.
func AddApprovals(ctx context.Context, db postgres.DB, orderID string, asked []Approval) error {
	if len(asked) == 0 {
		return nil
	}
	batch := &pgx.Batch{}
	for _, a := range asked {
		batch.Queue(`
			INSERT INTO approvals (order_id, policy, kind, message, groups) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (order_id, policy, kind) DO UPDATE SET message = $4 WHERE approvals.decision = 'pending'`,
			orderID, a.Policy, a.Kind, postgres.Text(a.Message), append([]string{}, a.Groups...))
	}
	return db.SendBatch(ctx, batch).Close()
}

// ReopenApprovals makes all of an order's approvals pending again.
func ReopenApprovals(ctx context.Context, db postgres.DB, orderID string) error {
	_, err := db.Exec(ctx, `
		UPDATE approvals SET decision = 'pending', decided_by = '', decided_at = NULL, comment = ''
		WHERE order_id = $1`, orderID)
	return err
}

func queueAnswer(batch *pgx.Batch, orderID string, asked, answer Approval) {
	batch.Queue(`
		UPDATE approvals SET decision = $3, decided_by = $4, decided_at = now(), comment = $5
		WHERE order_id = $1 AND policy = $2 AND kind = $6`,
		orderID, asked.Policy, answer.Decision, answer.DecidedBy, postgres.Text(answer.Comment), asked.Kind)
}

// keepAwaiting keeps the orders o of which Order.Awaits holds.
func keepAwaiting(filter *postgres.Filter, caller auth.Caller) {
	filter.Add(`? AND o.status = 'awaiting_approval' AND ? NOT IN (o.requester, o.on_behalf_of) AND EXISTS (
		SELECT FROM approvals
		WHERE order_id = o.id AND decision = 'pending' AND (groups = '{}' OR groups && ?::text[]))`,
		caller.Can(auth.Approve), caller.Name, caller.Groups)
}

func countAwaiting(ctx context.Context, db postgres.DB, caller auth.Caller) (count int, err error) {
	var filter postgres.Filter
	keepAwaiting(&filter, caller)
	err = db.QueryRow(ctx, `SELECT count(*) FROM orders o`+filter.Where(), filter.Args...).Scan(&count)
	return count, err
}
