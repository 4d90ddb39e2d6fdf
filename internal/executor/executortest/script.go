package executortest

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"cmpd/internal/executor"
)

// Engine is that of the conformance suite's specs. An executor under test has a program for it that acts out the
// Script in a spec's Settings.
const Engine = "script"

// Waiting is the line that a Script prints when it begins to wait.
const Waiting = "waiting"

// Script says what a run does, in the order of its fields. Its Result has the spec's Secrets for its Value, and the
// spec's Artifacts.
type Script struct {
	// PrintFile prints the one line of a file of the source. Only then does the run need its files.
	PrintFile string `json:"print_file,omitempty"`
	// PrintEnv prints a variable of the environment, and PrintState the state that the run was given.
	PrintEnv   string `json:"print_env,omitempty"`
	PrintState bool   `json:"print_state,omitempty"`
	// AwaitRenewal names a variable with the path of a secret file. The run prints that file and Waiting, waits until
	// the file has changed, and prints it again.
	AwaitRenewal string `json:"await_renewal,omitempty"`
	// Print is printed line by line, and then all over again for each of Repeats.
	Print   []string `json:"print,omitempty"`
	Repeats int      `json:"repeats,omitempty"`
	// Save is a state to leave.
	Save string `json:"save,omitempty"`
	// SaveWhenStopped, if set, makes the run print Waiting, and wait until it is told to stop. Then it prints
	// "stopping", leaves this state, and fails.
	SaveWhenStopped string `json:"save_when_stopped,omitempty"`
	// Fail makes it end with executor.EngineFailed.
	Fail bool `json:"fail,omitempty"`
}

// Spec gives one that acts out the script, and changes its stack.
func (s Script) Spec() executor.Spec {
	settings, _ := json.Marshal(s) // it has only texts, numbers and flags
	return executor.Spec{
		Handle: executor.Handle{StackID: "stack-1", OrderID: "order-1"},
		Engine: Engine, Command: "act", ChangesStack: true, Files: executor.Files{Version: "v1"}, Settings: settings,
	}
}

// ActScript is the Fake's Program for Engine.
func ActScript(ctx context.Context, spec executor.Spec, run *Run) (executor.Result, error) {
	var script Script
	if err := json.Unmarshal(spec.Settings, &script); err != nil {
		return executor.Result{}, fmt.Errorf("reading the script: %w", err)
	}
	if script.PrintFile != "" {
		files, err := run.Files()
		if err != nil {
			return executor.Result{}, err
		}
		run.Print(string(files.Source.Config(".")[script.PrintFile]))
	}
	if script.PrintEnv != "" {
		run.Print(spec.Env[script.PrintEnv])
	}
	if script.PrintState {
		run.Print(string(spec.State))
	}
	if script.AwaitRenewal != "" {
		first := run.SecretFile(script.AwaitRenewal)
		run.Print(first)
		run.Print(Waiting)
		for run.SecretFile(script.AwaitRenewal) == first && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		run.Print(run.SecretFile(script.AwaitRenewal))
	}
	for range script.Repeats + 1 {
		for _, line := range script.Print {
			run.Print(line)
		}
	}
	if script.Save != "" {
		run.SaveState([]byte(script.Save))
	}
	if script.SaveWhenStopped != "" {
		run.Print(Waiting)
		<-ctx.Done()
		run.Print("stopping")
		run.SaveState([]byte(script.SaveWhenStopped))
	}
	if script.Fail || script.SaveWhenStopped != "" {
		return executor.Result{}, &executor.Failure{Cause: executor.EngineFailed, Message: "exit status 1"}
	}
	return executor.Result{Value: spec.Secrets, Artifacts: spec.Artifacts}, nil
}

// RunUntilWaiting starts a script, and acknowledges its output until it waits or has ended.
func RunUntilWaiting(ctx context.Context, on executor.Executor, spec executor.Spec) error {
	if err := on.Start(ctx, spec); err != nil {
		return err
	}
	stream, err := on.Attach(ctx, spec.Handle)
	if err != nil {
		return err
	}
	for position := executor.Position(0); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		chunk, err := stream.Read(ctx, position)
		if err != nil {
			return err
		}
		position = chunk.Next
		stream.Acknowledge(position)
		if n := len(chunk.Lines); chunk.Result != nil || n > 0 && string(chunk.Lines[n-1]) == Waiting {
			return nil
		}
	}
	return ctx.Err()
}
