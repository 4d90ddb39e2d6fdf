package rollouts

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// Pause has a rollout start no more stacks. The orders that it has placed go on.
func (s *Service) Pause(ctx context.Context, caller auth.Caller, id string) error {
	return s.steer(ctx, caller, id, "pause", func(tx pgx.Tx, r *Rollout) error {
		r.Status = Paused
		return updateStatus(ctx, tx, r)
	})
}

// Resume has a rollout go on. If it waits before a wave, this is the go-ahead for that one.
func (s *Service) Resume(ctx context.Context, caller auth.Caller, id string) error {
	return s.steer(ctx, caller, id, "resume", func(tx pgx.Tx, r *Rollout) error {
		r.Status, r.ApprovedWave, r.AwaitedWave = Running, max(r.ApprovedWave, r.AwaitedWave), 0
		return updateStatus(ctx, tx, r)
	})
}

// Cancel ends a rollout. The stacks that it has moved stay so.
func (s *Service) Cancel(ctx context.Context, caller auth.Caller, id string) error {
	return s.steer(ctx, caller, id, "cancel", func(tx pgx.Tx, r *Rollout) error {
		return s.end(ctx, tx, caller, r, Cancelled)
	})
}

func (s *Service) steer(
	ctx context.Context, caller auth.Caller, id, verb string, change func(pgx.Tx, *Rollout) error,
) error {
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		r, err := hold(ctx, tx, caller, id)
		switch {
		case err != nil:
			return err
		case !r.CanBeSteeredBy(caller):
			return caller.RequireTo(auth.OperateAll, verb+" another's rollout")
		case r.FinishedAt != nil:
			return fault.New(fault.Conflict, "the rollout has ended: its status is %s", r.Status)
		}
		if err := change(tx, r); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, verb+" rollout", r.auditTarget())
	})
	if err == nil {
		s.advance(ctx, id)
	}
	return err
}
