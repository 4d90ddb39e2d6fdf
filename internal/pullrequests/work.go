package pullrequests

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

const (
	// dueTopic is notified when a request has become due, or a pass has ended.
	dueTopic     = "pull requests"
	passesAtOnce = 4
	// claimTime is how long a request is left to a server that has stopped renewing its claim.
	claimTime = 30 * time.Second
	// The pause after a failure doubles up to longestPause, so the attempts span about three days.
	firstPause   = 2 * time.Second
	longestPause = 15 * time.Minute
	maxAttempts  = 300
	// pollEvery is how often an open request is asked about with no event, since no forge is sure to deliver each.
	pollEvery = 30 * time.Minute
)

var errClaimLost = errors.New("another server has taken the pull request over")

// KeepWorking takes each request further when it is due or one of its orders has moved, until ctx ends.
// Every server may run it.
func (s *Service) KeepWorking(ctx context.Context) {
	due, stopDue := s.Hub.Watch(dueTopic)
	defer stopDue()
	moved, stopMoved := s.Hub.Watch(orders.StatusTopic)
	defer stopMoved()
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, passesAtOnce)
	for {
		claimed, _ := claimDue(ctx, s.Pool, cap(slots)-len(slots)) // should the database be away, the next round asks
		for _, r := range claimed {
			slots <- struct{}{}
			running.Go(func() {
				p := &pass{Service: s, r: r}
				p.runClaimed(ctx)
				<-slots
				p.release(ctx)
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-moved:
		case <-time.After(time.Second):
		}
	}
}

// runClaimed renews the claim while the pass runs, and stops the pass if it can't.
func (p *pass) runClaimed(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	id, claim := p.r.ID, p.r.Claim
	go func() {
		defer stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(claimTime / 3):
			}
			renewal, cancel := context.WithTimeout(ctx, claimTime/3)
			err := renewClaim(renewal, p.Pool, id, claim)
			if cancel(); err != nil {
				return
			}
		}
	}()
	p.run(ctx)
	p.wasStopped = ctx.Err() != nil
}

// release ends the claim, and says when the next pass is due.
func (p *pass) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	r, failure := p.r, errors.Join(p.failure, p.undelivered)
	switch {
	case p.wasStopped:
		p.comeBackIn(time.Second)
	case failure == nil && p.isPaused:
	case failure == nil:
		r.Attempts, r.DeliveryError = 0, ""
	default:
		p.noteFailure(ctx, failure)
	}
	if err := releaseClaim(ctx, p.Pool, r, p.pause, failure != nil); err != nil {
		p.Log.Error("releasing a pull request", "webhook", r.Webhook, "request", r.Name(), "error", err)
	}
}

func (p *pass) noteFailure(ctx context.Context, failure error) {
	r := p.r
	p.Log.Warn("a pull request could not be taken further", "webhook", r.Webhook, "request", r.Name(), "error", failure)
	if r.Attempts++; !p.isPaused {
		r.DeliveryError = describe(p.undelivered)
	}
	if limit, ok := errors.AsType[*fault.Error](p.undelivered); ok && limit.Code == fault.Throttled {
		r.PausedUntil = time.Now().Add(limit.RetryAfter)
		p.comeBackIn(limit.RetryAfter)
	} else if r.Attempts < maxAttempts {
		p.comeBackIn(min(firstPause<<min(r.Attempts-1, 10), longestPause))
	}
	if r.Attempts > 1 {
		return
	}
	server := auth.Caller{Name: auth.Server.Name, Source: r.Source + " via webhook " + r.Webhook}
	cause := strings.TrimSpace(describe(p.failure) + " " + r.DeliveryError)
	target := "Webhook " + r.Webhook + ", " + r.Name() + ": " + cause
	if err := audit.Record(ctx, p.Pool, server, "fail webhook", target); err != nil {
		p.Log.Error("auditing a pull request's failure", "webhook", r.Webhook, "error", err)
	}
}

// describe gives an error as others may see it. It is empty for nil.
func describe(err error) string {
	switch {
	case err == nil:
		return ""
	case fault.CodeOf(err) == fault.Internal:
		return "cmpd failed; its log has the cause"
	}
	return err.Error()
}
