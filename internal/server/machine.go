package server

import (
	"context"
	"fmt"
	"strings"

	"cmpd/internal/driver/terraform"
	"cmpd/internal/executor/local"
	"cmpd/internal/format/textfile"
	"cmpd/internal/policy/checks"
)

// machine is what runs engines here: the local executor, and its programs.
type machine struct {
	dir       *local.DataDir
	executor  *local.Executor
	terraform *terraform.Machine
}

// newMachine changes nothing in the data folder.
func (s *Server) newMachine() (*machine, error) {
	settings := terraform.MachineSettings{
		EngineDirs: s.settings.EngineDirs, ProviderDirs: s.settings.ProviderDirs, Offline: s.settings.Offline,
		EngineMirror: strings.TrimRight(s.settings.EngineMirror, "/"),
	}
	if mirror := s.settings.ProviderMirror; mirror != "" {
		settings.ProviderMirror = strings.TrimRight(mirror, "/") + "/"
	}
	if file := s.settings.EngineMirrorKey; file != "" {
		key, err := textfile.Read(file)
		if err != nil {
			return nil, fmt.Errorf("--engine-mirror-key: %w", err)
		}
		settings.EngineMirrorKey = string(key)
	}
	dir := &local.DataDir{Path: s.settings.DataDir}
	program := terraform.NewMachine(dir, settings)
	return &machine{dir: dir, executor: local.New(dir, s.log, program, checks.Program{}), terraform: program}, nil
}

// startMachine makes it ready for runs.
func (s *Server) startMachine(ctx context.Context) (*machine, error) {
	machine, err := s.newMachine()
	if err != nil {
		return nil, err
	}
	if err := s.startSandbox(machine); err != nil {
		return nil, err
	}
	if name := s.settings.EngineUser; name != "" {
		if err := machine.executor.RunAs(ctx, name); err != nil {
			return nil, fmt.Errorf("--engine-user %s: %w", name, err)
		}
	}
	return machine, nil
}
