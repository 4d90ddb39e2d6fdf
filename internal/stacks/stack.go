// Package stacks keeps what was ordered: each stack with its owner, revisions, outputs and links to other stacks.
// Only an order changes what a stack has in a cloud.
package stacks

import (
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/costs"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/money"
	"cmpd/internal/notify"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/stacks/state"
	"cmpd/internal/templates"
	"cmpd/internal/users"
)

// Service reads stacks, and changes what needs no order.
type Service struct {
	Pool          *pgxpool.Pool
	Key           *seal.Key
	States        state.Store
	Drivers       driver.Set
	Catalog       *catalog.Service
	Creds         *creds.Service
	Policies      *policy.Service
	Users         *users.Service
	Costs         *costs.Service
	OutputsFormat driver.OutputsFormat
	// Scratch is a private folder that each start empties.
	Scratch string
}

// Status is that of a stack.
type Status string

// The statuses of a stack.
const (
	// Processing is for as long as an order that may change it has not ended.
	Processing Status = "processing"
	Active     Status = "active"
	Error      Status = "error"
	Terminated Status = "terminated"
	Unmanaged  Status = "unmanaged"
)

// IsEnd reports whether a stack with this status takes no more orders.
func (s Status) IsEnd() bool { return s == Terminated || s == Unmanaged }

// Stack is what was ordered.
type Stack struct {
	ID               string            `json:"id"`
	Name             string            `json:"name"`
	Status           Status            `json:"status" enum:"processing,active,error,terminated,unmanaged"`
	Item             string            `json:"item"`
	Engine           string            `json:"engine"`
	Service          string            `json:"service,omitempty" doc:"The organization of HCP Terraform or Terraform Enterprise that runs it, as a URL."`
	Features         []driver.Feature  `json:"features" db:"-" nullable:"false" doc:"What its engine can do besides update and destroy."`
	Owner            string            `json:"owner"`
	Group            string            `json:"group" db:"group_name"`
	Account          string            `json:"account"`
	AccountID        string            `json:"account_id"`
	Location         string            `json:"location"`
	Revision         int               `json:"revision"`
	TemplateVersion  string            `json:"template_version"`
	Behind           bool              `json:"behind" db:"-" doc:"Whether its item has another template version now."`
	Inputs           map[string]any    `json:"inputs,omitzero" db:"-" doc:"The values that it was given, with secrets masked. Only GET /stacks/{stack} has them."`
	Outputs          map[string]any    `json:"outputs" db:"-" doc:"By name, with sensitive ones masked."`
	Drifted          bool              `json:"drifted"`
	DriftOrder       string            `json:"drift_order,omitempty" doc:"The check that says what differs."`
	DriftCheckedAt   *time.Time        `json:"drift_checked_at,omitempty"`
	Unsettled        []state.Unsettled `json:"unsettled" nullable:"false"`
	AwaitedOrder     string            `json:"awaited_order,omitempty" doc:"An order that has ended without its run's last state. Further orders wait for that."`
	SetAside         []string          `json:"set_aside" nullable:"false" doc:"The orders whose state is set aside, and has not been restored or given up."`
	DependsOn        []Dependency      `json:"depends_on" nullable:"false"`
	OutOfDate        bool              `json:"out_of_date" db:"-" doc:"Whether an output that it takes has changed since."`
	Protected        bool              `json:"protected"`
	LeaseExpiresAt   *time.Time        `json:"lease_expires_at,omitempty"`
	ExpiryError      string            `json:"expiry_error,omitempty" doc:"Why it could not be destroyed when its lease ended."`
	CreatedAt        time.Time         `json:"created_at"`
	EndedAt          *time.Time        `json:"ended_at,omitempty"`
	Labels           Labels            `json:"labels" nullable:"false"`
	Environment      string            `json:"environment,omitempty" doc:"The name of the one that it is a part of."`
	EnvironmentID    string            `json:"environment_id,omitempty"`
	ShareOutputsWith []string          `json:"share_outputs_with" nullable:"false" doc:"The groups that may take its outputs that are not sensitive."`
	TakenBy          []Taker           `json:"taken_by,omitzero" db:"-" doc:"Who takes its outputs. Only GET /stacks/{stack} has them."`
	FormerBackend    *driver.Backend   `json:"former_backend,omitempty" doc:"Where its state was kept before it was imported."`
	MonthlyCost      *money.Amount     `json:"monthly_cost,omitempty" db:"-" doc:"An estimate, without what has no price. Left out if there is no price list."`
	Currency         string            `json:"currency,omitempty" db:"-"`
	Unpriced         int               `json:"unpriced,omitempty" db:"-" doc:"How many of its CIs have no price."`
	templates.GitName

	// RestingStatus is the one that it shows once it is no longer Processing.
	RestingStatus Status `json:"-"`
	// LockWorker is empty unless a worker has the stack lock.
	// Fence is that of the last order which may have changed it.
	LockWorker string `json:"-"`
	Fence      int64  `json:"-"`
	// HasLease is set from its order on, and LeasedAt from the end of that.
	HasLease bool       `json:"-"`
	LeasedAt *time.Time `json:"-"`
}

// Dependency is another stack's output that a stack takes.
type Dependency struct {
	Stack   string `json:"stack"`
	StackID string `json:"stack_id"`
	Output  string `json:"output"`
	Changed bool   `json:"changed"`
}

// Now is the point of its newest state.
func (stack *Stack) Now() state.Point {
	return state.Point{StackID: stack.ID, Engine: stack.Engine, Fence: stack.Fence}
}

// Ref names it among the users of definitions.
func (stack *Stack) Ref() defs.Ref { return defs.Ref{Kind: defs.StackKind, Name: stack.Name} }

// Holder is the stack as quotas see it.
func (stack *Stack) Holder() policy.Holder {
	return policy.Holder{StackID: stack.ID, Owner: stack.Owner, Group: stack.Group}
}

// Event gives an event that is about the stack.
func (stack *Stack) Event(event notify.Event) notify.Event {
	event.Stack, event.StackID, event.Item = stack.Name, stack.ID, stack.Item
	event.Owner, event.Group = stack.Owner, stack.Group
	return event
}

// CheckLive is an error for a stack that has ended.
func (stack *Stack) CheckLive() error {
	if stack.EndedAt == nil {
		return nil
	}
	return fault.New(fault.Conflict, "the stack %s is %s", stack.Name, stack.Status)
}

// CheckSettled refuses a change that would make a resource twice, or leave it behind.
func (stack *Stack) CheckSettled() error {
	var finished []string
	for _, resource := range stack.Unsettled {
		if resource.Phase == driver.Finished {
			finished = append(finished, resource.Address)
		}
	}
	if finished == nil {
		return nil
	}
	return fault.WithCommand(fault.New(fault.Conflict,
		"the stack %s has unsettled resources, which were made and are not in its state: %s. "+
			"Start their worker again, or have an operator settle each",
		stack.Name, jsonval.Shorten(strings.Join(finished, ", "), 500)), "cmpd settle %s ADDRESS", stack.Name)
}

// CheckNoneSetAside refuses to end a stack that has a state which may hold more than its own does.
func (stack *Stack) CheckNoneSetAside() error {
	if len(stack.SetAside) == 0 {
		return nil
	}
	order := stack.SetAside[0]
	return fault.WithCommand(fault.New(fault.Conflict,
		"the stack %s can't end while the state of order %s is set aside. An operator restores it, or gives it up",
		stack.Name, order), "cmpd restore-state %s %s, or cmpd proceed %[1]s --without-set-aside", stack.Name, order)
}

// CheckMayEnd refuses to destroy or abandon a stack for what no force gets past.
func (stack *Stack) CheckMayEnd() error {
	if err := stack.CheckSettled(); err != nil {
		return err
	}
	if err := stack.CheckNoneSetAside(); err != nil || !stack.Protected {
		return err
	}
	return fault.WithCommand(
		fault.New(fault.Conflict, "the stack %s is protected from deletion: lift its protection first", stack.Name),
		"cmpd amend %s --protected=false", stack.Name)
}

// UnsettledAt gives the oldest entry at an address, a finished one first.
func (stack *Stack) UnsettledAt(address string) (state.Unsettled, error) {
	var addresses []string
	for _, resource := range stack.Unsettled {
		if resource.Address == address {
			return resource, nil
		}
		addresses = append(addresses, resource.Address)
	}
	return state.Unsettled{}, fault.At("address", "%q is not among the unsettled resources of the stack %s%s",
		address, stack.Name, fault.Suggest(address, addresses))
}
