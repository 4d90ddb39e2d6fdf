package stacks

import (
	"context"
	"maps"
	"slices"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"

	"github.com/jackc/pgx/v5"
)

// Retry orders the same again, with today's scripts and credentials, from the first step or processor that did not finish.
func (s *Service) Retry(ctx context.Context, by Submission, idOrNumber string) (*Order, error) {
	return s.submit(ctx, by, "retry "+idOrNumber, func(tx pgx.Tx) (draft, error) {
		order, stack, err := operatedOrder(ctx, tx, by.Caller, idOrNumber)
		if err != nil {
			return draft{}, err
		}
		if err := checkRetry(ctx, tx, order); err != nil {
			return draft{}, err
		}
		d := draft{stack: stack, retryOf: &order.ID, partial: order.partial}
		if d.task, d.inputs, err = s.stored(ctx, tx, order.ID); err != nil {
			return d, err
		}
		// Once a part of a preview's plan has been applied, only a new plan can do the rest.
		if order.hadEffect {
			d.task.FromPreview = ""
		}
		// A look at the stack is a look at it as it is today.
		if order.readOnly() && !operationNamed(order.Operation).opens {
			d.inputs = nil
		}
		return d, s.reviveIfEnded(ctx, tx, by.Caller, d)
	})
}

func checkRetry(ctx context.Context, tx pgx.Tx, order *Order) error {
	if order.FinishedAt == nil || order.Status == Succeeded {
		return fault.New(fault.Conflict, "order %d is %s: only one that failed, was cancelled or was interrupted can be retried", order.Number, order.Status)
	}
	later, err := laterChange(ctx, tx, order, operationNamed(order.Operation).mends)
	if later != nil {
		err = fault.New(fault.Conflict, "order %d can't be retried: order %d came after it on the stack %s", order.Number, later.Number, order.Stack)
	}
	return err
}

// reviveIfEnded takes up a stack again whose first order was a preview, or ended before it had any effect.
func (s *Service) reviveIfEnded(ctx context.Context, tx pgx.Tx, caller auth.Caller, d draft) error {
	stack := d.stack
	switch opens := operationNamed(d.task.Operation).opens; {
	case stack.EndedAt == nil, opens && d.task.Preview:
		return nil
	case !opens:
		return stack.hasEnded()
	}
	inputs := *d.inputs
	if err := s.checkStillGranted(ctx, tx, caller, stack, inputs); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `UPDATE stacks SET ended_at = NULL, draft = false WHERE id = $1`, stack.ID); err != nil {
		return nameTaken(stack, err)
	}
	stack.EndedAt = nil
	access, err := s.access(ctx, tx, stack)
	if err == nil {
		access, err = s.Catalog.Reach(ctx, tx, access, inputs)
	}
	if err != nil {
		return err
	}
	return s.holdDefinitions(ctx, tx, stack, inputs, access)
}

// checkStillGranted keeps an old preview, or a failed first order, from outliving the grants that it was placed under.
func (s *Service) checkStillGranted(ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *Stack, inputs catalog.Inputs) error {
	item, err := s.Catalog.Items.Get(ctx, tx, stack.Item)
	if fault.CodeOf(err) == fault.NotFound {
		return fault.New(fault.Conflict, "the item %s is gone", stack.Item)
	} else if err != nil {
		return err
	}
	granted := caller.IsGranted(item.Groups)
	for _, place := range append(slices.Collect(maps.Values(inputs.Providers)), catalog.Placement{Account: stack.Account}) {
		account, err := s.Creds.Accounts.Get(ctx, tx, place.Account)
		if err != nil {
			return fault.New(fault.Conflict, "the account %s is gone", place.Account)
		}
		granted = granted && caller.IsGranted(account.Groups)
	}
	if !granted {
		return fault.New(fault.Forbidden, "the item or an account of this order is not granted to you")
	}
	return nil
}
