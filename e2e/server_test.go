package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/platform/process"
	"cmpd/internal/platform/seal"
)

// sleeping places an order of the slow template, and returns once its quick resources are made.
func (s *server) sleeping() (order value, dir string) {
	dir = s.t.TempDir()
	order = s.place("slow", "s", object{"dir": dir})
	s.awaitLog(order, "terraform_data.slow: (local-exec): Executing")
	return order, dir
}

func (s *server) nothingSleeps() {
	s.t.Helper()
	if pids := process.In(s.dir, func(p process.Info) bool { return p.Name != "postgres" }); len(pids) > 0 {
		s.t.Errorf("processes are left: %v", pids)
	}
}

func killedInMidApply(t *testing.T, s *server, item ...string) {
	s.launch()
	s.seed()
	s.item("slow", item...)
	order, dir := s.sleeping()
	_ = s.signal(syscall.SIGKILL)
	s.launch()
	s.nothingSleeps()
	contains(t, s.await(order, "interrupted").text("error"), "its worker died")
	equal(t, s.stack("s").at("status"), "error")
	contains(t, strings.Join(s.cis("stack=s", "address"), " "), "quick[0]", "quick[1]", "quick[2]")

	rewrite(t, dir, "go", "")
	s.retry(order, "succeeded")
	equal(t, len(s.cis("stack=s", "id")), "4")
	for _, name := range []string{"0", "1", "2"} {
		equal(t, string(must(os.ReadFile(filepath.Join(dir, name)))), "made\n")
	}
	s.stop()
	equal(t, len(s.leftRunning()), "0")
}

func TestThePrivateDatabaseAndAnOrderSurviveKill9(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--offline")
	// Longer than a socket's path may be.
	s.dir = filepath.Join(s.dir, strings.Repeat("long folder ", 10))
	rewrite(t, s.dir, "log", "")
	killedInMidApply(t, s)
}

func TestCancelStopsTheEngineGently(t *testing.T) {
	s := start(t)
	s.item("slow")
	order, _ := s.sleeping()
	s.cli("cancel", order.text("id"))
	equal(t, s.await(order, "cancelled").at("steps.0.status"), "cancelled")
	equal(t, s.cis("stack=s", "attributes.tainted"), `["","","","true"]`)
	s.nothingSleeps()
	s.destroy("s")

	order = s.place("slow", "at-once", object{"dir": t.TempDir()})
	s.expect(202, "POST /orders/"+order.text("id")+"/cancel", nil)
	s.await(order, "cancelled")
	s.nothingSleeps()
}

func TestAStoppingServerSavesWhatRuns(t *testing.T) {
	s := start(t, "--stop-grace", "100ms", "--workers", "1")
	s.item("slow")
	s.item("text")
	order, _ := s.sleeping()
	waiting := s.place("text", "t", nil)
	equal(t, s.get("/orders/"+waiting.text("id")+"?wait=300ms").at("status"), "queued")
	s.stop()
	s.nothingSleeps()
	s.launch()
	contains(t, s.await(order, "interrupted").text("error"), "the server was stopped")
	equal(t, len(s.cis("stack=s", "id")), "4")
	s.await(waiting, "succeeded")
}

func TestAnotherServerEndsTheOrderOfOneThatDied(t *testing.T) {
	s := start(t)
	s.item("slow")
	order, _ := s.sleeping()
	eventually(t, "the state is saved", func() bool { return s.send("GET /stacks/s/state", nil).status == 200 })
	_ = s.signal(syscall.SIGKILL)

	other := newServer(t, "--offline")
	other.databaseURL = s.databaseURL
	other.env = []string{"CMPD_SECRET_KEY=" + string(must(os.ReadFile(filepath.Join(s.dataDir(), "secret.key"))))}
	other.launch()
	other.await(order, "interrupted")
	s.nothingSleeps()

	// The first one's disk has the engine's last word, which it stores when it is back.
	s.launch()
	equal(t, len(other.cis("stack=s", "id")), "4")
}

func TestAServerRefusesToStartOnWhatItWouldDamage(t *testing.T) {
	s := start(t)
	refuses := func(s *server, cause string) {
		t.Helper()
		if s.tryLaunch() {
			t.Fatalf("it started, and should have said %q", cause)
		}
		contains(t, s.log(), cause)
	}
	twin := newServer(t, "--data-dir", s.dataDir())
	refuses(twin, "another cmpd is using the data folder")
	other := newServer(t)
	other.databaseURL = s.databaseURL
	refuses(other, "its key is missing")
	other.env = []string{"CMPD_SECRET_KEY=" + seal.GenerateKey()}
	refuses(other, "not the one that the database was encrypted with")
	other.env = []string{"CMPD_SECRET_KEY=short"}
	refuses(other, "32 bytes in base64")
	other.env = []string{"CMPD_WORKERS=many"}
	refuses(other, "CMPD_WORKERS")
	other.env = []string{"CMPD_PROVIDER_DIR=/nowhere"}
	refuses(other, "--provider-dir /nowhere is not a folder")
}

func TestOfflineSaysWhatIsMissing(t *testing.T) {
	s := start(t)
	s.publish("provider", write(t, "main.tf", `resource "random_id" "x" { byte_length = 4 }`))
	contains(t, s.order("provider", "p", nil, "failed").text("error"), "hashicorp/random", "--provider-dir")
	s.publish("module", write(t, "main.tf", `module "vpc" { source = "example/vpc/aws" }`))
	contains(t, s.order("module", "m", nil, "failed").text("error"), "example/vpc/aws", "--offline")
}
