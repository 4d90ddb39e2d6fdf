package trials

import (
	"context"
	"fmt"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"
	"cmpd/internal/stacks"
)

// PastVerdict is what a policy would have said of one order.
type PastVerdict struct {
	Order     string    `json:"order"`
	Number    int64     `json:"number"`
	Stack     string    `json:"stack"`
	Operation string    `json:"operation"`
	Requester string    `json:"requester"`
	CreatedAt time.Time `json:"created_at"`
	Note      string    `json:"note,omitempty" doc:"What Rego was given, if that was not the plan of a real order."`
	policy.Verdict
}

// TryPolicy runs a policy, switched on or not, on a page of past orders, newest first, and changes nothing.
// It leaves out those that it does not cover.
func (s *Service) TryPolicy(
	ctx context.Context, caller auth.Caller, name string, page postgres.Page,
) (list postgres.List[PastVerdict], err error) {
	if err := caller.Require(auth.Administer); err != nil {
		return list, err
	}
	p, err := s.Policies.Policies.Get(ctx, s.Pool, name)
	if err != nil {
		return list, err
	}
	// Most orders are applied without a plan, so those of previews are often the only real ones that Rego can read.
	past, err := orders.WithInputs(ctx, s.Pool, p.IsRego() && p.Stage == policy.PlanStage, page)
	if err != nil {
		return list, err
	}
	list = postgres.List[PastVerdict]{Items: []PastVerdict{}, Next: past.Next}
	for _, order := range past.Items {
		verdict, err := s.judgeAgain(ctx, p, order)
		if err != nil {
			return list, fmt.Errorf("judging order %d: %w", order.Number, err)
		} else if verdict != nil {
			list.Items = append(list.Items, *verdict)
		}
	}
	return list, nil
}

// judgeAgain gives nil for an order that the policy would not have seen.
func (s *Service) judgeAgain(ctx context.Context, p *policy.Policy, order *orders.Order) (*PastVerdict, error) {
	review, err := s.reviewOf(ctx, order)
	if err != nil || !review.IsCoveredBy(p) {
		return nil, err
	}
	past := &PastVerdict{
		Order: order.ID, Number: order.Number, Stack: order.Stack, Operation: order.Operation,
		Requester: order.Requester, CreatedAt: order.CreatedAt,
	}
	var plan *driver.Plan
	if p.Stage == policy.PlanStage {
		if plan, past.Note, err = s.pastPlan(ctx, order, p); err != nil || plan == nil {
			return nil, err
		}
		review.Redactor.Add(plan.Secrets)
		if review.Impact, err = s.pastImpact(ctx, order, plan); err != nil {
			return nil, err
		}
	}
	judge := s.Policies.NewJudge(s.Pool, order.Requester, review.Log)
	defer judge.Close()
	if past.Verdict, err = review.Ask(ctx, judge, p, plan); err != nil {
		return nil, err
	}
	past.Values, _ = review.Redactor.Value(past.Values).(map[string]any)
	return past, nil
}

func (s *Service) reviewOf(ctx context.Context, order *orders.Order) (*orders.Review, error) {
	stack, err := stacks.Get(ctx, s.Pool, order.StackID)
	if err != nil {
		return nil, err
	}
	task, inputs, err := s.Orders.Stored(ctx, s.Pool, order.ID)
	if err != nil {
		return nil, err
	}
	requester, err := s.Orders.Requester(ctx, s.Pool, order)
	if err != nil {
		return nil, err
	}
	review := s.Orders.NewReview(s.Pool, stack, task, requester)
	review.Inputs = inputs
	// Its account or block may be gone, and the policy then lacks only the operation's own parameters.
	if access, err := s.Stacks.Access(ctx, s.Pool, stack); err == nil {
		_, review.Steps, _ = s.Orders.Steps(ctx, s.Pool, access, task)
	}
	return review, s.States.RecallSecrets(ctx, s.Pool, stack.ID, review.Redactor)
}
