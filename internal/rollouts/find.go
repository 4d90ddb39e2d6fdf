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
	"cmpd/internal/platform/postgres"
)

// find reads a rollout without its stacks. It is seen by its requester, and by those who see every stack.
func find(ctx context.Context, db postgres.DB, caller auth.Caller, id string) (*Rollout, error) {
	found, err := selectByID(ctx, db, caller, id)
	if err != nil {
		return nil, fmt.Errorf("reading the rollout: %w", err)
	} else if len(found) == 0 {
		return nil, fault.New(fault.NotFound, "there is no rollout %q", id)
	}
	return &found[0], nil
}

// hold is find under the rollout's row lock, and that of the definitions.
func hold(ctx context.Context, tx pgx.Tx, caller auth.Caller, id string) (*Rollout, error) {
	if err := defs.Hold(ctx, tx); err != nil {
		return nil, err
	} else if err := lockRow(ctx, tx, id); err != nil {
		return nil, fmt.Errorf("locking the rollout's row: %w", err)
	}
	return find(ctx, tx, caller, id)
}

// Rollout reads a whole one. It first waits, for so long at most, until that is no longer running.
func (s *Service) Rollout(ctx context.Context, caller auth.Caller, id string, wait time.Duration) (*Rollout, error) {
	changed, stop := s.Hub.Watch(id)
	defer stop()
	for timeUp := time.After(wait); wait > 0; {
		if r, err := find(ctx, s.Pool, caller, id); err != nil || r.Status != Running {
			break
		}
		select {
		case <-changed:
		case <-timeUp:
			wait = 0
		case <-s.Hub.Closed():
			wait = 0
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return read(ctx, s.Pool, caller, id)
}

func read(ctx context.Context, db postgres.DB, caller auth.Caller, id string) (*Rollout, error) {
	r, err := find(ctx, db, caller, id)
	if err != nil {
		return nil, err
	}
	members, err := selectMembers(ctx, db, id, "", 0)
	if err != nil {
		return nil, fmt.Errorf("reading the rollout's stacks: %w", err)
	}
	r.Moved = 0
	for i := range r.Waves {
		r.Waves[i].Stacks = []Member{}
	}
	for _, member := range members {
		r.Waves[member.Wave-1].Stacks = append(r.Waves[member.Wave-1].Stacks, member)
		if member.Status == string(orders.Succeeded) {
			r.Moved++
		}
	}
	for i, wave := range r.Waves {
		r.Waves[i].Status = r.statusOf(i+1, wave.Stacks)
	}
	if r.Preview {
		r.Groups = groupsOf(members)
	}
	r.AwaitsApproval = r.Status == Running && !r.hasGivenUp() && isHeldUp(members)
	return r, nil
}

// isHeldUp reports whether all that is left of the first wave with anything left awaits approval.
func isHeldUp(members []Member) bool {
	left := slices.DeleteFunc(slices.Clone(members),
		func(m Member) bool { return m.Progress != pending && m.Progress != ordered })
	return len(left) > 0 &&
		!slices.ContainsFunc(left, func(m Member) bool { return m.Wave == left[0].Wave && !m.awaitsApproval() })
}

func (r *Rollout) statusOf(wave int, members []Member) string {
	has := map[progress]bool{}
	for _, member := range members {
		has[member.Progress] = true
	}
	isOpen, hasBegun := has[pending] || has[ordered], has[ordered] || has[succeeded] || has[failed]
	switch {
	case has[failed] && (!isOpen || r.Status == Failed):
		return string(Failed)
	case !isOpen:
		return string(Succeeded)
	case hasBegun, r.AwaitedWave == wave:
		return string(r.Status)
	}
	return string(pending)
}

// Query narrows a list of rollouts. Empty fields don't.
type Query struct {
	Item   string `query:"item"`
	Status Status `query:"status" enum:"running,paused,succeeded,failed,cancelled"`
	Live   bool   `query:"live" doc:"Only those that have not ended, and are no previews."`
}

// Rollouts lists those that the caller may see, newest first.
func (s *Service) Rollouts(
	ctx context.Context, caller auth.Caller, query Query, page postgres.Page,
) (postgres.List[Rollout], error) {
	found, err := selectPage(ctx, s.Pool, caller, query, page)
	return postgres.Cut(page, found, func(r Rollout) string { return r.ID }), err
}
