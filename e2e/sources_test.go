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

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func says(text string) string { return fmt.Sprintf("output \"says\" { value = %q }\n", text) }

// templatesOf gives the newest template at each path.
func templatesOf(s *Server, provider string) map[string]Value {
	byPath := map[string]Value{}
	for _, template := range s.Get("/templates?config_provider=" + provider).List("items") {
		byPath[template.Text("path")] = template
	}
	return byPath
}

func TestARepositoryWrittenWithNoThoughtOfCmpd(t *testing.T) {
	s := StartProcess(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/templates/repo")); err != nil {
		t.Fatal(err)
	}
	archive := func(from, what string) []byte {
		return Must(exec.Command("tar", "czf", "-", "-C", from, what).Output())
	}
	s.Expect(200, "PUT /config-providers/repo/archive", archive(dir, "."), "sha256:")
	found := templatesOf(s, "repo")
	Equal(t, slices.Sorted(maps.Keys(found)), `["stacks/app","stacks/broken"]`)
	Contains(t, found["stacks/broken"].Text("error"), "stacks/broken/main.tf:1")
	Contains(t, found["stacks/app"].Text("warnings"), "backend s3")

	s.Expect(201, "PUT /catalog-items/app", Object{"config_provider": "repo", "template": "stacks/app"})
	s.Order("app", "one", nil, "succeeded")
	const elsewhere = "terraform {\n  backend \"local\" { path = \"elsewhere.tfstate\" }\n}"
	Rewrite(t, dir, "stacks/app/override.tf", elsewhere, "stacks/app/zzz_override.tf", elsewhere)
	s.Expect(200, "PUT /config-providers/repo/archive", archive(dir, "."))
	s.Order("app", "two", nil, "succeeded")
	for _, name := range []string{"one", "two"} {
		Equal(t, s.Stack(name).At("outputs.name"), "app-01")
		Equal(t, s.CIs("stack="+name, "address"), `["module.name.terraform_data.name"]`)
	}
	if s.Get("/stacks/one/state").Text("lineage") == s.Get("/stacks/two/state").Text("lineage") {
		t.Error("the two stacks share a state")
	}

	s.Expect(200, "PUT /config-providers/wrapped/archive", archive(filepath.Dir(dir), filepath.Base(dir)))
	s.Expect(422, "PUT /catalog-items/x", Object{"config_provider": "wrapped", "template": "stacks/app"},
		"no Terraform files", filepath.Base(dir)+"/stacks/app")
	s.Expect(422, "PUT /config-providers/repo/archive", "not an archive", "not a tar.gz")
	Equal(t, len(templatesOf(s, "repo")), "2")
}

func TestLinksRunBitsAndSubmodulesSurvive(t *testing.T) {
	s := StartProcess(t)
	parent := t.TempDir()
	NewRepo(t, parent, "library", "main.tf", says("from the submodule"))
	r := NewRepo(t, parent, "top", "common.tf", `variable "linked" { default = "x" }`, "app/run.sh",
		"#!/bin/sh\necho it' 'ran\n", "app/main.tf", `
module "shared" { source = "../vendor/shared" }
resource "terraform_data" "run" {
  provisioner "local-exec" { command = "./run.sh" }
}
output "says" { value = module.shared.says }`)
	if err := errors.Join(os.Symlink("../common.tf", r.Dir+"/app/common.tf"),
		os.Chmod(r.Dir+"/app/run.sh", 0o755)); err != nil {
		t.Fatal(err)
	}
	r.Git("submodule", "add", "../library", "vendor/shared")
	r.Commit()

	Contains(t, s.CLI("publish", r.URL()+"//app?ref=main", "--name", "git"), "To order it: cmpd order git --stack NAME")
	Contains(t, s.CLI("publish", r.Dir+"/app"), "Uploading "+r.Dir+"\n", "CatalogItem app created")
	for _, item := range []string{"git", "app"} {
		Equal(t, s.Form(item).At("properties.linked.default"), "x")
		Contains(t, s.CLI("order", item, "--stack", item), "(local-exec): it ran", "from the submodule")
	}
	Equal(t, s.Stack("git").At("template_version"), s.Stack("app").Text("template_version"))

	NoErrors(t, os.Symlink("/etc/hostname", r.Dir+"/app/out"), os.Symlink("/Users/someone/settings.json", r.Dir+"/settings.json"))
	r.Commit("app/out.tf", `output "found" { value = fileexists("out") }`)
	for _, said := range []string{s.CLI("discover", "git"), s.CLI("publish", r.Dir+"/app")} {
		Contains(t, said, "a run does not find app/out: it is a link to /etc/hostname")
	}
	Lacks(t, "the list", templatesOf(s, "git")["app"].Text("warnings"), "settings.json")
	Equal(t, s.Said("git", "still")+" "+s.Stack("still").Text("outputs.found"), "from the submodule false")
}

func TestPrivateSourcesAndModulesOverHTTPS(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	host := serveGitOverHTTPS(t, parent)
	s := NewProcess(t)
	s.DatabaseURL, s.Env = pgtest.URL(t), []string{trusting(t, host.Server)}
	s.Launch()
	private := NewRepo(t, parent, "private", "main.tf", "resource \"terraform_data\" \"thing\" {}\n"+says("v1"))
	NewRepo(t, parent, "top", "main.tf", fmt.Sprintf(`
module "git" { source = "git::%s/short/private" }
module "registry" { source = "%s/team/private/null" }
output "says" { value = "${module.git.says} ${module.registry.says}" }`, host.URL,
		strings.TrimPrefix(host.URL, "https://")))

	Contains(t, s.CLIFails("publish", host.URL+"/top"), "give the config provider a credential")
	credential := func(fields Object) {
		s.Apply(jsonval.Text(Object{"kind": "Credential", "name": "git", "type": "git", "fields": fields}))
	}
	credential(Object{"token": gitToken, "hosts": "git.example.com"})
	Contains(t, s.CLIFails("publish", host.URL+"/top", "--credential", "git"), "asks for a sign-in")
	credential(Object{"token": gitToken + "\n"})
	Contains(t, s.CLI("publish", host.URL+"/top", "--credential", "git"), "ServiceAccount local created")
	Equal(t, s.Said("top", "one"), "v1 v1")

	// The registry has a newer version, which the call allows.
	first := templatesOf(s, "top")["."].Text("version")
	s.CLI("discover", "top")
	Equal(t, templatesOf(s, "top")["."].At("version"), first)
	host.hasNewer.Store(true)
	s.CLI("discover", "top")
	Equal(t, s.Get("/stacks?behind=true").Column("items", "name"), "one")
	Equal(t, s.Said("top", "newer"), "v1 v1")

	// A redirect is followed, and the token stays with its own host.
	s.CLI("publish", host.URL+"/short/private", "--credential", "git")
	elsewhere := serveGitOverHTTPS(t, parent)
	host.redirectTo.Store(elsewhere.URL)
	Contains(t, s.CLIFails("discover", "private"), "asks for a sign-in")
	Equal(t, elsewhere.fetches.Load(), "0")

	// The modules are fetched once for the version, even by a worker that has lost its caches.
	private.Commit("main.tf", says("v2"))
	s.Stop()
	if err := os.RemoveAll(s.DataDir() + "/prepared"); err != nil {
		t.Fatal(err)
	}
	s.Args = append(s.Args, "--offline")
	s.Launch()
	fetches := host.fetches.Load()
	Equal(t, s.Said("top", "two"), "v1 v1")
	Contains(t, s.OrderLog(s.Destroy("one")), "2 destroyed")
	Equal(t, host.fetches.Load(), fmt.Sprint(fetches))
	s.Hidden(gitToken)
}

func TestPrivateSourcesAndModulesOverSSH(t *testing.T) {
	s := StartProcess(t)
	address, knownHost, key := serveGitOverSSH(t)
	_, otherHost, otherKey := serveGitOverSSH(t)
	parent := t.TempDir()
	base := "ssh://git@" + address + parent
	NewRepo(t, parent, "private", "main.tf", says("over ssh"))
	NewRepo(t, parent, "top", "main.tf", `module "m" { source = "git::`+base+
		"/private\" }\noutput \"says\" { value = module.m.says }")
	publish := func(fields Object) (string, int) {
		s.Apply(jsonval.Text(Object{"kind": "Credential", "name": "git", "type": "git", "fields": fields}))
		_, said, code := s.Run("", "publish", base+"/top", "--credential", "git")
		return said, code
	}
	for want, fields := range map[string]Object{
		"needs known_hosts":            {"private_key": key},
		"Host key verification failed": {"private_key": key, "known_hosts": otherHost},
		"Permission denied":            {"private_key": otherKey, "known_hosts": knownHost},
	} {
		said, _ := publish(fields)
		Contains(t, said, want)
	}
	if said, code := publish(Object{"private_key": strings.TrimSpace(key), "known_hosts": knownHost}); code != 0 {
		t.Fatal(said)
	}
	Equal(t, s.Said("top", "t"), "over ssh")
	s.Hidden(strings.Split(key, "\n")[3])
}

func TestWhatATemplateReachesIsPartOfItsVersion(t *testing.T) {
	s := StartProcess(t)
	dir := Write(t, "live/prod/app/main.tf", `
module "net" { source = "./modules/net" }
output "says" { value = "${module.net.says} ${file("${path.module}/../../../README.md")}" }`,
		"live/dev/app/main.tf", says("dev"), "live/modules/net/main.tf", says("one"), "README.md", "a")
	if err := errors.Join(os.Symlink("../../modules", dir+"/live/prod/app/modules"),
		os.Symlink("live/dev/app", dir+"/current")); err != nil {
		t.Fatal(err)
	}
	for i, change := range [][]string{{"README.md", "a", "one a"}, {"live/modules/net/main.tf", says("two"), "two a"},
		{"README.md", "b", "two b"}} {
		Rewrite(t, dir, change[0], change[1])
		s.CLI("publish", dir+"/live/prod/app")
		Equal(t, s.Said("app", fmt.Sprint("s", i)), change[2])
	}
	Contains(t, s.CLIFails("publish", dir+"/live/dev/app"), "Published from prod/app", "--name")
	s.CLI("publish", dir, "--template", "current")
	Equal(t, s.Said("current", "c"), "dev")
}
