package runner_test

import (
	"strings"
	"testing"
	"time"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

const quickOnes = `["thing.quick[0]","thing.quick[1]","thing.quick[2]"]`

// addImpatientWorker starts a worker that takes over a lock as soon as its heartbeat is a moment old.
func addImpatientWorker(s *Server) *Server {
	other := s.Another()
	other.LockPeriod = 300 * time.Millisecond
	other.Launch()
	return other
}

func TestADeadWorkersOrderEndsInterruptedWithItsStateAndCIs(t *testing.T) {
	s := Start(t)
	order := s.Hanging("s")
	s.Kill()
	Equal(t, s.Column(`SELECT status FROM orders`), "running")
	s.Launch()
	Equal(t, s.Await(order, "interrupted").At("error"), "its worker died")
	Equal(t, s.Stack("s").At("status"), "error")
	Equal(t, s.Saved("s"), quickOnes)
	Equal(t, s.CIs("stack=s", "address"), quickOnes)
	Equal(t, strings.Count(s.OrderLog(order), "thing.quick[0]: create finished"), "1")
	Equal(t, len(Must(s.Executor.Leftovers())), "0")
}

func TestWhatADeadWorkerWasMakingIsUnsettledUntilSomebodySettlesIt(t *testing.T) {
	s := Start(t)
	order := s.Hanging("s")
	s.Kill()
	s.Launch()
	s.Await(order, "interrupted")
	Equal(t, s.Cloud.Things("s"), SlowInFull)
	Equal(t, s.Listed("s"), `{"thing.slow":"begun"}`)

	s.Cloud.Delete("s", "thing.slow")
	s.Cloud.Release()
	s.CLI("settle", "s", "thing.slow", "--absent")
	Equal(t, s.Listed("s"), "{}")
	s.Retry(order, "succeeded")
	Equal(t, s.Cloud.Things("s"), SlowInFull)
	Equal(t, s.CIs("stack=s", "address"), SlowInFull)
}

func TestWithItsDiskLostAllThatWasPlannedIsTrackedOrUnsettled(t *testing.T) {
	s := Start(t)
	order := s.Hanging("s")
	s.Kill()
	s.Executor = s.Executor.LoseDisk()
	s.Launch()
	s.Await(order, "interrupted")
	Equal(t, s.Cloud.Things("s"), SlowInFull)
	s.AccountsFor("s", s.Cloud.Things("s")...)
}

func TestAnotherWorkerEndsTheOrderOfOneThatStaysDead(t *testing.T) {
	s := Start(t)
	order := s.Hanging("s")
	s.AwaitSaved("s", "thing.quick[2]")
	s.Kill()
	other := addImpatientWorker(s)
	Contains(t, other.Await(order, "interrupted").Text("error"), "its worker died")
	Equal(t, other.CIs("stack=s", "address"), quickOnes)
	other.AccountsFor("s", "thing.slow")
}

func TestARunThatTheDatabaseDoesNotKnowIsSetAside(t *testing.T) {
	s := Start(t)
	order := s.Hanging("s")
	s.Kill()
	s.DatabaseURL = pgtest.URL(t)
	s.Launch()
	aside := s.Executor.SetAsideRuns()
	if len(aside) != 1 || aside[0].OrderID != order.Text("id") {
		t.Errorf("the runs that were set aside are %v", aside)
	}
}

func TestAStoppingServerStopsARunThatNeedsItAndKeepsWhatItMade(t *testing.T) {
	s := Start(t, "--stop-grace", "1ms")
	order := s.Hanging("s")
	s.Restart()
	Contains(t, s.Await(order, "interrupted").Text("error"), "the server was stopped")
	Equal(t, s.CIs("stack=s", "address"), quickOnes)
	s.AccountsFor("s", "thing.slow")
}

func TestACancelStopsARunAndKeepsWhatItMade(t *testing.T) {
	s := Start(t)
	order := s.Hanging("s")
	s.CLI("cancel", order.Text("id"))
	Equal(t, s.Await(order, "cancelled").At("steps.0.status"), "cancelled")
	Equal(t, s.CIs("stack=s", "address"), quickOnes)
	s.AccountsFor("s", "thing.slow")
}
