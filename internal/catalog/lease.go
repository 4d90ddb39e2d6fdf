package catalog

import "cmpd/internal/defs"

// Lease says how long an item's stacks live.
type Lease struct {
	Default defs.Duration `json:"default,omitempty" doc:"What an order gets unless it asks. Left out, max."`
	Max     defs.Duration `json:"max,omitempty" doc:"The longest life, extensions included."`
	Warn    defs.Duration `json:"warn,omitempty" doc:"How long before the end the owner is told. Left out, a day, or a quarter of a shorter lease."`
}

// Shorthand lets a time stand for the default.
func (Lease) Shorthand() string { return "default" }

func (l Lease) check(c *defs.Checker) {
	if l.Max != "" && l.Default.Value() > l.Max.Value() {
		c.Add("lease.default", "this is longer than max")
	}
}
