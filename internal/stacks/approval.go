package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// Approval is one policy's demand on one order.
type Approval struct {
	Policy    string     `json:"policy"`
	Message   string     `json:"message"`
	Groups    []string   `json:"groups" nullable:"false" doc:"One member of one of them decides. With none, any approver does."`
	Decision  string     `json:"decision" enum:"pending,approved,rejected"`
	DecidedBy string     `json:"decided_by,omitempty"`
	DecidedAt *time.Time `json:"decided_at,omitempty"`
	Comment   string     `json:"comment,omitempty"`
}

func (a Approval) isPending() bool { return a.Decision == "pending" }

func (a Approval) isFor(caller auth.Caller) bool {
	return a.isPending() && caller.Can(auth.Approve) && (len(a.Groups) == 0 || caller.InAny(a.Groups))
}

// Demand says which policy asks whom.
func (a Approval) Demand() string {
	return fmt.Sprintf("The policy %s asks for approval by %s", a.Policy, cmp.Or(strings.Join(a.Groups, " or "), "an approver"))
}

func (a Approval) String() string { return strings.TrimSuffix(a.Demand()+": "+a.Message, ": ") }

// Awaits reports whether the caller may approve or reject the order now.
func (o *Order) Awaits(caller auth.Caller) bool {
	return o.Status == AwaitingApproval && caller.Name != o.Requester && slices.ContainsFunc(o.Approvals, func(a Approval) bool { return a.isFor(caller) })
}

func approvalsOf(ctx context.Context, db postgres.DB, orderID string) ([]Approval, error) {
	return postgres.Rows[Approval](ctx, db,
		`SELECT policy, message, groups, decision, decided_by, decided_at, comment FROM approvals WHERE order_id = $1 ORDER BY policy`, orderID)
}

// ask records what an order needs. A preview only says what the real order would.
func (l *ledger) ask(ctx context.Context, db postgres.DB, asked []Approval) error {
	batch := &pgx.Batch{}
	for _, a := range asked {
		if l.order.Preview {
			l.log.add("To apply this: " + a.String())
			continue
		}
		batch.Queue(`INSERT INTO approvals (order_id, policy, message, groups) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			l.order.ID, a.Policy, postgres.Text(a.Message), append([]string{}, a.Groups...))
	}
	if batch.Len() == 0 {
		return nil
	}
	return db.SendBatch(ctx, batch).Close()
}

var errAwaitsApproval = capi.Suspension{Reason: "it awaits approval"}

// planForApproval runs an order as a preview of itself, so that its approver sees a plan, and no step has had an effect yet.
func (l *ledger) planForApproval(ctx context.Context, run blocks.Request) error {
	if !l.watched || run.Sequence == nil || !run.Sequence.Stateful() {
		return errAwaitsApproval
	}
	run.Narrow, run.Intent.PlanOnly, run.Earlier = true, true, nil
	failure := l.Blocks.Run(ctx, run)
	if _, suspended := errors.AsType[capi.Suspension](failure); failure != nil && !suspended {
		return failure
	}
	return cmp.Or(l.fenced(context.WithoutCancel(ctx), `DELETE FROM order_steps WHERE order_id = $1`), failure, error(errAwaitsApproval))
}

// Decision is what an approver says with their yes or no.
type Decision struct {
	Comment string `json:"comment,omitempty"`
	// Plan is the order's plan_id, as the approver saw it.
	Plan string `json:"plan_id,omitempty" doc:"Refuses the decision if the order's plan_id is no longer this."`
}

// Decide approves or rejects an order, for each pending approval that is the caller's to give.
func (s *Service) Decide(ctx context.Context, caller auth.Caller, idOrNumber string, approve bool, decision Decision) (*Order, error) {
	word := map[bool]string{true: "approved", false: "rejected"}[approve]
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		order, err := seeOrder(ctx, tx, caller, idOrNumber)
		if err != nil {
			return err
		}
		order, stack, err := holdOrder(ctx, tx, order.ID)
		if err == nil {
			err = s.addDetails(ctx, tx, order)
		}
		if err != nil {
			return err
		} else if err := order.checkDecision(caller, decision); err != nil {
			return err
		}
		var policies []string
		waits := false
		for _, a := range order.Approvals {
			if a.isFor(caller) {
				policies = append(policies, a.Policy)
			} else {
				waits = waits || a.isPending()
			}
		}
		_, err = tx.Exec(ctx, `UPDATE approvals SET decision = $3, decided_by = $4, decided_at = now(), comment = $5 WHERE order_id = $1 AND policy = ANY($2)`,
			order.ID, policies, word, caller.Name, postgres.Text(decision.Comment))
		said := strings.TrimSuffix(fmt.Sprintf("%s %s it: %s", caller.Name, word, decision.Comment), ": ")
		log := &orderLog{db: tx, orderID: order.ID, redactor: s.newLedger(order).redactor}
		log.add(said)
		err = cmp.Or(err, log.flush(ctx), audit.Record(ctx, tx, caller, map[bool]string{true: "approve", false: "reject"}[approve],
			fmt.Sprintf("stack %s, order %s, plan %s, policies %s", stack.Name, order.ID, cmp.Or(order.PlanID, "none"), strings.Join(policies, ", "))))
		switch {
		case err != nil || approve && waits:
			return err
		case !approve:
			return s.withdraw(ctx, tx, stack, order, Rejected, said)
		}
		_, err = tx.Exec(ctx, `UPDATE orders SET status = $2 WHERE id = $1`, order.ID, Queued)
		return cmp.Or(err, s.restate(ctx, tx, stack))
	})
	if err != nil {
		return nil, err
	}
	return s.Order(ctx, caller, idOrNumber, 0)
}

func (o *Order) checkDecision(caller auth.Caller, decision Decision) error {
	switch err := caller.Require(auth.Approve); {
	case err != nil:
		return err
	case o.Status != AwaitingApproval:
		return fault.New(fault.Conflict, "order %d is %s, and awaits no approval", o.Number, o.Status)
	case caller.Name == o.Requester:
		return fault.New(fault.Forbidden, "you may not decide on your own order")
	case !o.Awaits(caller):
		return fault.New(fault.Forbidden, "you are in none of the groups that order %d waits for", o.Number)
	case decision.Plan != "" && decision.Plan != o.PlanID:
		return fault.New(fault.Conflict, "order %d has a new plan: look at it again", o.Number)
	case len(decision.Comment) > 2000:
		return fault.At("comment", "this may have 2,000 bytes")
	}
	return nil
}
