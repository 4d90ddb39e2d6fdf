package orders

import (
	"context"
	"fmt"

	"cmpd/internal/impact"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// AddImpact gives an order the impact that the caller may see, in place of any that it has.
func (s *Service) AddImpact(ctx context.Context, db postgres.DB, caller auth.Caller, order *Order) error {
	found, err := s.Plans.Impact(ctx, db, order.ID)
	if err != nil || found == nil {
		return err
	}
	order.Seen, err = found.SeenBy(ctx, db, caller)
	return err
}

// addGrowths gives an order a new PlanID each time that its impact has outgrown an approval, so that a decision on the
// smaller one is refused.
func (s *Service) addGrowths(ctx context.Context, db postgres.DB, order *Order) error {
	if len(order.Approvals) == 0 {
		return nil
	}
	found, err := s.Plans.Impact(ctx, db, order.ID)
	if found != nil && found.Growths > 0 {
		order.PlanID = s.States.Digest(fmt.Sprint(order.PlanID, " ", found.Growths))
	}
	return err
}

// ImpactOfDestroy gives what depends, outside a stack, on any of its resources. It makes no plan.
func (s *Service) ImpactOfDestroy(ctx context.Context, caller auth.Caller, idOrName string) (impact.Seen, error) {
	stack, err := stacks.Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return impact.Seen{}, err
	}
	found, err := impact.OfDestroy(ctx, s.Pool, impact.Stack{ID: stack.ID, Outputs: stack.Outputs})
	if err != nil {
		return impact.Seen{}, err
	}
	return found.SeenBy(ctx, s.Pool, caller)
}

// countImpact gives a line for a notification, or nothing. It names nothing, since cmpd can't tell who reads that.
func (s *Service) countImpact(ctx context.Context, db postgres.DB, order *Order) (string, error) {
	found, err := s.Plans.Impact(ctx, db, order.ID)
	if err != nil || found == nil || len(found.Items) == 0 {
		return "", err
	}
	return fmt.Sprintf("%s To see what: cmpd get impact %d\n", found.Counted().ImpactSummary(), order.Number), nil
}
