package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor/agent"
	"cmpd/internal/platform/fsutil"
)

// AgentSettings are what `cmpd agent` is told. Of the Settings, it has only those about its own machine.
type AgentSettings struct {
	Settings
	URL, Token, Name string
	// AllowHTTP lets it reach another machine without TLS.
	AllowHTTP, Once bool
}

func (s *AgentSettings) check() error {
	s.URL, s.Token = strings.TrimRight(strings.TrimSpace(s.URL), "/"), strings.TrimSpace(s.Token)
	server, err := url.Parse(s.URL)
	if err != nil || server.Host == "" || s.URL != "https://"+server.Host && s.URL != "http://"+server.Host {
		return errors.New("--url is the server's scheme and host, such as https://cmpd.example.com")
	}
	address, _ := netip.ParseAddr(server.Hostname()) // a name is no loopback address
	switch {
	case server.Scheme == "http" && !s.AllowHTTP && !address.IsLoopback() && server.Hostname() != "localhost":
		return errors.New("--url must start with https://, since runs bring credentials; " +
			"--allow-http is for a network that nobody else is on")
	case s.Token == "" || strings.ContainsAny(s.Token, " \t\r\n"):
		return errors.New("CMPD_AGENT_TOKEN must hold a token of the agent's pool; an admin makes one with " +
			"cmpd agent-token create POOL")
	case s.Workers < 1:
		return errors.New("--workers must be 1 or more")
	}
	return s.checkMachine()
}

// RunAgent returns once ctx has ended and the agent's runs have too, or the server has turned it away.
func RunAgent(ctx context.Context, settings AgentSettings, log *slog.Logger) error {
	if err := settings.check(); err != nil {
		return err
	}
	s := &Server{settings: settings.Settings, log: log}
	defer s.Stop()
	if err := s.takeDataDir(); err != nil {
		return err
	}
	if fsutil.Exists(filepath.Join(settings.DataDir, workerFile)) {
		return fmt.Errorf("%s is that of a server or a worker: give the agent a --data-dir of its own",
			settings.DataDir)
	}
	key, err := s.readOrCreateFile(agentFile, rand.Text)
	if err != nil {
		return fmt.Errorf("reading the agent's key: %w", err)
	}
	machine, err := s.startMachine(ctx)
	if err != nil {
		return err
	}
	s.resumed = make(chan struct{})
	close(s.resumed) // it has no database that could be held
	s.prune("caches", settings.Retention.Caches, func(ctx context.Context, age time.Duration) (int, error) {
		return machine.terraform.Prune(ctx, age, inUseOnAgent)
	})
	host, _ := os.Hostname() // it is only shown
	engines := s.settings.engines(machine)
	return agent.Run(ctx, agent.Settings{
		URL: settings.URL, Token: settings.Token, Key: key, Name: cmp.Or(settings.Name, host, "agent"),
		Version: settings.Version, Engines: engines.Programs, Slots: settings.Workers, Once: settings.Once,
		StopGrace: settings.StopGrace,
	}, engines.Executor, log)
}

// inUseOnAgent keeps what has been used in the last day. An agent knows nothing of stacks, and fetches again what one
// needs later.
func inUseOnAgent(context.Context) (driver.InUse, error) {
	return driver.InUse{LongestRun: 24 * time.Hour}, nil
}
