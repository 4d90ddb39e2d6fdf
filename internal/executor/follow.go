package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"cmpd/internal/driver"
)

const (
	// outputEvery is how often a run's output is read while it goes on, and stateEvery how often its state is.
	outputEvery = 100 * time.Millisecond
	stateEvery  = time.Second
	// renewEvery is how often its secret files are looked at.
	renewEvery = 2 * time.Second
	// StateLag is how long an executor is given to copy a state that its engine has written.
	StateLag = 50 * time.Millisecond
	// defaultPatience is how long a worker keeps trying to store the last state while the database is away.
	defaultPatience = 5 * time.Minute
	// lastLines is how many are kept to explain an engine that fails without saying why.
	lastLines = 20
)

// ErrUnsaved says that a run has not been released, because the observer did not take all that it brought.
var ErrUnsaved = errors.New("the newest state is still on the disk where the engine ran")

// Follower runs specs on an executor, and passes their streams on to an observer. It serves every driver.
type Follower struct {
	Executor Executor
	// IsRemote is set if that is on another machine, where a run that changes its stack goes on without its worker.
	IsRemote bool
	Observer driver.Observer
	// SecretFiles may be nil.
	SecretFiles driver.SecretFiles
	// CheckLock is that of a driver.Request, and is asked for a Reserver. It may be nil.
	CheckLock func(ctx context.Context) error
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
func (f Follower) Run(ctx context.Context, spec Spec) (_ Result, err error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if f.SecretFiles != nil {
		if spec.SecretFiles, err = f.SecretFiles(ctx); err != nil {
			return Result{}, err
		}
	}
	r := &reader{
		Follower: f, handle: spec.Handle, withState: spec.ChangesStack, state: spec.State, secrets: spec.SecretFiles,
	}
	if err := r.start(ctx, spec); err != nil {
		return Result{}, err
	}
	return r.follow(ctx)
}

// follow reads a run that has started to its end, and releases it.
func (r *reader) follow(ctx context.Context) (Result, error) {
	background, detach := context.WithCancel(context.WithoutCancel(ctx))
	defer detach()
	if err := r.attach(background); err != nil {
		// Nobody would store what the run goes on to make.
		return Result{}, r.unread(errors.Join(err, r.Executor.Cancel(background, r.handle)))
	}
	return r.followAttached(ctx)
}

func (r *reader) followAttached(ctx context.Context) (Result, error) {
	err := r.passUntilEnd(ctx)
	if ctx = context.WithoutCancel(ctx); err == nil {
		err = r.passRest(ctx)
	}
	if err != nil && r.withState {
		return Result{}, r.unread(err)
	} else if err != nil {
		return Result{}, errors.Join(r.unread(err), r.Executor.Release(r.handle))
	}
	failure := r.failure(ctx)
	if !r.goesOn() {
		return *r.result, errors.Join(failure, r.Executor.Release(r.handle))
	}
	if err := r.releaseFromNode(ctx, r.end()); err != nil {
		return Result{}, r.unread(err)
	}
	return *r.result, failure
}

// unread gives the error of a run whose end has not been stored.
func (r *reader) unread(cause error) error {
	switch {
	case r.goesOn() && errors.Is(cause, driver.ErrWorkerLeaving):
		return driver.RunError{Ending: driver.GoesOn, Err: cause}
	case r.goesOn():
		cause = fmt.Errorf("%w: %w", driver.ErrInterrupted, cause)
	}
	return driver.RunError{Ending: driver.Unread, Err: cause}
}

// failure gives the error of a run whose result has been read; nil if it succeeded.
func (r *reader) failure(ctx context.Context) error {
	if r.result.Failure == nil {
		return nil
	}
	if r.wasResumed {
		r.recallErrors(ctx)
	}
	run := FailedRun{Failure: r.result.Failure, Errors: r.errors, LastLines: r.lastLines}
	var err error = run
	if r.Explain != nil {
		err = r.Explain(run)
	}
	switch run.Cause {
	case Withdrawn:
		return fmt.Errorf("%w: %w", driver.ErrTryElsewhere, err)
	case Orphaned:
		err = fmt.Errorf("%w: %w", driver.ErrInterrupted, err)
	}
	if ending := r.end().ending(); ending != driver.RanToEnd {
		return driver.RunError{Ending: ending, Err: err}
	}
	return err
}

// Recover does the work of driver.Driver's Recover, for a run whose recorded handle is a Handle. It passes on what has
// not been stored yet, and can be repeated. On a Disk it waits for the run to end, and does not release it.
func (f Follower) Recover(ctx context.Context, run driver.Run) (driver.Ending, error) {
	r, err := f.readerOf(run)
	if err != nil {
		return driver.Unread, err
	} else if f.IsRemote {
		return r.collect(ctx, run)
	}
	if err := r.attach(ctx); errors.Is(err, ErrUnknownRun) {
		return driver.Unread, nil
	} else if err != nil {
		return driver.Unread, err
	}
	select {
	case <-r.stream.Ended():
	case <-ctx.Done():
		return driver.Unread, ctx.Err()
	}
	r.position = r.stream.Acknowledged
	if err := r.passRest(ctx); err != nil {
		return driver.Unread, err
	}
	return max(driver.CutShort, r.end().ending()), nil
}

func (f Follower) readerOf(run driver.Run) (*reader, error) {
	r := &reader{Follower: f, withState: true, wasResumed: true}
	if err := json.Unmarshal(run.Handle, &r.handle); err != nil {
		return nil, fmt.Errorf("reading the run's handle: %w", err)
	}
	return r, nil
}
