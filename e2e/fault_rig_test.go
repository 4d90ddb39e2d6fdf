package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/seal"
)

// rig is an API server that runs no orders, and workers on the same database.
type rig struct {
	*server
	workers []*server
	// database is nil unless the rig has a PostgreSQL to itself.
	database *pgtest.Server
}

// newRig makes a rig that is not yet started. The arguments are the workers'.
func newRig(t *testing.T, databaseURL string, workers int, args ...string) *rig {
	env := []string{"CMPD_SECRET_KEY=" + seal.GenerateKey()}
	r := &rig{server: newServer(t, "--offline", "--workers", "0")}
	r.databaseURL, r.env = databaseURL, env
	for range workers {
		w := newServer(t, append([]string{"--offline"}, args...)...)
		w.databaseURL, w.env, w.isWorker = databaseURL, env, true
		r.workers = append(r.workers, w)
	}
	return r
}

func startRig(t *testing.T, databaseURL string, workers int, args ...string) *rig {
	r := newRig(t, databaseURL, workers, args...)
	r.launch()
	r.seed()
	r.revive()
	return r
}

// revive starts each worker that is down. One that is ready has stored what its disk held.
func (r *rig) revive() {
	for _, w := range r.workers {
		if w.cmd == nil {
			w.launch()
		}
	}
}

func (s *server) workFolder(order value) string {
	return filepath.Join(s.dataDir(), "work", order.text("stack_id"))
}

// workerOf gives the worker that has the order's work folder; nil if none has.
func (r *rig) workerOf(order value) *server {
	for _, w := range r.workers {
		if exists(w.workFolder(order)) {
			return w
		}
	}
	return nil
}

// processesOf lists the engine of an order, and all that it has started.
func (s *server) processesOf(order value) []int {
	return process.In(s.workFolder(order), func(process.Info) bool { return true })
}

// enginesOf lists the order's engine, if it runs.
func (s *server) enginesOf(order value) []int {
	return process.In(s.workFolder(order), func(p process.Info) bool {
		return p.PID == p.Group && (p.Name == "terraform" || p.Name == "tofu")
	})
}

func (s *server) killEngine(order value) (killed bool) {
	for _, pid := range s.enginesOf(order) {
		killed = syscall.Kill(pid, syscall.SIGKILL) == nil
	}
	return killed
}

// inState gives the id at each address of a stack's saved state, which must parse if there is one.
func (s *server) inState(stack string) map[string]string {
	s.t.Helper()
	ids := map[string]string{}
	reply := s.send("GET /stacks/"+stack+"/state", nil)
	if reply.status == 404 {
		return ids
	}
	state, err := tfstate.Parse([]byte(reply.body))
	if err != nil {
		s.t.Fatalf("the saved state of %s: %d: %v", stack, reply.status, err)
	}
	for _, object := range state.Objects() {
		ids[object.Address] = object.ID
	}
	return ids
}

// listed gives the phase of each address that a stack lists as unsettled.
func (s *server) listed(stack string) map[string]string {
	s.t.Helper()
	phases := map[string]string{}
	for _, entry := range s.stack(stack).list("unsettled") {
		phases[entry.text("address")] = entry.text("phase")
	}
	return phases
}

// The addresses of testdata/faults/gated.
const (
	firstAddress  = "terraform_data.first"
	secondAddress = "terraform_data.second[0]"
	gatedInFull   = `["terraform_data.first","terraform_data.gate[0]","terraform_data.last[0]","terraform_data.second[0]"]`
)

func (s *server) publishGated(name string, more ...string) {
	s.t.Helper()
	s.publish(name, must(filepath.Abs("testdata/faults/gated")), more...)
}

// atGate orders an item of the gated template, and returns once it waits at its gate.
func (s *server) atGate(item, stack string) (order value, dir string) {
	s.t.Helper()
	dir = s.t.TempDir()
	order = s.place(item, stack, object{"dir": dir})
	s.awaitLog(order, "terraform_data.gate[0]: (local-exec): Executing")
	return order, dir
}

func (s *server) awaitSaved(stack, address string) {
	s.t.Helper()
	eventually(s.t, "the saved state has "+address, func() bool { return s.inState(stack)[address] != "" })
}

// accountsFor fails unless each address is a live CI of the stack, or is listed as unsettled.
func (s *server) accountsFor(stack string, addresses ...string) {
	s.t.Helper()
	live, listed := s.cis("stack="+stack, "address"), s.listed(stack)
	for _, address := range addresses {
		if !slices.Contains(live, address) && listed[address] == "" {
			s.t.Errorf("%s of %s is neither a live CI nor listed as unsettled", address, stack)
		}
	}
}

// freezeEngine makes an engine that no gentle signal can stop.
func (s *server) freezeEngine(order value) {
	s.t.Helper()
	if pids := s.enginesOf(order); len(pids) != 1 || syscall.Kill(pids[0], syscall.SIGSTOP) != nil {
		s.t.Fatalf("the order's engines are %v", pids)
	}
}

// allEnded fails if any of the processes, which worked in the order's folder, still does.
func allEnded(t testing.TB, order value, pids []int) {
	t.Helper()
	for _, pid := range pids {
		// The link outlasts the folder, and not the process.
		if dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); strings.Contains(dir, order.text("stack_id")) {
			t.Errorf("the order of %s has ended, and its process %d still runs", order.text("stack"), pid)
		}
	}
}
