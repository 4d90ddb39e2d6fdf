// Package localtest has a program for the tests of executors that are built on the local one.
package localtest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// Shell is a program whose engine is sh. It acts out the conformance suite's scripts, and runs any other command as
// it is written. $STATE names the state file.
type Shell struct{ Dir *local.DataDir }

// Engines names that of the conformance suite.
func (Shell) Engines() []string { return []string{executortest.Engine} }

// SharedDirs are none.
func (Shell) SharedDirs() []string { return nil }

// TrustedPaths are none.
func (Shell) TrustedPaths(context.Context) []string { return nil }

// Layout has a secret and a state.
func (Shell) Layout() local.Layout {
	return local.Layout{Secrets: []string{"secrets"}, StateFiles: []string{"*.json"}, UnsavedState: "unsaved.json"}
}

// Run starts sh under a supervisor, which the test binary has to act as.
func (s Shell) Run(ctx context.Context, spec executor.Spec, run *local.Run) (executor.Result, error) {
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

func (s Shell) translate(ctx context.Context, spec executor.Spec, run *local.Run) (string, error) {
	var script executortest.Script
	if err := json.Unmarshal(spec.Settings, &script); err != nil {
		return "", err
	}
	if script.PrintFile != "" {
		cached := filepath.Join(s.Dir.Path, "cache", spec.Files.Version)
		err := s.Dir.BuildOnce(ctx, cached, func(temporary string) error {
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
	add(script.AwaitRenewal != "", `f=$%s; first=$(cat $f); echo $first; echo %s
		while [ $(cat $f) = $first ]; do sleep 0.02; done; cat $f; echo`,
		script.AwaitRenewal, executortest.Waiting)
	add(script.Print != nil, "cat <<'END'\n%sEND",
		strings.Repeat(strings.Join(script.Print, "\n")+"\n", script.Repeats+1))
	add(script.Save != "", `printf '%s' > "$STATE"`, script.Save)
	add(script.SaveWhenStopped != "", `stop() { echo stopping; printf '%s' > "$STATE"; exit 1; }; trap stop INT; %s`,
		script.SaveWhenStopped, Wait)
	add(script.Fail, "exit 1")
	return text.String(), nil
}

// Wait is the command that prints executortest.Waiting, and never ends.
const Wait = "echo " + executortest.Waiting + "; while :; do sleep 0.02; done"
