package deploy_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestEachParameterOfTheTerraformStepTakesEffect(t *testing.T) {
	s := Start(t)
	s.CLI("apply", "-f", InCheckout("e2e/testdata/servicenow-block.yaml"))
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
	Equal(t, parameters.At("ProviderParameters.env"),
		`{"AWS_ACCESS_KEY_ID":"(sensitive)","AWS_REGION":"us-east-1","AWS_SECRET_ACCESS_KEY":"(sensitive)"}`)
	Contains(t, order.Text("steps.0.response.terraform.state"), `"thing"`)
	Contains(t, order.Text("steps.0.started_at")+order.Text("steps.0.finished_at"), "T")
	Equal(t, s.CIs("class=logical_datacenter", "class"), `["cmdb_ci_aws_datacenter"]`)
	s.Expect(409, "DELETE /service-accounts/dev", nil, "CatalogItem text", "stack t")
	s.Expect(422, "PUT /service-accounts/dev",
		Object{"cloud": "aws", "account_id": "2", "credential": "aws", "locations": []string{"a"}}, "holds stack t")
	s.Destroy("t")
	Equal(t, len(s.CIs("stack=t&retired=true", "id")), "1")
}
