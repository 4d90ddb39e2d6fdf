package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/platform/process"
)

// SupervisorRole is the role of the process that stands between a worker and an engine.
const SupervisorRole = "supervisor"

// NotFinished starts what a supervisor prints if its engine was killed, or could not be started.
const NotFinished = "the engine did not finish: "

// defaultCancelGrace is for a run whose limits have none.
const defaultCancelGrace = 2 * time.Minute

// taskVariable holds the supervisor's task, as JSON.
const taskVariable = "CMPD_SUPERVISED_TASK"

// task is what a supervisor is told.
type task struct {
	Path   string `json:"path"`
	Folder Folder `json:"folder"`
	Layout Layout `json:"layout"`
	// Output is the name of the folder's file that the engine prints to.
	Output string `json:"output"`
	// StateFile is empty if no copies are to be kept.
	StateFile   string              `json:"state_file,omitempty"`
	CancelGrace time.Duration       `json:"cancel_grace"`
	User        *syscall.Credential `json:"user,omitempty"`
	Confinement confinement         `json:"confinement,omitzero"`
	Notes       map[string]string   `json:"notes,omitempty"`
}

// Hooks are a driver's code in the supervisor's process. Each function may be nil, and gets the Notes of the Command.
type Hooks struct {
	// Arguments gives those to start the engine with. If it has answered in the engine's place, none is started.
	Arguments func(args []string, notes map[string]string) (changed []string, answered bool)
	// StartHelper has the starter start a process that serves the engine, whose command is ready and may still be added
	// to. It gives up when stop receives. Its end is called once the engine has ended, and also after an error.
	StartHelper func(
		folder Folder, starter Starter, engine *exec.Cmd, notes map[string]string, stop <-chan os.Signal,
	) (end func(), err error)
}

// SupervisorNotes gives those of the Command, if this process is a supervisor. A driver asks in an init function, and
// calls Supervise there if they are its own.
func SupervisorNotes() map[string]string {
	if process.Role() != SupervisorRole {
		return nil
	}
	own, _ := ownTask() // one that can't be read is no driver's
	return own.Notes
}

func ownTask() (own task, err error) {
	err = json.Unmarshal([]byte(os.Getenv(taskVariable)), &own)
	return own, err
}

// Supervise is the main function of a supervisor. It runs the engine with the given arguments, and gives its exit
// code. It keeps the last whole copy of the state, and if the worker dies it stops the engine gently, so that the
// state is complete.
//
// It must be called from an init function. Go runs those on the first thread, which the parent-death signal belongs to.
func Supervise(args []string, hooks Hooks) int {
	err := supervise(args, hooks)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, NotFinished+err.Error())
		return 1
	}
	return 0
}

type supervisor struct {
	task
	hooks  Hooks
	output *os.File
	// stop takes the signals that stop the engine: SIGINT for a cancel, and another for the worker's death.
	stop chan os.Signal
}

func supervise(args []string, hooks Hooks) (err error) {
	s := &supervisor{hooks: hooks, stop: make(chan os.Signal, 4)}
	if s.task, err = ownTask(); err != nil {
		return fmt.Errorf("reading the supervisor's task: %w", err)
	}
	if s.hooks.Arguments != nil {
		var answered bool
		if args, answered = s.hooks.Arguments(args, s.Notes); answered {
			return nil
		}
	}
	return s.run(args)
}

func (s *supervisor) run(args []string) error {
	signal.Notify(s.stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // not Ignore, which the engine would inherit
	// The Launcher may have asked for SIGKILL on the worker's death.
	if err := process.OnParentDeath(syscall.SIGTERM); err != nil {
		return err
	}
	lock, err := process.Lock(s.Folder.File(supervisorFile), true)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer s.Folder.removeSecrets(s.Layout)
	// An engine that writes to a pipe whose reader has died gets SIGPIPE, and loses its state.
	if s.output, err = openToAppend(s.Folder.File(s.Output)); err != nil {
		return err
	}
	defer s.output.Close()
	defer s.Folder.clearSandbox()
	if err := s.checkWorkingFolder(); err != nil {
		return err
	}
	if s.StateFile == "" {
		return s.runEngine(args)
	}
	keeper := &keeper{
		folder: s.Folder, stateFile: s.StateFile, unsavedFile: s.Layout.UnsavedState, output: s.output, stop: s.stop,
	}
	if err := keeper.start(); err != nil {
		return err
	}
	start := time.Now()
	outcome := s.runEngine(args)
	fmt.Fprintf(s.output, "The engine ran for %.3f s.\n", time.Since(start).Seconds())
	return keeper.finish(outcome)
}

// runEngine returns once the engine and all of its group have ended.
func (s *supervisor) runEngine(args []string) error {
	cmd := exec.Command(s.Path, args...)
	cmd.Env = slices.DeleteFunc(engineEnvironment(), isOwnVariable)
	cmd.Stdout, cmd.Stderr = s.output, s.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := s.dropRights(cmd); err != nil {
		return err
	}
	defer s.Folder.closeToUser()
	starter := s.starter()
	if s.hooks.StartHelper != nil {
		endHelper, err := s.hooks.StartHelper(s.Folder, starter, cmd, s.Notes, s.stop)
		defer endHelper()
		if err != nil {
			return err
		}
	}
	// If this process is killed, the end of this pipe stops the engine. A signal for the parent's death would come
	// again for each of this process's threads.
	enginesEnd, ownEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ownEnd.Close()
	defer enginesEnd.Close()
	cmd.ExtraFiles = append(cmd.ExtraFiles, enginesEnd)
	exited, err := starter.Start(cmd)
	if err != nil {
		return err
	}
	group := cmd.Process.Pid
	_ = process.SignalOnHangUp(enginesEnd, -group, syscall.SIGINT) // it fails only for a group that has ended
	interrupt := func() {
		// Only once: at a second SIGINT an engine quits without writing its state.
		_ = process.SignalOnHangUp(enginesEnd, 0, 0)
		_ = syscall.Kill(-group, syscall.SIGINT)
	}
	// This file outlives a supervisor only if it is killed, and then says what is left to end.
	_ = os.WriteFile(s.Folder.File(groupFile), []byte(strconv.Itoa(group)), 0o600)
	defer os.Remove(s.Folder.File(groupFile))
	err = s.await(group, exited, interrupt)
	if syscall.Kill(-group, syscall.SIGKILL) == nil {
		process.End(string(s.Folder), func(info process.Info) bool { return info.Group == group }, 0)
	}
	return err
}

// await signals the engine's whole group, or the programs that it has started would live on.
func (s *supervisor) await(group int, exited <-chan error, interrupt func()) error {
	defer s.watchWorker()()
	var cancelGraceOver, orphanGraceOver <-chan time.Time
	for {
		select {
		case err := <-exited:
			return err
		case sig := <-s.stop:
			if cancelGraceOver == nil {
				interrupt()
				cancelGraceOver = time.After(s.CancelGrace)
			}
			if sig != syscall.SIGINT && orphanGraceOver == nil {
				orphanGraceOver = time.After(executor.OrphanGrace)
			}
		case <-cancelGraceOver:
			_ = syscall.Kill(-group, syscall.SIGKILL)
		case <-orphanGraceOver:
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}
