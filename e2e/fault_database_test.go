package e2e

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func (r *rig) restartDatabase(outage time.Duration) {
	r.T.Helper()
	r.database.Crash()
	time.Sleep(outage)
	r.startDatabase()
}

func (r *rig) startDatabase() {
	r.T.Helper()
	r.database.Start()
	// Each connection of the pool may fail once.
	answers := 0
	Eventually(r.T, "the API answers", func() bool {
		if answers++; r.Send("GET /orders?limit=1", nil).Status != 200 {
			answers = 0
		}
		return answers > 5
	})
}

func TestOrdersAndLocksOutlastADatabaseThatIsAway(t *testing.T) {
	t.Parallel()
	database := pgtest.Own(t)
	r := newRig(t, database.URL(), 2, "--workers", "1")
	r.database = database
	r.Launch()
	r.Seed()
	r.revive()
	publishGated(r.Server, "gated")
	ending, endingDir := atGate(r.Server, "gated", "ending")
	slow, slowDir := atGate(r.Server, "gated", "slow")

	// One engine ends while the database is away. The other's worker is slow to come back, and its lock is overdue by
	// then.
	worker := r.workerOf(slow)
	Rewrite(t, endingDir, "go", "", "end", "")
	r.database.Crash()
	time.Sleep(21 * time.Second)
	wake := freeze(worker)
	r.startDatabase()
	Equal(t, r.Get("/orders/"+slow.Text("id")+"?wait=7s").At("status"), "running")
	wake()
	Rewrite(t, slowDir, "go", "", "end", "")
	for dir, order := range map[string]Value{endingDir: ending, slowDir: slow} {
		r.Await(order, "succeeded")
		Equal(t, r.CIs("stack="+order.Text("stack"), "address"), gatedInFull)
		Equal(t, r.Listed(order.Text("stack")), "{}")
		Equal(t, string(Must(os.ReadFile(filepath.Join(dir, "second")))), "made\n")
		Contains(t, r.OrderLog(order), secondAddress+": Creation complete")
	}
}

func TestAnOrderOutlastsTheLossOfTheDatabaseAtEachStatement(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t), 1)
	var on atomic.Bool
	var seen sync.Map
	var cuts atomic.Int64
	r.workers[0].DatabaseURL = tapDatabase(t, r.DatabaseURL, func(statement string) verdict {
		if !on.Load() {
			return pass
		}
		if _, before := seen.LoadOrStore(statement, true); before {
			return pass
		}
		cuts.Add(1)
		return cutAnswer
	})
	r.Launch()
	r.Seed()
	r.revive()
	publishGated(r.Server, "gated")
	on.Store(true)
	// It must stop before the tap does, or it would wait for the database.
	defer r.workers[0].Stop()
	defer on.Store(false)

	dir := Write(t, "go", "", "end", "")
	r.Order("gated", "s", Object{"dir": dir}, "succeeded")
	Equal(t, r.CIs("stack=s", "address"), gatedInFull)
	Equal(t, string(Must(os.ReadFile(filepath.Join(dir, "second")))), "made\n")
	r.Update("s", Object{"more": 0}, "succeeded")
	Equal(t, r.CIs("stack=s", "address"), `["terraform_data.first"]`)
	r.Destroy("s")
	Equal(t, len(r.CIs("stack=s&retired=true", "id")), "4")
	Equal(t, r.Listed("s"), "{}")
	Equal(t, len(r.Get("/stacks/s/revisions").List("items")), "3")
	if cuts.Load() < 30 {
		t.Errorf("only %d connections were cut", cuts.Load())
	}
}
