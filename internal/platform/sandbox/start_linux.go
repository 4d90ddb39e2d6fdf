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
	request, ok := s.request(cmd, policy).Encode()
	if !ok {
		return nil, errors.New("an argument or a variable has a zero byte")
	}
	socket, exited, err := s.startProcess(cmd, policy)
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	defer socket.Close()
	// If the child has died, its answer is missing too.
	_, _ = socket.WriteString(request)
	_ = unix.Shutdown(int(socket.Fd()), unix.SHUT_WR)
	answer, _ := io.ReadAll(socket)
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

// request has the environment too, since a variable such as LD_PRELOAD must take effect only inside.
func (s Sandbox) request(cmd *exec.Cmd, policy Policy) inside.Request {
	asked := inside.Request{Means: s.Means, Policy: policy, Path: cmd.Path, Args: cmd.Args, Env: cmd.Environ()}
	if cmd.SysProcAttr != nil && cmd.SysProcAttr.Credential != nil {
		user := cmd.SysProcAttr.Credential
		for _, id := range append([]uint32{user.Uid, user.Gid}, user.Groups...) {
			asked.User = append(asked.User, int(id))
		}
	}
	return asked
}

// startProcess starts this program in the command's place, and gives the socket on which that waits for its request.
func (s Sandbox) startProcess(cmd *exec.Cmd, policy Policy) (socket *os.File, exited <-chan error, err error) {
	if early := inside.TakeEarly(); early != nil {
		exited, err = s.useEarly(early, cmd, policy)
		return early.Socket, exited, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "sandbox"), os.NewFile(uintptr(ends[1]), "sandbox")
	defer theirs.Close()
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	attributes.Credential = nil
	s.AddNamespaces(&attributes)
	cmd.Path, cmd.Args = process.Self, []string{inside.Name, strconv.Itoa(3 + len(cmd.ExtraFiles))}
	cmd.SysProcAttr, cmd.Env = &attributes, inside.Environment()
	cmd.ExtraFiles = append(slices.Clone(cmd.ExtraFiles), theirs)
	if exited, err = process.Start(cmd); err != nil {
		ours.Close()
	}
	return ours, exited, err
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
