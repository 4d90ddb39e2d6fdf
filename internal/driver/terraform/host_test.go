package terraform

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cmpd/internal/driver/drivertest"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/executor/ssh"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/executor/ssh/sshtest"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// The test binary is what is copied to a host.
func init() {
	if role := process.Role(); role == host.RelayRole || role == host.RunnerRole {
		os.Exit(host.Main(host.Setup{Open: openHost}))
	}
}

func openHost(_ context.Context, dir *local.DataDir, _ json.RawMessage) (host.Machine, error) {
	return host.Machine{
		Executor: local.New(dir, slog.New(slog.DiscardHandler), NewMachine(dir, MachineSettings{Offline: true})),
		Prune:    func(context.Context) error { return nil },
	}, nil
}

func TestTheDriverConformsOnAnSSHHost(t *testing.T) {
	engineDir, err := filepath.Abs("../../../.tools/aws/bin")
	succeed(t, err)
	node := sshtest.Start(t, sshtest.Options{Path: []string{engineDir}})
	hosts := ssh.New(ssh.Settings{Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(hosts.Close)
	drivertest.Conformance(t, func(t *testing.T) drivertest.Subject {
		d, finished := onThisMachine(t, engineDir), filepath.Join(t.TempDir(), "finished")
		d.places = executor.Places{Host: hosts.Executor}
		return drivertest.Subject{
			Driver: d, Engine: "terraform", Path: "sound", BrokenPath: "broken", Place: node.Place(),
			Files:  map[string]string{"sound/main.tf": suitesTemplate, "broken/main.tf": "\n\nvariable {}\n"},
			Env:    map[string]any{"FINISHED": finished},
			Finish: func() { succeed(t, fsutil.Write(finished, nil)) },
		}
	})
}
