package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestEachParameterOfTheTerraformStepTakesEffect(t *testing.T) {
	s := StartProcess(t)
	s.CLI("apply", "-f", "testdata/servicenow-block.yaml")
	s.Apply(`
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
	s.Item("text", "accounts: [dev]")
	provider := func(fields Object) {
		s.Expect(200, "PUT /config-providers/main", fields)
	}
	provider(Object{"server_type": "Windows"})
	order := s.Order("text", "t", Object{"text": "x"}, "failed")
	Contains(t, order.Text("error"), "step deploy", "parameter AdditionalParameters", `"Windows"`)
	Equal(t, s.Stack("t").At("status"), "terminated")
	provider(Object{})
	s.Script("TerraformDeploy", "cloud_script", `function evaluateTemplate() { return "terraform apply; rm -rf x"; }`)
	order = s.Retry(order, "failed")
	Contains(t, order.Text("error"), "parameter Script", "no shell text")
	s.CLI("delete", "script", "TerraformDeploy")

	order = s.Retry(order, "succeeded")
	parameters := order.At("steps.0.parameters")
	Equal(t, parameters.At("AdditionalParameters"), `{"ServerType":"Linux"}`)
	Equal(t, parameters.At("ProviderParameters.env"), `{"AWS_ACCESS_KEY_ID":"(sensitive)","AWS_REGION":"us-east-1","AWS_SECRET_ACCESS_KEY":"(sensitive)"}`)
	Contains(t, order.Text("steps.0.response.terraform.state"), `"terraform_data"`)
	Contains(t, order.Text("steps.0.started_at")+order.Text("steps.0.finished_at"), "T")
	Equal(t, s.CIs("class=logical_datacenter", "class"), `["cmdb_ci_aws_datacenter"]`)
	s.Expect(409, "DELETE /service-accounts/dev", nil, "CatalogItem text", "stack t")
	s.Expect(422, "PUT /service-accounts/dev", Object{"cloud": "aws", "account_id": "2", "credential": "aws", "locations": []string{"a"}}, "holds stack t")
	s.Destroy("t")
	Equal(t, len(s.CIs("stack=t&retired=true", "id")), "1")
}

func TestEveryFormOfExpressionGetsItsValue(t *testing.T) {
	s := StartProcess(t)
	s.Publish("echo", Write(t, "main.tf", `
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
	s.Script("acme.Text", "include", `
var Text = Class.create();
Text.prototype = { initialize: function () { this.glue = '+'; }, join: function (a, b) { return a + this.glue + b; }, list: function () { return [1, 2]; } };`)
	s.Script("Motto", "cloud_script", `function evaluateTemplate() { return new acme.Text().join('cloud', 'script'); }`)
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
	all := Object{
		"random": "${randomNumber}-${randomNumber}", "json": `{"user": "${parameter.given}", "admin": false}`,
		"step": "${Configuration Orchestration Interface.ExecuteCommand.Output.resp.terraform.state}",
	}
	for name, pair := range expressions {
		all[name] = pair[0]
	}
	s.Operation("CreateStack",
		Step("first", nil, nil),
		Step("never", Object{"Script": "destroy"}, Object{"condition": "'${parameter.given}' == 'no'"}),
		Step("second", Object{"TemplateParameters": Object{"all": all}}, Object{"condition": "'${parameter.Location}' == 'local' && ${randomNumber} > 0"}),
		Step("third", Object{"TemplateParameters": `{"given": "${parameter.given}"}`}, Object{"condition": "false"}),
	)
	// The value would end its quotes, and run as an expression, if it were ever parsed.
	const given = `no' || true || '", "all": ${parameter.StackName} \`
	order := s.Await(s.Expect(202, "POST /orders", Object{"item": "echo", "stack": "e", "group": "web", "parameters": Object{"given": given}}).Value, "succeeded")
	var statuses []string
	for _, step := range order.List("steps") {
		statuses = append(statuses, step.Text("status"))
	}
	Equal(t, statuses, `["succeeded","skipped","succeeded","skipped"]`)
	got := s.Stack("e").At("outputs.all")
	for name, pair := range expressions {
		if name < "c" {
			pair[1] = given
		}
		if got.Text(name) != pair[1] {
			t.Errorf("%s gave %q, want %q", pair[0], got.Text(name), pair[1])
		}
	}
	Contains(t, got.Text("step"), `"terraform_data"`)
	Equal(t, got.Text("json"), jsonval.Text(Object{"user": given, "admin": false}))
	first, second, _ := strings.Cut(got.Text("random"), "-")
	Equal(t, first, second)

	for i, bad := range [][2]string{
		{"${parameter.givn}", `did you mean "given"`},
		{"$(ci.cmdb_ci_network[name=$(parameter.StackName)].cidr)", `no record of cmdb_ci_network has name = "bad1"`},
		{"$(ci.cmdb_ci[install_status=1].name)", "several records"},
		{"${Script:acme.Text.nope[]}", "defines no function nope"},
		{"${Script:acme.Text.join[${parameter.hush}]}", "a secret can't be given to a script"},
		{"${CloudCredential.key}", "no credential"},
	} {
		s.Operation("CreateStack", Step("only", Object{"NodeAddress": "x" + bad[0]}, nil))
		Contains(t, s.Order("echo", fmt.Sprint("bad", i), nil, "failed").Text("error"), "step only", "parameter NodeAddress", bad[0], bad[1])
	}
}

func TestADestroyThatLeavesResourcesKeepsTheStack(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	s.Order("text", "t", nil, "succeeded")
	s.Operation("DeleteStack", Step("destroy", Object{"Script": "destroy"}, Object{"condition": "false"}))
	Contains(t, s.Operate("t", Object{"operation": "DeleteStack"}, "failed").Text("error"), "1 resources still in the state")
	Equal(t, s.Stack("t").At("status"), "active")

	// The admin's block named one operation. Deleted, it gives way to the shipped one.
	Contains(t, s.CLI("get", "block", "Local Datacenter"), "CreateStack", "condition: \"false\"")
	s.Expect(204, "DELETE /resource-blocks/Local%20Datacenter", nil)
	s.Expect(409, "DELETE /resource-blocks/Local%20Datacenter", nil, "comes with cmpd")
	s.Destroy("t")
}
