package e2e

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func TestASensitiveVariableStaysHidden(t *testing.T) {
	const canary = "canary-4f1c9e-password"
	s := StartProcess(t)
	s.Item("secret")
	order := s.Order("secret", "s", Object{"password": canary}, "succeeded")
	Contains(t, s.OrderLog(order), "(local-exec): (sensitive)")
	Equal(t, s.Stack("s").At("outputs.password"), "(sensitive)")
	Equal(t, order.At("steps.0.parameters.TemplateParameters.password"), "(sensitive)")
	s.Expect(422, "POST /orders",
		Object{"item": "secret", "stack": "t", "parameters": Object{"password": []string{canary}}}, "must be text")
	s.Update("s", Object{"password": canary + "-2"}, "succeeded")
	s.Hidden(canary)

	Equal(t, s.Get("/stacks/s/outputs/password").At("value"), canary+"-2")
	Contains(t, s.CLI("get", "state", "s"), canary)
	var audited string
	if err := s.Database().QueryRow(t.Context(),
		`SELECT string_agg(actor || ' ' || action, ', ') FROM audit`).Scan(&audited); err != nil {
		t.Fatal(err)
	}
	Contains(t, audited, "admin reveal output password", "admin read state", "admin order UpdateStack", "admin store")
	s.Replies.Reset()
	s.Destroy("s")
	s.Hidden(canary)
}

// The template prints its credential, its environment and every process's arguments.
const nosyTemplate = `
variable "key" { type = string }
variable "region" { type = string }

resource "terraform_data" "nosy" {
  input = var.key
  provisioner "local-exec" {
    command = "echo 'variable ${var.key} in ${var.region}' '${jsonencode(var.key)}'; env"
  }
}

resource "terraform_data" "arguments" {
  depends_on = [terraform_data.nosy]
  provisioner "local-exec" {
    command = "cat /proc/[0-9]*/cmdline > \"$ARGUMENTS_FILE\" 2>/dev/null; true"
  }
}

output "digest" { value = md5(var.key) }
output "careless" { value = "key=${var.key}" }
`

func TestACredentialReachesTheTemplateAndNothingElse(t *testing.T) {
	const canary, rotated = `canary-77ab01<&>credential`, "canary-c3d2e1-rotated"
	t.Parallel()
	s := NewProcess(t, "--offline")
	s.DatabaseURL, s.Env = pgtest.URL(t), []string{"AWS_SECRET_ACCESS_KEY=the-workers-own"}
	s.Launch()
	arguments := filepath.Join(t.TempDir(), "arguments")
	s.ClientEnv["SECRET"] = canary
	definitions := `
kind: Credential
name: c
type: toy
fields: {key: {env: SECRET}}
---
kind: CredentialMapping
name: toy
provider: terraform
block: Local Datacenter
variables: {key: credential.key, region: location}
env: {TOY_KEY: credential.key, TOY_ACCOUNT: account.account_id}
---
kind: ServiceAccount
name: toy
cloud: toy
account_id: 007
credential: c
locations: [north]
env: {ARGUMENTS_FILE: ` + arguments + `}
`
	s.Apply(definitions)
	s.Publish("nosy", Write(t, "main.tf", nosyTemplate))
	Equal(t, s.Get("/catalog-items/nosy/form").At("properties"), "{}")
	s.Expect(422, "POST /orders", Object{"item": "nosy", "stack": "n", "parameters": Object{"region": "south"}},
		"filled from the account")

	log := s.OrderLog(s.Order("nosy", "n", nil, "succeeded"))
	Contains(t, log, "variable (sensitive) in north", "TOY_KEY=(sensitive)", "TOY_ACCOUNT=007", "CHECKPOINT_DISABLE=1")
	for _, own := range []string{"the-workers-own", "CMPD_", Token} {
		if strings.Contains(log, own) {
			t.Errorf("the engine's environment has %s", own)
		}
	}
	Equal(t, s.Stack("n").At("outputs"),
		fmt.Sprintf(`{"careless":"key=(sensitive)","digest":"%x"}`, md5.Sum([]byte(canary))))
	seen := string(Must(os.ReadFile(arguments)))
	if Contains(t, seen, "-var-file="); strings.Contains(seen, canary) {
		t.Error("the credential is in a process's arguments")
	}

	// A block may hand on a field of the credential itself.
	s.Operation("UpdateStack", Step("deploy", Object{
		"ProviderParameters": Object{"variables": Object{"key": "${CloudCredential.key}!",
			"region": "${parameter.Location}"}},
	}, nil))
	s.Update("n", nil, "succeeded")
	Equal(t, s.Stack("n").At("outputs.digest"), fmt.Sprintf("%x", md5.Sum([]byte(canary+"!"))))

	// What reads back can be applied again, and keeps the secret.
	Contains(t, s.Apply(s.CLI("get", "credential", "c")), "Credential c unchanged")
	s.ClientEnv["SECRET"] = rotated
	Contains(t, s.CLI("apply", "--dry-run", "-f", Write(t, "defs.yaml", definitions)), "a secret changes")
	s.Apply(definitions)
	s.Get("/credentials/c/versions")
	s.Destroy("n")
	s.Hidden("canary-77ab01", rotated)
}
