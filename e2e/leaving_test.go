package e2e

import (
	"testing"
	"time"
)

func TestNothingOfAUserOutlivesThem(t *testing.T) {
	s := start(t)
	s.item("text")
	dana, kim := s.user("dana", "requester", "ops"), s.user("kim", "approver", "web")
	s.refused("{kind: User, name: eve, email: not an address}", "email", "not a mail address")

	first := s.expect(201, "POST /users/dana/tokens", nil)
	second := s.with(s.with(first.text("token")).expect(201, "POST /users/dana/tokens", nil).text("token"))
	s.expect(204, "DELETE /users/dana/tokens/"+first.text("id"), nil)
	second.expect(401, "GET /stacks", nil)

	dana.order("text", "app", object{"text": "hush"}, "succeeded")
	s.apply("{kind: Policy, name: p, stage: order, operations: [UpdateStack], action: require_approval, approvers: [web]}")
	waiting := dana.update("app", object{"text": "late"}, "awaiting_approval")
	equal(t, kim.stack("app").at("outputs").String()+kim.get("/stacks").at("items.0.outputs").String(), "{}{}")
	kim.expect(403, "GET /stacks/app/diff", nil)
	s.apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	contains(t, s.get("/audit?action=store").text("items.0.target"), "User dana, version 2: disabled, groups")
	contains(t, kim.decide(waiting, "approve", "failed").text("error"), "dana is disabled")
	equal(t, s.stack("app").text("status")+" "+s.stack("app").text("outputs.text"), "active hush")

	s.expect(409, "DELETE /users/dana", nil, "app", "hand-over")
	s.expect(409, "DELETE /groups/ops", nil, "app")
	s.destroy("app")
	s.expect(204, "DELETE /users/dana", nil)
	s.expect(204, "DELETE /groups/ops", nil)
	s.user("dana", "requester", "ops").expect(404, "GET /stacks/app", nil)
}

func TestAWebhookDoesTheSameBytesOnce(t *testing.T) {
	s := start(t)
	s.item("text")
	s.user("dana", "requester", "web")
	s.webhook("ci", "items: [text]")
	now := float64(time.Now().UnixMilli()) / 1000
	ensure := object{"action": "ensure", "stack": "app", "parameters": object{"text": "a"}, "sent_at": now}
	order := s.signed(202, "ci?wait=1m", ensure, "X-GitHub-Event", "push")
	equal(t, s.signed(202, "ci", ensure).text("id"), order.text("id"))
	s.signed(202, "ci", object{"action": "discover", "item": "text", "stack": "app"})

	s.apply(deletionsNeedApproval)
	equal(t, s.signed(202, "ci?wait=1m", object{"action": "destroy", "stack": "app"}).text("status"), "awaiting_approval")
	ensure["sent_at"] = now + 1
	contains(t, s.signed(409, "ci", ensure).body, "order 2 is to end the stack app")
	s.apply("{kind: User, name: dana}")
	s.signed(403, "ci", object{"action": "discover"})
}
