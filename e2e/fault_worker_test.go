package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
)

func TestNoEnginesOutliveADeadWorkersLock(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t), 2, "--engine-dir", tool(t, "tofu/bin"))
	doomed := r.workers[0]
	r.launch()
	r.seed()
	doomed.launch()
	r.publishGated("terraform")
	r.publishGated("tofu", "engine: tofu")
	orders, dirs := map[string]value{}, map[string]string{}
	for stack, item := range map[string]string{"terraform": "terraform", "tofu": "tofu", "deaf": "terraform"} {
		orders[stack], dirs[stack] = r.atGate(item, stack)
	}
	r.revive()
	doomed.freezeEngine(orders["deaf"])
	running := doomed.leftRunning()
	_ = doomed.signal(syscall.SIGKILL)
	for _, order := range orders {
		r.await(order, "interrupted")
		allEnded(t, order, running)
	}

	r.revive()
	r.accountsFor("deaf", firstAddress, "terraform_data.gate[0]")
	for _, stack := range bothEngines {
		equal(t, r.cis("stack="+stack, "address"), `["terraform_data.first","terraform_data.gate[0]"]`)
		equal(t, len(r.inState(stack)), "2")
		equal(t, r.listed(stack), "{}")
		rewrite(t, dirs[stack], "go", "", "end", "")
		r.retry(orders[stack], "succeeded")
		equal(t, string(must(os.ReadFile(filepath.Join(dirs[stack], "first")))), "made\n")
	}
}

// freeze stops a process until the function that it gives is called, or the test ends.
func (s *server) freeze() (wake func()) {
	frozen := s.cmd.Process
	_ = frozen.Signal(syscall.SIGSTOP)
	wake = func() { _ = frozen.Signal(syscall.SIGCONT) }
	s.t.Cleanup(wake)
	return wake
}

func TestAWorkerThatLostItsLockStopsItsEngineAndKeepsItsState(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t), 2)
	frozen := r.workers[0]
	// It freezes in mid-transaction, holding a stack's row.
	var hold atomic.Bool
	frozen.databaseURL = tapDatabase(t, r.databaseURL, func(statement string) verdict {
		if strings.HasPrefix(statement, "commit") && strings.Contains(statement, "INSERT INTO states") && hold.CompareAndSwap(true, false) {
			return swallow
		}
		return pass
	})
	r.launch()
	r.seed()
	frozen.launch()
	r.publishGated("gated")
	taken, takenDir := r.atGate("gated", "taken")
	left, leftDir := r.atGate("gated", "left")
	held, heldDir := r.atGate("gated", "held")
	for _, stack := range []string{"taken", "left", "held"} {
		r.awaitSaved(stack, firstAddress)
	}
	r.revive()
	hold.Store(true)
	rewrite(t, heldDir, "go", "")
	eventually(t, "a transaction hangs", func() bool { return !hold.Load() })
	wake := frozen.freeze()
	rewrite(t, takenDir, "go", "")
	rewrite(t, leftDir, "go", "")
	for _, order := range []value{taken, left} {
		eventually(t, "the engine has gone on", func() bool {
			output, _ := os.ReadFile(filepath.Join(frozen.workFolder(order), "output"))
			return strings.Contains(string(output), "terraform_data.last[0]: (local-exec): Executing")
		})
	}
	r.await(taken, "interrupted")
	r.await(left, "interrupted")
	r.await(held, "interrupted")
	r.accountsFor("taken", secondAddress)
	r.update("taken", object{"more": 0}, "succeeded")

	running := frozen.leftRunning()
	wake()
	eventually(t, "its orders are over", func() bool { return strings.Count(frozen.log(), `"msg":"order ended"`) == 3 })
	allEnded(t, taken, running)
	allEnded(t, left, running)
	for _, order := range []value{taken, left} {
		r.expect(200, "GET /orders/"+order.text("id")+"/state?set_aside=true", nil, `"second"`)
		stack := order.text("stack")
		equal(t, r.inState(stack)[secondAddress], "")
		equal(t, r.listed(stack)[secondAddress], "finished")
		r.expect(409, "POST /stacks/"+stack+"/orders", object{"operation": "DeleteStack"}, "unsettled")
	}
	r.expect(409, "POST /stacks/taken/orders", object{"operation": "RestoreState", "state_of": taken.text("id")}, "newer state")
	r.operate("left", object{"operation": "RestoreState", "state_of": left.text("id")}, "succeeded")
	equal(t, r.cis("stack=left", "address"), gatedInFull)
	equal(t, r.listed("left"), "{}")
	r.destroy("left")
	frozen.stop() // before the tap does
}
