package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
)

var newRelease = flag.String("write-release", "", "first write the fixture of this release, as scripts/fixture does")

const (
	releases = "testdata/releases"
	// releaseKey and the others are made up, and open only the fixtures.
	releaseKey      = "dGhlIGtleSBvZiB0aGUgZml4dHVyZXMsIG1hZGUgdXA="
	releasePassword = "made-up password of dana"
	releaseSecret   = "made-up-secret-of-a-stack"
)

var releaseOrder = object{"item": "text", "stack": "source", "account": "local", "parameters": object{"text": "one"}}

func readJSON(path ...string) value {
	return value{must(jsonval.Decode(must(os.ReadFile(filepath.Join(path...)))))}
}

// lost lists what a reply once had, and has no longer. It may have gained fields.
func lost(where string, was, now value) (all []string) {
	switch old := was.any.(type) {
	case object:
		for key, field := range members(was) {
			all = append(all, lost(where+"."+key, field, member(now, key))...)
		}
		return all
	case []any:
		if later, _ := now.any.([]any); len(later) == len(old) {
			for i := range old {
				all = append(all, lost(fmt.Sprint(where, ".", i), value{old[i]}, value{later[i]})...)
			}
			return all
		}
	case string:
		then, err := time.Parse(time.RFC3339, old)
		if later, _ := time.Parse(time.RFC3339, now.String()); err == nil && then.Equal(later) {
			return nil
		}
	}
	if was.String() != now.String() {
		return []string{fmt.Sprintf("%s was %.200s, and is %.200s", where, was, now)}
	}
	return nil
}

func TestEachReleaseIsStillOpenedAndHonoured(t *testing.T) {
	t.Parallel()
	if *newRelease != "" {
		writeRelease(t, filepath.Join(releases, *newRelease))
	}
	dirs := must(filepath.Glob(releases + "/*"))
	if len(dirs) == 0 {
		t.Fatal("there is no release's fixture: scripts/fixture writes one")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			s := newServer(t, "--offline")
			s.databaseURL = pgtest.Empty(t)
			s.useKey(releaseKey)
			s.cli(s.onMachine("restore", filepath.Join(dir, "cmpd.backup"))...)
			s.sql(`UPDATE tokens SET expires_at = now() + interval '1 day' WHERE kind = 'token'`)
			s.launch()
			for _, broken := range brokenPromises(readJSON(dir, "openapi.json"), s.get("openapi.json")) {
				t.Errorf("the API has changed: %s", broken)
			}
			for path, reply := range members(readJSON(dir, "replies.json")) {
				for _, change := range lost(path, reply, s.reading(path)) {
					t.Error(change)
				}
			}
			s.useRelease()
		})
	}
}

// reading gives a reply as JSON, or else as text.
func (s *server) reading(path string) value {
	s.t.Helper()
	reply := s.expect(200, "GET "+path, nil)
	if !strings.Contains(reply.header.Get("Content-Type"), "json") {
		return value{reply.body}
	}
	return reply.value
}

// useRelease goes on with the work that seedRelease left.
func (s *server) useRelease() {
	t := s.t
	equal(t, s.login("dana", releasePassword).status, "201")
	// What the key digested, before it was rotated, still compares.
	equal(t, s.send("POST /orders", releaseOrder, "Idempotency-Key", "once").at("number"), "1")
	s.update("source", object{"serial": 3}, "succeeded")
	equal(t, s.stack("linked").at("out_of_date"), "false")
	equal(t, s.stack("source").at("outputs"), `{"serial":3,"text":"one"}`)

	equal(t, changesOf(s.update("secret", object{"password": "another-made-up-secret"}, "succeeded"), "changes"), `["update terraform_data.login"]`)
	lacks(t, "the log", s.orderLog(s.destroy("secret")), releaseSecret)
	equal(t, s.cis("stack=secret", "id"), "[]")

	asked := s.get("/orders?status=awaiting_approval").at("items.0")
	s.user("ada", "approver", "hush-group").expect(202, "POST /orders/"+asked.text("id")+"/approve", object{}, "cmpd resume")
	s.expect(204, "DELETE /notifiers/hush-notifier", nil) // the leases may have ended by now, and nothing listens for that
	s.cli("resume")
	s.await(asked, "succeeded")
	s.cli(s.onMachine("backup", filepath.Join(t.TempDir(), "again"))...)
}
