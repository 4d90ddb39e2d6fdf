// Package e2e has the tests that need a real engine, process or browser. A rule that needs none of them is tested in
// its own package, on the fakes.
package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

func TestMain(m *testing.M) { Main(m) }

// tool gives a path under .tools, which scripts/test fills.
func tool(t testing.TB, path string) string {
	t.Helper()
	path = InCheckout(filepath.Join(".tools", path))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is missing: scripts/test installs it", path)
	}
	return path
}

// startOnline is StartProcess for a server that may download, and leaves the test as parallel as it is.
func startOnline(t testing.TB, args ...string) *Server { return NewProcess(t, args...).StartSeeded() }

// startWatched is StartProcess for a test of what goes on at once in a server, which needs the race detector there.
func startWatched(t *testing.T, args ...string) *Server {
	t.Parallel()
	s := NewProcess(t, append(args, "--offline")...)
	s.Watched = true
	return s.StartSeeded()
}

// leftRunning lists the processes that still work in the server's folder.
func leftRunning(s *Server) []int {
	return process.In(s.Dir, func(process.Info) bool { return true })
}
