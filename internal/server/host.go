package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/executor/local"
	"cmpd/internal/executor/ssh"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/sandbox"
	"cmpd/internal/templates"
)

// hostSettings are those of a worker that also hold on its SSH hosts. Its folders don't: they are of its own machine.
type hostSettings struct {
	Offline         bool          `json:"offline,omitempty"`
	ProviderMirror  string        `json:"provider_mirror,omitempty"`
	EngineMirror    string        `json:"engine_mirror,omitempty"`
	EngineMirrorKey string        `json:"engine_mirror_key,omitempty"`
	KeepCaches      time.Duration `json:"keep_caches,omitempty"`
	Sandbox         sandbox.Mode  `json:"sandbox,omitempty"`
}

func (s *Settings) onHosts(own *machine) hostSettings {
	mirror := &own.terraform.Binaries.Mirror
	return hostSettings{
		Offline: s.Offline, ProviderMirror: own.terraform.Prepared.Providers.NetworkMirror,
		EngineMirror: mirror.URL, EngineMirrorKey: mirror.PublicKey, KeepCaches: s.Retention.Caches,
		Sandbox: s.Sandbox,
	}
}

func (s *Server) newHosts(settings hostSettings) *ssh.Hosts {
	hosts := ssh.New(ssh.Settings{
		Version: s.settings.Version, Timeout: s.settings.AgentTimeout,
		Machine: []byte(jsonval.Text(settings)), Log: s.log,
	})
	s.atStop(hosts.Close)
	return hosts
}

// HostSetup gives what this cmpd runs engines with, when it is the copy on an SSH host.
func HostSetup(version string) host.Setup { return host.Setup{Version: version, Open: openHost} }

func openHost(_ context.Context, dir *local.DataDir, encoded json.RawMessage) (host.Machine, error) {
	settings := hostSettings{Sandbox: sandbox.Off} // without any, no program is started
	if encoded != nil {
		if err := json.Unmarshal(encoded, &settings); err != nil {
			return host.Machine{}, fmt.Errorf("reading the server's settings: %w", err)
		}
	}
	program := terraform.NewMachine(dir, terraform.MachineSettings{
		EngineDirs: foldersIn("CMPD_ENGINE_DIR"), ProviderDirs: foldersIn("CMPD_PROVIDER_DIR"),
		Offline: settings.Offline, ProviderMirror: settings.ProviderMirror,
		EngineMirror: settings.EngineMirror, EngineMirrorKey: settings.EngineMirrorKey,
	})
	box, err := sandbox.New(settings.Sandbox, false)
	if err != nil {
		return host.Machine{}, fmt.Errorf("the server has --sandbox %s, and %w", settings.Sandbox, err)
	}
	executor := local.New(dir, slog.New(slog.DiscardHandler), program)
	executor.Confine(box, hiddenOnHost()...)
	return host.Machine{
		Executor: executor,
		Prune: func(ctx context.Context) (err error) {
			if settings.KeepCaches > 0 {
				_, err = program.Prune(ctx, settings.KeepCaches, inUseOnAgent)
			}
			return err
		},
		Describe: func(ctx context.Context) string { return describeEngines(ctx, program) + describeGaps(box) },
	}, nil
}

// hiddenOnHost lists what a run could sign in with, what the next connection would run outside the sandbox, and what
// another cmpd of the same user has.
func hiddenOnHost() (paths []string) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	for _, name := range []string{
		".ssh", ".bashrc", ".zshenv", ".cshrc", ".tcshrc", ".config/fish",
		".config/cmpd", ".local/share/cmpd", ".local/share/cmpd-agent", ".local/share/cmpd-host",
	} {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}

func describeGaps(box sandbox.Sandbox) (text string) {
	for _, gap := range box.Gaps() {
		text += "; " + gap.Open
	}
	return text
}

// foldersIn leaves out relative paths, which would be in the data folder.
func foldersIn(variable string) []string {
	isRelative := func(dir string) bool { return !filepath.IsAbs(dir) }
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(variable)), isRelative)
}

func describeEngines(ctx context.Context, program *terraform.Machine) string {
	installed, _ := program.Binaries.Installed(ctx)
	var names []string
	for _, binary := range installed {
		names = append(names, binary.String())
	}
	slices.Sort(names)
	return "it has " + cmp.Or(strings.Join(slices.Compact(names), ", "), "no engine on its PATH")
}

// tryHosts gives the credentials' TryHosts.
func tryHosts(
	sources *templates.Service, hosts *ssh.Hosts,
) func(context.Context, postgres.DB, *creds.Credential) ([]creds.Finding, error) {
	return func(ctx context.Context, db postgres.DB, credential *creds.Credential) ([]creds.Finding, error) {
		providers, err := sources.Providers.List(ctx, db)
		var addresses []string
		for _, provider := range providers {
			if provider.Credential == credential.Name && driver.IsHostAddress(provider.URL) {
				addresses = append(addresses, provider.URL)
			}
		}
		slices.Sort(addresses)
		addresses = slices.Compact(addresses)
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
		defer cancel()
		findings := make([]creds.Finding, len(addresses))
		var tries sync.WaitGroup
		for i, address := range addresses {
			tries.Go(func() {
				found, err := hosts.Try(ctx, driver.Place{Address: address, Credential: credential.RevealAll()})
				findings[i] = creds.Finding{Subject: "host " + address, Result: creds.Passed, Detail: found}
				if err != nil {
					findings[i].Result, findings[i].Detail = creds.Failed, err.Error()
				}
			})
		}
		tries.Wait()
		return findings, err
	}
}
