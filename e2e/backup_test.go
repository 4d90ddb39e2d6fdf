package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func TestARestoreKeepsWhatTheWorkFoldersHaveOfLaterOrders(t *testing.T) {
	s := StartProcess(t, "--workers", "1")
	publishGated(s, "gated")
	dirs := []string{t.TempDir(), t.TempDir()}
	s.Order("gated", "old", Object{"dir": dirs[0], "more": 0}, "succeeded")
	s.Stop()
	s.Args = append(s.Args, "--workers", "0")
	s.Launch()
	queued := s.Place("gated", "queued", Object{"dir": dirs[1]})
	file := s.Backup()
	later := s.Expect(202, "POST /stacks/old/orders",
		Object{"operation": "UpdateStack", "parameters": Object{"more": 1}}).Value
	s.Stop()
	s.Args = append(s.Args, "--workers", "2")
	s.Launch()
	for _, order := range []Value{queued, later} {
		s.AwaitLog(order, "terraform_data.gate[0]: (local-exec): Executing")
	}
	_ = s.Signal(syscall.SIGKILL)
	for _, dir := range dirs {
		Rewrite(t, dir, "go", "", "end", "")
	}

	s.DatabaseURL = pgtest.Empty(t)
	s.CLI(s.OnMachine("restore", file)...)
	s.Launch()
	for _, order := range []Value{queued, later} {
		kept := filepath.Join(s.DataDir(), "unknown", order.Text("id"))
		Contains(t, s.Log(), kept)
		Contains(t, string(Must(os.ReadFile(filepath.Join(kept, "state", "terraform.tfstate")))), `"first"`)
	}
	s.Update("old", nil, "succeeded")
	Contains(t, s.Get("/orders/"+queued.Text("id")).Text("waiting_command"), "cmpd resume")
}
