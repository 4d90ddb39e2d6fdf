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
	. "cmpd/internal/server/servertest"
)

var newRelease = flag.String("write-release", "", "first write the fixture of this release, as scripts/fixture does")

const (
	releases = "testdata/releases"
	// releaseKey and the others are made up, and open only the fixtures.
	releaseKey      = "dGhlIGtleSBvZiB0aGUgZml4dHVyZXMsIG1hZGUgdXA="
	releasePassword = "made-up password of dana"
	releaseSecret   = "made-up-secret-of-a-stack"
)

var releaseOrder = Object{"item": "text", "stack": "source", "account": "local", "parameters": Object{"text": "one"}}

func readJSON(path ...string) Value {
	return ValueOf(Must(jsonval.Decode(Must(os.ReadFile(filepath.Join(path...))))))
}

// lost lists what a reply once had, and has no longer. It may have gained fields.
func lost(where string, was, now Value) (all []string) {
	switch old := was.Any.(type) {
	case Object:
		for key, field := range Members(was) {
			all = append(all, lost(where+"."+key, field, Member(now, key))...)
		}
		return all
	case []any:
		if later, _ := now.Any.([]any); len(later) == len(old) {
			for i := range old {
				all = append(all, lost(fmt.Sprint(where, ".", i), ValueOf(old[i]), ValueOf(later[i]))...)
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
	dirs := Must(filepath.Glob(releases + "/*"))
	if len(dirs) == 0 {
		t.Fatal("there is no release's fixture: scripts/fixture writes one")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			s := NewProcess(t, "--offline")
			s.DatabaseURL = pgtest.Empty(t)
			s.UseKey(releaseKey)
			s.CLI(s.OnMachine("restore", filepath.Join(dir, "cmpd.backup"))...)
			s.SQL(`UPDATE tokens SET expires_at = now() + interval '1 day' WHERE kind = 'token'`)
			s.Launch()
			for _, broken := range brokenPromises(readJSON(dir, "openapi.json"), s.Get("openapi.json")) {
				t.Errorf("the API has changed: %s", broken)
			}
			for path, reply := range Members(readJSON(dir, "replies.json")) {
				for _, change := range lost(path, reply, reading(s, path)) {
					t.Error(change)
				}
			}
			useRelease(s)
		})
	}
}

// reading gives a reply as JSON, or else as text.
func reading(s *Server, path string) Value {
	s.T.Helper()
	reply := s.Expect(200, "GET "+path, nil)
	if !strings.Contains(reply.Header.Get("Content-Type"), "json") {
		return ValueOf(reply.Body)
	}
	return reply.Value
}

// useRelease goes on with the work that seedRelease left.
func useRelease(s *Server) {
	t := s.T
	Equal(t, s.Login("dana", releasePassword).Status, "201")
	// What the key digested, before it was rotated, still compares.
	Equal(t, s.Send("POST /orders", releaseOrder, "Idempotency-Key", "once").At("number"), "1")
	// The plan that the release saved is applied as it is.
	preview := s.Get("/orders?stack=linked").At("items.0")
	applied := s.Operate("linked", Object{"from_preview": preview.Text("id")}, "succeeded")
	Contains(t, s.OrderLog(applied), "Taking the saved plan.")
	Equal(t, s.Stack("linked").At("outputs.serial"), "5")
	Equal(t, s.Stack("linked").At("engine"), "terraform")
	s.Update("source", Object{"serial": 3}, "succeeded")
	Equal(t, s.Stack("linked").At("out_of_date"), "false")
	Equal(t, s.Stack("source").At("outputs"), `{"serial":3,"text":"one"}`)

	Equal(t, ChangesOf(s.Update("secret", Object{"password": "another-made-up-secret"}, "succeeded"), "changes"),
		`["update terraform_data.login"]`)
	Lacks(t, "the log", s.OrderLog(s.Destroy("secret")), releaseSecret)
	Equal(t, s.CIs("stack=secret", "id"), "[]")

	asked := s.Get("/orders?status=awaiting_approval").At("items.0")
	s.User("ada", "approver", "hush-group").Expect(202, "POST /orders/"+asked.Text("id")+"/approve", Object{},
		"cmpd resume")
	s.Expect(204, "DELETE /notifiers/hush-notifier",
		nil) // the leases may have ended by now, and nothing listens for that
	s.CLI("resume")
	Contains(t, s.OrderLog(s.Await(asked, "succeeded")), "Taking the saved plan.")
	s.CLI(s.OnMachine("backup", filepath.Join(t.TempDir(), "again"))...)
}
