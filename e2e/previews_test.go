package e2e

import (
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func previewThenApply(t *testing.T, s *Server, item ...string) {
	s.Item("text", item...)
	first := s.Await(s.Expect(202, "POST /orders", Object{"item": "text", "stack": "t", "parameters": Object{"text": "one"}, "preview": true}).Value, "succeeded")
	Equal(t, ChangesOf(first, "changes"), `["create terraform_data.note"]`)
	Equal(t, Attribute(first.List("changes"), "terraform_data.note", "id"), " -> (known after apply)")
	s.Expect(404, "GET /stacks/t", nil)
	Equal(t, len(s.Get("/stacks").List("items"))+len(s.CIs("stack="+first.Text("stack_id"), "id")), "0")
	Contains(t, s.CLI("order", "text", "--from-preview", first.Text("number")), "Taking the saved plan", `text = "one"`)

	Contains(t, s.CLI("update", "t", "--set", "text=two", "--preview"), `input: "one" -> "two"`, "cmpd update t --from-preview 3")
	stale := s.Preview("t", Object{"text": "three"})
	Equal(t, []any{s.Stack("t").At("status").Any, s.Stack("t").At("outputs.text").Any, s.Stack("t").At("revision").Any}, `["active","one",1]`)
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "3", "parameters": Object{"text": "x"}}, "the preview has settled this")
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "3", "operation": "DeleteStack"}, "is a preview of UpdateStack")
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "2"}, "no preview")
	s.Operate("t", Object{"from_preview": "3", "parameters": Object{"text": "two"}}, "succeeded")
	Equal(t, s.Stack("t").At("outputs.text"), "two")
	s.Expect(409, "POST /stacks/t/orders", Object{"from_preview": "3"}, "stale")
	s.Expect(409, "POST /stacks/t/orders", Object{"operation": "UpdateStack", "from_preview": stale.Text("id")}, "stale")

	Contains(t, s.CLI("destroy", "t", "--preview"), "- terraform_data.note (delete)", "--from-preview 6")
	Equal(t, s.Stack("t").At("status"), "active")
	s.CLI("destroy", "t", "--from-preview", "6")
	Equal(t, s.Stack("t").At("status"), "terminated")
}

func TestAPreviewChangesNothingAndItsPlanIsAppliedOnce(t *testing.T) {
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
	preview := s.Expect(202, "POST /orders", Object{"item": "zip", "stack": "z", "preview": true, "parameters": Object{"token": "canary-ephemeral"}}).Value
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

func TestAPreviewRunsOnlyTheReadOnlySteps(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	s.Script("Look", "step", `function execute() { return {seen: true}; }`)
	s.EditSteps(0, func(steps []any) []any {
		return append(steps, Object{"name": "look", "script": "Look", "read_only": true})
	})
	item := s.Get("/catalog-items").Text("items.0.name")
	s.CLI("order", item, "--stack", "a")
	ipam.Took()
	preview := s.Operate("a", Object{"operation": "DeleteStack", "preview": true}, "succeeded")
	Contains(t, StepStatuses(preview), "skipped")
	preview = s.Await(s.Expect(202, "POST /orders", Object{"item": item, "stack": "b", "preview": true}).Value, "succeeded")
	Contains(t, StepStatuses(preview), "skipped", "look succeeded")
	s.CLI("drift", "a")
	Equal(t, ipam.Took(), "")
}

func TestRevisionsCanBeComparedAndGoneBackTo(t *testing.T) {
	s := StartProcess(t)
	dir := Write(t, "main.tf", `
variable "size" { default = "small" }
resource "terraform_data" "vm" { input = var.size }
output "size" { value = var.size }`)
	s.Publish("vm", dir)
	s.Order("vm", "v", nil, "succeeded")
	second := s.Update("v", Object{"size": "large"}, "succeeded")
	Rewrite(t, dir, "disk.tf", `resource "terraform_data" "disk" {}`)
	s.Publish("vm", dir)
	s.CLI("update", "v", "--template-version", "latest")

	diff := s.Get("/stacks/v/diff?from=1&to=3")
	Equal(t, diff.At("inputs"), `[{"after":"large","before":null,"path":"size"}]`)
	Equal(t, ChangesOf(diff, "resources"), `["create terraform_data.disk","update terraform_data.vm"]`)
	Equal(t, Attribute(diff.List("resources"), "terraform_data.vm", "input"), "small -> large")
	Contains(t, s.CLI("diff", "v", "3", "1"), "template: ", `size: "large" -> "small"`, "- terraform_data.disk")
	s.Expect(422, "GET /stacks/v/diff?from=9", nil, "no revision 9")
	s.Expect(422, "POST /stacks/v/orders", Object{"operation": "UpdateStack", "revision": 9}, "no revision 9")

	s.CLI("update", "v", "--revision", "1")
	back := s.Get("/stacks/v/diff?from=1")
	Equal(t, []any{back.At("to").Any, back.At("inputs").Any, back.At("resources").Any, back.At("versions").Any}, "[4,[],[],[]]")
	Equal(t, s.Get("/orders/"+second.Text("id")+"/state").At("outputs.size.value"), "large")
	Contains(t, s.CLI("get", "revisions", "v"), "UpdateStack  succeeded")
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

func TestStacksThatAreBehindAreMovedUntilOneFails(t *testing.T) {
	s := StartProcess(t)
	dir := Write(t, "main.tf", "variable \"fails\" { default = false }\n"+says("one"))
	s.Publish("app", dir)
	for _, name := range []string{"a", "b", "c"} {
		s.Order("app", name, Object{"fails": name == "b"}, "succeeded")
	}
	Contains(t, s.CLI("update", "--item", "app", "--all"), "No stack of app is behind")
	Rewrite(t, dir, "new.tf", `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "test ${var.fails} = false" }
}`)
	s.Publish("app", dir)
	behind := func() (names []string) {
		for _, stack := range s.Get("/stacks?behind=true").List("items") {
			names = append(names, stack.Text("name")+" "+stack.Text("behind"))
		}
		return names
	}
	Equal(t, behind(), `["c true","b true","a true"]`)
	Contains(t, s.CLIFails("update", "--item", "app", "--all", "--parallel", "1"), "stopped at b; not started: c")
	Equal(t, behind(), `["c true","b true"]`)
	Contains(t, s.CLI("get", "stacks"), "behind")
	s.CLI("update", "--item", "app", "--all", "--set", "fails=false")
	Equal(t, behind(), "null")
}
