package stacks

import (
	"cmp"
	"context"
	"time"

	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
)

// PastVerdict is what a policy would have said of one order.
type PastVerdict struct {
	Order     string    `json:"order"`
	Number    int64     `json:"number"`
	Stack     string    `json:"stack"`
	Operation string    `json:"operation"`
	Requester string    `json:"requester"`
	CreatedAt time.Time `json:"created_at"`
	policy.Verdict
}

// TryPolicy runs a policy, switched on or not, on a page of past orders, newest first, and changes nothing. It leaves out those that it does not cover.
func (s *Service) TryPolicy(ctx context.Context, caller auth.Caller, name string, page postgres.Page) (list postgres.List[PastVerdict], err error) {
	if err := caller.Require(auth.Administer); err != nil {
		return list, err
	}
	p, err := s.Policies.Policies.Get(ctx, s.Pool, name)
	if err != nil {
		return list, err
	}
	var filter postgres.Filter
	filter.Add("NOT o.read_only AND o.sealed_inputs IS NOT NULL")
	clauses, err := filter.Paged(page, "o.id", true)
	if err != nil {
		return list, err
	}
	orders, err := selectOrders(ctx, s.Pool, clauses, filter.Args...)
	part := postgres.Cut(page, orders, func(o *Order) string { return o.ID })
	list = postgres.List[PastVerdict]{Items: []PastVerdict{}, Next: part.Next}
	for _, order := range part.Items {
		verdict, err := s.judgeAgain(ctx, p, order)
		if err != nil {
			return list, err
		} else if verdict != nil {
			list.Items = append(list.Items, PastVerdict{order.ID, order.Number, order.Stack, order.Operation, order.Requester, order.CreatedAt, *verdict})
		}
	}
	return list, err
}

// judgeAgain gives nil for an order that the policy would not have seen.
func (s *Service) judgeAgain(ctx context.Context, p *policy.Policy, order *Order) (*policy.Verdict, error) {
	h := hearing{Service: s, db: s.Pool, redactor: &seal.Redactor{}, log: func(string) {}}
	var errStack, errStored, err error
	h.stack, errStack = findStack(ctx, s.Pool, order.StackID)
	h.task, h.inputs, errStored = s.stored(ctx, s.Pool, order.ID)
	h.requester, err = s.requester(ctx, s.Pool, order.Requester)
	if err = cmp.Or(errStack, errStored, err, s.recallSecrets(ctx, order.StackID, h.redactor)); err != nil {
		return nil, err
	}
	// Its block may be gone, and the policy then lacks only the operation's own parameters.
	if access, err := s.access(ctx, s.Pool, h.stack); err == nil {
		_, h.plan, _ = s.steps(ctx, s.Pool, access, h.task)
	}
	if !p.Covers(h.heading()) || !isJudged(order.Operation) || p.Action == policy.Set && !h.takesValues() {
		return nil, nil
	}
	var review *tfplan.Plan
	if p.Stage == policy.PlanStage {
		if review, err = s.pastPlan(ctx, order); review == nil {
			return nil, err
		}
	}
	judge := s.Policies.NewJudge(s.Pool, order.Requester, h.log)
	defer judge.Close()
	verdict, err := h.ask(ctx, judge, p, review)
	verdict.Values, _ = h.redactor.Value(verdict.Values).(map[string]any)
	return &verdict, err
}

// pastPlan gives an order's plan or, where it applied without one, what it changed in the state.
func (s *Service) pastPlan(ctx context.Context, order *Order) (*tfplan.Plan, error) {
	plans, err := s.plans(ctx, s.Pool, order.ID)
	switch {
	case err != nil || operationNamed(order.Operation).narrow:
		return nil, err
	case len(plans) > 0:
		return &plans[0].Bare, nil
	case !order.hadEffect:
		return nil, nil
	}
	before, errBefore := s.parsedState(ctx, s.Pool, order.StackID, order.fence-1)
	after, err := s.parsedState(ctx, s.Pool, order.StackID, order.fence)
	if err = cmp.Or(errBefore, err); err != nil {
		return nil, err
	}
	return new(tfplan.Between(before, after, nil)), nil
}
