package e2e

import (
	"path/filepath"
	"sync"
	"testing"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

func TestServersThatStartAtOnceMigrateOnce(t *testing.T) {
	t.Parallel()
	url, key := pgtest.Empty(t), seal.GenerateKey()
	// They line up behind the lock, so that they really meet.
	servers := []*server{newServer(t, "--demo"), newServer(t, "--demo"), newServer(t)}
	servers[0].databaseURL = url
	lock := servers[0].database()
	must(lock.Exec(t.Context(), `SELECT pg_advisory_lock(`+postgres.SchemaLock+`)`))
	var starting sync.WaitGroup
	for _, s := range servers {
		s.databaseURL = url
		s.useKey(key)
	}
	for _, s := range servers {
		starting.Go(func() {
			if !s.tryLaunch() {
				t.Error("a server did not start")
			}
		})
	}
	s := servers[0]
	eventually(t, "all wait", func() bool {
		return t.Failed() || s.column(`SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`) == "3"
	})
	lock.Close(t.Context())
	if starting.Wait(); t.Failed() {
		return
	}
	equal(t, s.column(`SELECT version_id::text FROM goose_db_version GROUP BY 1 HAVING count(*) > 1`), "")
	equal(t, s.column(`SELECT count(*)::text FROM tokens WHERE kind = 'token'`), "1")
	equal(t, s.column(`SELECT max(version)::text FROM definition_versions`), "1")
	for _, s := range servers {
		equal(t, s.get("/catalog-items/hello").at("name"), "hello")
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	s := start(t)
	s.stop()
	refuses := func(cause string) {
		t.Helper()
		before := s.contents()
		if s.tryLaunch() {
			t.Fatalf("it started, and should have said %q", cause)
		}
		contains(t, s.log(), cause, "run a newer cmpd")
		equal(t, s.contents(), before)
	}
	s.sql(`INSERT INTO river_migration (line, version) VALUES ('main', 999)`)
	refuses("the job queue's schema is version 999")
	s.sql(`DELETE FROM river_migration WHERE version = 999; INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
	refuses("the database's schema is version 999")
	file := filepath.Join(t.TempDir(), "cmpd.backup")
	for _, command := range [][]string{{"backup", file}, {"key", "rotate"}, {"recover"}, {"hold"}} {
		contains(t, s.cliFails(s.onMachine(command...)...), "run a newer cmpd")
	}
	equal(t, len(must(filepath.Glob(filepath.Join(filepath.Dir(file), "*")))), "0")
}
