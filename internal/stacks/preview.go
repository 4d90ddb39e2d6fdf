package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/auth"
	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/catalog"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/tfplan"

	"github.com/jackc/pgx/v5"
)

// fromPreview drafts the order that applies a preview's plan. What is set in about must be so of the preview.
func (s *Service) fromPreview(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrNumber string, request any, about Order) (d draft, err error) {
	preview, stack, err := operatedOrder(ctx, tx, caller, idOrNumber)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return d, fault.At("from_preview", "%s", err)
	case err != nil:
		return d, err
	case !preview.Preview:
		return d, fault.At("from_preview", "order %d is no preview", preview.Number)
	case about.Stack != "" && about.Stack != stack.Name && about.Stack != stack.ID,
		about.Item != "" && about.Item != stack.Item, about.Operation != "" && about.Operation != preview.Operation:
		return d, fault.At("from_preview", "order %d is a preview of %s on the stack %s, of the item %s", preview.Number, preview.Operation, stack.Name, stack.Item)
	case preview.Status != Succeeded:
		return d, fault.New(fault.Conflict, "the preview %d is %s, so it has no plan to apply", preview.Number, preview.Status)
	case preview.PlanRemovedAt != nil:
		return d, fault.New(fault.Conflict, "the plan of the preview %d was removed for its age. Make a new one", preview.Number)
	}
	if later, err := laterChange(ctx, tx, preview, true); err != nil {
		return d, err
	} else if later != nil {
		return d, fault.New(fault.Conflict, "the preview %d is stale: order %d came after it on the stack %s. Make a new one", preview.Number, later.Number, stack.Name)
	}
	d = draft{stack: stack}
	if d.task, d.inputs, err = s.stored(ctx, tx, preview.ID); err != nil {
		return d, err
	}
	fields := given(request)
	asked, planned := jsonval.Of(request), jsonval.Of(d.task)
	for _, field := range fields {
		repeats := field != "preview" && jsonval.Text(jsonval.At(asked, field)) == jsonval.Text(jsonval.At(planned, field))
		if !repeats && !slices.Contains([]string{"from_preview", "operation", "force", "item", "stack"}, field) {
			return d, fault.At(field, "the preview has settled this: leave it out, or make a new preview")
		}
	}
	rules := func(item *catalog.Item) string {
		return jsonval.Text([]any{item.Fields, item.Expose, item.Accounts, item.TemplateVersion})
	}
	item, err := s.Catalog.Items.Get(ctx, tx, stack.Item)
	if err == nil && item.Template == d.inputs.Item.Template && preview.Operation != blocks.DeleteStack && rules(item) != rules(d.inputs.Item) {
		return d, fault.New(fault.Conflict, "the preview %d is stale: the rules of the item %s have changed since. Make a new one", preview.Number, item.Name)
	}
	d.partial = preview.partial
	d.task.Preview, d.task.FromPreview, d.task.Force = false, preview.ID, d.task.Force || slices.Contains(fields, "force")
	return d, s.reviveIfEnded(ctx, tx, caller, d)
}

// laterChange gives the newest order after this one that has changed its stack, or may yet; nil if there is none.
func laterChange(ctx context.Context, tx pgx.Tx, order *Order, mendingToo bool) (*Order, error) {
	later, err := selectOrders(ctx, tx, `
		WHERE o.stack_id = $1 AND o.number > $2 AND NOT o.read_only AND (o.had_effect OR o.status = $3 AND NOT o.partial OR o.status IN `+unfinished+`)
		  AND ($4 OR o.operation NOT IN ($5, $6)) ORDER BY o.number DESC LIMIT 1`,
		order.StackID, order.Number, Succeeded, mendingToo, blocks.ImportResource, blocks.RestoreState)
	return append(later, nil)[0], err
}

func planLabel(orderID, step string) string { return "plan " + orderID + " " + step }

// loadPlan gives nil if the order has no plan for the step.
func (s *Service) loadPlan(ctx context.Context, orderID, step string) (plan *capi.Plan, err error) {
	var sealed, archive []byte
	err = s.Pool.QueryRow(ctx, `SELECT sealed_plan, sealed_archive FROM plans WHERE order_id = $1 AND step = $2`, orderID, step).Scan(&sealed, &archive)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err = cmp.Or(err, s.Key.OpenJSON(planLabel(orderID, step), sealed, &plan)); err != nil {
		return nil, err
	}
	if archive == nil {
		plan.Basis = ""
		return plan, nil
	}
	plan.Archive, err = s.Key.Open("archive of "+planLabel(orderID, step), archive)
	return plan, err
}

// plans gives an order's plans, without their archives.
func (s *Service) plans(ctx context.Context, db postgres.DB, orderID string) ([]capi.Plan, error) {
	type row struct {
		Step   string
		Sealed []byte
	}
	rows, err := postgres.Rows[row](ctx, db, `SELECT step, sealed_plan FROM plans WHERE order_id = $1 ORDER BY made_at`, orderID)
	var plans []capi.Plan
	for _, stored := range rows {
		var plan capi.Plan
		err = errors.Join(err, s.Key.OpenJSON(planLabel(orderID, stored.Step), stored.Sealed, &plan))
		plans = append(plans, plan)
	}
	return plans, err
}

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
	err := postgres.Outlast(ctx, func(ctx context.Context) (err error) {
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
		objection = postgres.Outlast(ctx, func(ctx context.Context) error { return g.judgePlan(ctx, plan, differs(own)) })
	}
	if objection == nil && g.watched && g.unapproved {
		if objection = errAwaitsApproval; own != nil && differs(own) {
			g.log.add("The changes are no longer those that were approved.")
		}
	}
	return cmp.Or(postgres.Outlast(ctx, func(ctx context.Context) error { return g.keep(ctx, step, plan) }), objection)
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
	const shown = 5
	var parts []string
	for _, change := range changes {
		if slices.Contains(actions, change.Action) {
			parts = append(parts, change.Action+" "+change.Address)
		}
	}
	if len(parts) > shown {
		parts = append(parts[:shown], fmt.Sprintf("and %d more", len(parts)-shown))
	}
	return strings.Join(parts, ", ")
}
