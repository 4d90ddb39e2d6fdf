package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

// doctor runs it with the server's settings. It must have findings in these checks, each with a mend, and in no other.
func (s *server) doctor(ailing string, more ...string) string {
	s.t.Helper()
	out, errOut, code := s.run("", slices.Concat([]string{"doctor", "--data-dir", s.dataDir(), "--min-free", "1"}, s.args, more)...)
	want, wantCode := "cmpd: there is something to mend: "+ailing+"\n", 1
	if ailing == "" {
		want, wantCode = "", 0
	}
	if errOut != want || code != wantCode || strings.Count(out, "PROBLEM") != strings.Count(out, " to mend ") {
		s.t.Errorf("doctor exited %d, want findings in %q:\n%s%s", code, ailing, out, errOut)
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

func noErrors(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestDoctorChecksAPrivateServerRunningOrNotAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--offline")
	contains(t, s.doctor(""), "the first start makes a private one", "the first start makes it")
	equal(t, exists(s.dataDir()), "false")
	s.launch()
	contains(t, s.doctor(""), "with schema version", "opens the database", "terraform 1.")
	s.stop()
	before, keyFile := everyFile(s.dataDir()), s.dataDir()+"/secret.key"
	contains(t, s.doctor(""), "a copy of it was checked", "opens the database")
	equal(t, everyFile(s.dataDir()), before)

	noErrors(t, os.Remove(s.dataDir()+"/postgres/data/global/pg_control"), os.Chmod(keyFile, 0o644), os.Chmod(s.dataDir(), 0o755))
	contains(t, s.doctor("disk, database, key", "--min-free", "999999999999"), "MB free, under", "pg_control", "cmpd restore", "chmod 600", "skipped")
	noErrors(t, os.RemoveAll(s.dataDir()+"/postgres"), os.Chmod(keyFile, 0o600))
	contains(t, s.doctor("database"), "Give the server's --database-url")
	contains(t, s.doctor("settings", "--engine-dir", keyFile), "is not a folder")
	contains(t, s.doctor("settings", "--trusted-proxy", "proxy.example.com"), "neither an address nor a range")
}

func TestDoctorFindsWhatWouldFailAnOrderOrAStart(t *testing.T) {
	t.Parallel()
	mirror := write(t, fmt.Sprintf("%s/terraform-provider-shelf_1.0.0_%s.zip", shelfAddress, platform), string(zipped("terraform-provider-shelf_v1.0.0", shelfProgram(t))))
	s := newServer(t, "--offline", "--provider-dir", mirror)
	s.databaseURL = pgtest.Own(t).URL()
	s.clientEnv["CMPD_DATABASE_URL"] = s.databaseURL
	contains(t, s.doctor(""), "from version 0 to")
	s.launch()
	s.seed()
	s.item("text")
	s.publish("shelf", usesShelf(t, shelfAddress, ""))
	s.said("shelf", "books")
	contains(t, s.doctor(""), "1 in the store, and 1 in provider folders")

	stored := filepath.Join(s.dataDir(), "providers", shelfAddress, "1.0.0", platform)
	rewrite(t, stored, "added", "")
	contains(t, s.doctor("providers"), "differs from its hash", "remove "+stored)
	noErrors(t, os.RemoveAll(stored), os.RemoveAll(filepath.Join(mirror, shelfAddress)))
	s.publish("future", write(t, "main.tf", requires(">= 99")))
	s.apply("{kind: ConfigProvider, name: far, url: frankfurt, source: " + write(t, "main.tf", requires(">= 98")) + "}\n---\n{kind: CatalogItem, name: far, config_provider: far, template: .}")
	said := s.doctor("engines, providers", "--engine-dir", write(t, "tofu", "no program"))
	contains(t, said, "the store has lost", "has no provider for", "for the stack books: "+shelfAddress+" 1.0.0 is not on this machine", "for the item shelf",
		"tofu does not run", `for the item future: the template needs terraform 1.5.7 or later that meets ">= 99"`)
	lacks(t, "the findings", said, "the item far")
	contains(t, s.doctor("engines, providers", "--node", "frankfurt"), "for the item far")

	s.stop()
	s.args = append(s.args, "--workers", "0")
	s.clientEnv["CMPD_SECRET_KEY"] = seal.GenerateKey()
	said = s.doctor("key", "-o", "json")
	contains(t, said, "is not the one that the database was encrypted with", `"mend"`)
	lacks(t, "the findings", said, s.clientEnv["CMPD_SECRET_KEY"])
	s.sql(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
	s.sql(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off; ALTER DATABASE %1$I SET default_transaction_read_only = on;
		ALTER DATABASE %1$I CONNECTION LIMIT 5', current_database()); END $$`)
	contains(t, s.doctor("database"), "run a newer cmpd", "synchronous_commit is off", "it is read-only", "it allows 5 connections")
	lacks(t, "the findings", s.doctor("database", "--database-url", "postgres://cmpd:canary@/cmpd?host="+t.TempDir()), "canary")
}
