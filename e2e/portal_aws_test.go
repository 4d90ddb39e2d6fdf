package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const (
	deployProcessor = `function processResponse(response, cloudServiceAccountId, ldc, correlationId, step, requestorContext, stackId) {
  var state = global.JSON.parse(global.JSON.parse(response).terraform.state);
  gs.info("deployed in {0} of {1}", ldc, cloudServiceAccountId);
  return global.JSON.stringify(new sn_cmp_terraform.TerraformResponseProcessor()
    .processResponse(state, cloudServiceAccountId, ldc, correlationId, step, requestorContext, stackId));
}`
	destroyProcessor = `function processResponse(response, cloudServiceAccountId, ldc, correlationId, step, requestorContext, stackId) {
  var states = global.JSON.parse(response).terraform;
  gs.info("retired: " + new sn_cmp_terraform.DeprovisionTerraformResponseProcessor()
    .updateStackItemTermination(stackId, states["state.before"], states["state.after"]));
  return global.JSON.stringify([{}]);
}`
	ourMapping = `kind: CredentialMapping
name: our-aws
provider: aws
block: Our AWS
arguments: {access_key: credential.access_key, secret_key: credential.secret_key, region: location}`
	vpcTemplate = `
variable "accesskey" {}
variable "secretkey" {}
variable "region" {}
variable "cidr" {}
provider "aws" {
  access_key = var.accesskey
  secret_key = var.secretkey
  region     = var.region
}
resource "aws_vpc" "main" { cidr_block = var.cidr }`
)

// addTerraformOperation gives the open block an operation whose step has the seven parameters as ServiceNow documents
// them.
func (b *tab) addTerraformOperation(name, cloudScript, processor string) {
	b.t.Helper()
	b.click("Add operation")
	b.fill("Operation name", name)
	b.click("Add step")
	b.fill("Step name", cloudScript)
	b.fill("Method", "ExecuteCommand 1.0")
	const provider = "${parameter.WorkloadConfigProvider}"
	for parameter, value := range map[string]string{
		"AdditionalParameters":    `{"ServerType":"$(Script:sn_cmp_terraform.TerraformCommandUtils.getConfigProviderServerTypeByName[arg=` + provider + `])"}`,
		"ConfigMgmtProviderInfo":  "$(capiResolver.NodeCredentialResolver#nodeCredentialId=$(ci.sn_cmp_wl_cfg_mgmt_provider[name=" + provider + "].credential))",
		"ConfigurationParameters": "${parameter.ConfigurationParameters}",
		"NodeAddress":             "$(ci.cmdb_ci_workload_config_provider[name=" + provider + "].url)",
		"ProviderParameters":      "${parameter.ProviderParameters}",
		"Script":                  "${CloudScript.scripts." + cloudScript + "}",
		"TemplateParameters":      "${parameter.TemplateParameters}",
	} {
		b.fill(parameter, value)
	}
	b.click("Add processor")
	b.fill("Processor 1", processor)
}

// Nothing of the shipped AWS block, mapping or processors is used, and REST only checks the outcome.
func TestPeerBrowserAddsAWSAndOrdersOnIt(t *testing.T) {
	s := startForAWS(t)
	aws := startMoto(t)
	b := newTab(s)
	b.signIn("ada", "admin")

	b.open("/new/credentials")
	b.fill("Name", "our-key")
	b.fill("Access key", "BROWSERKEY")
	b.fill("Secret key", awsCanary)
	b.click("Create")
	b.see("Version 1, saved by ada")

	for name, source := range map[string]string{"Our deploy processor": deployProcessor,
		"Our destroy processor": destroyProcessor} {
		b.click("Scripts")
		b.click("New script")
		b.fill("Source", source)
		b.fill("Name", name)
		b.click("Save")
		b.see("Saved as version 1")
	}

	b.click("Blocks")
	b.click("New resource block")
	b.see("No operation yet")
	b.inspect("designer-block-new")
	b.fill("Name", "Our AWS")
	b.fill("CI class", "cmdb_ci_aws_datacenter")
	b.click("Add interface")
	b.fill("Name of interface 1", "Terraform Orchestration Interface")
	b.addTerraformOperation("CreateStack", "TerraformDeploy", "Our deploy processor")
	b.addTerraformOperation("DeleteStack", "DestroyTerraform", "Our destroy processor")
	b.click("Save")
	b.see("Saved as version 1")

	b.open("/new/credential-mappings?as=yaml")
	b.fill("YAML", ourMapping)
	b.click("Create")
	b.see("Version 1, saved by ada")

	b.open("/new/service-accounts")
	b.fill("Name", "ours")
	b.fill("Cloud", "our-aws")
	b.fill("Account ID", "123456789012")
	b.fill("Credential", "our-key")
	b.fill("Locations", "eu-west-1")
	b.fill("Environment", "AWS_ENDPOINT_URL="+aws.url)
	b.click("Create")
	b.see("Version 1, saved by ada")

	b.open("/new/config-providers")
	b.fill("Name", "infra")
	b.click("A folder")
	b.choose(Write(t, filepath.Join("network", "main.tf"), vpcTemplate, "README.md", "Our templates"))
	b.click("Create")
	b.click("Make a catalog item of network")
	b.fill("Title", "A network")
	b.click("ours")
	b.click("Create")
	b.see("Version 1, saved by ada")

	b.open("/catalog/network")
	b.fill("Stack name", "office")
	b.fill("cidr", "10.77.0.0/16")
	b.click("Order")
	b.until(`location.pathname.startsWith("/orders/")`)
	s.Await(s.Get("/orders/1"), "succeeded")
	b.see("[Our deploy processor] info: deployed in eu-west-1 of 123456789012", "Succeeded")
	network := s.Get("/cis?stack=office").At("items.0")
	Equal(t, []string{network.Text("class"), network.Text("attributes.cidr")}, `["cmdb_ci_network","10.77.0.0/16"]`)
	Contains(t, aws.vpcs("eu-west-1"), network.Text("object_id"), "10.77.0.0/16")
	Equal(t, aws.takeSigners(), `["BROWSERKEY in eu-west-1"]`)

	b.open("/designer/blocks/Our AWS?stack=office")
	b.click("Show values")
	b.see("7 of 7 have a value for office")
	b.answerAt("AdditionalParameters", `"ServerType": "Linux"`)
	b.answerAt("TemplateParameters", "10.77.0.0/16")
	b.inspect("designer-block-aws")
	if strings.Contains(b.eval("document.body.textContent"), awsCanary) {
		t.Error("the tester shows the secret key")
	}

	b.open("/designer/scripts/Our destroy processor?stack=office")
	b.fill("Response", "After a destroy")
	b.click("Run")
	b.see("It would change 1 CI", "Retired", "retired: true")
	Equal(t, len(s.CIs("stack=office", "id")), "1")
	s.Hidden(awsCanary)
}
