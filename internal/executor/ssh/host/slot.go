package host

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/durable"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// The endings of a stack's files in the runs' folder.
const (
	recordFile = ".json"
	resultFile = ".result"
	// aliveFile is locked by the runner for as long as that lives. Its time is when a server last asked about the run.
	aliveFile = ".alive"
)

// cancelSignal tells a runner to stop its run gently. Unlike a file, it needs no room on the disk.
const cancelSignal = syscall.SIGUSR1

// record is what is known of a stack's run, from its reservation to its release.
type record struct {
	Handle executor.Handle `json:"handle"`
	Ticket string          `json:"ticket"`
	// Runner is the process that has started it; 0 if none has. One that IsWithdrawn never will.
	Runner       int  `json:"runner,omitempty"`
	IsWithdrawn  bool `json:"is_withdrawn,omitempty"`
	ChangesStack bool `json:"changes_stack,omitempty"`
}

// ending is what a runner leaves.
type ending struct {
	executor.Result
	// IsClaimed is set if the work folder belongs with it.
	IsClaimed bool `json:"is_claimed,omitempty"`
}

// slot is the place of a stack's one run.
type slot struct {
	// record has no ticket if the slot is free.
	record
	base string
	work local.Outside
}

// withSlot lets one process at a time work on a stack's slot.
func (h *host) withSlot(stackID string, work func(*slot) error) error {
	if !filepath.IsLocal(stackID) || stackID == "." || stackID != filepath.Base(stackID) {
		return fmt.Errorf("the stack's id %q can't name a work folder", stackID)
	}
	// A lock's file can never be removed, so stacks share 256 of them.
	lock, err := process.Lock(filepath.Join(locksDir, fmt.Sprintf("%02x", sha256.Sum256([]byte(stackID))[0])), true)
	if err != nil {
		return err
	}
	defer lock.Close()
	s := &slot{base: filepath.Join(runsDir, stackID), work: h.folders.Outside(stackID)}
	if err := s.read(recordFile, &s.record); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.clearAfterRunner(); err != nil {
		return err
	}
	return work(s)
}

// withRun is withSlot for the run that a request names.
func (h *host) withRun(request Request, work func(*slot) error) error {
	return h.withSlot(request.Handle.StackID, func(s *slot) error {
		if s.Handle != request.Handle || request.Ticket != "" && request.Ticket != s.Ticket {
			return fmt.Errorf("%w: the host was restarted or cleaned, or another worker has taken the stack",
				executor.ErrUnknownRun)
		}
		fsutil.Touch(s.base + aliveFile)
		return work(s)
	})
}

func (s *slot) read(file string, value any) error {
	data, err := os.ReadFile(s.base + file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("reading %s: %w", s.base+file, err)
	}
	return nil
}

func (s *slot) write(file string, value any) error {
	return durable.Write(s.base+file, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

func (s *slot) isAlive() bool {
	if s.Runner == 0 {
		return false
	}
	lock, err := process.Lock(s.base+aliveFile, false)
	if err == nil {
		lock.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

func (s *slot) hasResult() bool { return fsutil.Exists(s.base + resultFile) }

// hasEnded reports whether nothing more is added to the run's stream.
func (s *slot) hasEnded() bool {
	if s.IsWithdrawn || s.hasResult() {
		return true
	}
	if s.Runner == 0 || s.isAlive() {
		return false
	}
	s.work.AwaitEngine()
	return true
}

// clearAfterRunner frees the slot of a run that only reads, once that has lost its runner.
func (s *slot) clearAfterRunner() error {
	if s.Runner == 0 || s.ChangesStack || s.isAlive() {
		return nil
	}
	return s.free()
}

// free removes all of the run. The caller has made sure that nothing of it is worth keeping.
func (s *slot) free() error {
	if s.isAlive() {
		_ = syscall.Kill(s.Runner, syscall.SIGKILL) // it may have just ended
		lock, err := process.Lock(s.base+aliveFile, true)
		if err != nil {
			return err
		}
		lock.Close()
	}
	if err := s.work.Remove(); err != nil {
		return err
	}
	for _, file := range []string{resultFile, aliveFile, recordFile} {
		if err := os.Remove(s.base + file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s.record = record{}
	return nil
}

// reserve takes the slot from anything but a run that may change the stack, or may have.
func (s *slot) reserve(handle executor.Handle) error {
	if s.ChangesStack && !s.hasEnded() {
		return fmt.Errorf("%w: the run of the order %s still goes on", executor.ErrStackBusy, s.Handle.OrderID)
	} else if s.work.IsClaimed() {
		return fmt.Errorf("%w: cmpd fetches it within ten minutes, unless its database does not know that run, "+
			"as after a restore. In that case, move the folder %s away, and keep the state in it",
			executor.ErrStackBusy, s.work.Path())
	}
	if err := s.free(); err != nil {
		return err
	}
	s.record = record{Handle: handle, Ticket: rand.Text()}
	return s.write(recordFile, s.record)
}

// withdraw makes sure that a run which has not started never will.
func (s *slot) withdraw() error {
	if s.Runner != 0 || s.IsWithdrawn {
		return nil
	}
	s.IsWithdrawn = true
	return s.write(recordFile, s.record)
}

func (s *slot) cancel() error {
	if s.isAlive() {
		_ = syscall.Kill(s.Runner, cancelSignal) // it may have just ended
	}
	return s.withdraw()
}

// release also ends a run that only reads, since its worker has left it and no other will take it up.
func (s *slot) release() error {
	if s.ChangesStack && !s.hasEnded() {
		return executor.ErrNotEnded
	}
	return s.free()
}

func (s *slot) result() (executor.Result, error) {
	var end ending
	switch {
	case !s.hasEnded():
		return end.Result, executor.ErrNotEnded
	case s.IsWithdrawn:
		end.Failure = &executor.Failure{Cause: executor.Withdrawn, Message: "the run did not reach the host"}
	case !s.hasResult():
		end.HasGaps = !s.work.IsClaimed() || !s.work.IsWhole()
		end.Failure = &executor.Failure{
			Cause: executor.Orphaned, Message: "the host was restarted or its disk is full, or cmpd was killed there",
		}
	default:
		if err := s.read(resultFile, &end); err != nil {
			return end.Result, err
		}
	}
	if end.IsClaimed && !s.work.IsClaimed() {
		// A success without its last state would lose what the run has made.
		end.Result = executor.Result{HasGaps: true, Failure: &executor.Failure{
			Cause: executor.Orphaned, Message: "the run's folder " + s.work.Path() + " is gone",
		}}
	}
	return end.Result, nil
}
