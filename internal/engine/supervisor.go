package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cmpd/internal/process"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// SupervisorRole is the role of the process that stands between a worker and an engine.
const SupervisorRole = "supervisor"

// What the supervisor is told, in its environment.
const (
	envEngine  = "CMPD_SUPERVISED_ENGINE"
	envVersion = "CMPD_SUPERVISED_VERSION"
	envFolder  = "CMPD_SUPERVISED_FOLDER"
	envState   = "CMPD_SUPERVISED_STATE"
)

// How long an engine has to finish what it began, once it is told to stop.
const (
	cancelGrace = 2 * time.Minute
	orphanGrace = 25 * time.Second
)

// The parent-death signal belongs to the first thread, so the supervisor's main must stay on it.
func init() {
	if process.Role() == SupervisorRole {
		runtime.LockOSThread()
	}
}

// Supervise runs the engine with the given arguments, and gives its exit code. terraform-exec
// starts it in place of the engine. It keeps the last whole copy of the state, and if the worker
// dies it stops the engine gently, so that the state is complete.
func Supervise(args []string) int {
	if len(args) > 0 && args[0] == "version" {
		// terraform-exec asks before each command. The answer is known, and the engine takes 60 ms to give it.
		fmt.Printf(`{"terraform_version": %q}`, os.Getenv(envVersion))
		return 0
	}
	err := supervise(folder(os.Getenv(envFolder)), args)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the engine did not finish:", err)
		return 1
	}
	return 0
}

func supervise(dir folder, args []string) error {
	stop := make(chan os.Signal, 4)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // not Ignore, which the engine would inherit
	// terraform-exec asked for SIGKILL on the worker's death.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGTERM), 0, 0, 0); err != nil {
		return err
	}
	lock, err := process.Lock(dir.file(supervisorKey), true)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer os.Remove(dir.file(secretsFile))
	if state := os.Getenv(envState); state != "" {
		defer keepState(state, dir.file(wholeState))()
	}
	// An engine that writes to a pipe whose reader has died gets SIGPIPE, and loses its state.
	output, err := os.OpenFile(dir.file(outputFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()

	cmd := exec.Command(os.Getenv(envEngine), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CMPD_") })
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT}
	exited, err := process.Start(cmd)
	if err != nil {
		return err
	}
	// This file outlives a supervisor only if it is killed, and then says what is left to end.
	_ = os.WriteFile(dir.file(groupFile), []byte(strconv.Itoa(cmd.Process.Pid)), 0o600)
	defer os.Remove(dir.file(groupFile))
	return await(cmd.Process.Pid, exited, stop)
}

// await signals the engine's whole group, or its provisioners and providers would live on.
func await(group int, exited <-chan error, stop <-chan os.Signal) error {
	var deadline <-chan time.Time
	orphaned := false
	for {
		select {
		case err := <-exited:
			_ = syscall.Kill(-group, syscall.SIGKILL)
			return err
		case sig := <-stop:
			// Only once: at a second SIGINT the engine quits without writing its state.
			if deadline == nil {
				_ = syscall.Kill(-group, syscall.SIGINT)
				deadline = time.After(cancelGrace)
			}
			if sig != syscall.SIGINT && !orphaned {
				orphaned, deadline = true, time.After(orphanGrace)
			}
		case <-deadline:
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}

// keepState copies the state file whenever it is whole, until finish is called. Terraform empties
// and rewrites it after each resource, so in a busy apply polling would mostly find it empty.
func keepState(state, copyPath string) (finish func()) {
	keep := func() { keepIfWhole(state, copyPath) }
	// Where inotify has run out, the ticker alone has to do.
	var events <-chan fsnotify.Event
	var failures <-chan error
	if watcher, err := fsnotify.NewBufferedWatcher(1024); err == nil {
		events, failures = watcher.Events, watcher.Errors
		_ = watcher.Add(filepath.Dir(state))
	}
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for tick := time.Tick(250 * time.Millisecond); ; keep() {
			select {
			case <-done:
				return
			case <-tick:
			case <-failures:
			case <-events:
				for len(events) > 0 {
					<-events
				}
			}
		}
	}()
	// The watcher is left for the process's exit to close, which then doesn't hold up the last copy.
	return func() {
		close(done)
		<-ended
		keep()
	}
}

func keepIfWhole(state, copyPath string) {
	if data, err := os.ReadFile(state); err == nil && json.Valid(data) {
		_ = replaceFile(copyPath, data)
	}
}
