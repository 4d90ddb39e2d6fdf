package census_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"cmpd/internal/census"
	. "cmpd/internal/server/servertest"
)

func TestMetricsAreTheSameOnEveryServer(t *testing.T) {
	front := Start(t, "--workers", "0")
	front.Item("partial", "drift_interval: 1000d")
	first := front.Place("partial", "good", Object{"exit_code": 0})
	behind := front.Expect(202, "POST /stacks/good/orders",
		Object{"operation": "UpdateStack", "parameters": Object{"exit_code": 0}}).Value
	failing := front.Place("partial", "bad", nil)
	front.Measures(`orders{status="queued"} 3`, `queue_orders{node="local"} 2`, `queue_workers{node="local"} 0`,
		`workers{state="alive"} 0`,
		`stacks{status="processing"} 2`, `stacks{status="error"} 0`)

	back := front.AddWorker("--workers", "3", "--node", "frankfurt")
	front.Await(first, "succeeded")
	front.Await(behind, "succeeded")
	front.Await(failing, "failed")
	running := front.Hanging("slow")
	front.SQL(`UPDATE stacks SET drifted = true, drift_checked_at = now() - interval '1000 s' WHERE name = 'good'`)
	front.SQL(`UPDATE orders SET created_at = started_at - interval '10 min' WHERE id = $1`, first.Text("id"))
	front.Measures(`orders{status="queued"} 0`, `orders{status="running"} 1`, `queue_orders{node="local"} 0`,
		`queue_workers{node="frankfurt"} 1`,
		`workers{state="alive"} 1`, `worker_slots 3`, `worker_slots_busy 1`, `stacks{status="active"} 1`,
		`stacks{status="error"} 1`, `stacks_drifted 1`,
		`orders_ended_total{operation="CreateStack",status="succeeded"} 1`,
		`orders_ended_total{operation="CreateStack",status="failed"} 1`,
		`orders_ended_total{operation="UpdateStack",status="failed"} 0`,
		`order_run_seconds_count{operation="CreateStack"} 2`,
		`order_wait_seconds_bucket{operation="CreateStack",le="300"} 1`,
		`order_wait_seconds_bucket{operation="CreateStack",le="900"} 2`)
	before, scrape := front.Metrics(), front.Expect(200, "GET metrics", nil).Body
	Contains(t, scrape, "cmpd_drift_oldest_check_seconds 100", "process_resident_memory_bytes")
	Equal(t, fmt.Sprint(Must(promlint.New(strings.NewReader(scrape)).Lint())), "[]")
	Equal(t, back.Metrics(), before)

	// Summing up changes no figure, however often it is done.
	for range 2 {
		if err := census.Tally(t.Context(), front.Pool()); err != nil {
			t.Fatal(err)
		}
		Equal(t, front.Metrics(), before)
	}
	front.Cloud.Release()
	front.Await(running, "succeeded")
	front.User("audrey", "auditor").Measures(`orders_ended_total{operation="CreateStack",status="succeeded"} 2`)
	front.User("dana", "designer").Expect(403, "GET metrics", nil, "operator or auditor")
}
