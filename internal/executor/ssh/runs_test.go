package ssh_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/executor/ssh/sshtest"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fsutil"
)

func TestAHostConforms(t *testing.T) {
	t.Parallel()
	executortest.Conformance(t, executortest.Subject{
		New: func(t *testing.T) executor.Executor { return executorOn(t, startHost(t, sshtest.Options{})) },
		Crash: func(t *testing.T, spec executor.Spec) executor.Executor {
			h, worker := startHost(t, sshtest.Options{}), newWorker(t, time.Minute)
			defer worker.Close()
			succeed(t, executortest.RunUntilWaiting(t.Context(), worker.Executor(h.Place()), spec))
			return executorOn(t, h)
		},
	})
}

func TestARunOutlastsItsConnectionsAndItsWorker(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	spec := command(h, `for i in 1 2 3; do echo $i; sleep 0.2; done; `+untilGo+`; echo 4; echo '{"n":4}' >$STATE`)
	ctx, leave := context.WithCancelCause(t.Context())
	o := &order{onLine: func(line string) {
		if h.Drop(); line == "waiting" {
			leave(driver.ErrWorkerLeaving)
		}
	}}
	if _, err := o.follower(executorOn(t, h)).Run(ctx, spec); driver.EndingOf(err) != driver.GoesOn {
		t.Fatalf("got %v", err)
	}
	h.Cut()
	letGo(t, h)
	time.AfterFunc(time.Second, h.Mend)
	_, err := o.follower(executorOn(t, h)).Resume(t.Context(), o.run(spec), nil)
	succeed(t, err)
	o.has(t, "1 2 3 waiting 4", "{\"n\":4}\n")
}

func TestTheStateOfAHostThatStayedAwayIsCollectedLater(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	spec, o := command(h, untilGo+`; echo done; printf '{}' >$STATE`), &order{onLine: func(string) { h.Cut() }}
	_, err := o.follower(newWorker(t, time.Second).Executor(h.Place())).Run(t.Context(), spec)
	if !errors.Is(err, executor.ErrOutOfReach) || !errors.Is(err, driver.ErrInterrupted) || o.isLast {
		t.Fatalf("got %v", err)
	}
	o.onLine = nil
	collect := func(want driver.Ending) {
		t.Helper()
		if ending, err := o.follower(executorOn(t, h)).Recover(t.Context(), o.run(spec)); ending != want || err != nil {
			t.Fatalf("the ending is %d: %v", ending, err)
		}
	}
	collect(driver.GoesOn)
	h.Mend()
	collect(driver.GoesOn)
	letGo(t, h)
	eventually(t, "the run has ended", func() bool { return len(fsutil.Glob(h.DataDir(), "runs/*.result")) == 1 })
	collect(driver.RanToEnd)
	o.has(t, "waiting done", "{}")
}

func TestAStartWhoseAnswerIsLostRunsOnce(t *testing.T) {
	t.Parallel()
	for _, staysAway := range []bool{false, true} {
		h := startHost(t, sshtest.Options{})
		spec, o := command(h, `echo ran | tee -a $HERE/runs; printf '{}' >$STATE`), &order{}
		o.onPosition = func(string) {
			o.onPosition = nil
			h.LoseAnswers()
			go func() {
				for readIn(h, "runs") == "" && t.Context().Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
				if staysAway {
					h.Cut()
				} else {
					h.Mend()
				}
			}()
		}
		timeout := map[bool]time.Duration{true: time.Second, false: time.Minute}[staysAway]
		_, err := o.follower(newWorker(t, timeout).Executor(h.Place())).Run(t.Context(), spec)
		if staysAway {
			if !errors.Is(err, driver.ErrInterrupted) || o.isLast {
				t.Fatalf("got %v", err)
			}
			h.Mend()
			_, err = o.follower(executorOn(t, h)).Resume(t.Context(), o.run(spec), nil)
		}
		succeed(t, err)
		if o.has(t, "ran", "{}"); readIn(h, "runs") != "ran\n" {
			t.Errorf("it has run as %q", readIn(h, "runs"))
		}
	}
}

func TestAWorkerThatWasFrozenStartsNothing(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	spec, o := command(h, `echo ran | tee -a $HERE/runs; printf '{}' >$STATE`), &order{}
	// The worker has just made sure of its lock. Before it goes on, another takes the order to its end.
	o.onPosition = func(string) {
		o.onPosition = nil
		next := o.follower(executorOn(t, h))
		if _, err := next.Resume(t.Context(), o.run(spec), nil); !errors.Is(err, driver.ErrNeverStarted) {
			t.Fatalf("got %v", err)
		}
		_, err := next.Run(t.Context(), spec)
		succeed(t, err)
	}
	_, err := o.follower(executorOn(t, h)).Run(t.Context(), spec)
	if failSaying(t, err, "another worker has taken the stack"); readIn(h, "runs") != "ran\n" {
		t.Errorf("it has run as %q", readIn(h, "runs"))
	}
}

func TestAWorkerWithoutItsLockNeitherPlansNorStopsAnothersPlan(t *testing.T) {
	t.Parallel()
	h, errLost := startHost(t, sshtest.Options{}), errors.New("the lock is lost")
	plan := func(text string, o *order, checksThatPass int) error {
		spec, follower := command(h, text), o.follower(executorOn(t, h))
		spec.ChangesStack, follower.CheckLock = false, func(context.Context) error {
			if checksThatPass--; checksThatPass < 0 {
				return errLost
			}
			return nil
		}
		_, err := follower.Run(t.Context(), spec)
		return err
	}
	failSaying(t, plan(`echo ran >$HERE/runs`, &order{}, 1), errLost.Error())
	succeed(t, plan(untilGo, &order{onLine: func(string) {
		failSaying(t, plan(`echo ran >$HERE/runs`, &order{}, 0), errLost.Error())
		letGo(t, h)
	}}, 2))
	if readIn(h, "runs") != "" {
		t.Error("it has planned")
	}
}

func TestAWorkerThatWasFrozenCannotTouchTheOrdersNextRun(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	frozen, next := executorOn(t, h), executorOn(t, h)
	spec := command(h, "true")
	succeed(t, executortest.RunUntilWaiting(t.Context(), frozen, spec))
	succeed(t, next.Release(spec.Handle))
	o := &order{onLine: func(string) {
		succeed(t, errors.Join(frozen.Cancel(t.Context(), spec.Handle), frozen.Release(spec.Handle)))
		letGo(t, h)
	}}
	_, err := o.follower(next).Run(t.Context(), command(h, untilGo+`; printf '{}' >$STATE`))
	succeed(t, err)
}

const canary = "canary-of-the-host"

func withSecrets(spec executor.Spec) executor.Spec {
	spec.Secrets, spec.State = json.RawMessage(`"`+canary+`-variable"`), []byte(`"`+canary+`-state"`)
	spec.Env["PASSWORD"], spec.SecretFiles = canary+"-env", map[string]string{"token": canary + "-file"}
	spec.Artifacts = map[string][]byte{"plan": []byte(canary)}
	return spec
}

func holdsNothing(t *testing.T, h *sshtest.Host) {
	t.Helper()
	if left := append(h.FilesWith(canary), fsutil.Glob(h.DataDir(), "[rw]*/*")...); len(left) > 0 {
		t.Errorf("the host still has %q", left)
	}
}

func TestSecretsAreInNoArgumentAndAreGoneAfterwards(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	o := &order{onLine: func(string) {
		for _, pid := range h.Processes() {
			if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(args), canary) {
				t.Errorf("a process has the arguments %q", args)
			}
		}
		if info, err := os.Stat(h.DataDir()); err != nil || info.Mode().Perm() != 0o700 || len(h.FilesWith(canary)) < 3 {
			t.Errorf("the folder is %v, with %q", info, h.FilesWith(canary))
		}
		letGo(t, h)
	}}
	_, err := o.follower(executorOn(t, h)).Run(t.Context(), withSecrets(command(h, untilGo)))
	succeed(t, err)
	holdsNothing(t, h)
}

func TestARunThatOnlyReadsRemovesItselfOnceNobodyAsks(t *testing.T) {
	t.Parallel()
	h, worker := startHost(t, sshtest.Options{}), newWorker(t, time.Second)
	spec := withSecrets(command(h, untilGo))
	spec.ChangesStack = false
	succeed(t, executortest.RunUntilWaiting(t.Context(), worker.Executor(h.Place()), spec))
	worker.Close()
	eventually(t, "nothing runs", func() bool { return len(h.Processes()) == 0 })
	holdsNothing(t, h)
}

func TestAWorkerThatStopsTakesAwayItsRunThatOnlyReads(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	spec := withSecrets(command(h, untilGo))
	spec.ChangesStack = false
	ctx, leave := context.WithCancelCause(t.Context())
	o := &order{onLine: func(string) { leave(driver.ErrWorkerLeaving) }}
	if _, err := o.follower(executorOn(t, h)).Run(ctx, spec); !errors.Is(err, driver.ErrWorkerLeaving) {
		t.Errorf("got %v", err)
	}
	holdsNothing(t, h)
}

func TestARestartOfTheHostLeavesTheLastState(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	preview := withSecrets(command(h, untilGo))
	preview.ChangesStack, preview.Handle.StackID = false, "another"
	worker := newWorker(t, time.Minute)
	succeed(t, executortest.RunUntilWaiting(t.Context(), worker.Executor(h.Place()), preview))
	worker.Close()

	o := &order{onLine: func(string) { h.KillAll() }}
	_, err := o.follower(executorOn(t, h)).Run(t.Context(), withSecrets(command(h, `printf '{}' >$STATE; `+untilGo)))
	if failSaying(t, err, "the host was restarted"); !errors.Is(err, driver.ErrInterrupted) {
		t.Errorf("got %v", err)
	}
	o.has(t, "waiting", "{}")
	holdsNothing(t, h)
}

func TestARunThatTheHostHasLostIsNeitherASuccessNorUnstarted(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"work", "runs"} {
		h := startHost(t, sshtest.Options{})
		spec, o := command(h, `printf '{}' >$STATE`), &order{position: "0"}
		succeed(t, executortest.RunUntilWaiting(t.Context(), executorOn(t, h), spec))
		succeed(t, os.RemoveAll(filepath.Join(h.DataDir(), lost)))
		_, err := o.follower(executorOn(t, h)).Resume(t.Context(), o.run(spec), nil)
		if driver.EndingOf(err) != driver.Unread || !errors.Is(err, driver.ErrInterrupted) || !o.isLast {
			t.Errorf("without %s, got %v", lost, err)
		}
	}
}

func TestAStateThatNobodyAsksForIsKeptUntilItIsMovedAway(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	spec, o := command(h, `printf '{}' >$STATE`), &order{}
	succeed(t, executortest.RunUntilWaiting(t.Context(), executorOn(t, h), spec))
	spec.Handle.OrderID = "after-a-restore"
	folder, follower := filepath.Join(h.DataDir(), "work", spec.Handle.StackID), o.follower(executorOn(t, h))
	_, err := follower.Run(t.Context(), spec)
	failSaying(t, err, "move the folder "+folder+" away")
	o.has(t, "", "")
	succeed(t, os.Rename(folder, filepath.Join(h.Home, "kept")))
	_, err = follower.Run(t.Context(), spec)
	succeed(t, err)
}

func TestManyOrdersOfSeveralWorkersShareAHostAndItsCaches(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	source, err := filetree.FromFS(fstest.MapFS{"main.tf": {Data: []byte("one")}})
	succeed(t, err)
	var orders sync.WaitGroup
	for w := range 2 {
		worker := newWorker(t, time.Minute)
		for i := range 12 { // more than sshd's MaxSessions
			orders.Go(func() {
				spec, o := executortest.Script{PrintFile: "main.tf", Save: fmt.Sprint(i)}.Spec(), &order{}
				spec.Handle.StackID, spec.Files.Source = fmt.Sprint("stack-", w, "-", i), source
				if _, err := o.follower(worker.Executor(h.Place())).Run(t.Context(), spec); err != nil {
					t.Error(err)
				}
				o.has(t, "one", fmt.Sprint(i))
			})
		}
	}
	orders.Wait()
}
