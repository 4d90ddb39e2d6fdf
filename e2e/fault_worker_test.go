package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func TestNoEnginesOutliveADeadWorkersLock(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t), 2, "--engine-dir", tool(t, "tofu/bin"))
	doomed := r.workers[0]
	r.Launch()
	r.Seed()
	doomed.Launch()
	publishGated(r.Server, "terraform")
	publishGated(r.Server, "tofu", "engine: tofu")
	orders, dirs := map[string]Value{}, map[string]string{}
	for stack, item := range map[string]string{"terraform": "terraform", "tofu": "tofu", "deaf": "terraform"} {
		orders[stack], dirs[stack] = atGate(r.Server, item, stack)
	}
	r.revive()
	freezeEngine(doomed, orders["deaf"])
	running := leftRunning(doomed)
	_ = doomed.Signal(syscall.SIGKILL)
	for _, order := range orders {
		r.Await(order, "interrupted")
		allEnded(t, order, running)
	}

	r.revive()
	r.AccountsFor("deaf", firstAddress, "terraform_data.gate[0]")
	for _, stack := range bothEngines {
		Equal(t, r.CIs("stack="+stack, "address"), `["terraform_data.first","terraform_data.gate[0]"]`)
		Equal(t, len(inState(r.Server, stack)), "2")
		Equal(t, r.Listed(stack), "{}")
		Rewrite(t, dirs[stack], "go", "", "end", "")
		r.Retry(orders[stack], "succeeded")
		Equal(t, string(Must(os.ReadFile(filepath.Join(dirs[stack], "first")))), "made\n")
	}
}

// freeze stops a process until the function that it gives is called, or the test ends.
func freeze(s *Server) (wake func()) {
	frozen := s.Cmd.Process
	_ = frozen.Signal(syscall.SIGSTOP)
	wake = func() { _ = frozen.Signal(syscall.SIGCONT) }
	s.T.Cleanup(wake)
	return wake
}

func TestAWorkerThatLostItsLockStopsItsEngineAndKeepsItsState(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t), 2)
	frozen := r.workers[0]
	// It freezes in mid-transaction, holding a stack's row.
	var hold atomic.Bool
	frozen.DatabaseURL = tapDatabase(t, r.DatabaseURL, func(statement string) verdict {
		if strings.HasPrefix(statement, "commit") && strings.Contains(statement, "INSERT INTO states") &&
			hold.CompareAndSwap(true, false) {
			return swallow
		}
		return pass
	})
	r.Launch()
	r.Seed()
	frozen.Launch()
	publishGated(r.Server, "gated")
	taken, takenDir := atGate(r.Server, "gated", "taken")
	left, leftDir := atGate(r.Server, "gated", "left")
	held, heldDir := atGate(r.Server, "gated", "held")
	for _, stack := range []string{"taken", "left", "held"} {
		awaitSaved(r.Server, stack, firstAddress)
	}
	r.revive()
	hold.Store(true)
	Rewrite(t, heldDir, "go", "")
	Eventually(t, "a transaction hangs", func() bool { return !hold.Load() })
	wake := freeze(frozen)
	Rewrite(t, takenDir, "go", "")
	Rewrite(t, leftDir, "go", "")
	for _, order := range []Value{taken, left} {
		Eventually(t, "the engine has gone on", func() bool {
			output, _ := os.ReadFile(filepath.Join(workFolder(frozen, order), "output"))
			return strings.Contains(string(output), "terraform_data.last[0]: (local-exec): Executing")
		})
	}
	r.Await(taken, "interrupted")
	r.Await(left, "interrupted")
	r.Await(held, "interrupted")
	r.AccountsFor("taken", secondAddress)
	r.Update("taken", Object{"more": 0}, "succeeded")

	running := leftRunning(frozen)
	wake()
	Eventually(t, "its orders are over", func() bool { return strings.Count(frozen.Log(), `"msg":"order ended"`) == 3 })
	allEnded(t, taken, running)
	allEnded(t, left, running)
	for _, order := range []Value{taken, left} {
		r.Expect(200, "GET /orders/"+order.Text("id")+"/state?set_aside=true", nil, `"second"`)
		stack := order.Text("stack")
		Equal(t, inState(r.Server, stack)[secondAddress], "")
		Equal(t, r.Listed(stack)[secondAddress], "finished")
		r.Expect(409, "POST /stacks/"+stack+"/orders", Object{"operation": "DeleteStack"}, "unsettled")
	}
	r.Expect(409, "POST /stacks/taken/orders", Object{"operation": "RestoreState", "state_of": taken.Text("id")},
		"newer state")
	r.Operate("left", Object{"operation": "RestoreState", "state_of": left.Text("id")}, "succeeded")
	Equal(t, r.CIs("stack=left", "address"), gatedInFull)
	Equal(t, r.Listed("left"), "{}")
	r.Destroy("left")
	frozen.Stop() // before the tap does
}
