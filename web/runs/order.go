package runs

import (
	"context"
	"slices"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
	"cmpd/web/ui"
)

// orderView is an order with all that its page shows.
type orderView struct {
	*orders.Order
	progress []state.Progress
	// stack is nil for an approver who sees it no longer.
	stack *stacks.Stack
	// operable is set if the user may operate that stack.
	operable bool
	// request is empty for an order that makes a stack, or restores its state.
	request orders.OperateRequest
	next    offer
	// obstacle is why an order that awaits the user's decision can only be rejected.
	obstacle string
}

// offer says whether the user can go on from an order that has ended, by retrying it or by applying its plan.
type offer struct {
	isOpen bool
	// refusal is why the service would refuse. With isOpen, it is what only force gets past.
	refusal string
}

func (p pages) order(ctx context.Context, r *ui.Request) (templ.Component, error) {
	one, err := p.readWithOffer(ctx, r)
	if err == nil && one.Awaits(r.Caller) {
		one.obstacle, err = p.Orders.Obstacle(ctx, p.DB, one.Order)
	}
	return orderPage(one), err
}

// plan is the part that a form shows of its preview.
func (p pages) plan(ctx context.Context, r *ui.Request) (templ.Component, error) {
	one, err := p.readWithOffer(ctx, r)
	return previewPart(one), err
}

func (p pages) read(ctx context.Context, caller auth.Caller, id string) (one orderView, err error) {
	if one.Order, err = p.Orders.Order(ctx, caller, id, 0); err != nil {
		return one, err
	}
	if one.stack, err = p.Stacks.Stack(ctx, caller, one.StackID); err != nil && fault.CodeOf(err) != fault.NotFound {
		return one, err
	}
	one.operable = one.stack != nil && one.stack.CanBeOperatedBy(caller)
	// The requests that are left out hold a whole state, which is too much to read each time that the page asks.
	if !orders.TraitsOf(one.Operation).First && one.Operation != blocks.RestoreState {
		task, _, err := p.Orders.Stored(ctx, p.DB, one.ID)
		if err != nil {
			return one, err
		}
		one.request = task.OperateRequest
	}
	one.progress, err = p.Orders.Progress(ctx, one.Order)
	return one, err
}

func (p pages) readWithOffer(ctx context.Context, r *ui.Request) (orderView, error) {
	one, err := p.read(ctx, r.Caller, r.Param("id"))
	if err != nil || !one.operable || one.Speculative || one.keptNothing() || one.FinishedAt == nil ||
		one.Status == orders.Succeeded && !one.Preview {
		return one, err
	}
	switch err := p.tryNext(ctx, r.Caller, one.Order, false); {
	case err == nil && one.Operation == blocks.ImportStack && one.Status == orders.Succeeded:
		if one.next, err = p.importOffer(ctx, one.Order); err != nil {
			return one, err
		}
	case err == nil:
		one.next.isOpen = true
	case fault.CodeOf(err) == fault.Internal:
		// The order and its log are worth showing all the same.
		p.Log.Warn("checking what can follow an order", "order", one.Number, "error", err)
		one.next.isOpen = true
	default:
		one.next.refusal = err.Error()
		one.next.isOpen = one.Status == orders.Succeeded && one.Operation == blocks.DeleteStack &&
			p.tryNext(ctx, r.Caller, one.Order, true) == nil
	}
	return one, nil
}

// importOffer holds an import's preview to the rule that the import itself meets only once it runs.
func (p pages) importOffer(ctx context.Context, preview *orders.Order) (offer, error) {
	task, _, err := p.Orders.Stored(ctx, p.DB, preview.ID)
	stops := func(change driver.Change) bool { return slices.Contains(orders.ImportStoppers, change.Action) }
	if err != nil || !task.AllowChanges && slices.ContainsFunc(preview.Changes, stops) {
		return offer{refusal: "the item and these values would change resources. " +
			"Mend the values or the account, or allow the changes"}, err
	}
	return offer{isOpen: true}, nil
}

// tryNext asks the service, in a dry run, for the very order that the page's button would place.
func (p pages) tryNext(ctx context.Context, caller auth.Caller, order *orders.Order, force bool) (err error) {
	by := orders.Submission{Caller: caller, DryRun: true}
	switch {
	case order.Status != orders.Succeeded:
		_, err = p.Orders.Retry(ctx, by, order.ID, orders.Reason{})
	case orders.TraitsOf(order.Operation).First:
		_, err = p.Orders.Create(ctx, by, orders.CreateRequest{FromPreview: order.ID})
	default:
		_, err = p.Orders.Operate(ctx, by, order.StackID, orders.OperateRequest{FromPreview: order.ID, Force: force})
	}
	return err
}

func (r orderView) canBeCancelledBy(caller auth.Caller) bool {
	return (r.operable || r.IsSpeculationOf(caller)) && r.CheckCancel(caller) == nil
}

// hasForm reports whether an order that did not succeed can be placed again from a form, with other values.
func (r orderView) hasForm() bool {
	return r.operable && r.FinishedAt != nil && r.Status != orders.Succeeded && orders.HasForm(r.Operation) &&
		!r.Speculative && (r.Operation == blocks.CreateStack || r.stack.EndedAt == nil)
}

// deletes counts the resources that its plan deletes, for good or to make them anew.
func (r orderView) deletes() (count int) {
	for _, change := range r.Changes {
		if change.Action == driver.Delete || change.Action == driver.Replace {
			count++
		}
	}
	return count
}

func (r orderView) finished() (count int) {
	for _, resource := range r.progress {
		if resource.Phase == driver.Finished {
			count++
		}
	}
	return count
}

// applies reports whether its resources are being changed, or were, and not only planned.
func (r orderView) applies() bool {
	return slices.ContainsFunc(r.progress, func(resource state.Progress) bool {
		return resource.Phase != driver.Planned
	})
}
