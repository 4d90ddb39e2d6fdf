package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Run is a run that has been recorded, and may have started.
type Run struct {
	Handle json.RawMessage
	// Position is that of the last event which was stored with one.
	Position string
	// Place is set for a run that is OnNode.
	Place Place
	// GivenUp is set for such a run if an operator has let its stack go on without it. It is to be stopped.
	GivenUp bool
}

// Observer stores what a run brings. After an error it has stored nothing of that call, and can be offered it again.
type Observer interface {
	// State takes a whole state that differs from the last.
	State(ctx context.Context, state []byte) error
	Events(ctx context.Context, events []Event) error
}

// Event is one thing that an engine said. Nothing in it is redacted.
type Event struct {
	// Text is for the log; empty if there is nothing to show.
	Text string
	// Phase is set if the event is about a change to the resource at Address. ID is known once that is finished.
	Phase       Phase
	Action      Action
	Address, ID string
	// Position, if set, comes back in the Run that is resumed, so that no event is passed on twice.
	Position string
	// IsLast says of a run that is OnNode that all of it has been passed on, and that its machine has let go of it.
	IsLast bool
}

// Phase is how far a change to a resource has come.
type Phase string

// The phases.
const (
	Planned  Phase = "planned"
	Begun    Phase = "begun"
	Finished Phase = "finished"
	Failed   Phase = "failed"
)

// Ending says how much is known of the end of a run, and so how far its events can be trusted.
type Ending int

const (
	// RanToEnd is for a run that ended by itself. A create that failed has made nothing that was not reported.
	RanToEnd Ending = iota
	// CutShort is for one that was stopped, and whose events have all been read. A create that failed may have been on
	// its way to the cloud.
	CutShort
	// Unread is for one whose last events are missing. It may have begun any change that it had planned.
	Unread
	// GoesOn is for one that needs no worker, and has not been followed to its end. It has to be resumed.
	GoesOn
)

// RunError is the error of a run that did not simply fail.
type RunError struct {
	Ending Ending
	Err    error
	// Remains says what the run may have left in the engine's service, and may be empty. An order that was stopped
	// shows it too, though it shows nothing else of the error.
	Remains string
}

func (e RunError) Error() string {
	if e.Remains == "" {
		return e.Err.Error()
	}
	return e.Err.Error() + "; " + e.Remains
}

func (e RunError) Unwrap() error { return e.Err }

// EndingOf says how the run ended that gave this error, which may be nil.
func EndingOf(err error) Ending {
	runError, _ := errors.AsType[RunError](err)
	return runError.Ending
}

var (
	// ErrWorkerLeaving is in the cause of a context that ended because the worker is stopping, or has lost the stack
	// lock. Nobody has asked for the run itself to stop.
	ErrWorkerLeaving = errors.New("the worker has to leave the run")
	// ErrNeverStarted says that a recorded run has had no effect, and never will.
	ErrNeverStarted = errors.New("the run never started")
)

// WithRemains adds what a run that has failed may have left to the cause for which it was stopped.
func WithRemains(cause, failure error) error {
	if run, _ := errors.AsType[RunError](failure); run.Remains != "" {
		return fmt.Errorf("%w; %s", cause, run.Remains)
	}
	return cause
}
