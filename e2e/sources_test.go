package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
)

func says(text string) string { return fmt.Sprintf("output \"says\" { value = %q }\n", text) }

// said orders an item as a new stack, and gives its output.
func (s *server) said(item, stack string) string {
	s.t.Helper()
	s.order(item, stack, nil, "succeeded")
	return s.stack(stack).text("outputs.says")
}

// templates gives the newest template at each path.
func (s *server) templates(provider string) map[string]value {
	byPath := map[string]value{}
	for _, template := range s.get("/templates?config_provider=" + provider).list("items") {
		byPath[template.text("path")] = template
	}
	return byPath
}

func TestARepositoryWrittenWithNoThoughtOfCmpd(t *testing.T) {
	s := start(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/templates/repo")); err != nil {
		t.Fatal(err)
	}
	archive := func(from, what string) []byte {
		return must(exec.Command("tar", "czf", "-", "-C", from, what).Output())
	}
	s.expect(200, "PUT /config-providers/repo/archive", archive(dir, "."), "sha256:")
	found := s.templates("repo")
	equal(t, slices.Sorted(maps.Keys(found)), `["stacks/app","stacks/broken"]`)
	contains(t, found["stacks/broken"].text("error"), "stacks/broken/main.tf:1")
	contains(t, found["stacks/app"].text("warnings"), "backend s3")

	s.expect(201, "PUT /catalog-items/app", object{"config_provider": "repo", "template": "stacks/app"})
	s.order("app", "one", nil, "succeeded")
	const elsewhere = "terraform {\n  backend \"local\" { path = \"elsewhere.tfstate\" }\n}"
	rewrite(t, dir, "stacks/app/override.tf", elsewhere, "stacks/app/zzz_override.tf", elsewhere)
	s.expect(200, "PUT /config-providers/repo/archive", archive(dir, "."))
	s.order("app", "two", nil, "succeeded")
	for _, name := range []string{"one", "two"} {
		equal(t, s.stack(name).at("outputs.name"), "app-01")
		equal(t, s.cis("stack="+name, "address"), `["module.name.terraform_data.name"]`)
	}
	if s.get("/stacks/one/state").text("lineage") == s.get("/stacks/two/state").text("lineage") {
		t.Error("the two stacks share a state")
	}

	s.expect(200, "PUT /config-providers/wrapped/archive", archive(filepath.Dir(dir), filepath.Base(dir)))
	s.expect(422, "PUT /catalog-items/x", object{"config_provider": "wrapped", "template": "stacks/app"}, "no Terraform files", filepath.Base(dir)+"/stacks/app")
	s.expect(422, "PUT /config-providers/repo/archive", "not an archive", "not a tar.gz")
	equal(t, len(s.templates("repo")), "2")
}

func TestLinksRunBitsAndSubmodulesSurvive(t *testing.T) {
	s := start(t)
	parent := t.TempDir()
	newRepo(t, parent, "library", "main.tf", says("from the submodule"))
	r := newRepo(t, parent, "top", "common.tf", `variable "linked" { default = "x" }`, "app/run.sh", "#!/bin/sh\necho it' 'ran\n", "app/main.tf", `
module "shared" { source = "../vendor/shared" }
resource "terraform_data" "run" {
  provisioner "local-exec" { command = "./run.sh" }
}
output "says" { value = module.shared.says }`)
	if err := errors.Join(os.Symlink("../common.tf", r.dir+"/app/common.tf"), os.Chmod(r.dir+"/app/run.sh", 0o755)); err != nil {
		t.Fatal(err)
	}
	r.git("submodule", "add", "../library", "vendor/shared")
	r.commit()

	contains(t, s.cli("publish", r.url()+"//app?ref=main", "--name", "git"), "To order it: cmpd order git --stack NAME")
	contains(t, s.cli("publish", r.dir+"/app"), "Uploading "+r.dir+"\n", "CatalogItem app created")
	for _, item := range []string{"git", "app"} {
		equal(t, s.form(item).at("properties.linked.default"), "x")
		contains(t, s.cli("order", item, "--stack", item), "(local-exec): it ran", "from the submodule")
	}
	equal(t, s.stack("git").at("template_version"), s.stack("app").text("template_version"))

	if err := os.Symlink("/etc/hostname", r.dir+"/app/out"); err != nil {
		t.Fatal(err)
	}
	r.commit()
	contains(t, s.cliFails("discover", "git"), "app/out", "leaves the source")
	contains(t, s.get("/config-providers/git/discovery").text("error"), "leaves the source")
	contains(t, s.cliFails("publish", r.dir+"/app"), "leaves the source")
	equal(t, s.said("git", "still"), "from the submodule")
}

func TestEachRefGivesItsOwnTemplate(t *testing.T) {
	s := start(t)
	r := newRepo(t, t.TempDir(), "r", "main.tf", says("first"))
	first := r.git("rev-parse", "HEAD")
	for _, branch := range []string{"feature/x", "x", "both"} {
		r.git("switch", "--create", branch, first)
		r.commit("main.tf", says(branch))
	}
	r.git("switch", "main")
	r.commit("main.tf", says("tagged"))
	r.git("tag", "--annotate", "v1", "--message", "One")
	r.git("tag", "both")
	r.commit("main.tf", says("main"))
	for i, c := range [][2]string{{"", "main"}, {"x", "x"}, {"feature/x", "feature/x"}, {"v1", "tagged"}, {first, "first"}, {first[:8], "first"}, {"refs/heads/both", "both"}} {
		s.cli("publish", r.url(), "--ref", c[0])
		equal(t, s.said("r", fmt.Sprint("s", i)), c[1])
	}
	for ref, want := range map[string]string{
		"both": "both a branch and a tag", "feature/y": `did you mean "feature/x"`, "abcdef12": "no branch, tag or commit", "--upload-pack=x": "not the name of a branch",
	} {
		s.expect(422, "PUT /config-providers/bad", object{"source": r.url(), "ref": ref}, want)
	}
	for source, want := range map[string]string{
		r.url() + "-missing": "does not appear to be a git repository", "https://user:canary@127.0.0.1/x": "put them in a Credential", "ftp://127.0.0.1/x": "a git URL starts with",
	} {
		s.expect(422, "PUT /config-providers/bad", object{"source": source}, want)
	}
}

func TestVersionsFollowTheSourceAndOutliveIt(t *testing.T) {
	s := start(t)
	const thing = "resource \"terraform_data\" \"thing\" {}\n"
	r := newRepo(t, t.TempDir(), "r", "a/main.tf", thing+says("a1")+`variable "gone" { default = 1 }`, "b/main.tf", says("b1"))
	s.expect(201, "PUT /config-providers/r", object{"source": r.url(), "discover_interval": "7d"})
	s.expect(422, "PUT /config-providers/r", object{"source": r.url(), "discover_interval": "weekly"}, "such as 15m or 7d")
	s.expect(200, "PUT /config-providers/r", object{"source": r.url(), "discover_interval": "1s"})
	before := s.templates("r")
	s.expect(201, "PUT /catalog-items/newest", object{"config_provider": "r", "template": "a"})
	s.expect(201, "PUT /catalog-items/pinned", object{"config_provider": "r", "template": "a", "template_version": before["a"].text("version")[:19]})
	s.order("newest", "old", object{"gone": 2}, "succeeded")

	commit := r.commit("a/main.tf", thing+says("a2"), "README.md", "changed")
	eventually(t, "the schedule finds the commit", func() bool { return s.get("/config-providers/r/discovery").text("commit") == commit })
	equal(t, s.templates("r")["b"].at("version"), before["b"].text("version"))
	equal(t, s.get("/config-providers/r/versions").at("items.0.version"), "2")
	equal(t, []string{s.said("newest", "new"), s.said("pinned", "pinned")}, `["a2","a1"]`)
	s.update("old", nil, "succeeded")
	equal(t, s.stack("old").at("outputs.says"), "a1")
	contains(t, s.cli("update", "old", "--template-version", "latest"), "the value of gone is dropped", `says = "a2"`)
	contains(t, s.cliFails("update", "pinned", "--template-version", s.templates("r")["a"].text("version")), "pinned")

	// The repository, the item and the worker's caches all go.
	s.cli("delete", "item", "pinned")
	s.stop()
	if err := errors.Join(os.RemoveAll(r.dir), os.RemoveAll(s.dataDir()+"/prepared")); err != nil {
		t.Fatal(err)
	}
	s.launch()
	eventually(t, "the schedule misses the repository", func() bool { return s.get("/config-providers/r/discovery").text("error") != "" })
	contains(t, s.orderLog(s.destroy("pinned")), "1 destroyed")
}

func TestPrivateSourcesAndModulesOverHTTPS(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	host := serveGitOverHTTPS(t, parent)
	s := newServer(t)
	s.databaseURL, s.env = pgtest.URL(t), []string{trusting(t, host.Server)}
	s.launch()
	private := newRepo(t, parent, "private", "main.tf", "resource \"terraform_data\" \"thing\" {}\n"+says("v1"))
	newRepo(t, parent, "top", "main.tf", fmt.Sprintf(`
module "git" { source = "git::%s/private" }
module "registry" { source = "%s/team/private/null" }
output "says" { value = "${module.git.says} ${module.registry.says}" }`, host.URL, strings.TrimPrefix(host.URL, "https://")))

	contains(t, s.cliFails("publish", host.URL+"/top"), "give the config provider a credential")
	credential := func(fields object) {
		s.apply(jsonval.Text(object{"kind": "Credential", "name": "git", "type": "git", "fields": fields}))
	}
	credential(object{"token": gitToken, "hosts": "git.example.com"})
	contains(t, s.cliFails("publish", host.URL+"/top", "--credential", "git"), "asks for a sign-in")
	credential(object{"token": gitToken + "\n"})
	contains(t, s.cli("publish", host.URL+"/top", "--credential", "git"), "ServiceAccount local created")
	equal(t, s.said("top", "one"), "v1 v1")

	// The modules are fetched once for the version, even by a worker that has lost its caches.
	private.commit("main.tf", says("v2"))
	s.stop()
	if err := os.RemoveAll(s.dataDir() + "/prepared"); err != nil {
		t.Fatal(err)
	}
	s.args = append(s.args, "--offline")
	s.launch()
	fetches := host.fetches.Load()
	equal(t, s.said("top", "two"), "v1 v1")
	contains(t, s.orderLog(s.destroy("one")), "2 destroyed")
	equal(t, host.fetches.Load(), fmt.Sprint(fetches))
	s.hidden(gitToken)
}

func TestPrivateSourcesAndModulesOverSSH(t *testing.T) {
	s := start(t)
	address, knownHost, key := serveGitOverSSH(t)
	_, otherHost, otherKey := serveGitOverSSH(t)
	parent := t.TempDir()
	base := "ssh://git@" + address + parent
	newRepo(t, parent, "private", "main.tf", says("over ssh"))
	newRepo(t, parent, "top", "main.tf", `module "m" { source = "git::`+base+"/private\" }\noutput \"says\" { value = module.m.says }")
	publish := func(fields object) (string, int) {
		s.apply(jsonval.Text(object{"kind": "Credential", "name": "git", "type": "git", "fields": fields}))
		_, said, code := s.run("", "publish", base+"/top", "--credential", "git")
		return said, code
	}
	for want, fields := range map[string]object{
		"needs known_hosts":            {"private_key": key},
		"Host key verification failed": {"private_key": key, "known_hosts": otherHost},
		"Permission denied":            {"private_key": otherKey, "known_hosts": knownHost},
	} {
		said, _ := publish(fields)
		contains(t, said, want)
	}
	if said, code := publish(object{"private_key": strings.TrimSpace(key), "known_hosts": knownHost}); code != 0 {
		t.Fatal(said)
	}
	equal(t, s.said("top", "t"), "over ssh")
	s.hidden(strings.Split(key, "\n")[3])
}

func TestPublishingAgainKeepsTheDesignersWork(t *testing.T) {
	s := start(t)
	dir := filepath.Join(write(t, "net/main.tf", "variable \"cidr\" {}\n"+says("one")), "net")
	contains(t, s.cli("publish", dir), "cmpd order net --stack NAME --set cidr=…")
	s.expect(200, "PUT /catalog-items/net", object{"config_provider": "net", "template": ".", "fields": object{"cidr": object{"value": "x"}}})
	rewrite(t, dir, "main.tf", "variable \"cidr\" {}\n"+says("two"))
	contains(t, s.cli("publish", dir), "ConfigProvider net updated", "CatalogItem net unchanged")
	equal(t, s.said("net", "n"), "two")
	contains(t, s.cliFails("publish", dir, "--name", "main"), "choose another --name")
	contains(t, s.cliFails("publish", filepath.Dir(dir)), "--template:", "the templates found are: net")
	contains(t, s.cli("publish", write(t, "main.tf", `resource "aws_vpc" "x" {}`)), "needs a ServiceAccount of the cloud aws")
}

func TestWhatATemplateReachesIsPartOfItsVersion(t *testing.T) {
	s := start(t)
	dir := write(t, "live/prod/app/main.tf", `
module "net" { source = "./modules/net" }
output "says" { value = "${module.net.says} ${file("${path.module}/../../../README.md")}" }`,
		"live/dev/app/main.tf", says("dev"), "live/modules/net/main.tf", says("one"), "README.md", "a")
	if err := errors.Join(os.Symlink("../../modules", dir+"/live/prod/app/modules"), os.Symlink("live/dev/app", dir+"/current")); err != nil {
		t.Fatal(err)
	}
	for i, change := range [][]string{{"README.md", "a", "one a"}, {"live/modules/net/main.tf", says("two"), "two a"}, {"README.md", "b", "two b"}} {
		rewrite(t, dir, change[0], change[1])
		s.cli("publish", dir+"/live/prod/app")
		equal(t, s.said("app", fmt.Sprint("s", i)), change[2])
	}
	contains(t, s.cliFails("publish", dir+"/live/dev/app"), "Published from prod/app", "--name")
	s.cli("publish", dir, "--template", "current")
	equal(t, s.said("current", "c"), "dev")
}

func TestARuleIsNotLostWhenItsVariableIsRenamed(t *testing.T) {
	s := start(t)
	r := newRepo(t, t.TempDir(), "r", "main.tf", `variable "public" { default = true }`)
	s.publish("r", r.url(), "fields: {public: {value: false}}")
	r.commit("main.tf", `variable "is_public" { default = true }`)
	s.cli("discover", "r")
	contains(t, s.check(object{"item": "r"})[0], "a rule for public, which this template version lacks")
}

func TestARepositoryPastTheLimitIsRefused(t *testing.T) {
	s := start(t)
	r := newRepo(t, t.TempDir(), "r", "main.tf", says("x"), "large", strings.Repeat("\x00", filetree.MaxBytes))
	s.expect(422, "PUT /config-providers/r", object{"source": r.url()}, "larger than 100 MB")
	s.expect(404, "GET /config-providers/r", nil)
}
