// Package executortest has the conformance suite that every executor passes, and a fake executor in memory.
package executortest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cmpd/internal/executor"
)

// Program is what a Fake runs for an engine. Its context ends when the run is cancelled, or its worker crashes.
type Program func(ctx context.Context, spec executor.Spec, run *Run) (executor.Result, error)

// ErrCrashed is what a Fake answers once its worker has crashed.
var ErrCrashed = fmt.Errorf("the worker has crashed: %w", executor.ErrUnknownRun)

// Fake is an executor.Executor and an executor.Disk, as one worker process has them.
type Fake struct {
	*disk
	crashed bool
}

// disk is what outlasts a crash. Its lock also guards each Fake and Run on it.
type disk struct {
	programs map[string]Program

	mu       sync.Mutex
	runs     map[string]*Run // by the stack's id
	files    map[string]executor.Files
	setAside []executor.Handle
}

// NewFake makes one with an empty disk, and a program for each engine.
func NewFake(programs map[string]Program) *Fake {
	return &Fake{disk: &disk{programs: programs, runs: map[string]*Run{}, files: map[string]executor.Files{}}}
}

// Start gives the program a copy of the spec that has been through JSON, as another machine would get it.
func (f *Fake) Start(ctx context.Context, spec executor.Spec) error {
	program := f.programs[spec.Engine]
	if program == nil {
		return fmt.Errorf("this executor has no program for the engine %q", spec.Engine)
	}
	spec, err := throughJSON(spec)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.crashed {
		return ErrCrashed
	}
	if f.runs[spec.Handle.StackID] != nil {
		return executor.ErrStackBusy
	}
	if spec.Files.Source != nil {
		f.files[spec.Files.Version] = spec.Files
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	run := &Run{disk: f.disk, spec: spec, cancel: cancel, ended: make(chan struct{})}
	f.runs[spec.Handle.StackID] = run
	go func() {
		defer cancel()
		run.end(program(ctx, spec, run))
	}()
	return nil
}

func throughJSON[T any](value T) (copied T, err error) {
	data, err := json.Marshal(value)
	if err != nil {
		return copied, err
	}
	err = json.Unmarshal(data, &copied)
	return copied, err
}

// find needs the lock to be held.
func (f *Fake) find(handle executor.Handle) (*Run, error) {
	if f.crashed {
		return nil, ErrCrashed
	}
	if run := f.runs[handle.StackID]; run != nil && run.spec.Handle == handle {
		return run, nil
	}
	return nil, executor.ErrUnknownRun
}

// Attach opens a run's stream.
func (f *Fake) Attach(_ context.Context, handle executor.Handle) (executor.Attachment, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	run, err := f.find(handle)
	if err != nil {
		return executor.Attachment{}, err
	}
	return executor.Attachment{Stream: stream{f, run}, Acknowledged: run.acknowledged, Whole: !run.cut}, nil
}

// Renew replaces the run's secret files.
func (f *Fake) Renew(_ context.Context, handle executor.Handle, files map[string]string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if run, err := f.find(handle); err == nil {
		run.spec.SecretFiles = files
	}
	return nil
}

// Cancel ends the context of the run's program.
func (f *Fake) Cancel(_ context.Context, handle executor.Handle) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if run, err := f.find(handle); err == nil {
		run.cancel()
	}
	return nil
}

// Release forgets a run.
func (f *Fake) Release(handle executor.Handle) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	run, err := f.find(handle)
	if err != nil {
		return nil
	}
	if run.result == nil {
		return executor.ErrNotEnded
	}
	delete(f.runs, handle.StackID)
	return nil
}

// Leftovers lists them in the order of their stacks' ids.
func (f *Fake) Leftovers() ([]executor.Handle, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var handles []executor.Handle
	for _, run := range f.runs {
		if run.spec.ChangesStack {
			handles = append(handles, run.spec.Handle)
		}
	}
	slices.SortFunc(handles, func(a, b executor.Handle) int { return strings.Compare(a.StackID, b.StackID) })
	return handles, nil
}

// Leftover gives a stack's leftover.
func (f *Fake) Leftover(stackID string) (executor.Handle, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if run := f.runs[stackID]; run != nil && run.spec.ChangesStack && !f.crashed {
		return run.spec.Handle, true
	}
	return executor.Handle{}, false
}

// SetAside moves a leftover to the list that SetAsideRuns gives.
func (f *Fake) SetAside(handle executor.Handle) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.find(handle); err != nil {
		return "", err
	}
	delete(f.runs, handle.StackID)
	f.setAside = append(f.setAside, handle)
	return "unknown/" + handle.OrderID, nil
}

// SetAsideRuns lists the runs that have been set aside on this disk.
func (f *Fake) SetAsideRuns() []executor.Handle {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.setAside)
}

// Crash acts out the death of the worker, and gives the executor that the next worker has on the same disk. Programs
// are told to stop, and Crash waits for them. What they print and save until then is kept, and the runs that change a
// stack stay as leftovers. From then on this Fake and its streams answer ErrCrashed, and release nothing.
func (f *Fake) Crash() *Fake {
	f.mu.Lock()
	f.crashed = true
	runs := slices.Collect(maps.Values(f.runs))
	for _, run := range runs {
		run.orphaned = true
		run.cancel()
	}
	maps.DeleteFunc(f.runs, func(_ string, run *Run) bool { return !run.spec.ChangesStack })
	f.mu.Unlock()
	for _, run := range runs {
		<-run.ended
	}
	return &Fake{disk: f.disk}
}

// CutPower is a Crash in which the output that was not acknowledged is lost too.
func (f *Fake) CutPower() *Fake {
	next := f.Crash()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, run := range f.runs {
		run.lines, run.cut = run.lines[:run.acknowledged], true
	}
	return next
}

// LoseDisk is a Crash after which the next worker has an empty disk.
func (f *Fake) LoseDisk() *Fake {
	f.Crash()
	return NewFake(f.programs)
}
