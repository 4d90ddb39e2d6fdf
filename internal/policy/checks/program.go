package checks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
	"cmpd/internal/policy"
)

// engine is the name under which an executor has the Program. It is also the note that tells its supervisor.
const engine = "check"

// The plan is at the top of the work folder, and the folders are in its source.
const (
	planName     = "plan.json"
	templateName = "template-files"
	outputName   = "out"
	// workName is the program's working folder. It is empty, since tools look there for their settings.
	workName = "work"
)

const (
	maxPrinted = 32 << 20
	// firstAbnormalExit is the least status with which a shell or the sandbox says that a program could not be started,
	// or was killed.
	firstAbnormalExit = 126
)

var errPrintedTooMuch = fmt.Errorf("it printed more than %d MB", maxPrinted>>20)

func init() {
	if local.SupervisorNotes()[engine] != "" {
		os.Exit(local.Supervise(os.Args[1:], local.Hooks{}))
	}
}

// task is a run's settings.
type task struct {
	Command   []string      `json:"command"`
	TimeLimit time.Duration `json:"time_limit"`
	// Folder is the template's, among the run's files.
	Folder string `json:"folder,omitempty"`
}

// ending is the value of a run's result. Its artifacts are the files in the output folder.
type ending struct {
	// Failure says why the program has not come to an end of its own; empty if it has.
	Failure  string `json:"failure,omitempty"`
	ExitCode int    `json:"exit_code"`
	// Printed is the last of its output.
	Printed string `json:"printed"`
}

// Program is the local executor's program for checks.
type Program struct{}

// Engines names the one that stands for all checks.
func (Program) Engines() []string { return []string{engine} }

// SharedDirs are none.
func (Program) SharedDirs() []string { return nil }

// TrustedPaths are none but those on PATH, which every run has.
func (Program) TrustedPaths(context.Context) []string { return nil }

// Layout has the plan, which holds sensitive values.
func (Program) Layout() local.Layout {
	return local.Layout{Inputs: []string{planName}, Secrets: []string{planName}}
}

// Run runs a check's command under a supervisor.
func (Program) Run(ctx context.Context, spec executor.Spec, run *local.Run) (result executor.Result, err error) {
	var t task
	if err := json.Unmarshal(spec.Settings, &t); err != nil {
		return result, err
	}
	if err := fill(run.Folder, spec); err != nil {
		return result, fmt.Errorf("filling the work folder: %w", err)
	}
	end := t.run(ctx, spec.Env, run)
	if end.Failure == "" {
		if result.Artifacts, err = readOutput(run.Folder); err != nil {
			end.Failure = fmt.Sprintf("what it left in %s can't be read: %s", policy.OutputDir, err)
			end.Printed = ""
		}
	}
	result.Value, err = json.Marshal(end)
	return result, err
}

func fill(folder local.Folder, spec executor.Spec) error {
	for _, name := range []string{outputName, workName} {
		if err := os.MkdirAll(filepath.Join(folder.Source(), name), 0o700); err != nil {
			return err
		}
	}
	if source := spec.Files.Source; source != nil {
		if err := source.Extract(filepath.Join(folder.Source(), templateName), nil); err != nil {
			return err
		}
	}
	return fsutil.Write(folder.File(planName), spec.Artifacts[planName])
}

// words gives the command with its paths filled in.
func (t task) words(folder local.Folder) []string {
	paths := strings.NewReplacer(
		policy.PlanFile, folder.File(planName),
		policy.TemplateDir, filepath.Join(folder.Source(), templateName, t.Folder),
		policy.OutputDir, filepath.Join(folder.Source(), outputName),
	)
	words := make([]string, len(t.Command))
	for i, word := range t.Command {
		words[i] = paths.Replace(word)
	}
	return words
}

func (t task) run(ctx context.Context, env map[string]string, run *local.Run) ending {
	words := t.words(run.Folder)
	program, err := exec.LookPath(words[0])
	if err != nil {
		return ending{Failure: fmt.Sprintf("the program %s can't be started on the worker: %s",
			t.Command[0], errors.Unwrap(err))}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(t.TimeLimit, func() { stop(fmt.Errorf("it timed out after %s", t.TimeLimit)) }).Stop()
	// The program prints into a file. Only the supervisor writes here, and only if that did not exit by itself.
	var complaint bytes.Buffer
	launch := func(env map[string]string) error {
		cmd := exec.CommandContext(ctx, process.Self, words[1:]...)
		cmd.Dir, cmd.Env, cmd.Stderr = filepath.Join(run.Folder.Source(), workName), process.Environ(env), &complaint
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
		cmd.SysProcAttr, cmd.WaitDelay = process.Tied(&syscall.SysProcAttr{}, syscall.SIGTERM), 10*time.Second
		return cmd.Run()
	}
	command := local.Command{Path: program, Env: env, Notes: map[string]string{engine: engine}}
	printed, err := run.CaptureEnd(command, launch, maxPrinted, func() { stop(errPrintedTooMuch) })
	end := ending{Printed: string(printed)}
	switch exit, hasExited := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		end.Failure = context.Cause(ctx).Error()
	case err == nil:
	case complaint.Len() > 0:
		cause := strings.TrimPrefix(strings.TrimSpace(complaint.String()), local.NotFinished)
		end.Failure = "it crashed (" + cause + ")"
	case hasExited && exit.Exited() && exit.ExitCode() < firstAbnormalExit:
		end.ExitCode = exit.ExitCode()
	default:
		end.Failure = "it crashed (" + err.Error() + ")"
	}
	return end
}
