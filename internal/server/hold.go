package server

import (
	"context"
	"log/slog"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/backup"
	"cmpd/internal/platform/postgres"
)

// watchHold closes resumed once no restore holds the server. A hold begins only while no server runs.
func (s *Server) watchHold(ctx context.Context, hub *postgres.Hub) error {
	s.resumed = make(chan struct{})
	hold, err := backup.ReadHold(ctx, s.pool, auth.Server)
	if err != nil || !hold.Held {
		close(s.resumed)
		return err
	}
	s.log.Warn("the database was restored: its queued orders, lease expiry, drift checks, notifications, "+
		"webhooks' tasks and retention wait until an admin runs cmpd resume",
		"orders", hold.Orders, "expired_leases", hold.ExpiredLeases)
	s.background(func(ctx context.Context) {
		if backup.AwaitResume(ctx, s.pool, hub) {
			s.log.Info("resumed")
			close(s.resumed)
		}
	})
	return nil
}

// backgroundAfterResume is background for work that acts on what the database says of the world,
// which after a restore may be past.
func (s *Server) backgroundAfterResume(work func(ctx context.Context)) {
	s.background(func(ctx context.Context) {
		select {
		case <-s.resumed:
			work(ctx)
		case <-ctx.Done():
		}
	})
}

// Hold does to a database that was brought back by other means what Restore does to its own.
func Hold(ctx context.Context, settings Settings, log *slog.Logger) error {
	s := &Server{settings: settings, log: log}
	defer s.Stop()
	// An older schema will do: a start would migrate it, but would also set off what has to be held.
	if _, err := s.connectCommand(ctx); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return backup.HoldStopped(ctx, tx) })
}
