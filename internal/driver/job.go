package driver

import (
	"context"
	"encoding/json"
	"time"

	"cmpd/internal/platform/git"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/seal"
)

// Request is what one step of an order asks of an engine.
type Request struct {
	// StackID never changes, and no two stacks share it. A name is free again once its stack has ended.
	StackID, StackName string
	OrderID, Step      string

	Template *Template
	Settings Settings
	Destroy  bool
	// PlanOnly is set if this job's plan will not be applied, and Adopts if it only shows whether the State, which is
	// not yet the stack's, fits the template.
	PlanOnly, Adopts bool
	// DriftOnly asks for a plan of which only the Drift matters. It is never applied.
	DriftOnly bool
	// Speculative is set, with PlanOnly, for an order that does not have the stack's lock. Other jobs of the stack may
	// run beside this one, so it must neither change nor end anything of theirs. Its plan is discarded once it is made.
	Speculative bool
	Options     Options

	// State is the stack's state so far; nil if it has none.
	State []byte
	// Files are what KeepFiles was last given; nil if nothing. KeepFiles stores with the stack what a run has left
	// beside its template, in the driver's own format. It may be nil.
	Files     []byte
	KeepFiles func(ctx context.Context, files []byte) error
	// TakeOutputs answers each read of another state that the template has. It may be nil. A driver calls it in
	// Prepare, and only for a template that has some.
	TakeOutputs func(ctx context.Context, reads []StateRead) ([]TakenOutputs, error)
	// Last is what the stack last ran with, or for an order that goes back to a revision, what that one did.
	// It is the zero value for a stack that has never run.
	Last Deployment
	// Saved is the plan of a preview, or one that was approved; nil if there is none.
	// The job should keep to its Deployment.
	Saved *Plan

	// Variables have passed Variable.Check. One that is missing has its default. Secrets are seal.Handles.
	Variables map[string]any
	// Env is the account's environment with its mapped credentials, as text or handles.
	Env map[string]any
	// AccountEnv is the same as the order has it, also where its block passes on none of it. It is for an engine that
	// can do nothing without its cloud.
	AccountEnv map[string]any
	// Providers holds the arguments to replace in provider blocks, by the block's name.
	Providers map[string]map[string]any
	// Bucket is where the account lets an engine put files for its service to read; empty if it names none.
	Bucket string
	// SourceAuth signs in to fetch private parts of the template.
	SourceAuth git.Auth

	// Place is where the engine is to run. Relay is how the driver's own calls reach the account's cloud.
	Place Place
	Relay outbound.Relay
	// SecretFiles may be nil.
	SecretFiles SecretFiles
	// CheckLock is an error once the order has lost its stack's lock. It may be nil.
	CheckLock func(ctx context.Context) error

	// Redactor knows the order's secrets, and learns those that the driver finds. Log adds a line to the order's log.
	Redactor *seal.Redactor
	Log      func(line string)
}

// WorkID names the request's work folder, and its slot on an executor.
func (r Request) WorkID() string {
	if r.Speculative {
		return r.OrderID
	}
	return r.StackID
}

// Options narrow what an engine does. Each is set only if the driver has the Feature for it.
type Options struct {
	Target, Replace []string
	NoRefresh       bool
	// Import holds the id of each resource to import, by its address. The apply changes only the state, whatever else
	// the plan shows.
	Import map[string]string
	// Forget takes an address out of the state, and Move gives the first of two the second. Neither applies anything.
	Forget string
	Move   []string
}

// Deployment is what a run is made with.
type Deployment struct {
	TemplateVersion string `json:"template_version"`
	Engine          string `json:"engine"`
	EngineVersion   string `json:"engine_version"`
	// LockFile pins what else the engine runs, in the driver's own format. It may be empty.
	LockFile string `json:"lock_file"`
}

// InUse is what a driver's caches must keep, however long ago it was used.
type InUse struct {
	// Deployments are what something has run with, or is to. Any of their parts may be empty.
	Deployments []Deployment
	// LongestRun is for how long the oldest running order has run. Whatever was used since may be in use still.
	LongestRun time.Duration
}

// Job is a request that is ready for its engine. Where a method takes a plan, nil asks for a run without one.
type Job interface {
	// Plan works out what an apply would do, and changes nothing of the stack. The observer gets only text for the log.
	Plan(ctx context.Context, observer Observer) (*Plan, error)
	// CanApply reports whether a saved plan was made from all the same as this job, and can still be applied.
	CanApply(ctx context.Context, saved *Plan) (bool, error)
	// Discard removes what a plan that will never be applied has left in the engine's service.
	Discard(ctx context.Context, plan *Plan) error

	// Record says what Apply is about to do with this plan. It is stored before Apply is called.
	Record(plan *Plan) (Record, error)
	// Apply applies exactly the plan or, with none, works out the changes and makes them at once. The observer gets
	// the last state however the run ends. When ctx ends, the run stops gently, and Apply returns once it has.
	// But if the cause is ErrWorkerLeaving, a run that is not OnWorker is left alone, with a RunError that has GoesOn.
	Apply(ctx context.Context, plan *Plan, observer Observer) error
}

// Plan is what an engine would change.
type Plan struct {
	Deployment Deployment `json:"deployment"`
	// Basis is a digest of all that it was made from, for CanApply.
	Basis string `json:"basis"`
	// Shown has each secret masked that the request's Redactor knows.
	Shown Changes `json:"review"`
	// Judged has only that masked which the template marks, so that nobody can hide a value from a policy by making
	// it their password. It is never shown.
	Judged Changes `json:"bare"`
	// Archive is what Apply needs of it, and JSON the plan as the engine itself writes it.
	// Both may hold secrets in clear.
	Archive []byte `json:"-"`
	JSON    []byte `json:"-"`
	// Secrets are those that were known when it was judged, for whoever judges it again. The gate sets them.
	Secrets []any `json:"secrets,omitempty"`
	// Cost is nil where there is no price list. The gate sets it.
	Cost *Cost `json:"cost,omitempty"`
}

// PlanRebuilder is a Driver that can stand in for a plan which was never made, so that a policy can be tried on it.
type PlanRebuilder interface {
	// RebuildPlan gives as much of a Plan's JSON as two of its own snapshots can tell.
	RebuildPlan(before, after *Snapshot) ([]byte, error)
}

// Record is what is stored of a run before it has any effect.
type Record struct {
	Deployment Deployment
	// Providers holds the version of each provider, by its address.
	Providers map[string]string
	// Recipe is what Export needs of the run, as JSON. It is stored encrypted, and may be nil.
	Recipe json.RawMessage
	// Handle names the run for Recover and Resume. It is stored in clear, so it holds no secret.
	Handle json.RawMessage
	Home   Home
}
