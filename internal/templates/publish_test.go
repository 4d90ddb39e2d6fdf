package templates_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

const oneQueue = "Resources: {Queue: {Type: AWS::SQS::Queue}}\n"

func nesting(path string) string {
	return "Resources:\n  Part:\n    Type: AWS::CloudFormation::Stack\n    Properties: {TemplateURL: " + path + "}"
}

func TestABrokenTemplateDoesNotReplaceOneThatWorks(t *testing.T) {
	s := Start(t)
	dir := Write(t, "t/app.yaml", oneQueue, "t/bad.yaml", "Resources:\n  A: {Type: A::B}\n  B: 1")
	s.CLI("publish", dir+"/t/app.yaml")
	version := templatesOf(s, "app")["app.yaml"].Text("version")
	for text, want := range map[string]string{
		nesting("gone.yaml"):    "app.yaml:4: TemplateURL names gone.yaml, which is not in the source",
		nesting("../gone.yaml"): "t/app.yaml:4: TemplateURL names gone.yaml, which is not in the source",
		nesting("bad.yaml"):     "bad.yaml:3: the resource B needs a Type",
		oneQueue + "A: b: c":    "app.yaml:2: mapping values are not allowed",
		"Resources: {F: {Type: AWS::Lambda::Function, Properties: {Code: src}}}": "app.yaml:1: Code names src",
	} {
		Rewrite(t, dir, "t/app.yaml", text)
		Contains(t, s.CLIFails("publish", dir+"/t/app.yaml"), want)
		Equal(t, templatesOf(s, "app")["app.yaml"].Text("version"), version)
	}
}

func TestATemplateThatHasLostAFileCantBeOrdered(t *testing.T) {
	s := Start(t)
	r := NewRepo(t, t.TempDir(), "r", "app.yaml", oneQueue)
	s.CLI("publish", r.URL(), "--template", "app.yaml")
	r.Commit("app.yaml", nesting("gone.yaml"))
	const mistake = "app.yaml:4: TemplateURL names gone.yaml"
	Contains(t, s.CLI("discover", "app"), "stays on its last good version", mistake)
	broken := templatesOf(s, "app")["app.yaml"].Text("version")
	s.Expect(422, "POST /orders", Object{"item": "app", "stack": "a", "template_version": broken}, mistake)
}

func TestAPathMayLeadBackIntoItsOwnFolder(t *testing.T) {
	s := Start(t)
	dir := Write(t, "t/up.yaml", nesting("../t/net.yaml"), "t/net.yaml", oneQueue, "other.txt", "")
	Contains(t, s.CLI("publish", dir+"/t/up.yaml"), "Uploading t/net.yaml, t/up.yaml from", "CatalogItem up created")
	Equal(t, templatesOf(s, "up")["t/up.yaml"].Text("error"), "")
}

func TestAFolderStandsForItsOnlyTemplate(t *testing.T) {
	s := Start(t)
	dir := Write(t, "one/template.yaml", oneQueue, "one/values.json", "{}", "two/a.yaml", oneQueue,
		"two/b.yaml", oneQueue, "module/main.tf", `variable "a" {}`, "module/stack.yaml", oneQueue)
	Contains(t, s.CLI("publish", dir+"/one"), "CatalogItem one created")
	Equal(t, s.Get("/catalog-items/one").Text("template"), "template.yaml")
	Contains(t, s.CLIFails("publish", dir+"/two"), "--template:", "the templates found are: a.yaml, b.yaml")
	s.CLI("publish", dir+"/module")
	Equal(t, s.Get("/catalog-items/module").Text("template"), ".")
}
