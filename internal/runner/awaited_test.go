package runner_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// loseLock gives a server whose order has been ended by another worker, while its run goes on, and the order that was
// queued behind it.
func loseLock(t *testing.T, operation string) (s *Server, order, behind Value) {
	s = Start(t)
	s.Cloud.IgnoreStops()
	order = s.Hanging("s")
	s.AwaitSaved("s", "thing.quick[2]")
	behind = s.Expect(202, "POST /stacks/s/orders", Object{"operation": operation}).Value
	other := addImpatientWorker(s)
	s.Await(order, "interrupted")
	other.Stop()
	return s, order, behind
}

func waits(s *Server, order Value) {
	s.T.Helper()
	order = s.Get("/orders/" + order.Text("id") + "?wait=300ms")
	Contains(s.T, order.Text("status")+" "+order.Text("waiting_command"), "queued ", "cmpd proceed s")
}

func TestAnOrderWaitsForTheStateOfAnInterruptedRun(t *testing.T) {
	s, order, behind := loseLock(t, "UpdateStack")
	waits(s, behind)
	Contains(t, s.OrderLog(behind), "Waiting: an earlier order has ended without the last state")
	Equal(t, s.Stack("s").At("awaited_order"), order.Text("id"))
	Equal(t, s.Get("/orders?waiting=true").At("items.0.id"), behind.Text("id"))

	s.Cloud.Release()
	Equal(t, ChangesOf(s.Await(behind, "succeeded"), "changes"), "[]")
	Equal(t, s.Cloud.Things("s"), SlowInFull)
	Equal(t, s.CIs("stack=s", "address"), SlowInFull)
	Equal(t, []any{s.Stack("s").At("awaited_order").Any, s.Stack("s").At("set_aside").Any, s.Listed("s")}, "[null,[],{}]")
}

func TestADestroyBehindAnInterruptedRunLeavesNothing(t *testing.T) {
	s, _, behind := loseLock(t, "DeleteStack")
	waits(s, behind)
	s.Cloud.Release()
	s.Await(behind, "succeeded")
	Equal(t, len(s.Cloud.Things("s")), "0")
}

func TestWhatAStackLeftStaysInSightAfterItsEnd(t *testing.T) {
	s, order, behind := loseLock(t, "AbandonStack")
	s.AddWorker() // the first is still at this stack
	s.User("dana", "requester").Expect(404, "POST /stacks/s/proceed", Object{})
	Contains(t, s.CLI("proceed", "s"), "waits for no earlier run", "still lists")
	s.Await(behind, "succeeded")
	s.Cloud.Release()
	Eventually(t, "its run is over", func() bool { return s.Listed("s")["thing.slow"] == "finished" })

	Equal(t, s.Stack("s").At("set_aside"), `["`+order.Text("id")+`"]`)
	Equal(t, s.Get("/stacks?unsettled=true").At("items.0.status"), "unmanaged")
	s.Expect(200, "GET metrics", nil, "\ncmpd_stacks_unsettled 1\n")
	s.Expect(200, "GET /orders/"+order.Text("id")+"/state?set_aside=true", nil, `"slow"`)
	_, page := s.PageReader("olga", "operator")("/stacks/" + order.Text("stack_id"))
	Contains(t, page, "A state is set aside", "Give it up", "thing.slow")

	s.CLI("settle", "s", "thing.slow", "--absent")
	s.Expect(200, "GET metrics", nil, "\ncmpd_stacks_unsettled 0\n")
	Contains(t, s.Audited("action=proceed"), "admin proceed")
	Contains(t, s.CLIFails("proceed", "s"), "waits for no run")
}

// setAside gives a server whose order has set its state aside, since a later one had run.
func setAside(t *testing.T) (*Server, Value) {
	s, order, behind := loseLock(t, "UpdateStack")
	s.CLI("cancel", behind.Text("id"))
	s.CLI("proceed", "s")
	// This stands for an order whose only effect was a REST call.
	s.SQL(`UPDATE orders SET had_effect = true, fence = 2 WHERE id = $1`, behind.Text("id"))
	s.SQL(`UPDATE stacks SET lock_fence = 2`)
	s.Cloud.Release()
	Eventually(t, "its run is over", func() bool { return strings.Contains(s.Log(), `"msg":"order ended"`) })
	Equal(t, s.Saved("s"), quickOnes)
	Equal(t, s.Listed("s"), `{"thing.slow":"finished"}`)
	return s, order
}

func TestAStateThatWasSetAsideCanBeRestored(t *testing.T) {
	s, order := setAside(t)
	s.Expect(409, "POST /stacks/s/orders", Object{"operation": "DeleteStack"}, "unsettled")
	s.Operate("s", Object{"operation": "RestoreState", "state_of": order.Text("id")}, "succeeded")
	Equal(t, s.Saved("s"), SlowInFull)
	Equal(t, s.CIs("stack=s", "address"), SlowInFull)
	Equal(t, s.Listed("s"), "{}")
	s.Destroy("s")
}

func TestNoStackEndsWhileAStateIsSetAside(t *testing.T) {
	s, _ := setAside(t)
	s.SQL(`DELETE FROM unsettled`) // as if the run had only changed things
	for _, operation := range []string{"DeleteStack", "AbandonStack"} {
		s.Expect(409, "POST /stacks/s/orders", Object{"operation": operation, "force": true}, "is set aside")
	}
	Contains(t, s.CLIFails("proceed", "s"), "--without-set-aside")
	s.CLI("proceed", "s", "--without-set-aside")
	Contains(t, s.AuditLines(), "give up state")
	s.Destroy("s")
}

// dieWithOrderBehind gives another worker than the one that has died in an order, and the order that waits.
func dieWithOrderBehind(t *testing.T) (dead, other *Server, behind Value) {
	dead = Start(t)
	order := dead.Hanging("s")
	dead.AwaitSaved("s", "thing.quick[2]")
	behind = dead.Expect(202, "POST /stacks/s/orders", Object{"operation": "DeleteStack"}).Value
	dead.Kill()
	other = addImpatientWorker(dead)
	other.Await(order, "interrupted")
	waits(other, behind)
	other.LockPeriod = 0
	other.Restart()
	return dead, other, behind
}

func TestAWorkerThatComesBackEndsTheWait(t *testing.T) {
	dead, other, behind := dieWithOrderBehind(t)
	dead.Launch()
	other.Await(behind, "succeeded")
}

func TestSettlingTheLastResourceEndsTheWait(t *testing.T) {
	_, other, behind := dieWithOrderBehind(t)
	other.Cloud.Delete("s", "thing.slow")
	other.CLI("settle", "s", "--all", "--absent")
	other.Await(behind, "succeeded")
	Equal(t, len(other.Cloud.Things("s")), "0")
}
