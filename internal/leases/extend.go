package leases

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// Extension moves the end of a lease.
type Extension struct {
	By    defs.Duration `json:"by,omitempty" doc:"Such as 2d. Left out with until, the item's default."`
	Until string        `json:"until,omitempty" doc:"A time such as 2030-01-31T18:00:00Z, or a date."`
}

// Extend moves the end of a stack's lease. Only an operator can take it past the item's longest.
func (s *Service) Extend(
	ctx context.Context, caller auth.Caller, idOrName string, request Extension,
) (*stacks.Stack, error) {
	return s.Stacks.Edit(ctx, caller, idOrName, func(tx pgx.Tx, stack *stacks.Stack) (string, error) {
		if stack.LeasedAt == nil {
			return "", fault.New(fault.Conflict, "the lease of %s starts when its first order has ended", stack.Name)
		}
		if ending, err := selectIsBeingDestroyed(ctx, tx, stack.ID); err != nil {
			return "", fmt.Errorf("reading the stack's orders: %w", err)
		} else if ending {
			return "", fault.New(fault.Conflict, "the stack %s is being destroyed", stack.Name)
		}
		lease, err := s.termsOf(ctx, tx, stack)
		if err != nil {
			return "", err
		}
		until, err := request.end(stack, lease)
		if err != nil {
			return "", err
		}
		switch latest := stack.LeasedAt.Add(lease.Max.Value()); {
		case until.After(time.Now().AddDate(20, 0, 0)):
			return "", fault.At("until", "a lease ends within 20 years")
		case lease.Max != "" && until.After(latest) && !caller.Can(auth.OperateAll):
			return "", fault.At(request.field(), "a stack of this item lives for %s at most, which is until %s",
				lease.Max, written(latest))
		}
		if err := moveEnd(ctx, tx, stack.ID, until); err != nil {
			return "", fmt.Errorf("storing the lease: %w", err)
		}
		return "lease until " + written(until), nil
	})
}

// termsOf gives what the stack's item says of leases: today or, if it is gone, when it was last seen.
func (s *Service) termsOf(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) (catalog.Lease, error) {
	item, err := s.Catalog.Items.Get(ctx, tx, stack.Item)
	if err == nil {
		return item.Lease, nil
	} else if fault.CodeOf(err) != fault.NotFound {
		return catalog.Lease{}, err
	}
	inputs, err := s.Stacks.Inputs(ctx, tx, stack, 0)
	if err != nil {
		return catalog.Lease{}, err
	}
	return inputs.Item.Lease, nil
}

func (e Extension) field() string {
	if e.Until == "" {
		return "by"
	}
	return "until"
}

func (e Extension) end(stack *stacks.Stack, lease catalog.Lease) (until time.Time, err error) {
	by := cmp.Or(e.By, lease.Default, lease.Max)
	switch {
	case e.Until != "" && e.By != "", e.Until == "" && by == "":
		return until, fault.At("by", "give either by or until")
	case e.Until == "" && stack.LeaseExpiresAt == nil:
		return until, fault.At("by", "the stack %s has no lease; until gives it one", stack.Name)
	case e.Until == "" && stack.LeaseExpiresAt.Before(time.Now()):
		return time.Now().Add(by.Value()), nil
	case e.Until == "":
		return stack.LeaseExpiresAt.Add(by.Value()), nil
	}
	if until, err = time.Parse(time.RFC3339, e.Until); err != nil {
		until, err = time.Parse(time.DateOnly, e.Until)
	}
	if err != nil || until.Before(time.Now()) {
		return until, fault.At("until", "this must be in the future, as 2030-01-31 or 2030-01-31T18:00:00Z")
	}
	return until, nil
}
