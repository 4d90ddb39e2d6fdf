// Package pullrequests plans each pull request against the stacks that it would change, reports to its forge, and
// updates those stacks once it is merged.
//
// An event only makes a request's row due. Whichever server then claims the row asks the forge how the request stands,
// so neither the order of events nor their number matters.
package pullrequests

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/forge"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/templates"
)

// Service keeps pull requests.
type Service struct {
	Pool      *pgxpool.Pool
	Key       *seal.Key
	Hub       *postgres.Hub
	Log       *slog.Logger
	Orders    *orders.Service
	Catalog   *catalog.Service
	Templates *templates.Service
	Creds     *creds.Service
	// PublicURL starts each link. Without it there are none.
	PublicURL string
	// Webhook reads one as it is now. Source is where its last event came from. Webhooks are above this package.
	Webhook func(ctx context.Context, name, source string) (Webhook, error)
}

// Webhook is what matters here of one.
type Webhook struct {
	// Plans is nil if it plans nothing.
	Plans *Settings
	// Caller is its user, with its items.
	Caller auth.Caller
}

// Status says how far a request's plans are or, once it has any, its updates. For one stack it is mostly its order's.
type Status string

// The statuses that are not an order's.
const (
	// Waiting is that of a stack whose order is yet to be placed.
	Waiting Status = "waiting"
	// HeldBack is that of one that takes outputs of a stack whose update has failed.
	HeldBack Status = "held_back"
	// Skipped is that of a stack or a request for which there is nothing to do.
	Skipped Status = "skipped"
)

// Some statuses of orders. Running also stands for queued.
const (
	Running          = Status(orders.Running)
	AwaitingApproval = Status(orders.AwaitingApproval)
	Succeeded        = Status(orders.Succeeded)
	Failed           = Status(orders.Failed)
	Cancelled        = Status(orders.Cancelled)
)

func (s Status) isUnderWay() bool { return s == Waiting || s == Running || s == AwaitingApproval }

// hasFailed is also true of a stack whose order was rejected, interrupted or cancelled, and of one that is held back.
func (s Status) hasFailed() bool { return !s.isUnderWay() && s != Succeeded && s != Skipped }

// Request is a pull request that a webhook has heard of.
type Request struct {
	ID            string      `json:"id"`
	Webhook       string      `json:"webhook" db:"hook"`
	Repository    string      `json:"repository" doc:"As its forge names it."`
	Number        int         `json:"number"`
	Title         string      `json:"title"`
	URL           string      `json:"url" doc:"Its page at the forge."`
	State         forge.State `json:"state" enum:"open,closed,merged"`
	Branch        string      `json:"branch" doc:"The one that it is to be merged into."`
	Commit        string      `json:"commit" db:"head" doc:"The one that was planned."`
	MergeCommit   string      `json:"merge_commit,omitempty"`
	Status        Status      `json:"status" enum:"running,awaiting_approval,succeeded,failed,cancelled,skipped" doc:"That of its plans or, after a merge that is applied, of its updates."`
	Summary       string      `json:"summary"`
	Error         string      `json:"error" doc:"Why its stacks could not be planned or updated at the last try."`
	DeliveryError string      `json:"delivery_error" doc:"Why the forge could not be asked or told at the last try."`
	NextTryAt     *time.Time  `json:"next_try_at,omitempty" doc:"When what has failed is tried again."`
	OtherStacks   int         `json:"other_stacks" doc:"How many more it changes, which are out of reach for the webhook's user."`
	Plans         []Member    `json:"plans,omitzero" db:"-" doc:"Left out of lists, as are updates."`
	Updates       []Member    `json:"updates,omitzero" db:"-"`
	CreatedAt     time.Time   `json:"created_at"`
	UpdatedAt     time.Time   `json:"updated_at"`
	// RunAs is the webhook's user at the last event.
	RunAs string `json:"-"`
}

// Name is such as acme/infra#7.
func (r *Request) Name() string { return fmt.Sprintf("%s#%d", r.Repository, r.Number) }

// CanBeRefreshedBy reports whether the caller may have cmpd take the request up again.
func (r *Request) CanBeRefreshedBy(caller auth.Caller) bool {
	return caller.Can(auth.OperateAll) || caller.Can(auth.PlaceOrders) && caller.Name == r.RunAs
}

func (r *Request) auditTarget() string {
	return "pull request " + r.Name() + " of Webhook " + r.Webhook
}

// phase tells a request's plans from its updates.
type phase string

const (
	planning phase = "plan"
	applying phase = "apply"
)

// Member is the plan or the update of one stack.
type Member struct {
	Stack       string `json:"stack"`
	StackID     string `json:"stack_id"`
	Status      Status `json:"status" doc:"Its order's, with running for queued too. Without one: waiting, held_back, skipped, cancelled, or failed where the order was refused."`
	Order       string `json:"order,omitempty" db:"order_id"`
	OrderNumber int64  `json:"order_number,omitempty"`
	Changes     string `json:"changes,omitempty" doc:"Such as: 1 to create, 2 to update."`
	Note        string `json:"note,omitempty"`
	Error       string `json:"error,omitempty"`

	Phase          phase  `json:"-"`
	ConfigProvider string `json:"-"`
	Template       string `json:"-"`
	// Version is the one that an update gives the stack.
	Version string `json:"-"`
	// PlanDigests stand for a plan that has succeeded. IsShown is set once the comment has had that while the request
	// was open.
	PlanDigests []string `json:"-"`
	IsShown     bool     `json:"-"`
	// IsReplanned is set once a plan that was interrupted has been given its second try.
	IsReplanned bool `json:"-"`
}

// row is a request with all that is stored of it.
type row struct {
	Request
	// Origin is the git.Key of its repository.
	Origin, DefaultBranch, Source string
	// Heard is the commit and the state that the last event gave, at HeardAt.
	Heard   heard
	HeardAt time.Time
	// Refreshes counts how often somebody has asked for one, and Refreshed how many of those were done.
	Refreshes, Refreshed int
	// Base is the forge's own. Applies is set if the merge is to update the stacks.
	Base    string
	Applies bool
	// Changed is nil until the templates that Commit changes are known.
	Changed []changedTemplate
	// MergeSeenAt is set once the stacks to update are known.
	MergeSeenAt *time.Time
	// Unreported is set while the forge may lack some news.
	Unreported bool
	Posted     posted
	// PausedUntil is the end of the forge's rate limit.
	PausedUntil time.Time
	// Ticket counts the events, and Claim names the pass that has the row.
	Ticket   int64
	Claim    string
	Attempts int
}

type heard struct {
	Commit string `json:"commit"`
	IsOpen bool   `json:"is_open"`
}

// changedTemplate is one whose files a request changes.
type changedTemplate struct {
	ConfigProvider string `json:"config_provider"`
	Path           string `json:"path"`
	IsRemoved      bool   `json:"is_removed,omitempty"`
	// IsBehind is set if the branch has changed it too, since the request left that.
	IsBehind bool `json:"is_behind,omitempty"`
}

// posted is what the forge has.
type posted struct {
	CommentID int64 `json:"comment_id"`
	// DeletedID is that of the last comment which somebody has deleted.
	DeletedID int64 `json:"deleted_id"`
	// Digest is that of the comment's text, as it was written at At.
	Digest string       `json:"digest"`
	At     time.Time    `json:"at"`
	Status forge.Status `json:"status"`
}

func (r *row) phase() phase {
	if r.Applies {
		return applying
	}
	return planning
}
