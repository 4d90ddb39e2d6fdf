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
	. "cmpd/internal/server/servertest"
)

// engineUser is on every Linux, and is not whom the private PostgreSQL runs as.
const engineUser = "daemon"

// letPass opens the test's own folder, and not those in it, to other users.
func letPass(t *testing.T, s *Server) {
	for _, dir := range []string{s.Dir, filepath.Dir(s.Dir)} {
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

// confined gives a server with an engine user, not yet started. Where the tests are not root, it sees that refused,
// and gives nil.
func confined(t *testing.T) *Server {
	t.Parallel()
	s := NewProcess(t)
	s.Args = []string{"--offline", "--engine-user", engineUser}
	if os.Geteuid() != 0 {
		s.DatabaseURL = pgtest.URL(t)
		Equal(t, s.TryLaunch(), "false")
		Contains(t, s.Log(), "cmpd is not running as root")
		return nil
	}
	s.Args = append(s.Args, "--engine-dir", reachable(t, "terraform-1.5/bin"))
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

// linkingTemplate puts a link to a file of cmpd's in the place of its state, and then keeps the engine from mending
// that.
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
	Rewrite(t, s.DataDir(), "stray", stray)
	s.Args = append(s.Args, "--provider-dir", reachable(t, "providers/plugins"))
	s.Launch()
	s.Seed()
	for _, name := range []string{"secret.key", "postgres/.s.PGSQL.5432"} {
		Equal(t, Exists(filepath.Join(s.DataDir(), name)), "true")
	}
	s.Publish("nosy", Write(t, "main.tf", pryingTemplate), "workspace: blue")
	request := Object{"item": "nosy", "stack": "nosy", "preview": true,
		"parameters": Object{"data": s.DataDir(), "pid": s.Cmd.Process.Pid}}
	preview := s.Await(s.Expect(202, "POST /orders", request).Value, "succeeded")
	Equal(t, preview.At("changes.0.action"), "create")
	delete(request, "preview")
	log := s.OrderLog(s.Await(s.Expect(202, "POST /orders", request).Value, "succeeded"))
	Contains(t, log, ": its folder is open")
	for _, what := range []string{
		"the key", "a stray file", "the socket", "the environment", "the data folder", "the work folders",
		"the prepared folders", "the store", "the supervisor's file",
	} {
		Contains(t, log, what+" is closed")
	}
	Equal(t, s.Stack("nosy").At("outputs.uid"), Must(user.Lookup(engineUser)).Uid)

	s.Item("text")
	s.Order("text", "t", Object{"text": "one"}, "succeeded")
	preview = s.Operate("t", Object{"operation": "UpdateStack", "preview": true, "parameters": Object{"text": "two"}},
		"succeeded")
	Contains(t, s.OrderLog(s.Operate("t", Object{"operation": "UpdateStack", "from_preview": preview.Text("id")},
		"succeeded")), "Taking the saved plan.")
	Equal(t, s.Stack("t").At("outputs.text"), "two")

	s.Publish("linking", Write(t, "main.tf", linkingTemplate))
	linked := s.Order("linking", "linking", Object{"data": s.DataDir()}, "failed")
	if seen := s.Send("GET /stacks/"+linked.Text("stack_id")+"/state", nil).Body +
		s.OrderLog(linked); strings.Contains(seen, "canary-stray") {
		t.Errorf("cmpd followed the link: %s", seen)
	}
	Equal(t, string(Must(os.ReadFile(filepath.Join(s.DataDir(), "stray")))), stray)
}

func TestEnginesOfAnotherUserStopOnCancelAndSurviveKill9(t *testing.T) {
	s := confined(t)
	if s == nil {
		return
	}
	s.DatabaseURL = pgtest.URL(t)
	s.Launch()
	s.Seed()
	s.Item("slow")
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	sleeping := func(stack string) Value {
		order := s.Place("slow", stack, Object{"dir": dir})
		s.AwaitLog(order, "terraform_data.slow: (local-exec): Executing")
		return order
	}
	order := sleeping("cancelled")
	s.CLI("cancel", order.Text("id"))
	s.Await(order, "cancelled")
	Equal(t, len(s.CIs("stack=cancelled", "id")), "4")
	nothingSleeps(s)

	order = sleeping("killed")
	_ = s.Signal(syscall.SIGKILL)
	s.Launch()
	s.Await(order, "interrupted")
	nothingSleeps(s)
	Contains(t, strings.Join(s.CIs("stack=killed", "address"), " "), "quick[0]", "quick[1]", "quick[2]")
	Rewrite(t, dir, "go", "")
	s.Retry(order, "succeeded")
	s.Destroy("killed")
}

func TestEnginesOfAnotherUserFetchPrivateModules(t *testing.T) {
	s := confined(t)
	if s == nil {
		return
	}
	parent := t.TempDir()
	host := serveGitOverHTTPS(t, parent)
	s.DatabaseURL = pgtest.URL(t)
	s.Args = append(s.Args, "--engine-dir", reachable(t, "tofu/bin"), "--provider-dir",
		reachable(t, "providers/plugins"))
	s.Launch()
	NewRepo(t, parent, "private", "main.tf", "data \"external\" \"x\" { program = [\"echo\", \"{}\"] }\n"+
		says("private"))
	NewRepo(t, parent, "top", "main.tf", `module "m" { source = "git::`+host.URL+
		"/private\" }\noutput \"says\" { value = module.m.says }")
	s.Expect(201, "PUT /credentials/git",
		Object{"type": "git", "fields": Object{"token": gitToken, "ca_certificate": Certificate(host.Server)}})
	s.CLI("publish", host.URL+"/top", "--credential", "git")
	s.Expect(200, "PUT /catalog-items/top", Object{"config_provider": "top", "template": ".", "engine": "tofu"})
	Equal(t, s.Said("top", "top"), "private")
}

func TestEnginesGetNoUserThatCannotWork(t *testing.T) {
	s := confined(t)
	if s == nil {
		return
	}
	s.DatabaseURL = pgtest.URL(t)
	refused := func(name, want string) {
		t.Helper()
		s.Args = []string{"--engine-user", name}
		Equal(t, s.TryLaunch(), "false")
		Contains(t, s.Log(), fmt.Sprintf("--engine-user %s: %s", name, want))
	}
	refused("no-such-user", "this machine has no such user")
	refused("root", "that user is root")
	for mode, want := range map[os.FileMode]string{0o700: "that user can't reach " + s.DataDir(),
		0o777: "that user can change " + s.Dir} {
		if err := os.Chmod(s.Dir, mode); err != nil {
			t.Fatal(err)
		}
		refused(engineUser, want)
	}
}
