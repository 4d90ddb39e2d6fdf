package defs_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const blockWith = `kind: ResourceBlock
name: B
class: cmdb_ci_aws_datacenter
interfaces:
  - name: I
    operations:
      - name: CreateStack
        steps:
          - name: s
            provider: Terraform OpenSource
            interface: Configuration Orchestration Interface
            method: ExecuteCommand
            version: "1.0"
            condition: "true"
            response_processors: []
            parameters:
              ConfigurationParameters: ${parameter.ConfigurationParameters}
              Script: apply
`

func TestABadDefinitionIsRefusedWithItsFileLineAndCause(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: ConfigProvider, name: main, source: " + InCheckout("e2e/testdata/templates") + "}")
	block := func(old, replacement string) string { return strings.Replace(blockWith, old, replacement, 1) }
	for _, c := range [][]string{
		{"kind: Credentail\nname: x", "defs.yaml:1:", `did you mean "Credential"`},
		{"kind: ServiceAccount\nname: x\ncloud: local\nlocation: [a]", "defs.yaml:4:",
			`unknown field "location"; did you mean "locations"`},
		{"kind: ServiceAccount\nname: x\ncloud: aws\naccount_id: 1\nlocations: [a]\ncredential: nope", "defs.yaml:6:",
			`no Credential "nope"`},
		{"kind: ServiceAccount\nname: x\ncloud: local\nlocations: a", "defs.yaml:4:", "must be a list"},
		{"kind: ServiceAccount\nname: x\ncloud: local\nenv:\n  TF_LOG: trace", "defs.yaml:5:", "TF_LOG can't be set"},
		{"kind: Credential\nname: x\ntype: aws\nfields:\n  access_key: a\n  secretkey: b", "defs.yaml:6:",
			`did you mean "secret_key"`},
		{"kind: Credential\nname: x\ntype: t\nfields:\n  a: {env: NOT_SET}", "defs.yaml:5:", "NOT_SET is not set"},
		{"kind: Credential\nname: x\ntype: t\nfields:\n  a: {set: true}", "defs.yaml:5:", "there is none"},
		{"kind: CredentialMapping\nname: x\nblock: AWS Datacentre\nenv: {A: secret}", "defs.yaml:3:",
			`did you mean "AWS Datacenter"`, "defs.yaml:4:"},
		{"kind: ConfigProvider\nname: x\nsource: ./nowhere", "defs.yaml:3:", "is not a folder"},
		{"kind: CatalogItem\nname: x\nconfig_provider: main\ntemplate: repo", "defs.yaml:4:", "no Terraform files",
			"repo/stacks/app"},
		{"kind: CatalogItem\nname: x\nconfig_provider: main\ntemplate: repo/stacks/broken", "defs.yaml:4:",
			"broken/main.tf:1"},
		{"kind: Script\nname: x\ntype: response_processor\nsource: |\n  function processResponse() {\n    var = 1;\n  }", "defs.yaml:6:", "SyntaxError"},
		{"kind: Script\nname: x\ntype: cloud_script\nsource: var a", "defs.yaml:4:", "evaluateTemplate"},
		{"kind: Script\nname: x\nkind: Script", "defs.yaml:3:", "is a --- missing"},
		{"kind: Script\n\tname: x", "defs.yaml:2:", "indent with spaces"},
		{"kind: Script\nname: a/b", "defs.yaml:2:", "no slash"},
		{block("ExecuteCommand", "ExecuteComand"), "defs.yaml:12:",
			`unknown CAPI method "ExecuteComand"; did you mean "ExecuteCommand"`},
		{block(`"1.0"`, `"2.5"`), "defs.yaml:13:", "unknown CAPI version"},
		{block(`"true"`, `"'${parameter.Location}' == "`), "defs.yaml:14:", "SyntaxError"},
		{block("[]", "[TerraformDeploy]"), "defs.yaml:15:", "of type cloud_script"},
		{block("Script: apply", "Script: ${parameter.X"), "defs.yaml:18:", "not closed"},
		{block("Script: apply", "Script: ${CloudScript.scripts.Nope}"), "defs.yaml:18:", `no Script "Nope"`},
		{block("Script: apply", "Script: $(ci.cmdb_ci_netwrk[name=a])"), "defs.yaml:18:",
			`did you mean "cmdb_ci_network"`},
		{block("Script: apply", "Script: $(ci.cmdb_ci[name!=a])"), "defs.yaml:18:", "no other operator"},
		{block("Script: apply", "Script: $(Nope.Nope.Output.resp.x)"), "defs.yaml:18:",
			"no CAPI method is named Nope.Nope"},
		{block("${parameter.ConfigurationParameters}", `'{"a": ${parameter.a},}'`), "defs.yaml:17:",
			"must be a JSON object"},
		{"kind: Script\nname: TerraformDeploy\ntype: include\nsource: var TerraformDeploy", "defs.yaml:3:",
			"use another name"},
		{"kind: Script\nname: Empty\ntype: include\nsource: var Other", "defs.yaml:4:", "must define Empty"},
		{"kind: Credential\nname: x\ntype: t\nfields: {a: b, key:typed-canary}", "defs.yaml:4:", "is a space missing"},
		{"kind: Credential\nname: x\ntype: t\nfields:\n  key: *typed-canary", "defs.yaml:5:", "starts with *"},
		{block("Script: apply", "Scripd: apply"), "defs.yaml:18:", `did you mean "Script"`},
	} {
		s.Refused(c[0], c[1:]...)
	}
	dir := Write(t, "good.yaml", "kind: ServiceAccount\nname: good\ncloud: local",
		"script.yaml", "kind: Script\nname: X\ntype: include\nsource: {file: x.js}", "x.js", "var X = 1;\n\n}")
	Contains(t, s.CLIFails("apply", "-f", dir), "x.js:3:", "nothing was stored")
	s.Expect(404, "GET /service-accounts/good", nil)
	s.Expect(422, "PUT /scripts/%ff", Object{}, "a name is required")
	s.Expect(405, "PUT /stacks/x", nil, "takes GET")
	s.Hidden("typed-canary")
}

func TestDefinitionsAreVersioned(t *testing.T) {
	s := Start(t)
	const path = "/service-accounts/caf%C3%A9%20%25%3F"
	account := Object{"cloud": "local", "description": "one"}
	Equal(t, s.Expect(201, "PUT "+path, account).Header.Get("ETag"), `"1"`)
	Equal(t, s.Expect(200, "PUT "+path, s.Get(path).Any).Header.Get("ETag"), `"1"`)
	account["description"] = "two"
	Equal(t, s.Send("PUT "+path, account, "If-Match", `"1"`).Header.Get("ETag"), `"2"`)
	Equal(t, s.Send("PUT "+path, account, "If-Match", `"1"`).Status, "412")
	Equal(t, s.Send("PUT "+path, account, "If-Match", `"9", "2"`).Status, "200")
	Equal(t, s.Send("PUT /service-accounts/new", account, "If-Match", "*").Status, "412")
	Equal(t, s.Send("DELETE "+path, nil, "If-Match", `"1"`).Status, "412")
	Equal(t, s.Get(path+"/versions").At("items.1.definition.description"), "one")
	Equal(t, s.Get(path).At("name"), "café %?")
	s.Expect(422, "PUT "+path, Object{"name": "other"}, "the route says")
	s.Expect(422, "PUT /credentials/c", Object{"type": "t", "fields": Object{"a": Object{"env": "HOME"}}},
		`"location":"fields.a"`, "read by cmpd apply only")
	s.Expect(422, "PUT /config-providers/c", Object{"source": "/etc"}, "the server reads no folders")

	page := s.Get("/service-accounts?limit=1")
	Equal(t, s.Get("/service-accounts?limit=1&cursor="+page.Text("next")).At("items.0.name"), "local")
	s.Expect(422, "GET /service-accounts?limit=1001", nil, "limit")
	s.Expect(422, "GET /service-accounts?cursor=%21", nil, "cursor")
}

func TestABatchIsStoredInAnyOrderAndEachKindReadsBack(t *testing.T) {
	s := Start(t)
	// Each refers to one that comes after it.
	s.Apply("kind: CatalogItem\nname: i\nconfig_provider: p\ntemplate: ./\n---\nkind: ConfigProvider\nname: p\nsource: " + Write(t, "main.tf", "# empty"))
	s.Expect(409, "DELETE /config-providers/p", nil, "CatalogItem i")
	Contains(t, s.CLI("apply", "--dry-run", "-f",
		Write(t, "i.yml", "kind: CatalogItem\nname: i\ntitle: New\nconfig_provider: p\ntemplate: .")),
		"CatalogItem i would be updated", "+title: New")

	// This also holds the shipped definitions to the checks of any other.
	for _, kind := range s.Get("/kinds").List("items") {
		for _, format := range []string{"yaml", "json"} {
			if len(s.Get("/"+kind.Text("plural")).List("items")) == 0 {
				continue
			}
			if out := s.Apply(s.CLI("get", kind.Text("name"), "-o", format)); strings.Contains(out, "updated") ||
				!strings.Contains(out, "unchanged") {
				t.Errorf("%s as %s did not read back unchanged:\n%s", kind.Text("name"), format, out)
			}
		}
	}
	Contains(t, s.CLI("get", "blocks"), "AWS Datacenter", "Azure Datacenter", "Google Datacenter", "VMware Datacenter",
		"IBM Datacenter", "Local Datacenter")
}
