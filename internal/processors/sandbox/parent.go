package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"cmpd/internal/platform/process"
)

// Host answers a script's request. Its error is thrown in the script.
type Host func(ctx context.Context, request string, args []string) (string, error)

// Sandbox runs calls one after another, in a child that it takes when it first needs one. The zero value is ready.
type Sandbox struct {
	child *child
}

type child struct {
	process *os.Process
	in      io.WriteCloser
	out     *os.File
	lines   *bufio.Scanner
	stderr  firstBytes
	exited  <-chan error
	worked  time.Duration
}

// firstBytes keeps the start of what is written, which is where Go says why it died.
type firstBytes struct{ kept bytes.Buffer }

func (f *firstBytes) Write(data []byte) (int, error) {
	f.kept.Write(data[:min(len(data), max(0, 2048-f.kept.Len()))])
	return len(data), nil
}

func startChild() (*child, error) {
	c := &child{}
	cmd := exec.Command(process.Self)
	cmd.Dir, cmd.Env = "/", []string{process.RoleVariable + "=" + Role, "GOMAXPROCS=2", "GOTRACEBACK=none", "TZ=UTC"}
	cmd.SysProcAttr = process.Tied(&syscall.SysProcAttr{}, syscall.SIGKILL)
	out, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOut.Close()
	cmd.Stdout, cmd.Stderr = childOut, &c.stderr
	if c.in, err = cmd.StdinPipe(); err == nil {
		c.exited, err = process.Start(cmd)
	}
	if err != nil {
		out.Close()
		return nil, fmt.Errorf("starting the script runner: %w", err)
	}
	c.process, c.out, c.lines = cmd.Process, out, bufio.NewScanner(out)
	c.lines.Buffer(nil, OutputLimit)
	return c, nil
}

// Close gives the child up.
func (s *Sandbox) Close() {
	if c := s.child; c != nil && c.worked < lightWork {
		go c.rest()
	} else if c != nil {
		c.end()
	}
	s.child = nil
}

// Run makes a call, and gives its result as JSON; nil for undefined. A script's own failure is an *Error.
func (s *Sandbox) Run(ctx context.Context, call Call, host Host) (result json.RawMessage, err error) {
	if s.child == nil {
		if s.child, err = takeChild(); err != nil {
			return nil, err
		}
	}
	c := s.child
	// The child stops itself at the limit, and names the line. This is for when it can't.
	limited, cancel := context.WithTimeout(ctx, TimeLimit+time.Second)
	defer cancel()
	spare := context.AfterFunc(limited, func() { _ = c.process.Kill() })
	start := time.Now()
	end, err := c.converse(limited, call, host)
	c.worked += time.Since(start)
	if spare() && err == nil {
		if end.Error != nil {
			return nil, end.Error
		}
		return end.Result, nil
	}
	c.end()
	s.child = nil
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, &Error{Place: Place{Script: call.Name}, Message: c.causeOfDeath(limited, err)}
}

func (c *child) converse(ctx context.Context, call Call, host Host) (message, error) {
	var next any = call
	for {
		if err := json.NewEncoder(c.in).Encode(next); err != nil {
			return message{}, err
		}
		if !c.lines.Scan() {
			return message{}, errors.Join(io.ErrUnexpectedEOF, c.lines.Err())
		}
		var m message
		if err := json.Unmarshal(c.lines.Bytes(), &m); err != nil || m.Request == "" {
			return m, err
		}
		text, err := host(ctx, m.Request, m.Args)
		next = reply{Text: text}
		if err != nil {
			next = reply{Error: err.Error()}
		}
	}
}

func (c *child) causeOfDeath(limited context.Context, err error) string {
	said := c.stderr.kept.String()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Sprintf("its output is larger than %d MB", OutputLimit>>20)
	case strings.Contains(said, "stack exceeds") || strings.Contains(said, "stack overflow"):
		return tooDeep
	case strings.Contains(said, "memory") || strings.Contains(said, "allocate") ||
		strings.Contains(said, "pthread_create"):
		return fmt.Sprintf("it used more than %d MB of memory", MemoryLimit>>20)
	case limited.Err() != nil:
		return tooLong
	}
	first, _, _ := strings.Cut(said, "\n")
	return strings.TrimSpace("its process died, most likely for lack of memory. " + first)
}
