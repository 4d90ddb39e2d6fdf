package hooks

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// receipt is how a delivery was answered, for its redelivery.
type receipt struct {
	Digest                          []byte
	OrderID, EnvironmentID, Message string
	Accepted                        bool
}

// selectReceipt gives pgx.ErrNoRows for a delivery that is new.
func selectReceipt(ctx context.Context, db postgres.DB, hook, delivery string) (receipt, error) {
	r, err := postgres.SelectOne[receipt](ctx, db, `
		SELECT digest, order_id, environment_id, message, accepted FROM hook_receipts
		WHERE hook = $1 AND delivery = $2`,
		hook, postgres.Text(delivery))
	return r, fault.Wrap(err, "looking for an earlier delivery")
}

func insertReceipt(ctx context.Context, db postgres.DB, hook, delivery string, r receipt) error {
	_, err := db.Exec(ctx, `
		INSERT INTO hook_receipts (hook, delivery, digest, order_id, message, accepted, environment_id)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		hook, postgres.Text(delivery), r.Digest, r.OrderID, postgres.Text(r.Message), r.Accepted, r.EnvironmentID)
	return fault.Wrap(err, "recording a delivery")
}

// firstKeyOf notes the key that a body has come with, unless it has come before, and gives the one that is noted.
func firstKeyOf(ctx context.Context, db postgres.DB, hook, body, key string) (first string, err error) {
	err = db.QueryRow(ctx, `
		INSERT INTO hook_receipts AS r (hook, delivery, digest, order_id, message, accepted)
		VALUES ($1, 'key of ' || $2, '', '', $3, false)
		ON CONFLICT (hook, delivery) DO UPDATE SET message = r.message RETURNING message`,
		hook, body, postgres.Text(key)).Scan(&first)
	return first, fault.Wrap(err, "recording a delivery")
}

func deleteOldReceipts(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `DELETE FROM hook_receipts WHERE at < now() - $1::interval`, receiptsKeptFor)
	return fault.Wrap(err, "deleting old deliveries")
}

func deleteReceiptsAndTasks(ctx context.Context, db postgres.DB, hook string) error {
	_, err := db.Exec(ctx, `
		WITH forgotten AS (DELETE FROM hook_receipts WHERE hook = $1) DELETE FROM hook_tasks WHERE hook = $1`, hook)
	return fault.Wrap(err, "deleting a webhook's deliveries and tasks")
}

// lockPullRequest reads what is known of a pull request, which is nothing for a new one, under its row lock.
func lockPullRequest(ctx context.Context, tx pgx.Tx, hook, subject string) (pullRequest, error) {
	var request pullRequest
	err := tx.QueryRow(ctx, `
		INSERT INTO hook_tasks (hook, subject, pull_request) VALUES ($1, $2, '{}')
		ON CONFLICT (hook, subject) DO UPDATE SET hook = $1 RETURNING pull_request`, hook, subject).Scan(&request)
	return request, fault.Wrap(err, "reading a pull request")
}

func updatePullRequest(ctx context.Context, tx pgx.Tx, hook, subject string, request pullRequest) error {
	_, err := tx.Exec(ctx, `UPDATE hook_tasks SET pull_request = $3 WHERE hook = $1 AND subject = $2`,
		hook, subject, request)
	return fault.Wrap(err, "storing a pull request")
}

// queueTask makes a subject's task due, under a new ticket.
func queueTask(ctx context.Context, db postgres.DB, hook, subject, source string) error {
	_, err := db.Exec(ctx, `
		INSERT INTO hook_tasks (hook, subject, source, ticket, due_at) VALUES ($1, $2, $3, $4, now())
		ON CONFLICT (hook, subject) DO UPDATE
		SET source = $3, ticket = $4, due_at = now(), attempts = 0, order_id = '', error = ''`,
		hook, subject, source, postgres.NewID())
	if err != nil {
		return fmt.Errorf("queueing a task: %w", err)
	}
	return postgres.Notify(ctx, db, tasksChanged)
}

// taskIsCurrent reports whether no event has come since the task was claimed.
func taskIsCurrent(ctx context.Context, db postgres.DB, t task) (bool, error) {
	var current bool
	err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM hook_tasks WHERE hook = $1 AND subject = $2 AND ticket = $3)`,
		t.Hook, t.Subject, t.Ticket).Scan(&current)
	return current, fault.Wrap(err, "reading a task")
}

// taskProgress sums up some tasks. Failure and OrderID are those of any one that has them.
type taskProgress struct {
	Pending          bool
	Failure, OrderID string
}

func selectProgress(ctx context.Context, db postgres.DB, hook string, subjects []string) (taskProgress, error) {
	progress, err := postgres.SelectOne[taskProgress](ctx, db, `
		SELECT count(due_at) > 0 AS pending, coalesce(max(error), '') AS failure,
		       coalesce(max(order_id), '') AS order_id
		FROM hook_tasks WHERE hook = $1 AND subject = ANY($2)`, hook, subjects)
	return progress, fault.Wrap(err, "reading the tasks")
}

// claimTasks takes up to limit due tasks, for claimTime.
func claimTasks(ctx context.Context, db postgres.DB, limit int) ([]task, error) {
	return postgres.Select[task](ctx, db, `
		UPDATE hook_tasks SET claimed_until = now() + $1::interval WHERE (hook, subject) IN (
			SELECT hook, subject FROM hook_tasks WHERE due_at <= now() AND claimed_until <= now()
			ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED
		) RETURNING hook, subject, source, ticket, attempts, pull_request`, claimTime, limit)
}

// releaseTask ends the claim on a task, and stores how the attempt went unless another event has come meanwhile. With
// no pause, there is no further attempt.
func releaseTask(ctx context.Context, db postgres.DB, t task, orderID, cause string, pause *time.Duration) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		UPDATE hook_tasks SET (attempts, order_id, error, due_at) = ($4, $5, $6, now() + $7::interval)
		WHERE hook = $1 AND subject = $2 AND ticket = $3`,
		t.Hook, t.Subject, t.Ticket, t.Attempts, orderID, postgres.Text(cause), pause)
	batch.Queue(`UPDATE hook_tasks SET claimed_until = 'epoch' WHERE hook = $1 AND subject = $2`, t.Hook, t.Subject)
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("releasing a task: %w", err)
	}
	return postgres.Notify(ctx, db, tasksChanged)
}
