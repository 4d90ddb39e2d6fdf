package catalog_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestNoVariableGetsRoundTheAllowedLocations(t *testing.T) {
	s := Start(t)
	s.Publish("r", Write(t, "main.tf", `
variable "key" {}
variable "region" { default = null }
variable "replica" { default = "eu-west-1" }
variable "area" { default = "eu" }
variable "where" { default = null }
provider "aws" { access_key = var.key }
provider "aws" {
  alias  = "replica"
  region = var.replica
}
provider "aws" {
  alias  = "area"
  region = "${var.area}-west-1"
}
resource "aws_vpc" "x" { region = var.where }
variable "regions" {
  type    = list(string)
  default = []
}
resource "aws_vpc" "each" {
  for_each = toset(var.regions)
  region   = each.key
}
variable "sites" {
  type    = map(object({ region = string }))
  default = {}
}
variable "stage" { default = "near" }
resource "aws_vpc" "staged" { region = var.stage == "near" ? "us-west-1" : "ap-south-1" }`))
	// A form needs no account, and still asks for no key.
	Equal(t, s.FormFields("r"), `["area","regions","replica","sites","stage","where"]`)
	Contains(t, s.Check(Object{"item": "r"})[0], "key is filled from an account of the cloud aws")

	s.Apply("kind: Credential\nname: c\ntype: aws\nfields: {access_key: A, secret_key: B}\n---\n" +
		"kind: ServiceAccount\nname: dev\ncloud: aws\naccount_id: 1\ncredential: c\nlocations: [us-west-1, eu-west-1]")
	check := func(parameters, providers Object) string {
		return strings.Join(s.Check(Object{"item": "r", "location": "us-west-1", "parameters": parameters,
			"providers": providers}), "\n")
	}
	Equal(t, check(Object{"replica": "us-west-1", "area": "us", "where": "eu-west-1"}, nil), "")
	Contains(t,
		check(Object{"region": "ap-south-1", "replica": "ap-south-1", "area": "ap", "where": "ap-south-1"}, nil),
		"parameters.region: this is filled", "parameters.replica: this sets the region of aws.replica",
		"parameters.area: ", "parameters.where: ")
	Contains(t, check(nil, Object{"aws.replica": Object{"location": "ap-south-1"}, "aws.repica": Object{},
		"aws": Object{}, "aws.area": Object{"account": "local"}}),
		`providers.aws.replica.location: the account dev has no location`, `did you mean "aws.replica"`,
		"the order's own account", "not for this provider")
	Contains(t, check(Object{"regions": []string{"eu-west-1", "ap-south-1"},
		"sites": Object{"a": Object{"region": "ap-south-1"}}, "stage": nil}, nil),
		"parameters.regions: ", "parameters.sites: ", "parameters.stage: ")
	Contains(t, s.Check(Object{"item": "r", "account": "local"})[0], "which the template doesn't use")

	// Neither a further account nor an alias's place overrules the designer.
	s.Apply("kind: ServiceAccount\nname: prod\ncloud: aws\naccount_id: 2\ncredential: c\nlocations: [us-west-1]")
	s.Expect(200, "PUT /catalog-items/r", Object{"config_provider": "r", "template": ".", "fields": Object{
		"replica": Object{"options": []string{"eu-west-1"}},
		"area":    Object{"accounts": Object{"prod": Object{"value": "us"}}},
	}})
	Equal(t, s.Check(Object{
		"item": "r", "account": "dev", "location": "us-west-1", "parameters": Object{"area": "eu"},
		"providers": Object{"aws.replica": Object{"account": "prod"}},
	}), `["providers: this must be one of: eu-west-1","parameters.area: the item sets this, and it can't be given"]`)

	s.Publish("opaque",
		Write(t, "main.tf", "variable \"region\" {}\nmodule \"m\" { source = \"git::file:///nowhere\" }"))
	Contains(t, s.Check(Object{"item": "opaque", "account": "dev", "location": "us-west-1",
		"parameters": Object{"region": "x"}})[0], "this is filled")
}
