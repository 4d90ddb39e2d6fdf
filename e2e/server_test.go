package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

// sleeping places an order of the slow template, and returns once its quick resources are made.
func sleeping(s *Server) (order Value, dir string) {
	dir = s.T.TempDir()
	order = s.Place("slow", "s", Object{"dir": dir})
	s.AwaitLog(order, "terraform_data.slow: (local-exec): Executing")
	return order, dir
}

func nothingSleeps(s *Server) {
	s.T.Helper()
	if pids := process.In(s.Dir, func(p process.Info) bool { return p.Name != "postgres" }); len(pids) > 0 {
		s.T.Errorf("processes are left: %v", pids)
	}
}

func killedInMidApply(t *testing.T, s *Server, item ...string) {
	s.Launch()
	s.Seed()
	s.Item("slow", item...)
	order, dir := sleeping(s)
	_ = s.Signal(syscall.SIGKILL)
	s.Launch()
	nothingSleeps(s)
	Contains(t, s.Await(order, "interrupted").Text("error"), "its worker died")
	Equal(t, s.Stack("s").At("status"), "error")
	Contains(t, strings.Join(s.CIs("stack=s", "address"), " "), "quick[0]", "quick[1]", "quick[2]")

	Rewrite(t, dir, "go", "")
	s.Retry(order, "succeeded")
	Equal(t, len(s.CIs("stack=s", "id")), "4")
	for _, name := range []string{"0", "1", "2"} {
		Equal(t, string(Must(os.ReadFile(filepath.Join(dir, name)))), "made\n")
	}
	s.Stop()
	Equal(t, len(leftRunning(s)), "0")
}

func TestThePrivateDatabaseAndAnOrderSurviveKill9(t *testing.T) {
	t.Parallel()
	s := NewProcess(t, "--offline")
	// Longer than a socket's path may be.
	s.Dir = filepath.Join(s.Dir, strings.Repeat("long folder ", 10))
	Rewrite(t, s.Dir, "log", "")
	killedInMidApply(t, s)
}

func TestCancelStopsTheEngineGently(t *testing.T) {
	s := startWatched(t)
	s.Item("slow")
	order, _ := sleeping(s)
	s.CLI("cancel", order.Text("id"))
	Equal(t, s.Await(order, "cancelled").At("steps.0.status"), "cancelled")
	Equal(t, s.CIs("stack=s", "attributes.tainted"), `["","","","true"]`)
	nothingSleeps(s)
	s.Destroy("s")

	order = s.Place("slow", "at-once", Object{"dir": t.TempDir()})
	s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
	s.Await(order, "cancelled")
	nothingSleeps(s)
}

func TestAStoppingServerSavesWhatRuns(t *testing.T) {
	s := StartProcess(t, "--stop-grace", "100ms", "--workers", "1")
	s.Item("slow")
	s.Item("text")
	order, _ := sleeping(s)
	waiting := s.Place("text", "t", nil)
	Equal(t, s.Get("/orders/"+waiting.Text("id")+"?wait=300ms").At("status"), "queued")
	s.Stop()
	nothingSleeps(s)
	s.Launch()
	Contains(t, s.Await(order, "interrupted").Text("error"), "the server was stopped")
	Equal(t, len(s.CIs("stack=s", "id")), "4")
	s.Await(waiting, "succeeded")
}

func TestAnotherServerEndsTheOrderOfOneThatDied(t *testing.T) {
	s := StartProcess(t)
	s.Item("slow")
	order, _ := sleeping(s)
	Eventually(t, "the state is saved", func() bool { return s.Send("GET /stacks/s/state", nil).Status == 200 })
	_ = s.Signal(syscall.SIGKILL)

	other := NewProcess(t, "--offline")
	other.DatabaseURL = s.DatabaseURL
	other.Env = []string{"CMPD_SECRET_KEY=" + string(Must(os.ReadFile(filepath.Join(s.DataDir(), "secret.key"))))}
	other.Launch()
	other.Await(order, "interrupted")
	nothingSleeps(s)

	// The first one's disk has the engine's last word, which it stores when it is back.
	s.Launch()
	Equal(t, len(other.CIs("stack=s", "id")), "4")
}

func TestOfflineSaysWhatIsMissing(t *testing.T) {
	s := StartProcess(t)
	s.Publish("provider", Write(t, "main.tf", `resource "random_id" "x" { byte_length = 4 }`))
	Contains(t, s.Order("provider", "p", nil, "failed").Text("error"), "hashicorp/random", "--provider-dir")
	s.Publish("module", Write(t, "main.tf", `module "vpc" { source = "example/vpc/aws" }`))
	Contains(t, s.Order("module", "m", nil, "failed").Text("error"), "example/vpc/aws", "--offline")
}
