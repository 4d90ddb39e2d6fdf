package server_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/cli"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

// tableHashes gives a hash of each table's rows, but for those that change by themselves.
func tableHashes(s *Server) string {
	return s.Column(`
		SELECT tablename || ' ' || query_to_xml(format('SELECT count(*), md5(string_agg(t::text, '''' ORDER BY t::text)) FROM %I t', tablename), true, true, '')::text
		FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^river_|^goose_|^(workers|key_holders|hold|audit|cost_changes)$' ORDER BY 1`)
}

func TestARestoredServerWaitsForAnAdminAndItsStacksWork(t *testing.T) {
	t.Parallel()
	// From a private database to an outside one, and from there to a private one.
	s := NewServer(t, "--offline")
	s.Launch()
	s.Seed()
	s.Item("text", "lease: {default: 1h}")
	s.Order("text", "kept", Object{"text": "tab\t, line\n\\.\n and é"}, "succeeded")
	s.Order("text", "leased", nil, "succeeded")
	s.Await(s.Speculate("kept", FakeTemplate(t, Says("unpublished"))), "succeeded")
	running := s.Hanging("s")
	s.AwaitSaved("s", "thing.quick[2]")
	queued := s.Expect(202, "POST /stacks/s/orders", Object{"operation": "CheckDrift"}).Value
	file := s.Backup()
	s.CLI("cancel", running.Text("id"))
	s.Stop()
	Equal(t, Must(os.Stat(file)).Mode().String(), "-rw-------")
	Contains(t, s.CLIFails(s.OnMachine("backup", file)...), "exists, and a backup replaces nothing")

	between := NewServer(t)
	between.DatabaseURL = pgtest.Empty(t)
	between.UseKey(s.Key())
	Contains(t, between.CLI(between.OnMachine("restore", file)...), "live stacks: 3, orders: 5")
	between.SQL(`UPDATE stacks SET lease_expires_at = now() WHERE name = 'leased'`)

	restored := NewServer(t, "--offline")
	restored.UseCloud(s.Cloud)
	// With the worker's id, the lock of the running order need not expire first.
	Rewrite(t, restored.DataDir(), "secret.key", s.Key(), "worker.id",
		string(Must(os.ReadFile(filepath.Join(s.DataDir(), "worker.id")))))
	if out, errOut, code := restored.Run(between.CLI(between.OnMachine("backup", "-")...),
		restored.OnMachine("restore", "-")...); code != 0 {
		t.Fatal(out, errOut)
	}
	restored.Launch()
	Contains(t, restored.Log(), "wait until an admin runs cmpd resume")
	restored.Await(running, "interrupted")
	Equal(t, restored.Stack("kept").At("outputs.text"), "tab\t, line\n\\.\n and é")
	Equal(t, restored.Update("kept", Object{"text": "new"}, "succeeded").At("number"), "6")
	Equal(t, restored.Stack("kept").At("outputs.text"), "new")
	restored.Destroy("kept")

	behind := restored.Expect(202, "POST /stacks/s/orders", Object{"operation": "CheckDrift"}).Value
	Contains(t, behind.Text("waiting_command"), "cmpd resume")
	// Longer than it takes to give a lost order its job, or to end a lease.
	Contains(t, restored.Get("/orders/"+queued.Text("id")+"?wait=4s").Text("waiting"), "restored from a backup",
		"until an admin resumes it")
	Equal(t, len(restored.Get("/orders?waiting=true").List("items")), "2")
	Equal(t, len(restored.Get("/orders?stack=leased").List("items")), "1")
	Contains(t, restored.CLI("resume", "--dry-run"), "orders: 1", "lease has ended: 1")
	restored.User("olga", "operator").Expect(403, "POST /resume", nil)

	Contains(t, restored.CLI("resume"), "orders: 1")
	for _, order := range []Value{queued, behind} {
		if restored.Get("/orders/"+order.Text("id")+"?wait=1m").Text("finished_at") == "" {
			t.Error("an order still waits")
		}
	}
	Eventually(t, "the lease has ended the stack",
		func() bool { return restored.Stack("leased").Text("status") == "terminated" })
	Contains(t, restored.CLIFails("resume"), "nothing is held")
	Contains(t, restored.CLI("resume", "--dry-run"), "Nothing is held")
	Contains(t, restored.CLI("audit"), "restore", "resume", "held orders: 1, expired leases: 1")
}

func TestARestoreGivesEveryRowOrChangesNothing(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "one", nil, "succeeded")
	s.Stop()
	s.SQL(`UPDATE tokens SET expires_at = '2000-01-01' WHERE kind <> 'token'; CREATE TABLE foreign_notes (id serial); INSERT INTO foreign_notes DEFAULT VALUES`)
	file := s.Backup()
	s.SQL(`DROP TABLE foreign_notes`)
	whole := Must(os.ReadFile(file))
	plain := Must(io.ReadAll(Must(gzip.NewReader(bytes.NewReader(whole)))))
	repack := func(old, replacement string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		Must(w.Write(bytes.Replace(plain, []byte(old), []byte(replacement), 1)))
		w.Close()
		return packed.Bytes()
	}
	flip := func(at int) []byte {
		data := slices.Clone(whole)
		data[at] ^= 0x10
		return data
	}

	target := NewServer(t)
	target.DatabaseURL = pgtest.Empty(t)
	refuses := func(data []byte, causes ...string) {
		t.Helper()
		_, said, code := target.Run(string(data), target.OnMachine("restore", "-")...)
		if code != 1 || !slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(said, cause) }) {
			t.Errorf("a restore exited %d, and should have said %q: %s", code, causes, said)
		}
		if Exists(target.DataDir()) || target.DatabaseURL != "" &&
			target.Column(`SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace`) != "" {
			t.Fatalf("a restore that failed with %q left something", said)
		}
	}
	refuses(whole, "the backup is encrypted, and its key is missing")
	target.UseKey(seal.GenerateKey())
	refuses(whole, "not the one that the backup was encrypted with")
	target.UseKey(s.Key())
	refuses(nil, "is empty")
	refuses([]byte("-- PostgreSQL database dump"), "not a file that cmpd backup wrote")
	refuses(repack(`"schema":`, `"schema":99`), "or a newer one")
	refuses(repack("cmpd backup 1", "cmpd backup 2"), "use a newer cmpd")
	closingBoundary := plain[bytes.LastIndex(plain, []byte("\r\n--")):]
	refuses(repack(string(closingBoundary), ""), "cut short")
	refuses(repack("\tCreateStack\t", "\t"), "restoring the table orders")
	for _, length := range []int{5, 100, len(whole) / 2, len(whole) - 1} {
		refuses(whole[:length], "cut short")
	}
	for _, at := range []int{200, len(whole) / 2, len(whole) - 6} {
		refuses(flip(at), "damaged", "cut short")
		_, _, code := target.Run(string(flip(at)), "restore", "--check", "-")
		Equal(t, code, "1")
	}
	outside := target.DatabaseURL
	target.DatabaseURL = ""
	refuses(whole[:len(whole)-1], "cut short")
	Rewrite(t, target.DataDir(), "postgres/data/PG_VERSION", "15")
	Contains(t, target.CLIFails(target.OnMachine("restore", file)...), "postgres is not empty")
	if os.Geteuid() == 0 && os.Chown(target.DataDir(), 1234, 1234) == nil {
		delete(target.ClientEnv, "CMPD_SECRET_KEY")
		Rewrite(t, target.DataDir(), "secret.key", s.Key())
		for _, command := range [][]string{{"restore", file}, {"backup", "-"}, {"key", "rotate"}} {
			Contains(t, target.CLIFails(target.OnMachine(command...)...), "sudo -u '#1234'")
		}
	}
	Contains(t, s.CLIFails(s.OnMachine("backup", file+".d/x")...), "making "+file+".d/x: no such file")

	target.DatabaseURL = outside
	Contains(t, target.CLI("restore", "--check", file), "The file is whole")
	_, said, _ := target.Run("", target.OnMachine("restore", file)...)
	Contains(t, said, "foreign_notes is not cmpd's")
	Equal(t, tableHashes(target), tableHashes(s))
	const rules = `SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND conname !~ '^river'
		AND conrelid::regclass::text !~ '^river' UNION SELECT tgname || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1`
	Equal(t, target.Column(rules), s.Column(rules))
	Contains(t, target.CLIFails(target.OnMachine("restore", file)...), "the database is not empty")
	Equal(t, tableHashes(target), tableHashes(s))
}

func TestHoldStopsWhatADatabaseWouldDoUnasked(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text")
	order := s.Place("text", "one", nil)
	Contains(t, s.CLIFails(s.OnMachine("hold")...), "stop each server and worker first")
	s.Stop()
	s.CLI(s.OnMachine("hold")...)
	s.Launch()
	Contains(t, s.Get("/orders/"+order.Text("id")).Text("waiting_command"), "cmpd resume")
	s.CLI("cancel", order.Text("id"))
	Equal(t, s.Get("/hold").At("orders"), "0")
	s.Expect(200, "GET metrics", nil, "\ncmpd_held 1\n")
	s.CLI("resume")
	s.Expect(200, "GET metrics", nil, "\ncmpd_held 0\n")
}

func TestASlowBackupIsOfOneMomentAndHoldsNothingUp(t *testing.T) {
	s := Start(t)
	s.Item("text")
	// More than the buffers take, in the first table that has rows.
	s.SQL(`INSERT INTO audit (actor, source, action, target) SELECT '', '', '', string_agg(md5(random()::text), '') FROM generate_series(1, 100000) n GROUP BY n % 100`)
	reader, writer := io.Pipe()
	go func() {
		cli.Run(t.Context(), cli.Console{Out: writer, Err: io.Discard,
			Env: func(string) (string, bool) { return "", false }}, s.OnMachine("backup", "-"))
		writer.Close()
	}()
	first := Must(io.ReadAll(io.LimitReader(reader, 1)))
	s.Order("text", "later", nil, "succeeded")
	s.AddWorker()
	Equal(t, s.Column(`SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY "audit"%'`), "1")

	target := NewServer(t)
	target.DatabaseURL = pgtest.Empty(t)
	target.UseKey(s.Key())
	_, said, _ := target.Run(string(first)+string(Must(io.ReadAll(reader))), target.OnMachine("restore", "-")...)
	Equal(t, said+
		target.Column(`SELECT concat((SELECT count(*) FROM stacks), (SELECT count(*) FROM cis WHERE stack_id IS NOT NULL), (SELECT count(*) FROM definitions WHERE name = 'text'))`), "001")
}
