package runner_test

import (
	"testing"

	"cmpd/internal/driver/drivertest"
	. "cmpd/internal/server/servertest"
)

// startHoldingPlans gives a server with the stack s, on which each plan waits for Cloud.Release.
func startHoldingPlans(t *testing.T, args ...string) (s *Server, code string) {
	s = Start(t, args...)
	s.Item("text")
	s.Order("text", "s", nil, "succeeded")
	s.Cloud.Hold(drivertest.Planning)
	return s, FakeTemplate(t, Says("new"))
}

func awaitPlanning(s *Server, count int) {
	s.T.Helper()
	Eventually(s.T, "the plans run", func() bool { return s.Cloud.Waiting(drivertest.Planning) == count })
}

func TestNoRealOrderWaitsForSpeculativePlans(t *testing.T) {
	s, code := startHoldingPlans(t, "--workers", "1")
	heap := []Value{s.Speculate("s", code), s.Speculate("s", code), s.Speculate("s", code)}
	awaitPlanning(s, 1)
	Equal(t, []string{s.Stack("s").Text("status"), s.Column(`SELECT id FROM stacks WHERE lock_order IS NOT NULL`)},
		`["active",""]`)
	s.Update("s", Object{"text": "meanwhile"}, "succeeded")
	Equal(t, s.Get("/orders?speculative=true").Column("items", "status"), "queued queued running")

	s.CLI("cancel", heap[1].Text("id"))
	s.CLI("cancel", heap[0].Text("id"))
	s.Await(heap[0], "cancelled")
	s.Await(heap[1], "cancelled")
	s.Cloud.Release()
	Equal(t, Attribute(s.Await(heap[2], "succeeded").List("changes"), "thing.note", "input"), "meanwhile -> ")
}

func TestTwoPeoplePlanAStackWhileItIsApplied(t *testing.T) {
	s := Start(t, "--workers", "3")
	apply, code := s.Hanging("s"), FakeTemplate(t, Says("new"))
	s.Cloud.Hold(drivertest.Planning)
	dee := s.User("dee", "designer")
	first, second := s.Speculate("s", code), dee.Speculate("s", code)
	awaitPlanning(s, 2)
	dee.CLI("cancel", second.Text("id"))
	dee.Await(second, "cancelled")
	s.Cloud.Release(drivertest.Planning)
	Contains(t, s.OrderLog(s.Await(first, "succeeded")), "another order is changing the stack")
	Equal(t, s.Stack("s").Text("status"), "processing")
	s.Cloud.Release()
	s.Await(apply, "succeeded")
}

func TestTheDeathOfASpeculativePlansWorkerLeavesTheStackAsItWas(t *testing.T) {
	s, code := startHoldingPlans(t)
	const row = `SELECT s::text FROM stacks s`
	before := s.Column(row)
	for _, comeBack := range []func() *Server{
		func() *Server { s.Launch(); return s },
		func() *Server { return addImpatientWorker(s) },
	} {
		plan := s.Speculate("s", code)
		s.AwaitLog(plan, "The fake engine plans.")
		s.Kill()
		next := comeBack()
		Equal(t, next.Await(plan, "interrupted").At("error"), "its worker died")
		Equal(t, s.Column(row), before)
		Equal(t, len(next.Get("/orders?attention=interrupted").List("items")), "0")
	}
}

func TestASpeculativePlanGoesToItsNode(t *testing.T) {
	s, code := startHoldingPlans(t)
	s.Cloud.Release()
	s.Expect(200, "PUT /config-providers/main", Object{"url": "edge"})
	plan := s.Speculate("s", code)
	s.AwaitLog(plan, "waiting for the node edge")
	s.AddWorker("--node", "edge")
	s.Await(plan, "succeeded")
}

func TestASpeculativePlanTakesNoneOfAnAgentsSlots(t *testing.T) {
	s, code := startHoldingPlans(t)
	token := s.UsePool("dc")
	first, second := s.Speculate("s", code), s.Speculate("s", code)
	Contains(t, second.Text("waiting"), "agent pool dc")
	agent := s.NewAgent("one", token)
	agent.Slots = 1
	agent.Start()
	awaitPlanning(s, 1)
	s.Update("s", Object{"text": "meanwhile"}, "succeeded")
	Equal(t, s.Get("/orders?speculative=true").Column("items", "status"), "queued running")
	s.Cloud.Release()
	s.Await(first, "succeeded")
	s.Await(second, "succeeded")
	Equal(t, s.Agents(), "one idle")
}

func TestAnAgentForOneOrderTakesARealOneFirst(t *testing.T) {
	s, code := startHoldingPlans(t)
	s.Cloud.Release()
	token := s.UsePool("dc")
	plan, create := s.Speculate("s", code), s.Place("text", "other", nil)
	for _, order := range []Value{create, plan} {
		Equal(t, s.Get("/orders/"+plan.Text("id")).At("status"), "queued")
		agent := s.NewAgent("job", token)
		agent.Once = true
		agent.Start()
		NoErrors(t, agent.Wait())
		s.Await(order, "succeeded")
	}
}
