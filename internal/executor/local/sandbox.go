package local

import (
	"context"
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
	"cmpd/internal/platform/sandbox"
)

// confinement is what keeps an engine from cmpd and from other runs.
type confinement struct {
	Sandbox sandbox.Sandbox `json:"sandbox"`
	Policy  sandbox.Policy  `json:"policy"`
}

// Confine puts all programs that the executor starts into a sandbox, from sandbox.New. That hides the data folder, and
// the secrets, which are files and folders outside it. It changes nothing on the disk. Call it before any run starts.
func (e *Executor) Confine(box sandbox.Sandbox, secrets ...string) {
	if !box.Confines() {
		return
	}
	hidden := append([]string{e.dir.Path}, secrets...)
	// The user's own systemd would start any command outside the sandbox.
	for _, name := range []string{"bus", "systemd"} {
		hidden = append(hidden, fmt.Sprintf("/run/user/%d/%s", os.Geteuid(), name))
	}
	if box.Mounts && !box.PIDs {
		hidden = append(hidden, fmt.Sprint("/proc/", os.Getpid())) // its command line may have the database's password
	}
	self, _ := os.Executable() // a policy passes over an empty path
	// What a run could put on PATH, cmpd or a later run would start.
	code := append(trimPath(), self)
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} {
		code = append(code, filepath.SplitList(os.Getenv(name))...)
	}
	e.dir.confine = func() confinement {
		policy := sandbox.Policy{ReadOnly: slices.Clone(code)}
		for _, program := range e.programs {
			policy.ReadOnly = slices.Concat(policy.ReadOnly, program.SharedDirs(),
				program.TrustedPaths(context.Background()))
		}
		policy.Hidden = slices.Concat(hidden, e.dir.links(policy.ReadOnly))
		return confinement{box, policy}
	}
}

// links lists those at the top of the data folder, with which a part of it may be kept elsewhere.
func (d *DataDir) links(except []string) (links []string) {
	entries, _ := os.ReadDir(d.Path) // before the first start, there is none
	for _, entry := range entries {
		path := filepath.Join(d.Path, entry.Name())
		if entry.Type() == fs.ModeSymlink && !slices.Contains(except, path) {
			links = append(links, path)
		}
	}
	return links
}

// trimPath takes the folders that don't exist out of this process's PATH, since a run could make them, and gives
// the rest.
func trimPath() []string {
	all := filepath.SplitList(os.Getenv("PATH"))
	left := slices.DeleteFunc(slices.Clone(all), func(dir string) bool {
		_, err := os.Stat(dir)
		return filepath.IsAbs(dir) && errors.Is(err, fs.ErrNotExist)
	})
	if len(left) < len(all) {
		os.Setenv("PATH", strings.Join(left, string(filepath.ListSeparator)))
	}
	return left
}

// confinement gives that of a program which has no folder of its own.
func (d *DataDir) confinement() confinement {
	if d.confine == nil {
		return confinement{}
	}
	return d.confine()
}

// Ask runs a command that belongs to no run, in the sandbox. Its home is an empty folder outside the data folder.
func (d *DataDir) Ask(cmd *exec.Cmd) error {
	c := d.confinement()
	// A program that is being installed is not yet in a folder that runs can see.
	if dir := filepath.Dir(cmd.Path); filepath.Dir(dir) == d.Scratch() {
		c.Policy.ReadOnly = append(c.Policy.ReadOnly, dir)
	}
	// On a machine with no temporary folder, it has to do without.
	if home, err := os.MkdirTemp("", "cmpd-"); err == nil {
		defer fsutil.RemoveAll(home) //nolint:errcheck // it is among the machine's temporary files
		c.Policy.Temporary, cmd.Env = home, append(cmd.Env, "HOME="+home)
	}
	exited, err := c.Sandbox.Start(cmd, c.Policy)
	if err != nil {
		return err
	}
	return <-exited
}

// The folders that are there for as long as a sandboxed command runs.
const (
	// temporaryDir is the engine's TMPDIR. Its providers' sockets are there, which in /tmp another run could reach.
	temporaryDir = "tmp"
	// besideDir is what the engine and its helper both see as the top of their folder, and takes what a template writes
	// beside its source. An engine with no helper gets a folder in memory, which is a millisecond quicker.
	besideDir = "beside"
)

// Starter starts the programs of one command, in its sandbox if it has one. The zero value has none.
type Starter struct{ confinement confinement }

// Confines reports whether each program gets a sandbox of its own, and so can't signal the others.
func (s Starter) Confines() bool { return s.confinement.Sandbox.Confines() }

// Start is process.Start, for the engine or a process that serves it.
func (s Starter) Start(cmd *exec.Cmd) (<-chan error, error) {
	return s.confinement.Sandbox.Start(cmd, s.confinement.Policy)
}

// starter opens the engine's parts of its folder to it. The top, with the supervisor's files, stays hidden.
func (t task) starter() Starter {
	c, f := t.Confinement, t.Folder
	c.Policy.Replaced, c.Policy.Replacement = string(f), f.File(besideDir)
	c.Policy.Writable, c.Policy.Temporary = f.enginesParts(t.Layout), f.File(temporaryDir)
	c.Policy.ReadOnly = append(c.Policy.ReadOnly, f.File(secretsDir))
	return Starter{c}
}

// prepareSandbox makes what the engine can't, since it does not get the top of its folder.
func (t task) prepareSandbox(command Command) error {
	if !t.Confinement.Sandbox.Confines() {
		return nil
	}
	temporary, beside := t.Folder.File(temporaryDir), t.Folder.File(besideDir)
	if err := os.MkdirAll(temporary, 0o700); err != nil {
		return err
	}
	if t.User != nil {
		if err := chownAll(temporary, t.User); err != nil {
			return err
		}
	}
	if err := t.Folder.makeOutputs(t.Layout); err != nil || !command.HasHelper {
		return err
	}
	if err := os.MkdirAll(beside, 0o700); err != nil || t.User == nil {
		return err
	}
	return letPass(beside, t.User)
}

// checkWorkingFolder is for the supervisor, which reads and removes files there. A link that a plan has left may have
// led to it.
func (t task) checkWorkingFolder() error {
	if !t.Confinement.Sandbox.Confines() {
		return nil
	}
	dir, err := syscall.Getwd()
	if err != nil {
		return err
	}
	top, err := filepath.EvalSymlinks(string(t.Folder))
	if err != nil {
		return err
	}
	if !strings.HasPrefix(dir+"/", Folder(top).Source()+"/") {
		return errors.New("the template's folder is a link that leads out of its source")
	}
	return nil
}

// clearSandbox removes the folders that were for one command. What is left goes with the whole folder.
func (f Folder) clearSandbox() {
	for _, name := range []string{temporaryDir, besideDir} {
		_ = fsutil.RemoveAll(f.File(name))
	}
}
