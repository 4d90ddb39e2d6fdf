package catalog_test

import (
	"net/url"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestPoolsOfCIsNarrowAndAreEnforced(t *testing.T) {
	s := Start(t)
	s.Apply("kind: ServiceAccount\nname: local\ncloud: local\nlocations: [north, south, empty]")
	s.Publish("vm", Write(t, "main.tf", `
variable "vpc" { type = string }
variable "subnets" { type = list(string) }
variable "key" { default = "" }
variable "other" { default = "" }`, "metadata.snc", InUTF16(`"Metadata": {
  "SNC:: Parameter:: Metadata": {
    "vpc": {"datasource": "ServiceNow:: Pools:: NetworkPool.getObjectsByLDC"},
    "subnets": {"datasource": "ServiceNow::Pools::SubnetPool.getObjectIdByNetwork", "datasourceFilter": {"Network": "vpc"}},
    "key": {"datasource": "ServiceNow::Pools::CloudKeyPairPool.getNameByLDC"},
    "other": {"datasource": "ServiceNow::Pools::TheirOwnPool.getByLDC"},
  }
}`)))
	check := func(location, vpc string, subnets ...string) string {
		return strings.Join(s.Check(Object{"item": "vm", "location": location,
			"parameters": Object{"vpc": vpc, "subnets": subnets, "key": "any"}}), "\n")
	}
	Equal(t, s.Form("vm").At("properties.vpc.enum"), "")
	Equal(t, check("north", "free", "text"), "")

	s.Script("Networks", "response_processor", Processor(`
var subnet = function (id, net) {
  return {cloud_subnet: {attributes: {object_id: ldc + id, name: "Subnet " + id}, references: {network: {attributes: {object_id: ldc + net}}}}};
};
return JSON.stringify([subnet("-a1", "-a"), subnet("-a2", "-a"), subnet("-b1", "-b")]);`))
	s.Operation("CreateStack", Step("deploy", nil, Object{"response_processors": []string{"Networks"}}))
	s.Item("text")
	for _, location := range []string{"north", "south"} {
		s.CLI("order", "text", "--stack", location, "--location", location)
	}
	Equal(t, len(s.Form("vm").List("properties.vpc.enum")), "4")
	form := s.Get("/catalog-items/vm/form?location=north&parameters=" + url.QueryEscape(`{"vpc": "north-a"}`))
	Equal(t, form.At("properties.vpc.enum"), `["north-a","north-b"]`)
	Equal(t, form.At("properties.subnets.items"),
		`{"enum":["north-a1","north-a2"],"type":"string","x-labels":["Subnet -a1","Subnet -a2"]}`)
	Equal(t, form.At("properties.subnets.x-depends-on"), `["vpc"]`)

	Equal(t, check("north", "north-a", "north-a1", "north-a2"), "")
	Contains(t, check("north", "north-a", "north-a1", "north-b1"),
		"parameters.subnets: this is not in the pool SubnetPool", "it has: north-a1, north-a2")
	Contains(t, check("north", "south-a", "x' OR 1=1 --?"), "parameters.vpc: this is not in the pool",
		"parameters.subnets")
	Equal(t, check("empty", "free", "text"), "")
	Contains(t, check("empty", "north-a", "text"), "parameters.vpc: this is not in the pool")
}

func TestAPoolOfOptionsNarrowsAndIsEnforced(t *testing.T) {
	s := Start(t)
	s.Apply("kind: ServiceAccount\nname: local\ncloud: local\nlocations: [north, south, empty]")
	s.Item("text")
	for _, location := range []string{"north", "south"} {
		s.CLI("order", "text", "--stack", location, "--location", location)
	}
	s.Apply(`
kind: ResourcePool
name: Sizes
options: [small, {value: large, label: Large, when: {location: north}}]`)
	s.Item("text", "fields: {text: {pool: Sizes}}")
	Equal(t, s.Get("/catalog-items/text/form?location=south").At("properties.text.enum"), `["small"]`)
	s.Update("north", Object{"text": "large"}, "succeeded")
	Contains(t, s.CLIFails("update", "south", "--set", "text=large"), "it has: small")
	Contains(t, s.Check(Object{"item": "text", "location": "south"})[0], "parameters.text: this is not in the pool")
	Equal(t, s.Get("/catalog-items/text/form?location=south").At("required"), `["text"]`)
	s.Expect(409, "DELETE /resource-pools/Sizes", nil, "CatalogItem text")
}
