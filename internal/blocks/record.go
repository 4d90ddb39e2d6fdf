package blocks

import (
	"context"
	"time"

	"cmpd/internal/capi"
)

// StepStatus says how far a step has come.
type StepStatus string

// The statuses of a step.
const (
	Pending   StepStatus = "pending"
	Running   StepStatus = "running"
	Succeeded StepStatus = "succeeded"
	Skipped   StepStatus = "skipped"
	Failed    StepStatus = "failed"
	Undone    StepStatus = "undone"
)

// StepReport is what an order shows of one of its steps. It holds no secret.
type StepReport struct {
	Name  string   `json:"name" doc:"A step of an operation that was called has its caller's name and a slash before its own."`
	Type  StepType `json:"type,omitempty" enum:"cloud_api,script,operation"`
	Owner string   `json:"owner,omitempty" doc:"The block that it is written in."`
	capi.Key
	Block     string     `json:"block,omitempty"`
	Operation string     `json:"operation,omitempty"`
	Status    StepStatus `json:"status" enum:"pending,running,succeeded,skipped,failed,undone,cancelled,interrupted"`
	// Called outlives a failure of the step's processors, so that a retry does not call the method again.
	Called     bool           `json:"called" doc:"Whether the method has run to its end."`
	CallID     string         `json:"call_id,omitempty" doc:"The same in each retry that takes this call over."`
	Effect     bool           `json:"had_effect,omitempty" doc:"Whether a REST call may have changed something."`
	Kept       bool           `json:"kept,omitempty" doc:"Whether its undo is ruled out by keep_after_apply."`
	Undid      []string       `json:"undid,omitempty" doc:"The calls of earlier orders that it takes back."`
	Replaces   string         `json:"replaces,omitempty" doc:"The call whose undo this retry finished before it ran the step again."`
	StartedAt  *time.Time     `json:"started_at,omitempty"`
	FinishedAt *time.Time     `json:"finished_at,omitempty"`
	Parameters map[string]any `json:"parameters,omitempty" doc:"Their values, redacted."`
	Shown      any            `json:"response,omitempty" doc:"Redacted, with long texts cut short."`
	Error      string         `json:"error,omitempty"`
	Warning    string         `json:"warning,omitempty" doc:"Set in a preview that has skipped it, if the plan depends on it."`
	Undo       *StepReport    `json:"undo,omitempty" doc:"Its undo, once that has started."`
}

func (r *StepReport) undone() bool { return r.Status == Undone || r.Undo != nil && r.Undo.Called }

// inEffect reports whether the call ran to its end, and was not undone.
func (r *StepReport) inEffect() bool { return r.Called && !r.undone() }

// undoMayHaveWorked reports whether its undo broke off at a point where it may have worked.
func (r *StepReport) undoMayHaveWorked() bool {
	return r.Undo != nil && r.Undo.Effect && !r.Undo.Called
}

// StepRecord is all that is stored of a step.
type StepRecord struct {
	StepReport
	// Response is redacted, and whole.
	Response any
}

// PastStep is a step of an earlier order. Its response may be a whole state, so it is read only when needed.
type PastStep struct {
	StepReport
	Response func(ctx context.Context) (any, error)
}

// Recorder stores the steps of an order.
type Recorder interface {
	SaveStep(ctx context.Context, position int, record StepRecord) error
	// PastSteps gives the steps of the stack's earlier orders, oldest first.
	PastSteps(ctx context.Context) ([]PastStep, error)
	// MarkEffect records that the order may change something. It is an error if another order has taken the stack.
	MarkEffect(ctx context.Context) error
	// ClearEffect takes that back, unless an engine has started.
	ClearEffect(ctx context.Context) error
}
