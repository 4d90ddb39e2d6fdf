package runs

import (
	"context"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/impact"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/schedules"
	"cmpd/internal/stacks"
	"cmpd/web/inventory"
	"cmpd/web/ui"
)

// stackView is a stack with what its page shows on every tab.
type stackView struct {
	*stacks.Stack
	// operable is set if it is live, and the user may operate it. With manageable, they are an operator.
	operable, manageable bool
	operations           []orders.Offered
	// plansRefs is set if its source is in git, and the user may plan a branch of that against it.
	plansRefs bool
	// impact is that of a destroy, for one who may order it.
	impact impact.Seen
}

func (h stackView) can(feature driver.Feature) bool { return slices.Contains(h.Features, feature) }

func isOperable(stack *stacks.Stack, caller auth.Caller) bool {
	return stack.CanBeOperatedBy(caller) && stack.EndedAt == nil
}

func (p pages) stack(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.StackWithInputs(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	h := stackView{Stack: stack, operable: isOperable(stack, r.Caller)}
	h.manageable = h.operable && r.Caller.Can(auth.OperateAll)
	if h.operable {
		// A stack whose account has changed under it still has its page.
		h.operations, err = p.Orders.Operations(ctx, r.Caller, stack.ID)
		if err != nil && fault.CodeOf(err) == fault.Internal {
			return nil, err
		}
		if h.impact, err = p.Orders.ImpactOfDestroy(ctx, r.Caller, stack.ID); err != nil {
			return nil, err
		}
	}
	origin, err := p.Orders.OriginOf(ctx, p.DB, r.Caller, stack.ID)
	if err != nil && fault.CodeOf(err) == fault.Internal {
		return nil, err
	}
	h.plansRefs = origin.IsGit
	var content templ.Component
	tab := r.Query("tab")
	switch {
	case tab == "revisions":
		content, err = p.revisions(ctx, r, h)
	case tab == "orders":
		var list postgres.List[*orders.Order]
		list, err = p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{Stack: stack.ID}, r.Page(pageSize))
		content = orderTable(list)
	case tab == "manage" && h.manageable:
		content, err = p.manage(ctx, r.Caller, h)
	default:
		tab = ""
		content, err = p.overview(ctx, r, h)
	}
	return stackPage(h, tab, content), err
}

func (p pages) manage(ctx context.Context, caller auth.Caller, h stackView) (templ.Component, error) {
	addresses, err := p.Orders.Addresses(ctx, caller, h.Stack)
	if err != nil {
		return nil, err
	}
	items, err := p.Catalog.Visible(ctx, p.DB, caller)
	var others []string
	for _, item := range items {
		if item.Name != h.Item && item.Engine == h.Engine {
			others = append(others, item.Name)
		}
	}
	return manage(h, addresses, others), err
}

// overviewData is what the first tab shows besides the stack itself.
type overviewData struct {
	orders.Standing
	// failure is the newest of the failures. If that has changed nothing, harmful is the newest that has, or may have.
	failure, harmful *orderView
	// drift is the check that has found some.
	drift *orders.Order
	// gone has the addresses of the resources that a scan did not find.
	gone    []string
	picture templ.Component
	// groups are those that the user can give the stack to.
	groups []string
	times  schedules.Times
	// seenSources holds the ids of the stacks that it takes outputs from, and that the user can open.
	seenSources map[string]bool
}

func (p pages) overview(ctx context.Context, r *ui.Request, h stackView) (_ templ.Component, err error) {
	var data overviewData
	if data.Standing, err = p.Orders.StandingOf(ctx, r.Caller, h.Stack); err != nil {
		return nil, err
	}
	if data.failure, data.harmful, err = p.readFailures(ctx, r.Caller, data.Failures); err != nil {
		return nil, err
	}
	if data.picture, err = inventory.StackPicture(ctx, p.Site, r.Caller, h.ID); err != nil {
		return nil, err
	}
	if h.Drifted && h.DriftOrder != "" && h.CanBeReadBy(r.Caller) {
		if data.drift, err = p.Orders.Order(ctx, r.Caller, h.DriftOrder, 0); err != nil {
			return nil, err
		}
	}
	if h.Drifted {
		if data.gone, err = cmdb.GoneAddresses(ctx, p.DB, h.ID); err != nil {
			return nil, err
		}
	}
	if data.times, err = p.Schedules.Times(ctx, r.Caller, h.ID); err != nil {
		return nil, err
	}
	if data.seenSources, err = p.seenSources(ctx, r.Caller, h); err != nil {
		return nil, err
	}
	data.groups, err = p.groupsFor(ctx, r.Caller, h)
	return overview(h, data), err
}

func (p pages) readFailures(
	ctx context.Context, caller auth.Caller, failures []*orders.Order,
) (newest, harmful *orderView, err error) {
	for _, order := range failures {
		one, err := p.read(ctx, caller, order.ID)
		if err != nil {
			return nil, nil, err
		}
		if newest == nil {
			newest = &one
		} else if one.harm() != changedNothing {
			return newest, &one, nil
		}
		if newest.harm() != changedNothing {
			break
		}
	}
	return newest, nil, nil
}

// groupsFor gives any group to an operator, and their own to others.
func (p pages) groupsFor(ctx context.Context, caller auth.Caller, h stackView) (names []string, err error) {
	if !h.manageable {
		return caller.Groups, nil
	}
	groups, err := p.Users.Groups.List(ctx, p.DB)
	for _, group := range groups {
		names = append(names, group.Name)
	}
	return names, err
}

func (p pages) revisions(ctx context.Context, r *ui.Request, h stackView) (templ.Component, error) {
	list, err := p.Stacks.Revisions(ctx, r.Caller, h.ID, r.Page(20))
	if err != nil || h.Revision == 0 || !h.CanBeReadBy(r.Caller) {
		return revisions(h, list, nil, nil), err
	}
	to, _ := strconv.Atoi(r.Query("to"))
	from, err := strconv.Atoi(r.Query("from"))
	if err != nil {
		from = -1
	}
	diff, err := p.Stacks.Diff(ctx, r.Caller, h.ID, from, to)
	if err != nil {
		return nil, err
	}
	edits, err := p.stateEdits(ctx, r.Caller, h, diff)
	return revisions(h, list, &diff, edits), err
}

// stateEdits lists the revisions within a diff that moved or forgot a resource, which the diff takes for a deletion.
func (p pages) stateEdits(
	ctx context.Context, caller auth.Caller, h stackView, diff stacks.Diff,
) ([]stacks.Revision, error) {
	first, last := min(diff.From, diff.To)+1, max(diff.From, diff.To)
	if first > last || diff.From == 0 {
		return nil, nil
	}
	list, err := p.Stacks.Revisions(ctx, caller, h.ID, postgres.Page{Limit: h.Revision - first + 1})
	return slices.DeleteFunc(list.Items, func(r stacks.Revision) bool {
		isEdit := r.Operation == blocks.MoveResource || r.Operation == blocks.ForgetResource
		return !isEdit || r.Number < first || r.Number > last
	}), err
}

func (p pages) seenSources(ctx context.Context, caller auth.Caller, h stackView) (map[string]bool, error) {
	seen := map[string]bool{}
	for _, source := range h.DependsOn {
		if _, asked := seen[source.StackID]; !asked {
			_, err := stacks.Find(ctx, p.DB, caller, source.StackID)
			if seen[source.StackID] = err == nil; err != nil && fault.CodeOf(err) != fault.NotFound {
				return nil, err
			}
		}
	}
	return seen, nil
}
