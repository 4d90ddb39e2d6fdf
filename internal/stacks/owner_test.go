package stacks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAStackIsItsOwnersAndItsGroups(t *testing.T) {
	s := Start(t)
	dana, peer, kim := s.User("dana", "requester", "web"), s.User("peer", "requester", "web"),
		s.User("kim", "requester", "data")
	watcher := s.User("watcher", "requester, auditor")
	s.Item("secret")
	s.Item("text")
	dana.Order("secret", "db", Object{"password": "canary-of-dana"}, "succeeded")
	Equal(t, peer.Get("/stacks/db/outputs/password").At("value"), "canary-of-dana")
	linked := Object{"item": "text", "stack": "x", "parameters": Object{"text": Output("db.password")}}
	kim.Expect(422, "POST /orders", linked, `there is no stack "db"`)
	watcher.Expect(403, "POST /orders", linked, "may not reveal")
	kim.Expect(404, "POST /stacks/db/orders", Object{"operation": "DeleteStack"})
	for _, request := range []Object{{"operation": "AbandonStack"}, {"operation": "DeleteStack", "force": true},
		{"operation": "UpdateStack", "target": []string{"a.b"}}} {
		dana.Expect(403, "POST /stacks/db/orders", request, "role operator")
	}
	dana.Expect(403, "GET /stacks/db/state", nil)
}

func TestAStackCanBeHandedOver(t *testing.T) {
	s := Start(t)
	s.Item("text")
	dana, peer, kim := s.User("dana", "requester", "web"), s.User("peer", "requester", "web"),
		s.User("kim", "requester", "data")
	dana.Order("text", "db", nil, "succeeded")
	s.Apply("{kind: User, name: dana, roles: [requester], groups: [web], disabled: true}")
	Contains(t, s.CLIFails("hand-over", "kim", "dana"), "no enabled user")
	Contains(t, s.CLI("hand-over", "dana", "kim"), "db")
	kim.CLI("amend", "db", "--group", "data")
	peer.Expect(404, "GET /stacks/db", nil)
	Equal(t, peer.Get("/orders").Text("items")+peer.Get("/stacks").Text("items"), "[][]")
	kim.Destroy("db")
}

func TestAStackGoesOnlyToAUserWhoCanLookAfterIt(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.User("dana", "requester").Order("text", "db", nil, "succeeded")
	for _, roles := range []string{"", "approver, auditor"} {
		s.User("kim", roles)
		s.Expect(422, "POST /users/dana/hand-over", Object{"to": "kim"}, `"to"`, "kim has no role that can")
		s.Expect(422, "PATCH /stacks/db", Object{"owner": "kim"}, `"owner"`, "the user kim has no role that can")
	}
	s.Apply("{kind: Group, name: web, roles: [requester]}")
	s.User("kim", "", "web")
	Contains(t, s.CLI("hand-over", "dana", "kim"), "db")
}
