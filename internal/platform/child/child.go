// Package child runs work on users' input in a process of its own. Go can't cap a goroutine's memory, stop it from
// outside, or recover from the overflow of its stack. The two sides send each other JSON, a line at a time.
package child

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

// Why a child has died, besides the end of its context.
var (
	ErrMemory = errors.New("it ran out of memory")
	ErrStack  = errors.New("its stack overflowed")
	ErrCPU    = errors.New("it ran out of processor time")
	ErrOutput = errors.New("it said too much")
)

// A child takes longer to start than most work takes, so one that has had only light work waits for more.
const (
	idleFor = time.Minute
	// lightWork is the time that its work may have taken in all. It bounds what that can have left in its memory.
	lightWork = 500 * time.Millisecond
)

// Pool is the children of one role.
type Pool struct {
	role string
	idle chan *Process
}

// NewPool makes a pool whose children are this program, with that process.Role.
func NewPool(role string) Pool { return Pool{role, make(chan *Process)} }

// Process is one child.
type Process struct {
	pool    Pool
	process *os.Process
	in      io.WriteCloser
	out     *os.File
	lines   *bufio.Reader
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

// Take gives a child that waits, or else a new one.
func (p Pool) Take() (*Process, error) {
	select {
	case c := <-p.idle:
		return c, nil
	default:
	}
	c := &Process{pool: p}
	cmd := exec.Command(process.Self)
	cmd.Dir, cmd.Env = "/", []string{process.RoleVariable + "=" + p.role, "GOMAXPROCS=2", "GOTRACEBACK=none", "TZ=UTC"}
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
		return nil, fmt.Errorf("starting a process for %s: %w", p.role, err)
	}
	c.process, c.out, c.lines = cmd.Process, out, bufio.NewReaderSize(out, 64<<10)
	return c, nil
}

// Release gives up a child that is alive.
func (c *Process) Release() {
	if c.worked >= lightWork {
		c.end()
		return
	}
	go func() {
		select {
		case c.pool.idle <- c:
			return
		case <-c.exited:
		case <-time.After(idleFor):
		}
		c.end()
	}()
}

func (c *Process) end() {
	_ = c.process.Kill()
	<-c.exited
	c.out.Close()
}

// Converse runs an exchange with the child, and kills that if ctx ends. After an error the child is gone.
func (c *Process) Converse(ctx context.Context, exchange func() error) error {
	spare := context.AfterFunc(ctx, func() { _ = c.process.Kill() })
	start := time.Now()
	err := exchange()
	c.worked += time.Since(start)
	if spare() && err == nil {
		return nil
	}
	c.end()
	said := c.stderr.kept.String()
	has := func(words string) bool { return strings.Contains(said, words) }
	switch {
	case errors.Is(err, ErrOutput):
		return err
	case has("stack exceeds") || has("stack overflow"):
		return ErrStack
	case has(ErrCPU.Error()):
		return ErrCPU
	case has("memory") || has("allocate") || has("address space") || has("pthread_create"):
		return ErrMemory
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	first, _, _ := strings.Cut(said, "\n")
	return errors.New(strings.TrimSpace("its process died, most likely for lack of memory. " + first))
}

// Send writes one line.
func (c *Process) Send(message any) error {
	encoder := json.NewEncoder(c.in)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(message)
}

// Receive reads one line, of so many bytes at most.
func (c *Process) Receive(into any, limit int) error {
	var parts [][]byte
	for size := 0; size <= limit; {
		part, err := c.lines.ReadSlice('\n')
		parts, size = append(parts, bytes.Clone(part)), size+len(part)
		if err == nil {
			return json.Unmarshal(bytes.Join(parts, nil), into)
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	return ErrOutput
}
