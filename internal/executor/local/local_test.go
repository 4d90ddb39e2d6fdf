package local_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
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
	return local.New(dir, slog.New(slog.DiscardHandler), shell{dir})
}

// shell is a program whose engine is sh. It acts out the conformance suite's scripts, and runs any other command as
// it is written. $STATE names the state file.
type shell struct{ dir *local.DataDir }

func (shell) Engines() []string                     { return []string{executortest.Engine} }
func (shell) SharedDirs() []string                  { return nil }
func (shell) TrustedPaths(context.Context) []string { return nil }

func (shell) Layout() local.Layout {
	return local.Layout{Secrets: []string{"secrets"}, StateFiles: []string{"*.json"}, UnsavedState: "unsaved.json"}
}

func (s shell) Run(ctx context.Context, spec executor.Spec, run *local.Run) (executor.Result, error) {
	script := spec.Command
	switch spec.Command {
	case "panic":
		panic("on purpose")
	case "act":
		var err error
		if script, err = s.translate(ctx, spec, run); err != nil {
			return executor.Result{}, err
		}
	}
	state := filepath.Join(run.Folder.StateDir(), "state.json")
	for path, content := range map[string][]byte{
		filepath.Join(run.Folder.Source(), "script"): []byte(script),
		run.Folder.File("secrets"):                   spec.Secrets, state: spec.State,
	} {
		if err := fsutil.Write(path, content); err != nil {
			return executor.Result{}, err
		}
	}
	command := local.Command{
		Path: "/bin/sh", Defaults: map[string]string{"STATE": state}, Env: spec.Env, StateFile: state,
	}
	err := run.Supervise(command, func(env map[string]string) error {
		cmd := exec.CommandContext(ctx, process.Self, "script")
		cmd.Dir, cmd.Env = run.Folder.Source(), process.Environ(env)
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
		cmd.SysProcAttr = process.Tied(&syscall.SysProcAttr{}, syscall.SIGKILL)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
	if err != nil {
		return executor.Result{}, err
	}
	return executor.Result{Value: spec.Secrets, Artifacts: spec.Artifacts}, nil
}

func (s shell) translate(ctx context.Context, spec executor.Spec, run *local.Run) (string, error) {
	var script executortest.Script
	if err := json.Unmarshal(spec.Settings, &script); err != nil {
		return "", err
	}
	if script.PrintFile != "" {
		cached := filepath.Join(s.dir.Path, "cache", spec.Files.Version)
		err := s.dir.BuildOnce(ctx, cached, func(temporary string) error {
			if spec.Files.Source == nil {
				return executor.ErrNeedsFiles
			}
			return spec.Files.Source.Extract(temporary, nil)
		})
		if err != nil {
			return "", err
		}
		line, err := os.ReadFile(filepath.Join(cached, script.PrintFile))
		if err != nil {
			return "", err
		}
		run.Log(string(line))
	}
	var text strings.Builder
	add := func(when bool, format string, args ...any) {
		if when {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	add(script.PrintEnv != "", `echo "$%s"`, script.PrintEnv)
	add(script.PrintState, `cat "$STATE"; echo`)
	add(script.AwaitRenewal != "", `f=$%s; first=$(cat $f); echo $first; echo %s; while [ $(cat $f) = $first ]; do sleep 0.02; done; cat $f; echo`,
		script.AwaitRenewal, executortest.Waiting)
	add(script.Print != nil, "cat <<'END'\n%sEND",
		strings.Repeat(strings.Join(script.Print, "\n")+"\n", script.Repeats+1))
	add(script.Save != "", `printf '%s' > "$STATE"`, script.Save)
	add(script.SaveWhenStopped != "", `stop() { echo stopping; printf '%s' > "$STATE"; exit 1; }; trap stop INT; %s`,
		script.SaveWhenStopped, wait)
	add(script.Fail, "exit 1")
	return text.String(), nil
}

const wait = "echo " + executortest.Waiting + "; while :; do sleep 0.02; done"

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
