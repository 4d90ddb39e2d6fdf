package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"

	. "cmpd/internal/server/servertest"
)

// BenchmarkScaleOfARollout moves the same stacks by orders that are all placed at once, and then by a rollout.
// Meanwhile another group orders one stack after another.
func BenchmarkScaleOfARollout(b *testing.B) {
	count := Must(strconv.Atoi(cmp.Or(os.Getenv("CMPD_BENCH_STACKS"), "1000")))
	r := newRace(b, oneResource, 1)
	version := func(n int) {
		r.Publish("fleet", Write(b, "main.tf", fmt.Sprintf(`resource "terraform_data" "x" { input = %d }`, n)))
	}
	version(0)
	fleet, other := r.User("fleet", "requester", "fleet"), r.User("other", "requester", "other")
	inParallel(count, 4, func(i int) { fleet.Order("fleet", fmt.Sprint("s", i), nil, "succeeded") })
	var f figures
	moving := func(way string, move func()) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			f.time("ms/"+way, move)
		}()
		var waits []float64
		for i := range max(1, count/50) {
			waits = append(waits, milliseconds(func() { other.Order("fleet", fmt.Sprint(way, i), nil, "succeeded") }))
		}
		<-done
		f.add("ms/other-group-during-"+way, percentile(waits, 50))
	}
	version(1)
	moving("direct", func() {
		placed := make([]Value, count)
		inParallel(count, 4, func(i int) {
			placed[i] = fleet.Expect(202, fmt.Sprint("POST /stacks/s", i, "/orders"), Object{"operation": "UpdateStack", "template_version": "latest"}).Value
		})
		for _, order := range placed {
			fleet.Await(order, "succeeded")
		}
	})
	version(2)
	moving("rollout", func() {
		rollout := fleet.Expect(202, "POST /rollouts", Object{"item": "fleet", "parallel": 8}).Value
		for rollout.Text("status") == "running" {
			rollout = fleet.Get("/rollouts/" + rollout.Text("id") + "?wait=60s")
		}
		Equal(b, rollout.Text("moved"), fmt.Sprint(count))
	})
	f.add("ratio", f.median("ms/rollout")/f.median("ms/direct"))
	f.report(b, 50)
}
