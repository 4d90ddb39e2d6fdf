package engine

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"cmpd/internal/platform/process"
)

// awaitEngine returns once nothing runs in the folder. If the supervisor was killed, its engine got
// SIGINT from the kernel, and is given time to write its state.
func (f folder) awaitEngine() {
	if lock, err := process.Lock(f.file(supervisorKey), true); err == nil {
		lock.Close()
	}
	text, _ := os.ReadFile(f.file(groupFile))
	if group, err := strconv.Atoi(string(text)); err == nil {
		process.End(string(f), func(info process.Info) bool { return info.PID == group }, OrphanGrace)
		process.End(string(f), func(info process.Info) bool { return info.Group == group }, 0)
		f.shut()
		f.keepLastState()
		os.Remove(f.file(groupFile))
	}
	os.Remove(f.file(secretsFile))
}

// keepLastState does what a killed supervisor could not.
func (f folder) keepLastState() {
	states, _ := filepath.Glob(filepath.Join(string(f), "state", "*", "terraform.tfstate"))
	for _, path := range append(states, f.statePath("")) {
		_ = f.keepLast(path)
	}
}

// remove takes the claim first, so that a removal that is cut short leaves nothing that counts as a run.
func (f folder) remove() error {
	os.Remove(f.file(claimFile))
	return removeAll(string(f))
}

func (f folder) claim() (claim Claim, ok bool) {
	data, err := os.ReadFile(f.file(claimFile))
	return claim, err == nil && json.Unmarshal(data, &claim) == nil
}

// Leftover gives the run, if any, that a stack's work folder still holds.
func (r *Runner) Leftover(stackID string) (Claim, bool) { return r.workFolder(stackID).claim() }

// Leftovers lists the runs that work folders hold, and removes all else that an earlier process left half made.
// Call it before any job runs.
func (r *Runner) Leftovers() ([]Claim, error) {
	var claims []Claim
	var errs []error
	for _, parent := range []string{string(r.workFolder("")), r.Scratch()} {
		entries, _ := os.ReadDir(parent)
		for _, entry := range entries {
			dir := folder(filepath.Join(parent, entry.Name()))
			if claim, ok := dir.claim(); ok {
				claims = append(claims, claim)
				continue
			}
			dir.awaitEngine()
			errs = append(errs, dir.remove())
		}
	}
	return claims, errors.Join(errs...)
}

// Collect waits for a leftover run to stop, and passes on what it has not yet stored. It reports whether
// the observer has now had all that the engine printed. It can be repeated until Discard.
func (r *Runner) Collect(ctx context.Context, claim Claim, observer Observer) (whole bool, err error) {
	dir := r.workFolder(claim.StackID)
	dir.awaitEngine()
	watch := &watcher{dir: dir, observer: observer}
	stored, _ := os.ReadFile(dir.file(offsetFile))
	watch.offset, _ = strconv.ParseInt(string(stored), 10, 64)
	err = watch.finish(ctx)
	return err == nil && dir.outputIsWhole(), err
}

// Discard removes the folder of a run that has been collected.
func (r *Runner) Discard(claim Claim) error { return r.workFolder(claim.StackID).remove() }

// SetAside moves the folder of a run that no order accounts for out of its stack's way, and gives where it now is.
func (r *Runner) SetAside(claim Claim) (string, error) {
	dir, place := r.workFolder(claim.StackID), filepath.Join(r.Dir, "unknown", claim.OrderID)
	dir.awaitEngine()
	if err := os.MkdirAll(filepath.Dir(place), 0o700); err != nil {
		return "", err
	}
	return place, os.Rename(string(dir), place)
}
