package policy_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestABadPolicyIsRefusedWhenStored(t *testing.T) {
	s := Start(t)
	s.Refused("{kind: Policy, name: p, stage: plan, action: set, set: {a: 1}, when: 'order.', operations: [Create], items: [nope]}",
		"set is for the stage order", "when", `"Create" is not known`, "items[0]")
}

func TestAPolicyDeniesAnOrderOrItsPlan(t *testing.T) {
	s := Start(t)
	dana := s.User("dana", "requester", "web")
	s.Item("text")
	dana.Order("text", "little", Object{"text": "small"}, "succeeded")
	const sizes = "{kind: Policy, name: sizes, stage: %s, items: [text], when: %q, action: deny, message: Too large., disabled: %t}"
	s.Apply(fmt.Sprintf(sizes, "order", "order.parameters.text !== 'small'", false))
	dana.Expect(403, "POST /orders?dry_run=true", Object{"item": "text", "stack": "x",
		"parameters": Object{"text": "huge"}}, "the policy sizes denies this: Too large.")
	s.Apply(fmt.Sprintf(sizes, "order", "order.nothing.here", false))
	dana.Expect(403, "POST /orders", Object{"item": "text", "stack": "x", "parameters": Object{"text": "small"}},
		"it failed", "here")
	s.Apply(fmt.Sprintf(sizes, "plan", "plan.changes.some(c => c.after.input === 'huge')", false))
	Contains(t, dana.Order("text", "x", Object{"text": "huge"}, "rejected").Text("error"), "Too large.")
	Equal(t, dana.Stack("x").At("status"), "terminated")
	Contains(t, dana.Update("little", Object{"text": "huge"}, "rejected").Text("error"), "Too large.")
	Equal(t, dana.Stack("little").At("status"), "active")
}

func TestAPolicySetsValuesOverTheRequesters(t *testing.T) {
	s := Start(t)
	dana := s.User("dana", "requester", "web")
	s.Item("shapes")
	s.CLI("apply", "-f", InCheckout("examples/policies"))
	dana.Order("shapes", "tagged", Object{"tags": Object{"owner": "somebody else", "own": "kept"}}, "succeeded")
	Equal(t, dana.Stack("tagged").At("outputs.tags"),
		`{"managed-by":"cmpd","own":"kept","owner":"dana","stack":"tagged"}`)
	dana.Update("tagged", Object{"tags": Object{}}, "succeeded")
	Equal(t, dana.Stack("tagged").At("outputs.names"), `["managed-by","owner","stack"]`)
}

func TestTheLogNamesOnlyWhatAPolicyHasSet(t *testing.T) {
	s := Start(t)
	s.Item("shapes")
	s.Item("text")
	s.Apply("{kind: Policy, name: p, stage: order, action: set, set: {tags: {a: b}, absent: 1}}")
	Contains(t, s.OrderLog(s.Order("shapes", "tagged", nil, "succeeded")), "The policy p sets tags.")
	Lacks(t, "the log", s.OrderLog(s.Order("text", "plain", Object{"text": "x"}, "succeeded")), "The policy p")
}
