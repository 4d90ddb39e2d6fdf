package templates_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/filetree"
	. "cmpd/internal/server/servertest"
)

func TestEachRefGivesItsOwnTemplate(t *testing.T) {
	s := Start(t)
	r := NewRepo(t, t.TempDir(), "r", FakeFile, Says("first"))
	first := r.Git("rev-parse", "HEAD")
	for _, branch := range []string{"feature/x", "x", "both"} {
		r.Git("switch", "--create", branch, first)
		r.Commit(FakeFile, Says(branch))
	}
	r.Git("switch", "main")
	r.Commit(FakeFile, Says("tagged"))
	r.Git("tag", "--annotate", "v1", "--message", "One")
	r.Git("tag", "both")
	r.Commit(FakeFile, Says("main"))
	for i, c := range [][2]string{{"", "main"}, {"x", "x"}, {"feature/x", "feature/x"}, {"v1", "tagged"},
		{first, "first"}, {first[:8], "first"}, {"refs/heads/both", "both"}} {
		s.CLI("publish", r.URL(), "--ref", c[0])
		Equal(t, s.Said("r", fmt.Sprint("s", i)), c[1])
	}
	for ref, want := range map[string]string{
		"both": "both a branch and a tag", "feature/y": `did you mean "feature/x"`,
		"abcdef12": "no branch, tag or commit", "--upload-pack=x": "not the name of a branch",
	} {
		s.Expect(422, "PUT /config-providers/bad", Object{"source": r.URL(), "ref": ref}, want)
	}
	for source, want := range map[string]string{
		r.URL() + "-missing":              "does not appear to be a git repository",
		"https://user:canary@127.0.0.1/x": "put them in a Credential", "ftp://127.0.0.1/x": "a git URL starts with",
	} {
		s.Expect(422, "PUT /config-providers/bad", Object{"source": source}, want)
	}
}

// templatesOf gives the newest template at each path.
func templatesOf(s *Server, provider string) map[string]Value {
	byPath := map[string]Value{}
	for _, template := range s.Get("/templates?config_provider=" + provider).List("items") {
		byPath[template.Text("path")] = template
	}
	return byPath
}

func TestVersionsFollowTheSourceAndOutliveIt(t *testing.T) {
	s := Start(t)
	const thing = "resources: [{name: one}]\n"
	r := NewRepo(t, t.TempDir(), "r", "a/"+FakeFile, "variables: [{name: gone, default: 1}]"+Says("a1")+thing, "b/"+
		FakeFile, Says("b1"))
	s.Expect(201, "PUT /config-providers/r", Object{"source": r.URL(), "discover_interval": "7d"})
	s.Expect(422, "PUT /config-providers/r", Object{"source": r.URL(), "discover_interval": "weekly"},
		"such as 15m or 7d")
	s.Expect(200, "PUT /config-providers/r", Object{"source": r.URL(), "discover_interval": "1s"})
	before := templatesOf(s, "r")
	s.Expect(201, "PUT /catalog-items/newest", Object{"config_provider": "r", "template": "a"})
	s.Expect(201, "PUT /catalog-items/pinned",
		Object{"config_provider": "r", "template": "a", "template_version": before["a"].Text("version")[:19]})
	s.Order("newest", "old", Object{"gone": 2}, "succeeded")

	commit := r.Commit("a/"+FakeFile, Says("a2")+thing, "README.md", "changed")
	Eventually(t, "the schedule finds the commit",
		func() bool { return s.Get("/config-providers/r/discovery").Text("commit") == commit })
	Equal(t, templatesOf(s, "r")["b"].At("version"), before["b"].Text("version"))
	Equal(t, s.Get("/config-providers/r/versions").At("items.0.version"), "2")
	Equal(t, []string{s.Said("newest", "new"), s.Said("pinned", "pinned")}, `["a2","a1"]`)
	s.Update("old", nil, "succeeded")
	Equal(t, s.Stack("old").At("outputs.says"), "a1")
	Contains(t, s.CLI("update", "old", "--template-version", "latest"), "the value of gone is dropped", `says = "a2"`)
	Contains(t, s.CLIFails("update", "pinned", "--template-version", templatesOf(s, "r")["a"].Text("version")),
		"pinned")

	// The repository, the item and the worker's caches all go.
	s.CLI("delete", "item", "pinned")
	s.Stop()
	NoErrors(t, os.RemoveAll(r.Dir))
	s.Executor = s.Executor.LoseDisk()
	s.Launch()
	Eventually(t, "the schedule misses the repository",
		func() bool { return s.Get("/config-providers/r/discovery").Text("error") != "" })
	Contains(t, s.OrderLog(s.Destroy("pinned")), "1 destroyed")
}

func TestPublishingAgainKeepsTheDesignersWork(t *testing.T) {
	s := Start(t)
	dir := filepath.Join(Write(t, "net/"+FakeFile, "variables: [{name: cidr}]"+Says("one")), "net")
	Contains(t, s.CLI("publish", dir), "cmpd order net --stack NAME --set cidr=…")
	s.Expect(200, "PUT /catalog-items/net",
		Object{"config_provider": "net", "template": ".", "fields": Object{"cidr": Object{"value": "x"}}})
	Rewrite(t, dir, FakeFile, "variables: [{name: cidr}]"+Says("two"))
	Contains(t, s.CLI("publish", dir), "ConfigProvider net updated", "CatalogItem net unchanged")
	Equal(t, s.Said("net", "n"), "two")
	Contains(t, s.CLIFails("publish", dir, "--name", "main"), "choose another --name")
	Contains(t, s.CLIFails("publish", filepath.Dir(dir)), "--template:", "the templates found are: net")
	Contains(t, s.CLI("publish", Write(t, "main.tf", `resource "aws_vpc" "x" {}`)),
		"needs a ServiceAccount of the cloud aws")
}

func TestARepositoryPastTheLimitIsRefused(t *testing.T) {
	s := Start(t)
	r := NewRepo(t, t.TempDir(), "r", FakeFile, Says("x"), "large", strings.Repeat("\x00", filetree.MaxBytes))
	s.Expect(422, "PUT /config-providers/r", Object{"source": r.URL()}, "larger than 100 MB")
	s.Expect(404, "GET /config-providers/r", nil)
}

func TestADiscoveryThatAStopCutShortIsDueAgainAtOnce(t *testing.T) {
	s := Start(t)
	r := NewRepo(t, t.TempDir(), "r", FakeFile, Says("one"))
	s.Expect(201, "PUT /config-providers/r", Object{"source": r.URL(), "discover_interval": "7d"})
	commit := r.Commit(FakeFile, Says("two"))
	lock := Must(s.Database().Begin(t.Context()))
	Must(lock.Exec(t.Context(), `LOCK TABLE templates`))
	s.SQL(`UPDATE discoveries SET due_at = now() WHERE config_provider = 'r'`)
	Eventually(t, "the discovery waits for the table", func() bool {
		return s.Column(`SELECT count(*)::text FROM discoveries WHERE due_at <= now()`) == "0" &&
			s.Column(`SELECT count(*)::text FROM pg_locks WHERE relation = 'templates'::regclass AND NOT granted`) != "0"
	})
	s.Stop()
	NoErrors(t, lock.Rollback(t.Context()))
	s.Launch()
	Eventually(t, "it is read", func() bool { return s.Get("/config-providers/r/discovery").Text("commit") == commit })
}
