// Package census counts what all servers and workers on the database have and do, for the metrics.
package census

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
)

// Census is the counts at one moment.
type Census struct {
	Unfinished []Count
	Queues     []Queue
	Totals     []Total
	Stacks     []Count
	Workers    Workers
	Scans      []Scan
	Trouble
	// Held is 1 from a restore until an admin resumes.
	Held float64
}

// Count is how many have a status, and how many seconds ago the oldest of them was made.
type Count struct {
	Status        string
	Count, Oldest float64
}

// Queue is the orders that lack only a worker of a node, and the workers that serve it.
type Queue struct {
	Node                    string
	Orders, Oldest, Workers float64
}

// Workers counts those of the last week, and the slots of those that are alive.
type Workers struct{ Alive, Dead, Slots, Busy float64 }

// Scan is the last scan of an account that has ended, and how many seconds ago that was.
type Scan struct {
	Account                               string
	Age, Failed, Failures, Found, Unowned float64
}

// Trouble counts the live stacks that have drifted or outlive their lease, and all that have something unsettled.
type Trouble struct {
	Drifted, Unsettled, Overdue float64
	// OldestDriftCheck is how many seconds ago the stack was checked that has waited longest for its turn.
	OldestDriftCheck float64
}

// The measures of an order that has ended. One that never started has only the first.
const (
	MeasureEnd  = "end"
	MeasureWait = "wait"
	MeasureRun  = "run"
)

// Bounds are the seconds by which times are grouped.
var Bounds = []float64{0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600}

// Total is the ended orders of one operation and status that took up to Bound seconds, and more than the bound before.
type Total struct {
	Operation, Status, Measure string
	Bound                      float64
	Orders                     int64
	Seconds                    float64
}

// Take reads the live stacks and the unfinished orders, and of the ended orders only those that Tally has not yet.
func Take(
	ctx context.Context, pool *pgxpool.Pool, items defs.Table[*catalog.Item], caller auth.Caller,
) (*Census, error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return nil, err
	}
	all, err := items.List(ctx, pool)
	if err != nil {
		return nil, err
	}
	var checkedForDrift []string
	for _, item := range all {
		if item.DriftInterval != "" {
			checkedForDrift = append(checkedForDrift, item.Name)
		}
	}
	census, err := selectCensus(ctx, pool, checkedForDrift)
	if err != nil {
		return nil, fmt.Errorf("counting orders and stacks: %w", err)
	}
	return census, nil
}
