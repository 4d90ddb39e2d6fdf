// Package server puts cmpd together: a value that `cmpd serve` and the tests start and stop.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/puddle/v2"

	"cmpd/internal/api"
	"cmpd/internal/census"
	"cmpd/internal/executor"
	"cmpd/internal/issuer"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/runner"
	portal "cmpd/web"
)

// Server is a running cmpd.
type Server struct {
	// URL is where it listens; empty for a worker.
	URL string

	settings Settings
	log      *slog.Logger
	pool     *pgxpool.Pool
	// routes is set once the server is ready.
	routes   atomic.Pointer[http.Handler]
	stopping atomic.Bool
	// resumed is closed unless a restore holds what acts unasked.
	resumed chan struct{}
	// stops undo the steps of the start, and run last first.
	stops []func()
}

// Start returns once the server takes orders.
func Start(ctx context.Context, settings Settings, log *slog.Logger) (*Server, error) {
	if err := settings.check(); err != nil {
		return nil, err
	}
	s := &Server{settings: settings, log: log}
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	if s.URL != "" {
		log = log.With("url", s.URL)
	}
	log.Info("ready", "version", settings.Version, "data_dir", settings.DataDir)
	return s, nil
}

// Stop lets running orders end, then stops all else.
func (s *Server) Stop() {
	s.stopping.Store(true)
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	s.stops = nil
}

// Abort stops the server as a kill would, for the tests of recovery. From the moment at which it calls cutOff, nothing
// more reaches the database, so running orders keep their status and their locks.
func (s *Server) Abort(cutOff func()) {
	go s.pool.Close() // it returns only once each connection is given back
	for !errors.Is(s.pool.Ping(context.Background()), puddle.ErrClosedPool) {
		time.Sleep(time.Millisecond)
	}
	cutOff()
	s.settings.StopGrace = 0
	s.Stop()
}

func (s *Server) atStop(stop func()) { s.stops = append(s.stops, stop) }

// background runs work until the server stops.
func (s *Server) background(work func(ctx context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	s.atStop(func() {
		stop()
		running.Wait()
	})
}

// repeat does work again and again, with a pause between, until the server stops.
func (s *Server) repeat(pause time.Duration, activity string, work func(ctx context.Context) error) {
	s.background(s.every(pause, activity, work))
}

func (s *Server) every(pause time.Duration, activity string,
	work func(ctx context.Context) error) func(ctx context.Context) {
	return func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if err := work(ctx); err != nil && ctx.Err() == nil {
				s.log.Error(activity, "error", err)
			}
		}
	}
}

func (s *Server) start(ctx context.Context) error {
	if err := s.takeDataDir(); err != nil {
		return err
	}
	if fsutil.Exists(filepath.Join(s.settings.DataDir, agentFile)) {
		return fmt.Errorf("%s is that of an agent: give another --data-dir", s.settings.DataDir)
	}
	web, err := s.listen()
	if err != nil {
		return err
	}
	if err := s.openDatabase(ctx); err != nil {
		return err
	}
	// Requests get a moment to end while the database is still there.
	s.atStop(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if web.Shutdown(ctx) != nil {
			web.Close()
		}
	})
	key, err := s.holdKey(ctx)
	if err != nil {
		return err
	}
	machine, err := s.startMachine(ctx)
	if err != nil {
		return err
	}
	engines := s.settings.engines(machine)
	services, err := s.wire(s.pool, key, engines, machine.dir.Scratch())
	if err != nil {
		return err
	}
	if err := s.startIssuer(ctx, services.Issuer); err != nil {
		return err
	}
	if err := s.startWorker(ctx, services, engines.Executor); err != nil {
		return err
	}
	if err := s.watchHold(ctx, services.Hub); err != nil {
		return err
	}
	s.startPruning(services.Retention, machine)
	if s.settings.Workers > 0 {
		s.backgroundAfterResume(services.Scans.KeepWorking)
	}
	if s.settings.WorkerOnly {
		return nil
	}
	if services.Gate, err = s.startSignIn(ctx, services.Users); err != nil {
		return err
	}
	s.backgroundAfterResume(s.every(time.Second, "ending leases", services.Leases.EndLeases))
	s.backgroundAfterResume(s.every(2*time.Second, "ordering drift checks", services.Orders.OrderDriftChecks))
	s.repeat(time.Minute, "summing up ended orders", func(ctx context.Context) error {
		return census.Tally(ctx, s.pool)
	})
	s.repeat(2*time.Second, "pricing what has changed", services.Costs.Refresh)
	if s.settings.Demo {
		if err := loadDemo(ctx, services.Services); err != nil {
			return fmt.Errorf("loading the examples: %w", err)
		}
	}
	s.backgroundAfterResume(func(ctx context.Context) { services.Notify.KeepSending(ctx, services.Hub, s.log) })
	s.backgroundAfterResume(services.Hooks.KeepWorking)
	s.backgroundAfterResume(services.Syncs.KeepSending)
	s.repeat(time.Hour, "forgetting deleted syncs", services.Syncs.Prune)
	s.backgroundAfterResume(services.PullRequests.KeepWorking)
	s.backgroundAfterResume(services.Environments.KeepAdvancing)
	s.backgroundAfterResume(services.Rollouts.KeepAdvancing)
	s.backgroundAfterResume(s.every(2*time.Second, "keeping to the schedules", services.Schedules.OrderDue))
	s.repeat(time.Hour, "forgetting old scheduled actions", services.Schedules.Prune)
	s.backgroundAfterResume(s.every(time.Second, "ending the leases of environments", services.Environments.EndLeases))
	s.backgroundAfterResume(s.every(time.Second, "queuing the scans that are due", services.Scans.QueueDue))
	s.repeat(time.Hour, "forgetting old scans", services.Scans.Prune)
	s.repeat(time.Hour, "forgetting old pull requests", services.PullRequests.Prune)
	s.repeat(time.Hour, "forgetting old agents", services.Agents.Prune)
	s.repeat(time.Hour, "forgetting old notifications", services.Notify.Prune)
	s.repeat(time.Hour, "forgetting old webhook deliveries", services.Hooks.Prune)
	s.background(func(ctx context.Context) { services.Templates.KeepDiscovering(ctx, s.log) })
	s.background(func(ctx context.Context) { services.Catalog.KeepWarm(ctx, s.pool, services.Hub) })
	s.routes.Store(new(routes(services.Services)))
	return nil
}

// routes gives REST its paths, and the portal all others.
func routes(services api.Services) http.Handler {
	services.ShowNotice = portal.ShowNotice
	rest, pages := api.New(services), portal.New(services)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.ContainsFunc([]string{"/api/", "/auth/", "/openapi", "/metrics", issuer.WellKnown},
			func(start string) bool { return strings.HasPrefix(r.URL.Path, start) }) {
			rest.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

// maxHeaderBytes covers the URL too.
const maxHeaderBytes = 256 << 10

func (s *Server) listen() (*http.Server, error) {
	if s.settings.WorkerOnly {
		return &http.Server{}, nil
	}
	secure, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", s.settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; --listen chooses another address", err)
	}
	s.URL = "http://" + listener.Addr().String()
	if secure != nil {
		s.URL, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, secure)
	}
	web := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelError),
	}
	go web.Serve(listener) //nolint:errcheck // it ends only when it is closed
	s.atStop(func() { web.Close() })
	return web, nil
}

func (s *Server) openDatabase(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	return postgres.Migrate(ctx, s.pool)
}

func (s *Server) connect(ctx context.Context) (err error) {
	url := s.settings.DatabaseURL
	if url == "" {
		private, err := postgres.StartPrivate(ctx, filepath.Join(s.settings.DataDir, privateDir), s.log)
		if err != nil {
			return err
		}
		s.atStop(private.Stop)
		url = private.URL()
	}
	if s.pool, err = postgres.Open(ctx, url, s.settings.connections()); err != nil {
		return err
	}
	s.atStop(s.pool.Close)
	return nil
}

func (s *Server) startWorker(ctx context.Context, services services, disk executor.Disk) error {
	s.background(func(ctx context.Context) { services.Hub.Run(ctx, s.pool) })
	id, err := s.readOrCreateFile(workerFile, postgres.NewID)
	if err != nil {
		return err
	}
	worker, err := runner.NewWorker(services.Runner, services.Hub, runner.Settings{
		ID: id, Disk: disk, Slots: s.settings.Workers, Nodes: s.settings.Nodes, OrderTimeout: s.settings.OrderTimeout,
		LockPeriod: s.settings.LockPeriod,
	}, s.queueLog())
	if err == nil {
		err = worker.Start(ctx)
	}
	if err == nil {
		s.atStop(func() { worker.Stop(s.settings.StopGrace) })
	}
	return err
}

// ServeHTTP answers the health routes, which need no token, and passes on the rest once the server is ready.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routes := s.routes.Load()
	switch {
	case r.URL.Path == "/healthz":
		fmt.Fprintln(w, "ok")
	case routes == nil:
		api.WriteProblem(w, http.StatusServiceUnavailable, "cmpd is starting")
	case r.URL.Path != "/readyz":
		(*routes).ServeHTTP(w, r)
	case s.stopping.Load():
		api.WriteProblem(w, http.StatusServiceUnavailable, "cmpd is stopping")
	case s.pool.Ping(r.Context()) != nil:
		api.WriteProblem(w, http.StatusServiceUnavailable, "the database does not answer")
	default:
		fmt.Fprintln(w, "ready")
	}
}
