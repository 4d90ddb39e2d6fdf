package stacks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

// importFrom imports a stack of an item for its owner, with outputs but no resource.
func importFrom(s *Server, item, stack, owner string, config Object) Response {
	return s.Send("POST /imports", Object{
		"item": item, "stack": stack, "on_behalf_of": owner, "allow_changes": true,
		"parameters":     Object{"password": password},
		"state":          Object{"lineage": stack, "outputs": Object{"vpc": Object{"value": "vpc-0"}}},
		"former_backend": Object{"type": "fake", "config": config},
	})
}

// startReading gives a server where ann's stack net has taken over the state at old/net, and has been updated since.
func startReading(t *testing.T) (s, ann, bob *Server) {
	s = Start(t)
	s.Publish("network", FakeTemplate(t, network))
	ann, bob = s.User("ann", "requester", "infra"), s.User("bob", "requester", "web")
	s.Await(importFrom(s, "network", "net", "ann", Object{"path": "old/net", "server": "a", "token": "t0ps3cret"}).Value, "succeeded")
	ann.Update("net", nil, "succeeded")
	return s, ann, bob
}

func publishReader(s *Server, item, read string) {
	s.Publish(item, FakeTemplate(s.T, "variables: [{name: password, default: x}]\nreads: {net: "+read+"}\n---\n"+
		"resources: [{name: a, input: {{json .net}}}]\noutputs: {got: {{json .net}}}"))
}

func TestATemplateThatReadsAFormerBackendIsLinkedToItsStack(t *testing.T) {
	s, ann, _ := startReading(t)
	Equal(t, ann.Stack("net").At("former_backend"), `{"config":{"path":"old/net"},"type":"fake"}`)
	publishReader(s, "app", "{path: old/net, outputs: [vpc, password, later]}")
	ann.Await(ann.Expect(202, "POST /orders", Object{"item": "app", "stack": "app", "preview": true}).Value, "succeeded")
	Equal(t, ann.Stack("net").At("taken_by"), "[]")

	Contains(t, ann.OrderLog(ann.Order("app", "app", nil, "succeeded")), "net gets the outputs of the stack net")
	Equal(t, ann.Stack("app").At("outputs.got"), `{"password":"(sensitive)","vpc":"vpc-1"}`)
	Equal(t, ann.Stack("app").Column("depends_on", "output"), "later password vpc")
	ann.Expect(409, "POST /stacks/net/orders", Object{"operation": "DeleteStack"}, "app takes its outputs")
	ann.CLI("update", "net", "--set", "vpc=vpc-2", "--cascade")
	Equal(t, ann.Stack("app").At("outputs.got.vpc"), "vpc-2")
	Equal(t, ann.Stack("app").At("out_of_date"), "false")
	s.Hidden(password, "t0ps3cret")

	s.Publish("app", FakeTemplate(t, "variables: [{name: password, default: x}]"))
	ann.Operate("app", Object{"operation": "UpdateStack", "template_version": "latest"}, "succeeded")
	Equal(t, ann.Stack("app").At("depends_on"), "[]")
}

func TestASpeculativePlanReadsAFormerBackendWithItsRequestersRightsAndLinksNothing(t *testing.T) {
	s, ann, bob := startReading(t)
	s.Publish("app", FakeTemplate(t, Says("alone")), "contributors: [web]")
	s.Order("app", "app", nil, "succeeded")
	code := FakeTemplate(t, "reads: {net: {path: old/net, all: true}}\n---\nresources: [{name: a, input: {{json .net}}}]")
	Contains(t, bob.Await(bob.Speculate("app", code), "rejected").Text("error"), "not shared with bob")
	Contains(t, s.Await(s.Speculate("app", code), "succeeded").Text("changes"), "vpc-1")
	Equal(t, ann.Stack("net").At("taken_by"), "[]")
	s.Hidden(password)
}

func TestAReaderWithoutTheRightIsRefused(t *testing.T) {
	s, ann, bob := startReading(t)
	publishReader(s, "app", "{path: old/net, outputs: [vpc, password]}")
	Equal(t, bob.Order("app", "app", nil, "rejected").At("error"),
		"step deploy: net is refused: a stack has taken over old/net, and its outputs are not shared with bob")
	Contains(t, s.User("eve", "requester, auditor").Order("app", "app", nil, "rejected").Text("error"), "is sensitive")

	ann.CLI("amend", "net", "--share-outputs-with", "web")
	Contains(t, bob.Order("app", "app", nil, "succeeded").Text("findings"), `shares no output \"password\"`)
	Equal(t, bob.Stack("app").At("outputs.got"), `{"vpc":"vpc-1"}`)

	// What an operator has given the stack stays with it, and no newer value comes.
	s.Update("app", nil, "succeeded")
	bob.Update("app", nil, "succeeded")
	Equal(t, bob.Stack("app").At("outputs.got.password"), "(sensitive)")
	ann.Update("net", Object{"password": "another-password"}, "succeeded")
	Contains(t, bob.Update("app", nil, "rejected").Text("error"), "password of the stack net is sensitive")
}

func TestACascadeBringsNoSecretToAStackThatHasDoneWithout(t *testing.T) {
	s, ann, bob := startReading(t)
	publishReader(s, "app", "{path: old/net, all: true}")
	ann.CLI("amend", "net", "--share-outputs-with", "web")
	bob.Order("app", "app", nil, "succeeded")
	Contains(t, s.CLI("update", "net", "--set", "vpc=vpc-2", "--cascade"), "goes on without the sensitive outputs")
	Equal(t, bob.Stack("app").At("outputs.got"), `{"subnets":[{"id":"a"},{"id":"b"}],"vpc":"vpc-2"}`)
	Equal(t, bob.Stack("app").Column("depends_on", "output"), "subnets vpc")

	// Of a stack that is new to it, nobody can tell which outputs it needs.
	order := s.Expect(202, "POST /orders", Object{"item": "app", "stack": "second", "on_behalf_of": "bob"})
	Contains(t, s.Await(order.Value, "succeeded").Text("findings"), "bob, may not otherwise reveal")
	Equal(t, bob.Stack("second").At("outputs.got.password"), "(sensitive)")
}

func TestAReaderKeepsWhatItHasOnceTheOutputsAreUnshared(t *testing.T) {
	s, ann, bob := startReading(t)
	publishReader(s, "app", "{path: old/net, all: true}")
	ann.CLI("amend", "net", "--share-outputs-with", "web")
	bob.Order("app", "app", nil, "succeeded")
	ann.CLI("amend", "net", "--unshare", "web")
	bob.Update("app", nil, "succeeded")
	Equal(t, bob.Stack("app").At("outputs.got"), `{"subnets":[{"id":"a"},{"id":"b"}],"vpc":"vpc-1"}`)

	ann.Update("net", Object{"vpc": "vpc-2"}, "succeeded")
	bob.Update("app", nil, "rejected")
	for _, operation := range []string{"CheckDrift", "DeleteStack"} {
		order := bob.Operate("app", Object{"operation": operation}, "succeeded")
		Contains(t, bob.OrderLog(order), "Warning: net keeps the values that it last read")
		Lacks(t, "the order", order.String(), "vpc-2")
	}
}

func TestAReadThatNoStackAnswersSaysSo(t *testing.T) {
	s, _, _ := startReading(t)
	for item, want := range map[string][2]string{
		"unclaimed": {"{path: old/db}", "net reads old/db, which no stack has taken over"},
		"doubtful":  {"{doubt: it is computed}", "Warning: net may read a stale copy"},
		"elsewhere": {"{path: old/net, server: b}", "Warning: net may read a stale copy"},
	} {
		publishReader(s, item, want[0])
		Contains(t, s.OrderLog(s.Order(item, item, nil, "succeeded")), want[1])
		Equal(t, s.Stack(item).At("outputs.got"), "backend")
	}
	publishReader(s, "app", "{path: old/net}")
	s.Operate("net", Object{"operation": "AbandonStack"}, "succeeded")
	Contains(t, s.Order("app", "app", nil, "succeeded").Text("findings"), "has been abandoned")

	s.Await(importFrom(s, "network", "again", "ann", Object{"path": "old/net"}).Value, "succeeded")
	s.Update("app", nil, "succeeded")
	s.Operate("again", Object{"operation": "DeleteStack", "force": true}, "succeeded")
	Contains(t, s.Update("app", nil, "failed").Text("error"), "has been destroyed. If the backend has a new state")
	s.CLI("amend", "again", "--former-backend", "none")
	s.Update("app", nil, "succeeded")
}

func TestOneFormerBackendIsOneStacks(t *testing.T) {
	s, ann, _ := startReading(t)
	second := importFrom(s, "network", "second", "ann", Object{"path": "old/net"})
	Equal(t, []any{second.Status, second.Text("command")}, `[409,"cmpd amend net --former-backend none"]`)
	Equal(t, importFrom(s, "network", "second", "ann", Object{}).Status, "422")
	s.Await(importFrom(s, "network", "second", "ann", Object{"path": "old/net", "server": "b"}).Value, "succeeded")
	publishReader(s, "app", "{path: old/net, outputs: [vpc]}")
	Contains(t, s.Order("app", "app", nil, "failed").Text("error"), "several stacks")

	ann.Expect(403, "PATCH /stacks/net", Object{"former_backend": Object{}})
	s.CLI("amend", "net", "--former-backend", "fake", "--backend-config", "path=old/other", "--backend-config", "token=t0ps3cret")
	s.Order("app", "app", nil, "succeeded")
	Equal(t, s.Stack("app").At("outputs.got.vpc"), "vpc-0")
	Lacks(t, "the database", s.Dump(), "t0ps3cret")
}

func TestStacksThatReadEachOtherOrThemselvesGoOnWorking(t *testing.T) {
	s := Start(t)
	for _, pair := range [][2]string{{"a", "b"}, {"b", "a"}, {"c", "c"}} {
		publishReader(s, pair[0], "{path: "+pair[1]+", outputs: [vpc]}")
		s.Await(importFrom(s, pair[0], pair[0], "", Object{"path": pair[0]}).Value, "succeeded")
	}
	Contains(t, s.OrderLog(s.Update("a", nil, "succeeded")), "no link to the stack b is recorded")
	Equal(t, []string{s.Stack("a").Text("outputs.got.vpc"), s.Stack("a").Text("depends_on")}, `["vpc-0","[]"]`)
	s.Update("c", nil, "succeeded")
	Equal(t, s.Stack("c").At("outputs.got"), "own")
}
