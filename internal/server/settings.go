package server

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cmpd/internal/platform/sandbox"
	"cmpd/internal/scans"
)

// Settings are what `cmpd serve` or `cmpd worker` is told.
type Settings struct {
	Listen, DataDir, DatabaseURL string
	Workers                      int
	EngineDirs, ProviderDirs     []string
	// ProviderMirror and EngineMirror are URLs. EngineMirrorKey is the file of the key that signs the latter's
	// checksums.
	ProviderMirror, EngineMirror, EngineMirrorKey string
	Demo                                          bool
	Offline                                       bool
	// EngineUser is whom engines run as; empty for cmpd's own user.
	EngineUser string
	Sandbox    sandbox.Mode
	// LoginDir is where the CLI of the same user keeps its login, and UsualDataDirs are the data folders that a server
	// and an agent of that user have by default. Runs see none of them.
	LoginDir      string
	UsualDataDirs []string
	// StopGrace is how long running orders get to finish when the server stops.
	StopGrace                 time.Duration
	OrderTimeout, CancelGrace time.Duration
	// AgentTimeout is how long an order waits for an agent or a host that has gone silent in the middle of its run.
	AgentTimeout time.Duration
	Nodes        []string
	// PublicURL is the server's outside address, with no slash at its end; empty if it was not given.
	PublicURL string
	// TLSCert and TLSKey are files. TrustedProxies are addresses and ranges.
	TLSCert, TLSKey string
	TrustedProxies  []string
	RateLimit       int
	Retention       Retention
	// WorkerOnly leaves out the API.
	WorkerOnly bool
	// SecretKey and BootstrapToken are made and kept in DataDir if they are empty.
	SecretKey, BootstrapToken string
	// NewSecretKey is the key that a rotation changes to.
	NewSecretKey string
	Version      string
	// Engines, if set, take the place of those that cmpd ships. Tests give fakes.
	Engines *Engines
	// LockPeriod is that of runner.Settings. It has no flag, and only tests set it.
	LockPeriod time.Duration
	// ScanPace has no flag either.
	ScanPace scans.Pace
}

func (s *Settings) check() error {
	switch {
	case s.Workers < 0:
		return errors.New("--workers must be 0 or more")
	case s.Workers == 0 && (s.WorkerOnly || len(s.Nodes) > 0):
		return errors.New("with --workers 0, no order would run here")
	case s.WorkerOnly && s.DatabaseURL == "":
		return errors.New("a worker needs the server's database: give --database-url")
	case s.OrderTimeout <= 0 || s.CancelGrace <= 0:
		return errors.New("--order-timeout and --cancel-grace must be more than 0")
	case s.AgentTimeout < time.Second:
		return errors.New("--agent-timeout must be a second or more")
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case s.RateLimit < 0:
		return errors.New("--rate-limit must be 0 or more")
	case strings.ContainsAny(strings.TrimSpace(s.BootstrapToken), " \t\r\n"):
		return errors.New("CMPD_BOOTSTRAP_TOKEN must have no spaces")
	}
	if s.PublicURL = strings.TrimRight(s.PublicURL, "/"); s.PublicURL != "" {
		u, err := url.Parse(s.PublicURL)
		if err != nil || u.Host == "" || s.PublicURL != "https://"+u.Host && s.PublicURL != "http://"+u.Host {
			return errors.New("--public-url is a scheme and a host with no path, such as https://cmpd.example.com")
		}
	}
	if _, err := s.trustedProxies(); err != nil {
		return err
	}
	return s.checkMachine()
}

// checkMachine checks those that an agent has too. It also makes each folder absolute, since engines run elsewhere.
func (s *Settings) checkMachine() (err error) {
	switch {
	case s.DataDir == "":
		return errors.New("--data-dir must be set")
	case s.Sandbox != sandbox.Auto && s.Sandbox != sandbox.Strict && s.Sandbox != sandbox.Off:
		return errors.New("--sandbox must be auto, strict or off")
	case s.ProviderMirror != "" && !strings.HasPrefix(s.ProviderMirror, "https://"):
		return errors.New("--provider-mirror must start with https://")
	case s.Offline && s.ProviderMirror+s.EngineMirror != "":
		return errors.New("--offline downloads nothing, so it leaves no use for --provider-mirror or --engine-mirror")
	}
	if s.DataDir, err = filepath.Abs(s.DataDir); err != nil {
		return err
	}
	for flag, dirs := range map[string][]string{"--engine-dir": s.EngineDirs, "--provider-dir": s.ProviderDirs} {
		for i, dir := range dirs {
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return fmt.Errorf("%s %s is not a folder", flag, dir)
			}
			if dirs[i], err = filepath.Abs(dir); err != nil {
				return err
			}
		}
	}
	return nil
}

// connections is the size of the pool. A running order has its heartbeat and its work; the rest is for requests
// and the queue.
func (s *Settings) connections() int { return min(2*s.Workers+12, 80) }

func (s *Settings) trustedProxies() ([]netip.Prefix, error) {
	proxies := make([]netip.Prefix, len(s.TrustedProxies))
	for i, text := range s.TrustedProxies {
		text = strings.TrimSpace(text)
		if address, err := netip.ParseAddr(text); err == nil {
			proxies[i] = netip.PrefixFrom(address, address.BitLen())
		} else if proxies[i], err = netip.ParsePrefix(text); err != nil {
			return nil, fmt.Errorf("--trusted-proxy %s is neither an address nor a range such as 10.0.0.0/8", text)
		}
	}
	return proxies, nil
}
