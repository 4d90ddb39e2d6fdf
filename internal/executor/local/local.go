// Package local is the executor on the worker's own machine. Each run has its stack's work folder, in which a Program
// runs the engine under a supervisor. The supervisor outlives a worker that dies, to stop the engine gently.
package local

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"cmpd/internal/executor"
	"cmpd/internal/platform/fsutil"
)

// Program is a driver's half on the machine where its engines run. Of an order, it knows only the Spec.
type Program interface {
	// Engines names those that it runs.
	Engines() []string
	// Run carries out a spec. When ctx ends, it stops its engine gently.
	Run(ctx context.Context, spec executor.Spec, run *Run) (executor.Result, error)
	// Layout names the files that its engines have in a folder.
	Layout() Layout
	// SharedDirs are its folders in the data folder that an engine user may read.
	SharedDirs() []string
	// TrustedPaths are the programs and folders that its runs take code from. An engine user must be able to reach
	// them, and no run may change them. It is asked for each command, and must start no program itself.
	TrustedPaths(ctx context.Context) []string
}

// Executor is an executor.Executor and an executor.Disk. Only one process at a time may use its data folder.
type Executor struct {
	dir      *DataDir
	programs []Program
	log      *slog.Logger

	mu sync.Mutex
	// runs holds those that this process has started and not released, by their stack's id.
	runs map[string]*Run
}

// New makes an executor for the engines of the programs. It changes nothing on the disk.
func New(dir *DataDir, log *slog.Logger, programs ...Program) *Executor {
	return &Executor{dir: dir, programs: programs, log: log, runs: map[string]*Run{}}
}

// Start runs the engine's program in the background.
func (e *Executor) Start(ctx context.Context, spec executor.Spec) error {
	i := slices.IndexFunc(e.programs, func(p Program) bool { return slices.Contains(p.Engines(), spec.Engine) })
	if i < 0 {
		return fmt.Errorf("this executor has no program for the engine %q", spec.Engine)
	}
	if id := spec.Handle.StackID; !filepath.IsLocal(id) || id == "." || id != filepath.Base(id) {
		return fmt.Errorf("the stack's id %q can't name a work folder", id)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	run := &Run{
		Folder: e.dir.workFolder(spec.Handle.StackID), dir: e.dir, layout: e.programs[i].Layout(),
		handle: spec.Handle, changesStack: spec.ChangesStack, limits: spec.Limits,
		cancel: cancel, ended: make(chan struct{}),
	}
	if err := e.add(run); err != nil {
		cancel()
		return err
	}
	go func() {
		defer cancel()
		run.end(e.execute(ctx, e.programs[i], spec, run))
	}()
	return nil
}

// add lets a run take the place of one that has ended with no claim, since that has nothing worth keeping.
func (e *Executor) add(run *Run) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	earlier := e.runs[run.handle.StackID]
	if earlier != nil && !isClosed(earlier.ended) || fsutil.Exists(run.Folder.File(claimFile)) {
		return executor.ErrStackBusy
	}
	e.runs[run.handle.StackID] = run
	return nil
}

func (e *Executor) execute(
	ctx context.Context, program Program, spec executor.Spec, run *Run,
) (result executor.Result, err error) {
	// A fault of ours in one run must not end the worker.
	defer func() {
		if cause := recover(); cause != nil {
			e.log.Error("run panicked", "order", spec.Handle.OrderID, "stack", string(debug.Stack()))
			err = fmt.Errorf("cmpd failed: %v", cause)
		}
	}()
	if err := run.Folder.remove(); err != nil {
		return result, fmt.Errorf("emptying the work folder: %w", err)
	}
	defer run.Folder.removeSecretFiles()
	if spec.Env, err = run.Folder.placeSecrets(spec); err != nil {
		return result, fmt.Errorf("writing the run's secret files: %w", err)
	}
	return program.Run(ctx, spec, run)
}

// started gives the run with this handle that this process has started, or nil.
func (e *Executor) started(handle executor.Handle) *Run {
	e.mu.Lock()
	defer e.mu.Unlock()
	if run := e.runs[handle.StackID]; run != nil && run.handle == handle {
		return run
	}
	return nil
}

// Attach opens a run's stream. For one that an earlier process has left, it first waits for the engine to stop,
// which takes executor.OrphanGrace at most.
func (e *Executor) Attach(_ context.Context, handle executor.Handle) (executor.Attachment, error) {
	run := e.started(handle)
	if run == nil {
		if !e.isLeftover(handle) {
			return executor.Attachment{}, executor.ErrUnknownRun
		}
		run = e.adopt(handle)
	}
	return executor.Attachment{
		Stream:       &stream{run: run},
		Acknowledged: run.Folder.acknowledged(),
		Whole:        !run.changesStack || !isClosed(run.ended) || run.Folder.outputIsWhole(),
	}, nil
}

// Cancel ends the context of the run's program. A run that an earlier process has left is stopping already.
func (e *Executor) Cancel(_ context.Context, handle executor.Handle) error {
	if run := e.started(handle); run != nil {
		run.cancel()
	}
	return nil
}

// Release removes the run's work folder.
func (e *Executor) Release(handle executor.Handle) error {
	run := e.started(handle)
	switch {
	case run == nil && !e.isLeftover(handle):
		return nil
	case run != nil && !isClosed(run.ended):
		return executor.ErrNotEnded
	}
	defer e.forget(run)
	return e.dir.workFolder(handle.StackID).remove()
}

// forget takes a run, which may be nil, out of those that this process has started.
func (e *Executor) forget(run *Run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if run != nil && e.runs[run.handle.StackID] == run {
		delete(e.runs, run.handle.StackID)
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
