package stacks

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// The statuses of an order.
const (
	Queued           = "queued"
	Running          = "running"
	AwaitingApproval = "awaiting_approval"
	Succeeded        = "succeeded"
	Failed           = "failed"
	Cancelled        = "cancelled"
	Rejected         = "rejected"
	Interrupted      = "interrupted"
)

// unfinished lists, for SQL, the statuses of an order that has not ended.
const unfinished = `('queued', 'running', 'awaiting_approval')`

// Order is one request to run one operation on one stack.
type Order struct {
	ID            string              `json:"id"`
	Number        int64               `json:"number"`
	Status        string              `json:"status" enum:"queued,running,awaiting_approval,succeeded,failed,cancelled,rejected,interrupted"`
	Stack         string              `json:"stack" doc:"The stack's name."`
	StackID       string              `json:"stack_id"`
	Item          string              `json:"item"`
	Operation     string              `json:"operation"`
	Requester     string              `json:"requester"`
	RetryOf       string              `json:"retry_of,omitempty"`
	Preview       bool                `json:"preview"`
	FromPreview   string              `json:"from_preview,omitempty"`
	Node          string              `json:"node,omitempty" doc:"The node that it was handed to."`
	Waiting       string              `json:"waiting,omitempty" doc:"Why it can't start, if that is for want of a worker, or of an admin's word after a restore."`
	Error         string              `json:"error"`
	Steps         []blocks.StepReport `json:"steps,omitzero" doc:"Left out of lists, as are changes, drift and output_changes."`
	Changes       []tfplan.Change     `json:"changes,omitzero" doc:"What the engine planned."`
	Drift         []tfplan.Change     `json:"drift,omitempty" doc:"What was changed outside cmpd, and would be put right."`
	OutputChanges []tfplan.Attribute  `json:"output_changes,omitempty"`
	PlanID        string              `json:"plan_id,omitempty" doc:"Changes when the plan does."`
	Approvals     []Approval          `json:"approvals,omitempty" doc:"Left out of lists."`
	CreatedAt     time.Time           `json:"created_at"`
	StartedAt     *time.Time          `json:"started_at,omitempty"`
	FinishedAt    *time.Time          `json:"finished_at,omitempty"`
	LogRemovedAt  *time.Time          `json:"log_removed_at,omitempty" doc:"When its log was removed for its age."`
	PlanRemovedAt *time.Time          `json:"plan_removed_at,omitempty" doc:"When its plan was removed for its age. Changes then has addresses and actions at most."`

	hadEffect, scheduled, partial, cancelRequested bool
	fence                                          int64
}

// readOnly reports whether the order is a preview or a drift check.
func (o *Order) readOnly() bool { return o.Preview || o.Operation == blocks.CheckDrift }

// InProgress reports whether the order is queued or running.
func (o *Order) InProgress() bool { return o.Status == Queued || o.Status == Running }

func selectOrders(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Order, error) {
	rows, _ := db.Query(ctx, `
		SELECT o.id, o.number, o.status, s.name, s.id, s.item, o.operation, o.requester, coalesce(o.retry_of, ''), o.error,
		       o.created_at, o.started_at, o.finished_at, o.log_removed_at, o.plan_removed_at, o.had_effect, coalesce(o.fence, 0),
		       o.preview, coalesce(o.from_preview, ''), o.node, o.scheduled, o.partial, o.cancel_requested, o.status = 'queued' AND NOT `+served+`,
		       o.status = 'queued' AND `+held+`
		FROM orders o JOIN stacks s ON s.id = o.stack_id `+clauses, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Order, error) {
		var o Order
		var unserved, isHeld bool
		err := row.Scan(&o.ID, &o.Number, &o.Status, &o.Stack, &o.StackID, &o.Item, &o.Operation, &o.Requester, &o.RetryOf, &o.Error,
			&o.CreatedAt, &o.StartedAt, &o.FinishedAt, &o.LogRemovedAt, &o.PlanRemovedAt, &o.hadEffect, &o.fence,
			&o.Preview, &o.FromPreview, &o.Node, &o.scheduled, &o.partial, &o.cancelRequested, &unserved, &isHeld)
		if isHeld {
			o.Waiting = waitingForResume
		} else if unserved {
			o.Waiting = waitingFor(o.Node)
		}
		return &o, err
	})
}

func findOrder(ctx context.Context, db postgres.DB, idOrNumber string) (*Order, error) {
	return seeOrder(ctx, db, auth.Server, idOrNumber)
}

// seeOrder takes an id or a number. It leaves out the steps and changes.
func seeOrder(ctx context.Context, db postgres.DB, caller auth.Caller, idOrNumber string) (*Order, error) {
	filter := seenOrders(caller)
	if number, err := strconv.ParseInt(idOrNumber, 10, 64); err == nil && !postgres.IsID(idOrNumber) {
		filter.Add("o.number = ?", number)
	} else {
		filter.Add("o.id = ?", postgres.Text(idOrNumber))
	}
	orders, err := selectOrders(ctx, db, filter.Where(), filter.Args...)
	if err != nil {
		return nil, fmt.Errorf("reading the order: %w", err)
	}
	if len(orders) == 0 {
		return nil, fault.New(fault.NotFound, "there is no order %q", idOrNumber)
	}
	return orders[0], nil
}

// Order reads an order by its id or number. It first waits, for so long at most, until it is neither queued nor running.
func (s *Service) Order(ctx context.Context, caller auth.Caller, idOrNumber string, wait time.Duration) (*Order, error) {
	order, err := seeOrder(ctx, s.Pool, caller, idOrNumber)
	if err == nil && order.InProgress() && wait > 0 {
		order, err = s.await(ctx, order.ID, wait)
	}
	if err != nil {
		return nil, err
	}
	reports, err := postgres.Column[[]byte](ctx, s.Pool, `SELECT shown FROM order_steps WHERE order_id = $1 ORDER BY position`, order.ID)
	if err != nil {
		return nil, err
	}
	order.Steps = make([]blocks.StepReport, len(reports))
	for i, report := range reports {
		if err := jsonval.Unmarshal(report, &order.Steps[i]); err != nil {
			return nil, err
		}
		// A step that was stopped, or whose worker died, ended as its order did.
		if order.Steps[i].Status == blocks.Running && !order.InProgress() {
			order.Steps[i].Status = order.Status
		}
		if undo := order.Steps[i].Undo; undo != nil && undo.Status == blocks.Running && !order.InProgress() {
			undo.Status = order.Status
		}
	}
	return order, s.addDetails(ctx, s.Pool, order)
}

// addDetails adds the approvals, and the changes from the order's plans or, if it made none, from its journal.
func (s *Service) addDetails(ctx context.Context, db postgres.DB, order *Order) (err error) {
	order.Changes = []tfplan.Change{}
	plans, errPlans := s.plans(ctx, db, order.ID)
	order.Approvals, err = approvalsOf(ctx, db, order.ID)
	err = cmp.Or(errPlans, err)
	for _, plan := range plans {
		review := plan.Review
		order.PlanID = s.outputDigest(order.PlanID + review.Fingerprint)
		order.Changes, order.Drift = append(order.Changes, review.Changes...), append(order.Drift, review.Drift...)
		order.OutputChanges = append(order.OutputChanges, review.Outputs...)
	}
	if err != nil || plans != nil {
		return err
	}
	type entry struct{ Address, Action string }
	planned, err := postgres.Rows[entry](ctx, db,
		`SELECT address, action FROM journal WHERE order_id = $1 AND phase = $2 ORDER BY position`, order.ID, engine.Planned)
	for _, e := range planned {
		order.Changes = append(order.Changes, tfplan.Change{Address: e.Address, Action: e.Action})
	}
	return err
}

func (s *Service) await(ctx context.Context, id string, wait time.Duration) (*Order, error) {
	changed, stop := s.Hub.Watch(id)
	defer stop()
	for timeUp := time.After(wait); ; {
		order, err := findOrder(ctx, s.Pool, id)
		if err != nil || !order.InProgress() {
			return order, err
		}
		select {
		case <-changed:
		case <-timeUp:
			return order, nil
		case <-s.Hub.Closed():
			return order, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// OrderQuery narrows a list of orders. Empty fields don't.
type OrderQuery struct {
	Stack      string `query:"stack" doc:"A stack's id or name."`
	Status     string `query:"status" enum:"queued,running,awaiting_approval,succeeded,failed,cancelled,rejected,interrupted"`
	Operation  string `query:"operation"`
	Item       string `query:"item"`
	Requester  string `query:"requester"`
	Unresolved bool   `query:"unresolved" doc:"Only the last changing order of each stack that is live, or that ended in the last day."`
	Waiting    bool   `query:"waiting" doc:"Only those that no running worker can take, or that a restore holds."`
}

// Orders lists orders, newest first.
func (s *Service) Orders(ctx context.Context, caller auth.Caller, query OrderQuery, page postgres.Page) (list postgres.List[*Order], err error) {
	filter := seenOrders(caller)
	if postgres.IsID(query.Stack) {
		filter.Add("s.id = ?", query.Stack)
	} else {
		filter.AddIf("s.name = ?", query.Stack)
	}
	filter.AddIf("o.status = ?", query.Status)
	filter.AddIf("o.operation = ?", query.Operation)
	filter.AddIf("s.item = ?", query.Item)
	filter.AddIf("o.requester = ?", query.Requester)
	if query.Unresolved {
		filter.Add(`NOT o.read_only AND NOT EXISTS (SELECT FROM orders WHERE stack_id = o.stack_id AND number > o.number AND NOT read_only AND NOT partial)
			AND (s.ended_at IS NULL OR s.ended_at > now() - interval '1 day' AND NOT EXISTS (SELECT FROM stacks WHERE name = s.name AND id > s.id AND NOT draft))`)
	}
	if query.Waiting {
		filter.Add("o.status = 'queued' AND (NOT " + served + " OR " + held + ")")
	}
	clauses, err := filter.Paged(page, "o.id", true)
	if err != nil {
		return list, err
	}
	orders, err := selectOrders(ctx, s.Pool, clauses, filter.Args...)
	return postgres.Cut(page, orders, func(o *Order) string { return o.ID }), err
}

// Progress is the engine's last word on one resource.
type Progress struct{ Address, Action, Phase string }

// Progress lists what an order, which the caller has read, has planned and done so far. What failed or goes on comes first.
func (s *Service) Progress(ctx context.Context, order *Order) ([]Progress, error) {
	return postgres.Rows[Progress](ctx, s.Pool, `
		SELECT address, (array_agg(action ORDER BY position))[1], (array_agg(phase ORDER BY position DESC))[1] AS last
		FROM journal WHERE order_id = $1 GROUP BY address
		ORDER BY array_position($2::text[], (array_agg(phase ORDER BY position DESC))[1]), min(position)`,
		order.ID, []string{engine.Failed, engine.Begun})
}

// holdOrder reads an order under its stack's row lock.
func holdOrder(ctx context.Context, tx pgx.Tx, idOrNumber string) (*Order, *Stack, error) {
	order, err := findOrder(ctx, tx, idOrNumber)
	if err != nil {
		return nil, nil, err
	}
	stack, err := holdStack(ctx, tx, order.StackID)
	if err != nil {
		return nil, nil, err
	}
	order, err = findOrder(ctx, tx, order.ID)
	return order, stack, err
}
