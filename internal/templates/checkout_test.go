package templates_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAnItemStaysOnItsLastGoodVersion(t *testing.T) {
	s := Start(t)
	r := NewRepo(t, t.TempDir(), "r", "a/"+FakeFile, Says("first"))
	s.CLI("publish", r.URL(), "--template", "a")
	r.Commit("a/"+FakeFile, Says("good"))
	s.CLI("discover", "a")
	Equal(t, s.Said("a", "before"), "good")

	r.Commit("a/"+FakeFile, "variables: [")
	Contains(t, s.CLI("discover", "a"), "Warning: the item a stays on its last good version", "its template a is broken")
	Equal(t, s.Said("a", "broken"), "good")
	Contains(t, s.AuditLines(), "the item a stays on")
	_, page := s.PageReader("dee", "designer")("/templates")
	Contains(t, page, "The item a stays on its last good version")

	empty := Must(exec.Command("tar", "czf", "-", "-C", Write(t, "README.md", ""), ".").Output())
	s.Expect(200, "PUT /config-providers/a/archive", empty, "its template a is gone from the source")
	Contains(t, s.Apply("{kind: ConfigProvider, name: a, source: "+Write(t, "b/"+FakeFile, "")+"}"), "Warning: the item a stays")
	Equal(t, s.Said("a", "gone"), "good")
	Equal(t, s.Get("/stacks?behind=true").At("items"), "[]")

	Lacks(t, "apply", s.Apply("{kind: ConfigProvider, name: a, source: "+Write(t, "a/"+FakeFile, Says("mended"))+"}"), "Warning")
	Equal(t, s.Said("a", "mended"), "mended")
}

func TestAMissingModuleStopsOrdersAndNotTheForm(t *testing.T) {
	s := Start(t)
	Contains(t, s.CLI("publish", Write(t, "it/main.tf", "variable \"a\" {}\nmodule \"m\" { source = \"./none\" }")+"/it"), "the item it can't be ordered")
	Equal(t, s.FormFields("it"), `["a"]`)
	Contains(t, strings.Join(s.Check(Object{"item": "it", "parameters": Object{"a": "x"}}), ""), `the module "m" is at ./none`)
}

func TestAFileThatBreaksALimitBreaksOnlyItsTemplate(t *testing.T) {
	s := Start(t)
	var branching strings.Builder
	for i := range 20 {
		fmt.Fprintf(&branching, "l%d = coalesce(%s1)\n", i, strings.Repeat(fmt.Sprintf("local.l%d, ", i+1), 30))
	}
	many := "[" + strings.Repeat("1,", 30_000) + "]"
	bombs := map[string][2]string{
		"stack/main.tf":            {`locals { a = "` + strings.Repeat("%{if true}", 60_000) + `" }`, "stack/main.tf:1: "},
		"lock/.terraform.lock.hcl": {"a = " + strings.Repeat("-", 390_000) + "1", "lock/.terraform.lock.hcl: "},
		"time/main.tf":             {"locals {\n" + branching.String() + "}\nprovider \"aws\" { region = local.l0 }", "time/main.tf:1: reading it takes more than 3s"},
		"memory/main.tf":           {fmt.Sprintf(`variable "a" { default = "%%{for a in %s}%s%%{endfor}" }`, many, strings.Repeat("x", 300_000)), "memory/main.tf:1: reading it takes more than 256 MB"},
	}
	dir := Write(t, "fine/main.tf", `variable "a" {}`, "lock/main.tf", "")
	for name, bomb := range bombs {
		Rewrite(t, dir, name, bomb[0])
	}
	said := s.Apply("{kind: ConfigProvider, name: p, source: " + dir + "}")
	for _, bomb := range bombs {
		Contains(t, said, "broken: "+bomb[1])
	}
	// Under the race detector, whose own memory counts, deep nesting may reach the limit of memory before that of the stack.
	reason := "it is nested too deep"
	if memory := "reading it takes more than 256 MB"; strings.Contains(said, "stack/main.tf:1: "+memory) {
		reason = memory
	}
	Contains(t, said, "broken: stack/main.tf:1: "+reason)
	s.Expect(201, "PUT /catalog-items/fine", Object{"config_provider": "p", "template": "fine"})
	for range 2 {
		s.Expect(422, "PUT /catalog-items/x", Object{"config_provider": "p", "template": "stack"}, "stack/main.tf: "+reason)
	}
}

func TestAVersionOfAnEarlierReleaseStaysWhileItsFilesDo(t *testing.T) {
	s := Start(t)
	r := NewRepo(t, t.TempDir(), "r", "a/main.tf", "", "other/x.txt", "")
	s.CLI("publish", r.URL(), "--template", "a")
	s.SQL(`INSERT INTO template_versions SELECT 'sha256:old', snapshot, path, sealed_config, error, warnings, engine FROM template_versions WHERE path = 'a'`)
	s.SQL(`UPDATE templates SET version = 'sha256:old', files_digest = '' WHERE config_provider = 'a'`)
	version := func() string {
		s.CLI("discover", "a")
		return templatesOf(s, "a")["a"].Text("version")
	}
	s.CLI("delete", "item", "a")
	Equal(t, version(), "sha256:old")
	r.Commit("other/x.txt", "changed")
	Equal(t, version(), "sha256:old")
	r.Commit("a/main.tf", "# changed")
	Equal(t, version() == "sha256:old", "false")
}
