package ssh_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/executor/local"
	"cmpd/internal/executor/local/localtest"
	"cmpd/internal/executor/ssh"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/executor/ssh/sshtest"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

const version = "1.0"

// The test binary is what is copied to a host.
func init() {
	switch process.Role() {
	case local.SupervisorRole:
		os.Exit(local.Supervise(os.Args[1:], local.Hooks{}))
	case host.RelayRole, host.RunnerRole:
		os.Exit(host.Main(host.Setup{Version: version, Open: openMachine}))
	}
}

func openMachine(_ context.Context, dir *local.DataDir, _ json.RawMessage) (host.Machine, error) {
	return host.Machine{
		Executor: local.New(dir, slog.New(slog.DiscardHandler), localtest.Shell{Dir: dir}),
		Prune:    func(context.Context) error { return os.RemoveAll(filepath.Join(dir.Path, "old-cache")) },
		Describe: func(context.Context) string { return "it has sh" },
	}, nil
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failSaying(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

// startHost gives one that has its copy of the test binary already, since most of a test's cost would be to send that.
func startHost(t *testing.T, options sshtest.Options) *sshtest.Host {
	h := sshtest.Start(t, options)
	h.Preinstall(ssh.ProgramPath())
	return h
}

// newWorker gives the connections of one more worker.
func newWorker(t *testing.T, timeout time.Duration) *ssh.Hosts {
	hosts := ssh.New(ssh.Settings{Version: version, Timeout: timeout, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(hosts.Close)
	return hosts
}

func executorOn(t *testing.T, h *sshtest.Host) executor.Executor {
	return newWorker(t, time.Minute).Executor(h.Place())
}

// command gives the spec of a shell command that changes its stack. $HERE is the host's home.
func command(h *sshtest.Host, text string) executor.Spec {
	spec := executortest.Script{}.Spec()
	spec.Command, spec.Env = text, map[string]string{"HERE": h.Home}
	return spec
}

// untilGo is a command that waits for letGo.
const untilGo = `echo waiting; while [ ! -e $HERE/go ]; do sleep 0.02; done`

func letGo(t *testing.T, h *sshtest.Host) { succeed(t, fsutil.Write(filepath.Join(h.Home, "go"), nil)) }

func readIn(h *sshtest.Host, name string) string {
	data, _ := os.ReadFile(filepath.Join(h.Home, name))
	return string(data)
}

// order is the database's part of one. It is an observer that calls its hooks with what it has just taken.
type order struct {
	lines      []string
	state      string
	position   string
	isLast     bool
	onLine     func(line string)
	onPosition func(position string)
}

func (o *order) State(_ context.Context, state []byte) error {
	o.state = string(state)
	return nil
}

func (o *order) Events(_ context.Context, events []driver.Event) error {
	for _, event := range events {
		o.isLast = event.IsLast
		if event.Position != "" {
			if o.position = event.Position; o.onPosition != nil {
				o.onPosition(event.Position)
			}
		}
		if event.Text != "" && !strings.HasPrefix(event.Text, "The engine ran") {
			if o.lines = append(o.lines, event.Text); o.onLine != nil {
				o.onLine(event.Text)
			}
		}
	}
	return nil
}

func (o *order) follower(on executor.Executor) executor.Follower {
	return executor.Follower{Executor: on, IsRemote: true, Observer: o}
}

func (o *order) run(spec executor.Spec) driver.Run {
	handle, _ := json.Marshal(spec.Handle)
	return driver.Run{Handle: handle, Position: o.position}
}

func (o *order) has(t *testing.T, lines, state string) {
	t.Helper()
	if got := strings.Join(o.lines, " "); got != lines || o.state != state || !o.isLast {
		t.Errorf("the order has the lines %q and the state %s, and is over: %t", got, o.state, o.isLast)
	}
}
