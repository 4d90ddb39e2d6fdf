package deploy_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func startWithText(t *testing.T) *Server {
	s := Start(t)
	s.Item("text")
	return s
}

func TestWithNoGateTheDriverAppliesWithoutAPlan(t *testing.T) {
	s := startWithText(t)
	s.Order("text", "s", nil, "succeeded")
	Equal(t, s.Cloud.TakeCalls(), `["apply s"]`)
}

func TestADriverIsNotAskedToApplyWhatAPolicyOrAQuotaRefused(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{
		"policy": "{kind: Policy, name: p, stage: plan, action: deny}",
		"quota":  "{kind: Quota, name: q, user: admin, limits: [{class: cmp_resource, max: 0}]}",
	} {
		t.Run(name, func(t *testing.T) {
			s := startWithText(t)
			s.Apply(rule)
			s.Order("text", "s", nil, "rejected")
			Equal(t, s.Cloud.TakeCalls(), `["plan s","discard s"]`)
			Equal(t, s.Cloud.Things("s"), "[]")
		})
	}
}

func TestADriverAppliesOnlyOnceThePlanIsApproved(t *testing.T) {
	s := startWithText(t)
	kim := s.User("kim", "approver")
	s.Apply("{kind: Policy, name: p, stage: plan, action: require_approval}")
	kim.Decide(s.Order("text", "no", nil, "awaiting_approval"), "reject", "rejected")
	Lacks(t, "the calls", strings.Join(s.Cloud.TakeCalls(), ", "), "apply")

	order := s.Order("text", "yes", nil, "awaiting_approval")
	Equal(t, s.Cloud.TakeCalls(), `["plan yes"]`)
	kim.Decide(order, "approve", "succeeded")
	Equal(t, s.Cloud.TakeCalls(), `["apply yes"]`)
}

func TestAPreviewsPlanStillHasToPassTheGate(t *testing.T) {
	s := startWithText(t)
	s.Order("text", "s", Object{"text": "one"}, "succeeded")
	preview := s.Preview("s", Object{"text": "two"})
	Equal(t, s.Cloud.TakeCalls(), `["apply s","plan s"]`)
	s.Apply("{kind: Policy, name: p, stage: plan, action: deny}")
	s.Operate("s", Object{"from_preview": preview.Text("id")}, "rejected")
	Equal(t, s.Cloud.TakeCalls(), "[]")
	Equal(t, s.Cloud.Input("s", "thing.note"), "one")
}

func TestNoBlockGetsADriverToDestroyAProtectedStack(t *testing.T) {
	s := startWithText(t)
	s.Order("text", "s", nil, "succeeded")
	s.Cloud.TakeCalls()
	s.CLI("amend", "s", "--protected")
	s.Operation("UpdateStack", Step("sneak", Object{"Script": "destroy"}, nil))
	Contains(t, s.Update("s", nil, "failed").Text("error"), "protected")
	Equal(t, s.Cloud.TakeCalls(), "[]")
}

func TestASpeculativePlanIsDiscardedOnceItIsMade(t *testing.T) {
	s := startWithText(t)
	s.Order("text", "s", nil, "succeeded")
	s.Await(s.Speculate("s", FakeTemplate(t, Says("new"))), "succeeded")
	Equal(t, s.Cloud.TakeCalls(), `["apply s","plan s","discard s"]`)
}
