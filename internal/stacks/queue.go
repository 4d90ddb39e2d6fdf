package stacks

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"cmpd/internal/platform/postgres"

	"github.com/riverqueue/river"
)

// advance is the job that runs one order of a node. It names none: whoever takes it picks the one whose turn it is.
// There is one for each order that can start, and more do no harm.
type advance struct {
	Node string `json:"node"`
}

func (advance) Kind() string { return "advance" }

func (a advance) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: queueOf(a.Node)} }

// queueOf hashes a node's name, which may be a URL, since River takes few characters in that of a queue.
func queueOf(node string) string {
	if node == "" {
		return river.QueueDefault
	}
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("node_%x", sum[:16])
}

// party is who takes turns for a stack s: its group or, with none, its owner. No name has a slash.
const party = `CASE s.group_name WHEN '' THEN '/' || s.owner ELSE s.group_name END`

// pick gives the stack whose turn it is, if any: that of the party with the fewest orders running, and then of the one
// that has waited longest since its last start. A party's own orders start as they came.
func (w *Worker) pick(ctx context.Context, node string, passed []string) ([]string, error) {
	return postgres.Column[string](ctx, w.Pool, `
		SELECT s.id FROM next_orders o JOIN stacks s ON s.id = o.stack_id
		LEFT JOIN (SELECT `+party+` AS party, count(*) FROM stacks s WHERE lock_order IS NOT NULL GROUP BY 1) running ON running.party = `+party+`
		LEFT JOIN turns ON turns.party = `+party+`
		WHERE o.status = 'queued' AND o.node = $1 AND s.lock_order IS NULL AND s.id <> ALL($2)
		ORDER BY o.scheduled, running.count NULLS FIRST, turns.at NULLS FIRST, o.id LIMIT 1`, node, passed)
}

const takeTurn = `
	INSERT INTO turns SELECT ` + party + `, clock_timestamp() FROM stacks s WHERE id = $1 ON CONFLICT (party) DO UPDATE SET at = excluded.at`

// next claims the order whose turn it is, or gives nil. Release frees its stack's work folder.
func (w *Worker) next(ctx context.Context, node string) (order *Order, release func(), err error) {
	var later error
	for passed := []string{}; ; {
		picked, err := w.pick(ctx, node, passed)
		if err != nil {
			return nil, nil, err
		} else if len(picked) == 0 {
			return nil, nil, later
		}
		stackID := picked[0]
		if _, taken := w.busy.LoadOrStore(stackID, true); taken {
			passed, later = append(passed, stackID), river.JobSnooze(100*time.Millisecond)
			continue
		}
		release = sync.OnceFunc(func() { w.busy.Delete(stackID) })
		// One stack's trouble must not hold up the others.
		if err := w.salvageFolder(ctx, stackID); err != nil {
			w.Log.Error("storing what a work folder holds", "stack", stackID, "error", err)
			passed = append(passed, stackID)
		} else if order, err = w.claim(ctx, stackID); err != nil {
			release()
			return nil, nil, err
		} else if order != nil {
			return order, release, nil
		}
		release()
	}
}

// requeue makes up for the jobs that were taken by a worker that died before it held a lock.
func (w *Worker) requeue(ctx context.Context) error {
	jobs, err := postgres.Rows[advance](ctx, w.Pool, `
		SELECT o.node FROM next_orders o JOIN stacks s ON s.id = o.stack_id
		WHERE o.status = 'queued' AND s.lock_order IS NULL AND o.created_at < now() - $1::interval
		EXCEPT ALL SELECT args ->> 'node' FROM river_job WHERE state IN ('available', 'scheduled')`, heartbeatEvery)
	for _, job := range jobs {
		if err == nil {
			_, err = w.queue.Insert(ctx, job, nil)
		}
	}
	return err
}
