package e2e

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cmpd/internal/platform/postgres/pgtest"
)

func (r *rig) restartDatabase(outage time.Duration) {
	r.t.Helper()
	r.database.Crash()
	time.Sleep(outage)
	r.database.Start()
	// Each connection of the pool may fail once.
	answers := 0
	eventually(r.t, "the API answers", func() bool {
		if answers++; r.send("GET /orders?limit=1", nil).status != 200 {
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
	r.launch()
	r.seed()
	r.revive()
	r.publishGated("gated")
	ending, endingDir := r.atGate("gated", "ending")
	slow, slowDir := r.atGate("gated", "slow")

	// One engine ends while the database is away. The other's worker is slow to come back, and its lock is overdue by then.
	wake := r.workerOf(slow).freeze()
	rewrite(t, endingDir, "go", "", "end", "")
	r.restartDatabase(21 * time.Second)
	equal(t, r.get("/orders/"+slow.text("id")+"?wait=7s").at("status"), "running")
	wake()
	rewrite(t, slowDir, "go", "", "end", "")
	for dir, order := range map[string]value{endingDir: ending, slowDir: slow} {
		r.await(order, "succeeded")
		equal(t, r.cis("stack="+order.text("stack"), "address"), gatedInFull)
		equal(t, r.listed(order.text("stack")), "{}")
		equal(t, string(must(os.ReadFile(filepath.Join(dir, "second")))), "made\n")
		contains(t, r.orderLog(order), secondAddress+": Creation complete")
	}
}

func TestAnOrderOutlastsTheLossOfTheDatabaseAtEachStatement(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t), 1)
	var on atomic.Bool
	var seen sync.Map
	var cuts atomic.Int64
	r.workers[0].databaseURL = tapDatabase(t, r.databaseURL, func(statement string) verdict {
		if !on.Load() {
			return pass
		}
		if _, before := seen.LoadOrStore(statement, true); before {
			return pass
		}
		cuts.Add(1)
		return cutAnswer
	})
	r.launch()
	r.seed()
	r.revive()
	r.publishGated("gated")
	on.Store(true)
	// It must stop before the tap does, or it would wait for the database.
	defer r.workers[0].stop()
	defer on.Store(false)

	dir := write(t, "go", "", "end", "")
	r.order("gated", "s", object{"dir": dir}, "succeeded")
	equal(t, r.cis("stack=s", "address"), gatedInFull)
	equal(t, string(must(os.ReadFile(filepath.Join(dir, "second")))), "made\n")
	r.update("s", object{"more": 0}, "succeeded")
	equal(t, r.cis("stack=s", "address"), `["terraform_data.first"]`)
	r.destroy("s")
	equal(t, len(r.cis("stack=s&retired=true", "id")), "4")
	equal(t, r.listed("s"), "{}")
	equal(t, len(r.get("/stacks/s/revisions").list("items")), "3")
	if cuts.Load() < 30 {
		t.Errorf("only %d connections were cut", cuts.Load())
	}
}
