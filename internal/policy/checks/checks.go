// Package checks runs the programs that judge plans, such as Checkov, and turns what they leave into findings.
//
// A check runs on the worker that has the order, wherever the engine has run. That worker has the plan already, so
// the program is needed on no other machine, and no agent or host can answer in its place.
package checks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
)

// cancelGrace is short, since a check has nothing to finish.
const cancelGrace = time.Second

// Runner runs checks on an executor that has the Program.
type Runner struct{ Executor executor.Executor }

// Input is what a check judges.
type Input struct {
	OrderID  string
	Plan     *driver.Plan
	Template *driver.Template
	// Credentials knows those that the engine was given. They are taken out of the plan.
	Credentials *seal.Redactor
	// Redactor knows all the order's secrets.
	Redactor *seal.Redactor
}

// Run gives a check's verdict, fit to be shown. A program that can't do its work gives a finding, and no error.
func (r Runner) Run(ctx context.Context, check *policy.Check, input Input) (policy.Verdict, error) {
	plan, err := newPlanFile(input.Plan.JSON, input.Credentials)
	if err != nil {
		return policy.Verdict{}, err
	}
	spec, err := newSpec(ctx, check, input, plan)
	if err != nil {
		return policy.Verdict{}, err
	}
	result, err := executor.Follower{Executor: r.Executor, Observer: noObserver{}}.Run(ctx, spec)
	if ctx.Err() != nil {
		return policy.Verdict{}, context.Cause(ctx)
	}
	var end ending
	if err == nil {
		err = json.Unmarshal(result.Value, &end)
	}
	if err != nil {
		end.Failure = "it could not be run: " + err.Error()
	}
	reading := reading{check: check, input: input, plan: plan}
	return policy.VerdictOf(reading.findings(end, result.Artifacts)...).Shown(input.Redactor), nil
}

func newSpec(ctx context.Context, check *policy.Check, input Input, plan planFile) (executor.Spec, error) {
	task := task{Command: check.Command, TimeLimit: check.TimeLimit()}
	spec := executor.Spec{
		// It has a work folder of its own, so that nothing of the engine's is within its reach.
		Handle: executor.Handle{StackID: input.OrderID + "-check", OrderID: input.OrderID},
		Engine: engine, Env: check.Env, Limits: executor.Limits{CancelGrace: cancelGrace},
		Artifacts: map[string][]byte{planName: plan.text},
	}
	if check.ReadsTemplate() {
		source, err := input.Template.Source.Files(ctx)
		if err != nil {
			return spec, fmt.Errorf("unpacking the template: %w", err)
		}
		task.Folder = cmp.Or(source.Resolve(input.Template.Path), ".")
		if _, _, isFile := source.File(task.Folder); isFile {
			task.Folder = path.Dir(task.Folder)
		}
		if !check.TrustTemplate {
			source = source.Without(func(name string) bool { return mayConfigureTools(name, task.Folder) })
		}
		spec.Files = executor.Files{Version: input.Template.Version, Source: source}
	}
	spec.Settings = []byte(jsonval.Text(task))
	return spec, nil
}

// mayConfigureTools reports whether a file is one such as .checkov.yaml or .tfsec/config.yml, with which a template
// could tell a tool what to skip. The template's own folder may have any name.
func mayConfigureTools(name, folder string) bool {
	within := strings.TrimPrefix(name, folder+"/")
	return strings.Contains("/"+within, "/.") && !filetree.IsConfig(name)
}

// noObserver is for a run that has no state, and gives what it has printed in its result.
type noObserver struct{}

func (noObserver) State(context.Context, []byte) error          { return nil }
func (noObserver) Events(context.Context, []driver.Event) error { return nil }
