package capi

import (
	"context"
	"errors"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/seal"
)

// Intent is what an order wants of its deploy step, beyond what the step's parameters say.
type Intent struct {
	driver.Options
	// PlanOnly changes nothing. It needs a Gate, which is given the plan.
	// With DriftOnly, only the plan's drift matters.
	PlanOnly, DriftOnly bool
	// Speculative is as in a driver.Request.
	Speculative bool
	// Adopt, if set, is a state to take as the stack's, instead of applying.
	// AdoptNamed, if set, is the name under which the engine's own service has that state.
	Adopt      []byte
	AdoptNamed string
	// Gate, if set, sees the plan before anything is applied.
	Gate Gate
	// Protected refuses a destroy, whichever operation asks for it.
	Protected bool
	// Nodes are those that this worker serves. IsServed reports whether any worker serves one.
	Nodes    []string
	IsServed func(ctx context.Context, node string) (bool, error)
	// Pool is that of the order's account; empty if it has none. Relay makes calls from there.
	Pool  string
	Relay outbound.Relay
	// Service is the one that has the stack's state; empty if cmpd has it.
	Service string
	// SecretFiles are those of the order's accounts. It may be nil.
	SecretFiles driver.SecretFiles
}

// Gate stands between a plan and its apply.
type Gate interface {
	// Saved gives the plan that a step is to apply if it still can; nil if there is none.
	Saved(ctx context.Context, step string) (*driver.Plan, error)
	// Pass is an error if the plan may not be applied, and a Suspension if not yet.
	Pass(ctx context.Context, step string, plan *driver.Plan, origin PlanOrigin) error
}

// PlanOrigin is what a plan was made from, as far as its checks need to know.
type PlanOrigin struct {
	Template *driver.Template
	// Credentials knows those that the engine was given, and no secret that a requester has chosen.
	Credentials *seal.Redactor
}

// Suspension is the error of a step at which its order is to go on later, on any worker that may take it.
type Suspension struct {
	Cause SuspensionCause
	// Node is set for NeedsNode.
	Node string
}

// SuspensionCause says what a suspended order waits for.
type SuspensionCause string

// The causes. Only with RunGoesOn has the step had an effect.
const (
	NeedsApproval SuspensionCause = "it awaits approval"
	NeedsNode     SuspensionCause = "it runs on the node"
	NeedsAgent    SuspensionCause = "its agent has left"
	RunGoesOn     SuspensionCause = "its run goes on without this worker"
)

func (s Suspension) Error() string { return strings.TrimSpace(string(s.Cause) + " " + s.Node) }

// IsSuspension reports whether an order is to go on later after this error.
func IsSuspension(err error) bool {
	_, ok := errors.AsType[Suspension](err)
	return ok
}
