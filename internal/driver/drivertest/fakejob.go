package drivertest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/platform/seal"
)

// fakeJob is a job of either fake. They differ only in where its apply runs.
type fakeJob struct {
	cloud   *Cloud
	request driver.Request
	handle  executor.Handle
	home    driver.Home
	run     func(ctx context.Context, spec executor.Spec, observer driver.Observer) error
}

// fakePlan is what an apply is to do.
type fakePlan struct {
	Stack   string                `json:"stack"`
	Destroy bool                  `json:"destroy,omitempty"`
	Steps   []fakeStep            `json:"steps"`
	Drift   []fakeStep            `json:"drift"`
	Outputs map[string]fakeOutput `json:"outputs"`
}

// fakeStep is one change. Before is nil for a create, and After for a delete.
type fakeStep struct {
	Action  driver.Action `json:"action"`
	Address string        `json:"address"`
	Before  *fakeThing    `json:"before,omitempty"`
	After   *fakeResource `json:"after,omitempty"`
}

func (j *fakeJob) deployment() driver.Deployment {
	return driver.Deployment{
		TemplateVersion: j.request.Template.Version, Engine: j.request.Settings.Engine, EngineVersion: "1.0.0",
	}
}

func (j *fakeJob) basis() string {
	r := j.request
	return digest(j.deployment(), r.Destroy, r.Options, string(r.State), seal.Reveal(r.Variables), seal.Reveal(r.Env))
}

func digest(values ...any) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(asJSON(values)))) }

// work compares what the template asks for with what the cloud has of the state.
func (j *fakeJob) work(state fakeState) (fakePlan, error) {
	plan := fakePlan{Stack: j.request.StackName, Destroy: j.request.Destroy, Outputs: map[string]fakeOutput{}}
	var goal fakeGoal
	if !plan.Destroy {
		var err error
		if goal, err = j.request.Template.Rules.(*fakeTemplate).goal(j.cloud, j.request.Variables); err != nil {
			return plan, err
		}
	}
	state, plan.Drift = j.cloud.refresh(state)
	for _, thing := range slices.Backward(state.Resources) {
		if !slices.ContainsFunc(goal.Resources, func(r fakeResource) bool { return r.address() == thing.address() }) {
			plan.Steps = append(plan.Steps, fakeStep{driver.Delete, thing.address(), &thing, nil})
		}
	}
	for _, wanted := range goal.Resources {
		switch thing, exists := state.find(wanted.address()); {
		case !exists:
			plan.Steps = append(plan.Steps, fakeStep{driver.Create, wanted.address(), nil, &wanted})
		case thing.Tainted:
			plan.Steps = append(plan.Steps, fakeStep{driver.Replace, wanted.address(), &thing, &wanted})
		case digest(thing.Input, thing.Secret) != digest(wanted.Input, wanted.Secret), wanted.Fails != "":
			plan.Steps = append(plan.Steps, fakeStep{driver.Update, wanted.address(), &thing, &wanted})
		}
	}
	if targets := j.request.Options.Target; len(targets) > 0 {
		plan.Steps = slices.DeleteFunc(plan.Steps,
			func(s fakeStep) bool { return !slices.Contains(targets, s.Address) })
	}
	for name, value := range goal.Outputs {
		plan.Outputs[name] = fakeOutput{Value: value}
	}
	for name, value := range goal.SecretOutputs {
		plan.Outputs[name] = fakeOutput{Value: value, Sensitive: true}
	}
	return plan, nil
}

func (j *fakeJob) Plan(ctx context.Context, observer driver.Observer) (*driver.Plan, error) {
	j.cloud.note("plan " + j.request.StackName)
	if err := observer.Events(ctx, []driver.Event{{Text: "The fake engine plans."}}); err != nil {
		return nil, err
	}
	if err := j.cloud.pass(ctx, Planning); err != nil {
		return nil, err
	}
	state, err := parseFakeState(j.request.State)
	if err != nil {
		return nil, err
	}
	plan, err := j.work(state)
	if err != nil {
		return nil, err
	}
	archive := []byte(asJSON(plan))
	return &driver.Plan{
		Deployment: j.deployment(), Basis: j.basis(), Archive: archive, JSON: archive,
		Shown: plan.changes(state, j.request.Redactor), Judged: plan.changes(state, nil),
	}, nil
}

func (p fakePlan) changes(state fakeState, redactor *seal.Redactor) driver.Changes {
	return driver.Changes{
		Resources: changesOf(p.Steps, redactor), Drift: changesOf(p.Drift, redactor),
		Outputs:     driver.Compare(hiddenOutputs(state.Outputs), hiddenOutputs(p.Outputs), redactor),
		Fingerprint: digest(p.Steps, p.Outputs),
	}
}

func changesOf(steps []fakeStep, redactor *seal.Redactor) []driver.Change {
	changes := []driver.Change{}
	for _, step := range steps {
		var before, after any
		if step.Before != nil {
			before = step.Before.attributes(step.Before.ID)
		}
		if step.Action == driver.Update {
			after = step.After.attributes(step.Before.ID)
		} else if step.After != nil {
			after = step.After.attributes(driver.Pending{})
		}
		change := driver.Change{Address: step.Address, Action: step.Action, Type: typeAt(step.Address)}
		changes = append(changes, change.With(before, after, redactor))
	}
	return changes
}

func (j *fakeJob) CanApply(_ context.Context, saved *driver.Plan) (bool, error) {
	return saved.Basis == j.basis(), nil
}

func (j *fakeJob) Discard(context.Context, *driver.Plan) error {
	j.cloud.note("discard " + j.request.StackName)
	return nil
}

func (j *fakeJob) Record(*driver.Plan) (driver.Record, error) {
	handle, err := json.Marshal(j.handle)
	return driver.Record{Deployment: j.deployment(), Handle: handle, Home: j.home}, err
}

func (j *fakeJob) Apply(ctx context.Context, saved *driver.Plan, observer driver.Observer) error {
	j.cloud.note("apply " + j.request.StackName)
	spec := executor.Spec{
		Handle: j.handle, Engine: j.request.Settings.Engine, Command: "apply", ChangesStack: true,
		Files: executor.Files{Version: j.request.Template.Version}, State: j.request.State,
	}
	if saved != nil {
		spec.Secrets = saved.Archive
		return j.run(ctx, spec, observer)
	}
	state, err := parseFakeState(j.request.State)
	if err != nil {
		return err
	}
	plan, err := j.work(state)
	if err != nil {
		return err
	}
	spec.Secrets = json.RawMessage(asJSON(plan))
	return j.run(ctx, spec, observer)
}
