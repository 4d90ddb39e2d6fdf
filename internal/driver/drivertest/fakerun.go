package drivertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/format/jsonval"
)

// fakeRun is the engine of the fakes at work. It sees only its spec and the cloud.
type fakeRun struct {
	*executortest.Run
	cloud *Cloud
	stack string
	state fakeState
}

// apply is the program that an executor runs for the fakes.
func (c *Cloud) apply(ctx context.Context, spec executor.Spec, run *executortest.Run) (executor.Result, error) {
	var plan fakePlan
	if err := jsonval.Unmarshal(spec.Secrets, &plan); err != nil {
		return executor.Result{}, fmt.Errorf("reading the plan: %w", err)
	}
	state, err := parseFakeState(spec.State)
	if err != nil {
		return executor.Result{}, err
	}
	state, _ = c.refresh(state)
	state.Lineage, state.KeptByService = cmp.Or(state.Lineage, rand.Text()), spec.Engine == FakeServiceEngine
	r := &fakeRun{Run: run, cloud: c, stack: plan.Stack, state: state}
	r.save()
	for _, step := range plan.Steps {
		r.report(driver.Planned, step, "")
	}
	done := map[driver.Action]int{}
	for _, step := range plan.Steps {
		if err := r.take(ctx, step); err != nil {
			r.report(driver.Failed, step, "")
			return executor.Result{}, fmt.Errorf("%s: %w", step.Address, err)
		}
		done[step.Action]++
	}
	r.state.Outputs, r.state.KeptByService = plan.Outputs, r.state.KeptByService && !plan.Destroy
	r.save()
	r.say(fmt.Sprintf("The fake engine is done: %d added, %d changed, %d destroyed.",
		done[driver.Create]+done[driver.Replace], done[driver.Update], done[driver.Delete]+done[driver.Replace]))
	return executor.Result{}, nil
}

// take makes one change. It waits for a Hold after the cloud has changed and before the state has, which is the worst
// moment for a run to be stopped: only a service still knows then what it has made.
func (r *fakeRun) take(ctx context.Context, step fakeStep) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.report(driver.Begun, step, "")
	thing, err := r.cloud.change(r.stack, step)
	if err != nil {
		return err
	}
	if step.After == nil {
		r.state.remove(step.Address)
	} else {
		if err := r.cloud.pass(ctx, step.Address); err != nil && !r.state.KeptByService {
			return err
		} else if err != nil {
			thing.Fails = err.Error()
		}
		thing.Tainted = thing.Fails != "" && step.Action != driver.Update
		r.state.put(thing)
	}
	r.save()
	if thing.Says != "" {
		r.say(step.Address + " says: " + thing.Says)
	}
	if thing.Fails != "" {
		return errors.New(thing.Fails)
	}
	r.report(driver.Finished, step, thing.ID)
	return nil
}

func (r *fakeRun) save() {
	r.state.Serial++
	r.SaveState([]byte(asJSON(r.state)))
}

func (r *fakeRun) say(text string) { r.Print(asJSON(driver.Event{Text: text})) }

// report prints a line such as "thing.disk: create begun".
func (r *fakeRun) report(phase driver.Phase, step fakeStep, id string) {
	r.Print(asJSON(driver.Event{
		Text:  fmt.Sprintf("%s: %s %s", step.Address, step.Action, phase),
		Phase: phase, Action: step.Action, Address: step.Address, ID: id,
	}))
}

func parseFakeEvent(line []byte) driver.Event {
	var event driver.Event
	if json.Unmarshal(line, &event) != nil {
		return driver.Event{Text: string(line)}
	}
	return event
}
