package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const deliveryColumns = `id, notifier, recipient, event, status, attempts, last_error, created_at, due_at`

// insertDeliveries queues deliveries, and wakes the senders once the transaction commits.
func insertDeliveries(ctx context.Context, tx postgres.DB, deliveries []Delivery) error {
	batch := &pgx.Batch{}
	for _, d := range deliveries {
		batch.Queue(`INSERT INTO deliveries (id, notifier, recipient, event) VALUES ($1, $2, $3, $4)`,
			d.ID, d.Notifier, d.Recipient, d.Event)
	}
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("queueing notifications: %w", err)
	}
	return postgres.Notify(ctx, tx, queuedTopic)
}

func listDeliveries(ctx context.Context, db postgres.DB, query Query, page postgres.Page) ([]Delivery, error) {
	var filter postgres.Filter
	filter.AddIf("notifier = ?", query.Notifier)
	filter.AddIf("status = ?", string(query.Status))
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return nil, err
	}
	deliveries, err := postgres.Select[Delivery](ctx, db, `SELECT `+deliveryColumns+` FROM deliveries`+clauses,
		filter.Args...)
	return deliveries, fault.Wrap(err, "listing deliveries")
}

func notifiersWithDueDeliveries(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db, `SELECT DISTINCT notifier FROM deliveries WHERE due_at <= now()`)
}

// claimDelivery takes a notifier's next due delivery for claimTime. It gives pgx.ErrNoRows if none is due.
func claimDelivery(ctx context.Context, db postgres.DB, notifier string) (Delivery, error) {
	d, err := postgres.SelectOne[Delivery](ctx, db, `
		UPDATE deliveries SET due_at = now() + $2::interval WHERE id = (
			SELECT id FROM deliveries WHERE notifier = $1 AND due_at <= now()
			ORDER BY due_at, id LIMIT 1 FOR UPDATE SKIP LOCKED
		) RETURNING `+deliveryColumns, notifier, claimTime)
	return d, fault.Wrap(err, "claiming a delivery")
}

// updateDelivery stores how an attempt went. With no pause, there is no further attempt.
func updateDelivery(ctx context.Context, db postgres.DB, d Delivery, pause *time.Duration) error {
	_, err := db.Exec(ctx, `
		UPDATE deliveries SET (status, attempts, last_error, due_at) = ($2, $3, $4, now() + $5::interval)
		WHERE id = $1 AND due_at IS NOT NULL`, d.ID, d.Status, d.Attempts, postgres.Text(d.LastError), pause)
	return fault.Wrap(err, "recording an attempt")
}

func failPendingDeliveries(ctx context.Context, db postgres.DB, notifier string) error {
	_, err := db.Exec(ctx, `
		UPDATE deliveries SET status = $2, due_at = NULL, last_error = 'the notifier was deleted'
		WHERE notifier = $1 AND due_at IS NOT NULL`, notifier, Failed)
	return fault.Wrap(err, "giving up a notifier's deliveries")
}

func deleteOldDeliveries(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `DELETE FROM deliveries WHERE due_at IS NULL AND created_at < now() - $1::interval`, keptFor)
	return fault.Wrap(err, "deleting old deliveries")
}
