package catalog

import (
	"cmp"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// Lease says how long an item's stacks live.
type Lease struct {
	Default defs.Duration `json:"default,omitempty" doc:"What an order gets unless it asks. Left out, max."`
	Max     defs.Duration `json:"max,omitempty" doc:"The longest life, extensions included."`
	Warn    defs.Duration `json:"warn,omitempty" doc:"How long before the end the owner is told. Left out, a day, or a quarter of a shorter lease."`
}

// Shorthand lets a time stand for the default.
func (Lease) Shorthand() string { return "default" }

// Check reports terms that contradict each other.
func (l Lease) Check(c *defs.Checker) {
	if l.Max != "" && l.Default.Value() > l.Max.Value() {
		c.Add("lease.default", "this is longer than max")
	}
}

// Choose gives how long something new lives; nil for as long as it is wanted.
func (l Lease) Choose(problems *fault.Problems, caller auth.Caller, asked defs.Duration) *time.Duration {
	length := cmp.Or(asked, l.Default, l.Max).Value()
	if l.Max != "" && length > l.Max.Value() && !caller.Can(auth.OperateAll) {
		problems.Add("lease", "the longest lease of this item is %s", l.Max)
	}
	if length == 0 {
		return nil
	}
	return &length
}
