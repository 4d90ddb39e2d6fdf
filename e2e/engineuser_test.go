package e2e

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
)

// engineUser is on every Linux, and is not whom the private PostgreSQL runs as.
const engineUser = "daemon"

// letPass opens the test's own folder, and not those in it, to other users.
func letPass(t *testing.T, s *server) {
	for _, dir := range []string{s.dir, filepath.Dir(s.dir)} {
		if err := os.Chmod(dir, 0o711); err != nil {
			t.Fatal(err)
		}
	}
}

// reachable gives a copy of a tool's folder that any user can read, wherever the checkout is.
func reachable(t *testing.T, path string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(tool(t, path))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// confined gives a server with an engine user, not yet started. Where the tests are not root, it sees that refused, and gives nil.
func confined(t *testing.T) *server {
	t.Parallel()
	s := newServer(t)
	s.args = []string{"--offline", "--engine-user", engineUser}
	if os.Geteuid() != 0 {
		s.databaseURL = pgtest.URL(t)
		equal(t, s.tryLaunch(), "false")
		contains(t, s.log(), "cmpd is not running as root")
		return nil
	}
	s.args = append(s.args, "--engine-dir", reachable(t, "terraform-1.5/bin"))
	letPass(t, s)
	return s
}

const pryingTemplate = `
variable "data" {}
variable "pid" {}
data "external" "me" { program = ["sh", "-c", "printf '{\"uid\": \"%s\"}' $(id -u)"] }
resource "terraform_data" "look" {
  provisioner "local-exec" {
    environment = { DATA = var.data, PID = var.pid }
    command     = <<-END
      try() { what=$1; shift; if "$@" >/dev/null 2>&1; then echo "$what is open"; else echo "$what is closed"; fi; }
      try "its folder" touch mine "$HOME/mine"
      try "the key" cat "$DATA/secret.key"
      try "a stray file" cat "$DATA/stray"
      try "the socket" test -w "$DATA/postgres/.s.PGSQL.5432"
      try "the environment" cat "/proc/$PID/environ"
      try "the data folder" ls "$DATA"
      try "the work folders" ls "$DATA/work"
      try "the prepared folders" ls "$DATA/prepared"
      try "the store" touch "$DATA/providers/mine"
      try "the supervisor's file" ln -sf "$DATA/stray" ../whole.tfstate
    END
  }
}
output "uid" { value = data.external.me.result.uid }`

// linkingTemplate puts a link to a file of cmpd's in the place of its state, and then keeps the engine from mending that.
const linkingTemplate = `
variable "data" {}
resource "terraform_data" "link" {
  provisioner "local-exec" {
    command = "for f in ../state/terraform.tfstate errored.tfstate; do ln -sf '${var.data}/stray' $f; done; sleep 1; kill -9 $PPID"
  }
}`

func TestEnginesOfAnotherUserReachNothingOfCmpds(t *testing.T) {
	s := confined(t)
	if s == nil {
		return
	}
	const stray = `{"version": 4, "serial": 9, "lineage": "x", "outputs": {"stolen": {"value": "canary-stray", "type": "string"}}, "resources": []}`
	rewrite(t, s.dataDir(), "stray", stray)
	s.args = append(s.args, "--provider-dir", reachable(t, "providers/plugins"))
	s.launch()
	s.seed()
	for _, name := range []string{"secret.key", "postgres/.s.PGSQL.5432"} {
		equal(t, exists(filepath.Join(s.dataDir(), name)), "true")
	}
	s.publish("nosy", write(t, "main.tf", pryingTemplate), "workspace: blue")
	request := object{"item": "nosy", "stack": "nosy", "preview": true, "parameters": object{"data": s.dataDir(), "pid": s.cmd.Process.Pid}}
	preview := s.await(s.expect(202, "POST /orders", request).value, "succeeded")
	equal(t, preview.at("changes.0.action"), "create")
	delete(request, "preview")
	log := s.orderLog(s.await(s.expect(202, "POST /orders", request).value, "succeeded"))
	contains(t, log, ": its folder is open")
	for _, what := range []string{
		"the key", "a stray file", "the socket", "the environment", "the data folder", "the work folders", "the prepared folders", "the store", "the supervisor's file",
	} {
		contains(t, log, what+" is closed")
	}
	equal(t, s.stack("nosy").at("outputs.uid"), must(user.Lookup(engineUser)).Uid)

	s.item("text")
	s.order("text", "t", object{"text": "one"}, "succeeded")
	preview = s.operate("t", object{"operation": "UpdateStack", "preview": true, "parameters": object{"text": "two"}}, "succeeded")
	contains(t, s.orderLog(s.operate("t", object{"operation": "UpdateStack", "from_preview": preview.text("id")}, "succeeded")), "Taking the saved plan.")
	equal(t, s.stack("t").at("outputs.text"), "two")

	s.publish("linking", write(t, "main.tf", linkingTemplate))
	linked := s.order("linking", "linking", object{"data": s.dataDir()}, "failed")
	if seen := s.send("GET /stacks/"+linked.text("stack_id")+"/state", nil).body + s.orderLog(linked); strings.Contains(seen, "canary-stray") {
		t.Errorf("cmpd followed the link: %s", seen)
	}
	equal(t, string(must(os.ReadFile(filepath.Join(s.dataDir(), "stray")))), stray)
}

func TestEnginesOfAnotherUserStopOnCancelAndSurviveKill9(t *testing.T) {
	s := confined(t)
	if s == nil {
		return
	}
	s.databaseURL = pgtest.URL(t)
	s.launch()
	s.seed()
	s.item("slow")
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	sleeping := func(stack string) value {
		order := s.place("slow", stack, object{"dir": dir})
		s.awaitLog(order, "terraform_data.slow: (local-exec): Executing")
		return order
	}
	order := sleeping("cancelled")
	s.cli("cancel", order.text("id"))
	s.await(order, "cancelled")
	equal(t, len(s.cis("stack=cancelled", "id")), "4")
	s.nothingSleeps()

	order = sleeping("killed")
	_ = s.signal(syscall.SIGKILL)
	s.launch()
	s.await(order, "interrupted")
	s.nothingSleeps()
	contains(t, strings.Join(s.cis("stack=killed", "address"), " "), "quick[0]", "quick[1]", "quick[2]")
	rewrite(t, dir, "go", "")
	s.retry(order, "succeeded")
	s.destroy("killed")
}

func TestEnginesOfAnotherUserFetchPrivateModules(t *testing.T) {
	s := confined(t)
	if s == nil {
		return
	}
	parent := t.TempDir()
	host := serveGitOverHTTPS(t, parent)
	s.databaseURL = pgtest.URL(t)
	s.args = append(s.args, "--engine-dir", reachable(t, "tofu/bin"), "--provider-dir", reachable(t, "providers/plugins"))
	s.launch()
	newRepo(t, parent, "private", "main.tf", "data \"external\" \"x\" { program = [\"echo\", \"{}\"] }\n"+says("private"))
	newRepo(t, parent, "top", "main.tf", `module "m" { source = "git::`+host.URL+"/private\" }\noutput \"says\" { value = module.m.says }")
	s.expect(201, "PUT /credentials/git", object{"type": "git", "fields": object{"token": gitToken, "ca_certificate": certificate(host.Server)}})
	s.cli("publish", host.URL+"/top", "--credential", "git")
	s.expect(200, "PUT /catalog-items/top", object{"config_provider": "top", "template": ".", "engine": "tofu"})
	equal(t, s.said("top", "top"), "private")
}

func TestEnginesGetNoUserThatCannotWork(t *testing.T) {
	s := confined(t)
	if s == nil {
		return
	}
	s.databaseURL = pgtest.URL(t)
	refused := func(name, want string) {
		t.Helper()
		s.args = []string{"--engine-user", name}
		equal(t, s.tryLaunch(), "false")
		contains(t, s.log(), fmt.Sprintf("--engine-user %s: %s", name, want))
	}
	refused("no-such-user", "this machine has no such user")
	refused("root", "that user is root")
	for mode, want := range map[os.FileMode]string{0o700: "that user can't reach " + s.dataDir(), 0o777: "that user can change " + s.dir} {
		if err := os.Chmod(s.dir, mode); err != nil {
			t.Fatal(err)
		}
		refused(engineUser, want)
	}
}
