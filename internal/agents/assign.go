package agents

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/executor"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// An order is given its agent as it takes the stack lock. So it starts only when an agent is free, and all its runs
// find the files and the providers that the first has brought.

// agentTopic is notified when an agent's Work may have changed.
func agentTopic(id string) string { return "agent " + id }

// Assign gives an order a slot of the pool's freest agent, unless it has one. It reports whether it has one then.
func (s *Service) Assign(ctx context.Context, tx pgx.Tx, pool string, order executor.Handle) (bool, error) {
	agentID, err := insertAssignment(ctx, tx, pool, order)
	return announceAssignment(ctx, tx, agentID, err)
}

// AssignSpeculative is Assign for a speculative plan. Each agent has further slots for those.
func (s *Service) AssignSpeculative(ctx context.Context, tx pgx.Tx, pool, orderID string) (bool, error) {
	if err := deleteEndedLoans(ctx, tx); err != nil {
		return false, fmt.Errorf("freeing the slots of workers that have died: %w", err)
	}
	agentID, err := insertSpeculativeAssignment(ctx, tx, pool, orderID)
	return announceAssignment(ctx, tx, agentID, err)
}

func announceAssignment(ctx context.Context, tx pgx.Tx, agentID string, err error) (bool, error) {
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("choosing an agent: %w", err)
	}
	return true, postgres.Notify(ctx, tx, agentTopic(agentID))
}

// Unassign frees an order's slot, unless a run there may have changed the stack and has not been released.
func (s *Service) Unassign(ctx context.Context, tx pgx.Tx, orderID string) error {
	freed, err := deleteAssignment(ctx, tx, orderID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return fmt.Errorf("freeing the order's agent: %w", err)
	}
	if err := postgres.Notify(ctx, tx, agentTopic(freed.ID)); err != nil {
		return err
	}
	return fault.Wrap(s.OnFree(ctx, tx, freed.Pool, 1), "starting the pool's next order")
}
