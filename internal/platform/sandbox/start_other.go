//go:build !linux

package sandbox

import (
	"os/exec"

	"cmpd/internal/platform/process"
)

// Start needs Linux to confine anything.
func (Sandbox) Start(cmd *exec.Cmd, _ Policy) (<-chan error, error) { return process.Start(cmd) }

func (Sandbox) try() error { return process.Supported() }

func landlockVersion() int { return 0 }

// StartEarly has nothing to start.
func (Sandbox) StartEarly(map[string]string, Policy) {}
