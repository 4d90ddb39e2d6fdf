package local_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/executor/local"
	"cmpd/internal/executor/local/localtest"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/sandbox"
)

const workerRole = "worker-that-is-killed"

// The test binary is also the supervisor, and the worker that crashes.
func TestMain(m *testing.M) {
	if process.Role() == workerRole {
		fmt.Println(work(os.Args[1], sandbox.Mode(os.Args[2]), os.Args[3]))
		time.Sleep(time.Hour)
	}
	os.Exit(m.Run())
}

func work(dir string, mode sandbox.Mode, encodedSpec string) error {
	var spec executor.Spec
	if err := json.Unmarshal([]byte(encodedSpec), &spec); err != nil {
		return err
	}
	return executortest.RunUntilWaiting(context.Background(), newConfined(dir, mode), spec)
}

func newExecutor(path string) *local.Executor {
	dir := &local.DataDir{Path: path}
	return local.New(dir, slog.New(slog.DiscardHandler), localtest.Shell{Dir: dir})
}

const wait = localtest.Wait

// newConfined gives one with a sandbox.
func newConfined(path string, mode sandbox.Mode) *local.Executor {
	box, err := sandbox.New(mode, false)
	if err != nil {
		panic(err)
	}
	confined := newExecutor(path)
	confined.Confine(box)
	return confined
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// crash kills a real worker process, once its run waits or has ended.
func crash(t *testing.T, dir string, mode sandbox.Mode, spec executor.Spec) {
	encoded, err := json.Marshal(spec)
	succeed(t, err)
	worker := exec.Command(process.Self, dir, string(mode), string(encoded))
	worker.Env = append(os.Environ(), process.RoleVariable+"="+workerRole)
	output, err := worker.StdoutPipe()
	succeed(t, err)
	succeed(t, worker.Start())
	outcome, err := bufio.NewReader(output).ReadString('\n')
	succeed(t, worker.Process.Kill())
	_ = worker.Wait() // it was killed
	if outcome != "<nil>\n" {
		t.Fatalf("the worker said %q: %v", outcome, err)
	}
}

func TestTheLocalExecutorConforms(t *testing.T) {
	for _, mode := range []sandbox.Mode{sandbox.Off, sandbox.Auto, sandbox.Strict} {
		t.Run(string(mode), func(t *testing.T) {
			executortest.Conformance(t, executortest.Subject{
				New: func(t *testing.T) executor.Executor { return newConfined(t.TempDir(), mode) },
				Crash: func(t *testing.T, spec executor.Spec) executor.Executor {
					dir := t.TempDir()
					crash(t, dir, mode, spec)
					return newConfined(dir, mode)
				},
			})
		})
	}
}

func init() {
	if process.Role() == local.SupervisorRole {
		os.Exit(local.Supervise(os.Args[1:], local.Hooks{}))
	}
}
