package local

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"cmpd/internal/executor"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// Leftover gives the run, if any, that a stack's work folder still holds.
func (e *Executor) Leftover(stackID string) (executor.Handle, bool) {
	return e.dir.workFolder(stackID).claim()
}

func (e *Executor) isLeftover(handle executor.Handle) bool {
	left, ok := e.Leftover(handle.StackID)
	return ok && left == handle
}

func (f Folder) claim() (executor.Handle, bool) {
	var handle executor.Handle
	data, err := os.ReadFile(f.File(claimFile))
	if err != nil || json.Unmarshal(data, &handle) != nil {
		return executor.Handle{}, false
	}
	return handle, true
}

// Leftovers lists the runs that work folders hold, and removes all else that an earlier process left half made.
// Call it before any run starts.
func (e *Executor) Leftovers() ([]executor.Handle, error) {
	var handles []executor.Handle
	var errs []error
	for _, parent := range []string{e.dir.workFolders(), e.dir.Scratch()} {
		entries, _ := os.ReadDir(parent) // the first start has neither
		for _, entry := range entries {
			folder := Folder(filepath.Join(parent, entry.Name()))
			if handle, ok := folder.claim(); ok {
				handles = append(handles, handle)
				continue
			}
			folder.awaitEngine(e.anyLayout())
			errs = append(errs, folder.remove())
		}
	}
	return handles, errors.Join(errs...)
}

// SetAside moves the folder of a run that no order accounts for out of its stack's way, and gives where it now is.
func (e *Executor) SetAside(handle executor.Handle) (string, error) {
	if !e.isLeftover(handle) {
		return "", executor.ErrUnknownRun
	}
	folder, place := e.dir.workFolder(handle.StackID), filepath.Join(e.dir.Path, "unknown", handle.OrderID)
	folder.awaitEngine(e.anyLayout())
	folder.removeSecretFiles()
	if err := os.MkdirAll(filepath.Dir(place), 0o700); err != nil {
		return "", err
	}
	if err := os.Rename(string(folder), place); err != nil {
		return "", err
	}
	e.forget(e.started(handle))
	return place, nil
}

// adopt waits for a run that an earlier process has left, and gives it as one that has ended.
func (e *Executor) adopt(handle executor.Handle) *Run {
	folder := e.dir.workFolder(handle.StackID)
	folder.awaitEngine(e.anyLayout())
	folder.removeSecretFiles()
	run := &Run{Folder: folder, changesStack: true, result: folder.keptResult(), ended: make(chan struct{})}
	close(run.ended)
	return run
}

// anyLayout has the secrets and states of all programs, since a folder does not say whose it is.
func (e *Executor) anyLayout() Layout {
	var all Layout
	for _, program := range e.programs {
		layout := program.Layout()
		all.Secrets = append(all.Secrets, layout.Secrets...)
		all.StateFiles = append(all.StateFiles, layout.StateFiles...)
	}
	return all
}

// awaitEngine returns once nothing runs in the folder.
func (f Folder) awaitEngine(layout Layout) {
	if lock, err := process.Lock(f.File(supervisorFile), true); err == nil {
		lock.Close()
	}
	text, _ := os.ReadFile(f.File(groupFile)) // only a supervisor that was killed leaves one
	if group, err := strconv.Atoi(string(text)); err == nil {
		f.finishForSupervisor(group, layout)
	}
	f.removeSecrets(layout)
}

// finishForSupervisor does what one that was killed could not. Its engine got SIGINT from the kernel, and is given
// time to write its state.
func (f Folder) finishForSupervisor(group int, layout Layout) {
	process.End(string(f), func(info process.Info) bool { return info.PID == group }, executor.OrphanGrace)
	process.End(string(f), func(info process.Info) bool { return info.Group == group }, 0)
	f.closeToUser()
	f.clearSandbox()
	for _, pattern := range layout.StateFiles {
		for _, path := range fsutil.Glob(f.StateDir(), pattern) {
			_ = f.keepLastState(path) // if that is not whole, the supervisor's last copy stays
		}
	}
	os.Remove(f.File(groupFile))
}
