package orders_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const keyedThings = `
variables: [{name: keys, type: list, default: [a, b]}]
---
resources:
{{- range .keys}}
  - {name: x, key: {{json .}}}
{{- end}}
  - {name: note, input: {{len .keys}}}`

func TestAnApproverSeesThePlanAndThatPlanIsApplied(t *testing.T) {
	s := Start(t, "--workers", "1")
	dana, kim := s.User("dana", "requester, approver", "web"), s.User("kim", "approver", "web")
	peer, stranger := s.User("peer", "requester", "web"), s.User("stranger", "approver", "data")
	s.Publish("app", FakeTemplate(t, keyedThings))
	s.Apply(DeletionsNeedApproval)
	dana.Order("app", "a", nil, "succeeded")

	out, errOut, code := dana.Run("", "update", "a", "--set", "keys=a")
	Equal(t, code, "2")
	Contains(t, out+errOut, "This change destroys resources", `- thing.x["b"]`, "cmpd approve 2")
	order := kim.Get("/orders?status=awaiting_approval").At("items.0")
	Contains(t, strings.Join(ChangesOf(kim.Get("/orders/2"), "changes"), " "), `delete thing.x["b"]`)
	Equal(t, dana.Stack("a").At("status"), "processing")
	dana.Order("app", "meanwhile", nil, "succeeded")

	dana.Expect(403, "POST /orders/2/approve", nil, "your own order")
	peer.Expect(403, "POST /orders/2/approve", nil, "role approver")
	stranger.Expect(404, "POST /orders/2/approve", nil)
	s.Expect(403, "POST /orders/2/approve", nil, "none of the groups")
	kim.Expect(409, "POST /orders/2/approve", Object{"plan_id": "another"}, "new plan")
	kim.Expect(403, "POST /orders/2/cancel", nil)
	s.Stop()
	s.Launch()
	dana.URL, kim.URL = s.URL, s.URL
	Contains(t, kim.CLI("approve", "2", "--comment", "fine"), "kim approved it: fine", "Taking the saved plan")
	Equal(t, dana.Await(order, "succeeded").At("approvals.0.decided_by"), "kim")
	kim.Expect(409, "POST /orders/2/approve", nil)
}

func TestARejectedOrCancelledOrderLeavesItsStackAsItWas(t *testing.T) {
	s := Start(t)
	dana, kim := s.User("dana", "requester", "web"), s.User("kim", "approver", "web")
	s.Publish("app", FakeTemplate(t, keyedThings))
	s.Apply(DeletionsNeedApproval)
	dana.Order("app", "a", Object{"keys": []string{"a"}}, "succeeded")
	order := dana.Operate("a", Object{"operation": "DeleteStack"}, "awaiting_approval")
	kim.CLI("reject", order.Text("number"), "--comment", "still in use")
	Contains(t, dana.Await(order, "rejected").Text("error"), "kim rejected it: still in use")
	Equal(t, []any{dana.Stack("a").At("status").Any, len(dana.CIs("stack=a", "id"))}, `["active",2]`)
	order = dana.Operate("a", Object{"operation": "DeleteStack"}, "awaiting_approval")
	dana.CLI("cancel", order.Text("id"))
	Equal(t, dana.Stack("a").At("status"), "active")
}

func TestAnApprovalStandsOnlyForTheSameChanges(t *testing.T) {
	s := Start(t)
	kim := s.User("kim", "approver")
	rotate := s.UseRotatingKey()
	s.Cloud.SetOutside("size", "small")
	s.Publish("app", FakeTemplate(t, `
variables: [{name: key}]
---
resources: [{name: app, input: {{outside "size"}}}]`))
	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	order := s.Order("app", "a", nil, "awaiting_approval")
	Equal(t, order.At("changes.0.after.input"), "small")
	rotate("canary-key-two")
	Contains(t, s.OrderLog(kim.Decide(order, "approve", "succeeded")), "plans again")

	order = s.Update("a", nil, "awaiting_approval")
	rotate("canary-key-three")
	s.Cloud.SetOutside("size", "huge")
	order = kim.Decide(order, "approve", "awaiting_approval")
	Equal(t, order.At("changes.0.after.input"), "huge")
	kim.Decide(order, "approve", "succeeded")
}

func TestAnOrderWithNoPlanCanBeApprovedOrCancelled(t *testing.T) {
	s := Start(t)
	s.Item("text")
	kim := s.User("kim", "approver")
	s.Order("text", "a", nil, "succeeded")
	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	// As a cancel leaves it that comes just before the order is suspended.
	order := s.Operate("a", Object{"operation": "AbandonStack"}, "awaiting_approval")
	Must(s.Database().Exec(t.Context(),
		`UPDATE orders SET status = 'queued', cancel_requested = true WHERE status = 'awaiting_approval'`))
	s.Await(order, "cancelled")
	kim.Decide(s.Operate("a", Object{"operation": "AbandonStack"}, "awaiting_approval"), "approve", "succeeded")
}

func TestARejectedCreateEndsItsStack(t *testing.T) {
	s := Start(t)
	s.Item("text")
	kim := s.User("kim", "approver")
	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	kim.Decide(s.Order("text", "b", nil, "awaiting_approval"), "reject", "rejected")
	Equal(t, s.Stack("b").At("status"), "terminated")
}

func TestNoStepHasAnEffectBeforeApprovalAndARejectionUndoesThoseThatHad(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	kim, lee := s.User("kim", "approver", "web"), s.User("lee", "approver", "finance")
	s.Apply("{kind: Policy, name: first, stage: order, action: require_approval, approvers: [web]}\n---\n" +
		"{kind: Policy, name: second, stage: order, action: require_approval, approvers: [finance]}")
	order := s.Order("host", "h", nil, "awaiting_approval")
	kim.Decide(order, "approve", "awaiting_approval")
	Equal(t, ipam.Took(), "")
	// With its address the plan is another, so both are asked again.
	Equal(t, lee.Decide(order, "approve", "awaiting_approval").At("changes.0.after.input.address"), "10.0.0.1")
	kim.Decide(order, "reject", "rejected")
	Contains(t, ipam.Took(), "POST", "DELETE /api/reservations/r1")
	Equal(t, s.Stack("h").At("status"), "terminated")
}
