// Package deploy is the CAPI method that applies or destroys a template. It is the one place that takes a job from
// its plan, through the order's gate, to its apply, whatever the engine.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cmpd/internal/capi"
	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

// Deployer runs templates.
type Deployer struct {
	DB        postgres.DB
	Templates *templates.Service
	Drivers   driver.Set
	States    driver.ScriptFormat
}

// Methods gives ExecuteCommand 1.0, under both of ServiceNow's names. Either serves every engine and every config
// provider, so that a block runs them all unedited.
func (d Deployer) Methods() (methods capi.Registry) {
	for _, provider := range []string{"Terraform OpenSource", "Terraform Enterprise"} {
		methods = append(methods, capi.Method{
			Key: capi.Key{
				Provider: provider, Interface: "Configuration Orchestration Interface",
				Method: "ExecuteCommand", Version: "1.0",
			},
			Parameters: checkedParameters(d.Drivers), Stateful: true,
			Run: d.run, Salvage: d.respond, Resources: d.resources,
		})
	}
	return methods
}

// step is one call of the method.
type step struct {
	Deployer
	capi.Call
	given  parameters
	driver driver.Driver
	place  driver.Place
}

func (d Deployer) run(ctx context.Context, call capi.Call) (any, error) {
	s, err := d.newStep(ctx, call)
	if err != nil {
		return nil, err
	}
	response, err := s.run(ctx)
	if errors.Is(err, driver.ErrTryElsewhere) {
		return nil, capi.Suspension{Cause: capi.NeedsAgent}
	}
	return response, err
}

func (s *step) run(ctx context.Context) (any, error) {
	if run := s.Ledger.TakeUpRun(s.Step); run != nil {
		if failure := s.resume(ctx, *run); !errors.Is(failure, driver.ErrNeverStarted) {
			return s.finish(ctx, failure)
		}
		s.Log("The run had not started yet.")
	}
	if s.given.destroy && s.Intent.Protected && !s.Intent.PlanOnly {
		return nil, errors.New("the stack is protected from deletion")
	}
	return s.planAndApply(ctx)
}

func (d Deployer) newStep(ctx context.Context, call capi.Call) (*step, error) {
	given, err := readParameters(call.Parameters, d.Drivers)
	if err != nil {
		return nil, err
	}
	s := &step{Deployer: d, Call: call, given: given}
	if s.place, err = placeOf(ctx, given, call.Intent); err != nil {
		return nil, err
	}
	own := call.Ledger.Subject().Engine
	if s.driver, err = d.Drivers.For(own); err != nil {
		return nil, err
	}
	if !slices.Contains(s.driver.Engines(), given.Engine) {
		return nil, fmt.Errorf("parameter %s: the stack's state is of the engine %s, which %s can't read",
			ConfigurationParameters, own, given.Engine)
	}
	return s, nil
}

// planAndApply starts the engine only once where no gate has to see a plan.
func (s *step) planAndApply(ctx context.Context) (any, error) {
	var request driver.Request
	job, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (job driver.Job, err error) {
		if request, err = s.request(ctx); err != nil {
			return nil, err
		}
		return s.driver.Prepare(ctx, request)
	})
	if errors.Is(err, errNothingToDestroy) {
		s.Log("The state has no resources, so there is nothing to destroy.")
		return s.respond(ctx, s.Call)
	} else if err != nil {
		return nil, err
	}
	defer s.release(ctx, job)
	var plan *driver.Plan
	if s.Intent.Gate != nil {
		if plan, err = s.passGate(ctx, job, request); err != nil {
			return nil, err
		}
	}
	if s.Intent.PlanOnly {
		return s.respond(ctx, s.Call)
	}
	if s.adopts() {
		return s.adopt(ctx, job, plan, request.State)
	}
	if err := s.begin(ctx, job, plan, nil); err != nil {
		return nil, err
	}
	return s.finish(ctx, job.Apply(ctx, plan, s.Ledger.Observer(s.Step)))
}

// passGate gives the plan that the gate lets through. A saved one that can't be applied any more is made again, and
// the gate says whether the new one still does the same.
func (s *step) passGate(ctx context.Context, job driver.Job, request driver.Request) (plan *driver.Plan, err error) {
	saved, usable := request.Saved, false
	if saved != nil {
		if usable, err = job.CanApply(ctx, saved); err != nil {
			return nil, fmt.Errorf("checking the saved plan: %w", err)
		}
	}
	if usable {
		s.Log("Taking the saved plan.")
		plan = saved
	} else {
		if saved != nil {
			s.Log("A credential, a value, the state or the engine is not what the saved plan was made from, " +
				"so this plans again.")
		}
		if plan, err = job.Plan(ctx, logOnly{s.Ledger.Observer(s.Step)}); err != nil {
			return nil, err
		}
	}
	origin := capi.PlanOrigin{Template: request.Template, Credentials: s.credentials(request)}
	objection := s.Intent.Gate.Pass(ctx, s.Step, plan, origin)
	// A saved plan is another order's too, which may yet be applied.
	if objection != nil && !capi.IsSuspension(objection) && !usable || s.Intent.Speculative {
		s.discard(ctx, job, plan)
	}
	return plan, objection
}

func (s *step) discard(ctx context.Context, job driver.Job, plan *driver.Plan) {
	if err := job.Discard(context.WithoutCancel(ctx), plan); err != nil {
		s.Log("Warning: what the plan has left could not be removed: " + err.Error())
	}
}

func (s *step) release(ctx context.Context, job driver.Job) {
	if releaser, ok := job.(driver.Releaser); ok {
		if err := releaser.Release(context.WithoutCancel(ctx)); err != nil {
			s.Log("Warning: what the plan has left could not be removed: " + err.Error())
		}
	}
}

// logOnly keeps a plan out of the journal and the state, whatever its driver sends.
type logOnly struct{ driver.Observer }

func (logOnly) State(context.Context, []byte) error { return nil }

func (o logOnly) Events(ctx context.Context, events []driver.Event) error {
	lines := make([]driver.Event, len(events))
	for i, event := range events {
		lines[i].Text = event.Text
	}
	return o.Observer.Events(ctx, lines)
}

func (s *step) begin(ctx context.Context, job driver.Job, plan *driver.Plan, adopted []byte) error {
	record, err := job.Record(plan)
	if err != nil {
		return err
	}
	if adopted != nil {
		record.Handle = nil // nothing runs
	}
	return s.Ledger.Begin(ctx, s.Step, record, s.place, adopted)
}

func (s *step) adopts() bool { return s.Intent.Adopt != nil || s.Intent.AdoptNamed != "" }

// adopt takes a state as the stack's, and applies nothing.
func (s *step) adopt(ctx context.Context, job driver.Job, plan *driver.Plan, state []byte) (any, error) {
	if plan != nil {
		s.discard(ctx, job, plan)
	}
	if err := s.begin(ctx, job, plan, state); err != nil {
		return nil, err
	}
	return s.finish(ctx, postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		return s.Ledger.Observer(s.Step).State(ctx, state)
	}))
}

// resume follows a run that an earlier start of the order has left going. It has passed the gate already.
func (s *step) resume(ctx context.Context, run driver.Run) error {
	resumer, ok := s.driver.(driver.Resumer)
	if !ok {
		return driver.ErrNeverStarted
	}
	// An order that is being cancelled still has to reach its run, to stop it.
	request, err := postgres.RetryValueWhileDown(context.WithoutCancel(ctx), s.request)
	if errors.Is(err, errNothingToDestroy) {
		return nil
	} else if err != nil {
		return err
	}
	s.Log("Taking up the run where it was left.")
	return resumer.Resume(ctx, request, run, s.Ledger.Observer(s.Step))
}

// finish gives the response of a run that may have changed something, together with its failure.
func (s *step) finish(ctx context.Context, failure error) (any, error) {
	if driver.EndingOf(failure) == driver.GoesOn {
		return nil, capi.Suspension{Cause: capi.RunGoesOn}
	}
	response, err := s.respond(context.WithoutCancel(ctx), s.Call)
	return response, errors.Join(failure, err)
}
