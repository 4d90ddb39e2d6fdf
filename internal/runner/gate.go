package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/costs"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/orders/plans"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"
	"cmpd/internal/policy/checks"
	"cmpd/internal/stacks"
)

// gate keeps an order's plans, and lets through those that it may apply.
type gate struct {
	*attempt
	review *orders.Review
	// judgesPlan is set if the plan has to pass policies, checks, quotas or approvers,
	// and unapproved while an approval is pending.
	judgesPlan, unapproved bool
	// drift is what a drift check has found.
	drift []driver.Change
	// origin is that of the plan which is passing, and found what the policies and checks say of it.
	origin capi.PlanOrigin
	found  policy.Report
	// place is the order's, and estimate the cost of the plan which is passing; nil if there is no price list.
	place    cmdb.Place
	estimate *costs.Estimate
}

// denial is the failure of an order that a policy, a check or a quota refused while it ran.
type denial struct{ error }

func asDenial(err error) error {
	if fault.CodeOf(err) == fault.Forbidden {
		return denial{err}
	}
	return err
}

// govern runs the order's policies at its first start, and makes its gate. Steps is nil for an order that has none.
func (a *attempt) govern(ctx context.Context, stack *stacks.Stack, steps *blocks.Sequence) error {
	review := a.Orders.NewReview(a.Pool, stack, a.task, a.requester)
	review.Inputs, review.Steps, review.Redactor, review.Log = a.inputs, steps, a.redactor, a.log.Add
	a.gate = &gate{attempt: a, review: review}
	if a.order.StartedAt == nil || a.order.Speculative || a.hasNewInputs {
		if err := a.gate.judgeOrder(ctx); err != nil {
			return err
		}
	}
	approvals, err := orders.Approvals(ctx, a.Pool, a.order.ID)
	if err != nil {
		return fmt.Errorf("reading the order's approvals: %w", err)
	}
	hasJudges, err := review.JudgesPlan(ctx)
	if err != nil {
		return err
	}
	_, hasQuota, err := a.Policies.Bounds(ctx, a.Pool, stack.Holder())
	if err != nil {
		return err
	}
	traits := orders.TraitsOf(a.task.Operation)
	a.gate.unapproved = slices.ContainsFunc(approvals, orders.Approval.IsPending)
	a.gate.judgesPlan = !traits.Narrow && (len(approvals) > 0 || hasJudges || hasQuota && !traits.Last) ||
		a.task.Reviewed != nil
	return a.gate.noteUnplannedDestroy(ctx, stack)
}

func (g *gate) judgeOrder(ctx context.Context) error {
	judgement, err := g.review.Judge(ctx, nil)
	if err != nil {
		return asDenial(err)
	}
	if len(judgement.Findings) > 0 {
		if err := g.Plans.SaveFindings(ctx, g.Pool, g.order.ID, plans.OrderStage, judgement.Report); err != nil {
			return err
		}
	}
	if err := judgement.Denial(); err != nil {
		return asDenial(err)
	}
	if err := g.Orders.StoreInputs(ctx, g.Pool, g.order.ID, g.inputs); err != nil {
		return err
	}
	return g.ask(ctx, g.Pool, judgement.Approvals)
}

// ask records the approvals that an order needs. A preview only says what the real order would need.
func (g *gate) ask(ctx context.Context, db postgres.DB, asked []orders.Approval) error {
	if g.order.Preview {
		for _, approval := range asked {
			g.log.Add("To apply this: " + approval.String())
		}
		return nil
	}
	if err := orders.AddApprovals(ctx, db, g.order.ID, asked); err != nil {
		return fmt.Errorf("asking for approval: %w", err)
	}
	return nil
}

// isNeeded reports whether the order's plan has to be seen. Without that, one start of the engine does.
func (g *gate) isNeeded() bool {
	order := g.order
	return g.judgesPlan || order.ReadOnly() || order.FromPreview != "" || len(g.task.Target) > 0 ||
		order.Operation == blocks.ImportStack || order.Operation == blocks.ImportResource
}

// Saved gives the order's own plan, or else that of its preview.
func (g *gate) Saved(ctx context.Context, step string) (*driver.Plan, error) {
	plan, err := g.Plans.Load(ctx, g.Pool, g.order.ID, step)
	if plan != nil || err != nil || g.order.FromPreview == "" {
		return plan, err
	}
	return g.Plans.Load(ctx, g.Pool, g.order.FromPreview, step)
}

// Pass keeps the plan and its findings whatever it says of it, so that the order shows what was refused.
func (g *gate) Pass(ctx context.Context, step string, plan *driver.Plan, origin capi.PlanOrigin) error {
	g.origin, g.found = origin, policy.Report{}
	g.review.Impact = nil
	// A saved plan's JSON may hold secrets that only the order which made it has learned.
	g.redactor.Add(plan.Secrets)
	plan.Secrets = g.redactor.Known()
	objection := postgres.RetryWhileDown(ctx, func(ctx context.Context) error { return g.judge(ctx, step, plan) })
	if err := postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		forLater := g.order.Preview && !g.order.Speculative || g.unapproved
		return pgx.BeginFunc(ctx, g.Pool, func(tx pgx.Tx) error {
			if err := g.Plans.Save(ctx, tx, g.order.ID, step, plan, forLater); err != nil {
				return err
			}
			if found := g.review.Impact; found != nil {
				if err := g.Plans.SaveImpact(ctx, tx, g.order.ID, step, *found); err != nil {
					return err
				}
			}
			return g.Plans.SaveFindings(ctx, tx, g.order.ID, step, g.found)
		})
	}); err != nil {
		return err
	}
	return objection
}

var errStalePreview = errors.New(
	"the preview is stale: the plan is now another, which this order shows. Nothing was applied; make a new preview")

func (g *gate) judge(ctx context.Context, step string, plan *driver.Plan) error {
	// The cost and the impact need nothing of each other, and a preview waits for both.
	var pricing errgroup.Group
	pricing.Go(func() error { return g.price(ctx, plan) })
	hasGrown, err := g.findImpact(ctx, step, plan)
	if err := cmp.Or(pricing.Wait(), err); err != nil {
		return err
	}
	isSame := func(other *driver.Plan) bool {
		return other != nil && other.Shown.Fingerprint == plan.Shown.Fingerprint
	}
	if g.order.FromPreview != "" {
		if isPreviewed, err := g.Plans.IsSame(ctx, g.Pool, g.order.FromPreview, step, plan); err != nil {
			return err
		} else if !isPreviewed {
			return errStalePreview
		}
	}
	if err := g.checkTargets(ctx, plan); err != nil {
		return err
	}
	if err := g.checkOperation(plan); err != nil || !g.judgesPlan {
		return err
	}
	own, err := g.Plans.Load(ctx, g.Pool, g.order.ID, step)
	if err != nil {
		return err
	}
	if err := g.judgePlan(ctx, plan, !isSame(own) || hasGrown); err != nil || !g.unapproved {
		return err
	}
	if own != nil && !isSame(own) {
		g.log.Add("The changes are no longer those that were approved.")
	} else if hasGrown {
		g.log.Add("More depends on what this deletes or replaces than when it was approved.")
	}
	return errAwaitsApproval
}

// checkTargets refuses one that matches nothing, which the engine would take for nothing to do.
func (g *gate) checkTargets(ctx context.Context, plan *driver.Plan) error {
	if len(g.task.Target) == 0 {
		return nil
	}
	snapshot, err := g.States.Snapshot(ctx, g.Pool, g.order.Point())
	if err != nil {
		return err
	}
	var addresses []string
	for _, resource := range snapshot.Resources {
		addresses = append(addresses, resource.Address)
	}
	for _, change := range plan.Judged.Resources {
		addresses = append(addresses, change.Address)
	}
	for _, target := range g.task.Target {
		if !driver.Matches(target, addresses) {
			return fmt.Errorf("nothing was applied, since the target %s matches no resource%s",
				target, fault.Suggest(target, addresses))
		}
	}
	return nil
}

// checkOperation does what the order's operation does with its plan.
func (g *gate) checkOperation(plan *driver.Plan) error {
	switch changes := plan.Shown.Resources; {
	case g.order.Operation == blocks.CheckDrift:
		g.drift = append(g.drift, plan.Shown.Drift...)
	case g.order.Operation == blocks.ImportResource:
		if listed := describe(changes, driver.Create, driver.Replace, driver.Delete); listed != "" {
			return fmt.Errorf("the import is refused, since its plan would %s. "+
				"Settle what it depends on first, or remove it by hand and settle it as absent", listed)
		}
		if listed := describe(changes, driver.Update); listed != "" {
			g.log.Add("Only the import is carried out. The stack's next update would " + listed + ".")
		}
	case g.order.Operation == blocks.ImportStack && !g.task.AllowChanges && !g.order.Preview:
		if listed := describe(changes, orders.ImportStoppers...); listed != "" {
			return fmt.Errorf("nothing was imported, since the item and these values would %s. "+
				"Mend the values or the account, or allow the changes", listed)
		}
	}
	return nil
}

var errOnlyAPreview = errors.New("a preview reserves nothing")

// judgePlan holds a plan to the policies, the checks and the quotas. Approvals stand only for the plan that they were
// given for.
func (g *gate) judgePlan(ctx context.Context, plan *driver.Plan, isNew bool) error {
	judgement, err := g.review.Judge(ctx, plan)
	if err != nil {
		return asDenial(err)
	}
	if err := g.review.RunChecks(ctx, g.Checks, checks.Input{
		OrderID: g.order.ID, Plan: plan, Template: g.origin.Template,
		Credentials: g.origin.Credentials, Redactor: g.redactor,
	}, &judgement); err != nil {
		return err
	}
	g.found = judgement.Report
	if err := judgement.Denial(); err != nil {
		return asDenial(err)
	}
	judgement.Approvals = append(judgement.Approvals, g.Orders.ApprovalsIfUnreviewed(g.task, plan)...)
	err = g.underFence(ctx, func(ctx context.Context, tx pgx.Tx) error {
		// Its owner or group may have changed while it planned.
		stack, err := stacks.Get(ctx, tx, g.order.StackID)
		if err != nil {
			return err
		}
		if err := g.Policies.Reserve(ctx, tx, stack.Holder(), plan.Shown.Resources, g.estimate); err != nil {
			return err
		}
		if isNew {
			if err := orders.ReopenApprovals(ctx, tx, g.order.ID); err != nil {
				return fmt.Errorf("reopening the approvals: %w", err)
			}
		}
		if err := g.ask(ctx, tx, judgement.Approvals); err != nil {
			return err
		} else if g.order.Preview {
			return errOnlyAPreview
		}
		approvals, err := orders.Approvals(ctx, tx, g.order.ID)
		if err != nil {
			return fmt.Errorf("reading the order's approvals: %w", err)
		}
		g.unapproved = slices.ContainsFunc(approvals, orders.Approval.IsPending)
		return nil
	})
	if errors.Is(err, errOnlyAPreview) {
		return nil
	}
	return asDenial(err)
}

// describe names the first few changes that have one of the actions.
func describe(changes []driver.Change, actions ...driver.Action) string {
	var parts []string
	for _, change := range changes {
		if slices.Contains(actions, change.Action) {
			parts = append(parts, string(change.Action)+" "+change.Address)
		}
	}
	return fault.Some(parts, 5)
}
