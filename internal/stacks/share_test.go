package stacks_test

import (
	"encoding/base64"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const password = "correct-horse-battery"

const network = `
variables:
  - {name: vpc, type: string, default: vpc-1}
  - {name: password, type: string, sensitive: true}
outputs: [vpc, subnets, unset]
---
resources: [{name: vpc, input: {{json .vpc}}}]
outputs: {vpc: {{json .vpc}}, subnets: [{id: a}, {id: b}], login: {user: app, url: "db://app:{{.password}}@db"}}
secret_outputs: {password: {{json .password}}}
`

// startSharing gives a server with ann's stack net, and bob, of the group web.
func startSharing(t *testing.T) (s, ann, bob *Server) {
	s = Start(t)
	s.Item("text")
	s.Publish("network", FakeTemplate(t, network))
	ann, bob = s.User("ann", "requester", "infra"), s.User("bob", "requester", "web")
	ann.Order("network", "net", Object{"password": password}, "succeeded")
	return s, ann, bob
}

func basic(user string, as *Server) []string {
	return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+as.ClientEnv["CMPD_TOKEN"]))}
}

func TestARemoteStateHasOnlyTheOutputsThatItsReaderMayHave(t *testing.T) {
	s, ann, bob := startSharing(t)
	const route = "GET /stacks/net/remote-state"
	state := s.Send(route, nil, basic("ann", ann)...)
	Equal(t, []any{state.Status, state.At("version").Any, state.At("resources").Any}, "[200,4,[]]")
	Equal(t, state.At("outputs.password"), `{"sensitive":true,"type":"string","value":"`+password+`"}`)
	Equal(t, state.At("outputs.login.sensitive"), "true")
	Equal(t, state.At("outputs.subnets.type"), `["tuple",[["object",{"id":"string"}],["object",{"id":"string"}]]]`)
	Equal(t, s.Audited("action=reveal"), "ann reveal output password, ann reveal output login")
	Equal(t, s.Send(route, nil, basic("bob", ann)...).Status, "401")
	Equal(t, s.Send("GET /stacks/net", nil, basic("ann", ann)...).Status, "401")

	bob.Expect(404, route, nil, `there is no stack "net"`)
	ann.CLI("amend", "net", "--share-outputs-with", "web")
	for _, reader := range []*Server{bob, s.User("eve", "auditor"), s.User("kim", "", "web")} {
		outputs := reader.Expect(200, route, nil).Text("outputs")
		Contains(t, outputs, "vpc-1", "subnets")
		Lacks(t, "the outputs", outputs, "password", "login")
	}
	Equal(t, s.Audited("action=reveal"), "ann reveal output password, ann reveal output login")
	Equal(t, ann.Stack("net").Column("taken_by", "user"), "ann bob eve kim")

	for method, status := range map[string]int{"POST": 405, "PUT": 405, "DELETE": 405, "UNLOCK": 405, "LOCK": 423} {
		ann.Expect(status, method+" /stacks/net/remote-state", Object{}, "only an order changes it")
	}
	ann.Destroy("net")
	ann.Expect(404, route, nil, "is terminated")
	bob.Expect(404, route, nil, `there is no stack "net"`)
	s.UsePool("without-agents")
	s.Place("text", "new", nil)
	s.Expect(404, "GET /stacks/new/remote-state", nil, "no outputs yet")
}

func TestSharingShowsNothingElseOfAStack(t *testing.T) {
	s, ann, bob := startSharing(t)
	id := ann.Stack("net").Text("id")
	seen := func() (all []any) {
		for _, path := range []string{
			"/stacks", "/orders", "/orders/1", "/cis", "/search?q=net", "/stacks/net", "/stacks/" + id,
			"/stacks/net/outputs/vpc", "/stacks/net/state", "/stacks/net/revisions", "/stacks/net/form", "/cis?stack=net",
		} {
			reply := bob.Send("GET "+path, nil)
			all = append(all, reply.Status, reply.String())
		}
		return append(all, bob.Send("PATCH /stacks/net", Object{"share_outputs_with": []string{}}).String())
	}
	before := ValueOf(seen()).String()
	ann.Expect(422, "PATCH /stacks/net", Object{"share_outputs_with": []string{"web", "wbe"}}, `no group "wbe"`)
	Equal(t, ann.Expect(200, "PATCH /stacks/net", Object{"share_outputs_with": []string{"web", "web"}}).At("share_outputs_with"), `["web"]`)
	Equal(t, seen(), before)
	Equal(t, bob.Get("/shared-outputs").At("items.0.outputs"), `{"subnets":[{"id":"a"},{"id":"b"}],"vpc":"vpc-1"}`)
	Contains(t, bob.CLI("get", "shared-outputs"), "net", "vpc-1")

	refusal := func(output string) string {
		order := Object{"item": "text", "stack": "app", "parameters": Object{"text": Output("net." + output)}}
		name, _, _ := strings.Cut(output, ".")
		return strings.ReplaceAll(bob.Expect(422, "POST /orders", order).String(), name, "NAME")
	}
	for _, sensitive := range []string{"password", "login", "login.user", "passwrd"} {
		Equal(t, refusal(sensitive), refusal("missing"))
	}

	s.Apply("{kind: User, name: bob, roles: [requester], groups: []}")
	s.Expect(204, "DELETE /groups/web", nil)
	Equal(t, ann.Stack("net").At("share_outputs_with"), "[]")
}

func TestAGroupTakesSharedOutputsUntilTheyAreUnshared(t *testing.T) {
	s, ann, bob := startSharing(t)
	ann.CLI("amend", "net", "--share-outputs-with", "web")
	bob.Order("text", "app", Object{"text": Output("net.vpc")}, "succeeded")
	s.Apply("{kind: Blueprint, name: shop, parts: [{name: a, item: text, parameters: {text: {$output: 'net.subnets[1].id'}}}]}")
	bob.CLI("order", "shop", "--environment", "dev")
	Equal(t, bob.Stack("dev-a").At("outputs.text"), "b")
	Equal(t, ann.Stack("net").At("taken_by.0"), `{"group":"web","outputs":["vpc"],"owner":"bob","stack":"app"}`)
	ann.Expect(409, "POST /stacks/net/orders", Object{"operation": "DeleteStack"}, "in use")

	Contains(t, s.CLI("update", "net", "--set", "vpc=vpc-2", "--cascade"), "UpdateStack of app")
	Equal(t, bob.Stack("app").At("outputs.text"), "vpc-2")

	ann.CLI("amend", "net", "--unshare", "web")
	bob.Expect(404, "GET /stacks/net/remote-state", nil)
	bob.Update("app", Object{"serial": 2}, "succeeded")
	bob.CLI("update", "--environment", "dev")
	ann.Update("net", Object{"vpc": "vpc-3"}, "succeeded")
	Contains(t, bob.CLIFails("update", "app"), "has changed, and is not shared with you")
	bob.CLI("drift", "app")
	bob.Destroy("app")
	Lacks(t, "the environment", bob.Get("/environments/dev").String(), "vpc-3")
}
