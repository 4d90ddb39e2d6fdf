package runner

import (
	"context"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/impact"
	"cmpd/internal/orders/plans"
	"cmpd/internal/stacks"
)

// findImpact works out that of a passing plan, anew each time that it passes. It reports whether more is affected than
// when the step's plan last passed, which is what its approvers have seen.
func (g *gate) findImpact(ctx context.Context, step string, plan *driver.Plan) (hasGrown bool, err error) {
	if g.order.Operation == blocks.CheckDrift {
		return false, nil
	}
	stack, err := stacks.Get(ctx, g.Pool, g.order.StackID)
	if err != nil {
		return false, err
	}
	found, err := impact.OfPlan(ctx, g.Pool, impact.Stack{ID: stack.ID, Outputs: stack.Outputs}, plan.Shown)
	if err != nil {
		return false, err
	}
	earlier, err := g.Plans.ImpactOfStep(ctx, g.Pool, g.order.ID, step)
	if err != nil {
		return false, err
	}
	if earlier != nil {
		if found.Growths, hasGrown = earlier.Growths, !earlier.Covers(found); hasGrown {
			found.Growths++
		}
	}
	g.review.Impact = &found
	return hasGrown, nil
}

// noteUnplannedDestroy stores the impact of a destroy that no plan will show.
func (g *gate) noteUnplannedDestroy(ctx context.Context, stack *stacks.Stack) error {
	if g.order.Operation != blocks.DeleteStack || g.isNeeded() || g.order.HadEffect {
		return nil
	}
	found, err := impact.OfDestroy(ctx, g.Pool, impact.Stack{ID: stack.ID, Outputs: stack.Outputs})
	if err != nil {
		return err
	}
	return g.Plans.SaveImpact(ctx, g.Pool, g.order.ID, plans.OrderStage, found)
}
