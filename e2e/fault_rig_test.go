package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/driver/terraform"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

// rig is an API server that runs no orders, and workers on the same database.
type rig struct {
	*Server
	workers []*Server
	// database is nil unless the rig has a PostgreSQL to itself.
	database *pgtest.Server
}

// newRig makes a rig that is not yet started. The arguments are the workers'.
func newRig(t *testing.T, databaseURL string, workers int, args ...string) *rig {
	env := []string{"CMPD_SECRET_KEY=" + seal.GenerateKey()}
	r := &rig{Server: NewProcess(t, "--offline", "--workers", "0")}
	r.DatabaseURL, r.Env = databaseURL, env
	for range workers {
		w := NewProcess(t, append([]string{"--offline"}, args...)...)
		w.DatabaseURL, w.Env, w.IsWorker, w.Watched = databaseURL, env, true, true
		r.workers = append(r.workers, w)
	}
	return r
}

func startRig(t *testing.T, databaseURL string, workers int, args ...string) *rig {
	r := newRig(t, databaseURL, workers, args...)
	r.Launch()
	r.Seed()
	r.revive()
	return r
}

// revive starts each worker that is down. One that is ready has stored what its disk held.
func (r *rig) revive() {
	for _, w := range r.workers {
		if w.Cmd == nil {
			w.Launch()
		}
	}
}

func workFolder(s *Server, order Value) string {
	return filepath.Join(s.DataDir(), "work", order.Text("stack_id"))
}

// workerOf gives the worker that has the order's work folder; nil if none has.
func (r *rig) workerOf(order Value) *Server {
	for _, w := range r.workers {
		if Exists(workFolder(w, order)) {
			return w
		}
	}
	return nil
}

// processesIn lists the engine in a work folder, and all that it has started.
func processesIn(folder string) []int {
	return process.In(folder, func(process.Info) bool { return true })
}

// enginesOf lists the order's engine, if it runs.
func enginesOf(s *Server, order Value) []int { return enginesIn(workFolder(s, order)) }

func enginesIn(folder string) []int {
	return process.In(folder, func(p process.Info) bool {
		return p.PID == p.Group && (p.Name == "terraform" || p.Name == "tofu")
	})
}

func killEngine(s *Server, order Value) (killed bool) {
	for _, pid := range enginesOf(s, order) {
		killed = syscall.Kill(pid, syscall.SIGKILL) == nil
	}
	return killed
}

// inState gives the id at each address of a stack's saved state, which must parse if there is one.
func inState(s *Server, stack string) map[string]string {
	s.T.Helper()
	ids := map[string]string{}
	reply := s.Send("GET /stacks/"+stack+"/state", nil)
	if reply.Status == 404 {
		return ids
	}
	state, err := terraform.Driver{}.InspectImport([]byte(reply.Body))
	if err != nil {
		s.T.Fatalf("the saved state of %s: %d: %v", stack, reply.Status, err)
	}
	for _, object := range state.Resources {
		ids[object.Address] = object.ID
	}
	return ids
}

// The addresses of testdata/faults/gated.
const (
	firstAddress  = "terraform_data.first"
	secondAddress = "terraform_data.second[0]"
	gatedInFull   = `["terraform_data.first","terraform_data.gate[0]","terraform_data.last[0]","terraform_data.second[0]"]`
)

func publishGated(s *Server, name string, more ...string) {
	s.T.Helper()
	s.Publish(name, Must(filepath.Abs("testdata/faults/gated")), more...)
}

// atGate orders an item of the gated template, and returns once it waits at its gate.
func atGate(s *Server, item, stack string) (order Value, dir string) {
	s.T.Helper()
	dir = s.T.TempDir()
	order = s.Place(item, stack, Object{"dir": dir})
	s.AwaitLog(order, "terraform_data.gate[0]: (local-exec): Executing")
	return order, dir
}

func awaitSaved(s *Server, stack, address string) {
	s.T.Helper()
	Eventually(s.T, "the saved state has "+address, func() bool { return inState(s, stack)[address] != "" })
}

// freezeEngine makes an engine that no gentle signal can stop.
func freezeEngine(s *Server, order Value) {
	s.T.Helper()
	if pids := enginesOf(s, order); len(pids) != 1 || syscall.Kill(pids[0], syscall.SIGSTOP) != nil {
		s.T.Fatalf("the order's engines are %v", pids)
	}
}

// allEnded fails if any of the processes, which worked in the order's folder, still does.
func allEnded(t testing.TB, order Value, pids []int) {
	t.Helper()
	for _, pid := range pids {
		// The link outlasts the folder, and not the process.
		if dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); strings.Contains(dir, order.Text("stack_id")) {
			t.Errorf("the order of %s has ended, and its process %d still runs", order.Text("stack"), pid)
		}
	}
}

func parentOf(pid int) (parent int) {
	_, stat, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "PPid:")
	Must(fmt.Sscan(stat, &parent))
	return parent
}
