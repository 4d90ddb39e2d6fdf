package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"cmpd/internal/platform/process"
)

// RunAs makes engines run as another user, and closes the data folder to that user. It is an error if
// that can't work, or would not keep them out. Call it before any run starts.
func (e *Executor) RunAs(ctx context.Context, name string) error {
	if err := checkPowers(); err != nil {
		return err
	}
	user, err := lookUpUser(name)
	if err != nil {
		return err
	}
	e.dir.user = user
	if err := e.dir.closeToUser(); err != nil {
		return err
	}
	trusted := []string{e.dir.Path}
	for _, program := range e.programs {
		for _, dir := range program.SharedDirs() {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
			if err := makeReadable(dir); err != nil {
				return err
			}
		}
		trusted = append(trusted, program.TrustedPaths(ctx)...)
	}
	return checkReach(ctx, user, trusted)
}

// CheckUser is an error if RunAs would refuse the user before it changes anything.
func CheckUser(name string) error {
	if err := checkPowers(); err != nil {
		return err
	}
	_, err := lookUpUser(name)
	return err
}

func checkPowers() error {
	if os.Geteuid() != 0 {
		return errors.New("only root can start a program as another user, and cmpd is not running as root")
	}
	if missing, err := process.MissingCapabilities(); err != nil {
		return err
	} else if len(missing) > 0 {
		return fmt.Errorf("cmpd lacks the capabilities %s; in a container, add them with --cap-add",
			strings.Join(missing, ", "))
	}
	if setting, _ := os.ReadFile("/proc/sys/fs/protected_hardlinks"); strings.TrimSpace(string(setting)) == "0" {
		return errors.New("on this machine any user may make a hard link to cmpd's files: " +
			"set the sysctl fs.protected_hardlinks to 1")
	}
	return nil
}

func lookUpUser(name string) (*syscall.Credential, error) {
	account, err := user.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("this machine has no such user: "+
			"make one with useradd --system --user-group %s", name)
	}
	groups, _ := account.GroupIds() // without them, it has its main group
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil || id == 0 {
			return nil, errors.New("that user is root, or in root's group: give engines a user of their own")
		}
		ids = append(ids, uint32(id))
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

func ownerOf(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// closeToUser leaves the engine user only the way to the folder of a run.
func (d *DataDir) closeToUser() error {
	entries, err := os.ReadDir(d.Path)
	if err != nil {
		return err
	}
	names := []string{"."}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		path := filepath.Join(d.Path, name)
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		// The private PostgreSQL runs as postgres, or else as nobody.
		if ownerOf(info) == d.user.Uid {
			return fmt.Errorf("that user owns %s: give engines a user of their own", path)
		}
		if err := os.Chmod(path, info.Mode().Perm()&0o700); err != nil {
			return err
		}
	}
	for _, dir := range []string{d.workFolders(), d.Scratch(), d.Path} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := letPass(dir, d.user); err != nil {
			return err
		}
	}
	return nil
}

func makeReadable(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if info.Mode()&0o100 != 0 {
			return os.Chmod(path, 0o755)
		}
		return os.Chmod(path, 0o644)
	})
}

// Share lets the engine user read a folder that is about to be renamed to its place in one of the SharedDirs.
func (d *DataDir) Share(temporary, place string) error {
	if d.user == nil {
		return nil
	}
	for dir := filepath.Dir(place); len(dir) > len(d.Path); dir = filepath.Dir(dir) {
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
	}
	return makeReadable(temporary)
}

// checkReach asks the kernel, as that user, since modes alone don't tell.
func checkReach(ctx context.Context, user *syscall.Credential, trusted []string) error {
	holds := func(condition, path string) bool {
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", condition, "sh", path)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Credential: user}
		return cmd.Run() == nil
	}
	if !holds("true", "") {
		return errors.New("/bin/sh can't be started as that user")
	}
	for _, path := range trusted {
		if !holds(`test -x "$1"`, path) {
			return fmt.Errorf("that user can't reach %s: "+
				"move it, or let others pass through it and each folder above it (chmod o+x)", path)
		}
		for at := path; at != "/"; at = filepath.Dir(at) {
			// In a sticky folder, such as /tmp, one can replace only one's own.
			if holds(`test -O "$1" || { test -w "$1" && ! test -k "$1"; }`, at) {
				return fmt.Errorf("that user can change %s, and so could replace %s", at, path)
			}
		}
	}
	return nil
}
