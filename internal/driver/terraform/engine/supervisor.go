package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/platform/process"
)

// SupervisorRole is the role of the process that stands between a worker and an engine.
const SupervisorRole = "supervisor"

// What the supervisor is told, in its environment.
const (
	envEngine  = "CMPD_SUPERVISED_ENGINE"
	envVersion = "CMPD_SUPERVISED_VERSION"
	envFolder  = "CMPD_SUPERVISED_FOLDER"
	envState   = "CMPD_SUPERVISED_STATE"
	envGrace   = "CMPD_SUPERVISED_GRACE"
)

// How long an engine has to finish what it began, once it is told to stop.
const (
	cancelGrace = 2 * time.Minute
	// OrphanGrace is the longest that an engine outlives its worker. A stack's lock must outlast it,
	// or two engines could work on one stack.
	OrphanGrace = executor.OrphanGrace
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
		// terraform-exec asks before some commands. The answer is known, and the engine takes 60 ms to give it.
		fmt.Printf(`{"terraform_version": %q}`, os.Getenv(envVersion))
		return 0
	}
	// Asked for JSON itself, terraform-exec would start a second supervisor for the version.
	if len(args) > 0 && slices.Contains([]string{"apply", "destroy", "plan"}, args[0]) {
		args = slices.Insert(args, 1, "-json")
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
	if err := process.OnParentDeath(syscall.SIGTERM); err != nil {
		return err
	}
	lock, err := process.Lock(dir.file(supervisorKey), true)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer os.Remove(dir.file(secretsFile))
	// An engine that writes to a pipe whose reader has died gets SIGPIPE, and loses its state.
	output, err := os.OpenFile(dir.file(outputFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	state := os.Getenv(envState)
	if state == "" {
		return runEngine(dir, args, output, stop)
	}
	keeper := &keeper{dir: dir, state: state, output: output, stop: stop}
	if err := keeper.start(); err != nil {
		return err
	}
	start := time.Now()
	outcome := runEngine(dir, args, output, stop)
	fmt.Fprintf(output, "The engine ran for %.3f s.\n", time.Since(start).Seconds())
	return keeper.finish(outcome)
}

// runEngine returns once the engine and all of its group have ended.
func runEngine(dir folder, args []string, output *os.File, stop <-chan os.Signal) error {
	cmd := exec.Command(os.Getenv(envEngine), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CMPD_") })
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = process.Tied(&syscall.SysProcAttr{}, syscall.SIGINT)
	if err := dir.dropRights(cmd); err != nil {
		return err
	}
	defer dir.shut()
	endProvider, err := dir.attach(cmd, stop)
	defer endProvider()
	if err != nil {
		return err
	}
	exited, err := process.Start(cmd)
	if err != nil {
		return err
	}
	group := cmd.Process.Pid
	// This file outlives a supervisor only if it is killed, and then says what is left to end.
	_ = os.WriteFile(dir.file(groupFile), []byte(strconv.Itoa(group)), 0o600)
	defer os.Remove(dir.file(groupFile))
	err = await(group, exited, stop)
	if syscall.Kill(-group, syscall.SIGKILL) == nil {
		process.End(string(dir), func(info process.Info) bool { return info.Group == group }, 0)
	}
	return err
}

// await signals the engine's whole group, or its provisioners and providers would live on.
func await(group int, exited <-chan error, stop <-chan os.Signal) error {
	grace, err := time.ParseDuration(os.Getenv(envGrace))
	if err != nil || grace <= 0 {
		grace = cancelGrace
	}
	var stopped, orphaned <-chan time.Time
	for {
		select {
		case err := <-exited:
			return err
		case sig := <-stop:
			// Only once: at a second SIGINT the engine quits without writing its state.
			if stopped == nil {
				_ = syscall.Kill(-group, syscall.SIGINT)
				stopped = time.After(grace)
			}
			if sig != syscall.SIGINT && orphaned == nil {
				orphaned = time.After(OrphanGrace)
			}
		case <-stopped:
			_ = syscall.Kill(-group, syscall.SIGKILL)
		case <-orphaned:
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}
