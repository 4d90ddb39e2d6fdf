package orders_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAnOperatorOrdersForAUser(t *testing.T) {
	s := Start(t)
	s.Item("text")
	dana, ops := s.User("dana", "requester, approver", "web"), s.User("ops", "operator")
	s.User("eve", "auditor")
	s.Apply(`{kind: Policy, name: ask, stage: plan, action: require_approval, when: "order.requester == 'ops'"}`)
	order := func(user string) Object { return Object{"item": "text", "stack": "app", "on_behalf_of": user} }
	dana.Expect(403, "POST /orders", order("ops"), "the role operator")
	ops.Expect(422, "POST /orders", order("nobody"), `"location":"on_behalf_of"`, "no enabled user")
	ops.Expect(422, "POST /orders", order("eve"), "give them the role requester")

	placed := ops.Expect(202, "POST /orders?wait=30s", order("dana"))
	Equal(t, []any{placed.Text("requester"), placed.Text("on_behalf_of"), placed.Text("status")}, `["ops","dana","awaiting_approval"]`)
	Equal(t, []any{dana.Stack("app").Text("owner"), dana.Stack("app").Text("group")}, `["dana","web"]`)
	dana.Expect(403, "POST /orders/1/approve", nil, "your own order")
	Contains(t, s.CLI("audit", "--actor", "ops"), "on_behalf_of")
}

func TestAnyOrderTakesAComment(t *testing.T) {
	s := Start(t)
	s.Item("text")
	comment := func(status int, route string, body any) string {
		t.Helper()
		return s.Expect(status, "POST "+route+"?wait=30s", body).Text("comment")
	}
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": "a b", "comment": strings.Repeat("x", 2001)},
		`"location":"comment"`, `"location":"stack"`)
	Equal(t, comment(202, "/orders", Object{"item": "text", "stack": "a", "preview": true, "comment": "to try"}), "to try")
	Equal(t, comment(202, "/orders", Object{"from_preview": "1", "comment": "for good"}), "for good")
	Equal(t, comment(202, "/stacks/a/orders", Object{"operation": "CheckDrift", "comment": "a look"}), "a look")

	s.Apply(`{kind: Policy, name: why, stage: plan, action: deny, when: "!order.comment.includes('CHG')"}`)
	Equal(t, comment(202, "/stacks/a/orders", Object{"operation": "DeleteStack", "comment": "done"}), "done")
	Equal(t, comment(202, "/orders/4/retry", nil), "done")
	Equal(t, s.Get("/orders/5").At("status"), "rejected")
	Equal(t, comment(202, "/orders/5/retry", Object{"comment": "CHG12"}), "CHG12")
	Equal(t, s.Stack("a").At("status"), "terminated")
}
