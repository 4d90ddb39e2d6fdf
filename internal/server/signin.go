package server

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"cmpd/internal/api"
	"cmpd/internal/api/gate"
	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/platform/keyring"
	"cmpd/internal/users"
)

// startSignIn gives the gate that requests pass. At the first start, it also gives admin a way in.
func (s *Server) startSignIn(ctx context.Context, people *users.Service) (*gate.Gate, error) {
	proxies, err := s.settings.trustedProxies()
	if err != nil {
		return nil, err
	}
	isFirst, err := people.Bootstrap(ctx, s.firstToken)
	if err != nil {
		return nil, err
	}
	// Whoever gives a token has a way in, and their log is better off without another.
	if isFirst && strings.TrimSpace(s.settings.BootstrapToken) == "" {
		link, err := newLink(ctx, people, cmp.Or(s.settings.PublicURL, s.URL))
		if err != nil {
			return nil, err
		}
		// At a level that is always printed, since it is not kept anywhere else.
		level := slog.LevelInfo
		if !s.log.Enabled(ctx, level) {
			level = slog.LevelError
		}
		s.log.Log(ctx, level, "to sign in as admin, open this link within an hour; it works once", "link", link)
	}
	s.repeat(10*time.Minute, "deleting what has expired", people.Sweep)
	return gate.New(gate.Settings{
		Log: s.log, DB: s.pool, Users: people, PublicURL: s.settings.PublicURL,
		TrustedProxies: proxies, Rate: s.settings.RateLimit,
	})
}

func newLink(ctx context.Context, people *users.Service, base string) (string, error) {
	code, err := people.NewLink(ctx)
	return strings.TrimRight(base, "/") + api.FirstPath + "?code=" + code, err
}

// Recover gives a token and a one-time link of admin to one who has the database and its key.
// The server may be running or not.
func Recover(ctx context.Context, settings Settings, log *slog.Logger) (token, link string, err error) {
	s := &Server{settings: settings, log: log}
	defer s.Stop()
	if err := s.connectWritingCommand(ctx); err != nil {
		return "", "", err
	}
	started, err := users.HasStarted(ctx, s.pool)
	if err != nil {
		return "", "", err
	}
	if !started {
		return "", "", keyring.ErrUnused
	}
	key, err := s.holdKey(ctx)
	if err != nil {
		return "", "", err
	}
	services, err := s.wire(s.pool, key, Engines{Drivers: func(executor.Places) driver.Set { return nil }}, "")
	if err != nil {
		return "", "", err
	}
	if token, err = services.Users.Recover(ctx); err != nil {
		return "", "", err
	}
	link, err = newLink(ctx, services.Users, settings.PublicURL)
	return token, link, err
}

func (s *Server) firstToken() (string, error) {
	if token := strings.TrimSpace(s.settings.BootstrapToken); token != "" {
		return token, nil
	}
	s.log.Info("the user admin has a new API token", "file", filepath.Join(s.settings.DataDir, tokenFile))
	return s.readOrCreateFile(tokenFile, users.GenerateToken)
}
