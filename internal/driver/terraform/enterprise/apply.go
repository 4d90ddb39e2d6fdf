package enterprise

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfplan"
)

// handle names a run by its message, which is known before the run is.
type handle struct {
	Message string `json:"service_run"`
	// IsGated is set if only the plan that has passed the order's gate may be confirmed.
	IsGated bool `json:"is_gated,omitempty"`
	// From is set if the run had been queued and followed already.
	From position `json:"from,omitzero"`
}

// IsHandle reports whether a run's handle is of this package.
func IsHandle(data json.RawMessage) bool {
	var h handle
	return json.Unmarshal(data, &h) == nil && h.Message != ""
}

var errAnotherPlan = errors.New(
	"the service's plan is no longer the one that was let through, so it was discarded. Nothing was applied")

func isLeaving(order context.Context) bool {
	return errors.Is(context.Cause(order), driver.ErrWorkerLeaving)
}

// untilLeaving gives the context for an apply's calls, which ends only if the worker has to leave.
func untilLeaving(order context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(order))
	leave := func() {
		if isLeaving(order) {
			cancel(context.Cause(order))
		}
	}
	leave()
	unhook := context.AfterFunc(order, leave)
	return ctx, func() { unhook(); cancel(nil) }
}

// endingOf leaves the rest to another worker, if this one has to leave.
func endingOf(order context.Context, err error) error {
	if err != nil && isLeaving(order) {
		return driver.RunError{Ending: driver.GoesOn, Err: context.Cause(order)}
	}
	return err
}

func (j *job) Apply(order context.Context, plan *driver.Plan, observer driver.Observer) error {
	ctx, release := untilLeaving(order)
	defer release()
	j.order = order
	err := j.apply(ctx, plan, observer)
	j.isTidy = true // what is left is the stack's
	return endingOf(order, err)
}

func (j *job) apply(ctx context.Context, plan *driver.Plan, observer driver.Observer) error {
	if j.hasNothingToDestroy() {
		return j.finishDestroy(ctx, observer)
	}
	var configurationID string
	if j.run == nil {
		// From here on, a destroy looks for the workspace.
		err := j.storeState(ctx, observer)
		if err != nil {
			return err
		}
		if configurationID, _, err = j.setUp(j.order); err != nil {
			return err
		}
	}
	j.copied.MayBeBehind = true
	if err := j.storeState(ctx, observer); err != nil {
		return err
	}
	if j.run == nil {
		if err := j.start(ctx, observer, configurationID, nil); err != nil {
			return err
		}
	}
	j.run.observer = observer
	return j.run.apply(ctx, plan)
}

// Resume follows a run from where another worker has left it.
func (s Service) Resume(
	order context.Context, request driver.Request, recorded driver.Run, observer driver.Observer,
) error {
	var h handle
	if err := json.Unmarshal(recorded.Handle, &h); err != nil {
		return fmt.Errorf("reading the run's handle: %w", err)
	}
	if recorded.Position != "" {
		h.From = position{}
		if err := json.Unmarshal([]byte(recorded.Position), &h.From); err != nil {
			return fmt.Errorf("reading the run's position: %w", err)
		}
	}
	session, err := s.newSession(order, request)
	if err != nil {
		return err
	}
	ctx, release := untilLeaving(order)
	defer release()
	return endingOf(order, session.resume(ctx, h, observer))
}

func (s *session) resume(ctx context.Context, h handle, observer driver.Observer) error {
	s.mayBeApplying = true
	if err := s.open(ctx); err != nil {
		return s.lostSight(err)
	}
	if s.workspace == nil && s.request.Destroy {
		return s.finishDestroy(ctx, observer)
	}
	if s.workspace != nil && h.From.Run == "" {
		found, err := s.findRun(ctx, h.Message)
		if err != nil {
			return s.lostSight(err)
		} else if found != nil {
			h.From.Run = found.ID
		}
	}
	if s.workspace == nil || h.From.Run == "" {
		return driver.ErrNeverStarted
	}
	r := s.newRun(h.From.Run, observer)
	r.at = h.From
	var plan *driver.Plan
	if h.IsGated {
		if plan = s.request.Saved; plan == nil {
			plan = &driver.Plan{} // which no run's is the same as
		}
	}
	s.copied.MayBeBehind = true
	if err := s.storeState(ctx, observer); err != nil {
		return err
	}
	return r.apply(ctx, plan)
}

// apply confirms the run if its plan is the given one, or if that is nil, and follows it to its end.
func (r *run) apply(ctx context.Context, plan *driver.Plan) error {
	var refusal error
	r.isStopping = func() bool { return refusal != nil || r.order.Err() != nil && !isLeaving(r.order) }
	hasConfirmed := false
	err := r.follow(ctx, func(ctx context.Context) (bool, error) {
		r.mayBeApplying = r.mayBeApplying || isConfirmed(r.latest)
		if hasConfirmed || !awaitsConfirmation(r.latest) {
			return false, nil
		}
		if refusal = r.accept(ctx, plan); refusal == nil && r.order.Err() == nil {
			refusal, hasConfirmed = r.confirm(ctx), true
		}
		if driver.EndingOf(refusal) == driver.GoesOn {
			return false, refusal
		}
		return false, nil
	})
	if err == nil {
		err = r.collect(ctx)
	}
	if err != nil {
		return r.lostSight(errors.Join(refusal, err))
	}
	err = r.outcome(ctx)
	switch {
	case err != nil && refusal != nil:
		return refusal
	case err == nil && r.request.Destroy:
		return r.finishDestroy(ctx, r.observer)
	}
	return err
}

// accept is an error unless the run's plan may be confirmed. It tells the journal what is planned.
func (r *run) accept(ctx context.Context, expected *driver.Plan) error {
	if r.at.IsAccepted {
		return nil
	}
	data, err := r.planJSON(ctx)
	if err != nil {
		return err
	}
	if _, err := engineOf(data); err != nil {
		return err
	}
	if _, err := tfplan.Parse(data, r.request.Redactor); err != nil {
		return err
	}
	changes, err := tfplan.Parse(data, nil)
	if err != nil {
		return err
	} else if expected != nil && changes.Fingerprint != expected.Shown.Fingerprint {
		return errAnotherPlan
	}
	var events []driver.Event
	for _, change := range changes.Resources {
		events = append(events, driver.Event{Phase: driver.Planned, Action: change.Action, Address: change.Address})
	}
	r.at.IsAccepted = true
	return r.tell(ctx, events...)
}

// collect stores what a run that is over has brought.
func (r *run) collect(ctx context.Context) error {
	if _, err := r.readState(ctx); err != nil {
		return err
	}
	if r.latest.Status == tfe.RunApplied && r.copied.StateVersion == "" {
		return fmt.Errorf("the run was applied, and the token may not read the state of %s", r.workspace.Name)
	}
	r.copied.MayBeBehind = false
	if err := r.storeState(ctx, r.observer); err != nil {
		return err
	}
	return r.readApplyLog(ctx)
}

func (s *session) finishDestroy(ctx context.Context, observer driver.Observer) error {
	if s.workspace != nil {
		// Only with this state does a worker that takes over accept that the workspace is gone.
		s.copied.MayBeBehind = false
		if err := s.storeState(ctx, observer); err != nil {
			return err
		}
		if err := s.dropWaiting(ctx, ""); err != nil {
			return err
		}
		if err := s.removeWorkspace(ctx); err != nil {
			return err
		}
	}
	s.copied.IsRemoved = true
	return s.storeState(ctx, observer)
}

// lostSight is the error of a run that the service no longer tells about.
func (s *session) lostSight(err error) error {
	if driver.EndingOf(err) == driver.GoesOn {
		return err
	}
	return driver.RunError{Ending: driver.Unread, Err: err, Remains: "the run may still be going on at " + s.host +
		", and the stack's next order waits for it and reads its state"}
}
