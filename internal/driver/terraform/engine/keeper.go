package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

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
	// erroredState is where an engine leaves a state that it could not save, in its working folder.
	erroredState = "errored.tfstate"
)

var (
	// ErrNoRoom also says that some of the engine's output may be lost.
	ErrNoRoom   = errors.New("the worker's disk is full, or can't be written")
	errNotWhole = errors.New("the state file that it left is empty, cut or not JSON")
)

// keeper is the part of the supervisor that guards an engine's state and output.
type keeper struct {
	dir    folder
	state  string
	output *os.File
	// stop takes the signal that stops the engine gently.
	stop chan<- os.Signal

	done, ended chan struct{}
	kept        []byte
	trouble     error
}

// start copies the state file whenever it is whole, until finish is called. Terraform empties
// and rewrites it after each resource, so in a busy apply polling would mostly find it empty.
func (k *keeper) start() error {
	os.Remove(erroredState) // a template's own is not this stack's state
	if err := k.reserve(); err != nil {
		os.Remove(k.dir.file(reserveFile))
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	changed := watchFolder(filepath.Dir(k.state))
	k.done, k.ended = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(k.ended)
		for tick := time.Tick(250 * time.Millisecond); ; k.check(k.copyState()) {
			select {
			case <-k.done:
				return
			case <-tick:
				k.check(k.extendOutput())
			case <-changed:
			}
		}
	}()
	return nil
}

func (k *keeper) reserve() error {
	file, err := os.OpenFile(k.dir.file(reserveFile), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(bootID())
	return cmp.Or(err, allocate(file, reserveSize), k.extendOutput(), file.Close())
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

func (k *keeper) copyState() error {
	data, err := k.dir.readPlain(k.state)
	if err != nil || bytes.Equal(data, k.kept) || !json.Valid(data) {
		return nil
	}
	if err := replaceFile(k.dir.file(wholeState), data); err != nil {
		os.Remove(k.dir.file(wholeState + ".new"))
		return err
	}
	k.kept = data
	return nil
}

// check stops the engine at the first write that fails: what it made from then on could not be recorded.
func (k *keeper) check(err error) {
	if err == nil || k.trouble != nil {
		return
	}
	k.trouble = fmt.Errorf("%w: %w", ErrNoRoom, err)
	os.Remove(k.dir.file(reserveFile))
	select {
	case k.stop <- syscall.SIGINT:
	default:
	}
}

// finish keeps the engine's last state. It takes how the engine ended, and gives how the run did.
func (k *keeper) finish(outcome error) error {
	close(k.done)
	<-k.ended
	k.check(k.extendOutput())
	k.check(k.copyState())
	last := k.state
	if exists(erroredState) {
		k.check(errors.New("the engine could not save its state"))
		if data, _ := k.dir.readPlain(erroredState); json.Valid(data) {
			last = erroredState
		}
	}
	if k.trouble != nil {
		_ = k.dir.keepLast(last)
		return k.trouble
	}
	// With no state before it, a command that makes nothing may leave none.
	if data, _ := k.dir.readPlain(last); outcome == nil && !bytes.Equal(data, k.kept) {
		return errNotWhole
	}
	return outcome
}

// keepLast makes a state file that nothing writes any more the folder's whole one, if it is whole. That takes no room.
func (f folder) keepLast(state string) error {
	if data, err := f.readPlain(state); err != nil || !json.Valid(data) {
		return errNotWhole
	}
	return f.moveUp(state, wholeState)
}

// outputIsWhole reports whether the output has all that the engine printed: the disk never filled,
// and the machine has not gone down with a part of it unwritten.
func (f folder) outputIsWhole() bool {
	id, err := os.ReadFile(f.file(reserveFile))
	return err == nil && bytes.Equal(id, bootID())
}

func bootID() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return id
}
