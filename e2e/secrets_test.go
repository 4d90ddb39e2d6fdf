package e2e

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"

	"github.com/jackc/pgx/v5"
)

// hidden fails if a secret is in any reply so far, the server's log, a file that is left, or a dump of the database.
func (s *server) hidden(secrets ...string) {
	s.t.Helper()
	for _, order := range s.get("/orders").list("items") {
		s.get("/orders/" + order.text("id"))
		s.orderLog(order)
	}
	for _, path := range []string{"/stacks", "/cis", "/cis?retired=true", "/credentials", "/service-accounts", "/catalog-items"} {
		s.get(path)
	}
	places := map[string]string{"a reply": s.replies.String(), "the database": s.dump()}
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == "providers" {
			return fs.SkipDir
		}
		data, _ := os.ReadFile(path)
		places[path] = string(data)
		return nil
	})
	for place, text := range places {
		for _, secret := range secrets {
			for _, spelling := range []string{secret, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret))} {
				if i := strings.Index(text, spelling); i >= 0 {
					s.t.Errorf("%s is in %s: …%s", secret, place, text[max(0, i-200):i+len(spelling)])
				}
			}
		}
	}
}

func (s *server) dump() string {
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		initdb = append(must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb")), "initdb")[0]
	}
	out, err := exec.Command(filepath.Join(filepath.Dir(must(filepath.EvalSymlinks(initdb))), "pg_dump"), s.databaseURL).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "COPY public.order_logs") {
		s.t.Fatalf("pg_dump: %v: %s", err, out)
	}
	return string(out)
}

func (s *server) database() *pgx.Conn {
	conn := must(pgx.Connect(s.t.Context(), s.databaseURL))
	s.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func TestASensitiveVariableStaysHidden(t *testing.T) {
	const canary = "canary-4f1c9e-password"
	s := start(t)
	s.item("secret")
	order := s.order("secret", "s", object{"password": canary}, "succeeded")
	contains(t, s.orderLog(order), "(local-exec): (sensitive)")
	equal(t, s.stack("s").at("outputs.password"), "(sensitive)")
	equal(t, order.at("steps.0.parameters.TemplateParameters.password"), "(sensitive)")
	s.expect(422, "POST /orders", object{"item": "secret", "stack": "t", "parameters": object{"password": []string{canary}}}, "must be text")
	s.update("s", object{"password": canary + "-2"}, "succeeded")
	s.hidden(canary)

	equal(t, s.get("/stacks/s/outputs/password").at("value"), canary+"-2")
	contains(t, s.cli("get", "state", "s"), canary)
	var audited string
	if err := s.database().QueryRow(t.Context(), `SELECT string_agg(actor || ' ' || action, ', ') FROM audit`).Scan(&audited); err != nil {
		t.Fatal(err)
	}
	contains(t, audited, "admin reveal output password", "admin read state", "admin order UpdateStack", "admin store")
	s.replies.Reset()
	s.destroy("s")
	s.hidden(canary)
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
	s := newServer(t, "--offline")
	s.databaseURL, s.env = pgtest.URL(t), []string{"AWS_SECRET_ACCESS_KEY=the-workers-own"}
	s.launch()
	arguments := filepath.Join(t.TempDir(), "arguments")
	s.clientEnv["SECRET"] = canary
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
	s.apply(definitions)
	s.publish("nosy", write(t, "main.tf", nosyTemplate))
	equal(t, s.get("/catalog-items/nosy/form").at("properties"), "{}")
	s.expect(422, "POST /orders", object{"item": "nosy", "stack": "n", "parameters": object{"region": "south"}}, "filled from the account")

	log := s.orderLog(s.order("nosy", "n", nil, "succeeded"))
	contains(t, log, "variable (sensitive) in north", "TOY_KEY=(sensitive)", "TOY_ACCOUNT=007", "CHECKPOINT_DISABLE=1")
	for _, own := range []string{"the-workers-own", "CMPD_", token} {
		if strings.Contains(log, own) {
			t.Errorf("the engine's environment has %s", own)
		}
	}
	equal(t, s.stack("n").at("outputs"), fmt.Sprintf(`{"careless":"key=(sensitive)","digest":"%x"}`, md5.Sum([]byte(canary))))
	seen := string(must(os.ReadFile(arguments)))
	if contains(t, seen, "-var-file="); strings.Contains(seen, canary) {
		t.Error("the credential is in a process's arguments")
	}

	// A block may hand on a field of the credential itself.
	s.operation("UpdateStack", step("deploy", object{
		"ProviderParameters": object{"variables": object{"key": "${CloudCredential.key}!", "region": "${parameter.Location}"}},
	}, nil))
	s.update("n", nil, "succeeded")
	equal(t, s.stack("n").at("outputs.digest"), fmt.Sprintf("%x", md5.Sum([]byte(canary+"!"))))

	// What reads back can be applied again, and keeps the secret.
	contains(t, s.apply(s.cli("get", "credential", "c")), "Credential c unchanged")
	s.clientEnv["SECRET"] = rotated
	contains(t, s.cli("apply", "--dry-run", "-f", write(t, "defs.yaml", definitions)), "a secret changes")
	s.apply(definitions)
	s.get("/credentials/c/versions")
	s.destroy("n")
	s.hidden("canary-77ab01", rotated)
}
