package agents

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// runTopic is notified when an agent has reported on a run, or the run has been ended in its place.
func runTopic(id string) string { return "agent run " + id }

// Executor gives the one whose runs happen on a pool's agents. Each goes to the agent that its order was assigned.
func (s *Service) Executor(pool string) executor.Executor { return poolExecutor{s, pool} }

type poolExecutor struct {
	*Service
	pool string
}

// Start leaves the run for the order's agent to take.
func (e poolExecutor) Start(ctx context.Context, spec executor.Spec) error {
	id := postgres.NewID()
	sealed, err := e.Key.SealJSON(label("spec", id), spec)
	if err != nil {
		return fmt.Errorf("encoding the run: %w", err)
	}
	// A cancel must not leave it open whether the run is there.
	return postgres.RetryWhileDown(context.WithoutCancel(ctx), func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, e.DB, func(tx pgx.Tx) error { return e.offer(ctx, tx, id, spec, sealed) })
	})
}

func (e poolExecutor) offer(ctx context.Context, tx pgx.Tx, id string, spec executor.Spec, sealed []byte) error {
	slot, err := selectSlot(ctx, tx, e.pool, spec.Handle.OrderID)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("%w: the order has none of the pool %s", driver.ErrTryElsewhere, e.pool)
	case err != nil:
		return fmt.Errorf("finding the order's agent: %w", err)
	case slot.RunID == id:
		return nil // the answer to an earlier commit was lost
	case slot.StackIsBusy:
		return executor.ErrStackBusy
	case !slices.Contains(slot.Engines, spec.Engine):
		return fmt.Errorf("the agent %s has no program for the engine %q", slot.AgentName, spec.Engine)
	}
	return fault.Wrap(insertRun(ctx, tx, id, slot.AgentID, spec, sealed), "storing the run")
}

// Attach reads what the agent has reported, and goes on doing so while the agent is cut off.
func (e poolExecutor) Attach(ctx context.Context, handle executor.Handle) (executor.Attachment, error) {
	id, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (string, error) {
		return selectRunID(ctx, e.DB, handle)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return executor.Attachment{}, errors.Join(executor.ErrUnknownRun, driver.ErrNeverStarted)
	} else if err != nil {
		return executor.Attachment{}, err
	}
	stream, err := e.openStream(ctx, id)
	return executor.Attachment{Stream: stream, Whole: true}, err
}

// Renew leaves the files for the agent's next poll.
func (e poolExecutor) Renew(ctx context.Context, handle executor.Handle, files map[string]string) error {
	return e.withRun(ctx, handle, func(id string) error {
		sealed, err := e.Key.SealJSON(label("secret files", id), files)
		if err != nil {
			return err
		}
		return updateSecretFiles(ctx, e.DB, id, sealed)
	})
}

// Cancel reaches an agent that is cut off when that is back. A run that no agent has taken ends at once.
func (e poolExecutor) Cancel(ctx context.Context, handle executor.Handle) error {
	return e.withRun(ctx, handle, func(id string) error {
		if err := e.withdraw(ctx, id, false, executor.ProgramFailed, "it was stopped before its start"); err != nil {
			return err
		}
		return markCancelled(ctx, e.DB, id)
	})
}

// withdraw ends a run that no agent has taken. With evenIfRunning, it also ends one that is running but only reads.
func (s *Service) withdraw(ctx context.Context, id string, evenIfRunning bool, cause executor.Cause, why string) error {
	result := executor.Result{Failure: &executor.Failure{Cause: cause, Message: why}}
	sealed, err := s.Key.SealJSON(label("result", id), result)
	if err != nil {
		return err
	}
	return endWithoutAgent(ctx, s.DB, id, evenIfRunning, sealed)
}

// Release removes the run from the database. Its agent has removed its own copy as soon as the server had all of it.
func (e poolExecutor) Release(handle executor.Handle) error {
	return postgres.RetryWhileDown(context.Background(), func(ctx context.Context) error {
		goesOn, err := deleteEndedRun(ctx, e.DB, handle)
		if err == nil && goesOn {
			return executor.ErrNotEnded
		}
		return fault.Wrap(err, "removing the run")
	})
}

// withRun does nothing for an unknown one.
func (e poolExecutor) withRun(ctx context.Context, handle executor.Handle, work func(id string) error) error {
	id, err := selectRunID(ctx, e.DB, handle)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return work(id)
}
