package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cmpd/internal/format/jsonval"
)

func changesOf(of value, path string) []string {
	all := []string{}
	for _, change := range of.list(path) {
		all = append(all, change.text("action")+" "+change.text("address"))
	}
	slices.Sort(all)
	return all
}

// attribute gives how one attribute of the resource at an address differs.
func attribute(changes []value, address, path string) string {
	for _, change := range changes {
		for _, attribute := range change.list("attributes") {
			if change.text("address") == address && attribute.text("path") == path {
				return attribute.text("before") + " -> " + attribute.text("after")
			}
		}
	}
	return "no difference"
}

func (s *server) preview(stack string, parameters object) value {
	s.t.Helper()
	return s.operate(stack, object{"operation": "UpdateStack", "parameters": parameters, "preview": true}, "succeeded")
}

// addWorker starts another process on the server's database, with its own disk.
func (s *server) addWorker(args ...string) *server {
	other := newServer(s.t, append(args, "--offline")...)
	other.databaseURL = s.databaseURL
	other.env = []string{"CMPD_SECRET_KEY=" + string(must(os.ReadFile(filepath.Join(s.dataDir(), "secret.key"))))}
	other.launch()
	return other
}

func previewThenApply(t *testing.T, s *server, item ...string) {
	s.item("text", item...)
	first := s.await(s.expect(202, "POST /orders", object{"item": "text", "stack": "t", "parameters": object{"text": "one"}, "preview": true}).value, "succeeded")
	equal(t, changesOf(first, "changes"), `["create terraform_data.note"]`)
	equal(t, attribute(first.list("changes"), "terraform_data.note", "id"), " -> (known after apply)")
	s.expect(404, "GET /stacks/t", nil)
	equal(t, len(s.get("/stacks").list("items"))+len(s.cis("stack="+first.text("stack_id"), "id")), "0")
	contains(t, s.cli("order", "text", "--from-preview", first.text("number")), "Taking the saved plan", `text = "one"`)

	contains(t, s.cli("update", "t", "--set", "text=two", "--preview"), `input: "one" -> "two"`, "cmpd update t --from-preview 3")
	stale := s.preview("t", object{"text": "three"})
	equal(t, []any{s.stack("t").at("status").any, s.stack("t").at("outputs.text").any, s.stack("t").at("revision").any}, `["active","one",1]`)
	s.expect(422, "POST /stacks/t/orders", object{"from_preview": "3", "parameters": object{"text": "x"}}, "the preview has settled this")
	s.expect(422, "POST /stacks/t/orders", object{"from_preview": "3", "operation": "DeleteStack"}, "is a preview of UpdateStack")
	s.expect(422, "POST /stacks/t/orders", object{"from_preview": "2"}, "no preview")
	s.operate("t", object{"from_preview": "3", "parameters": object{"text": "two"}}, "succeeded")
	equal(t, s.stack("t").at("outputs.text"), "two")
	s.expect(409, "POST /stacks/t/orders", object{"from_preview": "3"}, "stale")
	s.expect(409, "POST /stacks/t/orders", object{"operation": "UpdateStack", "from_preview": stale.text("id")}, "stale")

	contains(t, s.cli("destroy", "t", "--preview"), "- terraform_data.note (delete)", "--from-preview 6")
	equal(t, s.stack("t").at("status"), "active")
	s.cli("destroy", "t", "--from-preview", "6")
	equal(t, s.stack("t").at("status"), "terminated")
}

func TestAPreviewChangesNothingAndItsPlanIsAppliedOnce(t *testing.T) {
	previewThenApply(t, start(t))
}

func TestOtherEnginesApplyAPreview(t *testing.T) {
	t.Parallel()
	for engine, item := range otherEngines {
		t.Run(engine, func(t *testing.T) { previewThenApply(t, start(t, allEngines(t)...), item) })
	}
}

func TestAPreviewMasksSecretsAndSaysThatTheyChange(t *testing.T) {
	s := start(t)
	s.item("secret")
	s.order("secret", "s", object{"password": "canary-the-first"}, "succeeded")
	preview := s.preview("s", object{"password": "canary-the-second"})
	equal(t, attribute(preview.list("changes"), "terraform_data.login", "input.password"), "(sensitive) -> (sensitive)")
	s.operate("s", object{"from_preview": preview.text("id")}, "succeeded")
	diff := s.get("/stacks/s/diff")
	equal(t, diff.at("inputs"), `[{"after":"(sensitive)","before":"(sensitive)","path":"password"}]`)
	equal(t, attribute(diff.list("resources"), "terraform_data.login", "output.password"), "(sensitive) -> (sensitive)")
	s.destroy("s")
	s.get("/stacks/s/diff?from=0&to=2")
	s.hidden("canary-the-")
}

func TestEnginesApplyAPlanOnAnotherWorkerWithItsFiles(t *testing.T) {
	providers := []string{"--provider-dir", tool(t, "providers/plugins")}
	s := start(t, "--workers", "0")
	s.publish("zip", write(t, "main.tf", `
variable "token" {
  type      = string
  ephemeral = true
}
data "external" "build" { program = ["sh", "-c", "date +%N > built; echo {\\\"made\\\":\\\"$(cat built)\\\"}"] }
resource "terraform_data" "upload" {
  input = data.external.build.result.made
  provisioner "local-exec" { command = "test $(cat built) = ${self.input} && test ${var.token} = canary-ephemeral" }
}`))
	preview := s.expect(202, "POST /orders", object{"item": "zip", "stack": "z", "preview": true, "parameters": object{"token": "canary-ephemeral"}}).value
	contains(t, preview.text("waiting"), "no worker is running")
	planner := s.addWorker(providers...)
	preview = s.await(preview, "succeeded")
	planner.stop()
	s.addWorker(providers...)
	s.operate("z", object{"from_preview": preview.text("id")}, "succeeded")
	contains(t, s.get("/stacks/z/state").String(), preview.text("changes.0.after.input"))
}

// useRotatingKey gives the account a credential that fills the variable key.
func (s *server) useRotatingKey() (rotate func(key string)) {
	rotate = func(key string) {
		s.apply(`{kind: Credential, name: key, type: vendor, fields: {secret: ` + key + `}}
---
{kind: CredentialMapping, name: vendor, provider: terraform, block: Local Datacenter, variables: {key: credential.secret}}
---
{kind: ServiceAccount, name: local, cloud: vendor, account_id: "1", credential: key, locations: [here]}`)
	}
	rotate("canary-key-one")
	return rotate
}

func TestAPlanIsMadeAgainAfterARotationAndMustBeTheSame(t *testing.T) {
	s := start(t)
	rotate := s.useRotatingKey()
	outside := write(t, "size", "small")
	s.publish("app", write(t, "main.tf", `
variable "key" {}
variable "name" {}
resource "terraform_data" "app" { input = "${var.name} ${file("`+outside+`/size")}" }`))
	s.order("app", "a", object{"name": "one"}, "succeeded")

	preview := s.preview("a", object{"name": "two"})
	rotate("canary-key-two")
	contains(t, s.orderLog(s.operate("a", object{"from_preview": preview.text("id")}, "succeeded")), "plans again")

	preview = s.preview("a", object{"name": "three"})
	rotate("canary-key-three")
	rewrite(t, outside, "size", "huge")
	refused := s.operate("a", object{"from_preview": preview.text("id")}, "failed")
	contains(t, refused.text("error"), "stale")
	contains(t, s.retry(refused, "failed").text("error"), "stale")
	equal(t, s.stack("a").at("status"), "active")
	contains(t, s.get("/stacks/a/state").String(), "two small")
	s.hidden("canary-key-")
}

func TestAPreviewRunsOnlyTheReadOnlySteps(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	s.script("Look", "step", `function execute() { return {seen: true}; }`)
	s.editSteps(0, func(steps []any) []any {
		return append(steps, object{"name": "look", "script": "Look", "read_only": true})
	})
	item := s.get("/catalog-items").text("items.0.name")
	s.cli("order", item, "--stack", "a")
	ipam.took()
	preview := s.operate("a", object{"operation": "DeleteStack", "preview": true}, "succeeded")
	contains(t, stepStatuses(preview), "skipped")
	preview = s.await(s.expect(202, "POST /orders", object{"item": item, "stack": "b", "preview": true}).value, "succeeded")
	contains(t, stepStatuses(preview), "skipped", "look succeeded")
	s.cli("drift", "a")
	equal(t, ipam.took(), "")
}

func TestRevisionsCanBeComparedAndGoneBackTo(t *testing.T) {
	s := start(t)
	dir := write(t, "main.tf", `
variable "size" { default = "small" }
resource "terraform_data" "vm" { input = var.size }
output "size" { value = var.size }`)
	s.publish("vm", dir)
	s.order("vm", "v", nil, "succeeded")
	second := s.update("v", object{"size": "large"}, "succeeded")
	rewrite(t, dir, "disk.tf", `resource "terraform_data" "disk" {}`)
	s.publish("vm", dir)
	s.cli("update", "v", "--template-version", "latest")

	diff := s.get("/stacks/v/diff?from=1&to=3")
	equal(t, diff.at("inputs"), `[{"after":"large","before":null,"path":"size"}]`)
	equal(t, changesOf(diff, "resources"), `["create terraform_data.disk","update terraform_data.vm"]`)
	equal(t, attribute(diff.list("resources"), "terraform_data.vm", "input"), "small -> large")
	contains(t, s.cli("diff", "v", "3", "1"), "template: ", `size: "large" -> "small"`, "- terraform_data.disk")
	s.expect(422, "GET /stacks/v/diff?from=9", nil, "no revision 9")
	s.expect(422, "POST /stacks/v/orders", object{"operation": "UpdateStack", "revision": 9}, "no revision 9")

	s.cli("update", "v", "--revision", "1")
	back := s.get("/stacks/v/diff?from=1")
	equal(t, []any{back.at("to").any, back.at("inputs").any, back.at("resources").any, back.at("versions").any}, "[4,[],[],[]]")
	equal(t, s.get("/orders/"+second.text("id")+"/state").at("outputs.size.value"), "large")
	contains(t, s.cli("get", "revisions", "v"), "UpdateStack  succeeded")
}

func TestOutputsChangeThoughNoResourceDoes(t *testing.T) {
	s := start(t)
	s.item("shapes")
	s.order("shapes", "s", nil, "succeeded")
	s.update("s", object{"tags": object{"a": "1"}}, "succeeded")
	equal(t, s.stack("s").at("outputs.names"), `["a"]`)
	preview := s.preview("s", object{"tags": object{"b.c": "2"}})
	contains(t, jsonval.Text(preview.at("output_changes").any), `tags[\"b.c\"]`)
	s.operate("s", object{"from_preview": preview.text("id")}, "succeeded")
	equal(t, s.stack("s").at("outputs.names"), `["b.c"]`)
}

func TestStacksThatAreBehindAreMovedUntilOneFails(t *testing.T) {
	s := start(t)
	dir := write(t, "main.tf", "variable \"fails\" { default = false }\n"+says("one"))
	s.publish("app", dir)
	for _, name := range []string{"a", "b", "c"} {
		s.order("app", name, object{"fails": name == "b"}, "succeeded")
	}
	contains(t, s.cli("update", "--item", "app", "--all"), "No stack of app is behind")
	rewrite(t, dir, "new.tf", `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "test ${var.fails} = false" }
}`)
	s.publish("app", dir)
	behind := func() (names []string) {
		for _, stack := range s.get("/stacks?behind=true").list("items") {
			names = append(names, stack.text("name")+" "+stack.text("behind"))
		}
		return names
	}
	equal(t, behind(), `["c true","b true","a true"]`)
	contains(t, s.cliFails("update", "--item", "app", "--all", "--parallel", "1"), "stopped at b; not started: c")
	equal(t, behind(), `["c true","b true"]`)
	contains(t, s.cli("get", "stacks"), "behind")
	s.cli("update", "--item", "app", "--all", "--set", "fails=false")
	equal(t, behind(), "null")
}
