package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// fingerprint changes with any name, mode, time or byte in a folder.
func fingerprint(t *testing.T, dir string) string {
	t.Helper()
	sum := sha256.New()
	NoErrors(t, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		info := Must(entry.Info())
		data, _ := os.ReadFile(file) // a folder has none
		fmt.Fprintln(sum, file, info.Mode(), info.ModTime(), string(data))
		return err
	}))
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// stateWith gives that of a module with one terraform_data, whose input is also its output.
func stateWith(id, input string, serial int) string {
	text := Object{"value": input, "type": "string"}
	return jsonval.Text(Object{
		"version": 4, "terraform_version": "1.9.0", "serial": serial, "lineage": "lineage-" + id,
		"outputs": Object{"out": text},
		"resources": []Object{{
			"mode": "managed", "type": "terraform_data", "name": "it",
			"provider":  `provider["terraform.io/builtin/terraform"]`,
			"instances": []Object{{"attributes": Object{"id": id, "input": text, "output": text, "triggers_replace": nil}}},
		}},
	})
}

func moduleWith(input string) string {
	return "\nresource \"terraform_data\" \"it\" { input = " + input + " }\noutput \"out\" { value = " + input + " }\n"
}

// migrate runs the command, which must exit with the code. It gives each row by its stack, or else its folder.
func migrate(s *Server, code int, args ...string) map[string]Value {
	s.T.Helper()
	out, said, got := s.Run("", append([]string{"migrate", "-o", "json"}, args...)...)
	if got != code {
		s.T.Fatalf("cmpd migrate exited %d, want %d:\n%s%s", got, code, out, said)
	}
	rows := map[string]Value{}
	for _, row := range ValueOf(Must(jsonval.Decode([]byte(out)))).List("items") {
		name := row.Text("stack")
		if name == "" {
			name = row.Text("folder")
		}
		rows[name] = row
	}
	return rows
}

func standing(rows map[string]Value) string {
	var all []string
	for name, row := range rows {
		all = append(all, name+": "+row.Text("action")+", "+row.Text("status"))
	}
	slices.Sort(all)
	return strings.Join(all, "\n")
}

// readOnly passes requests on, and fails the test for one that could write or lock.
func readOnly(t *testing.T, backend http.Handler) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			t.Errorf("the old backend got %s %s", r.Method, r.URL)
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestARepositoryMovesInAndIsLeftAsItWas(t *testing.T) {
	s := StartProcess(t)
	var netSerial atomic.Int32
	old := readOnly(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/net" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, stateWith("net", "10.0", 3+int(netSerial.Load())))
	}))
	const onHTTP = "terraform {\n  backend \"http\" {}\n}\n"
	repo := NewRepo(t, t.TempDir(), "infra", ".gitignore", "*.tfstate\n.terraform\nsecret*\n",
		"modules/name/main.tf", "variable \"of\" {}\noutput \"name\" { value = var.of }",
		"net/main.tf", onHTTP+`variable "cidr" {}`+moduleWith("var.cidr"), "net/terraform.tfvars", `cidr = "10.0"`,
		"net/backend.hcl", fmt.Sprintf("address = %q\nlock_address = %[1]q\npassword = \"canary-backend\"", old+"/net"),
		"net/.terraform/terraform.tfstate", "left by an earlier init",
		"app/main.tf", `
variable "size" {}
variable "password" { sensitive = true }
data "terraform_remote_state" "net" {
  backend = "http"
  config  = { address = "`+old+`/net" }
}
module "name" {
  source = "../modules/name"
  of     = "${var.size} in ${data.terraform_remote_state.net.outputs.out}"
}`+moduleWith("module.name.name"),
		"app/secret.auto.tfvars", `password = "canary-value"`, "app/prod.tfvars", `size = "large"`,
		"app/terraform.tfstate.d/prod/terraform.tfstate", stateWith("app", "large in 10.0", 1),
		"Übung 1/main.tf", `variable "text" {}`+moduleWith("var.text"), "Übung 1/terraform.tfstate", stateWith("u", "old", 1),
		"new/main.tf", strings.Replace(onHTTP, "{}", `{ address = "`+old+`/new" }`, 1),
		"live/terragrunt.hcl", "")
	before, audited := fingerprint(t, repo.Dir), s.AuditLines()

	rows := migrate(s, 1, repo.Dir, "--dry-run")
	Equal(t, standing(rows), `app-prod: import, ready
bung-1: none, failed
live: none, failed
net: import, ready
new: make_item, skipped`)
	Contains(t, rows["live"].Text("error")+rows["bung-1"].Text("error"), "Terragrunt", "set TF_VAR_text")
	Equal(t, rows["app-prod"].At("after"), `["net"]`)
	Equal(t, s.AuditLines(), audited)

	args := []string{repo.Dir, "--account", "local", "--exclude", "live", "--source", repo.URL()}
	Equal(t, migrate(s, 1, args...)["app-prod"].At("status"), "clean")
	s.ClientEnv["TF_VAR_text"] = "new"
	Equal(t, standing(migrate(s, 0, args...)), `app-prod: none, clean
bung-1: import, would_change
net: none, clean
new: none, skipped`)
	Equal(t, s.Get("/orders").Column("items", "stack"), "bung-1 app-prod net")
	Equal(t, s.Get("/stacks/app-prod").At("inputs"), `{"password":"(sensitive)","size":"large"}`)
	Equal(t, s.Get("/stacks/net").At("former_backend"), `{"config":{"address":"`+old+`/net"},"type":"http"}`)
	Equal(t, s.Get("/config-providers/infra").At("ref"), "main")

	netSerial.Add(1)
	Contains(t, migrate(s, 1, args...)["net"].Text("error"), "has moved on since the import, from serial 3 to 4")
	ids := ValueOf(s.CIs("stack=net", "id")).String()
	s.ClientEnv["TF_VAR_text"] = "old"
	s.Apply("{kind: Group, name: web}")
	s.CLI("amend", "net", "--share-outputs-with", "web", "--protected")
	rows = migrate(s, 1, append(args, "--reimport", "--dry-run")...)
	Contains(t, rows["net"].Text("error"), "cmpd amend net --protected=false")
	Equal(t, rows["app-prod"].At("action"), "none")
	s.CLI("amend", "net", "--protected=false")
	Equal(t, standing(migrate(s, 0, append(args, "--reimport")...)), `app-prod: reimport, clean
bung-1: reimport, clean
net: reimport, clean
new: none, skipped`)
	Equal(t, s.CIs("stack=net", "id"), ids)
	Equal(t, s.Stack("net").At("share_outputs_with"), `["web"]`)

	// A consumer that is in before its producer has no link to it.
	s.CLI("abandon", "app-prod", "--yes")
	s.CLI("abandon", "net", "--yes")
	migrate(s, 0, append(args, "--only", "app")...)
	Contains(t, migrate(s, 0, args...)["app-prod"].Text("notes"), "it came in before net, and is not linked")
	Equal(t, migrate(s, 0, append(args, "--reimport")...)["app-prod"].At("action"), "reimport")
	Equal(t, s.Stack("app-prod").Column("depends_on", "stack"), "net")

	s.Destroy("bung-1")
	Equal(t, migrate(s, 0, repo.Dir, "--only", "Ü*")["bung-1"].At("status"), "skipped")
	Equal(t, fingerprint(t, repo.Dir), before)
	Lacks(t, "what cmpd has said or stored", s.Replies.String()+s.Dump(), "canary-value", "canary-backend")
}

func TestNamesThatCollideCyclesAndApprovalsInAMigration(t *testing.T) {
	s := StartProcess(t)
	reading := func(other string) string {
		return "data \"terraform_remote_state\" \"other\" {\n  backend = \"local\"\n  count = 0\n" +
			"  config = { path = \"" + other + "/terraform.tfstate\" }\n}" + moduleWith(`"x"`)
	}
	twin := "terraform {\n  backend \"local\" { path = \"../shared.tfstate\" }\n}"
	dir := Write(t, "a/b/main.tf", reading("../../a-b"), "a/b/terraform.tfstate", stateWith("1", "x", 1),
		"a-b/main.tf", reading("../a/b"), "a-b/terraform.tfstate", stateWith("2", "x", 1),
		"one/main.tf", twin, "two/main.tf", twin, "shared.tfstate", stateWith("3", "x", 1))
	rows := migrate(s, 1, dir, "--dry-run")
	Contains(t, rows["one"].Text("error"), "two has the same state")
	Contains(t, rows["a-b"].Text("notes"), "it is in a cycle")
	Equal(t, len(rows), "4")
	Contains(t, s.CLIFails("migrate", dir, "--dry-run", "--group", "nobody"), `there is no Group "nobody"`)

	approver := s.User("al", "approver", "leads")
	s.Apply("{kind: Policy, name: p, stage: order, action: require_approval, approvers: [leads], operations: [ImportStack]}")
	for range 2 {
		migrate(s, 2, dir, "--only", "a*")
		waiting := s.Get("/orders?status=awaiting_approval").List("items")
		Equal(t, len(waiting), "1")
		approver.Decide(waiting[0], "approve", "succeeded")
	}
	Contains(t, s.CLI("migrate", dir, "--only", "a*"), "2 clean")
	Equal(t, len(s.Get("/orders").List("items")), "2")
}

func TestEnginesOpenTofusEncryptedStateMovesIn(t *testing.T) {
	tofu := tool(t, "tofu/bin")
	s := StartProcess(t, "--engine-dir", tofu)
	dir := Write(t, "main.tf", `
variable "passphrase" { sensitive = true }
locals { phrase = "${var.passphrase}-and-more" }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = local.phrase
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}`+moduleWith(`"x"`))
	s.ClientEnv = map[string]string{"PATH": tofu, "TF_VAR_passphrase": "canary-passphrase"}
	apply := exec.Command(filepath.Join(tofu, "tofu"), "apply", "-auto-approve", "-var", "passphrase=canary-passphrase")
	apply.Dir, apply.Env = dir, []string{"HOME=" + t.TempDir()}
	Contains(t, string(Must(apply.CombinedOutput())), "1 added")
	Contains(t, s.CLI("migrate", dir, "--prefix", "t-"), "1 clean")
	Equal(t, s.Stack("t-"+filepath.Base(dir)).At("engine"), "tofu")
}

// putObject makes a bucket, or an object in one.
func (m *moto) putObject(t *testing.T, path, content string) {
	t.Helper()
	request := Must(http.NewRequest(http.MethodPut, m.direct+"/"+path, strings.NewReader(content)))
	request.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
	reply := Must(http.DefaultClient.Do(request)) //nolint:bodyclose // closed on the next line
	defer reply.Body.Close()
	if body := Must(io.ReadAll(reply.Body)); reply.StatusCode != http.StatusOK {
		t.Fatalf("PUT %s: %s", path, body)
	}
}

func TestPeerFortyRootModulesMoveInFromS3(t *testing.T) {
	s, m := StartProcess(t, "--provider-dir", tool(t, "providers/plugins")), startMoto(t)
	m.putObject(t, "states", "")
	s3 := fmt.Sprintf(`
    bucket = "states"
    region = "us-east-1"
    endpoints = { s3 = %q }
    use_path_style = true
    skip_credentials_validation = true
    skip_requesting_account_id = true
    skip_metadata_api_check = true
`, readOnly(t, httputil.NewSingleHostReverseProxy(Must(url.Parse(m.direct)))))
	files := []string{"modules/join/main.tf", "variable \"parts\" {}\noutput \"all\" { value = join(\"/\", var.parts) }"}
	// Each of the first twelve reads the one twelve further on, or the last. So the producers' names come later.
	name, outputs := func(i int) string { return fmt.Sprintf("s%02d", i) }, map[int]string{}
	producers := map[int]int{12: 39, 13: 39}
	for i := range 12 {
		producers[i] = i + 12
	}
	for i := 39; i >= 0; i-- {
		root, key, parts := "stacks/"+name(i), name(i)+".tfstate", "var.name"
		text := "terraform {\n  backend \"s3\" {" + s3 + "key = \"" + key + "\"\nuse_lockfile = true\n}\n}\nvariable \"name\" {}\n"
		outputs[i] = name(i)
		if producer, reads := producers[i]; reads {
			text += "data \"terraform_remote_state\" \"p\" {\nbackend = \"s3\"\nconfig = {" + s3 +
				"key = \"" + name(producer) + ".tfstate\"\n}\n}\n"
			parts, outputs[i] = parts+", data.terraform_remote_state.p.outputs.out", name(i)+"/"+outputs[producer]
		}
		text += "module \"join\" {\nsource = \"../../modules/join\"\nparts = [" + parts + "]\n}" + moduleWith("module.join.all")
		values, state := "terraform.tfvars", stateWith(name(i), outputs[i], 7)
		switch i {
		case 30:
			values, key = "blue.tfvars", "env:/blue/"+key
		case 31:
			state = stateWith(name(i), "changed by hand", 7)
		case 32:
			state = "damaged"
		case 33: // as Terraform 1.5 wrote it, with no mark on the secret
			text += "resource \"random_password\" \"p\" { length = 15 }\n"
			state = strings.Replace(state, `"resources":[`, `"resources":[{"mode":"managed","type":"random_password","name":"p",
"provider":"provider[\"registry.terraform.io/hashicorp/random\"]","instances":[{"schema_version":3,"attributes":{"id":"none",
"length":15,"lower":true,"upper":true,"number":true,"numeric":true,"special":true,"min_lower":0,"min_upper":0,
"min_numeric":0,"min_special":0,"bcrypt_hash":"a hash","result":"canary-unmarked"}}]},`, 1)
		}
		m.putObject(t, "states/"+key, state)
		files = append(files, root+"/main.tf", text, root+"/"+values, `name = "`+name(i)+`"`)
	}
	repo := NewRepo(t, t.TempDir(), "infra", files...)
	before := fingerprint(t, repo.Dir)
	// Only the user has keys for the bucket, so a plan that read an old state there would fail.
	s.ClientEnv = map[string]string{
		"AWS_ACCESS_KEY_ID": "USERKEY", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
	}
	began := time.Now()
	rows := migrate(s, 1, repo.Dir+"/stacks", "--account", "local")
	t.Logf("40 root modules took %s", time.Since(began).Round(time.Second))
	if got := standing(rows); strings.Count(got, "import, clean") != 38 {
		t.Fatalf("got:\n%s\n%v", got, rows)
	}
	Equal(t, []string{rows["s31"].Text("changes"), rows["s32"].Text("status"), rows["s30-blue"].Text("status")},
		`["1 to update","failed","clean"]`)
	for consumer, producer := range producers {
		Equal(t, s.Stack(name(consumer)).Column("depends_on", "stack"), name(producer))
	}

	m.putObject(t, "states/s32.tfstate", stateWith("s32", "s32", 7))
	Equal(t, standing(migrate(s, 0, repo.Dir+"/stacks", "--only", "s3[02]")), "s30-blue: none, clean\ns32: import, clean")
	Equal(t, len(s.Get("/orders?operation=ImportStack&limit=100").List("items")), "40")
	Equal(t, len(s.Get("/orders?limit=100").List("items")), "40")
	Equal(t, fingerprint(t, repo.Dir), before)

	s.Update("s39", Object{"name": "renamed"}, "succeeded")
	s.Update("s12", nil, "succeeded")
	Equal(t, s.Stack("s12").At("outputs.out"), "s12/renamed")
	Lacks(t, "what cmpd has stored", s.Dump(), "canary-unmarked")
}
