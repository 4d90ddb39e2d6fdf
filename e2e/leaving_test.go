package e2e

import (
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

func TestNothingOfAUserOutlivesThem(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	dana, kim := s.User("dana", "requester", "ops"), s.User("kim", "approver", "web")
	s.Refused("{kind: User, name: eve, email: not an address}", "email", "not a mail address")

	first := s.Expect(201, "POST /users/dana/tokens", nil)
	second := s.With(s.With(first.Text("token")).Expect(201, "POST /users/dana/tokens", nil).Text("token"))
	s.Expect(204, "DELETE /users/dana/tokens/"+first.Text("id"), nil)
	second.Expect(401, "GET /stacks", nil)

	dana.Order("text", "app", Object{"text": "hush"}, "succeeded")
	s.Apply("{kind: Policy, name: p, stage: order, operations: [UpdateStack], action: require_approval, approvers: [web]}")
	waiting := dana.Update("app", Object{"text": "late"}, "awaiting_approval")
	Equal(t, kim.Stack("app").At("outputs").String()+kim.Get("/stacks").At("items.0.outputs").String(), "{}{}")
	kim.Expect(403, "GET /stacks/app/diff", nil)
	s.Apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	Contains(t, s.Get("/audit?action=store").Text("items.0.target"), "User dana, version 2: disabled, groups")
	Contains(t, kim.Decide(waiting, "approve", "failed").Text("error"), "dana is disabled")
	Equal(t, s.Stack("app").Text("status")+" "+s.Stack("app").Text("outputs.text"), "active hush")

	s.Expect(409, "DELETE /users/dana", nil, "app", "hand-over")
	s.Expect(409, "DELETE /groups/ops", nil, "app")
	s.Destroy("app")
	s.Expect(204, "DELETE /users/dana", nil)
	s.Expect(204, "DELETE /groups/ops", nil)
	s.User("dana", "requester", "ops").Expect(404, "GET /stacks/app", nil)
}

func TestAWebhookDoesTheSameBytesOnce(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	s.User("dana", "requester", "web")
	s.Webhook("ci", "items: [text]")
	now := float64(time.Now().UnixMilli()) / 1000
	ensure := Object{"action": "ensure", "stack": "app", "parameters": Object{"text": "a"}, "sent_at": now}
	order := s.Signed(202, "ci?wait=1m", ensure, "X-GitHub-Event", "push")
	Equal(t, s.Signed(202, "ci", ensure).Text("id"), order.Text("id"))
	s.Signed(202, "ci", Object{"action": "discover", "item": "text", "stack": "app"})

	s.Apply(DeletionsNeedApproval)
	Equal(t, s.Signed(202, "ci?wait=1m", Object{"action": "destroy", "stack": "app"}).Text("status"), "awaiting_approval")
	ensure["sent_at"] = now + 1
	Contains(t, s.Signed(409, "ci", ensure).Body, "order 2 is to end the stack app")
	s.Apply("{kind: User, name: dana}")
	s.Signed(403, "ci", Object{"action": "discover"})
}
