package cmdbsync

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
)

const (
	pollInterval = time.Second
	// maxPause bounds the pause after a failure, which doubles from a second.
	maxPause = 5 * time.Minute
)

// KeepSending sends what is due, until ctx ends. Each sync has a goroutine of its own, so a slow one holds up no other.
func (s *Service) KeepSending(ctx context.Context) {
	var lanes sync.WaitGroup
	defer lanes.Wait()
	var busy sync.Map
	for {
		// Should the database be away, the next round asks again.
		ids, _ := syncsWithWork(ctx, s.pool)
		for _, id := range ids {
			if _, taken := busy.LoadOrStore(id, true); !taken {
				lanes.Go(func() {
					defer busy.Delete(id)
					if err := s.catchUp(ctx, id); err != nil && ctx.Err() == nil {
						s.log.Error("syncing the CMDB", "error", err)
					}
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
	}
}

// Prune forgets what was sent for syncs that are deleted, or that have another URL by now.
func (s *Service) Prune(ctx context.Context) error { return deleteLeftovers(ctx, s.pool) }

// catchUp sends batches until none is due, unless another server is at it. All that it stores goes through the
// connection that holds the lock, so a server that has lost the lock stores nothing.
func (s *Service) catchUp(ctx context.Context, id int64) error {
	conn, err := lockSync(ctx, s.pool, id)
	if conn == nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	for more := true; more && err == nil; {
		more, err = s.sendBatch(ctx, ledger{conn, id})
	}
	return err
}

// sendBatch reads the definition anew, so that a change of it serves what is waiting.
func (s *Service) sendBatch(ctx context.Context, l ledger) (more bool, err error) {
	standing, err := l.standing(ctx)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	b := &batch{ledger: l, failures: standing.Failures, entries: map[string]*entry{}}
	if b.sync, err = s.Syncs.Get(ctx, l.conn, standing.Name); fault.CodeOf(err) == fault.NotFound {
		return false, nil
	} else if err != nil || b.sync.address() != standing.URL {
		return false, err
	}
	if b.schema, err = s.cmdb.Schema(ctx, l.conn); err != nil {
		return false, err
	}
	// This is done in an outage too, so that what waits grows with the CIs and not with their changes.
	classes := slices.DeleteFunc(defs.Keys(b.schema), func(name string) bool { return !b.sync.covers(b.schema, name) })
	if err := l.collectChanges(ctx, classes); err != nil || b.sync.Paused || standing.MustWait {
		return false, err
	}
	due, err := l.due(ctx, b.sync.batchSize())
	if err != nil || len(due) == 0 {
		return false, err
	}
	if b.client, err = s.newClient(ctx, b.sync); err == nil {
		err = b.run(ctx, due)
	}
	if err == nil || ctx.Err() != nil {
		return true, err
	}
	if standing.Failures == 0 {
		s.log.Warn("a CMDB sync fails, and will try again", "sync", standing.Name, "error", err)
	}
	pause, throttled := pauseAfter(err, standing.Failures)
	return false, l.recordFailure(ctx, err.Error(), pause, throttled)
}

// pauseAfter says how long to wait after a failure that followed others, and whether the instance asked for that.
func pauseAfter(err error, earlier int) (pause time.Duration, throttled bool) {
	pause = min(time.Second<<min(earlier, 20), maxPause)
	if reply, ok := errors.AsType[*statusError](err); ok && reply.retryAfter > 0 {
		return max(reply.retryAfter, time.Second), true
	}
	return pause, statusOf(err) == http.StatusTooManyRequests
}
