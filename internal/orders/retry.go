package orders

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// Retry orders the same again, with today's scripts and credentials,
// from the first step or processor that did not finish.
func (s *Service) Retry(ctx context.Context, by Submission, idOrNumber string) (*Order, error) {
	return s.submit(ctx, by, "retry "+idOrNumber, func(tx pgx.Tx) (draft, error) {
		order, stack, err := holdToOperate(ctx, tx, by.Caller, idOrNumber)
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
		// Once a part of a preview's plan has been applied, only a new plan can do the rest.
		if order.HadEffect {
			d.task.FromPreview = ""
		}
		// A look at the stack is a look at it as it is today.
		if order.ReadOnly() && !TraitsOf(order.Operation).First {
			d.inputs = nil
		}
		return d, s.reviveIfEnded(ctx, tx, by.Caller, d)
	})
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
func (s *Service) reviveIfEnded(ctx context.Context, tx pgx.Tx, caller auth.Caller, d draft) error {
	stack := d.stack
	switch first := TraitsOf(d.task.Operation).First; {
	case stack.EndedAt == nil, first && d.task.Preview:
		return nil
	case !first:
		return stack.CheckLive()
	}
	if err := s.checkStillGranted(ctx, tx, caller, stack, *d.inputs); err != nil {
		return err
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

// checkStillGranted keeps an old preview, or a failed first order, from outliving the grants that it was placed under.
func (s *Service) checkStillGranted(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *stacks.Stack, inputs catalog.Inputs,
) error {
	item, err := s.Catalog.Items.Get(ctx, tx, stack.Item)
	if fault.CodeOf(err) == fault.NotFound {
		return fault.New(fault.Conflict, "the item %s is gone", stack.Item)
	} else if err != nil {
		return err
	}
	granted := caller.IsGranted(item.Groups)
	places := append(slices.Collect(maps.Values(inputs.Providers)), catalog.Placement{Account: stack.Account})
	for _, place := range places {
		account, err := s.Creds.Accounts.Get(ctx, tx, place.Account)
		if fault.CodeOf(err) == fault.NotFound {
			return fault.New(fault.Conflict, "the account %s is gone", place.Account)
		} else if err != nil {
			return err
		}
		granted = granted && caller.IsGranted(account.Groups)
	}
	if !granted {
		return fault.New(fault.Forbidden, "the item or an account of this order is not granted to you")
	}
	return nil
}
