package servertest

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"cmpd/internal/cli"
	"cmpd/internal/scans/listing"
	"cmpd/internal/server"
)

func (s *Server) launchInProcess(flags, env []string, log *os.File) bool {
	variables := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	settings, err := cli.ServeSettings(cli.Console{Env: lookUpIn(variables)}, flags)
	if err == nil {
		settings.WorkerOnly, settings.LockPeriod = s.IsWorker, s.LockPeriod
		if settings.DatabaseURL != "" {
			// Most of what a test costs is new connections. Few of them also show work that needs two at once.
			settings.DatabaseURL += " pool_max_conns=4"
		}
		settings.Engines = &server.Engines{
			Drivers: s.fakeDrivers, Executor: s.Executor, Listers: []listing.Lister{s.Estate},
		}
		settings.ScanPace = s.ScanPace
		handler := slog.NewJSONHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})
		s.running, err = server.Start(s.T.Context(), settings, slog.New(handler))
	}
	if err != nil {
		fmt.Fprintln(log, "cmpd:", err)
		return false
	}
	s.URL = s.running.URL
	return true
}

// Kill ends a server in the test's own process as kill -9 would. Its runs are stopped, and stay on its disk.
func (s *Server) Kill() {
	s.running.Abort(func() { s.Executor = s.Executor.Crash() })
	s.running = nil
}

func lookUpIn(variables map[string]string) func(name string) (string, bool) {
	return func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}
}
