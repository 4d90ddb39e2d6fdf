package blocks

import (
	"context"
	"time"

	"cmpd/internal/capi"
)

// The statuses of a step.
const (
	Pending   = "pending"
	Running   = "running"
	Succeeded = "succeeded"
	Skipped   = "skipped"
	Failed    = "failed"
)

// StepReport is what an order shows of one of its steps. It holds no secret.
type StepReport struct {
	Name string `json:"name"`
	capi.Key
	Status string `json:"status" enum:"pending,running,succeeded,skipped,failed,cancelled,interrupted"`
	// Called outlives a failure of the step's processors, so that a retry does not call the method again.
	Called     bool           `json:"called" doc:"Whether the method has run to its end."`
	StartedAt  *time.Time     `json:"started_at,omitempty"`
	FinishedAt *time.Time     `json:"finished_at,omitempty"`
	Parameters map[string]any `json:"parameters,omitempty" doc:"Their values, redacted."`
	Shown      any            `json:"response,omitempty" doc:"Redacted, with long texts cut short."`
	Error      string         `json:"error,omitempty"`
}

// StepRecord is all that is stored of a step.
type StepRecord struct {
	StepReport
	// Response is redacted, and whole.
	Response any
}

// Recorder stores the steps of an order.
type Recorder interface {
	SaveStep(ctx context.Context, position int, record StepRecord) error
}
