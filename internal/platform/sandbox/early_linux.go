package sandbox

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"cmpd/internal/platform/sandbox/inside"
)

// StartEarly adds to the environment of another cmpd, which then makes the mounts of its first sandbox while Go still
// starts. So the places of the policy must be there already. The command for that sandbox has to ask for a process
// group, stay in the working folder, and print to files.
func (s Sandbox) StartEarly(env map[string]string, policy Policy) {
	if begun, ok := (inside.Request{Means: s.Means, Policy: policy}).Encode(); ok && s.Confines() {
		env[inside.EarlyVariable] = strconv.Quote(begun)
	}
}

// useEarly hands the command's files to the waiting process, and makes that the command's own.
func (s Sandbox) useEarly(early *inside.Early, cmd *exec.Cmd, policy Policy) (<-chan error, error) {
	stdout, _ := cmd.Stdout.(*os.File)
	stderr, _ := cmd.Stderr.(*os.File)
	dir, _ := syscall.Getwd() // without one, the child fails and says so
	if early.Begun.Means != s.Means || !reflect.DeepEqual(early.Begun.Policy, policy) ||
		cmd.SysProcAttr == nil || !cmd.SysProcAttr.Setpgid || cmp.Or(cmd.Dir, dir) != dir ||
		cmd.Stdin != nil || stdout == nil || stderr == nil {
		return nil, errors.New("the process that was started early does not suit the command")
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	var files []int
	for _, file := range append([]*os.File{stdin, stdout, stderr}, cmd.ExtraFiles...) {
		files = append(files, int(file.Fd()))
	}
	if err := unix.Sendmsg(int(early.Socket.Fd()), []byte{0}, unix.UnixRights(files...), nil, 0); err != nil {
		return nil, err
	}
	if cmd.Process, err = os.FindProcess(early.PID); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() {
		defer close(exited)
		exited <- cmd.Wait()
	}()
	return exited, nil
}
