package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

// hasNothingUnder looks at the whole database, so that it also finds a sealed value in a column of another name.
func (s *server) hasNothingUnder(key string) {
	s.t.Helper()
	mark := hex.EncodeToString(must(seal.ParseKey(key)).Mark())
	for _, table := range strings.Split(s.dump(), "\nCOPY ") {
		if strings.Contains(table, mark) {
			s.t.Errorf("a value is still under the old key, in %.60s", table)
		}
	}
}

func TestTheKeyIsRotatedUnderARunningOrder(t *testing.T) {
	s := start(t, "--workers", "0")
	worker := newServer(t, "--offline")
	worker.isWorker, worker.databaseURL = true, s.databaseURL
	first := s.key()
	worker.useKey(first)
	worker.launch()
	s.item("text")
	s.publishGated("gated")
	again := func() value {
		return s.send("POST /orders", object{"item": "text", "stack": "source"}, "Idempotency-Key", "once").value
	}
	once := s.await(again(), "succeeded")
	s.cli("order", "text", "--stack", "linked", "--set-output", "text=source.text")
	order, dir := s.atGate("gated", "g")
	before := s.backup()

	contains(t, worker.cliFails(worker.onMachine("key", "rotate")...), "set CMPD_NEW_SECRET_KEY")
	said := s.cli(s.onMachine("key", "rotate")...)
	second := s.key()
	contains(t, said, "The key is now "+must(seal.ParseKey(second)).ID(), "Every stored value is under it")
	rewrite(t, dir, "go", "", "end", "")
	s.await(order, "succeeded")
	equal(t, again().at("id"), once.text("id"))
	s.update("source", object{"serial": 2}, "succeeded")
	equal(t, s.stack("linked").at("out_of_date"), "false")
	s.hasNothingUnder(first)
	lacks(t, "the database and the logs", s.dump()+s.log()+worker.log()+said, second, hex.EncodeToString([]byte(second)),
		hex.EncodeToString(must(base64.StdEncoding.DecodeString(second))))
	status := s.cli(s.onMachine("key", "status")...)
	contains(t, status, "Values under another key: 0")
	equal(t, len(regexp.MustCompile(`has the key `+must(seal.ParseKey(second)).ID()).FindAllString(status, -1)), "2")
	contains(t, s.cli("audit"), "rotate key")

	contains(t, worker.log(), "the next start needs the new one in CMPD_SECRET_KEY")
	worker.stop()
	if worker.tryLaunch() {
		t.Fatal("a worker started with the old key")
	}
	contains(t, worker.log(), "has been rotated out")

	// With both in the environment, a start works before the rotation and after it. The server keeps the key that it is handed.
	third := seal.GenerateKey()
	worker.useKey(second)
	worker.env, worker.clientEnv["CMPD_NEW_SECRET_KEY"] = append(worker.env, "CMPD_NEW_SECRET_KEY="+third), third
	worker.cli(worker.onMachine("key", "rotate")...)
	contains(t, worker.cli(worker.onMachine("key", "rotate")...), "already", "0 were changed")
	equal(t, s.key(), third)
	worker.launch()
	s.stop()
	// This is the folder as a crash just after the database's change leaves it.
	rewrite(t, s.dataDir(), "secret.key", second)
	s.launch()
	equal(t, s.key(), third)
	s.destroy("linked")
	s.hasNothingUnder(second)

	contains(t, s.cli("restore", before, "--data-dir", s.dataDir(), "--database-url", pgtest.Empty(t)), "key: "+must(seal.ParseKey(first)).ID())
}
