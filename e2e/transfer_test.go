package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// byHand runs plain Terraform, which must exit 0.
func byHand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	program := Must(filepath.Abs("../.tools/aws/bin/terraform"))
	if !Exists(program) {
		program = "terraform"
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1",
		"TF_CLI_CONFIG_FILE=/dev/null"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("terraform %v: %v\n%s", args, err, out)
	}
	return string(out)
}

const twoResources = `
variable "name" {}
variable "password" {
  default   = "none"
  sensitive = true
}
resource "terraform_data" "a" { input = [var.name, var.password] }
resource "terraform_data" "b" { input = terraform_data.a.id }
output "name" { value = var.name }
`

func TestAStateIsImportedOnlyIfNothingWouldChange(t *testing.T) {
	s := StartProcess(t)
	s.Publish("app", Write(t, "main.tf", twoResources))
	own := Write(t, "main.tf", twoResources)
	byHand(t, own, "apply", "-auto-approve", "-var", "name=old")
	state := string(Must(os.ReadFile(own + "/terraform.tfstate")))
	importing := func(stack, file string, more ...string) []string {
		return append([]string{"import", "app", "--stack", stack, "--state", file}, more...)
	}
	for content, cause := range map[string]string{
		"": "empty", state[:200]: "reading state", byHand(t, own, "show", "-json"): "show -json",
		`{"version": 3, "backend": {}}`: "only names a backend",
	} {
		Contains(t, s.CLIFails(importing("i", Write(t, "f", content)+"/f", "--set", "name=old")...), cause)
	}
	Contains(t, s.CLIFails(importing("i", own+"/terraform.tfstate", "--set", "name=other")...), "nothing was imported",
		"update terraform_data.a")
	Equal(t, s.Stack("i").At("status"), "terminated")

	saved := Write(t, "f", "\ufeff"+strings.ReplaceAll(state, "\n", "\r\n")) + "/f"
	Contains(t, s.CLI(importing("i", saved, "--set", "name=old")...), "Plan: no resource changes", `name = "old"`)
	Equal(t, s.Stack("i").At("status"), "active")
	Equal(t, s.CIs("stack=i", "address"), `["terraform_data.a","terraform_data.b"]`)
	Equal(t, s.Preview("i", nil).At("changes"), "[]")
	Contains(t, s.CLIFails(importing("twin", saved, "--set", "name=old")...), "the stack i has resources of this state")

	rebuilt := Write(t, "f", strings.Replace(state, `"lineage": "`, `"lineage": "other-`, 1)) + "/f"
	Contains(t, s.CLIFails(importing("twin", rebuilt, "--set", "name=old")...),
		"the stack i has resources of this state")

	ids := s.CIs("stack=i", "id")
	s.CLI("abandon", "i")
	Equal(t, s.Stack("i").At("status"), "unmanaged")
	s.Expect(409, "POST /stacks/i/orders", Object{"operation": "DeleteStack"}, "unmanaged")
	s.CLI(importing("i", Write(t, "f", s.CLI("get", "state", "i"))+"/f", "--set", "name=new", "--allow-changes")...)
	Equal(t, s.CIs("stack=i", "id"), ValueOf(ids).String())
	Contains(t, s.OrderLog(s.Destroy("i")), "2 destroyed")
}

func TestPlainTerraformPlansNoChangeOnAnExport(t *testing.T) {
	s := StartProcess(t)
	s.Item("repo/stacks/app")
	s.Order("app", "nested", nil, "succeeded")
	s.Publish("own", Write(t, "main.tf", twoResources+`resource "terraform_data" "w" { input = terraform.workspace }`,
		"zzz.auto.tfvars", `name = "own"`), "workspace: blue")
	s.Order("own", "values", Object{"name": `"${x}" é`, "password": "canary-exported"}, "succeeded")
	s.CLI("abandon", "values")
	for stack, root := range map[string]string{"nested": "repo/stacks/app", "values": ""} {
		dir := filepath.Join(t.TempDir(), "new")
		Contains(t, s.CLI("export", stack, dir), filepath.Join(dir, root))
		byHand(t, filepath.Join(dir, root), "init", "-input=false")
		Contains(t, byHand(t, filepath.Join(dir, root), "plan", "-input=false", "-detailed-exitcode"), "No changes")
		Contains(t, s.CLIFails("export", stack, dir), "not empty")
	}
}

func TestOperatorsReplaceTargetMoveAndForgetOneAddress(t *testing.T) {
	s := StartProcess(t)
	s.Publish("app", Write(t, "main.tf", `
variable "size" { default = 1 }
resource "terraform_data" "x" {
  for_each = toset(["a", "b.\"c"])
  input    = var.size
}`))
	const a, b = `terraform_data.x["a"]`, `terraform_data.x["b.\"c"]`
	s.Order("app", "s", nil, "succeeded")
	update := func(fields Object) []string {
		fields["operation"] = "UpdateStack"
		return ChangesOf(s.Operate("s", fields, "succeeded"), "changes")
	}
	Equal(t, update(Object{"replace": []string{b}}), ValueOf([]string{"replace " + b}).String())
	Equal(t, update(Object{"target": []string{a}, "parameters": Object{"size": 2}}),
		ValueOf([]string{"update " + a}).String())
	for cause, request := range map[string]Object{
		"must be an address":         {"operation": "ForgetResource", "address": "-lock=false"},
		`did you mean`:               {"operation": "UpdateStack", "replace": []string{`terraform_data.x["z"]`}},
		"can only move":              {"operation": "MoveResource", "address": a, "to": "aws_vpc.x"},
		"already":                    {"operation": "MoveResource", "address": a, "to": b},
		"DeleteStack does not take":  {"operation": "DeleteStack", "target": []string{a}},
		"the state has no module.no": {"operation": "ForgetResource", "address": "module.no"},
	} {
		s.Expect(422, "POST /stacks/s/orders", request, cause)
	}
	ids := s.CIs("stack=s", "id")
	s.CLI("move", "s", a, "terraform_data.moved")
	Equal(t, s.CIs("stack=s", "address"), ValueOf([]string{"terraform_data.moved", b}).String())
	Equal(t, s.CIs("stack=s", "id"), ValueOf(ids).String())
	s.CLI("forget", "s", b)
	Equal(t, s.CIs("stack=s", "address"), `["terraform_data.moved"]`)
	Equal(t, s.Stack("s").At("status"), "active")
	Contains(t, s.Dump(), "order ForgetResource", "order MoveResource", `"replace"`)
}

func TestEnginesDestroyWithoutARefresh(t *testing.T) {
	s := StartProcess(t, "--provider-dir", tool(t, "providers/plugins"))
	outside := Write(t, "image", "{}")
	s.Publish("app", Write(t, "main.tf", `
data "external" "image" { program = ["cat", "`+outside+`/image"] }
resource "terraform_data" "vm" { input = data.external.image.result }`))
	s.Order("app", "s", nil, "succeeded")
	Rewrite(t, outside, "image", "deregistered")
	s.CLIFails("destroy", "s")
	s.CLI("destroy", "s", "--no-refresh")
	Equal(t, s.Stack("s").At("status"), "terminated")
}
