package pgtest

import (
	"context"
	"log/slog"
	"os"
	"testing"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/process"
)

// Server is a PostgreSQL that one test has to itself, and so may crash.
type Server struct {
	t       testing.TB
	dir     string
	running *postgres.Private
}

// Own starts a server that ends with the test.
func Own(t testing.TB) *Server {
	t.Helper()
	// The path of the test's own folder may be too long for a socket.
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, dir: dir}
	t.Cleanup(func() {
		if s.running != nil {
			s.running.Stop()
		}
		os.RemoveAll(dir)
	})
	s.Start()
	return s
}

// URL stays the same across crashes.
func (s *Server) URL() string {
	return "host=" + s.dir + " port=5432 user=cmpd dbname=postgres sslmode=disable"
}

// Start returns once the server takes connections.
func (s *Server) Start() {
	s.t.Helper()
	var err error
	if s.running, err = postgres.StartPrivate(context.Background(), s.dir, slog.New(slog.DiscardHandler)); err != nil {
		s.t.Fatal(err)
	}
}

// Crash kills each of the server's processes. It stays down until Start.
func (s *Server) Crash() {
	process.End(s.dir, func(info process.Info) bool { return info.Name == "postgres" }, 0)
	s.running.Stop()
	s.running = nil
}
