package servertest

import (
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"cmpd/internal/platform/process"
)

// NewProcess makes a server that runs as a process, with the real engines. It is not started yet, and has a private
// database.
func NewProcess(t testing.TB, args ...string) *Server {
	s := newServer(t, args)
	s.isProcess = true
	if newest := InCheckout(".tools/aws/bin"); Exists(newest) {
		s.Args = append(s.Args, "--engine-dir", newest)
	}
	return s
}

// StartProcess is Start, for a server that runs as a process.
func StartProcess(t *testing.T, args ...string) *Server {
	t.Parallel()
	return NewProcess(t, append(args, "--offline")...).StartSeeded()
}

// ReadyLine matches what a server logs once it is ready, and captures its URL.
var ReadyLine = regexp.MustCompile(`"msg":"ready"(?:,"url":"([^"]+)")?.*\n`)

func (s *Server) launchProcess(flags, env []string, log *os.File) (ready bool) {
	s.T.Helper()
	defer log.Close()
	before := len(s.Log())
	command, program := "serve", os.Getenv(builtBinary)
	if s.IsWorker {
		command = "worker"
	} else if s.isAgent {
		command = "agent"
	}
	if s.Watched || program == "" {
		program = Must(os.Executable())
	}
	s.Cmd = exec.Command(program, append([]string{command}, flags...)...)
	s.Cmd.Env = append([]string{asMain + "=1", "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, env...)
	s.Cmd.Stdout, s.Cmd.Stderr = log, log
	s.Cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	start := s.StartWith
	if start == nil {
		start = process.Start
	}
	s.Exited, s.URL = Must(start(s.Cmd)), ""
	Eventually(s.T, "the server is ready", func() bool {
		select {
		case <-s.Exited:
			s.Cmd = nil
		default:
			if match := ReadyLine.FindStringSubmatch(s.Log()[before:]); match != nil {
				s.URL, ready = match[1], true
			}
		}
		return s.Cmd == nil || ready
	})
	return ready
}

// Signal sends the process a signal that ends it, and gives what it ended with.
func (s *Server) Signal(signal syscall.Signal) error {
	_ = s.Cmd.Process.Signal(signal) // if it has ended already, Exited says how
	s.Cmd = nil
	return <-s.Exited
}
