package stacks

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// WorkerStatus is a process that takes orders.
type WorkerStatus struct {
	ID        string    `json:"id"`
	Host      string    `json:"host"`
	Nodes     []string  `json:"nodes" nullable:"false"`
	Slots     int       `json:"slots" doc:"How many orders it runs at once."`
	Running   int       `json:"running"`
	Alive     bool      `json:"alive" doc:"False for one that died, and may have a newer state on its disk."`
	StartedAt time.Time `json:"started_at"`
}

// Workers lists those that run, and those that died in the last week.
func (s *Service) Workers(ctx context.Context, caller auth.Caller, page postgres.Page) (list postgres.List[WorkerStatus], err error) {
	var filter postgres.Filter
	filter.Add("alive_until > now() - interval '7 days'")
	clauses, err := filter.Paged(page, "id", false)
	if err = cmp.Or(caller.Require(auth.SeeAll), err); err != nil {
		return list, err
	}
	workers, err := postgres.Rows[WorkerStatus](ctx, s.Pool, `
		SELECT id, host, nodes, slots, (SELECT count(*) FROM stacks WHERE lock_order IS NOT NULL AND lock_worker = w.id), alive_until > now(), started_at
		FROM workers w`+clauses, filter.Args...)
	return postgres.Cut(page, workers, func(w WorkerStatus) string { return w.ID }), err
}

// announce says that this worker is alive, and what it serves.
func (w *Worker) announce(ctx context.Context) error {
	if w.Slots == 0 {
		return nil
	}
	host, _ := os.Hostname()
	_, err := w.Pool.Exec(ctx, `
		INSERT INTO workers VALUES ($1, $2, $3, $4, $5, now() + $6::interval)
		ON CONFLICT (id) DO UPDATE SET host = $2, nodes = $3, slots = $4, started_at = $5, alive_until = excluded.alive_until`,
		w.ID, host, append([]string{}, w.Nodes...), w.Slots, w.startedAt, lockPeriod)
	return err
}

func waitingFor(node string) string {
	if node == "" {
		return "no worker is running: start one with cmpd worker"
	}
	return fmt.Sprintf("waiting for the node %s, which no worker serves: start one with cmpd worker --node %[1]s", node)
}

const (
	// served holds of an order o if a worker that may take it is running.
	served = `EXISTS (SELECT FROM workers WHERE alive_until > now() AND slots > 0 AND (o.node = '' OR o.node = ANY(nodes)))`
	// couldStart holds of a stack's next order o if somebody asked for it, and it lacks only a free worker.
	couldStart = `NOT o.scheduled AND o.status = 'queued' AND lock_order IS NULL AND ` + served
)
