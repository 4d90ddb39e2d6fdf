package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
	. "cmpd/internal/server/servertest"
)

func TestARunOnAnSSHHostOutlastsItsConnectionAndItsServer(t *testing.T) {
	s := StartProcess(t, "--agent-timeout", "5s")
	host := startHost(t)
	publishGated(s, "gated")
	runOnHost(s, s.Get("/catalog-items/gated").Text("config_provider"), host)
	Contains(t, s.CLI("credential", "test", "host-key"), "passed     host "+host.URL(), "it has terraform 1.")

	order, dir := atGate(s, "gated", "a")
	Equal(t, []bool{Exists(workFolder(s, order)), Exists(filepath.Join(host.DataDir(), "work", order.Text("stack_id")))},
		"[false,true]")
	host.Drop()
	_ = s.Signal(syscall.SIGKILL)
	Rewrite(t, dir, "go", "")
	Eventually(t, "the run has gone on", func() bool { return Exists(filepath.Join(dir, "second")) })
	s.Launch()
	s.AwaitLog(order, "terraform_data.last[0]: (local-exec): Executing")
	host.Drop()
	Rewrite(t, dir, "end", "")
	s.Await(order, "succeeded")
	Equal(t, s.CIs("stack=a", "address"), gatedInFull)
	log := s.OrderLog(order)
	Equal(t, []int{strings.Count(log, ": Creating..."), strings.Count(log, ": Creation complete"), strings.Count(log, "The engine ran for")},
		"[4,4,1]")

	order, _ = atGate(s, "gated", "b")
	s.CLI("cancel", order.Text("id"))
	s.Await(order, "cancelled")
	Contains(t, fmt.Sprint(inState(s, "b")), "terraform_data.first")

	order, dir = atGate(s, "gated", "c")
	host.Cut()
	Contains(t, s.Await(order, "interrupted").Text("error"), "has been away for 5s")
	Rewrite(t, dir, "go", "", "end", "")
	Eventually(t, "the run has ended", func() bool { return len(fsutil.Glob(host.DataDir(), "runs/*.result")) == 1 })
	host.Mend()
	Eventually(t, "its state is in", func() bool {
		s.SQL("UPDATE runs SET ask_at = now()")
		return strings.Contains(s.OrderLog(order), "all that it has brought is stored")
	})
	Equal(t, s.CIs("stack=c", "address"), gatedInFull)
	Equal(t, string(Must(os.ReadFile(filepath.Join(dir, "second")))), "made\n")
	Equal(t, fsutil.Glob(host.DataDir(), "[rw]*/*"), "null")

	// A host that can't be signed in to holds up no stack.
	storeHostKey(s, host.PrivateKey, knownhosts.Line([]string{host.Address}, startHost(t).Keys[0]))
	said, _, code := s.Run("", "credential", "test", "host-key")
	Contains(t, fmt.Sprint(said, "exit ", code), "failed     host", "ssh-keyscan -p", "exit 1")
	Contains(t, s.Update("a", nil, "failed").Text("error"), "the host "+host.Address+": its host key", "so nothing was sent")
	storeHostKey(s, host.PrivateKey, host.KnownHosts())
	s.Destroy("a")
	s.Hidden(strings.Split(host.PrivateKey, "\n")[3])
}

func TestAnSSHHostSandboxesItsRunsAndKeepsNoSecret(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	repositories := serveGitOverHTTPS(t, parent)
	trust := trusting(t, repositories.Server)
	s, host := NewProcess(t), startHost(t, trust)
	s.Args, s.Env = []string{"--offline", "--sandbox", "strict"}, []string{trust} // it has no --engine-dir
	s.StartSeeded()
	NewRepo(t, parent, "private", "main.tf", says("from the module"))
	NewRepo(t, parent, "top", "main.tf", fmt.Sprintf(`
variable "password" { sensitive = true }
module "git" { source = "git::%s/private" }
resource "terraform_data" "thing" {
  input = var.password
  provisioner "local-exec" { command = "! cat %s/runs/*.json" }
}
output "says" { value = module.git.says }`, repositories.URL, host.DataDir()))
	storeHostKey(s, host.PrivateKey, host.KnownHosts())
	s.Apply(jsonval.Text([]Object{
		{"kind": "Credential", "name": "git", "type": "git", "fields": Object{"token": gitToken}},
		{
			"kind": "ConfigProvider", "name": "bastion", "source": repositories.URL + "/top",
			"url": host.URL(), "credential": "host-key", "source_credential": "git",
		},
		{"kind": "CatalogItem", "name": "top", "config_provider": "bastion", "template": "."},
	}))
	const password = "canary-8d1e-password"
	Contains(t, s.OrderLog(s.Order("top", "one", Object{"password": password}, "succeeded")), "The engine runs on "+host.URL())
	Equal(t, s.Stack("one").At("outputs.says"), "from the module")
	preview := s.Preview("one", Object{"password": password + "-2"})
	s.Operate("one", Object{"from_preview": preview.Text("id")}, "succeeded")
	for _, secret := range []string{gitToken, password, strings.Split(host.PrivateKey, "\n")[3]} {
		Equal(t, host.FilesWith(secret), "null")
		s.Hidden(secret)
	}
}
