package runner_test

import (
	"os"
	"strings"
	"testing"

	"cmpd/internal/driver/drivertest"
	. "cmpd/internal/server/servertest"
)

// startWithService gives a server whose item remote is the template slow, for the engine whose runs need no worker.
func startWithService(t *testing.T, args ...string) *Server {
	s := Start(t, args...)
	slow := Must(os.ReadFile(InCheckout("internal/server/servertest/testdata/templates/slow/" + FakeFile)))
	s.Publish("remote", Write(t, drivertest.FakeServiceEngine+".yaml", string(slow)))
	return s
}

func hangingInService(s *Server) Value {
	s.T.Helper()
	s.Cloud.Hold("thing.slow")
	order := s.Place("remote", "s", nil)
	s.AwaitHanging(order)
	return order
}

// endsWhole lets the run of hangingInService go on. It must have been applied once, and resumed once.
func endsWhole(s *Server, order Value) {
	t := s.T
	t.Helper()
	s.AwaitLog(order, "Taking up the run where it was left.")
	s.Cloud.Release()
	s.Await(order, "succeeded")
	Equal(t, s.Cloud.TakeCalls(), `["apply s","resume s"]`)
	Equal(t, s.Cloud.Things("s"), SlowInFull)
	Equal(t, s.CIs("stack=s", "address"), SlowInFull)
	Equal(t, []any{s.Stack("s").Text("status"), s.Stack("s").Text("revision"), s.Listed("s")}, `["active","1",{}]`)
	log := s.OrderLog(order)
	for _, address := range s.Cloud.Things("s") {
		for _, phase := range []string{"planned", "begun", "finished"} {
			if line := address + ": create " + phase; strings.Count(log, line) != 1 {
				t.Errorf("%q is not once in the log:\n%s", line, log)
			}
		}
	}
}

func TestARunThatGoesOnIsResumedWhenItsWorkerIsBack(t *testing.T) {
	s := startWithService(t)
	order := hangingInService(s)
	s.Kill()
	s.Launch()
	endsWhole(s, order)
}

func TestARunThatGoesOnIsResumedByAnotherWorker(t *testing.T) {
	s := startWithService(t)
	order := hangingInService(s)
	s.Kill()
	endsWhole(addImpatientWorker(s), order)
}

func TestAStoppingServerLeavesARunThatGoesOn(t *testing.T) {
	s := startWithService(t, "--stop-grace", "1ms")
	order := hangingInService(s)
	s.Stop()
	Equal(t, s.Cloud.Waiting("thing.slow"), "1")
	s.Launch()
	endsWhole(s, order)
}

func TestARunThatEndedWhileNoWorkerFollowedItIsTakenIn(t *testing.T) {
	s := startWithService(t)
	order := hangingInService(s)
	s.Kill()
	s.Cloud.Release()
	s.Launch()
	endsWhole(s, order)
}

func TestARunThatNeverReachedItsServiceIsStartedOnce(t *testing.T) {
	s := startWithService(t)
	s.Cloud.Hold(drivertest.Starting)
	order := s.Place("remote", "s", nil)
	Eventually(t, "the run is recorded", func() bool { return s.Cloud.Waiting(drivertest.Starting) == 1 })
	s.Kill()
	s.Cloud.Release()
	s.Launch()
	Contains(t, s.OrderLog(s.Await(order, "succeeded")), "The run had not started yet.")
	Equal(t, s.Cloud.Things("s"), SlowInFull)
	Equal(t, s.Stack("s").At("revision"), "1")
}

func TestACancelReachesARunThatWaitsToBeResumed(t *testing.T) {
	s := startWithService(t, "--stop-grace", "1ms")
	order := hangingInService(s)
	s.Restart("--workers", "0")
	s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
	Equal(t, s.Get("/orders/"+order.Text("id")).At("finished_at"), "")

	s.AddWorker()
	s.Await(order, "cancelled")
	Equal(t, s.Cloud.Waiting("thing.slow"), "0")
	Equal(t, s.Cloud.TakeCalls(), `["apply s","resume s"]`)
	Equal(t, s.CIs("stack=s", "address"), SlowInFull)
}

func TestNoLaterOrderPassesOneThatWaitsToBeResumed(t *testing.T) {
	s := startWithService(t, "--stop-grace", "1ms")
	order := hangingInService(s)
	behind := s.Expect(202, "POST /stacks/s/orders", Object{"operation": "DeleteStack"}).Value
	s.Restart()
	s.Cloud.Release()
	s.Await(order, "succeeded")
	s.Await(behind, "succeeded")
	Equal(t, s.Cloud.TakeCalls(), `["apply s","resume s","apply s"]`)
	Equal(t, s.Cloud.Things("s"), "[]")
}
