package driver

import (
	"fmt"

	"cmpd/internal/format/money"
)

// Cost is what a whole stack costs by the month, before and after a plan.
type Cost struct {
	Currency  string         `json:"currency"`
	Before    money.Amount   `json:"before" doc:"For a month of 730 hours, without what has no price."`
	After     money.Amount   `json:"after"`
	Unpriced  []string       `json:"unpriced" nullable:"false" doc:"The addresses of what after leaves out."`
	Unknown   []string       `json:"unknown" nullable:"false" doc:"Those of unpriced whose price depends on a value that is secret, or known only after the apply."`
	Resources []ResourceCost `json:"resources" nullable:"false" doc:"Those whose cost changes."`
}

// ResourceCost is how a plan changes the monthly cost of one resource.
type ResourceCost struct {
	Address string        `json:"address"`
	Before  *money.Amount `json:"before,omitempty" doc:"Left out if it has no price, and 0 if it does not exist."`
	After   *money.Amount `json:"after,omitempty"`
}

// CostWithoutPrices is the cost of changes where there is no price list.
func CostWithoutPrices(changes []Change) *Cost {
	cost := &Cost{Unpriced: []string{}, Unknown: []string{}, Resources: []ResourceCost{}}
	for _, change := range changes {
		if change.Action.LeavesResource() {
			cost.Unpriced = append(cost.Unpriced, change.Address)
		}
	}
	return cost
}

// LeavesResource reports whether the stack has the resource after such a change.
func (a Action) LeavesResource() bool { return a != Delete && a != Forget && a != Invoke }

// String is the totals, as in "10.00 → 12.50 USD a month (+2.50), without 2 that have no price".
func (c *Cost) String() string {
	text := fmt.Sprintf("%s → %s a month (%s)",
		c.Before.Rounded(), c.After.In(c.Currency), c.After.Minus(c.Before).Signed())
	switch len(c.Unpriced) {
	case 0:
		return text
	case 1:
		return text + ", without 1 resource that has no price"
	}
	return fmt.Sprintf("%s, without %d resources that have no price", text, len(c.Unpriced))
}

// CostLine says of one resource what it costs, or why that is not known.
type CostLine struct{ Address, Text string }

// Lines lists the resources whose cost changes, and then the others that have no price.
func (c *Cost) Lines() (lines []CostLine) {
	reasons := map[string]string{}
	for _, address := range c.Unpriced {
		reasons[address] = "no price"
	}
	for _, address := range c.Unknown {
		reasons[address] = "not known until the apply"
	}
	for _, resource := range c.Resources {
		before, after := "no price", reasons[resource.Address]
		if resource.Before != nil {
			before = resource.Before.Rounded()
		}
		if resource.After != nil {
			after = resource.After.Rounded()
		}
		lines = append(lines, CostLine{resource.Address, before + " → " + after})
		delete(reasons, resource.Address)
	}
	for _, address := range c.Unpriced {
		if reason, isLeft := reasons[address]; isLeft {
			lines = append(lines, CostLine{address, reason})
		}
	}
	return lines
}
