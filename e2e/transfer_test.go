package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// byHand runs plain Terraform, which must exit 0.
func byHand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	program := must(filepath.Abs("../.tools/aws/bin/terraform"))
	if !exists(program) {
		program = "terraform"
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=/dev/null"}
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
	s := start(t)
	s.publish("app", write(t, "main.tf", twoResources))
	own := write(t, "main.tf", twoResources)
	byHand(t, own, "apply", "-auto-approve", "-var", "name=old")
	state := string(must(os.ReadFile(own + "/terraform.tfstate")))
	importing := func(stack, file string, more ...string) []string {
		return append([]string{"import", "app", "--stack", stack, "--state", file}, more...)
	}
	for content, cause := range map[string]string{
		"": "empty", state[:200]: "reading state", byHand(t, own, "show", "-json"): "show -json", `{"version": 3, "backend": {}}`: "only names a backend",
	} {
		contains(t, s.cliFails(importing("i", write(t, "f", content)+"/f", "--set", "name=old")...), cause)
	}
	contains(t, s.cliFails(importing("i", own+"/terraform.tfstate", "--set", "name=other")...), "nothing was imported", "update terraform_data.a")
	equal(t, s.stack("i").at("status"), "terminated")

	saved := write(t, "f", "\ufeff"+strings.ReplaceAll(state, "\n", "\r\n")) + "/f"
	contains(t, s.cli(importing("i", saved, "--set", "name=old")...), "Plan: no resource changes", `name = "old"`)
	equal(t, s.stack("i").at("status"), "active")
	equal(t, s.cis("stack=i", "address"), `["terraform_data.a","terraform_data.b"]`)
	equal(t, s.preview("i", nil).at("changes"), "[]")
	contains(t, s.cliFails(importing("twin", saved, "--set", "name=old")...), "the stack i has resources of this state")

	rebuilt := write(t, "f", strings.Replace(state, `"lineage": "`, `"lineage": "other-`, 1)) + "/f"
	contains(t, s.cliFails(importing("twin", rebuilt, "--set", "name=old")...), "the stack i has resources of this state")

	ids := s.cis("stack=i", "id")
	s.cli("abandon", "i")
	equal(t, s.stack("i").at("status"), "unmanaged")
	s.expect(409, "POST /stacks/i/orders", object{"operation": "DeleteStack"}, "unmanaged")
	s.cli(importing("i", write(t, "f", s.cli("get", "state", "i"))+"/f", "--set", "name=new", "--allow-changes")...)
	equal(t, s.cis("stack=i", "id"), value{ids}.String())
	contains(t, s.orderLog(s.destroy("i")), "2 destroyed")
}

func TestPlainTerraformPlansNoChangeOnAnExport(t *testing.T) {
	s := start(t)
	s.item("repo/stacks/app")
	s.order("app", "nested", nil, "succeeded")
	s.publish("own", write(t, "main.tf", twoResources+`resource "terraform_data" "w" { input = terraform.workspace }`, "zzz.auto.tfvars", `name = "own"`), "workspace: blue")
	s.order("own", "values", object{"name": `"${x}" é`, "password": "canary-exported"}, "succeeded")
	s.cli("abandon", "values")
	for stack, root := range map[string]string{"nested": "repo/stacks/app", "values": ""} {
		dir := filepath.Join(t.TempDir(), "new")
		contains(t, s.cli("export", stack, dir), filepath.Join(dir, root))
		byHand(t, filepath.Join(dir, root), "init", "-input=false")
		contains(t, byHand(t, filepath.Join(dir, root), "plan", "-input=false", "-detailed-exitcode"), "No changes")
		contains(t, s.cliFails("export", stack, dir), "not empty")
	}
}

func TestOperatorsReplaceTargetMoveAndForgetOneAddress(t *testing.T) {
	s := start(t)
	s.publish("app", write(t, "main.tf", `
variable "size" { default = 1 }
resource "terraform_data" "x" {
  for_each = toset(["a", "b.\"c"])
  input    = var.size
}`))
	const a, b = `terraform_data.x["a"]`, `terraform_data.x["b.\"c"]`
	s.order("app", "s", nil, "succeeded")
	update := func(fields object) []string {
		fields["operation"] = "UpdateStack"
		return changesOf(s.operate("s", fields, "succeeded"), "changes")
	}
	equal(t, update(object{"replace": []string{b}}), value{[]string{"replace " + b}}.String())
	equal(t, update(object{"target": []string{a}, "parameters": object{"size": 2}}), value{[]string{"update " + a}}.String())
	for cause, request := range map[string]object{
		"must be an address":         {"operation": "ForgetResource", "address": "-lock=false"},
		`did you mean`:               {"operation": "UpdateStack", "replace": []string{`terraform_data.x["z"]`}},
		"can only move":              {"operation": "MoveResource", "address": a, "to": "aws_vpc.x"},
		"already":                    {"operation": "MoveResource", "address": a, "to": b},
		"DeleteStack does not take":  {"operation": "DeleteStack", "target": []string{a}},
		"the state has no module.no": {"operation": "ForgetResource", "address": "module.no"},
	} {
		s.expect(422, "POST /stacks/s/orders", request, cause)
	}
	ids := s.cis("stack=s", "id")
	s.cli("move", "s", a, "terraform_data.moved")
	equal(t, s.cis("stack=s", "address"), value{[]string{"terraform_data.moved", b}}.String())
	equal(t, s.cis("stack=s", "id"), value{ids}.String())
	s.cli("forget", "s", b)
	equal(t, s.cis("stack=s", "address"), `["terraform_data.moved"]`)
	equal(t, s.stack("s").at("status"), "active")
	contains(t, s.dump(), "order ForgetResource", "order MoveResource", `"replace"`)
}

func TestEnginesDestroyWithoutARefresh(t *testing.T) {
	s := start(t, "--provider-dir", tool(t, "providers/plugins"))
	outside := write(t, "image", "{}")
	s.publish("app", write(t, "main.tf", `
data "external" "image" { program = ["cat", "`+outside+`/image"] }
resource "terraform_data" "vm" { input = data.external.image.result }`))
	s.order("app", "s", nil, "succeeded")
	rewrite(t, outside, "image", "deregistered")
	s.cliFails("destroy", "s")
	s.cli("destroy", "s", "--no-refresh")
	equal(t, s.stack("s").at("status"), "terminated")
}
