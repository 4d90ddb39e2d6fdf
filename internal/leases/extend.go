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
		if err := stack.CheckAlone("it has the lease of that", "extend"); err != nil {
			return "", err
		}
		if ending, err := selectIsBeingDestroyed(ctx, tx, stack.ID); err != nil {
			return "", fmt.Errorf("reading the stack's orders: %w", err)
		} else if ending {
			return "", fault.New(fault.Conflict, "the stack %s is being destroyed", stack.Name)
		}
		terms, err := s.termsOf(ctx, tx, stack)
		if err != nil {
			return "", err
		}
		lease := Lease{Of: "the stack " + stack.Name, Terms: terms, StartedAt: stack.LeasedAt,
			ExpiresAt: stack.LeaseExpiresAt}
		until, err := lease.Extended(caller, request)
		if err != nil {
			return "", err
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

// Lease is that of a stack or an environment.
type Lease struct {
	// Of names it in a sentence.
	Of    string
	Terms catalog.Lease
	// StartedAt is nil until its first order has ended. ExpiresAt is nil for as long as it has no end.
	StartedAt, ExpiresAt *time.Time
}

// Extended gives the end that a request asks for, if the caller may have it.
func (l Lease) Extended(caller auth.Caller, request Extension) (time.Time, error) {
	if l.StartedAt == nil {
		return time.Time{}, fault.New(fault.Conflict, "the lease of %s starts when its first order has ended", l.Of)
	}
	until, err := request.end(l)
	switch latest := l.StartedAt.Add(l.Terms.Max.Value()); {
	case err != nil:
		return until, err
	case until.After(time.Now().AddDate(20, 0, 0)):
		return until, fault.At("until", "a lease ends within 20 years")
	case l.Terms.Max != "" && until.After(latest) && !caller.Can(auth.OperateAll):
		return until, fault.At(request.field(), "%s lives for %s at most, which is until %s",
			l.Of, l.Terms.Max, written(latest))
	}
	return until, nil
}

func (e Extension) field() string {
	if e.Until == "" {
		return "by"
	}
	return "until"
}

func (e Extension) end(lease Lease) (until time.Time, err error) {
	by := cmp.Or(e.By, lease.Terms.Default, lease.Terms.Max)
	switch {
	case e.Until != "" && e.By != "", e.Until == "" && by == "":
		return until, fault.At("by", "give either by or until")
	case e.Until == "" && lease.ExpiresAt == nil:
		return until, fault.At("by", "%s has no lease; until gives it one", lease.Of)
	case e.Until == "" && lease.ExpiresAt.Before(time.Now()):
		return time.Now().Add(by.Value()), nil
	case e.Until == "":
		return lease.ExpiresAt.Add(by.Value()), nil
	}
	if until, err = time.Parse(time.RFC3339, e.Until); err != nil {
		until, err = time.Parse(time.DateOnly, e.Until)
	}
	if err != nil || until.Before(time.Now()) {
		return until, fault.At("until", "this must be in the future, as 2030-01-31 or 2030-01-31T18:00:00Z")
	}
	return until, nil
}
