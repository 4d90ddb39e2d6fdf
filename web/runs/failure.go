package runs

import (
	"fmt"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
	"cmpd/internal/stacks/state"
)

// harm is how far an order that did not succeed has come with its stack's resources. That its engine has started does
// not tell: an engine that plans and applies in one run may fail in the plan.
type harm int

const (
	changedNothing harm = iota
	mayHaveChanged
	beganToChange
)

var harmWords = map[harm]string{
	changedNothing: " before it changed any resource",
	mayHaveChanged: ", and may have changed some resources",
	beganToChange:  " after it had begun to change resources",
}

func (r orderView) harm() harm {
	switch {
	case !r.HadEffect:
		return changedNothing
	case r.applies():
		return beganToChange
	case r.Status == orders.Interrupted, r.hasLostTrack(), slices.ContainsFunc(r.Steps, mayHaveEffect):
		return mayHaveChanged
	}
	return changedNothing
}

// hasLostTrack reports whether its run may have done more than cmpd has heard of.
func (r orderView) hasLostTrack() bool {
	return r.stack == nil || r.stack.AwaitedOrder == r.ID || slices.Contains(r.stack.SetAside, r.ID) ||
		slices.ContainsFunc(r.stack.Unsettled, func(resource state.Unsettled) bool { return resource.Order == r.ID })
}

// mayHaveEffect reports whether a step's REST call may have changed something that no undo has taken back.
func mayHaveEffect(step blocks.StepReport) bool {
	return step.Effect && step.Status != blocks.Undone && (step.Undo == nil || !step.Undo.Called)
}

// ending says how an order that did not succeed has ended, and what that means for the resources.
func (r orderView) ending() string {
	ended := "was " + string(r.Status)
	if r.Status == orders.Failed {
		ended = "failed"
	}
	return fmt.Sprintf("Order %d %s%s", r.Number, ended, harmWords[r.harm()])
}
