package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func TestAKilledEngineLeavesEachResourceTrackedOrListed(t *testing.T) {
	s := StartProcess(t)
	s.Publish("many", Must(filepath.Abs("testdata/faults/many")))
	for n := range 10 {
		stack, dir := fmt.Sprint("many-", n), t.TempDir()
		order := s.Place("many", stack, Object{"dir": dir})
		Eventually(t, "the apply is under way", func() bool {
			whole, _ := os.ReadFile(filepath.Join(workFolder(s, order), "whole.tfstate"))
			return len(Must(os.ReadDir(dir))) > 20*n && strings.Contains(string(whole), "terraform_data")
		})
		killEngine(s, order)
		s.Await(order, "failed")
		var made []string
		for _, file := range Must(os.ReadDir(dir)) {
			made = append(made, "terraform_data.file["+file.Name()+"]")
		}
		s.AccountsFor(stack, made...)
		if len(inState(s, stack)) == 0 {
			t.Errorf("the saved state of %s is empty", stack)
		}
	}
	nothingSleeps(s)
}

func TestCancelAndTimeoutEndTheWholeGroupAndKeepTheState(t *testing.T) {
	s := StartProcess(t, "--cancel-grace", "5s")
	publishGated(s, "gated")
	publishGated(s, "timed", "timeout: 15s")
	timed, _ := atGate(s, "timed", "timed")
	willing, _ := atGate(s, "gated", "willing")
	deaf, _ := atGate(s, "gated", "deaf")
	freezeEngine(s, deaf)
	running := leftRunning(s)
	s.CLI("cancel", willing.Text("id"))
	s.CLI("cancel", deaf.Text("id"))
	for _, order := range []Value{willing, deaf, timed} {
		if order.Text("stack") == "timed" {
			Contains(t, s.Await(order, "failed").Text("error"), "15s")
		} else {
			s.Await(order, "cancelled")
		}
		allEnded(t, order, running)
		Contains(t, strings.Join(s.CIs("stack="+order.Text("stack"), "address"), " "), firstAddress)
		s.AccountsFor(order.Text("stack"), "terraform_data.gate[0]")
	}
}

func TestAStoppingWorkerLetsAnOrderFinish(t *testing.T) {
	t.Parallel()
	r := startRig(t, pgtest.URL(t), 1, "--stop-grace", "5m")
	publishGated(r.Server, "gated")
	order, dir := atGate(r.Server, "gated", "s")
	worker := r.workers[0]
	_ = worker.Cmd.Process.Signal(syscall.SIGTERM)
	Rewrite(t, dir, "go", "")
	r.AwaitLog(order, "terraform_data.last[0]: (local-exec): Executing")
	Rewrite(t, dir, "end", "")
	r.Await(order, "succeeded")
	Equal(t, r.CIs("stack=s", "address"), gatedInFull)
	if err := <-worker.Exited; err != nil {
		t.Errorf("the worker did not stop cleanly: %v", err)
	}
	worker.Cmd = nil
}

// A limit on the size of files needs no privilege, and is harsher than a full disk: no reserve helps against it.
func TestAFullDiskLosesNothing(t *testing.T) {
	s := StartProcess(t)
	publishGated(s, "gated")
	for stack, engineToo := range map[string]bool{"copy-fails": false, "all-fails": true} {
		order, dir := atGate(s, "gated", stack)
		awaitSaved(s, stack, firstAddress)
		engine := enginesOf(s, order)[0]
		supervisor := parentOf(engine)
		full := &unix.Rlimit{Cur: 100, Max: 100}
		err := unix.Prlimit(supervisor, unix.RLIMIT_FSIZE, full, nil)
		if engineToo {
			err = cmp.Or(err, unix.Prlimit(engine, unix.RLIMIT_FSIZE, full, nil))
		}
		if err != nil {
			t.Fatal(err)
		}
		Rewrite(t, dir, "go", "", "end", "")
		Contains(t, s.Await(order, "failed").Text("error"), "disk is full")
		Contains(t, strings.Join(s.CIs("stack="+stack, "address"), " "), firstAddress)
		s.AccountsFor(stack, "terraform_data.gate[0]")
		if Exists(filepath.Join(dir, "second")) {
			s.AccountsFor(stack, secondAddress)
		}
		if engineToo {
			// Nothing says how far the engine got.
			s.AccountsFor(stack, secondAddress, "terraform_data.last[0]")
		} else if phase := s.Listed(stack)[secondAddress]; phase == "finished" {
			t.Error("the engine's own state file had all that it made, and was not taken")
		}
	}
}

func TestABadStateNeverReplacesAGoodOne(t *testing.T) {
	t.Parallel()
	engine := Must(filepath.Abs("../.tools/aws/bin/terraform"))
	if !Exists(engine) {
		engine = Must(exec.LookPath("terraform"))
	}
	bin := t.TempDir()
	spoil := filepath.Join(bin, "spoil")
	script := fmt.Sprintf("#!/bin/sh\n'%s' \"$@\" || exit\nif [ \"$1\" = apply ] && [ -e '%s' ]; then cat '%[2]s' > ../state/terraform.tfstate; fi\n", engine, spoil)
	// Another program writes it: a file that this process had open for writing could be busy when it is run.
	if out, err := exec.Command("install", filepath.Join(Write(t, "terraform", script), "terraform"),
		bin).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s := NewProcess(t)
	s.Args, s.DatabaseURL = []string{"--offline", "--engine-dir", bin}, pgtest.URL(t)
	s.Launch()
	s.Seed()
	publishGated(s, "gated")
	for stack, bad := range map[string]string{
		"empty": "", "cut": `{"version": 4, "serial": 99, "resour`, "no-state": "[]",
		"older": `{"version": 4, "serial": 0, "resources": []}`,
	} {
		os.Remove(spoil)
		s.Order("gated", stack, Object{"dir": Write(t, "go", "", "end", ""), "more": 0}, "succeeded")
		good := inState(s, stack)[firstAddress]
		Rewrite(t, bin, "spoil", bad)
		Contains(t, s.Update(stack, Object{"more": 1}, "failed").Text("error"), "state")
		Equal(t, inState(s, stack)[firstAddress], good)
		s.AccountsFor(stack, firstAddress, "terraform_data.gate[0]", secondAddress, "terraform_data.last[0]")
	}
}

func TestAKilledSupervisorsEngineIsInterruptedOnceAndKeepsItsState(t *testing.T) {
	s := StartProcess(t)
	publishGated(s, "gated")
	for n := range 4 {
		stack := fmt.Sprint("s", n)
		order, _ := atGate(s, "gated", stack)
		NoErrors(t, syscall.Kill(parentOf(enginesOf(s, order)[0]), syscall.SIGKILL))
		log := s.OrderLog(s.Await(order, "failed"))
		Contains(t, log, "Interrupt received")
		Lacks(t, "the log", log, "Two interrupts")
		Equal(t, s.CIs("stack="+stack, "address"), `["terraform_data.first","terraform_data.gate[0]"]`)
	}
}

func TestAProvisionerThatWasKilledRunsInTheRetry(t *testing.T) {
	s := StartProcess(t)
	// The engine writes its state when a resource is done. The other one is in there too, though it is only half made.
	s.Publish("it", Write(t, "main.tf", `
variable "dir" {}
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "cd '${var.dir}'; touch begun; until [ -e go ]; do sleep 0.1; done; echo ran >> slow" }
}
resource "terraform_data" "quick" {
  provisioner "local-exec" { command = "cd '${var.dir}'; until [ -e begun ]; do sleep 0.1; done; echo ran >> quick" }
}`))
	dir := t.TempDir()
	order := s.Place("it", "s", Object{"dir": dir})
	s.AwaitLog(order, "terraform_data.quick: Creation complete")
	awaitSaved(s, "s", "terraform_data.slow")
	killEngine(s, order)
	Contains(t, s.OrderLog(s.Await(order, "failed")), "provisioners did not finish: terraform_data.slow\n")
	Equal(t, s.Get("/orders/1").At("error"), "step deploy: the engine did not finish: signal: killed")
	Rewrite(t, dir, "go", "")
	s.Retry(order, "succeeded")
	for _, name := range []string{"slow", "quick"} {
		Equal(t, string(Must(os.ReadFile(filepath.Join(dir, name)))), "ran\n")
	}
}

func TestSettlingByImportChangesOnlyTheState(t *testing.T) {
	s := StartProcess(t)
	s.Publish("it", Write(t, "main.tf", `
variable "text" {}
resource "terraform_data" "base" { input = var.text }
resource "terraform_data" "lost" { depends_on = [terraform_data.base] }
output "text" { value = terraform_data.base.output }`))
	first := s.Order("it", "s", Object{"text": "old"}, "succeeded")
	s.Update("s", Object{"text": "new"}, "succeeded")
	s.CLI("forget", "s", "terraform_data.lost", "--yes")
	s.SQL(`INSERT INTO unsettled VALUES ($1, 'terraform_data.lost', $2, '', 'begun')`, first.Text("id"), first.Text("stack_id"))

	said := s.CLI("settle", "s", "terraform_data.lost", "--import-id", "found")
	Contains(t, said, "Order 4 succeeded")
	Lacks(t, "the import's log", said, "target", "Warning")
	Equal(t, []string{inState(s, "s")["terraform_data.lost"], s.Stack("s").Text("outputs.text")}, `["found","new"]`)
	Equal(t, ChangesOf(s.Preview("s", nil), "changes"), "[]")
}
