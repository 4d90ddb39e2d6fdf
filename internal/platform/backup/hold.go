package backup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const resumed = "resumed"

// Hold is what waits for an admin's word after a restore.
type Hold struct {
	Held          bool       `json:"held"`
	Since         *time.Time `json:"since,omitempty"`
	BackupAt      *time.Time `json:"backup_at,omitempty" doc:"When the backup was taken, if cmpd restored it."`
	Orders        int        `json:"orders" doc:"Those that were queued, or awaited approval, in the backup. They may have run since."`
	ExpiredLeases int        `json:"expired_leases" doc:"Live stacks whose lease has ended. They may have been extended since."`
	Notifications int        `json:"notifications" doc:"Those that are not yet sent."`
	WebhookTasks  int        `json:"webhook_tasks" doc:"Discoveries, and pull requests to follow."`
}

// hold also ends each session and sign-in link: any of them may have been ended since, and a new one costs little.
func hold(ctx context.Context, tx pgx.Tx, backupAt *time.Time) error {
	batch := &pgx.Batch{}
	batch.Queue(`INSERT INTO hold (backup_at) VALUES ($1) ON CONFLICT (one) DO UPDATE SET since = now(), backup_at = least(hold.backup_at, $1)`, backupAt)
	batch.Queue(`UPDATE orders SET held = true WHERE status IN ('queued', 'awaiting_approval')`)
	batch.Queue(`UPDATE tokens SET expires_at = now() WHERE kind <> 'token' AND expires_at > now()`)
	return tx.SendBatch(ctx, batch).Close()
}

// HoldStopped holds a database that no process uses: a running server would not notice.
func HoldStopped(ctx context.Context, tx pgx.Tx) error {
	running, err := keyring.Running(ctx, tx)
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return fmt.Errorf("%s is using this database, or was a moment ago: stop each server and worker first", running[0])
	}
	return cmp.Or(hold(ctx, tx, nil), audit.Record(ctx, tx, auth.Server, "hold", "the database"))
}

// ReadHold says what Resume would set off.
func ReadHold(ctx context.Context, db postgres.DB, caller auth.Caller) (Hold, error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return Hold{}, err
	}
	holds, err := postgres.Rows[Hold](ctx, db, `
		SELECT true, since, backup_at,
		       (SELECT count(*) FROM orders WHERE held AND status IN ('queued', 'awaiting_approval')),
		       (SELECT count(*) FROM stacks WHERE ended_at IS NULL AND lease_expires_at < now()),
		       (SELECT count(*) FROM deliveries WHERE due_at IS NOT NULL),
		       (SELECT count(*) FROM hook_tasks WHERE due_at IS NOT NULL)
		FROM hold`)
	return append(holds, Hold{})[0], err
}

// Resume ends the hold, and gives what it had held.
func Resume(ctx context.Context, pool *pgxpool.Pool, caller auth.Caller) (was Hold, err error) {
	if err := caller.Require(auth.Administer); err != nil {
		return was, err
	}
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if was, err = ReadHold(ctx, tx, caller); err != nil {
			return err
		}
		if ended, err := tx.Exec(ctx, `DELETE FROM hold`); err != nil || ended.RowsAffected() == 0 {
			return cmp.Or[error](err, fault.New(fault.Conflict, "nothing is held: there was no restore, or an admin has resumed already"))
		}
		_, err := tx.Exec(ctx, `UPDATE orders SET held = false WHERE held`)
		return cmp.Or(err, postgres.Notify(ctx, tx, resumed),
			audit.Record(ctx, tx, caller, "resume", fmt.Sprintf("held orders: %d, expired leases: %d", was.Orders, was.ExpiredLeases)))
	})
	was.Held = false
	return was, err
}

// AwaitResume gives true once nothing is held, and false if ctx ends first.
func AwaitResume(ctx context.Context, db postgres.DB, hub *postgres.Hub) bool {
	wake, stop := hub.Watch(resumed)
	defer stop()
	for {
		// Should the database be away, the next round asks again.
		if hold, err := ReadHold(ctx, db, auth.Server); err == nil && !hold.Held {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-wake:
		case <-time.After(10 * time.Second):
		}
	}
}
