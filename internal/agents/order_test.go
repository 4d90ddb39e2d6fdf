package agents_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// startWithPool gives a server that runs no order itself, and a token of the pool that its account has.
func startWithPool(t *testing.T, args ...string) (*Server, string) {
	s := Start(t, append(args, "--workers", "0")...)
	s.Item("text")
	return s, s.UsePool("dc")
}

// endsWhole lets a run that is Hanging go on. It must have been applied once, with each line once in its log.
func endsWhole(s *Server, order Value) {
	t := s.T
	t.Helper()
	s.Cloud.Release()
	s.Await(order, "succeeded")
	Equal(t, s.Cloud.TakeCalls(), `["apply s"]`)
	Equal(t, s.CIs("stack=s", "address"), SlowInFull)
	Equal(t, []any{s.Stack("s").Text("status"), s.Stack("s").Text("awaited_order"), s.Listed("s")}, `["active","",{}]`)
	eachLineIsThereOnce(s, order)
	isTidy(s)
}

func eachLineIsThereOnce(s *Server, order Value) {
	s.T.Helper()
	log := s.OrderLog(order)
	for _, address := range s.Cloud.Things("s") {
		for _, phase := range []string{"planned", "begun", "finished"} {
			if line := address + ": create " + phase; strings.Count(log, line) != 1 {
				s.T.Errorf("%q is not once in the log:\n%s", line, log)
			}
		}
	}
}

func isTidy(s *Server) {
	s.T.Helper()
	Equal(s.T, s.Column(`SELECT order_id::text FROM assignments UNION ALL SELECT id FROM agent_runs
		UNION ALL SELECT order_id FROM runs WHERE open OR sealed_place IS NOT NULL`), "")
}

func TestAnOrderWaitsForItsPoolAndRunsOnAnAgent(t *testing.T) {
	s := Start(t)
	s.Item("text")
	token := s.UsePool("dc")
	order := s.Place("text", "a", Object{"text": "hello"})
	Contains(t, order.Text("waiting"), "waiting for the agent pool dc")
	s.Apply("{kind: AgentPool, name: other}")
	s.AddAgent("stranger", s.PoolToken("other"))
	Equal(t, s.Get("/orders/1?wait=300ms").At("status"), "queued")

	s.Executor.Crash() // no run may come to the worker
	a := s.AddAgent("rack4", token)
	s.Await(order, "succeeded")
	Equal(t, s.Agents(), "rack4 idle, stranger idle")
	Contains(t, s.CLI("get", "agents", "--pool", "dc"), "rack4  dc    idle")
	s.Measures(`queue_workers{node="pool:dc"} 1`)
	_, page := s.PageReader("olga", "operator")("/agents")
	Contains(t, page, "rack4", "It runs the orders of local.")
	Lacks(t, "an operator's page", page, "Revoke")
	s.Destroy("a")
	isTidy(s)
	NoErrors(t, a.Stop())
	Equal(t, s.Agents(), "stranger idle")
	Equal(t, Must(a.Executor.Leftovers()), "null")
}

func TestAnAgentTakesNoMoreOrdersThanItHasSlots(t *testing.T) {
	s, token := startWithPool(t)
	s.Item("slow")
	s.AddAgent("one", token)
	s.Cloud.Hold("thing.slow")
	var orders []Value
	for i := range 3 {
		orders = append(orders, s.Place("slow", fmt.Sprint("s", i), nil))
	}
	Eventually(t, "two run", func() bool { return s.Cloud.Waiting("thing.slow") == 2 })
	Equal(t, s.Agents(), "one busy")
	Equal(t, len(s.Get("/orders?status=queued").List("items")), "1")
	s.Cloud.Release()
	for _, order := range orders {
		s.Await(order, "succeeded")
	}
}

func TestAnAgentForOneRunTakesOneOrderAndExits(t *testing.T) {
	s, token := startWithPool(t)
	first, second := s.Place("text", "a", nil), s.Place("text", "b", nil)
	for _, order := range []Value{first, second} {
		a := s.NewAgent("job", token)
		a.Once = true
		Equal(t, s.Get("/orders/"+order.Text("id")).At("status"), "queued")
		a.Start()
		NoErrors(t, a.Wait())
		s.Await(order, "succeeded")
	}
	Equal(t, s.Agents(), "")
}

func TestARunOutlastsACutNetworkAndLostAnswers(t *testing.T) {
	s, token := startWithPool(t)
	a := s.AddAgent("one", token)
	asked := map[string]int{}
	a.Link.LoseAnswers(func(r *http.Request) bool {
		asked[r.URL.Path]++
		return asked[r.URL.Path]%2 == 1
	})
	order := s.Hanging("s")
	a.Link.Cut()
	s.Cloud.Release()
	Equal(t, s.Get("/orders/1?wait=1s").At("status"), "running")
	a.Link.Mend()
	endsWhole(s, order)
	NoErrors(t, a.Stop())
	Equal(t, a.Executor.SetAsideRuns(), "null")
}

func TestARunOutlastsItsServer(t *testing.T) {
	for name, stop := range map[string]func(*Server){"killed": (*Server).Kill, "stopped": (*Server).Stop} {
		t.Run(name, func(t *testing.T) {
			s, token := startWithPool(t, "--stop-grace", "1ms")
			a := s.AddAgent("one", token)
			order := s.Hanging("s")
			stop(s)
			s.Launch()
			a.Link.Follow(s)
			s.AwaitLog(order, "Taking up the run where it was left.")
			endsWhole(s, order)
		})
	}
}

func TestAnAgentThatStaysAwayHandsInItsStateLater(t *testing.T) {
	s, token := startWithPool(t, "--agent-timeout", "1s")
	a := s.AddAgent("one", token)
	order := s.Hanging("s")
	s.AwaitSaved("s", "thing.quick[2]")
	a.Link.Cut()
	Contains(t, s.Await(order, "interrupted").Text("error"), "the agent one", "silent for 1s")
	Equal(t, s.Listed("s"), `{"thing.slow":"begun"}`)

	s.AddAgent("two", token)
	update := s.Expect(202, "POST /stacks/s/orders", Object{"operation": "UpdateStack"})
	Contains(t, update.Text("waiting"), "last state of its run")
	s.Expect(409, "DELETE /agent-pools/dc", nil)
	s.Cloud.Release()
	Equal(t, s.Get("/orders/2?wait=300ms").At("status"), "queued")
	a.Link.Mend()
	s.Await(update.Value, "succeeded")
	Equal(t, []any{s.Cloud.Things("s"), s.CIs("stack=s", "address"), s.Listed("s")}, "["+SlowInFull+","+SlowInFull+",{}]")
	eachLineIsThereOnce(s, order)
	isTidy(s)
}

func TestOnlyProceedGivesUpOnARunAndItsLateStateIsSetAside(t *testing.T) {
	s, token := startWithPool(t, "--agent-timeout", "1s")
	a := s.AddAgent("one", token)
	order := s.Hanging("s")
	a.Link.Cut()
	s.Await(order, "interrupted")
	s.CLI("settle", "s", "--all", "--absent")
	s.AddAgent("two", token)
	retry := s.Expect(202, "POST /orders/1/retry", nil)
	Contains(t, retry.Text("waiting"), "last state of its run")
	s.Cloud.Release()
	Eventually(t, "the run has gone on", func() bool { return s.Cloud.Waiting("thing.slow") == 0 })
	s.CLI("proceed", "s")
	s.Await(retry.Value, "succeeded")
	a.Link.Mend()
	Eventually(t, "its state is set aside", func() bool { return len(s.Stack("s").List("set_aside")) == 1 })
	Eventually(t, "the agent is free", func() bool { return s.Agents() == "one idle, two idle" })
}

func TestAnAgentThatWasKilledOrStoppedReportsWhatItsRunHadMade(t *testing.T) {
	for name, end := range map[string]func(*Agent){"killed": (*Agent).Kill, "stopped": func(a *Agent) { NoErrors(t, a.Stop()) }} {
		t.Run(name, func(t *testing.T) {
			s, token := startWithPool(t)
			a := s.AddAgent("one", token)
			order := s.Hanging("s")
			end(a)
			a.Start()
			Contains(t, s.Await(order, "interrupted").Text("error"), "its agent was stopped")
			Equal(t, s.Saved("s"), `["thing.quick[0]","thing.quick[1]","thing.quick[2]"]`)
			s.AccountsFor("s", s.Cloud.Things("s")...)
			isTidy(s)
		})
	}
}

func TestACancelReachesARunOnAnAgent(t *testing.T) {
	s, token := startWithPool(t)
	s.AddAgent("one", token)
	s.Hanging("s")
	Contains(t, s.CLI("cancel", "1"), "cancelled")
	s.AccountsFor("s", s.Cloud.Things("s")...)
	isTidy(s)
}

func TestARunThatNoAgentHasTakenGoesToAnother(t *testing.T) {
	s, token := startWithPool(t, "--agent-timeout", "1s")
	s.Item("slow")
	s.AddAgent("deaf", token).Link.Cut()
	order := s.Place("slow", "s", nil)
	Eventually(t, "it is offered", func() bool { return s.Column(`SELECT id::text FROM agent_runs`) != "" })
	s.SQL(`UPDATE agents SET last_seen = now() - interval '1 minute'`)
	s.AwaitLog(order, "waiting for the agent pool dc")
	Equal(t, s.Agents(), "deaf lost")
	s.AddAgent("other", token)
	s.Await(order, "succeeded")
	Equal(t, s.Cloud.Things("s"), SlowInFull)
	isTidy(s)
}

func TestARevokedTokenEndsAccessAndAnotherHandsTheRunIn(t *testing.T) {
	s, token := startWithPool(t)
	a := s.AddAgent("one", token)
	order := s.Hanging("s")
	Contains(t, s.CLI("agent-token", "revoke", "dc", s.Get("/agent-pools/dc/tokens").Text("items.0.id")), "Revoked")
	Contains(t, a.Wait().Error(), "revoked")
	s.Await(order, "interrupted")
	Equal(t, []any{s.Agents(), s.Stack("s").Text("awaited_order") != ""}, `["one lost",true]`)

	a.Token = strings.TrimSpace(s.CLI("agent-token", "create", "dc", "the next"))
	a.Start()
	Eventually(t, "the run is in", func() bool { return s.Stack("s").Text("awaited_order") == "" })
	s.AccountsFor("s", s.Cloud.Things("s")...)
	Contains(t, s.AuditLines(), "issue token", "revoke token")
	Lacks(t, "the database", s.Dump(), token, a.Token)
}

func TestAnAgentOfAnotherVersionIsToldSoAndTakesNothing(t *testing.T) {
	s, token := startWithPool(t)
	s.Place("text", "a", nil)
	a := s.NewAgent("old", token)
	a.Version = "v0.0.1"
	a.Start()
	Contains(t, a.Wait().Error(), "this agent is of version v0.0.1")
	Equal(t, s.Get("/orders/1").At("status"), "queued")
}

func TestWaitingOrdersFollowTheirAccountAndNeedNoAgentToBeGivenUp(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "old", nil, "succeeded")
	s.UsePool("dc")
	s.Operate("old", Object{"operation": "AbandonStack"}, "succeeded")
	s.Expect(409, "DELETE /agent-pools/dc", nil, "local")
	s.Refused("{kind: ServiceAccount, name: x, cloud: local, agent_pool: cd}", "agent_pool")
	order := s.Place("text", "a", nil)
	s.Apply("{kind: ServiceAccount, name: local, cloud: local}")
	s.Await(order, "succeeded")
}

func TestARunThatWasGivenUpIsStopped(t *testing.T) {
	s, token := startWithPool(t, "--agent-timeout", "1s")
	a := s.AddAgent("one", token)
	order := s.Hanging("s")
	a.Link.Cut()
	s.Await(order, "interrupted")
	s.CLI("proceed", "s")
	a.Link.Mend()
	Eventually(t, "the agent is free", func() bool { return s.Agents() == "one idle" })
	s.AccountsFor("s", s.Cloud.Things("s")...)
}
