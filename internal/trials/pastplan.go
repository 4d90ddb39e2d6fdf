package trials

import (
	"context"

	"cmpd/internal/cmdb"
	"cmpd/internal/costs"
	"cmpd/internal/driver"
	"cmpd/internal/impact"
	"cmpd/internal/orders"
	"cmpd/internal/policy"
	"cmpd/internal/stacks"
)

// The notes on what Rego was given.
const (
	ofPreview    = "A preview."
	rebuiltInput = "No plan is kept, so input was rebuilt from the state."
	emptyInput   = "No plan is kept, so input was empty."
)

// pastPlan gives an order's plan or, where it applied without one, what it changed in the state; nil if it did neither.
// The note says what that means for the policy.
func (s *Service) pastPlan(
	ctx context.Context, order *orders.Order, p *policy.Policy,
) (plan *driver.Plan, note string, err error) {
	if orders.TraitsOf(order.Operation).Narrow {
		return nil, "", nil
	}
	if plan, err = s.Plans.First(ctx, s.Pool, order.ID, p.IsRego()); plan != nil && order.Preview {
		return plan, ofPreview, err
	} else if plan != nil || err != nil || !order.HadEffect {
		return plan, "", err
	}
	point := order.Point()
	before, err := s.States.Snapshot(ctx, s.Pool, point.Before())
	if err != nil {
		return nil, "", err
	}
	after, err := s.States.Snapshot(ctx, s.Pool, point)
	if err != nil {
		return nil, "", err
	}
	plan = &driver.Plan{
		Deployment: driver.Deployment{Engine: point.Engine}, Judged: driver.Between(before, after, nil),
		Secrets: []any{before.Secrets, after.Secrets},
	}
	if plan.Cost, err = s.pastCost(ctx, order, before, plan); err != nil {
		return nil, "", err
	}
	if !p.IsRego() {
		return plan, "", nil
	}
	engine, err := s.Drivers.For(point.Engine)
	if rebuilder, can := engine.(driver.PlanRebuilder); can {
		plan.JSON, err = rebuilder.RebuildPlan(before, after)
		return plan, rebuiltInput, err
	}
	plan.JSON = []byte("{}")
	return plan, emptyInput, err
}

// pastCost prices what an order did without a plan, by today's prices; nil if there are none.
func (s *Service) pastCost(
	ctx context.Context, order *orders.Order, before *driver.Snapshot, plan *driver.Plan,
) (*driver.Cost, error) {
	stack, err := stacks.Get(ctx, s.Pool, order.StackID)
	if err != nil {
		return nil, err
	}
	estimate, err := s.Costs.Estimate(ctx, s.Pool,
		costs.Proposal{Place: cmdb.Place{Location: stack.Location}, Existing: before.Held(), Plan: plan})
	if estimate == nil {
		return nil, err
	}
	return &estimate.Cost, nil
}

// pastImpact gives the impact that was found at the time or, for want of that, what depends today on what went then.
func (s *Service) pastImpact(ctx context.Context, order *orders.Order, plan *driver.Plan) (*impact.Impact, error) {
	if stored, err := s.Plans.Impact(ctx, s.Pool, order.ID); stored != nil || err != nil {
		return stored, err
	}
	found, err := impact.OfPast(ctx, s.Pool, order.StackID, plan.Judged)
	return &found, err
}
