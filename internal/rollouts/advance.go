package rollouts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// KeepAdvancing takes each rollout further when an order ends, until ctx ends. Every server may run it.
func (s *Service) KeepAdvancing(ctx context.Context) {
	ended, stop := s.Hub.Watch(orders.StatusTopic)
	defer stop()
	for {
		running, _ := selectRunning(ctx, s.Pool) // should the database be away, the next round asks again
		for _, id := range running {
			s.advance(ctx, id)
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
		case <-time.After(2 * time.Second):
		}
	}
}

// advance places all the orders that a rollout has room for, each in a transaction of its own.
func (s *Service) advance(ctx context.Context, id string) {
	for goesOn := true; goesOn; {
		err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
			goesOn, err = s.next(ctx, tx, id)
			return err
		})
		if err != nil {
			if ctx.Err() == nil {
				s.Log.Error("taking a rollout further", "rollout", id, "error", err)
			}
			return
		}
	}
}

// next takes in the orders that have ended, and starts one more stack if it can. It reports whether there may be room
// for another.
func (s *Service) next(ctx context.Context, tx pgx.Tx, id string) (goesOn bool, err error) {
	r, err := hold(ctx, tx, auth.Server, id)
	if err != nil || r.Status != Running {
		return false, err
	}
	open, err := s.takeResults(ctx, tx, r)
	if err != nil {
		return false, err
	}
	inProgress := len(slices.DeleteFunc(slices.Clone(open), Member.awaitsApproval))
	waiting, err := selectMembers(ctx, tx, id, pending, 1)
	switch {
	case err != nil:
		return false, fmt.Errorf("reading the rollout's stacks: %w", err)
	case r.hasGivenUp() && inProgress == 0:
		return false, s.end(ctx, tx, auth.Server, r, Failed)
	case len(waiting)+len(open) == 0:
		return false, s.end(ctx, tx, auth.Server, r, Succeeded)
	case r.hasGivenUp(), len(waiting) == 0, inProgress >= r.Parallel:
		return false, nil
	}
	member := waiting[0]
	if !r.Preview && len(open) > 0 && open[0].Wave < member.Wave {
		return false, nil
	}
	// The go-ahead of a wave that has no stack is asked for before the next one that has.
	if !r.Preview &&
		slices.ContainsFunc(r.Waves[r.ApprovedWave:member.Wave], func(w WaveStatus) bool { return w.Approve }) {
		r.Status, r.AwaitedWave = Paused, member.Wave
		return false, updateStatus(ctx, tx, r)
	}
	if err := s.move(ctx, tx, r, &member); err != nil {
		return false, err
	}
	return member.Progress != ordered || inProgress+1 < r.Parallel, updateMember(ctx, tx, id, member)
}

func (m Member) awaitsApproval() bool { return m.Status == string(orders.AwaitingApproval) }

// takeResults stores how each order has ended, counts the failures, and gives the stacks whose orders have not.
func (s *Service) takeResults(ctx context.Context, tx pgx.Tx, r *Rollout) (open []Member, err error) {
	members, err := selectMembers(ctx, tx, r.ID, ordered, 0)
	if err != nil {
		return nil, fmt.Errorf("reading the rollout's stacks: %w", err)
	}
	for _, member := range members {
		switch orders.Status(member.Status) {
		case orders.Queued, orders.Running, orders.AwaitingApproval:
			open = append(open, member)
			continue
		case orders.Succeeded:
			member.Progress = succeeded
		default:
			member.Progress = failed
			r.Failures++
		}
		if err := s.summarize(ctx, tx, r, &member); err != nil {
			return nil, err
		}
		if err := updateMember(ctx, tx, r.ID, member); err != nil {
			return nil, err
		}
	}
	return open, nil
}

// move orders one stack's update, as the rollout's requester. A refusal is that stack's failure.
func (s *Service) move(ctx context.Context, tx pgx.Tx, r *Rollout, member *Member) error {
	stack, err := stacks.Hold(ctx, tx, member.StackID)
	if err != nil {
		return err
	}
	if stack.EndedAt != nil || stack.TemplateVersion == r.TemplateVersion && stack.RestingStatus == stacks.Active {
		member.Progress, member.Summary = skipped, "it has ended, or has been moved, since the rollout began"
		return nil
	}
	if stack.Item != r.Item {
		member.Progress, member.Summary = skipped, "it has moved to the item "+stack.Item+" since the rollout began"
		return nil
	}
	var request orders.OperateRequest
	if err := s.Key.OpenJSON(requestLabel(r.ID), r.SealedRequest, &request); err != nil {
		return err
	}
	var order *orders.Order
	caller, err := s.Users.Caller(ctx, tx, r.Requester)
	if err == nil {
		member.Dropped, err = s.droppedValues(ctx, tx, stack, r.TemplateVersion)
	}
	if err == nil {
		order, err = s.Orders.Operate(ctx, orders.Submission{Caller: caller, Tx: tx}, stack.ID, request)
	}
	switch {
	case err == nil:
		member.Progress, member.Order = ordered, order.ID
	case fault.CodeOf(err) == fault.Internal:
		return err
	default:
		member.Progress, member.Summary = failed, describeRefusal(err)
	}
	return nil
}

func (s *Service) droppedValues(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, version string) ([]string, error) {
	inputs, err := s.Stacks.Inputs(ctx, tx, stack, 0)
	if err != nil {
		return nil, err
	}
	inputs.TemplateVersion = version
	template, err := s.Catalog.Template(ctx, tx, inputs)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(defs.Keys(inputs.Values),
		func(name string) bool { return template.Variable(name) != nil }), nil
}

// end gives a rollout its last status, and cancels those of its orders that have not begun. One that runs goes on.
func (s *Service) end(ctx context.Context, tx pgx.Tx, caller auth.Caller, r *Rollout, status Status) error {
	members, err := selectMembers(ctx, tx, r.ID, ordered, 0)
	if err != nil {
		return fmt.Errorf("reading the rollout's stacks: %w", err)
	}
	for _, member := range members {
		order, _, err := orders.Hold(ctx, tx, &orders.Order{ID: member.Order, StackID: member.StackID})
		if err != nil {
			return err
		} else if order.FinishedAt != nil || order.Status == orders.Running || order.HadEffect {
			continue
		}
		if err := s.Orders.CancelIn(ctx, tx, caller, order.ID); err != nil && fault.CodeOf(err) == fault.Internal {
			return err
		}
	}
	r.Status, r.AwaitedWave = status, 0
	return updateStatus(ctx, tx, r)
}
