package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

// runDoctor runs it with the server's settings. It must have findings in these checks, each with a mend, and in no
// other.
func runDoctor(s *Server, ailing string, more ...string) string {
	s.T.Helper()
	out, errOut, code := s.Run("",
		slices.Concat([]string{"doctor", "--data-dir", s.DataDir(), "--min-free", "1"}, s.Args, more)...)
	want, wantCode := "cmpd: there is something to mend: "+ailing+"\n", 1
	if ailing == "" {
		want, wantCode = "", 0
	}
	if errOut != want || code != wantCode || strings.Count(out, "PROBLEM") != strings.Count(out, " to mend ") {
		s.T.Errorf("doctor exited %d, want findings in %q:\n%s%s", code, ailing, out, errOut)
	}
	return out
}

// everyFile gives the name, size, mode and time of all in a folder.
func everyFile(dir string) string {
	var lines []string
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			lines = append(lines, fmt.Sprint(path, info.Size(), info.Mode(), info.ModTime()))
		}
		return err
	})
	return strings.Join(lines, "\n")
}

func TestDoctorChecksAPrivateServerRunningOrNotAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := NewProcess(t, "--offline")
	Contains(t, runDoctor(s, ""), "the first start makes a private one", "the first start makes it")
	Equal(t, Exists(s.DataDir()), "false")
	s.Launch()
	Contains(t, runDoctor(s, ""), "with schema version", "opens the database", "terraform 1.")
	s.Stop()
	before, keyFile := everyFile(s.DataDir()), s.DataDir()+"/secret.key"
	Contains(t, runDoctor(s, ""), "a copy of it was checked", "opens the database")
	Equal(t, everyFile(s.DataDir()), before)

	NoErrors(t, os.Remove(s.DataDir()+"/postgres/data/global/pg_control"), os.Chmod(keyFile, 0o644),
		os.Chmod(s.DataDir(), 0o755))
	Contains(t, runDoctor(s, "disk, database, key", "--min-free", "999999999999"), "MB free, under", "pg_control",
		"cmpd restore", "chmod 600", "skipped")
	NoErrors(t, os.RemoveAll(s.DataDir()+"/postgres"), os.Chmod(keyFile, 0o600))
	Contains(t, runDoctor(s, "database"), "Give the server's --database-url")
	Contains(t, runDoctor(s, "settings", "--engine-dir", keyFile), "is not a folder")
	Contains(t, runDoctor(s, "settings", "--trusted-proxy", "proxy.example.com"), "neither an address nor a range")
}

func TestDoctorFindsWhatWouldFailAnOrderOrAStart(t *testing.T) {
	t.Parallel()
	mirror := Write(t, fmt.Sprintf("%s/terraform-provider-shelf_1.0.0_%s.zip", shelfAddress, platform),
		string(zipped("terraform-provider-shelf_v1.0.0", shelfProgram(t))))
	s := NewProcess(t, "--offline", "--provider-dir", mirror)
	s.DatabaseURL = pgtest.Own(t).URL()
	s.ClientEnv["CMPD_DATABASE_URL"] = s.DatabaseURL
	Contains(t, runDoctor(s, ""), "from version 0 to")
	s.Launch()
	s.Seed()
	s.Item("text")
	s.Publish("shelf", usesShelf(t, shelfAddress, ""))
	s.Said("shelf", "books")
	Contains(t, runDoctor(s, ""), "1 in the store, and 1 in provider folders")

	stored := filepath.Join(s.DataDir(), "providers", shelfAddress, "1.0.0", platform)
	Rewrite(t, stored, "added", "")
	Contains(t, runDoctor(s, "providers"), "differs from its hash", "remove "+stored)
	NoErrors(t, os.RemoveAll(stored), os.RemoveAll(filepath.Join(mirror, shelfAddress)))
	s.Publish("future", Write(t, "main.tf", requires(">= 99")))
	s.Apply("{kind: ConfigProvider, name: far, url: frankfurt, source: " + Write(t, "main.tf", requires(">= 98")) +
		"}\n---\n{kind: CatalogItem, name: far, config_provider: far, template: .}")
	said := runDoctor(s, "engines, providers", "--engine-dir", Write(t, "tofu", "no program"))
	Contains(t, said, "the store has lost", "has no provider for", "for the stack books: "+shelfAddress+
		" 1.0.0 is not on this machine", "for the item shelf",
		"tofu does not run", `for the item future: the template needs terraform 1.5.7 or later that meets ">= 99"`)
	Lacks(t, "the findings", said, "the item far")
	Contains(t, runDoctor(s, "engines, providers", "--node", "frankfurt"), "for the item far")
	s.Apply("{kind: AgentPool, name: dc}\n---\n{kind: ServiceAccount, name: inside, cloud: local, agent_pool: dc}\n---\n" +
		"{kind: CatalogItem, name: far, config_provider: far, template: ., accounts: [inside]}")
	Lacks(t, "the findings", runDoctor(s, "engines, providers", "--node", "frankfurt"), "the item far")

	s.Stop()
	s.Args = append(s.Args, "--workers", "0")
	s.ClientEnv["CMPD_SECRET_KEY"] = seal.GenerateKey()
	said = runDoctor(s, "key", "-o", "json")
	Contains(t, said, "is not the one that the database was encrypted with", `"mend"`)
	Lacks(t, "the findings", said, s.ClientEnv["CMPD_SECRET_KEY"])
	s.SQL(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
	s.SQL(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off; ALTER DATABASE %1$I SET default_transaction_read_only = on;
		ALTER DATABASE %1$I CONNECTION LIMIT 5', current_database()); END $$`)
	Contains(t, runDoctor(s, "database"), "run a newer cmpd", "synchronous_commit is off", "it is read-only",
		"it allows 5 connections")
	Lacks(t, "the findings",
		runDoctor(s, "database", "--database-url", "postgres://cmpd:canary@/cmpd?host="+t.TempDir()), "canary")
}
