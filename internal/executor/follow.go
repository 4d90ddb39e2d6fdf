package executor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"cmpd/internal/driver"
)

const (
	// outputEvery is how often a run's output is read while it goes on, and stateEvery how often its state is.
	outputEvery = 100 * time.Millisecond
	stateEvery  = time.Second
	// stateLag is how long an executor is given to copy a state that its engine has written.
	stateLag = 50 * time.Millisecond
	// defaultPatience is how long a worker keeps trying to store the last state while the database is away.
	defaultPatience = 5 * time.Minute
	// lastLines is how many are kept to explain an engine that fails without saying why.
	lastLines = 20
)

// ErrUnsaved says that a run has not been released, because the observer did not take all that it brought.
var ErrUnsaved = errors.New("the newest state is still on the worker's disk")

// Follower runs specs on an executor, and passes their streams on to an observer. It serves every driver.
type Follower struct {
	Executor Executor
	Observer driver.Observer
	// Parse reads one line of output. Nil takes each as text.
	Parse func(line []byte) (driver.Event, LineKind)
	// Explain words the error of a run that failed. Nil leaves it a FailedRun.
	Explain func(FailedRun) error
	// Patience is how long the end of a run is offered to an observer that fails. Zero is five minutes.
	Patience time.Duration
}

// LineKind says whose words a line of output has.
type LineKind int

// The kinds. All but a PlainLine may quote a secret that the run has just made.
const (
	PlainLine LineKind = iota
	// QuotingLine has the words of the template, or of a program that it runs.
	QuotingLine
	// ErrorLine is an error of the engine's.
	ErrorLine
)

// FailedRun is the error of a run whose Result has a Failure, with what the engine said.
type FailedRun struct {
	*Failure
	// Errors holds the text of each line that was an error, and LastLines that of the last few lines.
	Errors, LastLines []string
}

func (f FailedRun) Unwrap() error { return f.Failure }

// Run starts a run, follows it to its end, and releases it. When ctx ends, the run is stopped gently, and Run returns
// once it has. The observer gets the last state however the run ends. The error is a driver.RunError if
// some of the stream was lost, or could not be stored. In the latter case the run is left for Recover.
func (f Follower) Run(ctx context.Context, spec Spec) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if err := f.Executor.Start(ctx, spec); err != nil {
		return Result{}, err
	}
	result, err := f.follow(ctx, spec)
	if driver.EndingOf(err) == driver.Unread && spec.ChangesStack {
		return result, err
	}
	if result.Cause() == NoRoom {
		err = driver.RunError{Ending: driver.Unread, Err: err}
	}
	return result, errors.Join(err, f.Executor.Release(spec.Handle))
}

func (f Follower) follow(ctx context.Context, spec Spec) (Result, error) {
	cancelled := ctx.Done()
	ctx = context.WithoutCancel(ctx)
	attachment, err := f.Executor.Attach(ctx, spec.Handle)
	if err != nil {
		// Nobody would store what the run goes on to make.
		err = errors.Join(fmt.Errorf("attaching to the run: %w", err), f.Executor.Cancel(ctx, spec.Handle))
		return Result{}, driver.RunError{Ending: driver.Unread, Err: err}
	}
	r := &reader{Follower: f, stream: attachment, withState: spec.ChangesStack, state: spec.State}
	r.passUntilEnd(ctx, spec.Handle, cancelled)
	if err := r.passRest(ctx); err != nil {
		return Result{}, driver.RunError{Ending: driver.Unread, Err: err}
	}
	if r.result.Failure == nil {
		return *r.result, nil
	}
	failed := FailedRun{Failure: r.result.Failure, Errors: r.errors, LastLines: r.lastLines}
	if f.Explain != nil {
		return *r.result, f.Explain(failed)
	}
	return *r.result, failed
}

// Recover does the work of driver.Driver's Recover, for a run whose recorded handle is a Handle. It waits for the run
// to end, and passes on what has not been stored yet. It does not release the run, so it can be repeated.
func (f Follower) Recover(ctx context.Context, run driver.Run) (driver.Ending, error) {
	var handle Handle
	if err := json.Unmarshal(run.Handle, &handle); err != nil {
		return driver.Unread, fmt.Errorf("reading the run's handle: %w", err)
	}
	attachment, err := f.Executor.Attach(ctx, handle)
	if errors.Is(err, ErrUnknownRun) {
		return driver.Unread, nil
	} else if err != nil {
		return driver.Unread, fmt.Errorf("attaching to the run: %w", err)
	}
	select {
	case <-attachment.Ended():
	case <-ctx.Done():
		return driver.Unread, ctx.Err()
	}
	r := &reader{Follower: f, stream: attachment, withState: true, position: attachment.Acknowledged}
	if err := r.passRest(ctx); err != nil {
		return driver.Unread, err
	}
	if !attachment.Whole || r.result.Cause() == NoRoom {
		return driver.Unread, nil
	}
	return driver.CutShort, nil
}

// reader is a Follower's place in one stream. It moves on only when the observer has taken what was read.
type reader struct {
	Follower
	stream    Stream
	withState bool

	state    []byte
	position Position
	result   *Result

	errors, lastLines []string
}

// passUntilEnd passes on what a run brings while it goes on. What fails in one round is made good by a later one.
func (r *reader) passUntilEnd(ctx context.Context, handle Handle, cancelled <-chan struct{}) {
	// The observer may be waiting for the database, which must not hold up a cancel.
	var cancelling sync.WaitGroup
	cancelling.Go(func() { r.cancelWhen(ctx, handle, cancelled) })
	defer cancelling.Wait() // or it could reach the order's next run, which has the same handle
	outputDue, stateDue := time.Tick(outputEvery), time.Tick(stateEvery)
	for {
		select {
		case <-outputDue:
			_ = r.passOutput(ctx)
		case <-stateDue:
			_ = r.passState(ctx)
		case <-r.stream.Ended():
			return
		}
	}
}

// cancelWhen cancels the run once the channel is closed, and tries again if the executor can't be reached.
func (r *reader) cancelWhen(ctx context.Context, handle Handle, cancelled <-chan struct{}) {
	select {
	case <-cancelled:
	case <-r.stream.Ended():
		return
	}
	for r.Executor.Cancel(ctx, handle) != nil {
		select {
		case <-time.After(time.Second):
		case <-r.stream.Ended():
			return
		}
	}
}

// passRest passes on all that is left of a run that has ended, and keeps trying while the observer fails.
func (r *reader) passRest(ctx context.Context) error {
	patience := r.Patience
	if patience == 0 {
		patience = defaultPatience
	}
	for start := time.Now(); ; time.Sleep(min(time.Second, patience)) {
		err := r.passState(ctx)
		if err == nil {
			err = r.passOutput(ctx)
		}
		switch {
		case err == nil && r.result == nil:
			return errors.New("the run's stream has ended without a result")
		case err == nil, errors.Is(err, ErrUnknownRun):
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
		if err := r.Observer.Events(ctx, events); err != nil {
			return err
		}
		r.position = chunk.Next
		r.stream.Acknowledge(chunk.Next)
		r.errors = append(r.errors, errorTexts...)
		for _, event := range events {
			r.lastLines = append(r.lastLines[max(0, len(r.lastLines)-lastLines+1):], event.Text)
		}
	}
}

// passStateOfNow lets the observer learn the secrets that lines just read may quote.
func (r *reader) passStateOfNow(ctx context.Context) error {
	if !r.withState {
		return nil
	}
	select {
	case <-r.stream.Ended():
	case <-time.After(stateLag):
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
