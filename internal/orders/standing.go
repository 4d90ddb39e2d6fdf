package orders

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/platform/auth"
	"cmpd/internal/stacks"
)

// Standing is the orders that explain how a stack stands.
type Standing struct {
	// Current is the order that is changing the stack, or is the next to; nil if there is none.
	Current *Order
	// Failures have put the stack in error since it was last applied in whole. The newest is first.
	Failures []*Order
	// FailedCheck is its last drift check, if that did not succeed.
	FailedCheck *Order
}

// StandingOf finds those of a stack's orders, among the ones that the caller may see.
func (s *Service) StandingOf(ctx context.Context, caller auth.Caller, stack *stacks.Stack) (Standing, error) {
	current, err := selectCurrent(ctx, s.Pool, caller, stack.ID)
	if err != nil {
		return Standing{}, fmt.Errorf("looking for the stack's current order: %w", err)
	}
	standing := Standing{Current: current}
	check, err := selectLastCheck(ctx, s.Pool, caller, stack.ID)
	if err != nil {
		return standing, fmt.Errorf("looking for the stack's last drift check: %w", err)
	}
	if check != nil && check.Status != Succeeded && stack.EndedAt == nil {
		standing.FailedCheck = check
	}
	if stack.Status != stacks.Error {
		return standing, nil
	}
	recent, err := selectRecentEffects(ctx, s.Pool, caller, stack.ID)
	if err != nil {
		return standing, fmt.Errorf("looking for the stack's failures: %w", err)
	}
	for _, order := range recent {
		if order.Status != Succeeded {
			standing.Failures = append(standing.Failures, order)
		} else if order.stackStatusAfter(stacks.Error) != stacks.Error {
			break
		}
	}
	return standing, nil
}

// Addresses lists, sorted, those in a stack's state, for an operator to choose from.
func (s *Service) Addresses(ctx context.Context, caller auth.Caller, stack *stacks.Stack) ([]string, error) {
	if err := caller.RequireTo(auth.OperateAll, "list the addresses in a stack's state"); err != nil {
		return nil, err
	}
	addresses, err := s.heldAddresses(ctx, s.Pool, stack)
	if err != nil {
		return nil, err
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), nil
}
