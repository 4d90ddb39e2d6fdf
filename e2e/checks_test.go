package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestPeerCheckovJudgesAPlanAndNamesEachResource(t *testing.T) {
	bin := t.TempDir()
	NoErrors(t, os.Symlink(tool(t, "checkov/bin/checkov"), filepath.Join(bin, "checkov")))
	s := startForAWS(t)
	s.Env = append(s.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	s.Restart()
	useMoto(s, startMoto(t))
	example := string(Must(os.ReadFile(InCheckout("examples/policies/checkov.yaml"))))
	s.Apply(strings.Replace(example, "disabled: true\n", "", 1))
	s.Publish("app", Write(t, "main.tf", `
resource "aws_ebs_volume" "data" {
  #checkov:skip=CKV_AWS_3:The template would rather not.
  for_each          = { plain = false, safe = true }
  availability_zone = "us-east-1a"
  size              = 1
  encrypted         = each.value
}
module "disk" { source = "./disk" }`, "disk/main.tf", `
resource "aws_ebs_volume" "data" {
  availability_zone = "us-east-1a"
  size              = 1
  encrypted         = false
}`, ".checkov.yaml", "skip-check: [CKV_AWS_3]"))
	stdout, _, _ := s.Run("", "order", "app", "--stack", "a", "--location", "us-east-1")
	t.Log(stdout)
	Contains(t, stdout, "      ! the check checkov denies: CKV_AWS_3: Ensure all data stored in the EBS is securely")
	order := s.Get("/orders/1")
	Equal(t, order.At("status"), "rejected")
	var unencrypted []string
	for _, finding := range order.List("findings") {
		if strings.HasPrefix(finding.Text("message"), "CKV_AWS_3:") {
			unencrypted = append(unencrypted, finding.Text("address"))
		} else if finding.Text("address") == "" {
			t.Errorf("this has no address: %s", finding)
		}
	}
	slices.Sort(unencrypted)
	Equal(t, strings.Join(unencrypted, " "), `aws_ebs_volume.data["plain"] module.disk.aws_ebs_volume.data`)
}

func TestACheckOfTerraformsPlanGetsNoCredentialAndNothingOfTheRun(t *testing.T) {
	s := StartProcess(t)
	seen := filepath.Join(t.TempDir(), "seen")
	s.UseRotatingKey()
	s.Apply(`
{kind: CredentialMapping, name: vendor, provider: [terraform], block: Local Datacenter,
  variables: {token: credential.secret}, env: {TOKEN: credential.secret}}
---
kind: Check
name: look
action: deny
command: [sh, -c, '{ cat {plan}; env; ls -R ../.. ../../..; cat ../../../../secret.key; } > ` + seen + ` 2>&1; true']`)
	s.Publish("app", Write(t, "main.tf", `
variable "token" {}
resource "terraform_data" "a" { input = "Bearer ${var.token}" }`))
	s.CLI("order", "app", "--stack", "a")
	text := string(Must(os.ReadFile(seen)))
	Contains(t, text, `"input": "Bearer (sensitive)"`, "secret.key: No such file")
	Lacks(t, "what the check sees", text, "canary-key-one", "TOKEN=", "tfvars", "main.tf", s.Stack("a").Text("id"))
}
