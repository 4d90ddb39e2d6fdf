package schedules

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// OrderDue notes what has become due for each stack, and then places those orders one by one.
func (s *Service) OrderDue(ctx context.Context) error {
	marks, err := selectMarks(ctx, s.Pool)
	if err != nil {
		return fmt.Errorf("reading the schedules' times: %w", err)
	}
	for _, m := range marks {
		schedule, err := s.Schedules.Get(ctx, s.Pool, m.Schedule)
		if err == nil && !schedule.Disabled {
			err = s.noteDue(ctx, schedule, m)
		}
		if err != nil && fault.CodeOf(err) != fault.NotFound {
			return fmt.Errorf("the schedule %s: %w", m.Schedule, err)
		}
	}
	for len(marks) > 0 {
		err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error { return s.orderOne(ctx, tx) })
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// noteDue stores the latest due actions for each selected stack, and moves the mark, in one transaction. Of two servers
// that have read the same mark, one does.
func (s *Service) noteDue(ctx context.Context, schedule *Schedule, m mark) error {
	at, actions := schedule.latest(m.Until, m.Now)
	if actions == nil {
		return nil
	}
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if moved, err := moveMark(ctx, tx, m); err != nil || !moved {
			return err
		}
		ids, err := s.selected(ctx, tx, schedule, "")
		if err != nil {
			return err
		}
		return insertRuns(ctx, tx, schedule.Name, at, actions, ids)
	})
}

// selected gives the ids of the live stacks that a schedule acts on: all, or just the one that is named if it is one.
func (s *Service) selected(ctx context.Context, db postgres.DB, schedule *Schedule, only string) ([]string, error) {
	caller, err := s.Users.Caller(ctx, db, schedule.RunAs)
	if fault.CodeOf(err) == fault.Unauthenticated || err == nil && !caller.Can(auth.PlaceOrders) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ids, err := selectStacks(ctx, db, caller, schedule, only)
	return ids, fault.Wrap(err, "listing the schedule's stacks")
}

// orderOne gives pgx.ErrNoRows if nothing is left.
func (s *Service) orderOne(ctx context.Context, tx pgx.Tx) error {
	if err := defs.Hold(ctx, tx); err != nil {
		return err
	}
	run, err := holdPending(ctx, tx)
	if err != nil {
		return err
	}
	switch order, err := s.order(ctx, tx, run); {
	case errors.Is(err, errNotOffered):
		return deleteRun(ctx, tx, run)
	case err == nil:
		run.Status, run.Order = Ordered, order.ID
	case fault.CodeOf(err) == fault.Internal:
		return fmt.Errorf("ordering %s for the schedule %s: %s", run.Operation, run.Schedule, err.Error())
	default:
		run.Status, run.Note = Refused, err.Error()
		target := fmt.Sprintf("%s of the stack %s by the schedule %s: %s", run.Operation, run.StackID, run.Schedule,
			err)
		if err := audit.Record(ctx, tx, auth.Server, "denied", target); err != nil {
			return err
		}
	}
	return upsertRun(ctx, tx, run)
}

var errNotOffered = errors.New("the stack has no such operation")

func (s *Service) order(ctx context.Context, tx pgx.Tx, run Run) (*orders.Order, error) {
	schedule, err := s.Schedules.Get(ctx, tx, run.Schedule)
	if err != nil {
		return nil, err
	}
	stack, err := stacks.Get(ctx, tx, run.StackID)
	if err != nil {
		return nil, err
	}
	actions, err := s.actionsOn(ctx, tx, schedule, stack)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(actions, func(action Action) bool {
		return action.Operation == run.Operation && schedule.times(action).Next(run.At.Add(-1)).Equal(run.At)
	})
	if i < 0 {
		return nil, errNotOffered
	}
	// Behind an order that awaits approval or a worker, they would pile up and then all run at once.
	if number, err := selectUnfinished(ctx, tx, run); err != nil {
		return nil, err
	} else if len(number) > 0 {
		return nil, fault.New(fault.Conflict, "order %d, of the same action, has not ended", number[0])
	}
	caller, err := s.Users.Caller(ctx, tx, schedule.RunAs)
	if err != nil {
		return nil, err
	}
	return s.Orders.Operate(ctx, orders.Submission{Caller: caller, Tx: tx}, stack.ID, orders.OperateRequest{
		Operation: run.Operation, Change: catalog.Change{Parameters: actions[i].Parameters},
		Reason: orders.Reason{Comment: "By the schedule " + schedule.Name},
	})
}

// actionsOn gives those of a schedule whose operation a stack has. One with nothing to stop gets no Stop.
func (s *Service) actionsOn(
	ctx context.Context, db postgres.DB, schedule *Schedule, stack *stacks.Stack,
) ([]Action, error) {
	offered, err := s.Orders.OfferedOn(ctx, db, stack)
	return slices.DeleteFunc(slices.Clone(schedule.Actions), func(action Action) bool {
		return stack.EndedAt != nil || !isBuiltIn(action.Operation) &&
			!slices.ContainsFunc(offered, func(o orders.Offered) bool { return o.Name == action.Operation })
	}), err
}

// Prune forgets what was due more than a month ago.
func (s *Service) Prune(ctx context.Context) error { return deleteOldRuns(ctx, s.Pool) }
