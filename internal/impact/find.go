package impact

import (
	"cmp"
	"context"
	"slices"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// Stack is the one whose resources are to go.
type Stack struct {
	ID string
	// Outputs are its present ones, with their secrets masked.
	Outputs map[string]any
}

// loss is a resource that is to go, or an affected CI, from which a walk goes on.
type loss struct {
	// address is that of the change at the start of the walk.
	address string
	// ci is empty for a resource that has none.
	ci, name string
	// names are the ids by which others may mention it.
	names []string
	// before has the attributes of a resource in a plan.
	before any
}

// OfPlan gives the impact of the changes that a plan shows. One that destroys nothing costs no query.
func OfPlan(ctx context.Context, db postgres.DB, stack Stack, plan driver.Changes) (Impact, error) {
	return ofChanges(ctx, db, stack, plan, false)
}

// OfPast gives what depends today on the resources that some changes have destroyed already.
func OfPast(ctx context.Context, db postgres.DB, stackID string, done driver.Changes) (Impact, error) {
	return ofChanges(ctx, db, Stack{ID: stackID}, done, true)
}

// OfDestroy gives the impact of the loss of all of a stack's resources, for which no plan is needed.
func OfDestroy(ctx context.Context, db postgres.DB, stack Stack) (Impact, error) {
	cis, err := selectLive(ctx, db, stack.ID)
	if err != nil {
		return Impact{}, err
	}
	losses := make([]loss, len(cis))
	for i, ci := range cis {
		losses[i] = loss{address: cmp.Or(ci.Address, ci.Name), ci: ci.ID, names: ci.names()}
	}
	var outputs []driver.Attribute
	for name, value := range stack.Outputs {
		outputs = append(outputs, driver.Attribute{Path: driver.JoinPath("", name), Before: value})
	}
	return newWalk(db, stack).run(ctx, losses, outputs)
}

func ofChanges(ctx context.Context, db postgres.DB, stack Stack, plan driver.Changes, isPast bool) (Impact, error) {
	var changes []driver.Change
	var addresses []string
	for _, change := range plan.Resources {
		if change.Action == driver.Delete || change.Action == driver.Replace {
			changes, addresses = append(changes, change), append(addresses, presentAddress(change))
		}
	}
	if changes == nil {
		return Impact{}, nil
	}
	cis, err := selectAt(ctx, db, stack.ID, addresses, isPast)
	if err != nil {
		return Impact{}, err
	}
	byAddress := map[string][]ciRow{}
	for _, ci := range cis {
		byAddress[ci.Address] = append(byAddress[ci.Address], ci)
	}
	var losses []loss
	var withoutCI []driver.Change
	for _, change := range changes {
		id, before := idOf(change), len(losses)
		for _, ci := range byAddress[presentAddress(change)] {
			// An address also has the objects that a replacement has left, and those of the past.
			if id == "" || ci.ResourceID == "" || ci.ResourceID == id {
				losses = append(losses,
					loss{address: change.Address, ci: ci.ID, names: ci.names(), before: change.Before})
			}
		}
		if len(losses) == before {
			withoutCI = append(withoutCI, change)
		}
	}
	w := newWalk(db, stack)
	more, err := w.lossesWithoutCI(ctx, withoutCI)
	if err != nil {
		return Impact{}, err
	}
	return w.run(ctx, append(losses, more...), plan.Outputs)
}

// presentAddress is the one that the state and the CMDB have, where a plan moves a resource too.
func presentAddress(change driver.Change) string {
	return cmp.Or(change.PreviousAddress, change.Address)
}

func idOf(change driver.Change) string { return jsonval.Text(jsonval.At(change.Before, "id")) }

// lossesWithoutCI is for the resources whose stack has no CI of them. No processor has made one, or a second stack has
// the same resource and has taken its CI over.
func (w *walk) lossesWithoutCI(ctx context.Context, changes []driver.Change) (losses []loss, err error) {
	var ids []string
	for _, change := range changes {
		if cmdb.AsID(idOf(change)) != "" {
			ids = append(ids, idOf(change))
		}
	}
	elsewhere, err := selectByResourceID(ctx, w.db, w.stack.ID, ids)
	if err != nil {
		return nil, err
	}
	byResource := map[[2]string]ciRow{}
	for _, ci := range elsewhere {
		byResource[[2]string{ci.ResourceType, ci.ResourceID}] = ci
	}
	for _, change := range changes {
		own := ciRow{ResourceID: idOf(change), ARN: jsonval.Text(jsonval.At(change.Before, "arn"))}
		lost := loss{address: change.Address, names: own.names(), before: change.Before}
		if ci, found := byResource[[2]string{change.Type, idOf(change)}]; found {
			lost.ci = ci.ID
			w.add(ci.affected(lost.address, 1, SameResource, ""))
		}
		losses = append(losses, lost)
	}
	return losses, nil
}

// walk goes outwards from what is lost, one step of dependence at a time. It never enters the stack itself, whose plan
// sees to its own resources.
type walk struct {
	Impact
	db    postgres.DB
	stack Stack
	// places has the index in Items of each CI.
	places map[string]int
}

func newWalk(db postgres.DB, stack Stack) *walk {
	return &walk{db: db, stack: stack, places: map[string]int{}}
}

// add reports whether there was room.
func (w *walk) add(affected Affected) bool {
	if len(w.Items) == Limit {
		w.Truncated = true
		return false
	}
	w.places[affected.key()] = len(w.Items)
	w.Items = append(w.Items, affected)
	return true
}

func (w *walk) run(ctx context.Context, losses []loss, outputs []driver.Attribute) (_ Impact, err error) {
	frontier := losses
	for depth := 1; len(frontier) > 0 && !w.Truncated; depth++ {
		if frontier, err = w.step(ctx, frontier, depth); err != nil {
			return Impact{}, err
		}
	}
	if err := w.addTakers(ctx, losses, outputs); err != nil {
		return Impact{}, err
	}
	slices.SortStableFunc(w.Items, func(a, b Affected) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Stack, b.Stack), cmp.Compare(a.Name, b.Name))
	})
	return w.Impact, nil
}

// step adds what depends directly on some losses, and gives that as the next ones.
func (w *walk) step(ctx context.Context, losses []loss, depth int) (next []loss, err error) {
	// One CI may be reached in several ways.
	const mostLinks = 10 * Limit
	links, err := selectLinks(ctx, w.db, w.stack.ID, losses, mostLinks)
	if err != nil {
		return nil, err
	}
	w.Truncated = w.Truncated || len(links) == mostLinks
	cis, err := w.readNew(ctx, links)
	if err != nil {
		return nil, err
	}
	// A relation says more than an attribute.
	slices.SortFunc(links, func(a, b link) int {
		return cmp.Or(cmp.Compare(b.Via, a.Via), cmp.Compare(a.Loss, b.Loss), cmp.Compare(a.ID, b.ID),
			cmp.Compare(a.Detail, b.Detail))
	})
	for _, l := range links {
		lost := losses[l.Loss]
		if place, known := w.places[l.ID]; known {
			if a := &w.Items[place]; depth == 1 && a.Address != lost.address && !slices.Contains(a.Also, lost.address) {
				a.Also = append(a.Also, lost.address)
			}
		} else if ci, wasRead := cis[l.ID]; wasRead {
			affected := ci.affected(lost.address, depth, l.Via, l.Detail)
			if depth > 1 {
				affected.Through, affected.ThroughName = lost.ci, lost.name
			}
			if w.add(affected) {
				next = append(next, loss{address: lost.address, ci: ci.ID, name: ci.Name, names: ci.names()})
			}
		}
	}
	return next, nil
}

// readNew reads the CIs of some links that are not listed yet, as far as there is room for them.
func (w *walk) readNew(ctx context.Context, links []link) (map[string]ciRow, error) {
	var ids []string
	for _, l := range links {
		if _, known := w.places[l.ID]; !known {
			ids = append(ids, l.ID)
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	if room := Limit - len(w.Items); len(ids) > room {
		ids, w.Truncated = ids[:room], true
	}
	rows, err := selectByID(ctx, w.db, ids)
	cis := make(map[string]ciRow, len(rows))
	for _, ci := range rows {
		cis[ci.ID] = ci
	}
	return cis, err
}
