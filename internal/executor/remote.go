package executor

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"cmpd/internal/driver"
)

// A run on another machine goes on without its worker. So the observer is told how far the stream has been read, with
// each part of it, and how the run has ended before it is released. Any worker can go on from there, and passes no line
// on twice.

// Places gives the executor of each place.
type Places struct {
	Worker Executor
	// Pool gives that of a pool of agents.
	Pool func(name string) Executor
	// Host gives that of an SSH host.
	Host func(place driver.Place) Executor
}

// Follower gives one for the runs in a place.
func (p Places) Follower(place driver.Place, observer driver.Observer) Follower {
	if place.Pool != "" {
		return Follower{Executor: p.Pool(place.Pool), IsRemote: true, Observer: observer}
	}
	if place.IsHost() {
		return Follower{Executor: p.Host(place), IsRemote: true, Observer: observer}
	}
	return Follower{Executor: p.Worker, Observer: observer}
}

// HomeOf gives that of the runs which an executor has in a place.
func HomeOf(place driver.Place) driver.Home {
	if place.IsWorker() {
		return driver.OnWorker
	}
	return driver.OnNode
}

// end is how a run has ended. It is stored, so its values can't change.
type end string

const (
	succeeded    end = "succeeded"
	failed       end = "failed"
	cutShort     end = "cut short"
	unread       end = "unread"
	neverStarted end = "never started"
)

// end needs the result to have been read.
func (r *reader) end() end {
	switch cause := r.result.Cause(); {
	case cause == NeedsFiles || cause == Withdrawn:
		return neverStarted
	case cause == "" && r.IsRemote:
		return succeeded // its state is whole, whatever has become of its output
	case cause == NoRoom || r.result.HasGaps || !r.stream.Whole:
		return unread
	case cause == Orphaned:
		return cutShort
	case cause == "":
		return succeeded
	}
	return failed
}

func (e end) ending() driver.Ending {
	switch e {
	case cutShort:
		return driver.CutShort
	case unread:
		return driver.Unread
	}
	return driver.RanToEnd
}

// err gives the error of a run of which only this is known.
func (e end) err() error {
	switch e {
	case succeeded:
		return nil
	case neverStarted:
		return driver.ErrNeverStarted
	case failed:
		return errors.New("the engine failed; the order's log says why")
	}
	return driver.RunError{Ending: e.ending(), Err: driver.ErrInterrupted}
}

// progress is a driver.Run's Position: a place in the stream, or else the run's end.
type progress struct {
	at  Position
	end end
}

func (p progress) String() string {
	if p.end != "" {
		return string(p.end)
	}
	return strconv.FormatInt(int64(p.at), 10)
}

func progressOf(run driver.Run) progress {
	if at, err := strconv.ParseInt(run.Position, 10, 64); err == nil {
		return progress{at: Position(at)}
	} else if run.Position == "" {
		return progress{end: neverStarted} // a position is stored before the start
	}
	return progress{end: end(run.Position)}
}

// note gives the observer an event about the progress of a run that goes on without its worker.
func (r *reader) note(ctx context.Context, event driver.Event) error {
	if !r.goesOn() {
		return nil
	}
	err := r.patiently(func() error { return r.Observer.Events(context.WithoutCancel(ctx), []driver.Event{event}) })
	if errors.Is(err, driver.ErrWorkerLeaving) {
		return r.unread(err)
	}
	return err
}

// start begins a run, once the observer knows that it may have.
func (r *reader) start(ctx context.Context, spec Spec) error {
	reserver, reserves := r.Executor.(Reserver)
	if reserves {
		if err := r.reserve(ctx, reserver); err != nil {
			return r.notStarted(ctx, err)
		}
	}
	// This also stops a worker that has lost the stack's lock.
	if err := r.note(ctx, driver.Event{Position: progress{}.String()}); err != nil {
		return err
	}
	switch err := r.Executor.Start(ctx, spec); {
	case errors.Is(err, ErrOutOfReach):
		return r.unread(err)
	case err != nil && reserves:
		return r.notStarted(ctx, err)
	default:
		return err
	}
}

// reserve also keeps a worker that has lost the stack's lock from taking the place of another order's plan, and from
// starting a run that only reads, of which the observer is told nothing.
func (r *reader) reserve(ctx context.Context, on Reserver) error {
	if r.CheckLock == nil {
		return on.Reserve(ctx, r.handle)
	}
	if err := r.CheckLock(ctx); err != nil {
		return err
	}
	if err := on.Reserve(ctx, r.handle); err != nil || r.withState {
		return err
	}
	return r.CheckLock(ctx)
}

// notStarted tells the observer that there is nothing to collect, so that the stack does not wait for the node.
func (r *reader) notStarted(ctx context.Context, why error) error {
	if cause := context.Cause(ctx); errors.Is(cause, driver.ErrWorkerLeaving) {
		return r.unread(cause)
	}
	if err := r.note(ctx, driver.Event{Position: progress{end: neverStarted}.String(), IsLast: true}); err != nil {
		return err
	}
	return why
}

// releaseFromNode leaves a run that it can't release for a later Recover, since all of it has been stored.
func (r *reader) releaseFromNode(ctx context.Context, how end) error {
	if err := r.note(ctx, driver.Event{Position: progress{end: how}.String()}); err != nil {
		return err
	}
	if err := r.Executor.Release(r.handle); err != nil {
		return nil // without IsLast, it is tried again
	}
	return r.note(ctx, driver.Event{IsLast: true})
}

// takeUp attaches to a run where it was left. It gives its end instead, if that is known without a stream.
func (r *reader) takeUp(ctx context.Context, run driver.Run) (end, error) {
	known := progressOf(run)
	if r.position = known.at; known.end != "" {
		return known.end, nil
	}
	switch err := r.attach(ctx); {
	case errors.Is(err, driver.ErrNeverStarted) && known.at == 0:
		return neverStarted, nil
	case errors.Is(err, ErrUnknownRun):
		return unread, nil
	default:
		return "", err
	}
}

// Resume does the work of a driver.Resumer, for a run on another machine. State is the one that was last stored.
func (f Follower) Resume(ctx context.Context, run driver.Run, state []byte) (Result, error) {
	r, err := f.readerOf(run)
	if err != nil {
		return Result{}, err
	}
	r.state = state
	background, detach := context.WithCancel(context.WithoutCancel(ctx))
	defer detach()
	known, err := r.takeUp(background, run)
	switch {
	case err != nil:
		return Result{}, r.unread(err)
	case known != "":
		return Result{}, errors.Join(r.releaseFromNode(ctx, known), known.err())
	}
	result, err := r.followAttached(ctx)
	if r.result != nil && r.end() == neverStarted && driver.EndingOf(err) == driver.RanToEnd {
		return Result{}, driver.ErrNeverStarted
	}
	return result, err
}

// collect stores what is left of a run on another machine, and releases it. It does not wait for one that GoesOn.
func (r *reader) collect(ctx context.Context, run driver.Run) (driver.Ending, error) {
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	known, err := r.takeUp(ctx, run)
	if err == nil && known == "" {
		known, err = r.passAllThereIs(ctx)
	}
	switch {
	case errors.Is(err, ErrOutOfReach):
		return driver.GoesOn, nil
	case err != nil:
		return driver.Unread, err
	case known == failed:
		return driver.CutShort, r.releaseFromNode(ctx, known) // nobody has seen whether it was stopped
	case known != "":
		return known.ending(), r.releaseFromNode(ctx, known)
	case run.GivenUp:
		if err := r.Executor.Cancel(ctx, r.handle); err != nil {
			return driver.GoesOn, fmt.Errorf("stopping the run: %w", err)
		}
	}
	return driver.GoesOn, nil
}

// passAllThereIs gives no end for a run that goes on.
func (r *reader) passAllThereIs(ctx context.Context) (end, error) {
	select {
	case <-r.stream.Ended():
	default:
		return "", nil
	}
	if err := r.passRest(ctx); err != nil {
		return "", err
	}
	return r.end(), nil
}
