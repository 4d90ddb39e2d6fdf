package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"cmpd/internal/stacks"
)

// metrics gives the lines of a scrape that are the same on every server and at every moment.
func (s *server) metrics() string {
	var lines []string
	for line := range strings.Lines(s.expect(200, "GET metrics", nil).body) {
		if strings.HasPrefix(line, "cmpd_") && !strings.Contains(line, "oldest") && !strings.Contains(line, "_sum{") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}

func (s *server) measures(lines ...string) {
	s.t.Helper()
	scrape := s.metrics()
	for _, line := range lines {
		contains(s.t, scrape, "cmpd_"+line+"\n")
	}
}

func (s *server) sql(statement string, args ...any) {
	s.t.Helper()
	if _, err := s.database().Exec(s.t.Context(), statement, args...); err != nil {
		s.t.Fatal(err)
	}
}

func TestMetricsAreTheSameOnEveryServer(t *testing.T) {
	front := start(t, "--workers", "0")
	front.item("partial", "drift_interval: 1000d")
	front.publishGated("gated")
	first := front.place("partial", "good", object{"exit_code": 0})
	behind := front.expect(202, "POST /stacks/good/orders", object{"operation": "UpdateStack", "parameters": object{"exit_code": 0}}).value
	failing := front.place("partial", "bad", nil)
	front.measures(`orders{status="queued"} 3`, `queue_orders{node="local"} 2`, `queue_workers{node="local"} 0`, `workers{state="alive"} 0`,
		`stacks{status="processing"} 2`, `stacks{status="error"} 0`)

	back := newServer(t, "--offline", "--workers", "3", "--node", "frankfurt")
	back.databaseURL, back.env = front.databaseURL, []string{"CMPD_SECRET_KEY=" + front.secretKey()}
	back.launch()
	front.await(first, "succeeded")
	front.await(behind, "succeeded")
	front.await(failing, "failed")
	running, dir := front.atGate("gated", "slow")
	front.sql(`UPDATE stacks SET drifted = true, drift_checked_at = now() - interval '1000 s' WHERE name = 'good'`)
	front.sql(`UPDATE orders SET created_at = started_at - interval '10 min' WHERE id = $1`, first.text("id"))
	front.measures(`orders{status="queued"} 0`, `orders{status="running"} 1`, `queue_orders{node="local"} 0`, `queue_workers{node="frankfurt"} 1`,
		`workers{state="alive"} 1`, `worker_slots 3`, `worker_slots_busy 1`, `stacks{status="active"} 1`, `stacks{status="error"} 1`, `stacks_drifted 1`,
		`orders_ended_total{operation="CreateStack",status="succeeded"} 1`, `orders_ended_total{operation="CreateStack",status="failed"} 1`,
		`orders_ended_total{operation="UpdateStack",status="failed"} 0`, `order_run_seconds_count{operation="CreateStack"} 2`,
		`order_wait_seconds_bucket{operation="CreateStack",le="300"} 1`, `order_wait_seconds_bucket{operation="CreateStack",le="900"} 2`)
	before, scrape := front.metrics(), front.expect(200, "GET metrics", nil).body
	contains(t, scrape, "cmpd_drift_oldest_check_seconds 100", "process_resident_memory_bytes")
	equal(t, fmt.Sprint(must(promlint.New(strings.NewReader(scrape)).Lint())), "[]")
	equal(t, back.metrics(), before)

	// Summing up changes no figure, however often it is done.
	for range 2 {
		if err := (&stacks.Service{Pool: front.pool()}).Tally(t.Context()); err != nil {
			t.Fatal(err)
		}
		equal(t, front.metrics(), before)
	}
	rewrite(t, dir, "go", "", "end", "")
	front.await(running, "succeeded")
	front.user("audrey", "auditor").measures(`orders_ended_total{operation="CreateStack",status="succeeded"} 2`)
	front.user("dana", "designer").expect(403, "GET metrics", nil, "operator or auditor")
}

func (s *server) secretKey() string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.dataDir(), "secret.key")))))
}

func (s *server) pool() *pgxpool.Pool {
	pool := must(pgxpool.New(s.t.Context(), s.databaseURL))
	s.t.Cleanup(pool.Close)
	return pool
}
