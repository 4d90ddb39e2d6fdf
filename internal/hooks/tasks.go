package hooks

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const (
	// tasksChanged is the topic that is notified when a task is queued or has been tried.
	tasksChanged = "hook tasks"
	tasksAtOnce  = 4
	// claimTime is how long a task is left to the server that took it. Reading a repository may take five minutes.
	claimTime = 6 * time.Minute
	// The pause doubles, so the attempts span about three hours.
	firstPause  = 5 * time.Second
	maxAttempts = 12
)

// task is work that an event has called for, and that may take longer than its sender waits: the discovery of
// the config provider that Subject names, or the following of a pull request. Each subject has one, run by one server at a time.
type task struct {
	Hook, Subject, Source string
	// Ticket is new for each event that calls for the work.
	Ticket      string
	Attempts    int
	PullRequest *pullRequest
}

func (c call) queueTask(ctx context.Context, db postgres.DB, subject, source string) error {
	_, err := db.Exec(ctx, `
		INSERT INTO hook_tasks (hook, subject, source, ticket, due_at) VALUES ($1, $2, $3, $4, now())
		ON CONFLICT (hook, subject) DO UPDATE SET (source, ticket, due_at, attempts, order_id, error) = ($3, $4, now(), 0, '', '')`,
		c.hook.Name, subject, source, postgres.NewID())
	return cmp.Or(err, postgres.Notify(ctx, db, tasksChanged))
}

// isCurrent reports whether no event has come since the task was taken.
func (s *Service) isCurrent(ctx context.Context, t task) (current bool, err error) {
	err = s.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM hook_tasks WHERE hook = $1 AND subject = $2 AND ticket = $3)`, t.Hook, t.Subject, t.Ticket).
		Scan(&current)
	return current, err
}

// awaitTasks waits, for so long at most, until each task has been tried. It gives the order of one that placed one.
func (c call) awaitTasks(ctx context.Context, subjects []string, wait time.Duration) (orderID string, err error) {
	changed, stop := c.Hub.Watch(tasksChanged)
	defer stop()
	for timeUp := time.After(wait); ; {
		var pending bool
		var failure string
		err := c.Pool.QueryRow(ctx, `
			SELECT count(due_at) > 0, coalesce(max(error), ''), coalesce(max(order_id), '') FROM hook_tasks WHERE hook = $1 AND subject = ANY($2)`,
			c.hook.Name, subjects).Scan(&pending, &failure, &orderID)
		if failure != "" {
			return "", fault.New(fault.Invalid, "this failed, and will be tried again: %s", failure)
		} else if err != nil || !pending {
			return orderID, err
		}
		select {
		case <-changed:
		case <-timeUp:
			return "", nil
		case <-c.Hub.Closed():
			return "", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// KeepWorking runs each task when it is due, until ctx ends.
func (s *Service) KeepWorking(ctx context.Context) {
	wake, stop := s.Hub.Watch(tasksChanged)
	defer stop()
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, tasksAtOnce)
	for {
		// Should the database be away, the next round asks again.
		due, _ := postgres.Rows[task](ctx, s.Pool, `
			UPDATE hook_tasks SET claimed_until = now() + $1::interval WHERE (hook, subject) IN (
				SELECT hook, subject FROM hook_tasks WHERE due_at <= now() AND claimed_until <= now() ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED
			) RETURNING hook, subject, source, ticket, attempts, pull_request`, claimTime, cap(slots)-len(slots))
		for _, t := range due {
			slots <- struct{}{}
			running.Go(func() {
				order, failure := s.run(ctx, t)
				<-slots
				if err := s.settle(ctx, t, order, failure); err != nil {
					s.Log.Error("recording a webhook's task", "webhook", t.Hook, "error", err)
				}
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(time.Second):
		}
	}
}

func (s *Service) run(ctx context.Context, t task) (*orders.Order, error) {
	hook, err := s.Webhooks.Get(ctx, s.Pool, t.Hook)
	if err != nil {
		return nil, err
	}
	c, err := s.begin(ctx, hook, t.Source)
	switch {
	case err != nil:
		return nil, err
	case t.PullRequest != nil:
		return c.follow(ctx, t)
	}
	return nil, c.discover(ctx, t.Subject)
}

// settle records an attempt. If another event has come meanwhile, the task stays due.
func (s *Service) settle(ctx context.Context, t task, order *orders.Order, failure error) error {
	var pause *time.Duration
	var orderID, cause string
	switch {
	case failure == nil && order != nil:
		orderID = order.ID
	case failure == nil:
	case ctx.Err() != nil || errors.Is(failure, errNotYet):
		pause = new(time.Second)
	default:
		s.Log.Warn("a webhook's task failed", "webhook", t.Hook, "subject", t.Subject, "error", failure)
		if cause = failure.Error(); fault.CodeOf(failure) == fault.Internal {
			cause = "cmpd failed; its log has the cause"
		}
		if t.Attempts++; t.Attempts < maxAttempts {
			pause = new(firstPause << (t.Attempts - 1))
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	db := s.Pool
	var errAudit error
	if cause != "" && t.Attempts == 1 {
		server := auth.Caller{Name: auth.Server.Name, Source: t.Source + " via webhook " + t.Hook}
		errAudit = audit.Record(ctx, db, server, "fail webhook", "Webhook "+t.Hook+", "+t.Subject+": "+cause)
	}
	_, err := db.Exec(ctx, `
		UPDATE hook_tasks SET (attempts, order_id, error, due_at) = ($4, $5, $6, now() + $7::interval) WHERE hook = $1 AND subject = $2 AND ticket = $3`,
		t.Hook, t.Subject, t.Ticket, t.Attempts, orderID, postgres.Text(cause), pause)
	_, errRelease := db.Exec(ctx, `UPDATE hook_tasks SET claimed_until = 'epoch' WHERE hook = $1 AND subject = $2`, t.Hook, t.Subject)
	return errors.Join(errAudit, err, errRelease, postgres.Notify(ctx, db, tasksChanged))
}
