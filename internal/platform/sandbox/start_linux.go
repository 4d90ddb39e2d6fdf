package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cmpd/internal/platform/process"
	"cmpd/internal/platform/sandbox/inside"
)

// Start is process.Start, in the sandbox. It returns once the program itself runs. It changes the command, and keeps
// its files, folder, user and process group.
func (s Sandbox) Start(cmd *exec.Cmd, policy Policy) (<-chan error, error) {
	if !s.Confines() || cmd.Err != nil {
		return process.Start(cmd)
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "sandbox"), os.NewFile(uintptr(ends[1]), "sandbox")
	defer ours.Close()
	defer theirs.Close()
	request, ok := s.wrap(cmd, policy, theirs).Encode()
	if !ok {
		return nil, errors.New("an argument or a variable has a zero byte")
	}
	exited, err := process.Start(cmd)
	theirs.Close()
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	// If the child has died, its answer is missing too.
	_, _ = ours.WriteString(request)
	_ = unix.Shutdown(ends[0], unix.SHUT_WR)
	answer, _ := io.ReadAll(ours)
	if string(answer) != inside.Ready {
		if err := <-exited; len(answer) == 0 {
			return nil, fmt.Errorf("the sandbox ended as it was set up: %w", err)
		}
		return nil, fmt.Errorf("in the sandbox: %s", strings.TrimPrefix(string(answer), inside.Ready))
	}
	if s.PIDs {
		return withSignals(exited), nil
	}
	return exited, nil
}

// wrap makes the command start this program, and gives what that is to be asked on the socket. The environment goes
// that way too, since a variable such as LD_PRELOAD must take effect only inside.
func (s Sandbox) wrap(cmd *exec.Cmd, policy Policy, socket *os.File) inside.Request {
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	asked := inside.Request{Means: s.Means, Policy: policy, Path: cmd.Path, Args: cmd.Args, Env: cmd.Environ()}
	if user := attributes.Credential; user != nil {
		for _, id := range append([]uint32{user.Uid, user.Gid}, user.Groups...) {
			asked.User = append(asked.User, int(id))
		}
	}
	attributes.Credential = nil
	if s.Mounts {
		attributes.Cloneflags |= unix.CLONE_NEWNS
	}
	if s.PIDs {
		attributes.Cloneflags |= unix.CLONE_NEWPID
	}
	if s.Users {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE}
	}
	cmd.Path, cmd.Args = process.Self, []string{inside.Name, strconv.Itoa(3 + len(cmd.ExtraFiles))}
	cmd.SysProcAttr = &attributes
	// Each of these spares Go some work as it starts or exits.
	cmd.Env = []string{
		"GOMAXPROCS=1", "GOGC=off", "GODEBUG=containermaxprocs=0,updatemaxprocs=0", "GORACE=atexit_sleep_ms=0",
	}
	cmd.ExtraFiles = append(slices.Clone(cmd.ExtraFiles), socket)
	return asked
}

// withSignals says so if the program was killed. The first process of a PID namespace can tell that only by its code.
func withSignals(exited <-chan error) <-chan error {
	told := make(chan error, 1)
	go func() {
		defer close(told)
		err := <-exited
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > inside.KilledBy {
			err = fmt.Errorf("signal: %s", syscall.Signal(exit.ExitCode()-inside.KilledBy))
		}
		told <- err
	}()
	return told
}

func landlockVersion() int { return inside.LandlockVersion() }

// try sets the sandbox up with each kind of mount, and starts nothing in it.
func (s Sandbox) try() error {
	exited, err := s.Start(&exec.Cmd{Dir: "/", Env: []string{}},
		Policy{Hidden: []string{"/usr"}, ReadOnly: []string{"/usr/bin"}})
	if err != nil {
		return err
	}
	return <-exited
}
