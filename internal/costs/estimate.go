package costs

import (
	"cmp"
	"context"
	"slices"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/format/money"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors"
)

// Proposal is a plan of a stack.
type Proposal struct {
	// StackID is empty where Existing is all that there is before.
	StackID string
	Place   cmdb.Place
	// Existing are resources that have no CIs yet, as in a state that is being imported.
	Existing []driver.Resource
	Plan     *driver.Plan
}

// Estimate is a plan's cost, with what a budget needs to know.
type Estimate struct {
	driver.Cost
	// RunningBefore and RunningAfter count what is stopped as if it ran.
	RunningBefore, RunningAfter money.Amount
	// Untold are the resources without a price that the plan makes, that had one before, or whose price it hides.
	Untold []string
}

// resource is one of a stack, before and after a plan. A quote is nil where it does not exist.
type resource struct {
	// address is as it may be shown.
	address       string
	ci            cmdb.Located
	before, after *quote
}

// draft is a stack while a plan's changes are made to it.
type draft struct {
	*book
	forecast processors.Forecast
	place    cmdb.Place
	all      []*resource
	// current has the resources that no change has touched yet, by address. Deposed ones are apart.
	current map[string]*resource
	deposed map[string][]*resource
}

// Estimate prices a stack before and after a plan, by today's prices. It gives nil if there is no price list.
func (s *Service) Estimate(ctx context.Context, db postgres.DB, proposal Proposal) (*Estimate, error) {
	b, err := s.book(ctx, db)
	if err != nil || b.currency == "" {
		return nil, err
	}
	d := &draft{book: b, place: proposal.Place, current: map[string]*resource{}, deposed: map[string][]*resource{}}
	if d.forecast, err = s.scripts.Forecaster(ctx, db); err != nil {
		return nil, err
	}
	cis, err := b.schema.LocatedIn(ctx, db, []string{proposal.StackID}, nil)
	if err != nil {
		return nil, err
	}
	for _, ci := range cis {
		d.add(ci, subjectOf(ci))
	}
	for _, object := range proposal.Existing {
		if object.Managed && object.Deposed == "" && d.current[object.Address] == nil {
			change := driver.Change{Address: object.Address, Type: object.Type}.With(nil, object.Attributes, nil)
			d.add(cmdb.Located{}, d.foresee(change, cmdb.Located{}))
		}
	}
	d.change(proposal.Plan)
	return d.total(), nil
}

func (d *draft) add(ci cmdb.Located, it subject) {
	address, _ := it.record["address"].(string)
	name, _ := it.record["name"].(string)
	price := d.quote(it)
	r := &resource{address: cmp.Or(address, name), ci: ci, before: &price, after: &price}
	d.all = append(d.all, r)
	if it.record["deposed"] == true {
		d.deposed[address] = append(d.deposed[address], r)
	} else {
		d.current[address] = r
	}
}

// change reads the values that policies do, and names each resource as it is shown.
func (d *draft) change(plan *driver.Plan) {
	changes, taken := plan.Judged.Resources, make([]*resource, len(plan.Judged.Resources))
	shown := changes
	if len(plan.Shown.Resources) == len(changes) {
		shown = plan.Shown.Resources
	}
	// What moves goes first, since another resource may be made at its old address.
	for i, change := range shown {
		if change.PreviousAddress != "" {
			taken[i] = d.take(change.PreviousAddress, change.Action)
		}
	}
	for i, change := range changes {
		if change.Action == driver.Invoke {
			continue
		}
		r := taken[i]
		if r == nil {
			r = d.take(shown[i].Address, change.Action)
		}
		if r == nil {
			r = &resource{}
			d.all = append(d.all, r)
		}
		r.address, r.after = shown[i].Address, nil
		if change.Action.LeavesResource() {
			r.after = new(d.quote(d.foresee(change, r.ci)))
		}
	}
}

// take gives the resource that a change is about; nil if the stack has none there.
func (d *draft) take(address string, action driver.Action) *resource {
	if old := d.deposed[address]; len(old) > 0 && !action.LeavesResource() {
		d.deposed[address] = old[1:]
		return old[0]
	}
	defer delete(d.current, address)
	return d.current[address]
}

// foresee gives what a resource's CI would be after a change. It keeps what others than the mapping have set, unless
// the resource is made anew.
func (d *draft) foresee(change driver.Change, old cmdb.Located) subject {
	it := subject{class: cmdb.FullName(d.forecast.Class(change.Type)), location: d.forecast.Location(change, d.place)}
	if change.Action == driver.Create || change.Action == driver.Replace {
		old.CI = nil
	} else if old.CI != nil {
		it.class, it.location = old.Class, cmp.Or(old.Location, it.location)
	}
	it.mayBeAnywhere = it.location == ""
	it.record = d.schema.Foresee(old.CI, it.class, change.Address, d.forecast.Attributes(change))
	return it
}

func (d *draft) total() *Estimate {
	e := &Estimate{Cost: *driver.CostWithoutPrices(nil)}
	e.Currency = d.currency
	slices.SortStableFunc(d.all, func(a, b *resource) int { return cmp.Compare(a.address, b.address) })
	absent := &quote{isPriced: true}
	for _, r := range d.all {
		before, after := cmp.Or(r.before, absent), cmp.Or(r.after, absent)
		e.Before, e.After = e.Before.Plus(before.monthly), e.After.Plus(after.monthly)
		counted := before
		if r.ci.CI == nil {
			counted = absent // no budget has counted it yet
		}
		e.RunningBefore = e.RunningBefore.Plus(counted.monthly).Plus(counted.ifStarted)
		e.RunningAfter = e.RunningAfter.Plus(after.monthly).Plus(after.ifStarted)
		if !after.isPriced {
			e.Unpriced = append(e.Unpriced, r.address)
		}
		if without := after.without(); without != "" {
			e.Partial = append(e.Partial, driver.PartialCost{Address: r.address, Without: without})
		}
		if after.isUnknown {
			e.Unknown = append(e.Unknown, r.address)
		}
		if after.isUnknown && after != before || !after.isPriced && counted.isPriced {
			e.Untold = append(e.Untold, r.address)
		}
		if !before.monthly.Equal(after.monthly.Decimal) || r.after == nil && !before.isPriced {
			e.Resources = append(e.Resources,
				driver.ResourceCost{Address: r.address, Before: before.amount(), After: after.amount()})
		}
	}
	return e
}
