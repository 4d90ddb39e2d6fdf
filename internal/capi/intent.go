package capi

import (
	"context"

	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfplan"
)

// Intent is what an order wants of its Terraform step, beyond what the step's parameters say.
type Intent struct {
	engine.Options
	// PlanOnly changes nothing. It needs a Gate, which is given the plan.
	PlanOnly bool
	// Adopt, if set, is a state to take as the stack's, instead of applying.
	Adopt []byte
	// Gate, if set, sees the plan before anything is applied.
	Gate Gate
	// Protected refuses a destroy, whichever operation asks for it.
	Protected bool
	// Nodes are those that this worker serves.
	Nodes []string
}

// Plan is one step's saved plan.
type Plan struct {
	Deployment Deployment `json:"deployment"`
	// Basis is a digest of all that it was made from. It can be applied for as long as that is the same.
	Basis  string      `json:"basis"`
	Review tfplan.Plan `json:"review"`
	// Bare is Review with only that masked which the template marks. It is for policies, and never shown.
	Bare tfplan.Plan `json:"bare"`
	// Archive holds secrets in clear.
	Archive []byte `json:"-"`
}

// Gate stands between a plan and its apply.
type Gate interface {
	// Held gives the plan that a step is to apply if it still can; nil if there is none.
	Held(ctx context.Context, step string) (*Plan, error)
	// Pass is an error if the plan may not be applied, and a Suspension if not yet.
	Pass(ctx context.Context, step string, plan *Plan) error
}

// Suspension is the error of a step that has changed nothing, and at which its order is to go on later.
type Suspension struct {
	// Node is set if a worker of that node has to run the step. Otherwise the order waits for an approval.
	Node   string
	Reason string
}

func (s Suspension) Error() string { return s.Reason }
