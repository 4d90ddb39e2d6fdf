package scans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
)

// Pace holds the times that scans wait. A zero stands for the default.
type Pace struct {
	// Silence is how long a worker may give no sign of life before another takes over its scan.
	Silence time.Duration
	// Settling is how long a cloud may take to list what an order has made.
	Settling time.Duration
}

func (p Pace) silence() time.Duration  { return cmp.Or(p.Silence, 20*time.Second) }
func (p Pace) settling() time.Duration { return cmp.Or(p.Settling, 5*time.Second) }

const (
	// scansAtOnce is how many accounts one worker scans side by side.
	scansAtOnce = 2
	// maxAttempts ends a scan that may itself be what brings its workers down.
	maxAttempts = 3
	longestScan = 2 * time.Hour
	maxError    = 2000
)

var (
	errTakenOver = errors.New("another worker has taken the scan over")
	errTooLong   = fmt.Errorf("the scan was stopped after %s", longestScan)
)

// KeepWorking runs the scans that are queued, and those whose worker has gone, until ctx ends. Every worker may run it.
func (s *Service) KeepWorking(ctx context.Context) {
	var working sync.WaitGroup
	for range scansAtOnce {
		working.Go(func() { s.takeTurns(ctx) })
	}
	working.Wait()
}

func (s *Service) takeTurns(ctx context.Context) {
	queued, stop := s.Hub.Watch(queuedTopic)
	defer stop()
	for ctx.Err() == nil {
		// Should the database be away, the next round asks again.
		if scan, _ := claimScan(ctx, s.Pool, s.Pace.silence()); scan != nil {
			s.work(ctx, scan)
			continue
		}
		select {
		case <-ctx.Done():
		case <-queued:
		case <-time.After(s.Pace.silence() / 4):
		}
	}
}

// work runs a scan from its start. What an earlier attempt has stored is simply found again.
func (s *Service) work(ctx context.Context, scan *Scan) {
	if scan.Attempt-scan.Released > maxAttempts {
		s.end(ctx, scan, orders.Interrupted, fmt.Errorf("%d workers have died while they ran it", maxAttempts))
		return
	}
	held, cancel := context.WithCancelCause(ctx)
	var beating sync.WaitGroup
	beating.Go(func() { s.keepClaim(held, scan, cancel) })
	defer beating.Wait()
	defer cancel(nil)
	timed, stop := context.WithTimeoutCause(held, longestScan, errTooLong)
	defer stop()

	r := &run{Service: s, scan: scan, tally: Tally{Failures: []Failure{}}}
	err := r.all(timed)
	scan.Tally = r.tally
	switch cause := context.Cause(timed); {
	case errors.Is(cause, errTakenOver):
	case ctx.Err() != nil:
		cancel(nil)
		beating.Wait()
		s.release(ctx, scan)
	case cause != nil:
		s.end(ctx, scan, orders.Failed, cause)
	case err != nil:
		s.end(ctx, scan, orders.Failed, errors.New(r.redactor.Text(err.Error())))
	default:
		s.end(ctx, scan, orders.Succeeded, nil)
	}
}

// keepClaim gives signs of life until ctx ends, or the scan is another worker's.
func (s *Service) keepClaim(ctx context.Context, scan *Scan, lose context.CancelCauseFunc) {
	for sleep(ctx, s.Pace.silence()/4) == nil {
		if isOurs, err := updateHeartbeat(ctx, s.Pool, scan); err == nil && !isOurs {
			lose(errTakenOver)
		}
	}
}

// release lets the next worker take a scan at once.
func (s *Service) release(ctx context.Context, scan *Scan) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = releaseScan(ctx, s.Pool, scan) // or else it is taken once its heartbeat is old
}

func (s *Service) end(ctx context.Context, scan *Scan, status orders.Status, cause error) {
	if scan.Status = status; cause != nil {
		scan.Error = describe(cause.Error())
	}
	if err := updateEnd(ctx, s.Pool, scan); err != nil {
		s.Log.Error("ending a scan", "scan", scan.ID, "error", err)
		return
	}
	s.Log.Info("scan ended", "account", scan.Account, "status", status, "found", scan.Found,
		"failures", len(scan.Failures))
}

// describe makes an error's text fit to be stored.
func describe(text string) string { return postgres.Text(jsonval.Shorten(text, maxError)) }

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
