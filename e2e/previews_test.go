package e2e

import (
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestTerraformAppliesAPreview(t *testing.T) {
	StartProcess(t).PreviewThenApply("terraform_data.note")
}

func TestOtherEnginesApplyAPreview(t *testing.T) {
	t.Parallel()
	for engine, item := range otherEngines {
		t.Run(engine, func(t *testing.T) { StartProcess(t, allEngines(t)...).PreviewThenApply("terraform_data.note", item) })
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
