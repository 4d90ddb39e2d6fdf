package e2e

import (
	"path/filepath"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestANewerSchemaIsRefused(t *testing.T) {
	s := StartProcess(t)
	s.Stop()
	refuses := func(cause string) {
		t.Helper()
		before := tableHashes(s)
		if s.TryLaunch() {
			t.Fatalf("it started, and should have said %q", cause)
		}
		Contains(t, s.Log(), cause, "run a newer cmpd")
		Equal(t, tableHashes(s), before)
	}
	s.SQL(`INSERT INTO river_migration (line, version) VALUES ('main', 999)`)
	refuses("the job queue's schema is version 999")
	s.SQL(`DELETE FROM river_migration WHERE version = 999; INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
	refuses("the database's schema is version 999")
	file := filepath.Join(t.TempDir(), "cmpd.backup")
	for _, command := range [][]string{{"backup", file}, {"key", "rotate"}, {"recover"}, {"hold"}} {
		Contains(t, s.CLIFails(s.OnMachine(command...)...), "run a newer cmpd")
	}
	Equal(t, len(Must(filepath.Glob(filepath.Join(filepath.Dir(file), "*")))), "0")
}
