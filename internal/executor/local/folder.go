package local

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cmpd/internal/platform/fsutil"
)

// Folder is one in which an engine runs: a stack's work folder, or one that a program is building for a cache.
type Folder string

// The executor's own files, at the top of a folder. A later release must still find them under these names.
const (
	// claimFile holds the handle of a run that may have changed its stack. It is what makes the folder a leftover.
	claimFile = "claim.json"
	// outputFile is what the run has printed, and acknowledgedFile says how much of that has been stored.
	outputFile       = "output"
	acknowledgedFile = "output.stored"
	// capturedFile is the output of a command that is for the program, and no part of the stream.
	capturedFile = "captured"
	// stateCopyFile is the last copy of the engine's state file that was not empty or cut.
	stateCopyFile = "whole.tfstate"
	resultFile    = "result.json"
	// groupFile names the engine's process group, while it runs. The supervisor holds a lock on supervisorFile, and
	// the worker keeps touching it.
	groupFile      = "group"
	supervisorFile = "supervisor.lock"
)

// Source holds the template. All else is outside it, where the template's own file functions don't come across it.
func (f Folder) Source() string { return f.File("source") }

// Home is the engine's home folder.
func (f Folder) Home() string { return f.File("home") }

// StateDir is where the engine keeps its state.
func (f Folder) StateDir() string { return f.File("state") }

// File gives the path of something at the top of the folder.
func (f Folder) File(name string) string { return filepath.Join(string(f), name) }

// Layout names what a program's engines have in a Folder.
type Layout struct {
	// Inputs and Outputs are the files and folders at the top that an engine reads and writes. An engine user, or
	// an engine in a sandbox, is given those, besides the source, the home and the state's folder.
	Inputs  []string `json:"inputs,omitempty"`
	Outputs []string `json:"outputs,omitempty"`
	// Secrets are the Inputs that are removed as soon as the engine has ended.
	Secrets []string `json:"secrets,omitempty"`
	// StateFiles are patterns for where in the StateDir a state may be. They find it after a supervisor was killed.
	StateFiles []string `json:"state_files,omitempty"`
	// UnsavedState is where an engine leaves a state that it could not save, in its working folder; empty if nowhere.
	UnsavedState string `json:"unsaved_state,omitempty"`
}

func (f Folder) removeSecrets(layout Layout) {
	for _, name := range layout.Secrets {
		os.RemoveAll(f.File(name))
	}
}

// remove takes the claim first, so that a removal that is cut short leaves nothing that counts as a run.
func (f Folder) remove() error {
	os.Remove(f.File(claimFile))
	return fsutil.RemoveAll(string(f))
}

// openPart opens the part of the folder that a path is in, such as its source, and gives the path within that.
// No link leads out of it. A relative path is in the supervisor's working folder.
func (f Folder) openPart(path string) (*os.Root, string, error) {
	dir := "."
	if within, ok := strings.CutPrefix(path, string(f)+"/"); ok {
		if part, rest, _ := strings.Cut(within, "/"); rest == "" {
			dir, path = string(f), part
		} else {
			dir, path = f.File(part), rest
		}
	}
	root, err := os.OpenRoot(dir)
	return root, path, err
}

// readPlain reads a file that the engine may have replaced. What is no plain file, or lies elsewhere, does not exist.
func (f Folder) readPlain(path string) ([]byte, error) {
	root, name, err := f.openPart(path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	// It may have become a pipe since, on which an open would wait.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return io.ReadAll(file)
}

// moveUp renames a file of the engine's to a name at the top of the folder.
func (f Folder) moveUp(path, name string) error {
	root, within, err := f.openPart(path)
	if err != nil {
		return err
	}
	defer root.Close()
	parent, err := root.OpenFile(filepath.Dir(within), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer parent.Close()
	// The second path is absolute, so its descriptor does not count.
	return unix.Renameat(int(parent.Fd()), filepath.Base(within), int(parent.Fd()), f.File(name))
}
