package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"
)

const resumedTopic = "resumed"

// Hold is what waits for an admin's word after a restore.
type Hold struct {
	Held          bool       `json:"held"`
	Since         *time.Time `json:"since,omitempty"`
	BackupAt      *time.Time `json:"backup_at,omitempty" doc:"When the backup was taken, if cmpd restored it."`
	Orders        int        `json:"orders" doc:"Those that were queued, or awaited approval, in the backup. They may have run since."`
	ExpiredLeases int        `json:"expired_leases" doc:"Live stacks and environments whose lease has ended. They may have been extended since."`
	Notifications int        `json:"notifications" doc:"Those that are not yet sent."`
	WebhookTasks  int        `json:"webhook_tasks" doc:"Discoveries, and pull requests to follow."`

	EnvironmentChanges int `json:"environment_changes" doc:"Those that have not ended. They may have since."`
}

// HoldStopped holds a database that no process uses: a running server would not notice.
func HoldStopped(ctx context.Context, tx pgx.Tx) error {
	running, err := keyring.Running(ctx, tx)
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return fmt.Errorf("%s is using this database, or was a moment ago: stop each server and worker first",
			running[0])
	}
	if err := insertHold(ctx, tx, nil); err != nil {
		return err
	}
	return audit.Record(ctx, tx, auth.Server, "hold", "the database")
}

// ReadHold says what Resume would set off.
func ReadHold(ctx context.Context, db postgres.DB, caller auth.Caller) (Hold, error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return Hold{}, err
	}
	return selectHold(ctx, db)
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
		wasHeld, err := deleteHold(ctx, tx)
		if err != nil {
			return err
		}
		if !wasHeld {
			return fault.New(fault.Conflict, "nothing is held: there was no restore, or an admin has resumed already")
		}
		if err := postgres.Notify(ctx, tx, resumedTopic); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "resume",
			fmt.Sprintf("held orders: %d, expired leases: %d", was.Orders, was.ExpiredLeases))
	})
	was.Held = false
	return was, err
}

// AwaitResume gives true once nothing is held, and false if ctx ends first.
func AwaitResume(ctx context.Context, db postgres.DB, hub *postgres.Hub) bool {
	wake, stop := hub.Watch(resumedTopic)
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
