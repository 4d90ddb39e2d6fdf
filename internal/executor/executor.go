// Package executor is the seam between a driver and the place where its engine runs. A driver describes a run as a
// Spec, which is plain data, and a Follower brings back what the run prints and the states that it leaves.
package executor

import (
	"context"
	"errors"
	"time"
)

// Handle names a run. It is stored before the run starts, so that after a crash cmpd can ask what became of it.
// A stack has one run at a time, and the runs of one order have the same handle, one after the other.
type Handle struct {
	// StackID is the driver.Request's WorkID. So to an executor, a speculative plan is of a stack of its own.
	StackID string `json:"stack_id"`
	OrderID string `json:"order_id"`
}

// Executor is a place where runs happen.
type Executor interface {
	// Start begins a run, and does not wait for it. The run goes on when ctx ends. It is ErrStackBusy until the
	// stack's earlier run has been released.
	Start(ctx context.Context, spec Spec) error
	// Attach opens a run's stream, any number of times until the run is released. After a crash of the worker, it
	// still finds a run that ChangesStack. Any other handle is ErrUnknownRun, and also driver.ErrNeverStarted if the
	// executor can't have lost a run. The stream works until ctx ends.
	Attach(ctx context.Context, handle Handle) (Attachment, error)
	// Renew replaces the SecretFiles of a run. It does nothing to one that has ended.
	Renew(ctx context.Context, handle Handle, files map[string]string) error
	// Cancel tells a run to stop gently, and does not wait for it. It does nothing to one that has ended.
	Cancel(ctx context.Context, handle Handle) error
	// Release removes all that is left of a run that has ended, its state too. It does nothing for an unknown one.
	Release(handle Handle) error
}

// Reserver is an executor that does not see the database, and so can't know that a worker has lost its stack's lock.
// It starts only the run that was reserved last, and a worker makes sure of its lock between Reserve and Start. Attach,
// Cancel and Release end a reservation. So a worker that was frozen starts nothing once another has taken over.
//
// After an error of its Start, the run has not started and never will, unless that error is ErrOutOfReach.
type Reserver interface {
	// Reserve is ErrStackBusy when Start would be.
	Reserve(ctx context.Context, handle Handle) error
}

// Disk is an executor that keeps its runs beside the worker. A leftover is a run that ChangesStack, has reached its
// engine, and has not been released.
type Disk interface {
	// Leftovers lists them, and removes all else that an earlier process left half made. Call it before any run starts.
	Leftovers() ([]Handle, error)
	// Leftover gives a stack's leftover, if it has one.
	Leftover(stackID string) (Handle, bool)
	// Release removes a leftover, once all of it has been stored.
	Release(Handle) error
	// SetAside moves one that no order accounts for out of its stack's way, and says where it now is.
	SetAside(Handle) (place string, err error)
}

// OrphanGrace is the longest that a run on a Disk outlives its worker. A stack's lock must outlast it, or two engines
// could work on one stack.
const OrphanGrace = 15 * time.Second

// The errors of an Executor.
var (
	ErrStackBusy  = errors.New("the stack's work folder still holds an earlier order's state")
	ErrUnknownRun = errors.New("the executor has no such run")
	ErrNotEnded   = errors.New("the run has not ended")
	// ErrOutOfReach is for a run on another machine that has been silent for too long. The run may be going on.
	// Its stream is then Ended, and gives this error in the place of a result.
	ErrOutOfReach = errors.New("the machine of the run is out of reach")
)

// Position numbers a place in a run's stream. The start is 0, and later places have greater numbers. A position means
// the same to every process.
type Position int64

// Attachment is an open stream, with what the executor knows of it.
type Attachment struct {
	Stream
	// Acknowledged is how far an earlier reader had come. It may be behind, and is never ahead.
	Acknowledged Position
	// Whole is false if some of what the run has printed so far may be lost, as after a power cut.
	// An executor that learns this later says so in the Result.
	Whole bool
}

// Stream is what a run brings: its output, copies of its state, and at last its result.
type Stream interface {
	// Read gives the next part after a position, without waiting for more. It can be asked for any part again.
	Read(ctx context.Context, after Position) (Chunk, error)
	// State gives the newest whole copy of the state; nil if there is none yet. A copy replaces those before it, so
	// the stream has only that one, whatever the position. Once the run has ended, it is the last.
	State(ctx context.Context) ([]byte, error)
	// Acknowledge notes that all up to a position has been stored, for whoever attaches after a crash. Only a Disk
	// needs to keep that.
	Acknowledge(position Position)
	// Ended is closed once nothing more is added to the stream.
	Ended() <-chan struct{}
}

// Chunk is a part of a stream. It holds about a megabyte at most, but for a single longer line.
type Chunk struct {
	// Lines have no line breaks. One that is unfinished comes only once the run has ended.
	Lines [][]byte `json:"lines,omitempty"`
	// Next is the position after them.
	Next Position `json:"next"`
	// Result is set, and there are no Lines, at the end of the stream.
	Result *Result `json:"result,omitempty"`
}

// UnattendedFor is the longest that a run on a Disk goes on beside a worker that is frozen. A stack's lock lasts no
// longer, so the run is then stopped gently.
const UnattendedFor = 20 * time.Second
