// Package host is what cmpd does on an SSH host, in two roles. A relay lives as long as one connection, and answers the
// server. A runner carries out one run on the local executor, and outlives any connection. They share only files and
// locks, so there is no daemon to upgrade and no socket for a template to call, and any relay serves any run.
package host

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"cmpd/internal/executor/local"
	"cmpd/internal/platform/process"
)

// The roles. Each starts in the data folder.
const (
	RelayRole  = "host-relay"
	RunnerRole = "host-runner"
)

// The folders in the data folder, besides those of the local executor and its programs.
const (
	// CopiesDir has the copies of cmpd. A copy's time is that of its last use.
	CopiesDir = "bin"
	runsDir   = "runs"
	locksDir  = "locks"
)

// Setup is what a build of cmpd brings to a host.
type Setup struct {
	Version string
	// Open makes the machine for a server's settings, which may be nil.
	Open func(ctx context.Context, dir *local.DataDir, settings json.RawMessage) (Machine, error)
}

// Machine is what runs engines on the host.
type Machine struct {
	Executor *local.Executor
	// Prune removes what its caches have had for too long. No run goes on meanwhile.
	Prune func(ctx context.Context) error
	// Describe names its engines.
	Describe func(ctx context.Context) string
}

// Main runs the process in one of the roles, and gives its exit code.
func Main(setup Setup) int {
	h, err := open(setup)
	if err == nil && process.Role() == RunnerRole {
		err = h.serveRun()
	} else if err == nil {
		err = h.serveRelay()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cmpd:", err)
		return 1
	}
	return 0
}

type host struct {
	Setup
	dir *local.DataDir
	// folders starts no run. It knows what the work folders hold.
	folders *local.Executor
}

func open(setup Setup) (*host, error) {
	path, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{runsDir, locksDir} {
		if err := os.MkdirAll(name, 0o700); err != nil {
			return nil, err
		}
	}
	dir := &local.DataDir{Path: path, IsShared: true}
	machine, err := setup.Open(context.Background(), dir, nil)
	return &host{Setup: setup, dir: dir, folders: machine.Executor}, err
}
