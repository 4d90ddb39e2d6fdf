package orders

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/orders/orderlog"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

// An order can end without its run: its worker is frozen, cut off or dead, and has the run's last state on its disk. An
// order that started from the state as it is stored would make resources twice, or leave them behind. So a run is open
// from before its start until it is known to be over, and a stack waits while an order that has ended has an open run.

const waitingForRun = "an earlier order has ended without the last state of its run, so this one could make " +
	"resources twice. It starts when that order's worker, agent or host is back. If that is gone for good, " +
	"an operator settles the stack's unsettled resources, " +
	"looks in the cloud for what the run made after its last report, " +
	"and lets the stack go on without that state"

// explainAwaitedRun writes into the log of each order that now waits for a run why it does.
func explainAwaitedRun(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) error {
	waiting, err := selectAwaitingRun(ctx, tx, stack.ID)
	if err != nil {
		return fmt.Errorf("looking for the orders behind it: %w", err)
	}
	for _, id := range waiting {
		log := orderlog.NewWriter(tx, id, &seal.Redactor{})
		log.Add("Waiting: " + waitingForRun)
		if err := log.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// CloseRuns says that nothing more is to come from an order's runs. The caller holds the stack's row.
func (s *Service) CloseRuns(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, orderID string) error {
	closed, err := closeRuns(ctx, tx, orderID)
	if err != nil || !closed || stack.AwaitedOrder != orderID {
		return fault.Wrap(err, "closing the order's runs")
	}
	return s.advance(ctx, tx, stack)
}

// Resolve says that all which an order has left outside the state is accounted for. The caller holds the stack's row.
func (s *Service) Resolve(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, orderID string) error {
	if err := state.Dismiss(ctx, tx, orderID); err != nil {
		return fmt.Errorf("dismissing the state that was set aside: %w", err)
	}
	// A run on an agent or a host may be making more, whatever has been found so far. Only Proceed gives up on it.
	if goesOn, err := selectHasRunElsewhere(ctx, tx, orderID); err != nil || goesOn {
		return fault.Wrap(err, "looking for the order's run")
	}
	return s.CloseRuns(ctx, tx, stack, orderID)
}

// ProceedRequest lets a stack go on without what an interrupted order may still bring.
type ProceedRequest struct {
	WithoutSetAside bool `json:"without_set_aside,omitempty" doc:"Also gives up the states that are set aside. They can still be downloaded."`
}

// Proceed is an operator's word that a stack is not to wait for an earlier run any longer.
func (s *Service) Proceed(ctx context.Context, caller auth.Caller, idOrName string, request ProceedRequest) error {
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		stack, err := stacks.HoldToOperate(ctx, tx, caller, idOrName)
		if err != nil {
			return err
		}
		if err := caller.RequireTo(auth.OperateAll, "let a stack go on without an earlier run's state"); err != nil {
			return err
		}
		var givenUp []string
		if request.WithoutSetAside {
			givenUp = stack.SetAside
		}
		if stack.AwaitedOrder == "" && len(givenUp) == 0 {
			if len(stack.SetAside) > 0 {
				return fault.WithCommand(fault.New(fault.Conflict,
					"the stack %s waits for no run. The state of order %s is set aside, and can be given up",
					stack.Name, stack.SetAside[0]), "cmpd proceed %s --without-set-aside", stack.Name)
			}
			return fault.New(fault.Conflict, "the stack %s waits for no run, and has no state set aside", stack.Name)
		}
		for _, orderID := range givenUp {
			if err := state.Dismiss(ctx, tx, orderID); err != nil {
				return fmt.Errorf("giving up a state: %w", err)
			}
			target := fmt.Sprintf("stack %s, order %s", stack.Name, orderID)
			if err := audit.Record(ctx, tx, caller, "give up state", target); err != nil {
				return err
			}
		}
		return s.stopAwaiting(ctx, tx, caller, stack)
	})
}

// stopAwaiting may have several runs to close, since an order that repairs the state can be interrupted too.
func (s *Service) stopAwaiting(ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *stacks.Stack) (err error) {
	for stack.AwaitedOrder != "" {
		target := fmt.Sprintf("stack %s, without the run of order %s", stack.Name, stack.AwaitedOrder)
		if err := audit.Record(ctx, tx, caller, "proceed", target); err != nil {
			return err
		}
		if err := s.CloseRuns(ctx, tx, stack, stack.AwaitedOrder); err != nil {
			return err
		}
		if stack, err = stacks.Get(ctx, tx, stack.ID); err != nil {
			return err
		}
	}
	return nil
}
