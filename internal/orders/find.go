package orders

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

// Find takes an id or a number. It leaves out the order's steps, changes and approvals.
func Find(ctx context.Context, db postgres.DB, caller auth.Caller, idOrNumber string) (*Order, error) {
	found, err := selectByIDOrNumber(ctx, db, caller, idOrNumber)
	if err != nil {
		return nil, fmt.Errorf("reading the order: %w", err)
	}
	if len(found) == 0 {
		return nil, fault.New(fault.NotFound, "there is no order %q", idOrNumber)
	}
	return found[0], nil
}

// Get is Find for cmpd's own use.
func Get(ctx context.Context, db postgres.DB, idOrNumber string) (*Order, error) {
	return Find(ctx, db, auth.Server, idOrNumber)
}

// Hold reads an order again, with its stack, under that stack's row lock. A speculative plan has its own row held
// instead.
func Hold(ctx context.Context, tx pgx.Tx, known *Order) (*Order, *stacks.Stack, error) {
	if known.Speculative {
		if err := lockRow(ctx, tx, known.ID); err != nil {
			return nil, nil, fmt.Errorf("locking the order's row: %w", err)
		}
	} else if err := stacks.LockRow(ctx, tx, known.StackID); err != nil {
		return nil, nil, fmt.Errorf("locking the stack's row: %w", err)
	}
	stack, err := stacks.Get(ctx, tx, known.StackID)
	if err != nil {
		return nil, nil, err
	}
	order, err := Get(ctx, tx, known.ID)
	return order, stack, err
}

// holdToOperate holds an order whose stack the caller may operate, or a speculative plan of their own.
func holdToOperate(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrNumber string,
) (*Order, *stacks.Stack, error) {
	order, err := Find(ctx, tx, caller, idOrNumber)
	if err != nil {
		return nil, nil, err
	}
	order, stack, err := Hold(ctx, tx, order)
	if err != nil || order.IsSpeculationOf(caller) {
		return order, stack, err
	}
	return order, stack, stack.RequireOperator(caller)
}

// Order reads a whole order. It first waits, for so long at most, until that is neither queued nor running.
func (s *Service) Order(
	ctx context.Context, caller auth.Caller, idOrNumber string, wait time.Duration,
) (*Order, error) {
	order, err := Find(ctx, s.Pool, caller, idOrNumber)
	if err != nil {
		return nil, err
	}
	if order.InProgress() && wait > 0 {
		if order, err = s.await(ctx, order.ID, wait); err != nil {
			return nil, err
		}
	}
	if err := addSteps(ctx, s.Pool, order); err != nil {
		return nil, fmt.Errorf("reading the order's steps: %w", err)
	}
	if order.Speculative {
		// Steps have all of the stack's values and its state, which planning gives no right to see.
		if _, err := stacks.Find(ctx, s.Pool, caller, order.StackID); fault.CodeOf(err) == fault.NotFound {
			order.Steps = []blocks.StepReport{}
		} else if err != nil {
			return nil, err
		}
	}
	if err := s.AddImpact(ctx, s.Pool, caller, order); err != nil {
		return nil, err
	}
	return order, s.addDetails(ctx, s.Pool, order)
}

func addSteps(ctx context.Context, db postgres.DB, order *Order) error {
	reports, err := selectStepReports(ctx, db, order.ID)
	if err != nil {
		return err
	}
	order.Steps = make([]blocks.StepReport, len(reports))
	for i, report := range reports {
		if err := jsonval.Unmarshal(report, &order.Steps[i]); err != nil {
			return err
		}
		// A step that was stopped, or whose worker died, ended as its order did.
		for _, step := range []*blocks.StepReport{&order.Steps[i], order.Steps[i].Undo} {
			if step != nil && step.Status == blocks.Running && !order.InProgress() {
				step.Status = blocks.StepStatus(order.Status)
			}
		}
	}
	return nil
}

// addDetails adds the approvals, the findings, and the changes from the order's plans or, if it made none, from its
// journal.
func (s *Service) addDetails(ctx context.Context, db postgres.DB, order *Order) (err error) {
	if order.Approvals, err = Approvals(ctx, db, order.ID); err != nil {
		return fmt.Errorf("reading the order's approvals: %w", err)
	}
	if order.Report, err = s.Plans.Findings(ctx, db, order.ID); err != nil {
		return err
	}
	made, err := s.Plans.List(ctx, db, order.ID)
	if err != nil {
		return err
	}
	order.Changes = []driver.Change{}
	for _, plan := range made {
		order.PlanID = s.States.Digest(order.PlanID + plan.Shown.Fingerprint)
		order.Changes = append(order.Changes, plan.Shown.Resources...)
		order.Cost = plan.Cost // each plan is of the whole stack
		order.Drift = append(order.Drift, plan.Shown.Drift...)
		order.OutputChanges = append(order.OutputChanges, plan.Shown.Outputs...)
	}
	if len(made) > 0 {
		return s.addGrowths(ctx, db, order)
	}
	planned, err := state.PlannedBy(ctx, db, order.ID)
	if err != nil {
		return fmt.Errorf("reading the order's journal: %w", err)
	}
	for _, change := range planned {
		order.Changes = append(order.Changes, driver.Change{Address: change.Address, Action: change.Action})
	}
	return nil
}

func (s *Service) await(ctx context.Context, id string, wait time.Duration) (*Order, error) {
	changed, stop := s.Hub.Watch(id)
	defer stop()
	for timeUp := time.After(wait); ; {
		order, err := Get(ctx, s.Pool, id)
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
	Stack       string  `query:"stack" doc:"A stack's id or name."`
	Status      Status  `query:"status" enum:"queued,running,awaiting_approval,succeeded,failed,cancelled,rejected,interrupted"`
	Operation   string  `query:"operation"`
	Item        string  `query:"item"`
	Requester   string  `query:"requester"`
	Speculative string  `query:"speculative" enum:"true,false" doc:"Only the plans of code that is not published, or none of those."`
	Unresolved  bool    `query:"unresolved" doc:"Only the last changing order of each stack that is live, or that ended in the last day."`
	Attention   Trouble `query:"attention" enum:"failed,interrupted,drift_check" doc:"Only those that need attention for this reason. For a stack in error, that is the order which left it so."`
	AwaitsMe    bool    `query:"awaits_me" doc:"Only those that the caller may approve or reject now, each with its approvals."`
	Waiting     bool    `query:"waiting" doc:"Only those that no running worker can take, that wait for an earlier run's state, or that a restore holds."`
}

// Orders lists orders, newest first.
func (s *Service) Orders(
	ctx context.Context, caller auth.Caller, query OrderQuery, page postgres.Page,
) (postgres.List[*Order], error) {
	list, err := selectPage(ctx, s.Pool, matching(caller, query), page)
	if err != nil || !query.AwaitsMe {
		return list, err
	}
	for _, order := range list.Items {
		if order.Approvals, err = Approvals(ctx, s.Pool, order.ID); err != nil {
			return list, fmt.Errorf("reading the order's approvals: %w", err)
		}
	}
	return list, nil
}

// Progress lists what an order, which the caller has read, has planned and done so far.
func (s *Service) Progress(ctx context.Context, order *Order) ([]state.Progress, error) {
	return state.ProgressOf(ctx, s.Pool, order.ID)
}

// State gives the state as an order left it, or the one that it set aside.
func (s *Service) State(ctx context.Context, caller auth.Caller, idOrNumber string, setAside bool) ([]byte, error) {
	order, err := Find(ctx, s.Pool, caller, idOrNumber)
	if err != nil {
		return nil, err
	}
	if err := caller.RequireTo(auth.OperateAll, "read an order's state"); err != nil {
		return nil, err
	}
	load := s.stateLeftBy
	if setAside {
		load = s.stateSetAsideBy
	}
	data, err := load(ctx, s.Pool, order)
	if err != nil {
		return nil, err
	}
	return data, audit.Record(ctx, s.Pool, caller, "read state", "stack "+order.Stack+", order "+order.ID)
}

func (s *Service) stateLeftBy(ctx context.Context, db postgres.DB, order *Order) ([]byte, error) {
	data, err := s.States.Load(ctx, db, order.Point())
	if err == nil && data == nil {
		return nil, fault.New(fault.NotFound, "order %d has no state", order.Number)
	}
	return data, err
}

func (s *Service) stateSetAsideBy(ctx context.Context, db postgres.DB, order *Order) ([]byte, error) {
	data, err := s.States.LoadSetAside(ctx, db, order.StackID, order.ID)
	if err == nil && data == nil {
		return nil, fault.New(fault.NotFound, "order %d has set no state aside", order.Number)
	}
	return data, err
}
