package runner

import (
	"context"
	"fmt"

	"cmpd/internal/blocks"
	"cmpd/internal/costs"
	"cmpd/internal/driver"
)

// price gives a plan its cost by today's prices, also one that was saved with yesterday's.
func (g *gate) price(ctx context.Context, plan *driver.Plan) (err error) {
	plan.Cost, g.estimate = nil, nil
	proposal := costs.Proposal{StackID: g.order.StackID, Place: g.place, Plan: plan}
	switch g.order.Operation {
	case blocks.CheckDrift:
		return nil
	case blocks.ImportStack:
		snapshot, err := g.importedState(ctx)
		if err != nil {
			return err
		}
		for _, resource := range snapshot.Resources {
			resource.Address = g.redactor.Text(resource.Address)
			proposal.Existing = append(proposal.Existing, resource)
		}
	}
	if g.estimate, err = g.Costs.Estimate(ctx, g.Pool, proposal); err != nil {
		return fmt.Errorf("pricing the plan: %w", err)
	} else if g.estimate != nil {
		plan.Cost = &g.estimate.Cost
	}
	return nil
}

// importedState reads the state that an import brings, which becomes the stack's only once the plan has passed.
func (g *gate) importedState(ctx context.Context) (*driver.Snapshot, error) {
	if g.task.State == "" {
		return g.States.Snapshot(ctx, g.Pool, g.order.Point())
	}
	return g.States.Drivers.Inspect(g.order.Point().Engine, []byte(g.task.State))
}
