package stacks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestRevisionsCanBeComparedAndGoneBackTo(t *testing.T) {
	s := Start(t)
	const vm = `
variables: [{name: size, type: string, default: small}]
---
outputs: {size: {{json .size}}}
resources:
  - {name: vm, input: {{json .size}}}
`
	dir := FakeTemplate(t, vm)
	s.Publish("vm", dir)
	s.Order("vm", "v", nil, "succeeded")
	second := s.Update("v", Object{"size": "large"}, "succeeded")
	Rewrite(t, dir, FakeFile, vm+"  - {name: disk}")
	s.Publish("vm", dir)
	s.CLI("update", "v", "--template-version", "latest")

	diff := s.Get("/stacks/v/diff?from=1&to=3")
	Equal(t, diff.At("inputs"), `[{"after":"large","before":null,"path":"size"}]`)
	Equal(t, ChangesOf(diff, "resources"), `["create thing.disk","update thing.vm"]`)
	Equal(t, Attribute(diff.List("resources"), "thing.vm", "input"), "small -> large")
	Contains(t, s.CLI("diff", "v", "3", "1"), "template: ", `size: "large" -> "small"`, "- thing.disk")
	s.Expect(422, "GET /stacks/v/diff?from=9", nil, "no revision 9")
	s.Expect(422, "POST /stacks/v/orders", Object{"operation": "UpdateStack", "revision": 9}, "no revision 9")

	s.CLI("update", "v", "--revision", "1")
	back := s.Get("/stacks/v/diff?from=1")
	Equal(t, []any{back.At("to").Any, back.At("inputs").Any, back.At("resources").Any, back.At("versions").Any},
		"[4,[],[],[]]")
	Equal(t, s.Get("/orders/"+second.Text("id")+"/state").At("outputs.size.value"), "large")
	Contains(t, s.CLI("get", "revisions", "v"), "UpdateStack  succeeded")
}
