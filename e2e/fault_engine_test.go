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
)

func TestAKilledEngineLeavesEachResourceTrackedOrListed(t *testing.T) {
	s := start(t)
	s.publish("many", must(filepath.Abs("testdata/faults/many")))
	for n := range 10 {
		stack, dir := fmt.Sprint("many-", n), t.TempDir()
		order := s.place("many", stack, object{"dir": dir})
		eventually(t, "the apply is under way", func() bool {
			whole, _ := os.ReadFile(filepath.Join(s.workFolder(order), "whole.tfstate"))
			return len(must(os.ReadDir(dir))) > 20*n && strings.Contains(string(whole), "terraform_data")
		})
		s.killEngine(order)
		s.await(order, "failed")
		var made []string
		for _, file := range must(os.ReadDir(dir)) {
			made = append(made, "terraform_data.file["+file.Name()+"]")
		}
		s.accountsFor(stack, made...)
		if len(s.inState(stack)) == 0 {
			t.Errorf("the saved state of %s is empty", stack)
		}
	}
	s.nothingSleeps()
}

func TestCancelAndTimeoutEndTheWholeGroupAndKeepTheState(t *testing.T) {
	s := start(t, "--cancel-grace", "5s")
	s.publishGated("gated")
	s.publishGated("timed", "timeout: 15s")
	timed, _ := s.atGate("timed", "timed")
	willing, _ := s.atGate("gated", "willing")
	deaf, _ := s.atGate("gated", "deaf")
	s.freezeEngine(deaf)
	running := s.leftRunning()
	s.cli("cancel", willing.text("id"))
	s.cli("cancel", deaf.text("id"))
	for _, order := range []value{willing, deaf, timed} {
		if order.text("stack") == "timed" {
			contains(t, s.await(order, "failed").text("error"), "15s")
		} else {
			s.await(order, "cancelled")
		}
		allEnded(t, order, running)
		contains(t, strings.Join(s.cis("stack="+order.text("stack"), "address"), " "), firstAddress)
		s.accountsFor(order.text("stack"), "terraform_data.gate[0]")
	}
}

func TestAStoppingWorkerLetsAnOrderFinish(t *testing.T) {
	t.Parallel()
	r := startRig(t, pgtest.URL(t), 1, "--stop-grace", "5m")
	r.publishGated("gated")
	order, dir := r.atGate("gated", "s")
	worker := r.workers[0]
	_ = worker.cmd.Process.Signal(syscall.SIGTERM)
	rewrite(t, dir, "go", "")
	r.awaitLog(order, "terraform_data.last[0]: (local-exec): Executing")
	rewrite(t, dir, "end", "")
	r.await(order, "succeeded")
	equal(t, r.cis("stack=s", "address"), gatedInFull)
	if err := <-worker.exited; err != nil {
		t.Errorf("the worker did not stop cleanly: %v", err)
	}
	worker.cmd = nil
}

// A limit on the size of files needs no privilege, and is harsher than a full disk: no reserve helps against it.
func TestAFullDiskLosesNothing(t *testing.T) {
	s := start(t)
	s.publishGated("gated")
	for stack, engineToo := range map[string]bool{"copy-fails": false, "all-fails": true} {
		order, dir := s.atGate("gated", stack)
		s.awaitSaved(stack, firstAddress)
		engine := s.enginesOf(order)[0]
		var supervisor int
		_, stat, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", engine)))), "PPid:")
		must(fmt.Sscan(stat, &supervisor))
		full := &unix.Rlimit{Cur: 100, Max: 100}
		err := unix.Prlimit(supervisor, unix.RLIMIT_FSIZE, full, nil)
		if engineToo {
			err = cmp.Or(err, unix.Prlimit(engine, unix.RLIMIT_FSIZE, full, nil))
		}
		if err != nil {
			t.Fatal(err)
		}
		rewrite(t, dir, "go", "", "end", "")
		contains(t, s.await(order, "failed").text("error"), "disk is full")
		contains(t, strings.Join(s.cis("stack="+stack, "address"), " "), firstAddress)
		s.accountsFor(stack, "terraform_data.gate[0]")
		if exists(filepath.Join(dir, "second")) {
			s.accountsFor(stack, secondAddress)
		}
		if engineToo {
			// Nothing says how far the engine got.
			s.accountsFor(stack, secondAddress, "terraform_data.last[0]")
		} else if phase := s.listed(stack)[secondAddress]; phase == "finished" {
			t.Error("the engine's own state file had all that it made, and was not taken")
		}
	}
}

func TestABadStateNeverReplacesAGoodOne(t *testing.T) {
	t.Parallel()
	engine := must(filepath.Abs("../.tools/aws/bin/terraform"))
	if !exists(engine) {
		engine = must(exec.LookPath("terraform"))
	}
	bin := t.TempDir()
	spoil := filepath.Join(bin, "spoil")
	script := fmt.Sprintf("#!/bin/sh\n'%s' \"$@\" || exit\nif [ \"$1\" = apply ] && [ -e '%s' ]; then cat '%[2]s' > ../state/terraform.tfstate; fi\n", engine, spoil)
	// Another program writes it: a file that this process had open for writing could be busy when it is run.
	if out, err := exec.Command("install", filepath.Join(write(t, "terraform", script), "terraform"), bin).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s := newServer(t)
	s.args, s.databaseURL = []string{"--offline", "--engine-dir", bin}, pgtest.URL(t)
	s.launch()
	s.seed()
	s.publishGated("gated")
	for stack, bad := range map[string]string{
		"empty": "", "cut": `{"version": 4, "serial": 99, "resour`, "no-state": "[]", "older": `{"version": 4, "serial": 0, "resources": []}`,
	} {
		os.Remove(spoil)
		s.order("gated", stack, object{"dir": write(t, "go", "", "end", ""), "more": 0}, "succeeded")
		good := s.inState(stack)[firstAddress]
		rewrite(t, bin, "spoil", bad)
		contains(t, s.update(stack, object{"more": 1}, "failed").text("error"), "state")
		equal(t, s.inState(stack)[firstAddress], good)
		s.accountsFor(stack, firstAddress, "terraform_data.gate[0]", secondAddress, "terraform_data.last[0]")
	}
}
