package pullrequests

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/stacks"
)

// What is said of a stack's update beside its status.
const (
	noteEnded       = "The stack has ended."
	noteHasVersion  = "It has this version already."
	noteHasLater    = "It has a later commit already."
	noteOvertaken   = "The order is that of a later merge, which has this one's changes too."
	noteHeldBack    = "It takes outputs of a stack whose update has not succeeded."
	noteSwitchedOff = "The webhook has stopped applying merges."
)

// apply updates the stacks that a merged request changes, each once those whose outputs it takes are done.
func (p *pass) apply(ctx context.Context) error {
	if p.r.MergeSeenAt == nil && len(p.sources) > 0 {
		if err := p.chooseUpdates(ctx); err != nil {
			return err
		}
	}
	updates := p.membersOf(applying)
	if !slices.ContainsFunc(updates, isUnplaced) {
		return nil
	}
	producers, err := selectProducers(ctx, p.Pool, p.r.ID)
	if err != nil {
		return err
	}
	// A stack has more producers than any of those has, so each is decided before its consumers.
	slices.SortStableFunc(updates,
		func(a, b *Member) int { return len(producers[a.StackID]) - len(producers[b.StackID]) })
	statuses := map[string]Status{}
	for _, m := range updates {
		if isUnplaced(m) {
			if err := p.advance(ctx, m, turnOf(producers[m.StackID], statuses)); err != nil {
				return err
			}
		}
		statuses[m.StackID] = m.Status
	}
	return nil
}

func isUnplaced(m *Member) bool { return m.Status == Waiting || m.Status == HeldBack }

// turnOf gives Running for a stack whose producers are all done, and otherwise Waiting or HeldBack.
func turnOf(producers []string, statuses map[string]Status) Status {
	turn := Running
	for _, id := range producers {
		if statuses[id].hasFailed() {
			return HeldBack
		} else if statuses[id].isUnderWay() {
			turn = Waiting
		}
	}
	return turn
}

func (p *pass) advance(ctx context.Context, m *Member, turn Status) error {
	if turn == m.Status && p.hook.Plans.ApplyOnMerge {
		return nil
	}
	// An earlier merge goes first, so that this one's plan can be the one that was reviewed.
	if turn == Running && m.Status == Waiting {
		if isBehind, err := selectEarlierWaits(ctx, p.Pool, p.r.ID, m.StackID); err != nil || isBehind {
			p.comeBackIn(2 * time.Second)
			return err
		}
	}
	return p.changeMember(ctx, m, func(tx pgx.Tx) error {
		m.Status, m.Note = turn, ""
		switch {
		case !p.hook.Plans.ApplyOnMerge:
			m.Status, m.Note = Cancelled, noteSwitchedOff
		case turn == HeldBack:
			m.Note = noteHeldBack
		case turn == Running:
			return p.update(ctx, tx, m)
		}
		return nil
	})
}

// chooseUpdates stores the versions of the merge commit, and the stacks that are to get them.
func (p *pass) chooseUpdates(ctx context.Context) (err error) {
	r, changed := p.r, p.r.Changed
	if changed == nil {
		if changed, err = p.findChanged(ctx); err != nil {
			return err
		}
	}
	members, others, err := p.chooseMembers(ctx, applying, changed)
	if err != nil {
		return err
	}
	seenAt, err := selectNow(ctx, p.Pool)
	if err != nil {
		return err
	}
	var later []string
	if slices.ContainsFunc(members, isUnplaced) {
		if later, err = p.Templates.Later(ctx, p.providers()[0], r.Branch, r.MergeCommit); err != nil {
			return err
		} else if err := p.findVersions(ctx, members); err != nil {
			return err
		}
	}
	if err := p.change(ctx, func(tx pgx.Tx) error {
		r.Changed, r.OtherStacks, r.MergeSeenAt = changed, others, &seenAt
		if err := storeLaterCommits(ctx, tx, r.ID, later); err != nil {
			return err
		}
		return p.storeChosen(ctx, tx, "apply pull request", r.MergeCommit, members)
	}); err != nil {
		return err
	}
	return p.readMembers(ctx)
}

func (p *pass) findVersions(ctx context.Context, members []*Member) error {
	for _, provider := range p.providers() {
		// The push's own event may be late or lost, and an item must not be older than its stacks.
		if err := p.Templates.Discover(ctx, auth.Server, provider); err != nil {
			return err
		}
		versions, err := p.Templates.KeepCommit(ctx, provider, p.r.MergeCommit)
		if err != nil {
			return err
		}
		for _, m := range members {
			if m.ConfigProvider != provider || m.Status != Waiting {
				continue
			} else if m.Version = versions[m.Template]; m.Version == "" {
				m.Status, m.Note = Skipped, noteRemoved
			}
		}
	}
	return nil
}

// update orders a stack's, unless that would take it back. Other merges wait for the stack's row meanwhile.
func (p *pass) update(ctx context.Context, tx pgx.Tx, m *Member) error {
	stack, err := stacks.Hold(ctx, tx, m.StackID)
	if err != nil {
		return err
	}
	overtaking, err := selectLaterOrder(ctx, tx, p.r.ID, m.StackID)
	if err != nil {
		return err
	} else if overtaking != "" {
		m.Order, m.Note = overtaking, noteOvertaken
		return nil // takeResults gives it that order's status
	}
	isPassed, err := selectLaterSkipped(ctx, tx, p.r.ID, m.StackID)
	if err != nil {
		return err
	}
	hasLater, err := selectIsOfLaterCommit(ctx, tx, p.r.ID, m, stack.TemplateVersion)
	switch {
	case err != nil:
		return err
	case stack.EndedAt != nil:
		m.Status, m.Note = Skipped, noteEnded
	case stack.TemplateVersion == m.Version && stack.Status == stacks.Active:
		m.Status, m.Note = Skipped, noteHasVersion
	case isPassed, hasLater && stack.TemplateVersion != m.Version:
		m.Status, m.Note = Skipped, noteHasLater
	default:
		by := orders.Submission{Caller: p.hook.Caller, Tx: tx, Reviewed: p.reviewed(m.StackID)}
		return m.takeOrder(p.Orders.Operate(ctx, by, m.StackID, orders.OperateRequest{
			Operation: blocks.UpdateStack, Change: catalog.Change{TemplateVersion: m.Version}, Reason: p.reason(),
		}))
	}
	return nil
}

// reviewed gives the plan of a stack that the request's readers could see before the merge.
func (p *pass) reviewed(stackID string) *orders.Reviewed {
	reviewed := &orders.Reviewed{PullRequest: p.r.Name()}
	for _, m := range p.membersOf(planning) {
		if m.StackID == stackID && m.IsShown {
			reviewed.PlanDigests = m.PlanDigests
		}
	}
	return reviewed
}
