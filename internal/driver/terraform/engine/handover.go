package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cmpd/internal/format/jsonval"
)

// With an engine user, the top of a folder stays cmpd's, so no file of the supervisor's can be replaced. The user gets
// the parts below, and may pass through the top only while the engine runs.
var enginesParts = []string{"source", "home", "state", "private", variablesFile, secretsFile, planFile}

const (
	envUser = "CMPD_SUPERVISED_USER"
	// envWrapped starts the name of a variable that is for the engine alone. LD_PRELOAD, say, must not reach a supervisor that is root.
	envWrapped = "CMPD_SUPERVISED_ENV_"
)

// forEngine gives the supervisor's variables that stand for these of the engine.
func (r *Runner) forEngine(env map[string]string) map[string]string {
	if r.user == nil {
		return env
	}
	wrapped := map[string]string{envUser: jsonval.Text(r.user)}
	for name, value := range env {
		if name != envState && name != envAttach {
			name = envWrapped + name
		}
		wrapped[name] = value
	}
	return wrapped
}

// dropRights makes the supervisor's command run as the engine user, if there is one, and opens the folder to them.
func (f folder) dropRights(cmd *exec.Cmd) (err error) {
	if os.Getenv(envUser) == "" {
		return nil
	}
	user := &syscall.Credential{}
	if err := json.Unmarshal([]byte(os.Getenv(envUser)), user); err != nil {
		return err
	}
	for _, entry := range os.Environ() {
		if own, ok := strings.CutPrefix(entry, envWrapped); ok {
			cmd.Env = append(cmd.Env, own)
		}
	}
	// The engine enters its folder with its own rights: the supervisor may have got here by a link that a plan left.
	if cmd.Dir, err = syscall.Getwd(); err != nil {
		return err
	}
	cmd.SysProcAttr.Credential = user
	if err := f.handOver(int(user.Uid), int(user.Gid)); err != nil {
		return fmt.Errorf("handing the folder to the engine user: %w", err)
	}
	return errors.Join(os.Chown(string(f), -1, int(user.Gid)), os.Chmod(string(f), passable))
}

// handOver walks the folder only once, before any engine has been in it.
func (f folder) handOver(uid, gid int) error {
	if info, err := os.Lstat(f.source()); err != nil || int(ownerOf(info)) == uid {
		return err
	}
	// The engine can make nothing at the top.
	err := os.MkdirAll(f.file("state"), 0o700)
	if !exists(f.file(planFile)) {
		err = errors.Join(err, writeFile(f.file(planFile), nil))
	}
	for _, part := range enginesParts {
		if exists(f.file(part)) {
			err = errors.Join(err, filepath.WalkDir(f.file(part), func(path string, _ fs.DirEntry, err error) error {
				return errors.Join(err, os.Lchown(path, uid, gid))
			}))
		}
	}
	return err
}

// shut keeps the engine user out of a folder whose engine has ended, which may wait long to be collected.
func (f folder) shut() { _ = os.Chmod(string(f), 0o700) }

// takeBack makes what init left cmpd's again, and safe to work in. Init runs nothing of the template's, but another
// order's provisioner is of the same user. Each folder is taken before it is listed, so none changes behind the walk.
func (in initializer) takeBack() error {
	if in.user == nil {
		return nil
	}
	var links []string
	err := filepath.WalkDir(in.dir.source(), func(path string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, os.Lchown(path, os.Geteuid(), os.Getegid())); err != nil {
			return err
		}
		switch entry.Type() {
		case fs.ModeDir:
			return os.Chmod(path, 0o700)
		case fs.ModeSymlink:
			links = append(links, path)
		case 0:
		default:
			return fmt.Errorf("init left %s, which is no plain file", entry.Name())
		}
		return nil
	})
	if err != nil {
		return err
	}
	source, err := os.OpenRoot(in.dir.source())
	if err != nil {
		return err
	}
	defer source.Close()
	for _, link := range links {
		name := link[len(in.dir.source())+1:]
		_, err := source.Stat(name)
		// Links among downloaded modules are kept as links, and never followed.
		inModule := strings.HasPrefix(link, filepath.Join(in.root, ".terraform", "modules")+"/")
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !inModule && !in.isMirrored(link) {
			return fmt.Errorf("init left the link %s, which leads out of the template", name)
		}
	}
	return nil
}

// isMirrored reports whether a link is init's own to a provider in the store or a --provider-dir.
func (in initializer) isMirrored(link string) bool {
	within, ok := strings.CutPrefix(link, filepath.Join(in.root, ".terraform", "providers")+"/")
	target, err := os.Stat(link)
	if !ok || err != nil || filepath.Base(within) != platform {
		return false
	}
	_, belowHost, _ := strings.Cut(within, "/")
	return slices.ContainsFunc(append([]string{in.store()}, in.ProviderDirs...), func(mirror string) bool {
		return slices.ContainsFunc([]string{within, filepath.Join(defaultHosts[Terraform], belowHost)}, func(name string) bool {
			mirrored, err := os.Stat(filepath.Join(mirror, name))
			return err == nil && os.SameFile(mirrored, target)
		})
	})
}

// openPart opens the part of the folder that a path is in, such as its source, and gives the path within that.
// No link leads out of it. A relative path is in the supervisor's working folder.
func (f folder) openPart(path string) (*os.Root, string, error) {
	dir := "."
	if within, ok := strings.CutPrefix(path, string(f)+"/"); ok {
		part, rest, _ := strings.Cut(within, "/")
		if dir, path = f.file(part), rest; rest == "" {
			dir, path = string(f), part
		}
	}
	root, err := os.OpenRoot(dir)
	return root, path, err
}

// readPlain reads a file that the engine may have replaced. What is no plain file, or lies elsewhere, does not exist.
func (f folder) readPlain(path string) ([]byte, error) {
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
func (f folder) moveUp(path, name string) error {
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
	return unix.Renameat(int(parent.Fd()), filepath.Base(within), int(parent.Fd()), f.file(name))
}
