package enterprise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// position is how far a run has been passed on. It is stored with the events, and another worker goes on from it.
type position struct {
	Run    string        `json:"run,omitempty"`
	Status tfe.RunStatus `json:"status,omitempty"`
	Plan   logPosition   `json:"plan,omitzero"`
	Apply  logPosition   `json:"apply,omitzero"`
	// IsAccepted is set once cmpd has found the plan to be one that it may confirm.
	IsAccepted bool `json:"is_accepted,omitempty"`
}

// run follows one run of the service.
type run struct {
	*session
	observer driver.Observer
	parser   *parser
	// latest is the run as it was last seen, and since when it has had that status.
	latest *tfe.Run
	since  time.Time
	at     position
	// isStopping reports whether the run is to be ended. stoppedAt is when that was first tried.
	isStopping func() bool
	stoppedAt  time.Time
	// wasCancelled keeps the engine from a second interrupt, at which it would give up without writing its state.
	wasCancelled bool
}

func (s *session) newRun(id string, observer driver.Observer) *run {
	return &run{
		session: s, observer: observer, latest: &tfe.Run{ID: id}, at: position{Run: id},
		parser:     &parser{parseJSON: s.service.ParseEvent, begun: map[string]driver.Action{}},
		isStopping: func() bool { return s.order.Err() != nil },
	}
}

// tell passes on events with the position after them. That has an event of its own, since others may be held back.
func (r *run) tell(ctx context.Context, events ...driver.Event) error {
	events = append(events, driver.Event{Position: jsonval.Text(r.at)})
	return r.store(ctx, func() error { return r.observer.Events(ctx, events) })
}

func (r *run) refresh(ctx context.Context) error {
	latest, err := fetch(ctx, r.client, "asking about the run "+r.at.Run, func() (*tfe.Run, error) {
		return r.Runs.Read(ctx, r.at.Run)
	})
	if err != nil {
		return err
	}
	if latest.Status != r.latest.Status {
		r.since = time.Now()
	}
	r.latest = latest
	return nil
}

// follow passes on the run's log until it is over, or a step says that this is far enough. If the order is to stop,
// it ends the run instead of taking steps.
func (r *run) follow(ctx context.Context, step func(context.Context) (isEnough bool, err error)) error {
	for pause := r.newPause(r.poll); ; {
		if err := r.refresh(ctx); err != nil {
			return err
		}
		if err := r.readPlanLog(ctx); err != nil || isOver(r.latest) {
			return err
		}
		if err := r.announce(ctx); err != nil {
			return err
		}
		if err := r.readApplyLog(ctx); err != nil {
			return err
		}
		waiting := ctx
		if r.isStopping() {
			if err := r.stop(ctx); err != nil {
				return err
			}
		} else if isEnough, err := step(ctx); isEnough || err != nil {
			return err
		} else if r.order.Err() == nil {
			waiting = r.order
		}
		if r.latest.Status == tfe.RunConfirmed {
			pause = r.newPause(r.poll)
		}
		if pause.wait(waiting, 0) != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// announce says what the run waits for, unless that is only for a moment.
func (r *run) announce(ctx context.Context) error {
	text := describeStatus(r.latest)
	if text == "" || r.latest.Status == r.at.Status || !awaitsOverride(r.latest) && time.Since(r.since) < 2*r.poll {
		return nil
	}
	var lines []string
	if awaitsOverride(r.latest) {
		lines = r.objections(ctx)
	} else if r.latest.Status == tfe.RunPending && !r.request.PlanOnly {
		// A call that was given up for lost may have made the run that is ahead.
		if err := r.dropWaiting(ctx, r.at.Run); err != nil {
			return err
		}
	}
	r.at.Status = r.latest.Status
	return r.tell(ctx, asEvents(append(lines, text))...)
}

func asEvents(lines []string) (events []driver.Event) {
	for _, line := range lines {
		events = append(events, driver.Event{Text: line})
	}
	return events
}

// stop never forces a run to end, which could lose its state.
func (r *run) stop(ctx context.Context) error {
	if r.stoppedAt.IsZero() {
		r.stoppedAt = time.Now()
		r.log("Stopping the run.")
	}
	if grace := cmp.Or(r.service.CancelGrace, 5*time.Minute); time.Since(r.stoppedAt) > grace {
		return fmt.Errorf("the run has not stopped within %s", grace)
	}
	actions := cmp.Or(r.latest.Actions, &tfe.RunActions{})
	if !actions.IsDiscardable && (r.wasCancelled || !actions.IsCancelable) {
		return nil
	}
	if err := r.end(ctx, r.latest); err != nil {
		r.logf("Warning: %s", r.explain("stopping the run", err)) // the next look shows whether it is still needed
	} else {
		r.wasCancelled = !actions.IsDiscardable
	}
	return nil
}

// confirm has the service apply the run's plan.
func (r *run) confirm(ctx context.Context) error {
	r.mayBeApplying = true
	err := r.call(ctx, "confirming the run", func() error {
		refusal := r.Runs.Apply(ctx, r.at.Run, tfe.RunApplyOptions{Comment: new("cmpd lets this plan through.")})
		if refusal == nil {
			return nil
		}
		// Its answer may have been lost, or somebody in the service been quicker.
		if err := r.refresh(ctx); err != nil || !awaitsConfirmation(r.latest) {
			return err
		}
		_, r.mayBeApplying = errors.AsType[passingError](refusal)
		return refusal
	})
	if err == nil {
		r.latest.Status = tfe.RunConfirmed
	}
	return err
}

// outcome is that of a run that is over, and whose logs have been read.
func (r *run) outcome(ctx context.Context) error {
	switch r.latest.Status {
	case tfe.RunApplied, tfe.RunPlannedAndFinished:
		return nil
	case tfe.RunDiscarded, tfe.RunCanceled, forceCanceled:
		cause := context.Cause(r.order)
		if cause == nil {
			cause = fmt.Errorf("the run %s was %s in the service", r.at.Run,
				strings.ReplaceAll(string(r.latest.Status), "_", "-"))
		}
		return driver.RunError{Ending: driver.CutShort, Err: cause}
	}
	if failure := r.parser.failure(); failure != "" {
		return errors.New(failure)
	}
	if objections := r.objections(ctx); len(objections) > 0 {
		return errors.New("the service has stopped the run:\n" + strings.Join(objections, "\n"))
	}
	return fmt.Errorf("the run %s has ended as %s: see %s", r.at.Run, r.latest.Status, r.link())
}

func (r *run) link() string {
	return fmt.Sprintf("%s/app/%s/workspaces/%s/runs/%s",
		strings.TrimSuffix(r.place.Address, "/"), r.place.Organization, r.workspace.Name, r.at.Run)
}
