package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// The measure of these tests is what init and apply would do by hand, in a checkout.

func startForCheckouts(t *testing.T) *Server {
	return StartProcess(t, append(allEngines(t), "--provider-dir", tool(t, "providers/plugins"))...)
}

// checkout gives a copy of a folder of testdata/checkouts.
func checkout(t *testing.T, name string) string {
	dir := filepath.Join(t.TempDir(), filepath.Base(name))
	NoErrors(t, os.CopyFS(dir, os.DirFS("testdata/checkouts/"+name)))
	return dir
}

var toLatest = Object{"operation": "UpdateStack", "template_version": "latest"}

func TestAProviderThatOnlyTheStateNamesIsInstalled(t *testing.T) {
	s := startForCheckouts(t)
	for _, engine := range []string{"terraform", "tofu"} {
		s.Publish(engine, checkout(t, "dropped-provider/v1"), "engine: "+engine)
		s.Order(engine, engine, nil, "succeeded")
		s.Publish(engine, checkout(t, "dropped-provider/v2"), "engine: "+engine)
		preview := s.Operate(engine, Object{"operation": "UpdateStack", "template_version": "latest", "preview": true}, "succeeded")
		Equal(t, ChangesOf(preview, "changes"), `["delete null_resource.hook"]`)
		Contains(t, s.OrderLog(s.Operate(engine, Object{"from_preview": preview.Text("id")}, "succeeded")), "Taking the saved plan")
		Equal(t, s.CIs("stack="+engine, "address"), `["terraform_data.app"]`)
		s.Destroy(engine)
	}
}

func TestInitGetsTheVariablesThatChooseAModule(t *testing.T) {
	s, dir := startForCheckouts(t), checkout(t, "init-variables")
	for _, engine := range []string{"terraform", "tofu"} {
		s.Publish(engine, dir, "engine: "+engine)
		built := func(stack string) string { return s.Stack(stack).Text("outputs.built") }
		s.Order(engine, engine, Object{"tier": "large"}, "succeeded")
		s.Order(engine, engine+"2", nil, "succeeded")
		Equal(t, built(engine)+" "+built(engine+"2"), "large small")
		preview := s.Preview(engine+"2", Object{"tier": "large"})
		s.Operate(engine+"2", Object{"from_preview": preview.Text("id")}, "succeeded")
		Equal(t, built(engine+"2"), "large")
		s.CLI("forget", engine, "module.db.terraform_data.db", "--yes")
		Rewrite(t, dir, "main.tf", strings.Replace(string(Must(os.ReadFile(dir+"/main.tf"))), "const   = true", "", 1))
	}
}

func TestPublishTakesTheFilesThatAModuleNamesAboveIt(t *testing.T) {
	s, dir := StartProcess(t), checkout(t, "parent-file")
	NewRepo(t, filepath.Dir(dir), "parent-file")
	for item, want := range map[string]string{"dev": `{"result":"small:2"}`, "quiet": `{"rules":2}`} {
		s.CLI("publish", dir+"/envs/"+item)
		s.Order(item, item, nil, "succeeded")
		Equal(t, s.Stack(item).At("outputs"), want)
	}
	Contains(t, s.Apply("{kind: ConfigProvider, name: alone, source: "+dir+"/envs/quiet}"), "it names ../../shared, which is above")
}

func TestAModulesBranchThatMovesMakesANewVersion(t *testing.T) {
	s := StartProcess(t)
	library := NewRepo(t, t.TempDir(), "library", "m/main.tf", says("one"))
	var calls strings.Builder
	for i := range 3 {
		fmt.Fprintf(&calls, "module \"m%d\" { source = \"git::%s//m?ref=main\" }\n", i, library.URL())
	}
	dir := Write(t, "app/main.tf", calls.String()+`output "says" { value = module.m2.says }`) + "/app"
	publish := func() string {
		s.CLI("publish", dir)
		return templatesOf(s, "app")["."].Text("version")
	}
	first := publish()
	Equal(t, s.Said("app", "old"), "one")
	Equal(t, publish(), first)

	library.Commit("m/main.tf", says("two"))
	second := publish()
	Equal(t, s.Said("app", "new"), "two")
	s.Update("old", nil, "succeeded")
	Equal(t, []any{s.Stack("old").Text("outputs.says"), s.Get("/stacks?behind=true").Column("items", "name")}, `["one","old"]`)

	NoErrors(t, os.RemoveAll(library.Dir))
	Equal(t, publish(), second)
	Contains(t, templatesOf(s, "app")["."].Text("warnings"), "it keeps the modules that it has downloaded")
}

func TestWhatATerraformignoreNamesIsNotUploaded(t *testing.T) {
	s, dir := StartProcess(t), checkout(t, "terraformignore")
	Rewrite(t, dir, "node_modules/big.bin", "")
	NoErrors(t, os.Truncate(dir+"/node_modules/big.bin", 101<<20))
	s.CLI("publish", dir)
	s.Order("terraformignore", "s", nil, "succeeded")
	exported := filepath.Join(t.TempDir(), "out")
	s.CLI("export", "s", exported)
	Equal(t, []bool{Exists(exported + "/main.tf"), Exists(exported + "/private.env")}, "[true,false]")
}

func TestTheFilesThatARunWritesAreThereForTheNext(t *testing.T) {
	s, dir := startForCheckouts(t), checkout(t, "local-file-drift")
	s.Publish("it", dir)
	s.Order("it", "s", nil, "succeeded")
	server := s.Stack("s").Text("outputs.server")
	Equal(t, ChangesOf(s.Operate("s", Object{"operation": "CheckDrift"}, "succeeded"), "drift"), "[]")
	s.Update("s", nil, "succeeded")

	Rewrite(t, dir, "more.tf", `resource "terraform_data" "big" {
  provisioner "local-exec" { command = "head -c 11000000 /dev/zero > big.bin; echo of a run > notes" }
}`)
	s.Publish("it", dir)
	Contains(t, s.OrderLog(s.Operate("s", toLatest, "succeeded")), "Its next order will not find big.bin.")
	Rewrite(t, dir, "notes", "of the template", "says.tf", `output "says" { value = file("notes") }`)
	s.Publish("it", dir)
	s.Operate("s", toLatest, "succeeded")
	Equal(t, s.Stack("s").Text("outputs.server")+s.Stack("s").Text("outputs.says"), server+"of the template")

	exported := filepath.Join(t.TempDir(), "out")
	s.CLI("export", "s", exported)
	Equal(t, string(Must(os.ReadFile(exported+"/out/settings.ini"))), "workers = 4\n")
	s.Destroy("s")
	Equal(t, s.Column("SELECT count(*)::text FROM stack_files"), "0")
}

func TestATemplatesOwnEncryptionStrandsNothing(t *testing.T) {
	s, marks := startForCheckouts(t), t.TempDir()
	Contains(t, s.CLI("publish", checkout(t, "encrypted-state")), "its encryption of the state and plans is left out")
	s.Order("encrypted-state", "s", Object{"marks": marks}, "succeeded")
	s.Operate("s", Object{"from_preview": s.Preview("s", nil).Text("id")}, "succeeded")
	Equal(t, []any{ranOn(s, "s"), string(Must(os.ReadFile(marks + "/thing"))), s.CIs("stack=s", "address")},
		`["tofu 1.11.5","made\n",["terraform_data.thing"]]`)
	s.Destroy("s")
	Equal(t, Exists(marks+"/thing"), "false")
}

func TestANullOutputIsPassedOn(t *testing.T) {
	s := StartProcess(t)
	s.Publish("net", checkout(t, "null-output/net"))
	s.Publish("app", checkout(t, "null-output/app"))
	s.Order("net", "net", nil, "succeeded")
	s.Order("app", "app", Object{"address": Output("net.address")}, "succeeded")
	for _, public := range []bool{false, true} {
		s.Update("net", Object{"public": public}, "succeeded")
		Equal(t, s.Stack("app").At("out_of_date"), "true")
		s.Update("app", nil, "succeeded")
		Equal(t, []any{s.Stack("app").Text("outputs.mode") == "public", s.Stack("app").At("out_of_date").Any == true},
			fmt.Sprintf("[%t,false]", public))
	}
	s.Expect(422, "POST /orders", Object{"item": "app", "stack": "x", "parameters": Object{"address": Output("net.adress")}}, "has no output")
}

func TestOnlyThePasswordOfASensitiveLoginIsMasked(t *testing.T) {
	s, dir := StartProcess(t), checkout(t, "over-masking")
	values := t.TempDir() + "/values.tfvars"
	NoErrors(t, os.Rename(dir+"/values.tfvars", values))
	s.Publish("it", dir)
	s.CLI("order", "it", "--stack", "s", "--var-file", values)
	s.Update("s", nil, "succeeded")
	Equal(t, s.Stack("s").At("outputs"), `{"engine":"postgres","host":"postgres.db.example.test"}`)
	Equal(t, s.CIs("stack=s", "address"), `["terraform_data.postgres"]`)
	s.Hidden("only-a-test-value")
}

func TestASecretThatARunMakesIsInNoLogOrDiff(t *testing.T) {
	t.Parallel()
	for engine, item := range map[string]string{"terraform 1.15.5": "", "terraform 1.5.7": otherEngines["terraform 1.5.7"], "tofu 1.11.5": "engine: tofu"} {
		t.Run(engine, func(t *testing.T) {
			s, dir := startForCheckouts(t), checkout(t, "generated-secret")
			// Only its provider's schema says that this one is a secret.
			Rewrite(t, dir, "alone.tf", `variable "length" { default = 20 }
resource "random_password" "alone" {
  length  = var.length
  special = false
}`)
			s.Publish("it", dir, item)
			auditor := s.User("ada", "auditor")
			first := s.Order("it", "s", nil, "succeeded")
			Equal(t, ChangesOf(s.Preview("s", nil), "changes"), "[]")
			s.Update("s", Object{"length": 21}, "succeeded")
			Contains(t, auditor.OrderLog(first), "(local-exec): using (sensitive)")
			shown := auditor.CLI("diff", "s", "1", "2") + auditor.Get("/orders/1").String() + auditor.Get("/orders/3").String()
			Contains(t, shown, "random_password.alone")
			for _, order := range []string{"1", "3"} {
				for _, resource := range s.Get("/orders/" + order + "/state").List("resources") {
					if resource.Text("type") == "random_password" {
						attributes := resource.At("instances.0.attributes")
						Lacks(t, "the auditor's view", shown+auditor.OrderLog(first), attributes.Text("result"), attributes.Text("bcrypt_hash"))
					}
				}
			}
		})
	}
}

func TestATargetThatMatchesNothingIsRefused(t *testing.T) {
	s := StartProcess(t)
	s.Publish("it", Write(t, "main.tf", `variable "keys" { default = ["a"] }
resource "terraform_data" "each" { for_each = toset(var.keys) }`))
	s.Order("it", "s", nil, "succeeded")
	target := func(address string) Object {
		return Object{"operation": "UpdateStack", "target": []string{address}, "parameters": Object{"keys": []string{"a", "b"}}}
	}
	s.Expect(422, "POST /stacks/s/orders", target("terraform_data.eahc"), "neither the template nor the state has")
	Contains(t, s.Operate("s", target(`terraform_data.each["c"]`), "failed").Text("error"), "matches no resource")
	Equal(t, []any{s.Stack("s").Text("status"), s.Stack("s").At("revision").Any}, `["active",1]`)
	s.Operate("s", target(`terraform_data.each["b"]`), "succeeded")
	Equal(t, len(s.CIs("stack=s", "address")), "2")
}

func TestAPlanShowsActionsAndNoEphemeralResources(t *testing.T) {
	s := startForCheckouts(t)
	preview := func(item string) Value {
		return s.Await(s.Expect(202, "POST /orders", Object{"item": item, "stack": item, "preview": true}).Value, "succeeded")
	}
	s.Publish("action", Write(t, "main.tf", `
action "local_command" "hello" {
  config { command = "true" }
}
resource "terraform_data" "it" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.hello]
    }
  }
}`))
	planned := preview("action")
	Equal(t, ChangesOf(planned, "changes"), `["create terraform_data.it","invoke action.local_command.hello"]`)
	Equal(t, Attribute(planned.List("changes"), "action.local_command.hello", "command"), " -> true")
	s.Publish("ephemeral", Write(t, "main.tf", `ephemeral "random_password" "it" { length = 8 }`), "engine: tofu")
	Equal(t, ChangesOf(preview("ephemeral"), "changes"), "[]")
}
