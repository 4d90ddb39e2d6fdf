package inside

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
)

// Early is a process that makes its mounts at once, and then waits for the rest of its Request. It has a process group
// of its own, and its parent's working folder.
type Early struct {
	PID    int
	Socket *os.File
	// Begun has the means and the policy.
	Begun Request
}

var early atomic.Pointer[Early]

// TakeEarly gives, once, the process that this one has started because EarlyVariable was set.
func TakeEarly() *Early { return early.Swap(nil) }

// earlySocket is above the numbers that a program's own files get.
const earlySocket = 16

// earlyRequest reads the value of EarlyVariable.
func earlyRequest(quoted string) (Request, bool) {
	text, _ := strconv.Unquote(quoted) // if it fails, so does Decode
	return Decode(text)
}

// startEarly has the child work while Go still initializes the parent's packages, which hides most of what a sandbox
// costs. If this fails, the sandbox is started the usual way, which gives the reason.
func startEarly(quoted string) {
	begun, ok := earlyRequest(quoted)
	if !ok {
		return
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer syscall.Close(ends[1])
	files := make([]uintptr, earlySocket, earlySocket+1)
	for i := range files {
		files[i] = ^uintptr(0) // closed
	}
	attributes := &syscall.SysProcAttr{Setpgid: true}
	begun.AddNamespaces(attributes)
	pid, err := syscall.ForkExec("/proc/self/exe", []string{Name, strconv.Itoa(earlySocket), quoted},
		&syscall.ProcAttr{Env: Environment(), Files: append(files, uintptr(ends[1])), Sys: attributes})
	if err != nil {
		syscall.Close(ends[0])
		return
	}
	early.Store(&Early{pid, os.NewFile(uintptr(ends[0]), "sandbox"), begun})
}

// serveEarly tells of a mount that has failed only once its parent listens.
func serveEarly(socket *os.File, quoted string) error {
	begun, _ := earlyRequest(quoted) // the parent has read the same
	dir, failure := begun.enterMounts()
	if err := receiveFiles(int(socket.Fd())); err != nil {
		return err
	}
	r, err := readRequest(socket)
	if err := cmp.Or(failure, err); err != nil {
		return err
	}
	return r.become(dir, socket)
}

// receiveFiles takes the program's, which come with a byte before the Request. The kernel gives them the lowest free
// numbers, in their order.
func receiveFiles(socket int) error {
	for standard := range 3 {
		syscall.Close(standard)
	}
	control := make([]byte, syscall.CmsgSpace(4*earlySocket))
	_, size, _, _, err := syscall.Recvmsg(socket, make([]byte, 1), control, 0)
	if err != nil {
		return err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return io.ErrUnexpectedEOF
	}
	files, err := syscall.ParseUnixRights(&messages[0])
	if last := len(files) - 1; err == nil && (last < 0 || files[last] != last) {
		return errors.New("the number of one of the program's files is taken")
	}
	return err
}
