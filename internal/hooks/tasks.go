package hooks

import (
	"context"
	"errors"
	"sync"
	"time"

	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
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
// the config provider that Subject names, or the following of a pull request.
// Each subject has one, run by one server at a time.
type task struct {
	Hook, Subject, Source string
	// Ticket is new for each event that calls for the work.
	Ticket      string
	Attempts    int
	PullRequest *pullRequest
}

// awaitTasks waits, for so long at most, until each task has been tried. It gives the order of one that placed one.
func (c call) awaitTasks(ctx context.Context, subjects []string, wait time.Duration) (orderID string, err error) {
	changed, stop := c.Hub.Watch(tasksChanged)
	defer stop()
	for timeUp := time.After(wait); ; {
		progress, err := selectProgress(ctx, c.Pool, c.hook.Name, subjects)
		switch {
		case err != nil:
			return "", err
		case progress.Failure != "":
			return "", fault.New(fault.Invalid, "this failed, and will be tried again: %s", progress.Failure)
		case !progress.Pending:
			return progress.OrderID, nil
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
		due, _ := claimTasks(ctx, s.Pool, cap(slots)-len(slots))
		for _, t := range due {
			slots <- struct{}{}
			running.Go(func() {
				order, failure := s.run(ctx, t)
				<-slots
				if err := s.recordAttempt(ctx, t, order, failure); err != nil {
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

// recordAttempt records an attempt. If another event has come meanwhile, the task stays due.
func (s *Service) recordAttempt(ctx context.Context, t task, order *orders.Order, failure error) error {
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
		cause = failure.Error()
		if fault.CodeOf(failure) == fault.Internal {
			cause = "cmpd failed; its log has the cause"
		}
		t.Attempts++
		if t.Attempts < maxAttempts {
			pause = new(firstPause << (t.Attempts - 1))
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if cause != "" && t.Attempts == 1 {
		server := auth.Caller{Name: auth.Server.Name, Source: t.Source + " via webhook " + t.Hook}
		target := "Webhook " + t.Hook + ", " + t.Subject + ": " + cause
		if err := audit.Record(ctx, s.Pool, server, "fail webhook", target); err != nil {
			// The task is released all the same, or it would wait for its claim to run out.
			s.Log.Error("auditing a failed task", "webhook", t.Hook, "error", err)
		}
	}
	return releaseTask(ctx, s.Pool, t, orderID, cause, pause)
}
