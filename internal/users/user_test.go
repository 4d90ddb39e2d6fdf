package users_test

import (
	"io"
	"net/http"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTheLastAdminStays(t *testing.T) {
	s := Start(t)
	s.Refused("{kind: User, name: admin, roles: [admin], disabled: true}", "last enabled admin")
	s.Refused("{kind: User, name: admin, roles: [auditor]}", "last enabled admin")
	s.Apply("{kind: Group, name: root, roles: [admin]}\n---\n{kind: User, name: admin, groups: [root]}")
	s.Refused("{kind: Group, name: root}", "last enabled admin")
	s.Expect(409, "DELETE /users/admin", nil, "last enabled admin")
	second := s.User("second", "admin")
	second.Refused("{kind: User, name: second}\n---\n{kind: User, name: admin}", "last enabled admin")
	second.Apply("{kind: User, name: admin, disabled: true}")
	second.Expect(409, "DELETE /users/second", nil, "last enabled admin")
}

func TestNothingOfAUserOutlivesThem(t *testing.T) {
	s := Start(t)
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
	kim.Expect(409, "POST /orders/"+waiting.Text("id")+"/approve", nil, "dana is disabled")
	// Had the approval come just before, the worker would refuse the order.
	s.SQL(`UPDATE approvals SET decision = 'approved'; UPDATE orders SET status = 'queued' WHERE number = 2`)
	Contains(t, s.Await(waiting, "failed").Text("error"), "dana is disabled")
	Equal(t, s.Stack("app").Text("status")+" "+s.Stack("app").Text("outputs.text"), "active hush")

	s.Expect(409, "DELETE /users/dana", nil, "app", "hand-over")
	s.Expect(409, "DELETE /groups/ops", nil, "app")
	s.Destroy("app")
	s.Expect(204, "DELETE /users/dana", nil)
	s.Expect(204, "DELETE /groups/ops", nil)
	s.User("dana", "requester", "ops").Expect(404, "GET /stacks/app", nil)
}

func TestDisablingOrDeletingAUserEndsTheirAccessForGood(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text")
	dana := s.User("dana", "requester")
	order := dana.Place("text", "waits", Object{"text": "x"})
	request := Must(http.NewRequest("GET", s.URL+"/api/v1/orders/"+order.Text("id")+"/log", nil))
	request.Header = http.Header{"Authorization": {"Bearer " + dana.ClientEnv["CMPD_TOKEN"]},
		"Accept": {"text/event-stream"}}
	stream, err := http.DefaultClient.Do(request)
	if err != nil || stream.StatusCode != 200 {
		t.Fatal(stream, err)
	}
	defer stream.Body.Close()
	s.Apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	dana.Expect(401, "GET /me", nil)
	s.Expect(409, "POST /users/dana/tokens", nil, "disabled")
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	s.Apply("{kind: User, name: dana, roles: [requester]}")
	dana.Expect(401, "GET /me", nil)

	eve := s.User("eve", "requester")
	s.CLI("delete", "user", "eve")
	s.User("eve", "requester")
	eve.Expect(401, "GET /me", nil)
}
