package executor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
)

// reader is a Follower's place in one stream. It moves on only when the observer has taken what was read.
type reader struct {
	Follower
	handle Handle
	stream Attachment
	// withState is set for a run that changes its stack, and wasResumed if another worker has read its start.
	withState, wasResumed bool
	secrets               map[string]string

	state    []byte
	position Position
	result   *Result

	errors, lastLines []string
}

// goesOn reports whether the run needs no worker, so that the observer has to know how far it has been read.
func (r *reader) goesOn() bool { return r.IsRemote && r.withState }

func (r *reader) attach(ctx context.Context) (err error) {
	r.stream, err = r.Executor.Attach(ctx, r.handle)
	return fault.Wrap(err, "attaching to the run")
}

// passUntilEnd passes on what a run brings while it goes on. What fails in one round is made good by a later one.
// When ctx ends, it stops the run. It gives an error only if it has to leave the run to another worker.
func (r *reader) passUntilEnd(ctx context.Context) error {
	// The observer may be waiting for the database, which must not hold up a cancel.
	beside, leave := context.WithCancelCause(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	helpers.Go(func() { r.stopWhenDone(ctx, beside, leave) })
	helpers.Go(func() { r.keepRenewing(beside) })
	defer helpers.Wait() // or they could reach the order's next run, which has the same handle
	defer leave(nil)
	outputDue, stateDue := time.Tick(outputEvery), time.Tick(stateEvery)
	for {
		var err error
		select {
		case <-outputDue:
			err = r.passOutput(context.WithoutCancel(ctx))
		case <-stateDue:
			err = r.passState(context.WithoutCancel(ctx))
		case <-beside.Done():
			return context.Cause(beside)
		case <-r.stream.Ended():
			return nil
		}
		if r.goesOn() && errors.Is(err, driver.ErrWorkerLeaving) {
			return err
		}
	}
}

// stopWhenDone cancels the run once ctx ends, and tries again if the executor can't be reached. It gives up when beside
// ends.
func (r *reader) stopWhenDone(ctx, beside context.Context, leave context.CancelCauseFunc) {
	select {
	case <-ctx.Done():
	case <-beside.Done():
		return
	}
	if cause := context.Cause(ctx); r.IsRemote && errors.Is(cause, driver.ErrWorkerLeaving) {
		leave(cause)
		return
	}
	for r.Executor.Cancel(beside, r.handle) != nil {
		select {
		case <-time.After(time.Second):
		case <-beside.Done():
			return
		}
	}
}

// keepRenewing leaves the run its old files after a failure, and tries again.
func (r *reader) keepRenewing(ctx context.Context) {
	for due := time.Tick(renewEvery); r.SecretFiles != nil; {
		select {
		case <-due:
		case <-ctx.Done():
			return
		}
		files, err := r.SecretFiles(ctx)
		if err == nil && !maps.Equal(files, r.secrets) && r.Executor.Renew(ctx, r.handle, files) == nil {
			r.secrets = files
		}
	}
}

// passRest passes on all that is left of a run that has ended, and keeps trying while the observer fails.
func (r *reader) passRest(ctx context.Context) error {
	err := r.patiently(func() error {
		if err := r.passState(ctx); err != nil {
			return err
		}
		return r.passOutput(ctx)
	})
	if err == nil && r.result == nil {
		return errors.New("the run's stream has ended without a result")
	}
	return err
}

func (r *reader) patiently(try func() error) error {
	patience := cmp.Or(r.Patience, defaultPatience)
	for start := time.Now(); ; time.Sleep(min(time.Second, patience)) {
		switch err := try(); {
		case err == nil, errors.Is(err, ErrUnknownRun), errors.Is(err, ErrOutOfReach),
			errors.Is(err, driver.ErrWorkerLeaving):
			return err
		case time.Since(start) > patience:
			return fmt.Errorf("%w: %w", ErrUnsaved, err)
		}
	}
}

func (r *reader) passState(ctx context.Context) error {
	if !r.withState {
		return nil
	}
	state, err := r.stream.State(ctx)
	if err != nil || state == nil || bytes.Equal(state, r.state) {
		return err
	}
	if err := r.Observer.State(ctx, state); err != nil {
		return err
	}
	r.state = state
	return nil
}

// passOutput passes on each line that is new.
func (r *reader) passOutput(ctx context.Context) error {
	for {
		chunk, err := r.stream.Read(ctx, r.position)
		if err != nil {
			return err
		}
		if len(chunk.Lines) == 0 {
			r.result = chunk.Result
			return nil
		}
		events, errorTexts, quotes := r.parse(chunk.Lines)
		if quotes {
			if err := r.passStateOfNow(ctx); err != nil {
				return err
			}
		}
		passed := events
		if r.goesOn() {
			passed = append(passed, driver.Event{Position: progress{at: chunk.Next}.String()})
		}
		if err := r.Observer.Events(ctx, passed); err != nil {
			return err
		}
		r.position = chunk.Next
		r.stream.Acknowledge(chunk.Next)
		r.remember(events, errorTexts)
	}
}

// remember keeps what may explain a failure.
func (r *reader) remember(events []driver.Event, errorTexts []string) {
	r.errors = append(r.errors, errorTexts...)
	for _, event := range events {
		r.lastLines = append(r.lastLines[max(0, len(r.lastLines)-lastLines+1):], event.Text)
	}
}

// recallErrors reads the whole stream again, since another worker may have read the engine's errors.
func (r *reader) recallErrors(ctx context.Context) {
	r.errors, r.lastLines = nil, nil
	for chunk := (Chunk{}); ; {
		var err error
		if chunk, err = r.stream.Read(ctx, chunk.Next); err != nil || len(chunk.Lines) == 0 {
			return // the log has them all the same
		}
		events, errorTexts, _ := r.parse(chunk.Lines)
		r.remember(events, errorTexts)
	}
}

// passStateOfNow lets the observer learn the secrets that lines just read may quote.
func (r *reader) passStateOfNow(ctx context.Context) error {
	if !r.withState {
		return nil
	}
	select {
	case <-r.stream.Ended():
	case <-time.After(StateLag):
	}
	return r.passState(ctx)
}

func (r *reader) parse(lines [][]byte) (events []driver.Event, errorTexts []string, quotes bool) {
	events = make([]driver.Event, len(lines))
	for i, line := range lines {
		if r.Parse == nil {
			events[i].Text = string(line)
			continue
		}
		event, kind := r.Parse(line)
		events[i], quotes = event, quotes || kind != PlainLine
		if kind == ErrorLine {
			errorTexts = append(errorTexts, event.Text)
		}
	}
	return events, errorTexts, quotes
}
