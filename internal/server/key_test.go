package server_test

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

// hasNothingUnder looks at the whole database, so that it also finds a sealed value in a column of another name.
func hasNothingUnder(s *Server, key string) {
	s.T.Helper()
	mark := hex.EncodeToString(Must(seal.ParseKey(key)).Mark())
	for _, table := range strings.Split(s.Dump(), "\nCOPY ") {
		if strings.Contains(table, mark) {
			s.T.Errorf("a value is still under the old key, in %.60s", table)
		}
	}
}

func TestTheKeyIsRotatedUnderARunningOrder(t *testing.T) {
	s := Start(t, "--workers", "0")
	worker := s.Another()
	worker.IsWorker = true
	first := s.Key()
	worker.UseKey(first)
	worker.Launch()
	s.Item("text")
	again := func() Value {
		return s.Send("POST /orders", Object{"item": "text", "stack": "source"}, "Idempotency-Key", "once").Value
	}
	once := s.Await(again(), "succeeded")
	s.CLI("order", "text", "--stack", "linked", "--set-output", "text=source.text")
	order := s.Hanging("g")
	before := s.Backup()

	Contains(t, worker.CLIFails(worker.OnMachine("key", "rotate")...), "set CMPD_NEW_SECRET_KEY")
	said := s.CLI(s.OnMachine("key", "rotate")...)
	second := s.Key()
	Contains(t, said, "The key is now "+Must(seal.ParseKey(second)).ID(), "Every stored value is under it")
	s.Cloud.Release()
	s.Await(order, "succeeded")
	Equal(t, again().At("id"), once.Text("id"))
	s.Update("source", Object{"serial": 2}, "succeeded")
	Equal(t, s.Stack("linked").At("out_of_date"), "false")
	hasNothingUnder(s, first)
	Lacks(t, "the database and the logs", s.Dump()+s.Log()+worker.Log()+said, second,
		hex.EncodeToString([]byte(second)),
		hex.EncodeToString(Must(base64.StdEncoding.DecodeString(second))))
	status := s.CLI(s.OnMachine("key", "status")...)
	Contains(t, status, "Values under another key: 0")
	Equal(t, len(regexp.MustCompile(`has the key `+Must(seal.ParseKey(second)).ID()).FindAllString(status, -1)), "2")
	Contains(t, s.CLI("audit"), "rotate key")

	Contains(t, worker.Log(), "the next start needs the new one in CMPD_SECRET_KEY")
	worker.Stop()
	if worker.TryLaunch() {
		t.Fatal("a worker started with the old key")
	}
	Contains(t, worker.Log(), "has been rotated out")

	// With both in the environment, a start works before the rotation and after it. The server keeps the key that it
	// is handed.
	third := seal.GenerateKey()
	worker.UseKey(second)
	worker.Env, worker.ClientEnv["CMPD_NEW_SECRET_KEY"] = append(worker.Env, "CMPD_NEW_SECRET_KEY="+third), third
	worker.CLI(worker.OnMachine("key", "rotate")...)
	Contains(t, worker.CLI(worker.OnMachine("key", "rotate")...), "already", "0 were changed")
	Equal(t, s.Key(), third)
	worker.Launch()
	s.Stop()
	// This is the folder as a crash just after the database's change leaves it.
	Rewrite(t, s.DataDir(), "secret.key", second)
	s.Launch()
	Equal(t, s.Key(), third)
	s.Destroy("linked")
	hasNothingUnder(s, second)

	Contains(t, s.CLI("restore", before, "--data-dir", s.DataDir(), "--database-url", pgtest.Empty(t)), "key: "+
		Must(seal.ParseKey(first)).ID())
}
