package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

const (
	// reserveFile holds room on the disk, which is given up when the disk is full, so that the engine can
	// still write its state. It starts with the machine's boot id. Removing a file takes no room, so its
	// absence is also what tells that the output may have gaps.
	reserveFile = "reserve"
	reserveSize = 4 << 20
	// outputRoom is how far ahead of the engine its output has room.
	outputRoom = 1 << 20
)

var (
	errNoRoom   = errors.New("the worker's disk is full, or can't be written")
	errNotWhole = errors.New("the state file that it left is empty, cut or not JSON")
)

// keeper is the part of the supervisor that guards an engine's state and output.
type keeper struct {
	folder Folder
	// stateFile is the engine's, and unsavedFile is the Layout's UnsavedState.
	stateFile, unsavedFile string
	output                 *os.File
	// stop takes the signal that stops the engine gently.
	stop chan<- os.Signal

	quit, done chan struct{}
	lastCopy   []byte
	// diskError is for the first write that failed.
	diskError error
}

// start copies the state file whenever it is whole, until finish is called. An engine may empty and rewrite it after
// each resource, so in a busy apply polling would mostly find it empty.
func (k *keeper) start() error {
	os.Remove(k.unsavedFile) // a template's own is not this stack's state
	if err := k.reserve(); err != nil {
		os.Remove(k.folder.File(reserveFile))
		return fmt.Errorf("%w: %w", errNoRoom, err)
	}
	changed := watchFolder(filepath.Dir(k.stateFile))
	k.quit, k.done = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(k.done)
		tick := time.Tick(250 * time.Millisecond)
		for {
			select {
			case <-k.quit:
				return
			case <-tick:
				k.stopIfFailed(k.extendOutput())
			case <-changed:
			}
			k.stopIfFailed(k.copyState())
		}
	}()
	return nil
}

func (k *keeper) reserve() error {
	file, err := os.OpenFile(k.folder.File(reserveFile), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(bootID()); err != nil {
		return err
	}
	if err := allocate(file, reserveSize); err != nil {
		return err
	}
	if err := k.extendOutput(); err != nil {
		return err
	}
	return file.Close()
}

// extendOutput finds a full disk before a line is lost to it.
func (k *keeper) extendOutput() error { return allocate(k.output, outputRoom) }

// allocate takes room beyond a file's end, on file systems that can.
func allocate(file *os.File, room int64) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	err = process.Reserve(file, info.Size(), room)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	return nil
}

// copyState replaces the copy by a rename, so that a reader finds all of the old or all of the new.
func (k *keeper) copyState() error {
	data, err := k.folder.readPlain(k.stateFile)
	if err != nil || bytes.Equal(data, k.lastCopy) || !json.Valid(data) {
		return nil
	}
	path, temporary := k.folder.File(stateCopyFile), k.folder.File(stateCopyFile+".new")
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		os.Remove(temporary)
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		os.Remove(temporary)
		return err
	}
	k.lastCopy = data
	return nil
}

// stopIfFailed stops the engine at the first write that fails: what it made from then on could not be recorded.
func (k *keeper) stopIfFailed(err error) {
	if err == nil || k.diskError != nil {
		return
	}
	k.diskError = fmt.Errorf("%w: %w", errNoRoom, err)
	os.Remove(k.folder.File(reserveFile))
	select {
	case k.stop <- syscall.SIGINT:
	default:
	}
}

// finish keeps the engine's last state. It takes how the engine ended, and gives how the run did.
func (k *keeper) finish(outcome error) error {
	close(k.quit)
	<-k.done
	k.stopIfFailed(k.extendOutput())
	k.stopIfFailed(k.copyState())
	last := k.stateFile
	if fsutil.Exists(k.unsavedFile) {
		k.stopIfFailed(errors.New("the engine could not save its state"))
		if data, _ := k.folder.readPlain(k.unsavedFile); json.Valid(data) {
			last = k.unsavedFile
		}
	}
	if k.diskError != nil {
		_ = k.folder.keepLastState(last) // if that is not whole, the last copy stays
		return k.diskError
	}
	// With no state before it, a command that makes nothing may leave none.
	if data, _ := k.folder.readPlain(last); outcome == nil && !bytes.Equal(data, k.lastCopy) {
		return errNotWhole
	}
	return outcome
}

// keepLastState makes a state file that nothing writes any more the folder's copy, if it is whole. That takes no room.
func (f Folder) keepLastState(path string) error {
	if data, err := f.readPlain(path); err != nil || !json.Valid(data) {
		return errNotWhole
	}
	return f.moveUp(path, stateCopyFile)
}

// outputIsWhole reports whether the output has all that the engine printed: the disk never filled,
// and the machine has not gone down with a part of it unwritten.
func (f Folder) outputIsWhole() bool {
	id, err := os.ReadFile(f.File(reserveFile))
	return err == nil && bytes.Equal(id, bootID())
}

func bootID() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return id
}
