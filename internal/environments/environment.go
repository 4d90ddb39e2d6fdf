// Package environments orders a blueprint's parts as one. A change of an environment is stored with a step for each
// part, and each step places an ordinary order once those that it needs have succeeded.
package environments

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/notify"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
	"cmpd/internal/stacks"
	"cmpd/internal/users"
)

// Needs are what the service works with.
type Needs struct {
	Pool    *pgxpool.Pool
	Key     *seal.Key
	Hub     *postgres.Hub
	Log     *slog.Logger
	Orders  *orders.Service
	Stacks  *stacks.Service
	Catalog *catalog.Service
	Creds   *creds.Service
	CMDB    *cmdb.Service
	Users   *users.Service
	Scripts *processors.Service
	Notify  notify.Publish
}

// Service keeps blueprints and environments.
type Service struct {
	Needs
	Blueprints defs.Table[*Blueprint]
}

// New registers the kind Blueprint.
func New(store *defs.Store, needs Needs) *Service {
	s := &Service{Needs: needs}
	s.Blueprints = defs.Register(store, defs.Kind[*Blueprint]{
		Name: "Blueprint", Plural: "blueprints", Write: auth.Design, Check: s.check, Show: s.show,
	})
	return s
}

// Environment is what was ordered of a blueprint.
type Environment struct {
	ID             string         `json:"id"`
	Name           string         `json:"name"`
	Blueprint      string         `json:"blueprint"`
	Status         stacks.Status  `json:"status" enum:"processing,active,error,terminated"`
	Owner          string         `json:"owner"`
	Group          string         `json:"group" db:"group_name"`
	Account        string         `json:"account" doc:"That of the parts which name none. Empty if each has one choice."`
	Location       string         `json:"location"`
	Labels         stacks.Labels  `json:"labels" nullable:"false" doc:"Each part's stack has them too."`
	Parameters     map[string]any `json:"parameters,omitzero" db:"-" doc:"With sensitive ones masked. Left out of lists, as are outputs, parts and change."`
	Outputs        map[string]any `json:"outputs,omitzero" db:"-" doc:"With sensitive ones masked. One whose part is not there yet is left out."`
	Parts          []PartStatus   `json:"parts,omitzero" db:"-" doc:"In the order of its newest change."`
	Change         *Change        `json:"change,omitempty" db:"-" doc:"Its newest change, which may be a preview."`
	AwaitsApproval bool           `json:"awaits_approval,omitempty" db:"-" doc:"Whether all that is left of its change waits for an approver."`
	LeaseExpiresAt *time.Time     `json:"lease_expires_at,omitempty"`
	CreatedAt      time.Time      `json:"created_at"`
	EndedAt        *time.Time     `json:"ended_at,omitempty"`

	// LeasedAt is the end of its first change.
	LeasedAt *time.Time `json:"-"`
}

// PartStatus is one part of an environment, and what the newest change does with it.
type PartStatus struct {
	Name        string        `json:"name"`
	Item        string        `json:"item"`
	Stack       string        `json:"stack" doc:"The name that its stack has, or will have."`
	StackID     string        `json:"stack_id,omitempty"`
	Status      string        `json:"status" enum:"pending,processing,active,error,terminated,unmanaged" doc:"Its stack's, or pending while it has none."`
	Needs       []string      `json:"needs" nullable:"false" doc:"The parts that its step waits for."`
	Action      Action        `json:"action" enum:"create,update,destroy"`
	Step        StepStatus    `json:"step" enum:"waiting,ordered,succeeded,unchanged,deferred,failed,blocked,cancelled"`
	Order       string        `json:"order,omitempty" doc:"The id of the order that its step has placed."`
	OrderNumber int64         `json:"order_number,omitempty"`
	OrderStatus orders.Status `json:"order_status,omitempty"`
	Note        string        `json:"note,omitempty" doc:"Why it has failed, has not started, or can't be planned yet."`
}

// pending is the status of a part that has no stack.
const pending = "pending"

// ChangeStatus is that of a change.
type ChangeStatus string

// The statuses of a change.
const (
	Running   ChangeStatus = "running"
	Succeeded ChangeStatus = "succeeded"
	Failed    ChangeStatus = "failed"
)

// Change is one create, update or destroy of an environment, or the preview of one.
type Change struct {
	ID         string       `json:"id"`
	Operation  string       `json:"operation" enum:"CreateStack,UpdateStack,DeleteStack"`
	Preview    bool         `json:"preview"`
	Status     ChangeStatus `json:"status" enum:"running,succeeded,failed"`
	Requester  string       `json:"requester"`
	Comment    string       `json:"comment,omitempty"`
	Error      string       `json:"error,omitempty"`
	CreatedAt  time.Time    `json:"created_at"`
	FinishedAt *time.Time   `json:"finished_at,omitempty"`

	// Due is set while a step may be ready to start.
	Due          bool   `json:"-"`
	SealedDesign []byte `json:"-"`
}

// Action is what a step is to do with its part.
type Action string

// The actions of a step.
const (
	Create  Action = "create"
	Update  Action = "update"
	Destroy Action = "destroy"
)

// StepStatus says how far a step is.
type StepStatus string

// The statuses of a step.
const (
	StepWaiting   StepStatus = "waiting"
	StepOrdered   StepStatus = "ordered"
	StepSucceeded StepStatus = "succeeded"
	// StepUnchanged is for a part that the change does not affect.
	StepUnchanged StepStatus = "unchanged"
	// StepDeferred is, in a preview, for a part that can't be planned until another has been applied.
	StepDeferred StepStatus = "deferred"
	StepFailed   StepStatus = "failed"
	// StepBlocked is for a part that needs one which has failed.
	StepBlocked   StepStatus = "blocked"
	StepCancelled StepStatus = "cancelled"
)

func (s StepStatus) isOpen() bool { return s == StepWaiting || s == StepOrdered }

func (s StepStatus) isFailure() bool {
	return s == StepFailed || s == StepBlocked || s == StepCancelled
}

func (e *Environment) awaitsApproval() bool {
	awaits := false
	for _, part := range e.Parts {
		if part.Step == StepOrdered && part.OrderStatus != orders.AwaitingApproval {
			return false
		}
		awaits = awaits || part.Step == StepOrdered
	}
	return awaits && !e.Change.Due
}

// CanBeOperatedBy reports whether the caller may change the environment.
func (e *Environment) CanBeOperatedBy(caller auth.Caller) bool {
	return caller.Can(auth.OperateAll) || caller.Can(auth.PlaceOrders) && caller.Holds(e.Owner, e.Group)
}

func (e *Environment) stackName(part string) string { return e.Name + "-" + part }

func (e *Environment) auditTarget() string { return "environment " + e.Name + " " + e.ID }

// keepCI has the environment's CI say what it is now.
func (s *Service) keepCI(ctx context.Context, tx pgx.Tx, e *Environment, isEnded bool, actor string) error {
	return s.CMDB.KeepEnvironment(ctx, tx, cmdb.Environment{
		ID: e.ID, Name: e.Name, Blueprint: e.Blueprint, Owner: e.Owner, Group: e.Group, Ended: isEnded,
	}, actor)
}

func (e *Environment) checkResting() error {
	if e.Status != stacks.Processing {
		return nil
	}
	return fault.WithCommand(
		fault.New(fault.Conflict, "the environment %s is being changed: wait for that, or cancel it", e.Name),
		"cmpd cancel --environment %s", e.Name)
}
