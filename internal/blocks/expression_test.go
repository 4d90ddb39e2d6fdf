package blocks_test

import (
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// startWithEcho gives a server with the item echo, whose output is its variable all, and with two scripts.
func startWithEcho(t *testing.T) *Server {
	s := Start(t)
	s.Publish("echo", FakeTemplate(t, `
variables:
  - {name: given, type: string, default: ""}
  - {name: hush, type: string, default: a-default-secret, sensitive: true}
  - {name: all, default: {}}
---
resources: [{name: one}]
outputs: {all: {{json .all}}}`))
	s.Script("acme.Text", "include", `
var Text = Class.create();
Text.prototype = { initialize: function () { this.glue = '+'; }, join: function (a, b) { return a + this.glue + b; }, list: function () { return [1, 2]; } };`)
	s.Script("Motto", "cloud_script", `function evaluateTemplate() { return new acme.Text().join('cloud', 'script'); }`)
	return s
}

func TestEveryFormOfExpressionGetsItsValue(t *testing.T) {
	s := startWithEcho(t)
	expressions := map[string][2]string{
		"a parameter": {"${parameter.given}", ""},
		"b form":      {"$(parameter.formData.given)", ""},
		"c brief":     {"<$<parameter.StackName>>", "<e>"},
		"d user":      {"${parameter.userData.userId} ${parameter.CloudAccount} ${parameter.Location} ${parameter.UserGroup}", "admin local local web"},
		"e lookup":    {"$(ci.cmdb_ci_cloud_service_account[name=${parameter.CloudAccount}^install_status=1].object_id)", "local"},
		"f by id": {"$(ci.cmdb_ci[$(ci.cmdb_ci_logical_datacenter[name=local])].sys_class_name)",
			"cmdb_ci_logical_datacenter"},
		"g item": {"${Stack.items[thing.one].attributes[resource_type]} ${Stack.items[thing.one].status}",
			"thing active"},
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
		Step("second", Object{"TemplateParameters": Object{"all": all}},
			Object{"condition": "'${parameter.Location}' == 'local' && ${randomNumber} > 0"}),
		Step("third", Object{"TemplateParameters": `{"given": "${parameter.given}"}`}, Object{"condition": "false"}),
	)
	// The value would end its quotes, and run as an expression, if it were ever parsed.
	const given = `no' || true || '", "all": ${parameter.StackName} \`
	order := s.Await(s.Expect(202, "POST /orders",
		Object{"item": "echo", "stack": "e", "group": "web", "parameters": Object{"given": given}}).Value, "succeeded")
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
	Contains(t, got.Text("step"), `"thing"`)
	Equal(t, got.Text("json"), jsonval.Text(Object{"user": given, "admin": false}))
	first, second, _ := strings.Cut(got.Text("random"), "-")
	Equal(t, first, second)
}

func TestABadExpressionFailsItsStepWithTheCause(t *testing.T) {
	s := startWithEcho(t)
	for i, bad := range [][2]string{
		{"${parameter.givn}", `did you mean "given"`},
		{"$(ci.cmdb_ci_network[name=$(parameter.StackName)].cidr)", `no record of cmdb_ci_network has name = "bad1"`},
		{"$(ci.cmdb_ci[install_status=1].name)", "several records"},
		{"${Script:acme.Text.nope[]}", "defines no function nope"},
		{"${Script:acme.Text.join[${parameter.hush}]}", "a secret can't be given to a script"},
		{"${CloudCredential.key}", "no credential"},
	} {
		s.Operation("CreateStack", Step("only", Object{"NodeAddress": "x" + bad[0]}, nil))
		Contains(t, s.Order("echo", fmt.Sprint("bad", i), nil, "failed").Text("error"), "step only",
			"parameter NodeAddress", bad[0], bad[1])
	}
}
