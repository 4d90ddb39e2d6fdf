package schedules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// Status says what becomes of an action on one stack.
type Status string

// The statuses of a run.
const (
	Pending Status = "pending"
	Skipped Status = "skipped"
	Ordered Status = "ordered"
	Refused Status = "refused"
)

// Run is one action of a schedule on one stack.
type Run struct {
	Schedule  string    `json:"schedule"`
	Operation string    `json:"operation"`
	At        time.Time `json:"at" db:"due_at"`
	Status    Status    `json:"status" enum:"pending,skipped,ordered,refused"`
	Order     string    `json:"order,omitempty"`
	Note      string    `json:"note,omitempty" doc:"Who has skipped it, or why its order was refused."`

	StackID string `json:"-"`
}

// Times are those of one stack.
type Times struct {
	Next []Run `json:"next" nullable:"false" doc:"The next time of each action, the soonest first."`
	Last []Run `json:"last" nullable:"false" doc:"The last five that were due, the newest first."`
}

// Times says what the schedules will do with a stack, and have done.
func (s *Service) Times(ctx context.Context, caller auth.Caller, idOrName string) (Times, error) {
	stack, err := stacks.Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return Times{}, err
	}
	return s.timesOf(ctx, s.Pool, stack)
}

func (s *Service) timesOf(ctx context.Context, db postgres.DB, stack *stacks.Stack) (Times, error) {
	times, now := Times{Next: []Run{}, Last: []Run{}}, time.Now()
	schedules, err := s.Schedules.List(ctx, db)
	if err != nil || len(schedules) == 0 {
		return times, err
	}
	stored, err := selectRuns(ctx, db, stack.ID)
	if err != nil {
		return times, fmt.Errorf("reading the stack's scheduled actions: %w", err)
	}
	for _, schedule := range schedules {
		ids, err := s.selected(ctx, db, schedule, stack.ID)
		if err != nil {
			return times, err
		} else if len(ids) == 0 || schedule.Disabled {
			continue
		}
		actions, err := s.actionsOn(ctx, db, schedule, stack)
		if fault.CodeOf(err) == fault.Internal && err != nil {
			return times, err
		}
		for _, action := range actions {
			run := Run{Schedule: schedule.Name, Operation: action.Operation, StackID: stack.ID, Status: Pending}
			run.At = schedule.times(action).Next(now)
			if i := slices.IndexFunc(stored, run.isSameAs); i >= 0 {
				run.Status, run.Note = stored[i].Status, stored[i].Note
			}
			times.Next = append(times.Next, run)
		}
	}
	slices.SortStableFunc(times.Next, func(a, b Run) int { return a.At.Compare(b.At) })
	for _, run := range stored {
		if run.At.Before(now) && len(times.Last) < 5 {
			times.Last = append(times.Last, run)
		}
	}
	return times, nil
}

func (r Run) isSameAs(other Run) bool {
	return r.Schedule == other.Schedule && r.Operation == other.Operation && r.At.Equal(other.At)
}

// Skip leaves out one scheduled action of a stack.
type Skip struct {
	Operation string `json:"operation,omitempty" doc:"Its next time is left out. The default is Stop."`
	Undo      bool   `json:"undo,omitempty" doc:"Takes that back."`
}

// Skip has the schedules leave a stack out the next time that they order an operation. Asked twice, it is the same
// time.
func (s *Service) Skip(ctx context.Context, caller auth.Caller, idOrName string, skip Skip) (times Times, err error) {
	operation := cmp.Or(skip.Operation, "Stop")
	err = pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		stack, err := stacks.HoldLive(ctx, tx, caller, idOrName)
		if err != nil {
			return err
		}
		if times, err = s.timesOf(ctx, tx, stack); err != nil {
			return err
		}
		first := slices.IndexFunc(times.Next, func(run Run) bool { return run.Operation == operation })
		if first < 0 {
			return fault.New(fault.Conflict, "no schedule orders %.100s on the stack %s", operation, stack.Name)
		}
		at, action := times.Next[first].At, "skip"
		for _, run := range times.Next {
			switch run.Status, run.Note = Skipped, "by "+caller.Name; {
			case run.Operation != operation || !run.At.Equal(at):
			case skip.Undo:
				action, err = "undo skip", deleteRun(ctx, tx, run)
			default:
				err = upsertRun(ctx, tx, run)
			}
			if err != nil {
				return err
			}
		}
		if times, err = s.timesOf(ctx, tx, stack); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, action,
			fmt.Sprintf("stack %s %s, %s at %s", stack.Name, stack.ID, operation, at.UTC().Format(time.RFC3339)))
	})
	return times, err
}
