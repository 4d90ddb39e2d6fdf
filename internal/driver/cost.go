package driver

import (
	"fmt"
	"strings"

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
	Partial   []PartialCost  `json:"partial" nullable:"false" doc:"Those of which after leaves out a part."`
}

// PartialCost names what a resource's price leaves out, such as an instance's root volume.
type PartialCost struct {
	Address string `json:"address"`
	Without string `json:"without"`
}

// ResourceCost is how a plan changes the monthly cost of one resource.
type ResourceCost struct {
	Address string        `json:"address"`
	Before  *money.Amount `json:"before,omitempty" doc:"Left out if it has no price, and 0 if it does not exist."`
	After   *money.Amount `json:"after,omitempty"`
}

// CostWithoutPrices is the cost of changes where there is no price list.
func CostWithoutPrices(changes []Change) *Cost {
	cost := &Cost{Unpriced: []string{}, Unknown: []string{}, Resources: []ResourceCost{}, Partial: []PartialCost{}}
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
	var leftOut []string
	if count := len(c.Unpriced); count == 1 {
		leftOut = append(leftOut, "1 resource that has no price")
	} else if count > 1 {
		leftOut = append(leftOut, fmt.Sprintf("%d resources that have no price", count))
	}
	if count := len(c.Partial); count == 1 {
		leftOut = append(leftOut, "a part of 1 resource")
	} else if count > 1 {
		leftOut = append(leftOut, fmt.Sprintf("parts of %d resources", count))
	}
	if len(leftOut) == 0 {
		return text
	}
	return text + ", without " + strings.Join(leftOut, " and ")
}

// CostLine says of one resource what it costs, or why that is not known.
type CostLine struct{ Address, Text string }

// Lines lists the resources whose cost changes, and then the others that have no price, or none for a part.
func (c *Cost) Lines() (lines []CostLine) {
	reasons := map[string]string{}
	for _, address := range c.Unpriced {
		reasons[address] = "no price"
	}
	for _, address := range c.Unknown {
		reasons[address] = "not known until the apply"
	}
	for _, part := range c.Partial {
		reasons[part.Address] = "without " + part.Without
	}
	for _, resource := range c.Resources {
		before, after := "no price", reasons[resource.Address]
		if resource.Before != nil {
			before = resource.Before.Rounded()
		}
		if resource.After != nil && after != "" {
			after = resource.After.Rounded() + ", " + after
		} else if resource.After != nil {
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
	for _, part := range c.Partial {
		if reason, isLeft := reasons[part.Address]; isLeft {
			lines = append(lines, CostLine{part.Address, "priced " + reason})
		}
	}
	return lines
}
