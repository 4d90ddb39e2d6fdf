package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/cli"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

// onMachine adds the flags by which a command finds this server's database and key.
func (s *server) onMachine(args ...string) []string {
	return append(args, "--data-dir", s.dataDir(), "--database-url", s.databaseURL)
}

func (s *server) key() string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.dataDir(), "secret.key")))))
}

func (s *server) useKey(key string) {
	s.env, s.clientEnv["CMPD_SECRET_KEY"] = []string{"CMPD_SECRET_KEY=" + key}, key
}

func (s *server) backup() string {
	file := filepath.Join(s.t.TempDir(), "cmpd.backup")
	s.cli(s.onMachine("backup", file)...)
	return file
}

// contents gives a hash of each table's rows, but for those that change by themselves.
func (s *server) contents() string {
	return s.column(`
		SELECT tablename || ' ' || query_to_xml(format('SELECT count(*), md5(string_agg(t::text, '''' ORDER BY t::text)) FROM %I t', tablename), true, true, '')::text
		FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^river_|^goose_|^(workers|key_holders|hold|audit)$' ORDER BY 1`)
}

func TestARestoredServerWaitsForAnAdminAndItsStacksWork(t *testing.T) {
	t.Parallel()
	// From a private database to an outside one, and from there to a private one.
	s := newServer(t, "--offline")
	s.launch()
	s.seed()
	s.item("text", "lease: {default: 1h}")
	s.item("slow")
	s.order("text", "kept", object{"text": "tab\t, line\n\\.\n and é"}, "succeeded")
	s.order("text", "leased", nil, "succeeded")
	running, _ := s.sleeping()
	s.awaitSaved("s", "terraform_data.quick[2]")
	queued := s.expect(202, "POST /stacks/s/orders", object{"operation": "CheckDrift"}).value
	file := s.backup()
	s.cli("cancel", running.text("id"))
	s.stop()
	equal(t, must(os.Stat(file)).Mode().String(), "-rw-------")
	contains(t, s.cliFails(s.onMachine("backup", file)...), "exists, and a backup replaces nothing")

	between := newServer(t)
	between.databaseURL = pgtest.Empty(t)
	between.useKey(s.key())
	contains(t, between.cli(between.onMachine("restore", file)...), "live stacks: 3, orders: 4")
	between.sql(`UPDATE stacks SET lease_expires_at = now() WHERE name = 'leased'`)

	restored := newServer(t, "--offline")
	// With the worker's id, the lock of the running order need not expire first.
	rewrite(t, restored.dataDir(), "secret.key", s.key(), "worker.id", string(must(os.ReadFile(filepath.Join(s.dataDir(), "worker.id")))))
	if out, errOut, code := restored.run(between.cli(between.onMachine("backup", "-")...), restored.onMachine("restore", "-")...); code != 0 {
		t.Fatal(out, errOut)
	}
	restored.launch()
	contains(t, restored.log(), "wait until an admin runs cmpd resume")
	restored.await(running, "interrupted")
	equal(t, restored.stack("kept").at("outputs.text"), "tab\t, line\n\\.\n and é")
	equal(t, restored.update("kept", object{"text": "new"}, "succeeded").at("number"), "5")
	equal(t, restored.stack("kept").at("outputs.text"), "new")
	restored.destroy("kept")

	behind := restored.expect(202, "POST /stacks/s/orders", object{"operation": "CheckDrift"}).value
	contains(t, behind.text("waiting"), "cmpd resume")
	// Longer than it takes to give a lost order its job, or to end a lease.
	contains(t, restored.get("/orders/"+queued.text("id")+"?wait=4s").text("waiting"), "restored from a backup", "cmpd resume")
	equal(t, len(restored.get("/orders?waiting=true").list("items")), "2")
	equal(t, len(restored.get("/orders?stack=leased").list("items")), "1")
	contains(t, restored.cli("resume", "--dry-run"), "orders: 1", "lease has ended: 1")
	restored.user("olga", "operator").expect(403, "POST /resume", nil)

	contains(t, restored.cli("resume"), "orders: 1")
	for _, order := range []value{queued, behind} {
		if restored.get("/orders/"+order.text("id")+"?wait=1m").text("finished_at") == "" {
			t.Error("an order still waits")
		}
	}
	eventually(t, "the lease has ended the stack", func() bool { return restored.stack("leased").text("status") == "terminated" })
	contains(t, restored.cliFails("resume"), "nothing is held")
	contains(t, restored.cli("resume", "--dry-run"), "Nothing is held")
	contains(t, restored.cli("audit"), "restore", "resume", "held orders: 1, expired leases: 1")
}

func TestARestoreGivesEveryRowOrChangesNothing(t *testing.T) {
	s := start(t)
	s.item("text")
	s.order("text", "one", nil, "succeeded")
	s.stop()
	s.sql(`UPDATE tokens SET expires_at = '2000-01-01' WHERE kind <> 'token'; CREATE TABLE foreign_notes (id serial); INSERT INTO foreign_notes DEFAULT VALUES`)
	file := s.backup()
	s.sql(`DROP TABLE foreign_notes`)
	whole := must(os.ReadFile(file))
	plain := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(whole)))))
	repack := func(old, replacement string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		must(w.Write(bytes.Replace(plain, []byte(old), []byte(replacement), 1)))
		w.Close()
		return packed.Bytes()
	}
	flip := func(at int) []byte {
		data := slices.Clone(whole)
		data[at] ^= 0x10
		return data
	}

	target := newServer(t)
	target.databaseURL = pgtest.Empty(t)
	refuses := func(data []byte, causes ...string) {
		t.Helper()
		_, said, code := target.run(string(data), target.onMachine("restore", "-")...)
		if code != 1 || !slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(said, cause) }) {
			t.Errorf("a restore exited %d, and should have said %q: %s", code, causes, said)
		}
		if exists(target.dataDir()) || target.databaseURL != "" && target.column(`SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace`) != "" {
			t.Fatalf("a restore that failed with %q left something", said)
		}
	}
	refuses(whole, "the backup is encrypted, and its key is missing")
	target.useKey(seal.GenerateKey())
	refuses(whole, "not the one that the backup was encrypted with")
	target.useKey(s.key())
	refuses(nil, "is empty")
	refuses([]byte("-- PostgreSQL database dump"), "not a file that cmpd backup wrote")
	refuses(repack(`"schema":`, `"schema":99`), "or a newer one")
	refuses(repack("cmpd backup 1", "cmpd backup 2"), "use a newer cmpd")
	refuses(repack(string(plain[len(plain)-200:]), ""), "cut short")
	refuses(repack("\tCreateStack\t", "\t"), "restoring the table orders")
	for _, length := range []int{5, 100, len(whole) / 2, len(whole) - 1} {
		refuses(whole[:length], "cut short")
	}
	for _, at := range []int{200, len(whole) / 2, len(whole) - 6} {
		refuses(flip(at), "damaged", "cut short")
		_, _, code := target.run(string(flip(at)), "restore", "--check", "-")
		equal(t, code, "1")
	}
	outside := target.databaseURL
	target.databaseURL = ""
	refuses(whole[:len(whole)-1], "cut short")
	rewrite(t, target.dataDir(), "postgres/data/PG_VERSION", "15")
	contains(t, target.cliFails(target.onMachine("restore", file)...), "postgres is not empty")
	if os.Geteuid() == 0 && os.Chown(target.dataDir(), 1234, 1234) == nil {
		delete(target.clientEnv, "CMPD_SECRET_KEY")
		rewrite(t, target.dataDir(), "secret.key", s.key())
		for _, command := range [][]string{{"restore", file}, {"backup", "-"}, {"key", "rotate"}} {
			contains(t, target.cliFails(target.onMachine(command...)...), "sudo -u '#1234'")
		}
	}
	contains(t, s.cliFails(s.onMachine("backup", file+".d/x")...), "making "+file+".d/x: no such file")

	target.databaseURL = outside
	contains(t, target.cli("restore", "--check", file), "The file is whole")
	_, said, _ := target.run("", target.onMachine("restore", file)...)
	contains(t, said, "foreign_notes is not cmpd's")
	equal(t, target.contents(), s.contents())
	const rules = `SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND conname !~ '^river'
		AND conrelid::regclass::text !~ '^river' UNION SELECT tgname || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1`
	equal(t, target.column(rules), s.column(rules))
	contains(t, target.cliFails(target.onMachine("restore", file)...), "the database is not empty")
	equal(t, target.contents(), s.contents())
}

func TestHoldStopsWhatADatabaseWouldDoUnasked(t *testing.T) {
	s := start(t, "--workers", "0")
	s.item("text")
	order := s.place("text", "one", nil)
	contains(t, s.cliFails(s.onMachine("hold")...), "stop each server and worker first")
	s.stop()
	s.cli(s.onMachine("hold")...)
	s.launch()
	contains(t, s.get("/orders/"+order.text("id")).text("waiting"), "cmpd resume")
	s.cli("cancel", order.text("id"))
	equal(t, s.get("/hold").at("orders"), "0")
	s.expect(200, "GET metrics", nil, "\ncmpd_held 1\n")
	s.cli("resume")
	s.expect(200, "GET metrics", nil, "\ncmpd_held 0\n")
}

func TestARestoreKeepsWhatTheWorkFoldersHaveOfLaterOrders(t *testing.T) {
	s := start(t, "--workers", "1")
	s.publishGated("gated")
	dirs := []string{t.TempDir(), t.TempDir()}
	s.order("gated", "old", object{"dir": dirs[0], "more": 0}, "succeeded")
	s.stop()
	s.args = append(s.args, "--workers", "0")
	s.launch()
	queued := s.place("gated", "queued", object{"dir": dirs[1]})
	file := s.backup()
	later := s.expect(202, "POST /stacks/old/orders", object{"operation": "UpdateStack", "parameters": object{"more": 1}}).value
	s.stop()
	s.args = append(s.args, "--workers", "2")
	s.launch()
	for _, order := range []value{queued, later} {
		s.awaitLog(order, "terraform_data.gate[0]: (local-exec): Executing")
	}
	_ = s.signal(syscall.SIGKILL)
	for _, dir := range dirs {
		rewrite(t, dir, "go", "", "end", "")
	}

	s.databaseURL = pgtest.Empty(t)
	s.cli(s.onMachine("restore", file)...)
	s.launch()
	for _, order := range []value{queued, later} {
		kept := filepath.Join(s.dataDir(), "unknown", order.text("id"))
		contains(t, s.log(), kept)
		contains(t, string(must(os.ReadFile(filepath.Join(kept, "state", "terraform.tfstate")))), `"first"`)
	}
	s.update("old", nil, "succeeded")
	contains(t, s.get("/orders/"+queued.text("id")).text("waiting"), "cmpd resume")
}

func TestASlowBackupIsOfOneMomentAndHoldsNothingUp(t *testing.T) {
	s := start(t)
	s.item("text")
	// More than the buffers take, in the first table that has rows.
	s.sql(`INSERT INTO audit (actor, source, action, target) SELECT '', '', '', string_agg(md5(random()::text), '') FROM generate_series(1, 100000) n GROUP BY n % 100`)
	reader, writer := io.Pipe()
	go func() {
		cli.Run(t.Context(), cli.Console{Out: writer, Err: io.Discard, Env: func(string) (string, bool) { return "", false }}, s.onMachine("backup", "-"))
		writer.Close()
	}()
	first := must(io.ReadAll(io.LimitReader(reader, 1)))
	s.order("text", "later", nil, "succeeded")
	s.addWorker()
	equal(t, s.column(`SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY "audit"%'`), "1")

	target := newServer(t)
	target.databaseURL = pgtest.Empty(t)
	target.useKey(s.key())
	_, said, _ := target.run(string(first)+string(must(io.ReadAll(reader))), target.onMachine("restore", "-")...)
	equal(t, said+target.column(`SELECT concat((SELECT count(*) FROM stacks), (SELECT count(*) FROM cis WHERE stack_id IS NOT NULL), (SELECT count(*) FROM definitions WHERE name = 'text'))`), "001")
}
