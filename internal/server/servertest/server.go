// Package servertest gives a test a whole cmpd, and drives it as its users do: through REST and the CLI.
//
// Start runs the server in the test's own process, on a real PostgreSQL, with the fake driver in the place of an
// engine.
// StartProcess runs it as a process with the real engines, for e2e/. All else in here works with both.
// A package that uses either calls Main from its TestMain, and imports this one with a dot.
package servertest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cmpd/internal/cli"
	"cmpd/internal/driver/drivertest"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/process"
	"cmpd/internal/scans"
	"cmpd/internal/server"
)

// Token is that of the user admin.
const Token = "token-of-the-tests"

const (
	// asMain makes the test binary act as cmpd.
	asMain = "CMPD_TEST_AS_MAIN"
	// builtBinary names a cmpd without the race detector, which starts ten times sooner than a test binary with it.
	// Where a script gives one, it is each process of cmpd that a test starts, unless the server is Watched.
	builtBinary = "CMPD_TEST_BINARY"
)

// Main runs a package's tests. A server starts its own program again to run scripts and to supervise engines, and
// StartProcess does so to get a server. So the test binary has to act as cmpd when it is asked to.
func Main(m *testing.M) {
	process.Self = cmp.Or(os.Getenv(builtBinary), process.Self)
	if process.Role() != "" || os.Getenv(asMain) != "" {
		os.Exit(cli.Main())
	}
	code := m.Run()
	pgtest.Stop()
	os.Exit(code)
}

// Server is a cmpd, as one user reaches it. What it is told takes effect at the next Launch.
type Server struct {
	T   testing.TB
	URL string
	// Dir holds its data folder and its log.
	Dir string
	// DatabaseURL is empty for a private database.
	DatabaseURL string
	// Args are its flags, and Env its variables as NAME=VALUE.
	Args, Env []string
	// IsWorker makes it `cmpd worker`, which has no URL.
	IsWorker bool
	// Watched makes its processes the test's own binary, and so puts them under the race detector.
	Watched bool
	// StartWith, if set, starts its process in the place of process.Start.
	StartWith func(*exec.Cmd) (<-chan error, error)
	// ClientEnv is added to the CLI's environment.
	ClientEnv map[string]string
	// Replies holds all that it has answered this user.
	Replies Transcript

	// Cmd and Exited are set while it runs as a process.
	Cmd       *exec.Cmd
	Exited    <-chan error
	isProcess bool
	// isAgent makes that process `cmpd agent`.
	isAgent bool

	// Cloud and Executor are those of the fake drivers. A process has neither.
	Cloud    *drivertest.Cloud
	Executor *executortest.Fake
	// Estate is what its scans find, and ScanPace how long they wait.
	Estate   *Estate
	ScanPace scans.Pace
	// LockPeriod, if set, is how soon it takes over the lock of a worker that seems dead.
	LockPeriod time.Duration
	// running is set while it runs in the test's process.
	running *server.Server
}

// NewServer makes a server for the test's own process. It is not started yet, and has a private database.
func NewServer(t testing.TB, args ...string) *Server {
	s := newServer(t, args)
	s.UseCloud(drivertest.NewCloud())
	s.Estate, s.ScanPace = &Estate{}, scans.Pace{Settling: time.Millisecond}
	t.Cleanup(func() { s.Cloud.Release() }) // or the stop would wait for a run that is held
	return s
}

func newServer(t testing.TB, args []string) *Server {
	s := &Server{T: t, Dir: t.TempDir(), Args: args, ClientEnv: map[string]string{}}
	t.Cleanup(func() {
		s.Stop()
		if log := s.Log(); t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("the server's log:\n%s", jsonval.Shorten(log, 8000))
		}
	})
	return s
}

// Start makes the test parallel, and gives it a seeded, offline server in its own process.
func Start(t *testing.T, args ...string) *Server {
	t.Parallel()
	return NewServer(t, append(args, "--offline")...).StartSeeded()
}

// StartSeeded launches a server on a new database, and seeds it.
func (s *Server) StartSeeded() *Server {
	s.T.Helper()
	s.DatabaseURL = pgtest.URL(s.T)
	s.Launch()
	s.Seed()
	return s
}

// Seed stores the account local, and the config provider main with the templates that Item makes items of.
func (s *Server) Seed() {
	s.T.Helper()
	s.Apply(`
kind: ServiceAccount
name: local
cloud: local
---
kind: ConfigProvider
name: main
source: ` + s.templatesDir())
}

func (s *Server) templatesDir() string {
	if s.isProcess {
		return InCheckout("e2e/testdata/templates")
	}
	return InCheckout("internal/server/servertest/testdata/templates")
}

// DataDir gives the server's data folder.
func (s *Server) DataDir() string { return filepath.Join(s.Dir, "data") }

// Log gives all that the server has logged, over all its starts.
func (s *Server) Log() string {
	data, _ := os.ReadFile(filepath.Join(s.Dir, "log")) // there is none before the first start
	return string(data)
}

// TryLaunch starts the server, and reports whether it got ready. If not, its log says why.
func (s *Server) TryLaunch() bool {
	s.T.Helper()
	log := Must(os.OpenFile(filepath.Join(s.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	flags := append([]string{"--data-dir", s.DataDir()}, s.Args...)
	if !s.IsWorker && !s.isAgent {
		flags = slices.Insert(flags, 0, "--listen", "127.0.0.1:0")
	}
	env := append([]string{
		"CMPD_BOOTSTRAP_TOKEN=" + Token, "CMPD_DATABASE_URL=" + s.DatabaseURL, "CMPD_LOG_LEVEL=debug",
	}, s.Env...)
	if s.isProcess {
		return s.launchProcess(flags, env, log)
	}
	return s.launchInProcess(flags, env, log)
}

// Launch starts the server, which must get ready.
func (s *Server) Launch() {
	s.T.Helper()
	if !s.TryLaunch() {
		s.T.Fatal("the server did not start")
	}
}

// Stop stops the server gently, if it runs.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Stop()
		s.running = nil
	}
	if s.Cmd != nil {
		if err := s.Signal(syscall.SIGTERM); err != nil {
			s.T.Errorf("the server did not stop cleanly: %v", err)
		}
	}
}

// Restart stops the server, and starts it with more flags.
func (s *Server) Restart(more ...string) {
	s.T.Helper()
	s.Stop()
	s.Args = append(s.Args, more...)
	s.Launch()
}

// Another makes a second server on the same database, with a disk of its own. It is not started yet.
func (s *Server) Another(args ...string) *Server {
	var other *Server
	if s.isProcess {
		other = NewProcess(s.T, append(args, "--offline")...)
	} else {
		other = NewServer(s.T, append(args, "--offline")...)
		other.UseCloud(s.Cloud)
		other.Estate, other.ScanPace = s.Estate, s.ScanPace
	}
	other.DatabaseURL, other.Env = s.DatabaseURL, []string{"CMPD_SECRET_KEY=" + s.Key()}
	return other
}

// AddWorker starts Another.
func (s *Server) AddWorker(args ...string) *Server {
	s.T.Helper()
	other := s.Another(args...)
	other.Launch()
	return other
}
