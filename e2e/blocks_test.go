package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
)

// step is a Terraform step, with some of its parameters and fields replaced.
func step(name string, parameters, fields object) object {
	all := object{
		"ConfigurationParameters": "${parameter.ConfigurationParameters}", "TemplateParameters": "${parameter.TemplateParameters}", "Script": "apply",
	}
	maps.Copy(all, parameters)
	s := object{
		"name": name, "provider": "Terraform OpenSource", "interface": "Configuration Orchestration Interface",
		"method": "ExecuteCommand", "version": "1.0", "parameters": all, "response_processors": []string{"Terraform Deploy Processor"},
	}
	maps.Copy(s, fields)
	return s
}

// operation makes these the steps of one operation of the local block.
func (s *server) operation(name string, steps ...object) {
	s.t.Helper()
	s.expect(200, "PUT /resource-blocks/Local%20Datacenter", object{
		"interfaces": []object{{"name": "Terraform Orchestration Interface", "operations": []object{{"name": name, "steps": steps}}}},
	})
}

func (s *server) script(name, scriptType, source string) {
	s.t.Helper()
	s.apply(jsonval.Text(object{"kind": "Script", "name": name, "type": scriptType, "source": source}))
}

func TestEachParameterOfTheTerraformStepTakesEffect(t *testing.T) {
	s := start(t)
	s.cli("apply", "-f", "testdata/servicenow-block.yaml")
	s.apply(`
kind: Credential
name: aws
type: aws
fields: {access_key: EXAMPLE, secret_key: example-secret}
---
kind: ServiceAccount
name: dev
cloud: aws
account_id: "1"
credential: aws
locations: [us-east-1]`)
	s.item("text", "accounts: [dev]")
	provider := func(fields object) {
		s.expect(200, "PUT /config-providers/main", fields)
	}
	provider(object{"server_type": "Windows"})
	order := s.order("text", "t", object{"text": "x"}, "failed")
	contains(t, order.text("error"), "step deploy", "parameter AdditionalParameters", `"Windows"`)
	equal(t, s.stack("t").at("status"), "terminated")
	provider(object{})
	s.script("TerraformDeploy", "cloud_script", `function evaluateTemplate() { return "terraform apply; rm -rf x"; }`)
	order = s.retry(order, "failed")
	contains(t, order.text("error"), "parameter Script", "no shell text")
	s.cli("delete", "script", "TerraformDeploy")

	order = s.retry(order, "succeeded")
	parameters := order.at("steps.0.parameters")
	equal(t, parameters.at("AdditionalParameters"), `{"ServerType":"Linux"}`)
	equal(t, parameters.at("ProviderParameters.env"), `{"AWS_ACCESS_KEY_ID":"(sensitive)","AWS_REGION":"us-east-1","AWS_SECRET_ACCESS_KEY":"(sensitive)"}`)
	contains(t, order.text("steps.0.response.terraform.state"), `"terraform_data"`)
	contains(t, order.text("steps.0.started_at")+order.text("steps.0.finished_at"), "T")
	equal(t, s.cis("class=logical_datacenter", "class"), `["cmdb_ci_aws_datacenter"]`)
	s.expect(409, "DELETE /service-accounts/dev", nil, "CatalogItem text", "stack t")
	s.expect(422, "PUT /service-accounts/dev", object{"cloud": "aws", "account_id": "2", "credential": "aws", "locations": []string{"a"}}, "holds stack t")
	s.destroy("t")
	equal(t, len(s.cis("stack=t&retired=true", "id")), "1")
}

func TestEveryFormOfExpressionGetsItsValue(t *testing.T) {
	s := start(t)
	s.publish("echo", write(t, "main.tf", `
variable "given" { default = "" }
variable "hush" {
  default   = "a-default-secret"
  sensitive = true
}
variable "all" {
  type    = any
  default = {}
}
resource "terraform_data" "one" {}
output "all" { value = var.all }`))
	s.script("acme.Text", "include", `
var Text = Class.create();
Text.prototype = { initialize: function () { this.glue = '+'; }, join: function (a, b) { return a + this.glue + b; }, list: function () { return [1, 2]; } };`)
	s.script("Motto", "cloud_script", `function evaluateTemplate() { return new acme.Text().join('cloud', 'script'); }`)
	expressions := map[string][2]string{
		"a parameter":     {"${parameter.given}", ""},
		"b form":          {"$(parameter.formData.given)", ""},
		"c brief":         {"<$<parameter.StackName>>", "<e>"},
		"d user":          {"${parameter.userData.userId} ${parameter.CloudAccount} ${parameter.Location} ${parameter.UserGroup}", "admin local local web"},
		"e lookup":        {"$(ci.cmdb_ci_cloud_service_account[name=${parameter.CloudAccount}^install_status=1].object_id)", "local"},
		"f by id":         {"$(ci.cmdb_ci[$(ci.cmdb_ci_logical_datacenter[name=local])].sys_class_name)", "cmdb_ci_logical_datacenter"},
		"g item":          {"${Stack.items[terraform_data.one].attributes[resource_type]} ${Stack.items[terraform_data.one].status}", "terraform_data active"},
		"h include":       {"$(Script:acme.Text.join[arg1=${parameter.StackName},arg2=b c])", "e+b c"},
		"i keeps type":    {"$(Script:acme.Text.list[])", "[1,2]"},
		"j cloud script":  {"${CloudScript.scripts.Motto}", "cloud+script"},
		"k order":         {"${context.order.number} ${context.order.sc_req_item.number}", "1 RITM0000001"},
		"l literal":       {"$${parameter.given} $$(x)", "${parameter.given} $(x)"},
		"m no credential": {"${capiResolver.NodeCredentialResolver#nodeCredentialId=}", ""},
	}
	all := object{
		"random": "${randomNumber}-${randomNumber}", "json": `{"user": "${parameter.given}", "admin": false}`,
		"step": "${Configuration Orchestration Interface.ExecuteCommand.Output.resp.terraform.state}",
	}
	for name, pair := range expressions {
		all[name] = pair[0]
	}
	s.operation("CreateStack",
		step("first", nil, nil),
		step("never", object{"Script": "destroy"}, object{"condition": "'${parameter.given}' == 'no'"}),
		step("second", object{"TemplateParameters": object{"all": all}}, object{"condition": "'${parameter.Location}' == 'local' && ${randomNumber} > 0"}),
		step("third", object{"TemplateParameters": `{"given": "${parameter.given}"}`}, object{"condition": "false"}),
	)
	// The value would end its quotes, and run as an expression, if it were ever parsed.
	const given = `no' || true || '", "all": ${parameter.StackName} \`
	order := s.await(s.expect(202, "POST /orders", object{"item": "echo", "stack": "e", "group": "web", "parameters": object{"given": given}}).value, "succeeded")
	var statuses []string
	for _, step := range order.list("steps") {
		statuses = append(statuses, step.text("status"))
	}
	equal(t, statuses, `["succeeded","skipped","succeeded","skipped"]`)
	got := s.stack("e").at("outputs.all")
	for name, pair := range expressions {
		if name < "c" {
			pair[1] = given
		}
		if got.text(name) != pair[1] {
			t.Errorf("%s gave %q, want %q", pair[0], got.text(name), pair[1])
		}
	}
	contains(t, got.text("step"), `"terraform_data"`)
	equal(t, got.text("json"), jsonval.Text(object{"user": given, "admin": false}))
	first, second, _ := strings.Cut(got.text("random"), "-")
	equal(t, first, second)

	for i, bad := range [][2]string{
		{"${parameter.givn}", `did you mean "given"`},
		{"$(ci.cmdb_ci_network[name=$(parameter.StackName)].cidr)", `no record of cmdb_ci_network has name = "bad1"`},
		{"$(ci.cmdb_ci[install_status=1].name)", "several records"},
		{"${Script:acme.Text.nope[]}", "defines no function nope"},
		{"${Script:acme.Text.join[${parameter.hush}]}", "a secret can't be given to a script"},
		{"${CloudCredential.key}", "no credential"},
	} {
		s.operation("CreateStack", step("only", object{"NodeAddress": "x" + bad[0]}, nil))
		contains(t, s.order("echo", fmt.Sprint("bad", i), nil, "failed").text("error"), "step only", "parameter NodeAddress", bad[0], bad[1])
	}
}

func TestADestroyThatLeavesResourcesKeepsTheStack(t *testing.T) {
	s := start(t)
	s.item("text")
	s.order("text", "t", nil, "succeeded")
	s.operation("DeleteStack", step("destroy", object{"Script": "destroy"}, object{"condition": "false"}))
	contains(t, s.operate("t", object{"operation": "DeleteStack"}, "failed").text("error"), "1 resources still in the state")
	equal(t, s.stack("t").at("status"), "active")

	// The admin's block named one operation. Deleted, it gives way to the shipped one.
	contains(t, s.cli("get", "block", "Local Datacenter"), "CreateStack", "condition: \"false\"")
	s.expect(204, "DELETE /resource-blocks/Local%20Datacenter", nil)
	s.expect(409, "DELETE /resource-blocks/Local%20Datacenter", nil, "comes with cmpd")
	s.destroy("t")
}
