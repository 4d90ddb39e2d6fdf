package terraform

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
)

func foundAt(t *testing.T, dir string, files map[string]string) driver.Found {
	t.Helper()
	folder := fstest.MapFS{}
	for name, text := range files {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	tree, err := filetree.FromFS(folder)
	succeed(t, err)
	all := Driver{}.Discover(tree)
	return all[slices.IndexFunc(all, func(found driver.Found) bool { return found.Path == dir })]
}

func TestAVersionCoversWhatAModuleMayReadAndNoMore(t *testing.T) {
	others := strings.Fields(`CODEOWNERS .github/workflows/ci.yml docs/a.png envs/a/CODEOWNERS envs/a/user.sh
		envs/b/main.tf envs/b/terraform.tfvars envs/b/data.json lib/main.tf lib/x.tpl shared/a.txt shared/b.txt`)
	const own, all = "envs/a/user.sh", "docs/a.png envs/a/user.sh envs/b/data.json lib/x.tpl shared/a.txt shared/b.txt"
	for _, c := range []struct{ main, script, covered string }{
		{`# see ../../docs` + "\nvariable \"v\" { description = \"../b\" }", "", own},
		{`locals { all = concat([[]]...) }`, "", own},
		{`locals { a = file("../../shared/a.txt") }`, "", own + " shared/a.txt"},
		{`locals { a = file("${path.module}/../../shared/${var.x}.txt") }`, "", own + " shared/a.txt shared/b.txt"},
		{`locals { a = file(format("%s/../../shared/a.txt", local.top)) }`, "", all},
		{`locals { a = file("../../Shared Files/a.txt") }`, "", all},
		{`locals { a = var.all[*].id }`, "", own},
		{`locals { a = file("../b/${var.x}.tfvars") }`, "", own + " envs/b/terraform.tfvars envs/b/data.json"},
		{`locals { a = fileset("../../lib", "**") }`, "", "envs/a/CODEOWNERS " + own + " lib/main.tf lib/x.tpl"},
		{`locals { a = file("..\\..\\shared\\b.txt") }`, "", own + " shared/b.txt"},
		{`locals { a = "${dirname(abspath(path.module))}/b/data.json" }`, "", own + " envs/b/data.json"},
		{`locals { a = file("../b/terraform.tfvars") }`, "", own + " envs/b/terraform.tfvars"},
		{`locals { a = file("CODEOWNERS") }`, "", "envs/a/CODEOWNERS " + own},
		{`module "m" { source = "../../lib" }`, "", own + " lib/main.tf lib/x.tpl"},
		{`module "m" { source = "..\\..\\lib" }`, "", own + " lib/main.tf lib/x.tpl"},
		{``, ". ../../shared/a.txt", all},
		{``, "cd $(git rev-parse --show-toplevel)", all},
	} {
		files := map[string]string{"envs/a/main.tf": c.main}
		for _, name := range others {
			files[name] = ""
		}
		files["envs/a/user.sh"] = c.script
		first := foundAt(t, "envs/a", files)
		covered := slices.DeleteFunc(slices.Clone(others), func(name string) bool {
			changed := maps.Clone(files)
			changed[name] += "\n# changed"
			return foundAt(t, "envs/a", changed).Version == first.Version
		})
		if got := strings.Join(covered, " "); got != c.covered || first.Error != "" {
			t.Errorf("%s%s covers %s, want %s %s", c.main, c.script, got, c.covered, first.Error)
		}
	}
}

func TestAModuleAtTheTopDoesNotCoverAnothersValues(t *testing.T) {
	first := foundAt(t, ".", map[string]string{"main.tf": "", "other/main.tf": ""})
	second := foundAt(t, ".", map[string]string{"main.tf": "", "other/main.tf": "", "other/terraform.tfvars": "", "CODEOWNERS": ""})
	if first.Version != second.Version {
		t.Error("it has a new version")
	}
}

func TestAModulesAddressNamesItsRepositoryAndRef(t *testing.T) {
	for address, want := range map[string]string{
		"git::https://example.com/a.git//modules/x?ref=feature%2Fy&depth=1": "https://example.com/a.git feature/y",
		"git::ssh://git@example.com/a.git":                                  "ssh://git@example.com/a.git ",
		"git::git@example.com:a.git//x?ref=v1":                              "git@example.com:a.git v1",
		"git::file:///srv/a//x":                                             "file:///srv/a ",
	} {
		if source := gitSource(address); source.URL+" "+source.Ref != want {
			t.Errorf("%s gave %+v", address, source)
		}
	}
}
