package stacks

import (
	"context"

	"cmpd/internal/costs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// addCosts says what each live stack costs, if there is a price list.
func (s *Service) addCosts(ctx context.Context, caller auth.Caller, ids []string, stacks []*Stack) error {
	sums, currency, err := s.Costs.OfStacks(ctx, s.Pool, ids)
	for _, stack := range stacks {
		if sum := sums[stack.ID]; currency != "" && stack.CanBeReadBy(caller) {
			stack.MonthlyCost, stack.Currency, stack.Unpriced = &sum.Monthly, currency, sum.Unpriced
		}
	}
	return err
}

// CostLines says what each of a stack's CIs costs.
func (s *Service) CostLines(ctx context.Context, caller auth.Caller, idOrName string) ([]costs.Line, error) {
	stack, err := Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	} else if !stack.CanBeReadBy(caller) {
		return nil, fault.New(fault.Forbidden, "you may see only the orders of the stack %s that ask you", stack.Name)
	}
	return s.Costs.Lines(ctx, stack.ID)
}
