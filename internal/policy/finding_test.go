package policy_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAWarningOnTheOrderStopsNothingAndNeedsNoPlan(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: Policy, name: old, stage: order, action: warn, message: This item is going away.}")
	s.Apply("{kind: Policy, name: broken, stage: order, action: warn, when: 'throw new Error(`oops`)'}")
	order := s.Order("text", "a", Object{"text": "x"}, "succeeded")
	Equal(t, order.At("findings.1"),
		`{"action":"warn","address":"","kind":"policy","message":"This item is going away.","source":"old"}`)
	Contains(t, order.Text("findings.0.message"), "it failed", "oops")
	Equal(t, order.Text("plan_id"), "")
}

func TestAPolicyGivesAMessageForEachResource(t *testing.T) {
	s, dana := startWithBucket(t)
	policy := func(field, source string) {
		s.Apply(fmt.Sprintf("{kind: Policy, name: p, stage: plan, %s: %q, action: deny, message: No.}", field, source))
	}
	policy("findings", "plan.changes.filter(c => c.after.input === 'public')")
	dana.Update("a", Object{"acl": "internal"}, "succeeded")
	order := dana.Update("a", Object{"acl": "public"}, "rejected")
	address := order.Text("changes.0.address")
	Equal(t, order.At("findings.0.address"), address)
	Contains(t, order.Text("error"), "the policy p denies this: "+address+": No.")

	policy("findings", "plan.changes.map(c => ({address: c.address, message: 'It is ' + c.after.input}))")
	order = dana.Update("a", Object{"acl": "correct-horse", "password": "correct-horse"}, "rejected")
	Equal(t, order.At("findings.0.message"), "It is (sensitive)")

	policy("findings", "plan.changes.some(c => false)")
	Contains(t, dana.Update("a", Object{"acl": "b"}, "rejected").Text("error"), "findings must give a list")
	policy("when", "[]")
	Contains(t, dana.Update("a", Object{"acl": "b"}, "rejected").Text("error"), "the policy p denies this: No.")
}
