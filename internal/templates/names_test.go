package templates_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAVersionIsNamedByItsTagOrItsCommit(t *testing.T) {
	s := Start(t)
	repo := NewRepo(t, t.TempDir(), "app", FakeFile, "variables: [{name: old, default: x}]"+Says("one"))
	repo.Git("tag", "-a", "-m", "the first", "v1.0.0")
	repo.Commit(FakeFile, "variables: [{name: size, default: 1}]"+Says("two"))
	repo.Git("tag", "v1.1.0")
	unread := strings.TrimSpace(repo.Commit(FakeFile, Says("between")))
	repo.Git("tag", "other")
	head := strings.TrimSpace(repo.Commit(FakeFile, Says("three")))
	s.Apply("{kind: ConfigProvider, name: git, source: '" + repo.URL() + "', tags: 'v*'}\n---\n" +
		"{kind: CatalogItem, name: app, config_provider: git, template: .}\n---\n" +
		"{kind: CatalogItem, name: pinned, config_provider: git, template: ., template_version: v1.0.0}")
	Equal(t, s.Said("pinned", "a"), "one")
	Equal(t, s.Said("app", "b"), "three")
	Equal(t, []any{s.Stack("a").Text("tag"), s.Stack("b").Text("commit") == head, s.Stack("b").Text("subject") != ""}, `["v1.0.0",true,true]`)
	Contains(t, s.CLI("update", "b", "--template-version", "v1.1.0"), "two")
	Contains(t, s.CLI("get", "revisions", "b"), "v1.1.0", head[:8])
	Contains(t, s.CLI("update", "b", "--template-version", head[:9]), "three")
	for _, name := range []string{"other", unread, "main"} {
		Contains(t, s.CLIFails("update", "b", "--template-version", name), "among those that discovery has read")
	}
	Contains(t, s.CLIFails("update", "b", "--template-version", "v1.1"), `did you mean "v1.1.0"`)
	Contains(t, s.CLI("get", "versions", "app"), "v1.0.0", "v1.1.0", head[:8])
	Contains(t, s.CLI("diff", "--item", "app", "v1.0.0", "v1.1.0"), "From v1.0.0 to v1.1.0", "old.default", "size.default", `+outputs: {says: "two"}`)
	Lacks(t, "an auditor's diff", s.User("al", "auditor").CLI("diff", "--item", "app", "v1.0.0"), "says")
	_, page := s.PageReader("dee", "designer")("/catalog/app/versions?from=v1.0.0")
	Contains(t, page, "From v1.0.0 to "+head[:8], FakeFile)

	repo.Git("tag", "-f", "v1.0.0")
	Contains(t, s.CLI("discover", "git"), "the tag v1.0.0 was moved")
	Contains(t, s.AuditLines(), "the tag v1.0.0 was moved")
	Equal(t, []string{s.Said("pinned", "c"), s.Stack("a").Text("behind")}, `["one","false"]`)

	s.Expect(422, "POST /stacks/b/orders", Object{"operation": "UpdateStack", "promote_from": "b"}, "the stack itself")
	Contains(t, s.CLI("promote", "a", "b"), "one")
	Equal(t, s.Stack("b").Text("tag"), "v1.0.0")
}
