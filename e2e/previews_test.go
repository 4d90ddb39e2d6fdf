package e2e

import (
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func previewThenApply(t *testing.T, s *Server, item ...string) {
	s.Item("text", item...)
	first := s.Await(s.Expect(202, "POST /orders",
		Object{"item": "text", "stack": "t", "parameters": Object{"text": "one"}, "preview": true}).Value, "succeeded")
	Equal(t, ChangesOf(first, "changes"), `["create terraform_data.note"]`)
	Equal(t, Attribute(first.List("changes"), "terraform_data.note", "id"), " -> (known after apply)")
	s.Expect(404, "GET /stacks/t", nil)
	Equal(t, len(s.Get("/stacks").List("items"))+len(s.CIs("stack="+first.Text("stack_id"), "id")), "0")
	Contains(t, s.CLI("order", "text", "--from-preview", first.Text("number")), "Taking the saved plan", `text = "one"`)

	Contains(t, s.CLI("update", "t", "--set", "text=two", "--preview"), `input: "one" -> "two"`,
		"cmpd update t --from-preview 3")
	stale := s.Preview("t", Object{"text": "three"})
	Equal(t, []any{s.Stack("t").At("status").Any, s.Stack("t").At("outputs.text").Any, s.Stack("t").At("revision").Any},
		`["active","one",1]`)
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "3", "parameters": Object{"text": "x"}},
		"the preview has settled this")
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "3", "operation": "DeleteStack"},
		"is a preview of UpdateStack")
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "2"}, "no preview")
	s.Operate("t", Object{"from_preview": "3", "parameters": Object{"text": "two"}}, "succeeded")
	Equal(t, s.Stack("t").At("outputs.text"), "two")
	s.Expect(409, "POST /stacks/t/orders", Object{"from_preview": "3"}, "stale")
	s.Expect(409, "POST /stacks/t/orders", Object{"operation": "UpdateStack", "from_preview": stale.Text("id")},
		"stale")

	Contains(t, s.CLI("destroy", "t", "--preview"), "- terraform_data.note (delete)", "--from-preview 6")
	Equal(t, s.Stack("t").At("status"), "active")
	s.CLI("destroy", "t", "--from-preview", "6")
	Equal(t, s.Stack("t").At("status"), "terminated")
}

func TestTerraformAppliesAPreview(t *testing.T) {
	previewThenApply(t, StartProcess(t))
}

func TestOtherEnginesApplyAPreview(t *testing.T) {
	t.Parallel()
	for engine, item := range otherEngines {
		t.Run(engine, func(t *testing.T) { previewThenApply(t, StartProcess(t, allEngines(t)...), item) })
	}
}

func TestAPreviewMasksSecretsAndSaysThatTheyChange(t *testing.T) {
	s := StartProcess(t)
	s.Item("secret")
	s.Order("secret", "s", Object{"password": "canary-the-first"}, "succeeded")
	preview := s.Preview("s", Object{"password": "canary-the-second"})
	Equal(t, Attribute(preview.List("changes"), "terraform_data.login", "input.password"), "(sensitive) -> (sensitive)")
	s.Operate("s", Object{"from_preview": preview.Text("id")}, "succeeded")
	diff := s.Get("/stacks/s/diff")
	Equal(t, diff.At("inputs"), `[{"after":"(sensitive)","before":"(sensitive)","path":"password"}]`)
	Equal(t, Attribute(diff.List("resources"), "terraform_data.login", "output.password"), "(sensitive) -> (sensitive)")
	s.Destroy("s")
	s.Get("/stacks/s/diff?from=0&to=2")
	s.Hidden("canary-the-")
}

func TestEnginesApplyAPlanOnAnotherWorkerWithItsFiles(t *testing.T) {
	providers := []string{"--provider-dir", tool(t, "providers/plugins")}
	s := StartProcess(t, "--workers", "0")
	s.Publish("zip", Write(t, "main.tf", `
variable "token" {
  type      = string
  ephemeral = true
}
data "external" "build" { program = ["sh", "-c", "date +%N > built; echo {\\\"made\\\":\\\"$(cat built)\\\"}"] }
resource "terraform_data" "upload" {
  input = data.external.build.result.made
  provisioner "local-exec" { command = "test $(cat built) = ${self.input} && test ${var.token} = canary-ephemeral" }
}`))
	preview := s.Expect(202, "POST /orders",
		Object{"item": "zip", "stack": "z", "preview": true, "parameters": Object{"token": "canary-ephemeral"}}).Value
	Contains(t, preview.Text("waiting"), "no worker is running")
	planner := s.AddWorker(providers...)
	preview = s.Await(preview, "succeeded")
	planner.Stop()
	s.AddWorker(providers...)
	s.Operate("z", Object{"from_preview": preview.Text("id")}, "succeeded")
	Contains(t, s.Get("/stacks/z/state").String(), preview.Text("changes.0.after.input"))
}

func TestAPlanIsMadeAgainAfterARotationAndMustBeTheSame(t *testing.T) {
	s := StartProcess(t)
	rotate := s.UseRotatingKey()
	outside := Write(t, "size", "small")
	s.Publish("app", Write(t, "main.tf", `
variable "key" {}
variable "name" {}
resource "terraform_data" "app" { input = "${var.name} ${file("`+outside+`/size")}" }`))
	s.Order("app", "a", Object{"name": "one"}, "succeeded")

	preview := s.Preview("a", Object{"name": "two"})
	rotate("canary-key-two")
	Contains(t, s.OrderLog(s.Operate("a", Object{"from_preview": preview.Text("id")}, "succeeded")), "plans again")

	preview = s.Preview("a", Object{"name": "three"})
	rotate("canary-key-three")
	Rewrite(t, outside, "size", "huge")
	refused := s.Operate("a", Object{"from_preview": preview.Text("id")}, "failed")
	Contains(t, refused.Text("error"), "stale")
	Contains(t, s.Retry(refused, "failed").Text("error"), "stale")
	Equal(t, s.Stack("a").At("status"), "active")
	Contains(t, s.Get("/stacks/a/state").String(), "two small")
	s.Hidden("canary-key-")
}

func TestOutputsChangeThoughNoResourceDoes(t *testing.T) {
	s := StartProcess(t)
	s.Item("shapes")
	s.Order("shapes", "s", nil, "succeeded")
	s.Update("s", Object{"tags": Object{"a": "1"}}, "succeeded")
	Equal(t, s.Stack("s").At("outputs.names"), `["a"]`)
	preview := s.Preview("s", Object{"tags": Object{"b.c": "2"}})
	Contains(t, jsonval.Text(preview.At("output_changes").Any), `tags[\"b.c\"]`)
	s.Operate("s", Object{"from_preview": preview.Text("id")}, "succeeded")
	Equal(t, s.Stack("s").At("outputs.names"), `["b.c"]`)
}
