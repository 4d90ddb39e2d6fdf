package orders

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/orders/orderlog"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/policy"
)

// Outcome is what has become of an approval.
type Outcome string

// The outcomes.
const (
	Pending     Outcome = "pending"
	WasApproved Outcome = "approved"
	WasRejected Outcome = "rejected"
)

// Approval is one policy's or check's demand on one order.
type Approval struct {
	Policy    string      `json:"policy" doc:"The name of the policy, the check or the pull request that asks."`
	Kind      policy.Kind `json:"kind" enum:"policy,check,pull request"`
	Message   string      `json:"message"`
	Groups    []string    `json:"groups" nullable:"false" doc:"One member of one of them decides. With none, any approver does."`
	Decision  Outcome     `json:"decision" enum:"pending,approved,rejected"`
	DecidedBy string      `json:"decided_by,omitempty"`
	DecidedAt *time.Time  `json:"decided_at,omitempty"`
	Comment   string      `json:"comment,omitempty"`
}

// IsPending reports whether nobody has decided yet.
func (a Approval) IsPending() bool { return a.Decision == Pending }

func (a Approval) isFor(caller auth.Caller) bool {
	return a.IsPending() && caller.Can(auth.Approve) && (len(a.Groups) == 0 || caller.InAny(a.Groups))
}

// Demand says which policy or check asks whom.
func (a Approval) Demand() string {
	whom := cmp.Or(strings.Join(a.Groups, " or "), "an approver")
	return fmt.Sprintf("The %s %s asks for approval by %s", a.Kind, a.Policy, whom)
}

func (a Approval) String() string { return strings.TrimSuffix(a.Demand()+": "+a.Message, ": ") }

// Answer says who decided what, and why.
func (a Approval) Answer() string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s it: %s", a.DecidedBy, a.Decision, a.Comment), ": ")
}

// Awaits reports whether the caller may approve or reject the order now.
func (o *Order) Awaits(caller auth.Caller) bool {
	return o.Status == AwaitingApproval && !o.IsOwnOrderOf(caller.Name) &&
		slices.ContainsFunc(o.Approvals, func(a Approval) bool { return a.isFor(caller) })
}

// Decision is what an approver says with their yes or no.
type Decision struct {
	Comment string `json:"comment,omitempty"`
	// Plan is the order's plan_id, as the approver saw it.
	Plan string `json:"plan_id,omitempty" doc:"Refuses the decision if the order's plan_id is no longer this."`
}

// Decide approves or rejects an order, for each pending approval that is the caller's to give.
func (s *Service) Decide(
	ctx context.Context, caller auth.Caller, idOrNumber string, approve bool, decision Decision,
) (*Order, error) {
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		order, err := Find(ctx, tx, caller, idOrNumber)
		if err != nil {
			return err
		}
		order, stack, err := Hold(ctx, tx, order)
		if err != nil {
			return err
		}
		if err := s.addDetails(ctx, tx, order); err != nil {
			return err
		}
		if err := order.checkDecision(caller, decision); err != nil {
			return err
		}
		answer := Approval{Decision: WasRejected, DecidedBy: caller.Name, Comment: decision.Comment}
		if approve {
			if err := s.checkApprovable(ctx, tx, order); err != nil {
				return err
			}
			answer.Decision = WasApproved
		}
		if err := recordAnswer(ctx, tx, caller, order, answer); err != nil {
			return err
		}
		switch {
		case !approve:
			return s.withdraw(ctx, tx, stack, order, Rejected, answer.Answer())
		case slices.ContainsFunc(order.Approvals, func(a Approval) bool { return a.IsPending() && !a.isFor(caller) }):
			return nil
		}
		return s.requeue(ctx, tx, stack, order)
	})
	if err != nil {
		return nil, err
	}
	return s.Order(ctx, caller, idOrNumber, 0)
}

// recordAnswer puts it into the approvals that are the caller's, the order's log and the audit log.
func recordAnswer(ctx context.Context, tx pgx.Tx, caller auth.Caller, order *Order, answer Approval) error {
	var policies []string
	batch := &pgx.Batch{}
	for _, approval := range order.Approvals {
		if approval.isFor(caller) {
			policies = append(policies, approval.Policy)
			queueAnswer(batch, order.ID, approval, answer)
		}
	}
	if err := orderlog.NewWriter(tx, order.ID, nil).FlushWith(ctx, batch, []string{answer.Answer()}); err != nil {
		return err
	}
	action := "reject"
	if answer.Decision == WasApproved {
		action = "approve"
	}
	return audit.Record(ctx, tx, caller, action, fmt.Sprintf("stack %s, order %s, plan %s, policies %s",
		order.Stack, order.ID, cmp.Or(order.PlanID, "none"), strings.Join(policies, ", ")))
}

func (o *Order) checkDecision(caller auth.Caller, decision Decision) error {
	if err := caller.Require(auth.Approve); err != nil {
		return err
	}
	switch {
	case o.Status != AwaitingApproval:
		return fault.New(fault.Conflict, "order %d is %s, and awaits no approval", o.Number, o.Status)
	case o.IsOwnOrderOf(caller.Name):
		return fault.New(fault.Forbidden, "you may not decide on your own order")
	case !o.Awaits(caller):
		return fault.New(fault.Forbidden, "you are in none of the groups that order %d waits for", o.Number)
	case decision.Plan != "" && decision.Plan != o.PlanID:
		return fault.New(fault.Conflict, "order %d has a new plan: look at it again", o.Number)
	case len(decision.Comment) > maxComment:
		return fault.At("comment", "this may have 2,000 bytes")
	}
	return nil
}
