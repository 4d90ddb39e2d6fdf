package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// gate keeps an order's plans, and lets through those that it may apply.
type gate struct{ *ledger }

// needsGate reports whether the order's plan has to be seen. Without that, one start of the engine does.
func (l *ledger) needsGate() bool {
	return l.watched || l.order.readOnly() || l.order.FromPreview != "" || l.order.Operation == blocks.ImportStack || l.order.Operation == blocks.ImportResource
}

func (g gate) Held(ctx context.Context, step string) (*capi.Plan, error) {
	plan, err := g.loadPlan(ctx, g.order.ID, step)
	if plan != nil || err != nil || g.order.FromPreview == "" {
		return plan, err
	}
	return g.loadPlan(ctx, g.order.FromPreview, step)
}

func (g gate) Pass(ctx context.Context, step string, plan *capi.Plan) error {
	var own, previewed *capi.Plan
	err := postgres.RetryWhileDown(ctx, func(ctx context.Context) (err error) {
		if own, err = g.loadPlan(ctx, g.order.ID, step); err == nil {
			previewed, err = g.loadPlan(ctx, g.order.FromPreview, step)
		}
		return err
	})
	if err != nil {
		return err
	}
	differs := func(other *capi.Plan) bool {
		return other == nil || other.Review.Fingerprint != plan.Review.Fingerprint
	}
	var objection error
	if g.order.FromPreview != "" && differs(previewed) {
		objection = errors.New("the preview is stale: the plan is now another, which this order shows. Nothing was applied; make a new preview")
	} else if objection = g.check(plan); objection == nil && g.watched {
		objection = postgres.RetryWhileDown(ctx, func(ctx context.Context) error { return g.judgePlan(ctx, plan, differs(own)) })
	}
	if objection == nil && g.watched && g.unapproved {
		if objection = errAwaitsApproval; own != nil && differs(own) {
			g.log.add("The changes are no longer those that were approved.")
		}
	}
	return cmp.Or(postgres.RetryWhileDown(ctx, func(ctx context.Context) error { return g.keep(ctx, step, plan) }), objection)
}

// check does what the order's operation does with its plan.
func (g gate) check(plan *capi.Plan) error {
	switch changes := plan.Review.Changes; {
	case g.order.Operation == blocks.CheckDrift:
		g.drift = append(g.drift, plan.Review.Drift...)
	case g.order.Operation == blocks.ImportResource:
		if listed := describe(changes, tfplan.Create, tfplan.Replace, tfplan.Delete); listed != "" {
			return fmt.Errorf("the import is refused, since its plan would %s. Settle what it depends on first, or remove it by hand and settle it as absent", listed)
		}
	case g.order.Operation == blocks.ImportStack && !g.task.AllowChanges && !g.order.Preview:
		if listed := describe(changes, tfplan.Create, tfplan.Update, tfplan.Replace, tfplan.Delete); listed != "" {
			return fmt.Errorf("nothing was imported, since the item and these values would %s. Mend the values or the account, or allow the changes", listed)
		}
	}
	return nil
}

func (g gate) keep(ctx context.Context, step string, plan *capi.Plan) error {
	sealed, err := g.Key.SealJSON(planLabel(g.order.ID, step), plan)
	var archive []byte
	if g.order.Preview || g.unapproved {
		archive = g.Key.Seal("archive of "+planLabel(g.order.ID, step), plan.Archive)
	}
	if err == nil {
		_, err = g.Pool.Exec(ctx, `
			INSERT INTO plans (order_id, step, sealed_plan, sealed_archive) VALUES ($1, $2, $3, $4)
			ON CONFLICT (order_id, step) DO UPDATE SET sealed_plan = $3, sealed_archive = $4`, g.order.ID, step, sealed, archive)
	}
	return err
}

// describe names the first few changes that have one of the actions.
func describe(changes []tfplan.Change, actions ...string) string {
	var parts []string
	for _, change := range changes {
		if slices.Contains(actions, change.Action) {
			parts = append(parts, change.Action+" "+change.Address)
		}
	}
	return fault.Some(parts, 5)
}
