package stacks

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/catalog"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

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
