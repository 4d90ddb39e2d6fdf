package orders

import (
	"context"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// CountAwaiting gives the number of orders that the caller may approve or reject now.
func (s *Service) CountAwaiting(ctx context.Context, caller auth.Caller) (int, error) {
	count, err := countAwaiting(ctx, s.Pool, caller)
	return count, fault.Wrap(err, "counting the orders that await approval")
}

// Obstacle says why an order that awaits approval would fail as soon as it went on: its requester is disabled, say, or
// may not order it any more. It is empty if nothing stands in the way.
func (s *Service) Obstacle(ctx context.Context, db postgres.DB, order *Order) (string, error) {
	// One that has changed something already is let finish.
	if order.HadEffect {
		return "", nil
	}
	err := s.recheckWaiting(ctx, db, order)
	if fault.CodeOf(err) == fault.Internal {
		return "", err
	}
	return err.Error(), nil
}

// recheckWaiting makes the checks that a worker makes before it goes on with an order.
func (s *Service) recheckWaiting(ctx context.Context, db postgres.DB, order *Order) error {
	requester, err := s.CheckRequester(ctx, db, order)
	if err != nil {
		return err
	}
	stack, err := stacks.Get(ctx, db, order.StackID)
	if err != nil {
		return err
	}
	task, inputs, err := s.Stored(ctx, db, order.ID)
	if err != nil {
		return err
	}
	if s.Permit(ctx, db, requester, stack, task) != nil {
		return fault.New(fault.Conflict, "%s has lost the role or the group that this order needs", order.Requester)
	}
	if inputs == nil {
		return nil
	}
	checked, err := s.Recheck(ctx, db, requester, stack, task, inputs)
	if err == nil && jsonval.Text(checked.Values) != jsonval.Text(inputs.Values) {
		return fault.New(fault.Conflict, "the item %s has fixed other values while the order waited", stack.Item)
	}
	return err
}

// checkApprovable refuses to approve an order only for it to fail.
func (s *Service) checkApprovable(ctx context.Context, db postgres.DB, order *Order) error {
	obstacle, err := s.Obstacle(ctx, db, order)
	if err != nil || obstacle == "" {
		return err
	}
	return fault.New(fault.Conflict, "order %d can only be rejected, since it would fail: %s", order.Number, obstacle)
}
