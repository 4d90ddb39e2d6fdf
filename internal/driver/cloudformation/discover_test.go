package cloudformation

import (
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
)

func nesting(path string) string {
	return "Resources:\n  Part:\n    Type: AWS::CloudFormation::Stack\n    Properties:\n      TemplateURL: " + path
}

func discover(files ...string) map[string]driver.Found {
	all := map[string]driver.Found{}
	for _, found := range fast.Discover(tree(files...)) {
		all[found.Path] = found
	}
	return all
}

func TestDiscovery(t *testing.T) {
	all := discover(
		"app/main.yaml", parent, "app/parts/net.yaml", network, "app/README.md", "# App", "package.json",
		`{"name": "x"}`,
		".aws-sam/build.yaml", queues, "remote.yaml", nesting("https://example.com/a.yaml"),
		"lost.yaml", nesting("gone.yaml"), "out.yaml", nesting("../up.yaml"), "circle.yaml", nesting("circle.yaml"),
		"folder.yaml", nesting("app"), "outer.yaml", nesting("bad.yaml"), "bad.yaml",
		"Resources:\n  A: {Type: A::B}\n  B: 1",
	)
	var lines []string
	for _, path := range sortedKeys(all) {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(path, " ", all[path].IsRoot, " ", all[path].Error)))
	}
	equal(t, strings.Join(lines, "\n"), `.aws-sam/build.yaml false
app/main.yaml true
app/parts/net.yaml false
bad.yaml true bad.yaml:3: the resource B needs a Type, such as AWS::SQS::Queue
circle.yaml true circle.yaml:5: TemplateURL names circle.yaml, which nests this template in turn
folder.yaml true folder.yaml:5: TemplateURL names app, which is a folder, and must be a file
lost.yaml true lost.yaml:5: TemplateURL names gone.yaml, which is not in the source
out.yaml true out.yaml:5: TemplateURL names ../up.yaml, which is outside the source
outer.yaml true bad.yaml:3: the resource B needs a Type, such as AWS::SQS::Queue
remote.yaml true`)
	main := all["app/main.yaml"]
	schema := must(fast.Describe(Engine, main.RunsAt, main.Config))
	equal(t, []any{string(main.Readme), schema.Variable("Token").Sensitive, schema.UsesProvider("aws")},
		`["# App",true,true]`)
}

func TestAVersionCoversOnlyWhatTheTemplateReaches(t *testing.T) {
	version := func(net, other string) string {
		return discover("main.yaml", parent, "parts/net.yaml", net, "other.yaml", other)["main.yaml"].Version
	}
	first := version(network, queues)
	equal(t, []bool{version(network, "") == first, version(network+"# more", queues) == first}, "[true,false]")
}

func TestSettingsOfOtherEnginesAreRefused(t *testing.T) {
	var problems fault.Problems
	fast.CheckSettings(&problems, driver.Settings{Engine: Engine})
	equal(t, len(problems), "0")
	fast.CheckSettings(&problems,
		driver.Settings{EngineVersion: "1", Workspace: "a", ProviderVersions: map[string]string{"aws": "6"}})
	equal(t, len(problems), "3")
}

func TestGatherTakesOnlyWhatTheTemplateReaches(t *testing.T) {
	dir := t.TempDir()
	err := tree(
		"team/app/main.yaml", nesting("../common/code.yaml"), "team/app/README.md", "", "team/app/keys.env", "",
		"team/common/code.yaml", "Resources: {F: {Type: AWS::Lambda::Function, Properties: {Code: src}}}",
		"team/common/src/a.py", "", "team/common/other.yaml", queues, "plain.yaml", "a: 1",
	).Extract(dir, nil)
	equal(t, err, "")
	source, top, err := Gather(dir + "/team/app/main.yaml")
	equal(t, []any{err, top == dir+"/team", source.Paths()},
		`[null,true,["app/README.md","app/main.yaml","common/code.yaml","common/src/a.py"]]`)
	_, _, err = Gather(dir + "/plain.yaml")
	contains(t, err, "plain.yaml is no CloudFormation template")
}
