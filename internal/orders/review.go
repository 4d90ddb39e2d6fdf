package orders

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/impact"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/stacks"
)

// Review puts one order before the policies.
type Review struct {
	// Inputs must be set. Policies that set values change them.
	Inputs *catalog.Inputs
	// Steps is nil for an order that has none.
	Steps *blocks.Sequence
	// Impact is that of the plan which is judged.
	Impact *impact.Impact
	// Redactor learns the order's secrets. Log takes what the policies print.
	Redactor *seal.Redactor
	Log      func(line string)

	catalog   *catalog.Service
	policies  *policy.Service
	db        postgres.DB
	stack     *stacks.Stack
	task      Task
	requester auth.Caller
}

// NewReview makes a review that logs nothing.
func (s *Service) NewReview(db postgres.DB, stack *stacks.Stack, task Task, requester auth.Caller) *Review {
	return &Review{
		Redactor: &seal.Redactor{}, Log: func(string) {},
		catalog: s.Catalog, policies: s.Policies, db: db, stack: stack, task: task, requester: requester,
	}
}

// Requester gives whoever placed an order, as they are today. One who is gone or disabled has only a name.
func (s *Service) Requester(ctx context.Context, db postgres.DB, order *Order) (auth.Caller, error) {
	if order.isByServer() {
		return auth.Server, nil
	}
	caller, err := s.Users.Caller(ctx, db, order.Requester)
	if fault.CodeOf(err) == fault.Unauthenticated {
		return auth.Caller{Name: order.Requester}, nil
	}
	return caller, err
}

// CheckRequester keeps an order from starting once whoever placed it is disabled. It gives them as they are today.
func (s *Service) CheckRequester(ctx context.Context, db postgres.DB, order *Order) (auth.Caller, error) {
	if order.isByServer() || order.HadEffect {
		return s.Requester(ctx, db, order)
	}
	return s.Users.Caller(ctx, db, order.Requester)
}

// heading is the order without its parameters, which is enough to tell which policies cover it.
func (r *Review) heading() policy.Subject {
	stack := r.stack
	subject := policy.Subject{
		Operation: r.task.Operation, Item: stack.Item, Stack: stack.Name, Owner: stack.Owner, Group: stack.Group,
		Account: stack.Account, Location: stack.Location,
		Accounts: []string{stack.Account}, Requester: r.requester.Name, Comment: r.task.Comment,
		Roles: append([]string{}, r.requester.Roles...), Groups: append([]string{}, r.requester.Groups...),
		Applies: IsFurther(r.task.Operation) && r.Steps != nil && r.Steps.Stateful(),
	}
	if r.task.movesItem(stack) {
		subject.Item, subject.FromItem = r.task.Item, stack.Item
	}
	for _, name := range defs.Keys(r.Inputs.Providers) {
		subject.Accounts = append(subject.Accounts, r.Inputs.Providers[name].Account)
	}
	return subject
}

func (r *Review) subject(ctx context.Context) (policy.Subject, error) {
	subject := r.heading()
	template, err := r.catalog.Template(ctx, r.db, *r.Inputs)
	if err != nil {
		return subject, err
	}
	subject.Impact = r.Impact
	subject.Parameters = map[string]any{}
	for _, variable := range template.Variables {
		value, isSet := r.Inputs.Values[variable.Name]
		if !isSet {
			value = variable.Default
		}
		if variable.Sensitive && value != nil {
			value = seal.Mask
		}
		subject.Parameters[variable.Name] = value
	}
	arguments, _ := r.task.Arguments(r.Steps, r.Redactor) // the order's start reports what is wrong with them
	for name, value := range arguments {
		if seal.HasSecret(value) {
			value = seal.Mask
		}
		subject.Parameters[name] = value
	}
	// This teaches the redactor the secrets, which a policy's message might repeat.
	_, err = r.catalog.Values(ctx, r.db, *r.Inputs, r.Redactor)
	return subject, err
}

// JudgesPlan reports whether any policy or check has to see the order's plan.
func (r *Review) JudgesPlan(ctx context.Context) (bool, error) {
	policies, err := r.policies.For(ctx, r.db, policy.PlanStage, r.heading())
	if err != nil || len(policies) > 0 {
		return true, err
	}
	all, err := r.checks(ctx)
	return len(all) > 0, err
}

// IsCoveredBy reports whether a policy would be asked about the order, if it is switched on.
func (r *Review) IsCoveredBy(p *policy.Policy) bool {
	traits := TraitsOf(r.task.Operation)
	takesValues := !traits.Narrow && !traits.Last
	return isJudged(r.task.Operation) && p.Covers(r.heading()) && (p.Action != policy.Set || takesValues)
}

// Judgement is what the policies and checks of one stage say of an order.
type Judgement struct {
	Approvals []Approval
	policy.Report
	denials []string
}

// Denial is a Forbidden error if any of them denies the order.
func (j Judgement) Denial() error {
	if j.denials == nil {
		return nil
	}
	return fault.New(fault.Forbidden, "%s", strings.Join(j.denials, "\n"))
}

// note adds a verdict, which is fit to be shown, to a judgement. The approval says whose verdict it is, and whom that
// would ask.
func (r *Review) note(judgement *Judgement, verdict policy.Verdict, approval Approval) {
	judgement.Add(verdict.Report)
	switch {
	case verdict.Action == policy.Deny:
		judgement.denials = append(judgement.denials, denial(approval.Kind, approval.Policy, verdict.Message))
	case verdict.Action == policy.Warn:
		r.Log(
			strings.TrimSuffix(fmt.Sprintf("The %s %s warns: %s", approval.Kind, approval.Policy, verdict.Message),
				": "),
		)
	case verdict.Action == policy.RequireApproval && r.requester.Kind != auth.Itself:
		approval.Message = verdict.Message
		judgement.Approvals = append(judgement.Approvals, approval)
	}
}

// Judge asks the policies on plans or, if the plan is nil, those on orders. Those that set values go first, so that
// the others judge what would be deployed.
func (r *Review) Judge(ctx context.Context, plan *driver.Plan) (judgement Judgement, err error) {
	stage := policy.OrderStage
	if plan != nil {
		stage = policy.PlanStage
	}
	policies, err := r.policies.For(ctx, r.db, stage, r.heading())
	if err != nil {
		return judgement, err
	}
	var setters, others []*policy.Policy
	for _, p := range policies {
		switch {
		case !r.IsCoveredBy(p):
		case p.Action == policy.Set:
			setters = append(setters, p)
		default:
			others = append(others, p)
		}
	}
	judge := r.policies.NewJudge(r.db, r.requester.Name, r.Log)
	defer judge.Close()
	for _, p := range slices.Concat(setters, others) {
		verdict, err := r.Ask(ctx, judge, p, plan)
		if err != nil {
			return judgement, err
		}
		r.note(&judgement, verdict, Approval{Kind: policy.KindPolicy, Policy: p.Name, Groups: p.Approvers})
	}
	return judgement, nil
}

// Ask gives one policy's verdict, and lays the values that it sets over the inputs.
func (r *Review) Ask(
	ctx context.Context, judge policy.Judge, p *policy.Policy, plan *driver.Plan,
) (policy.Verdict, error) {
	subject, err := r.subject(ctx)
	if err != nil {
		return policy.Verdict{}, err
	}
	verdict, err := judge.Ask(ctx, p, subject, plan)
	if err != nil {
		return policy.Verdict{}, err
	}
	verdict = verdict.Shown(r.Redactor)
	if verdict.Action != policy.Set {
		return verdict, nil
	}
	if err := r.catalog.Overrule(ctx, r.db, r.Inputs, verdict.Values); fault.CodeOf(err) == fault.Invalid {
		return p.Failure(err.Error()).Shown(r.Redactor), nil
	} else if err != nil {
		return policy.Verdict{}, err
	}
	template, err := r.catalog.Template(ctx, r.db, *r.Inputs)
	if err != nil {
		return policy.Verdict{}, err
	}
	// Those that the template lacks were passed over.
	verdict.Values = maps.Clone(verdict.Values)
	maps.DeleteFunc(verdict.Values, func(name string, _ any) bool { return template.Variable(name) == nil })
	if len(verdict.Values) == 0 {
		return policy.Verdict{}, nil
	}
	r.Log(fmt.Sprintf("The policy %s sets %s.", p.Name, strings.Join(defs.Keys(verdict.Values), ", ")))
	return verdict, nil
}
