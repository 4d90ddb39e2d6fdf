package orders

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

// Retry orders the same again, with today's scripts and credentials,
// from the first step or processor that did not finish. Without a reason of its own, it has the first order's.
func (s *Service) Retry(ctx context.Context, by Submission, idOrNumber string, reason Reason) (*Order, error) {
	return s.submit(ctx, by, strings.TrimSpace("retry "+idOrNumber+" "+reason.Comment), func(tx pgx.Tx) (draft, error) {
		order, stack, err := holdToRepeat(ctx, tx, by.Caller, idOrNumber, "retried: plan the code again")
		if err != nil {
			return draft{}, err
		}
		if err := checkRetry(ctx, tx, order); err != nil {
			return draft{}, err
		}
		d := draft{stack: stack, retryOf: order.ID, partial: order.Partial}
		if d.task, d.inputs, err = s.Stored(ctx, tx, order.ID); err != nil {
			return d, err
		}
		d.task.Comment = cmp.Or(reason.Comment, d.task.Comment)
		// Once a part of a preview's plan has been applied, only a new plan can do the rest.
		if order.HadEffect {
			d.task.FromPreview = ""
		}
		// A look at the stack is a look at it as it is today.
		if order.ReadOnly() && !TraitsOf(order.Operation).First {
			d.inputs = nil
		}
		if err := s.recheckDraft(ctx, tx, by.Caller, &d); err != nil {
			return d, err
		}
		// An operator who retries the very order, and has nothing of it to settle, has said to go on.
		isOfOrder := func(resource state.Unsettled) bool { return resource.Order == order.ID }
		if stack.AwaitedOrder == order.ID && by.Caller.Can(auth.OperateAll) &&
			!slices.ContainsFunc(stack.Unsettled, isOfOrder) {
			// A run on an agent or a host may have gone on unheard, so an empty list says nothing of it.
			if goesOn, err := selectHasRunElsewhere(ctx, tx, order.ID); err != nil || goesOn {
				return d, fault.Wrap(err, "looking for the order's run")
			}
			return d, s.stopAwaiting(ctx, tx, by.Caller, stack)
		}
		return d, nil
	})
}

// recheckDraft holds an order that repeats an earlier one to today's rules, and takes up its stack again if need be.
func (s *Service) recheckDraft(ctx context.Context, tx pgx.Tx, caller auth.Caller, d *draft) (err error) {
	if !TraitsOf(d.task.Operation).First {
		if err := d.stack.CheckLive(); err != nil {
			return err
		}
	}
	if d.inputs == nil {
		d.task.Caller = caller
		anew, err := s.draftOperation(ctx, tx, d.stack, d.task)
		d.task, d.steps, d.expected = anew.task, anew.steps, anew.expected
		return err
	}
	if d.inputs, err = s.Recheck(ctx, tx, caller, d.stack, d.task, d.inputs); err != nil {
		return err
	}
	return s.reviveIfEnded(ctx, tx, *d)
}

func checkRetry(ctx context.Context, tx pgx.Tx, order *Order) error {
	if order.FinishedAt == nil || order.Status == Succeeded {
		return fault.New(fault.Conflict,
			"order %d is %s: only one that failed, was cancelled or was interrupted can be retried",
			order.Number, order.Status)
	}
	later, err := selectLaterChange(ctx, tx, order, TraitsOf(order.Operation).Repairs)
	if err != nil {
		return fmt.Errorf("looking for later orders: %w", err)
	} else if later != 0 {
		return fault.New(fault.Conflict, "order %d can't be retried: order %d came after it on the stack %s",
			order.Number, later, order.Stack)
	}
	return nil
}

// reviveIfEnded takes up a stack again whose first order was a preview, or ended before it had any effect.
func (s *Service) reviveIfEnded(ctx context.Context, tx pgx.Tx, d draft) error {
	stack := d.stack
	if stack.EndedAt == nil || d.task.Preview {
		return nil
	}
	if err := stacks.Revive(ctx, tx, stack); err != nil {
		return err
	}
	access, err := s.Stacks.Access(ctx, tx, stack)
	if err != nil {
		return err
	}
	if access, err = s.Catalog.Reach(ctx, tx, access, *d.inputs); err != nil {
		return err
	}
	return s.holdDefinitions(ctx, tx, stack, *d.inputs, access)
}
