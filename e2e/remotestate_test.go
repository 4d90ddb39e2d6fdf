package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const statePassword = "correct-horse-battery"

const producer = `
variable "vpc" { default = "vpc-1" }
resource "terraform_data" "vpc" { input = var.vpc }
output "vpc" { value = var.vpc }
output "typed" { value = { set = toset(["b", "a"]), map = tomap({ k = 1 }), none = tostring(null), big = 12345678901234567890 } }
output "unset" { value = null }
output "password" {
  value     = join("-", ["correct", "horse", "battery"])
  sensitive = true
}`

// runEngine runs a plain engine in a folder, and gives all that it prints on one line.
func runEngine(program, dir string, args ...string) string {
	cmd := exec.Command(program, append(args, "-no-color")...)
	cmd.Dir, cmd.Env = dir, []string{"CHECKPOINT_DISABLE=1", "HOME=" + dir}
	out, _ := cmd.CombinedOutput() // the tests read what went wrong
	return strings.Join(strings.Fields(string(out)), " ")
}

func TestPlainEnginesReadAStacksOutputs(t *testing.T) {
	s := StartProcess(t, allEngines(t)...)
	s.Publish("net", Write(t, "main.tf", producer))
	s.Order("net", "net", nil, "succeeded")
	bob := s.User("bob", "requester", "web")
	s.CLI("amend", "net", "--share-outputs-with", "web")
	config := func(stack, user, token string) string {
		return fmt.Sprintf("address = \"%s/api/v1/stacks/%s/remote-state\"\nusername = %q\npassword = %q\n", s.URL, stack, user, token)
	}
	data := func(name, config string) string {
		return fmt.Sprintf("data \"terraform_remote_state\" %q {\nbackend = \"http\"\ndefaults = { unset = \"default\" }\n"+
			"config = {\n%s}\n}\noutput %[1]q { value = data.terraform_remote_state.%[1]s.outputs }\n", name, config)
	}
	own, shared := config("net", "admin", Token), config("net", "bob", bob.ClientEnv["CMPD_TOKEN"])
	for _, engine := range []string{tool(t, "aws/bin/terraform"), tool(t, "tofu/bin/tofu")} {
		dir := Write(t, "main.tf", data("own", own)+data("shared", shared))
		printed := runEngine(engine, dir, "apply", "-auto-approve")
		Contains(t, printed, `own = { "password" = "`+statePassword, `shared = { "typed" = { "big" = 12345678901234567890 `+
			`"map" = tomap({ "k" = 1 }) "none" = tostring(null) "set" = toset([ "a", "b", ]) } "unset" = "default" "vpc" = "vpc-1" }`)
		Rewrite(t, dir, "main.tf", data("none", config("none", "admin", Token)))
		Contains(t, runEngine(engine, dir, "plan"), "Unable to find remote state")

		lock := fmt.Sprintf("lock_address = \"%s/api/v1/stacks/net/remote-state\"\n", s.URL)
		dir = Write(t, "main.tf", "terraform {\nbackend \"http\" {\n"+shared+lock+"}\n}\noutput \"x\" { value = 1 }")
		runEngine(engine, dir, "init")
		Contains(t, runEngine(engine, dir, "apply", "-auto-approve"), "do not use it as a backend")
		Contains(t, runEngine(engine, dir, "apply", "-auto-approve", "-lock=false"), "HTTP error: 405")
	}
	Equal(t, s.Stack("net").At("outputs.vpc"), "vpc-1")
	Contains(t, s.Audited("action=reveal"), "admin reveal output password")
}

// oldBackend stands for each one, and is the proxy to all others. It has a stale state at any path.
func oldBackend(t *testing.T) *Service {
	return NewService(t, Answer(http.StatusOK,
		`{"version":4,"serial":1,"lineage":"l","outputs":{"vpc":{"value":"stale","type":"string"}},"resources":[]}`))
}

func startBehind(t *testing.T, old *Service) *Server {
	t.Parallel()
	s := NewProcess(t, append(allEngines(t), "--offline")...)
	s.Env = append(s.Env, "HTTP_PROXY="+old.URL, "HTTPS_PROXY="+old.URL)
	return s.StartSeeded()
}

// takeOver imports a stack of the item net, whose output vpc is its name.
func takeOver(s *Server, stack string, backend Object) {
	s.T.Helper()
	s.Await(s.Expect(202, "POST /imports", Object{
		"item": "net", "stack": stack, "allow_changes": true, "former_backend": backend, "parameters": Object{"vpc": stack},
		"state": Object{"version": 4, "serial": 1, "lineage": stack, "outputs": Object{"vpc": Object{"value": stack, "type": "string"}}},
	}).Value, "succeeded")
}

const consumer = `
variable "old" { default = "OLD" }
variable "database" {
  default   = "postgres://app:hunter2hunter2@HOST/states"
  sensitive = true
}
locals {
  s3 = {
    bucket = "states", region = terraform_data.region.output, workspace_key_prefix = "stages"
    endpoint = var.old, access_key = "none", secret_key = "none"
    skip_credentials_validation = true, skip_metadata_api_check = true, skip_requesting_account_id = true
  }
}
resource "terraform_data" "region" { input = "eu-west-1" }
data "terraform_remote_state" "net" {
  backend   = "s3"
  workspace = terraform.workspace
  config    = merge(local.s3, { key = "net.tfstate" })
  defaults  = { unset = "default" }
}
data "terraform_remote_state" "pg" {
  count   = 1
  backend = "pg"
  config  = { conn_str = var.database }
}
data "terraform_remote_state" "others" {
  for_each = {
    gcs     = { bucket = "states", prefix = "net/", access_token = "none", storage_custom_endpoint = var.old }
    azurerm = { storage_account_name = "a", container_name = "c", key = "net", access_key = "bm9uZQ==" }
    remote  = { hostname = "HOST", organization = "o", token = "none", workspaces = { name = "net-prod" } }
    consul  = { address = "HOST", path = "net" }
    local   = { path = "${path.module}/../net/terraform.tfstate" }
  }
  backend = each.key
  config  = each.value
}
output "others" { value = [for one in data.terraform_remote_state.others : one.outputs.vpc] }
module "read" {
  source   = "../modules/read"
  for_each = toset(["taken", "outside"])
  address  = "${var.old}/${each.key}"
}
module "downloaded" { source = "git::MODULE" }
resource "terraform_data" "app" { input = data.terraform_remote_state.net.outputs.vpc }
output "got" {
  value = [
    terraform_data.app.output, data.terraform_remote_state.net.outputs.unset, data.terraform_remote_state.pg[0].outputs.vpc,
    module.read["taken"].vpc, module.read["outside"].vpc, module.downloaded.vpc,
    data.terraform_remote_state.net.outputs.password, data.terraform_remote_state.net.outputs.typed.set == toset(["a", "b"]),
  ]
}`

const readingModule = `{
"variable": {"address": {}},
"data": {"terraform_remote_state": {"it": {"backend": "http", "config": {"address": "${var.address}"}}}},
"output": {"vpc": {"value": "${data.terraform_remote_state.it.outputs.vpc}"}}}`

// decrypting is read by OpenTofu alone, which would then refuse a state that is in clear.
const decrypting = `
terraform {
  encryption {
    key_provider "pbkdf2" "old" {
      passphrase = "what the old copies were encrypted with"
      iterations = 200000
    }
    method "aes_gcm" "old" { keys = key_provider.pbkdf2.old }
    remote_state_data_sources {
      remote_state_data_source "net" { method = method.aes_gcm.old }
      remote_state_data_source "read[\"taken\"].it" { method = method.aes_gcm.old }
    }
  }
}`

const downloadedModule = `
data "terraform_remote_state" "it" {
  backend = "local"
  config  = { path = "/nowhere/terraform.tfstate" }
}
output "vpc" { value = data.terraform_remote_state.it.outputs.vpc }`

func TestAnUnchangedTemplateGetsTheOutputsOfTheStackThatTookAStateOver(t *testing.T) {
	old := oldBackend(t)
	s, host := startBehind(t, old), strings.TrimPrefix(old.URL, "http://")
	module := NewRepo(t, t.TempDir(), "module", "main.tf", downloadedModule)
	source := Write(t, "net/main.tf", producer, "modules/read/main.tf.json", readingModule, "app/encryption.tofu", decrypting,
		"app/main.tf", strings.NewReplacer("OLD", old.URL, "HOST", host, "MODULE", module.URL()).Replace(consumer))
	s.Apply("{kind: ConfigProvider, name: apps, source: " + source + "}\n---\n" +
		"{kind: CatalogItem, name: net, config_provider: apps, template: net}")
	takeOver(s, "net", Object{"type": "s3", "config": Object{"bucket": "states", "key": "stages/prod/net.tfstate"}})
	for stack, backend := range map[string]Object{
		"pg":      {"type": "pg", "config": Object{"conn_str": "postgres://" + host + "/states"}},
		"http":    {"type": "http", "config": Object{"address": old.URL + "/taken"}},
		"local":   {"type": "local", "config": Object{"path": "/nowhere/terraform.tfstate"}},
		"beside":  {"type": "local"},
		"gcs":     {"type": "gcs", "config": Object{"bucket": "states", "prefix": "net"}},
		"azurerm": {"type": "azurerm", "config": Object{"storage_account_name": "a", "container_name": "c", "key": "net"}},
		"cloud":   {"type": "cloud", "config": Object{"hostname": host, "organization": "o"}, "workspace": "net-prod"},
		"consul":  {"type": "consul", "config": Object{"path": "net"}},
	} {
		takeOver(s, stack, backend)
	}
	s.Update("net", Object{"vpc": "vpc-1"}, "succeeded")
	for name, engine := range map[string]string{"new": "engine: terraform", "old": `engine: terraform, engine_version: "~> 1.5.0"`, "tofu": "engine: tofu"} {
		s.Apply(fmt.Sprintf("{kind: CatalogItem, name: %s, config_provider: apps, template: app, workspace: prod, %s}", name, engine))
		s.Order(name, name, nil, "succeeded")
		Equal(t, s.Stack(name).At("outputs.got"), `["vpc-1","default","pg","http","stale","local","(sensitive)",true]`)
		Equal(t, s.Stack(name).At("outputs.others"), `["azurerm","consul","gcs","beside","cloud"]`)
	}
	Lacks(t, "the calls to the old backend", strings.ReplaceAll(old.Took(), "/outside", ""), "/")
	Equal(t, s.Stack("net").Column("taken_by", "stack"), "new old tofu")

	s.Update("net", Object{"vpc": "vpc-2"}, "succeeded")
	stale, preview := s.Preview("new", nil), s.Preview("tofu", nil)
	Contains(t, s.OrderLog(s.Operate("tofu", Object{"from_preview": preview.Text("id")}, "succeeded")), "Taking the saved plan")
	Equal(t, s.Stack("tofu").At("outputs.got.0"), "vpc-2")
	s.Update("net", Object{"vpc": "vpc-3"}, "succeeded")
	Contains(t, s.Operate("new", Object{"from_preview": stale.Text("id")}, "failed").Text("error"), "the preview is stale")
	Contains(t, s.Operate("new", Object{"operation": "CheckDrift"}, "succeeded").Text("changes"), "vpc-3")
	s.Destroy("old")

	s.Operate("net", Object{"operation": "DeleteStack", "force": true}, "succeeded")
	Contains(t, s.OrderLog(s.Destroy("new")), "keeps the values that it last read")
	s.Hidden(statePassword)
}

func TestAnImportFindsItsBackendAndAgentsAndHostsGetItsOutputs(t *testing.T) {
	old := oldBackend(t)
	s, engine := startBehind(t, old), tool(t, "aws/bin/terraform")
	checkout := Write(t, "main.tf", producer+"\nterraform {\nbackend \"http\" {}\n}")
	runEngine(engine, checkout, "init", "-backend-config=address="+old.URL+"/net", "-backend-config=password=hunter2hunter2")
	state := filepath.Join(checkout, "pulled.tfstate")
	NoErrors(t, os.WriteFile(state, []byte(`{"version":4,"serial":1,"lineage":"l","outputs":{"vpc":{"value":"vpc-0","type":"string"}}}`), 0o600))
	s.Publish("net", Write(t, "main.tf", producer))
	Contains(t, s.CLI("import", "net", "--stack", "net", "--state", state, "--allow-changes"), "Former backend, from the checkout: http")
	Equal(t, s.Stack("net").At("former_backend.config"), `{"address":"`+old.URL+`/net"}`)
	_, warning, code := s.Run("", "import", "net", "--stack", "again", "--state", state, "--preview")
	Contains(t, fmt.Sprint(code, warning), "0Warning: the former backend is left out: the stack net has taken over")
	_, warning, _ = s.Run(`{"version":4,"serial":1,"lineage":"m"}`,
		"import", "net", "--stack", "lost", "--state", "-", "--preview")
	Contains(t, warning, "Warning: no former backend was found")
	_, warning, _ = s.Run("", "amend", "net", "--former-backend", "http", "--backend-config", "addrezs="+old.URL)
	Contains(t, warning, `"addrezs" is left out, since it does not say where the state is; did you mean "address"?`)
	old.Took()

	app := Write(t, "main.tf.json", strings.Replace(readingModule, `"address": {}`, `"address": {"default": "`+old.URL+`/net"}`, 1))
	s.Publish("host", app)
	runOnHost(s, "host", startHost(t))
	s.Order("host", "host", nil, "succeeded")
	s.AgentProcess(s.URL, s.UsePool("dc"), "--engine-dir", tool(t, "aws/bin")).Launch()
	s.Publish("agent", app)
	s.Order("agent", "agent", nil, "succeeded")
	Equal(t, s.Stack("host").At("outputs.vpc"), "vpc-0")
	Equal(t, s.Stack("agent").At("outputs.vpc"), "vpc-0")
	Lacks(t, "the calls to the old backend", old.Took(), "/")
}

func TestPlainTerraformReadsACloudFormationStacksOutputs(t *testing.T) {
	s := StartProcess(t)
	useStandIn(s)
	s.Order("app", "jobs", Object{"Password": "canary-4f1b"}, "succeeded")
	dir := Write(t, "main.tf", fmt.Sprintf(`
data "terraform_remote_state" "it" {
  backend = "http"
  config  = { address = "%s/api/v1/stacks/jobs/remote-state", username = "admin", password = %q }
}
output "all" { value = data.terraform_remote_state.it.outputs }`, s.URL, Token))
	Contains(t, runEngine(tool(t, "aws/bin/terraform"), dir, "plan"), `Login = "admin:canary-4f1b"`)
	Contains(t, s.Audited("action=reveal"), "admin reveal output Login")
}
