package pullrequests

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/forge"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/pullrequests/comment"
	"cmpd/internal/templates"
)

// pass is one server's turn at a request. Each of its steps is stored as it is made, and is safe to repeat.
type pass struct {
	*Service
	r       *row
	hook    Webhook
	members []*Member
	// sources are the webhook's items that follow the request's branch.
	sources []source
	// code holds what has been read of the request's commit, by config provider.
	code map[string]*templates.Code

	// failure is what has kept it from its work, and undelivered what has kept it from the forge.
	failure, undelivered error
	// wasStopped is set if its server has stopped or has lost the claim, and isPaused during a rate limit.
	wasStopped, isPaused bool
	// pause is the time until the next pass; nil if that waits for an event or an order.
	pause *time.Duration
}

func (p *pass) comeBackIn(pause time.Duration) {
	if p.pause == nil || pause < *p.pause {
		p.pause = &pause
	}
}

func (p *pass) run(ctx context.Context) {
	if p.failure = p.takeResults(ctx); p.failure != nil {
		return
	}
	if p.hook, p.undelivered = p.Webhook(ctx, p.r.Webhook, p.r.Source); p.undelivered != nil || p.hook.Plans == nil {
		return
	}
	// A merge is final, so its updates go on while the forge is away.
	if p.r.State != forge.Merged {
		if p.mayCallForge() {
			p.undelivered = p.ask(ctx)
		}
		if p.isPaused || p.undelivered != nil {
			p.failure = p.sumUpPlans(ctx)
			return
		}
	}
	p.r.takeRefresh()
	p.failure = p.work(ctx)
	if err := p.sumUp(ctx); err != nil {
		p.failure = err
	} else if p.mayCallForge() {
		p.undelivered = p.report(ctx)
	}
}

// takeRefresh has the forge told everything again, if somebody has asked for that.
func (r *row) takeRefresh() {
	if r.Refreshed != r.Refreshes {
		r.Refreshed, r.Unreported, r.Posted.Digest, r.Posted.Status.Description = r.Refreshes, true, "", ""
	}
}

// mayCallForge is false until a rate limit has ended.
func (p *pass) mayCallForge() bool {
	left := time.Until(p.r.PausedUntil)
	if left > 0 {
		p.isPaused = true
		p.comeBackIn(left)
	}
	return left <= 0
}

// change runs work in a transaction that also stores the row, provided that the pass still has it.
// If that fails, the pass is left with what is stored.
func (p *pass) change(ctx context.Context, work func(tx pgx.Tx) error) error {
	before := *p.r
	err := pgx.BeginFunc(ctx, p.Pool, func(tx pgx.Tx) error {
		if err := defs.Hold(ctx, tx); err != nil {
			return err
		} else if err := renewClaim(ctx, tx, p.r.ID, p.r.Claim); err != nil {
			return err
		} else if err := work(tx); err != nil {
			return err
		}
		p.r.Unreported = true
		return updateRow(ctx, tx, p.r)
	})
	if err != nil {
		*p.r = before
	}
	return err
}

// changeMember is change for one stack.
func (p *pass) changeMember(ctx context.Context, m *Member, work func(tx pgx.Tx) error) error {
	before := *m
	err := p.change(ctx, func(tx pgx.Tx) error {
		if err := work(tx); err != nil {
			return err
		}
		return storeMembers(ctx, tx, p.r.ID, m)
	})
	if err != nil {
		*m = before
	}
	return err
}

func (p *pass) readMembers(ctx context.Context) (err error) {
	p.members, err = selectMembers(ctx, p.Pool, auth.Server, p.r.ID)
	return err
}

func (p *pass) membersOf(phase phase) []*Member {
	return slices.DeleteFunc(slices.Clone(p.members), func(m *Member) bool { return m.Phase != phase })
}

// takeResults stores what has become of the orders that have moved, or have been retried.
func (p *pass) takeResults(ctx context.Context) error {
	if err := p.readMembers(ctx); err != nil {
		return err
	}
	moved, err := selectMoved(ctx, p.Pool, p.r.ID)
	if err != nil {
		return err
	}
	for _, m := range p.members {
		if moved[m.Order] == "" {
			continue
		}
		order, err := p.Orders.Order(ctx, auth.Server, moved[m.Order], 0)
		if err != nil {
			return err
		}
		if err := p.changeMember(ctx, m, func(tx pgx.Tx) (err error) {
			m.follow(order)
			switch {
			case m.Phase != planning:
			case m.Status == Succeeded:
				m.PlanDigests, err = p.Orders.PlanDigests(ctx, tx, order.ID)
			case order.Status == orders.Interrupted && p.r.State == forge.Open && !m.IsReplanned:
				// A server's restart should not fail a request. Once is enough, since the plan may be what kills it.
				m.Status, m.Order, m.Changes, m.Error, m.IsReplanned = Waiting, "", "", "", true
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) follow(order *orders.Order) {
	m.Order, m.Status, m.Changes, m.Error = order.ID, Status(order.Status), comment.Counts(order), order.Error
	if order.InProgress() {
		m.Status = Running
	}
}

// takeOrder notes how the placing of an order went. A refusal is that stack's failure, and no error.
func (m *Member) takeOrder(order *orders.Order, err error) error {
	switch {
	case err == nil:
		m.follow(order)
	case fault.CodeOf(err) == fault.Internal:
		return err
	default:
		m.Status, m.Error = Failed, err.Error()
	}
	return nil
}

// ask stores how the request stands at its forge, and stops the plans that this has made useless.
func (p *pass) ask(ctx context.Context) error {
	r := p.r
	client, err := p.client(ctx, p.hook.Plans, r.Repository)
	if err != nil {
		return err
	}
	now, err := client.Request(ctx, r.Number)
	switch {
	case err != nil:
		return err
	case !now.IsOwn:
		now.Branch = "" // which no item follows
	case now.State == forge.Open && !git.IsWholeHash(now.Head),
		now.State == forge.Merged && !git.IsWholeHash(now.MergeCommit):
		return fault.New(fault.Unavailable, "the forge does not name the request's commit")
	}
	if now.State == forge.Open {
		p.comeBackIn(pollEvery)
	}
	// The forge's API may lag behind its event. If the event is only late, this costs a few more calls.
	if age := time.Since(r.HeardAt); r.Heard != (heard{now.Head, now.State == forge.Open}) && age < time.Minute {
		p.comeBackIn(max(age, firstPause))
	}
	restarts := now.Branch != r.Branch || now.State != forge.Closed && now.Head != r.Commit ||
		now.State == forge.Open && (r.State == forge.Closed || r.Refreshed != r.Refreshes)
	if !restarts && now.State == r.State && now.Title == r.Title {
		return nil
	}
	err = p.change(ctx, func(tx pgx.Tx) error {
		r.Title, r.URL, r.State, r.MergeCommit, r.Base = now.Title, now.URL, now.State, now.MergeCommit, now.Base
		r.Applies = now.State == forge.Merged && p.hook.Plans.ApplyOnMerge
		if restarts || now.State != forge.Open {
			if err := p.cancelPlans(ctx, tx); err != nil || !restarts {
				return err
			}
			r.Commit, r.Branch, r.Changed, r.OtherStacks = now.Head, now.Branch, nil, 0
			r.takeRefresh()
			return deletePlans(ctx, tx, r.ID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.readMembers(ctx)
}

// work places the orders that can be placed.
func (p *pass) work(ctx context.Context) (err error) {
	r := p.r
	if p.sources, err = p.sourcesOf(ctx, p.Pool, p.hook.Caller.Items); err != nil {
		return err
	}
	p.sources = slices.DeleteFunc(p.sources,
		func(s source) bool { return !s.follows(r.Origin, r.Branch, r.DefaultBranch) })
	switch {
	case r.State == forge.Open:
		return p.plan(ctx)
	case r.Applies:
		return p.apply(ctx)
	}
	return nil
}
