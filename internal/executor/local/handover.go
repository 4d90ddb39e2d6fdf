package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cmpd/internal/platform/fsutil"
)

// With an engine user, the top of a folder stays cmpd's, so no file of the supervisor's can be replaced. The user gets
// the engine's parts of it, and may pass through the top only while the engine runs.

// engineOnlyPrefix starts the name of a variable that is for the engine alone. LD_PRELOAD, say, must not reach a
// supervisor that is root, or outside the sandbox.
const engineOnlyPrefix = "CMPD_SUPERVISED_ENV_"

// engineEnvironment gives the supervisor's own, with the variables that are for the engine alone under their names.
func engineEnvironment() []string {
	var shared, own []string
	for _, entry := range os.Environ() {
		if entry, ok := strings.CutPrefix(entry, engineOnlyPrefix); ok {
			own = append(own, entry)
		} else {
			shared = append(shared, entry)
		}
	}
	return append(shared, own...)
}

// dropRights makes the engine's command run as the engine user, if there is one, and opens the folder to them.
func (t task) dropRights(cmd *exec.Cmd) error {
	if t.User == nil {
		return nil
	}
	// The engine enters its folder with its own rights: the supervisor may have got here by a link that a plan left.
	dir, err := syscall.Getwd()
	if err != nil {
		return err
	}
	cmd.Dir, cmd.SysProcAttr.Credential = dir, t.User
	if err := t.Folder.handOver(t.Layout, t.User); err != nil {
		return fmt.Errorf("handing the folder to the engine user: %w", err)
	}
	return letPass(string(t.Folder), t.User)
}

// letPass lets the user's group pass through a folder, but not list or change it.
func letPass(dir string, user *syscall.Credential) error {
	if err := os.Chown(dir, -1, int(user.Gid)); err != nil {
		return err
	}
	return os.Chmod(dir, 0o710)
}

// closeToUser keeps the engine user out of a folder whose engine has ended, which may wait long to be released.
func (f Folder) closeToUser() { _ = os.Chmod(string(f), 0o700) }

// handOver walks the folder only once, before any engine has been in it.
func (f Folder) handOver(layout Layout, user *syscall.Credential) error {
	if info, err := os.Lstat(f.Source()); err != nil || ownerOf(info) == user.Uid {
		return err
	}
	if err := f.makeOutputs(layout); err != nil {
		return err
	}
	for _, part := range f.enginesParts(layout) {
		if !fsutil.Exists(part) {
			continue
		}
		if err := chownAll(part, user); err != nil {
			return err
		}
	}
	return nil
}

// enginesParts are what an engine may write in a folder.
func (f Folder) enginesParts(layout Layout) []string {
	parts := []string{f.Source(), f.Home(), f.StateDir()}
	for _, name := range slices.Concat(layout.Inputs, layout.Outputs) {
		parts = append(parts, f.File(name))
	}
	return parts
}

// makeOutputs is for an engine that can make nothing at the top.
func (f Folder) makeOutputs(layout Layout) error {
	for _, name := range layout.Outputs {
		if fsutil.Exists(f.File(name)) {
			continue
		}
		if err := fsutil.Write(f.File(name), nil); err != nil {
			return err
		}
	}
	return os.MkdirAll(f.StateDir(), 0o700)
}

func chownAll(top string, user *syscall.Credential) error {
	return filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(user.Uid), int(user.Gid))
	})
}

// TakeBack makes the source that a command has left cmpd's again, and safe to work in. Even if that command runs
// nothing of the template's, another order's engine is of the same user. It is an error if the source has a link that
// leads out of it, unless mayLeadOut accepts that link's path.
func (d *DataDir) TakeBack(folder Folder, command string, mayLeadOut func(link string) bool) error {
	if d.user == nil && d.confine == nil {
		return nil
	}
	links, err := takeBack(folder.Source(), command)
	if err != nil {
		return err
	}
	source, err := os.OpenRoot(folder.Source())
	if err != nil {
		return err
	}
	defer source.Close()
	for _, link := range links {
		name := link[len(folder.Source())+1:]
		if _, err := source.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) && !mayLeadOut(link) {
			return fmt.Errorf("%s left the link %s, which leads out of the template", command, name)
		}
	}
	return nil
}

// takeBack takes each folder before it is listed, so that none changes behind the walk. It gives the links.
func takeBack(top, command string) (links []string, err error) {
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if err := os.Lchown(path, os.Geteuid(), os.Getegid()); err != nil {
			return err
		}
		switch {
		case entry.IsDir():
			return os.Chmod(path, 0o700)
		case entry.Type() == fs.ModeSymlink:
			links = append(links, path)
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s left %s, which is no plain file", command, entry.Name())
		}
		return nil
	})
	return links, err
}
