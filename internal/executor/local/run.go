package local

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strings"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// Run is one run on this machine, as its Program sees it.
type Run struct {
	// Folder is the stack's work folder. It has nothing but the secret files when the run starts.
	Folder Folder

	dir          *DataDir
	layout       Layout
	handle       executor.Handle
	changesStack bool
	limits       executor.Limits

	cancel  context.CancelFunc
	claimed bool
	// result is set before ended is closed.
	result executor.Result
	ended  chan struct{}
}

// Command says how a supervisor is to run an engine. The arguments and the working folder are the supervisor's own.
type Command struct {
	// Path is the engine's program.
	Path string
	// Defaults and Env are added to the engine's environment, in that order. Defaults are the program's own, and
	// Env may come from users.
	Defaults, Env map[string]string
	// StateFile is where the engine keeps its state. If the run changes its stack, the supervisor copies that file
	// each time that it is valid JSON.
	StateFile string
	// Notes are for the driver's Hooks, in the supervisor.
	Notes map[string]string
	// HasHelper says that those will start a process beside the engine.
	HasHelper bool
}

// Launcher starts process.Self with the engine's arguments and the given environment, and waits for it. It must do so
// on the calling goroutine, with a signal for the parent's death, and with the supervisor's standard error in its own
// error. SIGINT makes the supervisor stop the engine gently.
type Launcher func(env map[string]string) error

// Log adds a line to the run's output. On a disk that is full it is lost, and the run's next write says why.
func (r *Run) Log(line string) {
	if err := os.MkdirAll(string(r.Folder), 0o700); err != nil {
		return
	}
	output, err := openToAppend(r.Folder.File(outputFile))
	if err != nil {
		return
	}
	defer output.Close()
	fmt.Fprintln(output, line)
}

func openToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// CancelGrace is how long an engine has to finish what it began, once it is told to stop.
func (r *Run) CancelGrace() time.Duration {
	if r.limits.CancelGrace <= 0 {
		return defaultCancelGrace
	}
	return r.limits.CancelGrace
}

// Supervise runs an engine in the work folder, with its output in the run's stream. From here on, a run that changes
// its stack outlasts a crash.
func (r *Run) Supervise(command Command, launch Launcher) error {
	task := r.task(r.Folder, command, outputFile)
	if r.changesStack {
		task.StateFile = command.StateFile
		if err := r.claim(); err != nil {
			return err
		}
	}
	err := task.launch(command, launch)
	if err == nil {
		return nil
	}
	// The supervisor's own words come after its exit status.
	if _, reason, found := strings.Cut(err.Error(), errNoRoom.Error()); found {
		return &executor.Failure{Cause: executor.NoRoom, Message: errNoRoom.Error() + strings.TrimSpace(reason)}
	}
	return &executor.Failure{Cause: executor.EngineFailed, Message: strings.TrimSpace(err.Error())}
}

// Capture runs a command that changes no stack, in any folder. It gives what that printed, also with an error, and
// adds nothing to the stream.
func (r *Run) Capture(folder Folder, command Command, launch Launcher) ([]byte, error) {
	failure := r.task(folder, command, capturedFile).launch(command, launch)
	output, err := os.ReadFile(folder.File(capturedFile))
	if failure != nil {
		os.Remove(folder.File(capturedFile))
		return output, failure
	} else if err != nil {
		return nil, err
	}
	return output, os.Remove(folder.File(capturedFile))
}

func (r *Run) claim() error {
	data, err := json.Marshal(r.handle)
	if err != nil {
		return err
	}
	if err := fsutil.Write(r.Folder.File(claimFile), data); err != nil {
		return err
	}
	r.claimed = true
	return nil
}

func (r *Run) task(folder Folder, command Command, output string) task {
	return task{
		Path: command.Path, Folder: folder, Layout: r.layout, Output: output,
		CancelGrace: r.CancelGrace(), User: r.dir.user, Confinement: r.dir.confinement(), Notes: command.Notes,
	}
}

// launch returns once the supervisor and its engine have ended.
func (t task) launch(command Command, launch Launcher) error {
	if err := os.MkdirAll(t.Folder.Home(), 0o700); err != nil {
		return err
	}
	if err := t.prepareSandbox(command); err != nil {
		return err
	}
	env, err := t.environment(command)
	if err != nil {
		return err
	}
	// The supervisor takes the end of this thread for the worker's death.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer t.Folder.awaitEngine(t.Layout)
	defer t.Folder.showSignsOfLife()()
	return launch(env)
}

// environment gives the supervisor's, which it passes on to the engine.
func (t task) environment(command Command) (map[string]string, error) {
	encoded, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	env := process.PassedOn()
	env["HOME"] = t.Folder.Home()
	maps.Copy(env, command.Defaults)
	for name, value := range command.Env {
		// The launcher must still see the engine's own settings, some of which it refuses.
		if t.User != nil || t.Confinement.Sandbox.Confines() && !strings.HasPrefix(name, "TF_") {
			name = engineOnlyPrefix + name
		}
		env[name] = value
	}
	env[process.RoleVariable], env[taskVariable] = SupervisorRole, string(encoded)
	t.Confinement.Sandbox.StartEarly(env, t.starter().confinement.Policy)
	// A binary built with the race detector would wait a second as it exits.
	env["GORACE"] = "atexit_sleep_ms=0"
	return env, nil
}

func (r *Run) end(result executor.Result, err error) {
	result.Failure = executor.FailureOf(err)
	if r.claimed {
		r.Folder.keepResult(result)
	}
	r.result = result
	close(r.ended)
}
