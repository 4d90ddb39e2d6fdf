// Package machine is the driver's half on the machine where its engines run: the local executor's program for
// Terraform and OpenTofu. It runs each plan or apply in a copy of a prepared folder.
package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/prepared"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfquery"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
)

// Settings say where a machine gets its engines and providers.
type Settings struct {
	// EngineDirs are searched before PATH. ProviderDirs are filesystem mirrors.
	EngineDirs, ProviderDirs []string
	// ProviderMirror, if set, is where other providers come from, instead of their registries. It ends in a slash.
	ProviderMirror string
	// EngineMirror is where Terraform is downloaded from, and EngineMirrorKey the armored key that signs its
	// checksums. Empty, they are HashiCorp's.
	EngineMirror, EngineMirrorKey string
	Offline                       bool
}

// Machine is a local.Program.
type Machine struct {
	Binaries *binaries.Finder
	Prepared prepared.Cache

	// caches is held for reading while something is taken from them, and for writing while they are pruned.
	caches sync.RWMutex
}

// New makes the program for a data folder. It changes nothing on the disk.
func New(dir *local.DataDir, settings Settings) *Machine {
	return &Machine{
		Binaries: &binaries.Finder{
			DataDir: dir, Dirs: settings.EngineDirs, Offline: settings.Offline,
			Mirror: binaries.Mirror{URL: settings.EngineMirror, PublicKey: settings.EngineMirrorKey},
		},
		Prepared: prepared.Cache{DataDir: dir, Providers: providers.Store{
			DataDir: dir, MirrorDirs: settings.ProviderDirs, NetworkMirror: settings.ProviderMirror,
			Offline: settings.Offline,
		}},
	}
}

// Engines names both.
func (*Machine) Engines() []string { return binaries.Names() }

// Layout names the files that they have in a folder.
func (*Machine) Layout() local.Layout { return tfcli.Layout() }

// SharedDirs are those of the providers and the downloaded engines.
func (m *Machine) SharedDirs() []string {
	return []string{m.Prepared.Providers.Dir(), m.Binaries.Downloads()}
}

// TrustedPaths are the engines, and the folders that engines and providers are taken from.
func (m *Machine) TrustedPaths(context.Context) []string {
	return slices.Concat(m.Binaries.Dirs, m.Prepared.Providers.MirrorDirs, m.Binaries.Programs())
}

// task is one run, with its spec decoded, and with the engine and the prepared folder that it has got.
type task struct {
	tfspec.Settings
	spec    executor.Spec
	secrets tfspec.Secrets
	run     *local.Run

	binary   binaries.Binary
	prepared prepared.Folder
	// fresh lists the source in the work folder before any run's files are in it.
	fresh listing
}

// Run carries out one of tfspec's commands.
func (m *Machine) Run(ctx context.Context, spec executor.Spec, run *local.Run) (executor.Result, error) {
	t := &task{spec: spec, run: run}
	var command func(context.Context) (executor.Result, error)
	switch spec.Command {
	case tfspec.Prepare:
		command = t.report
	case tfspec.Query:
		command = t.query
	case tfspec.Plan:
		command = t.plan
	case tfspec.Apply:
		command = t.apply
	case tfspec.Adopt:
		command = t.adopt
	default:
		return executor.Result{}, fmt.Errorf("%s has no command %q", spec.Engine, spec.Command)
	}
	if err := json.Unmarshal(spec.Settings, &t.Settings); err != nil {
		return executor.Result{}, fmt.Errorf("reading the run's settings: %w", err)
	}
	if err := json.Unmarshal(spec.Secrets, &t.secrets); err != nil {
		return executor.Result{}, fmt.Errorf("reading the run's secrets: %w", err)
	}
	if err := m.prepare(ctx, t); err != nil {
		downloaded, _ := errors.AsType[prepared.Downloaded](err)
		return executor.Result{Downloads: downloaded.Modules}, err
	}
	return command(ctx)
}

// prepare gets the task its engine and its prepared folder.
func (m *Machine) prepare(ctx context.Context, t *task) (err error) {
	m.caches.RLock()
	defer m.caches.RUnlock()
	need := t.Engine
	need.IsUnpublished = driver.IsUnpublished(t.spec.Files.Version)
	if t.PreferredVersion != "" {
		preferred := need
		preferred.Constraints = append([]string{t.PreferredVersion}, need.Constraints...)
		if m.Binaries.Check(ctx, preferred) == nil {
			need = preferred
		}
	}
	if t.binary, err = m.Binaries.Choose(ctx, need, t.run.Log); err != nil {
		if t.spec.Command == tfspec.Query {
			return fmt.Errorf("OpenTofu and Terraform before %s can't list resources: %w", tfquery.Oldest, err)
		}
		return err
	}
	t.prepared, err = m.Prepared.Get(ctx, t.run, prepared.Request{
		Binary: t.binary, Module: t.Module, Files: t.spec.Files, Auth: t.secrets.SourceAuth,
	})
	return err
}
