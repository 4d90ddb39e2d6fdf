package servertest

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
)

// Apply stores definitions with the CLI, and gives what that says.
func (s *Server) Apply(yaml string) string {
	s.T.Helper()
	return s.CLI("apply", "-f", Write(s.T, "defs.yaml", yaml))
}

// Refused applies definitions that must be refused, with each of the parts in the message.
func (s *Server) Refused(yaml string, parts ...string) {
	s.T.Helper()
	Contains(s.T, s.CLIFails("apply", "-f", Write(s.T, "defs.yaml", yaml)), parts...)
}

// Item makes a catalog item of a template in testdata/templates, named after its last folder.
func (s *Server) Item(template string, more ...string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf("kind: CatalogItem\nname: %s\nconfig_provider: main\ntemplate: %s\n%s", filepath.Base(template),
		template, strings.Join(more, "\n")))
}

// Publish makes a config provider and an item, both of that name, of a folder whose top is the template.
func (s *Server) Publish(name, dir string, more ...string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf("kind: ConfigProvider\nname: %s\nsource: %s\n---\n"+
		"kind: CatalogItem\nname: %[1]s\nconfig_provider: %[1]s\ntemplate: .\n%[3]s",
		name, dir, strings.Join(more, "\n")))
}

// Step is a Terraform step, with some of its parameters and fields replaced.
func Step(name string, parameters, fields Object) Object {
	all := Object{
		"ConfigurationParameters": "${parameter.ConfigurationParameters}",
		"TemplateParameters":      "${parameter.TemplateParameters}", "Script": "apply",
	}
	maps.Copy(all, parameters)
	s := Object{
		"name": name, "provider": "Terraform OpenSource", "interface": "Configuration Orchestration Interface",
		"method": "ExecuteCommand", "version": "1.0", "parameters": all,
		"response_processors": []string{"Terraform Deploy Processor"},
	}
	maps.Copy(s, fields)
	return s
}

// Operation makes these the steps of one operation of the local block.
func (s *Server) Operation(name string, steps ...Object) {
	s.T.Helper()
	s.Expect(200, "PUT /resource-blocks/Local%20Datacenter", Object{
		"interfaces": []Object{{"name": "Terraform Orchestration Interface",
			"operations": []Object{{"name": name, "steps": steps}}}},
	})
}

// Script stores a script.
func (s *Server) Script(name, scriptType, source string) {
	s.T.Helper()
	s.Apply(jsonval.Text(Object{"kind": "Script", "name": name, "type": scriptType, "source": source}))
}

// Processor gives the source of a response processor with this body.
func Processor(body string) string {
	return "function processResponse(response, account, ldc, correlationId, step, requestor, stackId) {\n" + body +
		"\n}"
}

// Form gives an item's form.
func (s *Server) Form(item string) Value { return s.Get("/catalog-items/" + item + "/form") }

// FormFields names the fields of an item's form, sorted.
func (s *Server) FormFields(item string) []string {
	s.T.Helper()
	return slices.Sorted(maps.Keys(s.Get("/catalog-items/" + item + "/form").At("properties").Any.(Object)))
}

// Check gives what a dry run of an order finds wrong, as "location: message".
func (s *Server) Check(request Object) []string {
	s.T.Helper()
	request["stack"] = "checked"
	reply := s.Send("POST /orders?dry_run=true", request)
	problems := []string{}
	for _, problem := range reply.List("errors") {
		problems = append(problems, problem.Text("location")+": "+problem.Text("message"))
	}
	if (reply.Status == 200) != (len(problems) == 0) {
		s.T.Fatalf("the check gave %d: %s", reply.Status, reply.Body)
	}
	return problems
}

// UseRotatingKey gives the account a credential that fills the variable key.
func (s *Server) UseRotatingKey() (rotate func(key string)) {
	rotate = func(key string) {
		s.Apply(`{kind: Credential, name: key, type: vendor, fields: {secret: ` + key + `}}
---
{kind: CredentialMapping, name: vendor, provider: [terraform, fake], block: Local Datacenter,
  variables: {key: credential.secret}}
---
{kind: ServiceAccount, name: local, cloud: vendor, account_id: "1", credential: key, locations: [here]}`)
	}
	rotate("canary-key-one")
	return rotate
}
