package e2e

import (
	"path/filepath"
	"sync"
	"testing"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

func TestServersThatStartAtOnceMigrateOnce(t *testing.T) {
	t.Parallel()
	url, key := pgtest.Empty(t), seal.GenerateKey()
	// They line up behind the lock, so that they really meet.
	servers := []*Server{NewProcess(t, "--demo"), NewProcess(t, "--demo"), NewProcess(t)}
	servers[0].DatabaseURL = url
	lock := servers[0].Database()
	Must(lock.Exec(t.Context(), `SELECT pg_advisory_lock(`+postgres.SchemaLock+`)`))
	var starting sync.WaitGroup
	for _, s := range servers {
		s.DatabaseURL = url
		s.UseKey(key)
	}
	for _, s := range servers {
		starting.Go(func() {
			if !s.TryLaunch() {
				t.Error("a server did not start")
			}
		})
	}
	s := servers[0]
	Eventually(t, "all wait", func() bool {
		return t.Failed() || s.Column(`SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`) == "3"
	})
	lock.Close(t.Context())
	if starting.Wait(); t.Failed() {
		return
	}
	Equal(t, s.Column(`SELECT version_id::text FROM goose_db_version GROUP BY 1 HAVING count(*) > 1`), "")
	Equal(t, s.Column(`SELECT count(*)::text FROM tokens WHERE kind = 'token'`), "1")
	Equal(t, s.Column(`SELECT max(version)::text FROM definition_versions`), "1")
	for _, s := range servers {
		Equal(t, s.Get("/catalog-items/hello").At("name"), "hello")
	}
}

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
