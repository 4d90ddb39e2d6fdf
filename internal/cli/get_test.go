package cli_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

const accountTemplate = `
variables:
  - {name: size, type: number, default: 2}
  - {name: name, type: string}
  - {name: password, type: string, sensitive: true, default: ""}
---
outputs: {greeting: "no: {{.name}}\n", sizes: [{{.size}}]}`

func TestAStackShowsItsInputsAndGivesRawOutputs(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, accountTemplate))
	dana := s.User("dana", "requester", "web")
	dana.CLI("order", "app", "--stack", "a", "--set", "name=007", "--set", "password=hunter2hunter2")
	s.CLI("order", "app", "--stack", "b", "--set", "name=b")

	Contains(t, dana.CLI("get", "stack", "a"), "inputs:\n  name: \"007\"\n  password: (sensitive)\n")
	Equal(t, dana.CLI("get", "output", "a.greeting", "--raw"), "no: 007\n")
	Equal(t, dana.CLI("get", "output", "a.sizes", "--raw"), "[2]")
	Equal(t, dana.CLI("get", "output", "a.sizes"), "value:\n  - 2\n")
	Contains(t, s.CLIFails("get", "stacks", "--raw"), "--raw does not apply")
	for _, filter := range []string{"stacks --owner=dana", "stacks --group=web", "orders --requester=dana"} {
		if listed := s.CLI(strings.Fields("get " + filter)...); strings.Count(listed, "\n") != 2 || !strings.Contains(listed, "dana") {
			t.Errorf("get %s printed:\n%s", filter, listed)
		}
	}
}

func TestAFormIsATableForPeopleAndASchemaForScripts(t *testing.T) {
	s := Start(t)
	s.Publish("app", Write(t, "main.tf", `
variable "zones" {
  type    = set(string)
  default = ["a"]
}
variable "tags" {
  type        = map(string)
  default     = null
  description = <<-EOT
    Labels for
    the bill.
  EOT
}
variable "token" {
  type      = string
  sensitive = true
}
variable "tier" {
  type = string
  validation {
    condition     = contains(["gold", "silver"], var.tier)
    error_message = "No such tier."
  }
}`))
	Equal(t, s.CLI("get", "form", "app", "-o", "table"), `VARIABLE  TYPE         DEFAULT     DESCRIPTION
token     string       (required)  Secret.
tier      string       (required)  One of: gold, silver.
zones     set(string)  ["a"]       -
tags      map(string)  -           Labels for the bill.

Account local: local
`)
	Contains(t, s.CLI("get", "form", "app"), "$schema: ")
}

func TestPublishSpeaksOfOneTemplateAndAnOrderTakesAnOlderVersion(t *testing.T) {
	s := Start(t)
	dir := Write(t, "a/"+FakeFile, "{}\n---\noutputs: {v: one}", "b/"+FakeFile, "{}\n---\n")
	said := s.CLI("publish", dir, "--template", "a/", "--name", "app")
	if !strings.Contains(said, "template a\n") || strings.Contains(said, "template b") {
		t.Errorf("it printed:\n%s", said)
	}
	first := s.Get("/catalog-items/app/form").Text("x-template-version")
	Rewrite(t, filepath.Join(dir, "a"), FakeFile, "{}\n---\noutputs: {v: two}")
	s.CLI("publish", dir, "--template", "a", "--name", "app")
	Contains(t, s.CLI("order", "app", "--stack", "old", "--template-version", first), `v = "one"`)
}

func TestSeveralOrdersAreDecidedAndSeveralStacksChecked(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: Policy, name: ask, stage: plan, action: require_approval, message: It costs money.}")
	dana := s.User("dana", "requester")
	for _, name := range []string{"a", "b", "c", "d"} {
		_, said, code := dana.Run("", "order", "text", "--stack", name, "--comment", "For "+name)
		Equal(t, code, "2")
		Contains(t, said, "The policy ask asks for approval by an approver: It costs money.\n")
	}
	Contains(t, s.CLIFails("approve", "1", "99"), "99")
	Equal(t, s.Get("/orders/1").At("status"), "awaiting_approval")
	Contains(t, s.CLI("reject", "3", "4"), "The requester's reason: For c", "Order 3 is rejected.\nOrder 4 is rejected.\n")
	out, said, code := s.Run("", "approve", "1", "3", "2", "1")
	Contains(t, out, "Order 1 (a) succeeded.\nOrder 2 (b) succeeded.\n")
	Contains(t, fmt.Sprint(code, " ", said), "1 Order 3 (c): order 3 is rejected", "did not work for: Order 3 (c)\n")

	s.Cloud.Delete("b", s.Cloud.Things("b")[0])
	Contains(t, s.CLI("drift", "a", "b"), "a has not drifted.\nb has drifted. To put it right (1 to create): cmpd update b\n")
	out, said, code = s.Run("", "drift", "gone", "a", "-o", "json")
	Equal(t, ValueOf(Must(jsonval.Decode([]byte(out)))).At("items.0.stack"), "a")
	Contains(t, fmt.Sprint(code, " ", said), `1 gone: there is no stack "gone"`)
}

func TestADenialsReasonIsPrintedLast(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: Policy, name: never, stage: plan, action: deny, message: Not today.}")
	for _, more := range []string{"--preview", "--preview=false"} {
		out, said, code := s.Run("", "order", "text", "--stack", "a", more)
		if code != 1 || !strings.HasSuffix(out, "Not today.\n") || !strings.HasSuffix(said, "Not today.\n") {
			t.Errorf("with %s it exited %d:\n%s%s", more, code, out, said)
		}
	}
}
