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

func TestAFrozenWorkersEnginesStopAndTheOrdersBehindThemWait(t *testing.T) {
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
	update := r.Expect(202, "POST /stacks/left/orders", Object{"operation": "UpdateStack"}).Value
	destroy := r.Expect(202, "POST /stacks/held/orders", Object{"operation": "DeleteStack"}).Value
	r.revive()
	running := leftRunning(frozen)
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
	Eventually(t, "the engines have stopped by themselves", func() bool { return len(leftRunning(frozen)) == 0 })
	for _, order := range []Value{update, destroy} {
		Contains(t, r.Get("/orders/"+order.Text("id")).Text("waiting_command"), "cmpd proceed")
	}
	r.CLI("proceed", "taken")
	r.Update("taken", Object{"more": 0}, "succeeded")

	Rewrite(t, leftDir, "end", "")
	wake()
	r.Await(update, "succeeded")
	Equal(t, r.CIs("stack=left", "address"), gatedInFull)
	Equal(t, string(Must(os.ReadFile(filepath.Join(leftDir, "second")))), "made\n")
	Contains(t, r.OrderLog(left), "The worker has given no sign of life for 20s")
	Contains(t, r.OrderLog(r.Await(destroy, "succeeded")), secondAddress+": Destruction complete")
	allEnded(t, left, running)

	Eventually(t, "the late state is listed", func() bool { return r.Listed("taken")[secondAddress] == "finished" })
	r.Expect(200, "GET /orders/"+taken.Text("id")+"/state?set_aside=true", nil, `"second"`)
	Equal(t, inState(r.Server, "taken")[secondAddress], "")
	r.Expect(409, "POST /stacks/taken/orders", Object{"operation": "DeleteStack"}, "unsettled")
	r.Expect(409, "POST /stacks/taken/orders", Object{"operation": "RestoreState", "state_of": taken.Text("id")},
		"newer state")
	frozen.Stop() // before the tap does
}
