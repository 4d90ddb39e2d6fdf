// Package rollouts moves an item's stacks to a template version, in waves. A rollout is stored with a row for each
// stack, and places an ordinary update for one after another.
package rollouts

import (
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
	"cmpd/internal/users"
)

// Service starts, steers and reads rollouts.
type Service struct {
	Pool    *pgxpool.Pool
	Key     *seal.Key
	Hub     *postgres.Hub
	Log     *slog.Logger
	Orders  *orders.Service
	Stacks  *stacks.Service
	Catalog *catalog.Service
	Users   *users.Service
}

// Status is that of a rollout.
type Status string

// The statuses of a rollout.
const (
	Running   Status = "running"
	Paused    Status = "paused"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Rollout is the move of an item's stacks to one version.
type Rollout struct {
	ID              string `json:"id"`
	Status          Status `json:"status" enum:"running,paused,succeeded,failed,cancelled"`
	Item            string `json:"item"`
	TemplateVersion string `json:"template_version"`
	templates.GitName
	Requester      string       `json:"requester"`
	Preview        bool         `json:"preview"`
	Parallel       int          `json:"parallel"`
	MaxFailures    int          `json:"max_failures"`
	AwaitedWave    int          `json:"awaited_wave,omitempty" doc:"The wave, from 1, that waits for a go-ahead."`
	AwaitsApproval bool         `json:"awaits_approval,omitempty" db:"-" doc:"Whether it can't go on until an approver has decided on an order."`
	Stacks         int          `json:"stacks" doc:"How many it has."`
	Moved          int          `json:"moved" doc:"How many of their orders have succeeded."`
	Failures       int          `json:"failures"`
	Waves          []WaveStatus `json:"waves" doc:"In a list, they have no status and no stacks."`
	Groups         []Group      `json:"groups,omitempty" db:"-" doc:"In a preview, the stacks whose plans are equal, the most first."`
	CreatedAt      time.Time    `json:"created_at"`
	FinishedAt     *time.Time   `json:"finished_at,omitempty"`

	// ApprovedWave is the last that has had its go-ahead.
	ApprovedWave  int    `json:"-"`
	SealedRequest []byte `json:"-"`
}

// Wave is some stacks of a rollout. The next starts once all their orders have ended.
type Wave struct {
	Labels  stacks.Labels `json:"labels" doc:"A stack is in the first wave whose labels it has. Every stack has those of {}."`
	Approve bool          `json:"approve,omitempty" doc:"Pauses the rollout before this wave."`
}

// WaveStatus is a wave with how far it is.
type WaveStatus struct {
	Wave
	Status string   `json:"status,omitempty" enum:"pending,running,paused,succeeded,failed,cancelled"`
	Stacks []Member `json:"stacks,omitzero"`
}

// Member is one stack of a rollout.
type Member struct {
	Stack       string `json:"stack"`
	StackID     string `json:"stack_id"`
	Status      string `json:"status" doc:"Its order's. Without one: pending, skipped, or failed where the order was refused."`
	Order       string `json:"order,omitempty"`
	OrderNumber int64  `json:"order_number,omitempty"`
	Summary     string `json:"summary,omitempty" doc:"Why it has failed or was skipped or, in a preview, what its plan does."`
	// Dropped is empty until its turn has come.
	Dropped []string `json:"dropped,omitempty" doc:"The variables whose values the new version drops."`

	Position int      `json:"-"`
	Wave     int      `json:"-"`
	Progress progress `json:"-"`
	Digest   string   `json:"-"`
}

// Group is stacks whose plans change the same attributes of the same resources, or that can't move for the same reason.
type Group struct {
	Summary string   `json:"summary"`
	Failed  bool     `json:"failed,omitempty"`
	Dropped []string `json:"dropped,omitempty" doc:"The variables whose values the new version drops."`
	Stacks  []string `json:"stacks"`
	Order   string   `json:"order,omitempty" doc:"The preview of the first of them."`
}

// progress is how far a rollout is with one stack.
type progress string

const (
	pending   progress = "pending"
	ordered   progress = "ordered"
	succeeded progress = "succeeded"
	failed    progress = "failed"
	skipped   progress = "skipped"
)

// CanBeSteeredBy reports whether the caller may pause, resume and cancel the rollout.
func (r *Rollout) CanBeSteeredBy(caller auth.Caller) bool {
	return caller.Can(auth.OperateAll) || caller.Can(auth.PlaceOrders) && caller.Name == r.Requester
}

// hasGivenUp reports whether it starts no more stacks. A preview plans them all.
func (r *Rollout) hasGivenUp() bool { return !r.Preview && r.Failures > r.MaxFailures }

func (r *Rollout) auditTarget() string { return "rollout " + r.ID + " of " + r.Item }

func requestLabel(rolloutID string) string { return "rollout " + rolloutID }
