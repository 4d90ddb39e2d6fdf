// Package orders places orders, and keeps them from then to their end: their queue, approvals, retries and statuses.
// The package runner carries them out.
package orders

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/impact"
	"cmpd/internal/notify"
	"cmpd/internal/orders/plans"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
	"cmpd/internal/templates"
	"cmpd/internal/users"
)

// Service places and reads orders.
type Service struct {
	Pool      *pgxpool.Pool
	Key       *seal.Key
	Hub       *postgres.Hub
	Queue     Queue
	Stacks    *stacks.Service
	States    state.Store
	Plans     plans.Store
	Drivers   driver.Set
	Catalog   *catalog.Service
	Templates *templates.Service
	Blocks    *blocks.Service
	Creds     *creds.Service
	Policies  *policy.Service
	Users     *users.Service
	Notify    notify.Publish
}

// Order is one request to run one operation on one stack.
type Order struct {
	ID             string              `json:"id"`
	Number         int64               `json:"number"`
	Status         Status              `json:"status" enum:"queued,running,awaiting_approval,succeeded,failed,cancelled,rejected,interrupted"`
	Stack          string              `json:"stack" doc:"The stack's name."`
	StackID        string              `json:"stack_id"`
	Item           string              `json:"item"`
	FromItem       string              `json:"from_item,omitempty" doc:"Set where the order moves its stack from this item to item."`
	Adopts         []string            `json:"adopts,omitempty" doc:"Set for an adoption: the ids of its CIs."`
	Operation      string              `json:"operation"`
	Requester      string              `json:"requester"`
	OnBehalfOf     string              `json:"on_behalf_of,omitempty" doc:"The user for whom the requester has ordered the stack."`
	Comment        string              `json:"comment,omitempty" doc:"The requester's reason."`
	RetryOf        string              `json:"retry_of,omitempty"`
	Preview        bool                `json:"preview"`
	Speculative    bool                `json:"speculative,omitempty" doc:"Set for a preview of code that is not published. It can't be applied."`
	Ref            string              `json:"ref,omitempty" doc:"The branch, tag or commit that a speculative plan was asked for. One of an upload has none."`
	Commit         string              `json:"commit,omitempty" db:"commit_hash" doc:"The commit that the ref named."`
	FromPreview    string              `json:"from_preview,omitempty"`
	Node           string              `json:"node,omitempty" doc:"The node that it was handed to."`
	Waiting        string              `json:"waiting,omitempty" db:"-" doc:"Why it can't start, if that is for want of a worker, of an earlier run's state, or of an admin's word after a restore."`
	WaitingCommand string              `json:"waiting_command,omitempty" db:"-" doc:"The CLI's way to do what waiting advises."`
	Error          string              `json:"error"`
	DismissedBy    string              `json:"dismissed_by,omitempty" doc:"The user who has said that its failure needs no more attention."`
	Steps          []blocks.StepReport `json:"steps,omitzero" db:"-" doc:"Left out of lists, as are changes, drift and output_changes."`
	Changes        []driver.Change     `json:"changes,omitzero" db:"-" doc:"What the engine planned."`
	Drift          []driver.Change     `json:"drift,omitempty" db:"-" doc:"What was changed outside cmpd, and would be put right."`
	OutputChanges  []driver.Attribute  `json:"output_changes,omitempty" db:"-"`
	Cost           *driver.Cost        `json:"cost,omitempty" db:"-" doc:"The stack's, before and after. Left out of lists, and without a plan or a price list."`
	PlanID         string              `json:"plan_id,omitempty" db:"-" doc:"Changes when the plan does. Two orders that would do the same have the same."`
	Approvals      []Approval          `json:"approvals,omitempty" db:"-" doc:"Left out of lists, but for those with awaits_me."`
	CreatedAt      time.Time           `json:"created_at"`
	StartedAt      *time.Time          `json:"started_at,omitempty"`
	FinishedAt     *time.Time          `json:"finished_at,omitempty"`
	LogRemovedAt   *time.Time          `json:"log_removed_at,omitempty" doc:"When its log was removed for its age."`
	PlanRemovedAt  *time.Time          `json:"plan_removed_at,omitempty" doc:"When its plan was removed for its age. Changes then has addresses and actions at most."`

	policy.Report
	impact.Seen

	// Engine is its stack's.
	Engine string `json:"-"`
	// Fence is 0 until it starts.
	Fence int64 `json:"-"`
	// HadEffect is set once it may have changed something.
	HadEffect bool `json:"-"`
	// Scheduled is set for a drift check that nobody asked for, which gives way to all other orders.
	Scheduled bool `json:"-"`
	// Partial is set where it leaves some or all of the template unapplied, so that its success mends no failure.
	Partial         bool `json:"-"`
	CancelRequested bool `json:"-"`
}

// ReadOnly reports whether the order is a preview or a drift check.
func (o *Order) ReadOnly() bool { return o.Preview || o.Operation == blocks.CheckDrift }

// InProgress reports whether the order is queued or running.
func (o *Order) InProgress() bool { return o.Status == Queued || o.Status == Running }

// Point is that of the state as the order leaves it.
func (o *Order) Point() state.Point {
	return state.Point{StackID: o.StackID, Engine: o.Engine, Fence: o.Fence}
}

// RequestNumber is the order's number as ServiceNow writes that of a requested item.
func (o *Order) RequestNumber() string { return fmt.Sprintf("RITM%07d", o.Number) }

// IsOwnOrderOf reports whether that user has placed it, or has had it placed for them.
func (o *Order) IsOwnOrderOf(user string) bool {
	return user == o.Requester || user != "" && user == o.OnBehalfOf
}

// isByServer reports whether cmpd placed it unasked.
func (o *Order) isByServer() bool { return o.Requester == auth.Server.Name }
