package orders

import (
	"context"
	"fmt"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// EnginePlan gives an order's plan as its engine writes it in JSON, secrets and all. With no step named, it is that of
// the first step which made one.
func (s *Service) EnginePlan(ctx context.Context, caller auth.Caller, idOrNumber, step string) ([]byte, error) {
	order, err := Find(ctx, s.Pool, caller, idOrNumber)
	if err != nil {
		return nil, err
	}
	stack, err := stacks.Get(ctx, s.Pool, order.StackID)
	if err != nil {
		return nil, err
	}
	if stack.RequireStateReader(caller) != nil {
		return nil, caller.RequireTo(auth.OperateAll, "read an engine's own plan, which holds the state")
	}
	data, err := s.Plans.JSON(ctx, s.Pool, order.ID, step)
	switch {
	case err != nil:
		return nil, err
	case data != nil:
		target := fmt.Sprintf("stack %s, order %s", order.Stack, order.ID)
		return data, audit.Record(ctx, s.Pool, caller, "read plan", target)
	case order.PlanRemovedAt != nil:
		return nil, fault.New(fault.NotFound, "the plan of order %d was removed for its age", order.Number)
	case step != "":
		return nil, fault.New(fault.NotFound, "order %d has no plan of a step %q", order.Number, step)
	}
	return nil, fault.New(fault.NotFound, "order %d has made no plan. One that nothing has to see is applied at once",
		order.Number)
}
