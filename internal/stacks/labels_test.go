package stacks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestStacksAreChosenByTheirLabels(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.CLI("order", "text", "--stack", "a", "--label", "env=dev", "--label", "team=a,b=c")
	s.CLI("order", "text", "--stack", "b", "--label", "env=dev")
	s.Order("text", "c", nil, "succeeded")
	names := func(query string) string { return s.Get("/stacks?"+query).Column("items", "name") }
	Equal(t, []any{names("label=env=dev"), names("label=env=dev&label=team=a,b=c"), s.Stack("c").At("labels").Any}, `["b a","a",{}]`)
	s.CLI("amend", "a", "--label", "env=prod", "--unlabel", "team")
	s.CLI("amend", "a", "--protected")
	Equal(t, s.Stack("a").At("labels"), `{"env":"prod"}`)
	Contains(t, s.CLI("get", "stacks", "--label", "env=prod", "-o", "csv"), "prod")
	Equal(t, s.Expect(200, "PATCH /stacks/a", Object{"labels": Object{}}).At("labels"), "{}")
	s.Expect(422, "GET /stacks?label=env", nil, "KEY=VALUE")
	s.Expect(422, "PATCH /stacks/a", Object{"labels": Object{"a b": "x", "c": "\x00"}}, "a label's key", "labels.c")
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": "d", "labels": Object{"": "x"}}, "a label's key")
}

func TestALinkTakesAPathIntoAnOutput(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Publish("net", FakeTemplate(t, `{}
---
outputs: {subnets: [{id: one}, {id: two, "cost.center": c7}]}
secret_outputs: {login: {password: hunter2hunter2}}`))
	s.Order("net", "net.eu", nil, "succeeded")
	taken := func(stack, reference string) string {
		s.Order("text", stack, Object{"text": Output(reference)}, "succeeded")
		return s.Stack(stack).Text("inputs.text")
	}
	Equal(t, []string{taken("a", "net.eu.subnets[0].id"), taken("b", `net.eu.subnets[1]["cost.center"]`), taken("c", "net.eu.login.password")},
		`["one","c7","(sensitive)"]`)
	s.Update("b", nil, "succeeded")
	Equal(t, []any{s.Stack("b").Text("inputs.text"), s.Stack("b").Text("out_of_date")}, `["c7","false"]`)
	for reference, want := range map[string]string{
		"net.eu.subnets[2]": `has no "2"`, "net.eu.subnets[0].di": `has no "di"`, "net.eu.subnets[": "no output's name",
		"net.eu.login.pasword": "leads nowhere", "nte.eu.subnets": `no stack`,
	} {
		refused := s.Expect(422, "POST /orders", Object{"item": "text", "stack": "x", "parameters": Object{"text": Output(reference)}}, want)
		Lacks(t, "the refusal", refused.Body, "password", "hunter2")
	}
	s.Hidden("hunter2hunter2")
}
