package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"

	"github.com/jackc/pgx/v5"
)

// hearing puts one order before the policies.
type hearing struct {
	*Service
	db     postgres.DB
	stack  *Stack
	task   task
	inputs *catalog.Inputs
	// plan is nil for an order that has no steps.
	plan     *blocks.Sequence
	redactor *seal.Redactor
	log      func(line string)
	// requester has only a name where the user is gone.
	requester auth.Caller
}

// isJudged reports whether policies see orders of an operation. A drift check and the mending after a crash change nothing in the cloud.
func isJudged(operation string) bool {
	return operation != blocks.CheckDrift && !operationNamed(operation).mends
}

// OperationNames lists the operations that policies see.
func (s *Service) OperationNames(ctx context.Context, db postgres.DB) ([]string, error) {
	names := slices.DeleteFunc(defs.Keys(operations), func(name string) bool { return !isJudged(name) })
	all, err := s.Blocks.Blocks.List(ctx, db)
	for _, block := range all {
		for _, operation := range block.Further() {
			names = append(names, operation.Name)
		}
	}
	return names, err
}

// heading is the order without its parameters, which is enough to tell which policies cover it.
func (h hearing) heading() policy.Subject {
	order := policy.Subject{
		Operation: h.task.Operation, Item: h.stack.Item, Stack: h.stack.Name, Account: h.stack.Account, Location: h.stack.Location,
		Accounts: []string{h.stack.Account}, Owner: h.stack.Owner, Group: h.stack.Group, Requester: h.requester.Name,
		Roles: append([]string{}, h.requester.Roles...), Groups: append([]string{}, h.requester.Groups...),
	}
	order.Applies = isFurther(h.task.Operation) && h.plan != nil && h.plan.Stateful()
	for _, name := range defs.Keys(h.inputs.Providers) {
		order.Accounts = append(order.Accounts, h.inputs.Providers[name].Account)
	}
	return order
}

func (h hearing) subject(ctx context.Context) (policy.Subject, error) {
	order := h.heading()
	template, err := h.Catalog.Template(ctx, h.db, *h.inputs)
	if err != nil {
		return order, err
	}
	order.Parameters = map[string]any{}
	for _, variable := range template.Variables {
		value, isSet := h.inputs.Values[variable.Name]
		if !isSet {
			value = variable.Default
		}
		if order.Parameters[variable.Name] = value; variable.Sensitive && value != nil {
			order.Parameters[variable.Name] = seal.Mask
		}
	}
	arguments, _ := h.task.arguments(h.plan, h.redactor)
	for name, value := range arguments {
		if order.Parameters[name] = value; seal.HasSecret(value) {
			order.Parameters[name] = seal.Mask
		}
	}
	_, err = h.Catalog.Values(ctx, h.db, *h.inputs, h.redactor)
	return order, err
}

// judge gives the approvals that the policies of a stage ask for, or a Forbidden error if one denies.
// Those that set values go first, and change the inputs, so that the others judge what would be deployed.
func (h hearing) judge(ctx context.Context, stage string, review *tfplan.Plan) (asked []Approval, err error) {
	policies, err := h.Policies.For(ctx, h.db, stage, h.heading())
	if err != nil || len(policies) == 0 || !isJudged(h.task.Operation) {
		return nil, err
	}
	judge := h.Policies.NewJudge(h.db, h.requester.Name, h.log)
	defer judge.Close()
	setters := slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return p.Action != policy.Set || !h.takesValues() })
	var denials []string
	for _, p := range append(setters, slices.DeleteFunc(policies, func(p *policy.Policy) bool { return p.Action == policy.Set })...) {
		verdict, err := h.ask(ctx, judge, p, review)
		switch {
		case err != nil:
			return nil, err
		case verdict.Action == policy.Deny:
			denials = append(denials, strings.TrimSuffix(fmt.Sprintf("the policy %s denies this: %s", p.Name, verdict.Message), ": "))
		case verdict.Action == policy.RequireApproval && h.requester.Name != auth.Server.Name:
			asked = append(asked, Approval{Policy: p.Name, Message: verdict.Message, Groups: p.Approvers})
		}
	}
	if denials != nil {
		return nil, fault.New(fault.Forbidden, "%s", strings.Join(denials, "\n"))
	}
	return asked, nil
}

// takesValues reports whether the order deploys values that a policy may still change.
func (h hearing) takesValues() bool {
	op := operationNamed(h.task.Operation)
	return !op.narrow && !op.closes
}

func (h hearing) ask(ctx context.Context, judge policy.Judge, p *policy.Policy, review *tfplan.Plan) (policy.Verdict, error) {
	order, err := h.subject(ctx)
	if err != nil {
		return policy.Verdict{}, err
	}
	verdict, err := judge.Ask(ctx, p, order, review)
	if verdict.Message = h.redactor.Text(verdict.Message); err != nil || verdict.Action != policy.Set {
		return verdict, err
	}
	if err = h.Catalog.Overrule(ctx, h.db, h.inputs, verdict.Values); fault.CodeOf(err) == fault.Invalid {
		return policy.Verdict{Action: policy.Deny, Message: h.redactor.Text(err.Error())}, nil
	}
	h.log(fmt.Sprintf("The policy %s sets %s.", p.Name, strings.Join(defs.Keys(verdict.Values), ", ")))
	return verdict, err
}

// screen refuses, as an order is placed, what the policies or the quotas would. Its start has the last word.
func (s *Service) screen(ctx context.Context, tx pgx.Tx, caller auth.Caller, d draft) error {
	if inputs := cmp.Or(d.inputs, d.expected); inputs != nil {
		trial := *inputs
		trial.Values = maps.Clone(inputs.Values)
		h := hearing{Service: s, db: tx, stack: d.stack, task: d.task, plan: d.plan, inputs: &trial, redactor: &seal.Redactor{}, log: func(string) {}, requester: caller}
		if _, err := h.judge(ctx, policy.OrderStage, nil); err != nil {
			return err
		}
	}
	if operationNamed(d.task.Operation).opens && !d.task.Preview && d.stack.restingStatus == Terminated {
		return s.Policies.Admit(ctx, tx, d.stack.holder())
	}
	return nil
}

func (stack *Stack) holder() policy.Holder {
	return policy.Holder{StackID: stack.ID, Owner: stack.Owner, Group: stack.Group}
}

// denial is the failure of an order that a policy or a quota refused while it ran.
type denial struct{ error }

func asDenial(err error) error {
	if fault.CodeOf(err) == fault.Forbidden {
		return denial{err}
	}
	return err
}

func (s *Service) requester(ctx context.Context, db postgres.DB, name string) (auth.Caller, error) {
	if name == auth.Server.Name {
		return auth.Server, nil
	}
	caller, err := s.Users.Caller(ctx, db, name)
	if fault.CodeOf(err) == fault.Unauthenticated {
		return auth.Caller{Name: name}, nil
	}
	return caller, err
}

// govern runs the order's policies at its first start, and works out whether its plan has to be seen.
func (l *ledger) govern(ctx context.Context, stack *Stack, plan *blocks.Sequence) error {
	requester, err := l.requester(ctx, l.Pool, l.order.Requester)
	if err != nil {
		return err
	}
	l.hearing = hearing{Service: l.Service, db: l.Pool, stack: stack, task: l.task, plan: plan, inputs: l.inputs, redactor: l.redactor, log: l.log.add, requester: requester}
	if l.order.StartedAt == nil {
		asked, err := l.hearing.judge(ctx, policy.OrderStage, nil)
		if err != nil {
			return asDenial(err)
		}
		sealed, err := l.Key.SealJSON("inputs "+l.order.ID, l.inputs)
		if err == nil {
			_, err = l.Pool.Exec(ctx, `UPDATE orders SET sealed_inputs = $2 WHERE id = $1`, l.order.ID, sealed)
		}
		if err = cmp.Or(err, l.ask(ctx, l.Pool, asked)); err != nil {
			return err
		}
	}
	approvals, errApprovals := approvalsOf(ctx, l.Pool, l.order.ID)
	policies, errPolicies := l.Policies.For(ctx, l.Pool, policy.PlanStage, l.hearing.heading())
	_, bounded, err := l.Policies.Bounds(ctx, l.Pool, stack.holder())
	op := operationNamed(l.task.Operation)
	l.unapproved = slices.ContainsFunc(approvals, Approval.isPending)
	l.watched = !op.narrow && (len(approvals)+len(policies) > 0 || bounded && !op.closes)
	return cmp.Or(errApprovals, errPolicies, err)
}

var errUndone = errors.New("nothing is to be kept")

// judgePlan holds a plan to the policies and the quotas. Approvals stand only for the plan that they were given for.
func (l *ledger) judgePlan(ctx context.Context, plan *capi.Plan, isNew bool) error {
	asked, err := l.hearing.judge(ctx, policy.PlanStage, &plan.Bare)
	if err != nil {
		return asDenial(err)
	}
	err = l.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		// Its owner or group may have changed while it planned.
		stack, err := findStack(ctx, tx, l.order.StackID)
		if err == nil {
			err = l.Policies.Reserve(ctx, tx, stack.holder(), plan.Review.Changes)
		}
		if err == nil && isNew {
			_, err = tx.Exec(ctx, `UPDATE approvals SET decision = 'pending', decided_by = '', decided_at = NULL, comment = '' WHERE order_id = $1`, l.order.ID)
		}
		if err = cmp.Or(err, l.ask(ctx, tx, asked)); err != nil {
			return err
		} else if l.order.Preview {
			return errUndone
		}
		approvals, err := approvalsOf(ctx, tx, l.order.ID)
		l.unapproved = slices.ContainsFunc(approvals, Approval.isPending)
		return err
	})
	if errors.Is(err, errUndone) {
		return nil
	}
	return asDenial(err)
}
