package checkout

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
)

const someState = `{"version": 4, "serial": 1, "lineage": "l", "outputs": {"a": {"value": 1}}, "resources": []}`

// open writes files, given as names and contents in turn, and opens the options' folder among them.
func open(t *testing.T, options Options, files ...string) *Checkout {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := fsutil.Write(filepath.Join(dir, files[i]), []byte(files[i+1])); err != nil {
			t.Fatal(err)
		}
	}
	options.Dir = filepath.Join(dir, options.Dir)
	c, err := Open(t.Context(), options, "")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func statesOf(t *testing.T, c *Checkout) []*State {
	t.Helper()
	states, err := c.States(t.Context(), 2)
	if err != nil {
		t.Fatal(err)
	}
	return states
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if text := jsonval.Text(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func backend(settings string) string {
	return "terraform {\n  backend \"s3\" {\n" + settings + "\n}\n}\n"
}

func TestRootsAreToldFromModulesExamplesAndTerragrunt(t *testing.T) {
	const whole, thing = "bucket = \"b\"\nkey = \"k\"", `resource "terraform_data" "a" {}`
	c := open(t, Options{},
		"envs/test/main.tf", backend(whole)+`module "a" { source = "../../lib/net" }`,
		"envs/test/.terraform/modules/x/main.tf", backend(whole),
		"envs/local/main.tf", thing, "envs/local/terraform.tfstate", someState,
		"envs/new/main.tf", `provider "aws" {}`,
		"envs/broken/main.tf", "resource {",
		"envs/tofu/main.tofu", backend(whole),
		"lib/net/main.tf", backend("")+thing,
		"lib/unused/main.tf", thing,
		"modules/old/main.tf", `provider "aws" {}`,
		"modules/old/examples/simple/main.tf", backend(whole),
		"live/app/terragrunt.hcl", "terraform {\n  source = \"${get_repo_root()}/units//app\"\n}",
		"units/app/main.tf", backend(""))
	var roots []string
	for _, r := range c.Roots {
		roots = append(roots, fmt.Sprintf("%s %s %.25v", r.Folder, r.Engine, r.Err))
	}
	equal(t, strings.Join(roots, "\n"), `envs/broken terraform envs/broken/main.tf:1: Un
envs/local terraform <nil>
envs/new terraform <nil>
envs/test terraform <nil>
envs/tofu tofu <nil>
live/app  this is run by Terragrunt`)
	equal(t, c.Modules, `["lib/net","lib/unused","modules/old","units/app"]`)
	equal(t, c.Examples, `["modules/old/examples/simple"]`)
}

func TestTheSourceStartsWhereTheModulesReach(t *testing.T) {
	c := open(t, Options{Dir: "envs/prod", Exclude: []string{"d*"}},
		"envs/prod/app/main.tf", `module "a" { source = "../../../modules/a" }`, "envs/prod/app/terraform.tfstate", someState,
		"envs/prod/db/main.tf", backend(""), "modules/a/main.tf", "")
	equal(t, []any{len(c.Roots), c.Roots[0].Path, c.Roots[0].Folder}, `[1,"envs/prod/app","app"]`)
}

func TestValuesComeInTheEnginesOrderAndSecretsStayOutOfTheUpload(t *testing.T) {
	const variables = `
variable "a" {}
variable "b" {}
variable "c" {}
variable "d" {}
variable "list" { type = list(string) }
variable "untyped" {}
variable "password" { sensitive = true }`
	env := []string{"TF_VAR_a=env", "TF_VAR_d=env", `TF_VAR_list=["x"]`, `TF_VAR_untyped=["x"]`}
	c := open(t, Options{Env: env, VarFiles: []string{"more/{workspace}-extra.tfvars"}},
		"main.tf", variables, "terraform.tfstate.d/prod/terraform.tfstate", someState,
		"terraform.tfvars", "\ufeffa = \"plain\"\r\nb = \"plain\"\r\nundeclared = 1\r\n",
		"a.auto.tfvars.json", `{"b": "auto", "c": "auto"}`, "secret.auto.tfvars", `password = "canary"`,
		"env/prod.tfvars", `c = "prod"`, "env/dev.tfvars", `c = "dev"`, "more/prod-extra.tfvars", `d = "extra"`,
		"backend.hcl", `secret_key = "canary"`, ".env", "canary", "override.tf", "")
	state := statesOf(t, c)[0]
	equal(t, state.Values.All,
		`{"a":"plain","b":"auto","c":"prod","d":"extra","list":["x"],"password":"canary","untyped":"[\"x\"]"}`)
	equal(t, state.Notes, `["no workspace is named after env/dev.tfvars: give --var-file if it is used"]`)
	upload, err := c.Upload(func(name string) bool { return name == ".env" || name == "override.tf" })
	if err != nil {
		t.Fatal(err)
	}
	equal(t, upload.Paths(), `["a.auto.tfvars.json","main.tf","override.tf","terraform.tfvars"]`)
	equal(t, state.Values.NotIn(func(name string) bool { _, _, has := upload.File(name); return has }),
		`{"c":"prod","d":"extra","list":["x"],"password":"canary","untyped":"[\"x\"]"}`)
}

func TestEachBackendFileIsAnEnvironmentWithItsValues(t *testing.T) {
	c := open(t, Options{BackendConfig: []string{"key={folder}/{name}"}},
		"a/app/main.tf", backend(""), "a/app/prod.s3.tfbackend", `bucket = "p"`, "a/app/prod.tfvars", "",
		"a/app/backends/dev.hcl", `bucket = "d"`, "a/app/vars/dev.tfvars.json", "{}",
		"a/app/env/qa-eu/backend.tfvars", `bucket = "q"`, "a/app/env/qa-eu/terraform.tfvars", "",
		"a/app/frontend.hcl", "")
	setups, err := c.setups(c.Roots[0])
	var got []string
	for _, one := range setups {
		got = append(got, fmt.Sprint(one.label, " ", one.settings, " ", c.Roots[0].valueFilesNamed(one.label)))
	}
	equal(t, fmt.Sprint(strings.Join(got, "\n"), err), `dev map[bucket:d key:a/app/app] [a/app/vars/dev.tfvars.json]
qa-eu map[bucket:q key:a/app/app] [a/app/env/qa-eu/terraform.tfvars]
prod map[bucket:p key:a/app/app] [a/app/prod.tfvars]<nil>`)
}

func TestAPartialBackendSaysWhatItLacks(t *testing.T) {
	state := statesOf(t, open(t, Options{}, "main.tf", backend(`bucket = "b"`)))[0]
	equal(t, fmt.Sprint(state.Err), "the backend s3 needs key in its config: give --backend-config as you do to init")
}

func TestWhatARootReadsIsTakenFromItsFilesAndItsState(t *testing.T) {
	c := open(t, Options{}, "main.tf", `
variable "env" {}
data "terraform_remote_state" "net" {
  backend = "s3"
  config  = { bucket = "b", key = "${var.env}/net", region = data.aws_region.here.name }
}`, "terraform.tfvars", `env = "prod"`, "terraform.tfstate", `{"version": 4, "resources": [{"mode": "data",
  "type": "terraform_remote_state", "name": "db", "module": "module.m", "instances": [{"attributes":
  {"backend": "gcs", "workspace": "blue", "config": {"value": {"bucket": "g"}}}}]}]}`)
	equal(t, fmt.Sprint(statesOf(t, c)[0].Reads), "[gs://g/blue.tfstate s3://b/prod/net]")
}

func TestASharedFileWithASecretIsLeftOutWithItsLinks(t *testing.T) {
	c := open(t, Options{}, "shared.tfvars", `password = "canary"`, "common.tfvars", `size = 1`,
		"app/main.tf", `variable "password" { sensitive = true }`, "app/terraform.tfstate", someState)
	for _, name := range []string{"shared", "common"} {
		if err := os.Symlink("../"+name+".tfvars", c.onDisk("app/"+name+".auto.tfvars")); err != nil {
			t.Fatal(err)
		}
	}
	c, err := Open(t.Context(), Options{Dir: c.onDisk("app")}, "")
	if err != nil {
		t.Fatal(err)
	}
	upload, err := c.Upload(func(string) bool { return false })
	equal(t, fmt.Sprint(upload.Paths(), err), "[app/common.auto.tfvars app/main.tf common.tfvars] <nil>")
}
