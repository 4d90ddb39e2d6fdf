package e2e

import (
	"crypto/md5"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestAFormAndItsChecksComeFromTheModule(t *testing.T) {
	s := StartProcess(t)
	s.Item("choices")
	reply := s.Expect(200, "GET /catalog-items/choices/form", nil)
	Equal(t, reply.At("required"), `["size"]`)
	Equal(t, reply.At("properties.size.enum"), `["small","large"]`)
	Equal(t, reply.At("properties.clouds.items.enum"), `["aws","azure","gcp"]`)
	Equal(t, reply.At("properties.disk.properties.gb.default"), "20")
	last := 0
	for _, name := range []string{"clouds", "size", "cidr", "note", "zone", "disk", "label", "gb"} {
		if at := strings.Index(reply.Body, `"`+name+`":{`); at < last {
			t.Errorf("%s is not where its author put it", name)
		} else {
			last = at
		}
	}

	Equal(t, s.Check(Object{"item": "choices", "parameters": Object{"size": "huge", "clouds": []string{"ibm"}, "cidr": "10.0.0"}}),
		`["parameters.clouds: Pick from aws, azure and gcp.","parameters.size: Size is small or large.","parameters.cidr: That is not a CIDR block."]`)
	Contains(t, s.Check(Object{"item": "choices", "parameters": Object{"size": "small", "disk": Object{"label": "d", "gbs": 50}}})[0], `did you mean "gb"`)
	Equal(t, s.Check(Object{"item": "choices"}), `["parameters.size: this is required"]`)
	s.Order("choices", "c", Object{"size": "small", "zone": nil, "disk": Object{"label": "d", "gb": nil}}, "succeeded")
	Equal(t, s.Stack("c").At("outputs.all"), `{"disk":{"gb":20,"label":"d"},"note":null,"zone":"a"}`)
	s.Expect(422, "POST /stacks/c/orders", Object{"operation": "UpdateStack", "parameters": Object{"size": "huge"}}, "Size is small or large.")

	clean := string(Must(os.ReadFile("testdata/templates/choices/main.tf")))
	for name, saved := range map[string]string{"windows": SavedOnWindows(clean), "utf16": InUTF16(clean)} {
		s.Publish(name, Write(t, "main.tf", saved))
		Equal(t, s.Form(name).At("properties"), reply.Text("properties"))
		s.Order(name, name, Object{"size": "large"}, "succeeded")
	}
}

func TestAModuleInJSONWithNoResources(t *testing.T) {
	s := StartProcess(t)
	s.Item("shapes")
	s.Order("shapes", "s", Object{"tags": Object{"Cost Center": "7", "a.b/c": "", "1st": "x"}}, "succeeded")
	Equal(t, s.Stack("s").At("outputs"), `{"names":["1st","Cost Center","a.b/c"],"tags":{"1st":"x","Cost Center":"7","a.b/c":""}}`)
	Equal(t, s.CIs("stack=s", "id"), "[]")
	s.Update("s", Object{"tags": Object{"b": "2"}}, "succeeded")
	Equal(t, s.Stack("s").At("outputs.names"), `["b"]`)
	s.Destroy("s")
	Equal(t, s.Stack("s").At("outputs"), "{}")
}

const designedTemplate = `
variable "name" { type = string }
variable "size" { default = "huge" }
variable "owner" { default = "nobody" }
variable "stage" { type = string }
variable "debug" { default = false }
variable "expert" { default = 1 }
variable "password" { sensitive = true }
variable "old" {
  type    = "list"
  default = ["quoted type"]
}
variable "least" { default = 1 }
variable "most" {
  default = 5
  validation {
    condition     = var.most >= var.least
    error_message = "The most is below the least, ${var.least}."
  }
}
output "all" { value = [var.name, var.size, var.owner, var.stage, var.debug, var.expert, var.old[0], nonsensitive(md5(var.password))] }
`

func TestARequesterCannotGetRoundADesigner(t *testing.T) {
	s := StartProcess(t)
	s.ClientEnv["DB_PASSWORD"] = "canary-in-an-item"
	s.Apply("kind: ServiceAccount\nname: prod\ncloud: local")
	dir := Write(t, "main.tf", designedTemplate)
	s.Publish("d", dir, `
expose: [name, size, owner, stage, debug, least, most]
fields:
  name: {label: Name, group: Basics, default: 007}
  size: {options: [small, large], accounts: {prod: {options: [large]}}}
  owner: {required: true}
  stage: {value: test, accounts: {prod: {value: live}}}
  debug: {hidden: true}
  password: {value: {env: DB_PASSWORD}}`)
	form := s.Form("d")
	Equal(t, s.FormFields("d"), `["least","most","name","owner","size"]`)
	Equal(t, form.At("required"), `["size","owner"]`)
	Equal(t, form.At("properties.name"), `{"default":"007","title":"Name","type":"string","x-group":"Basics","x-nullable":true}`)
	Equal(t, s.Get("/catalog-items/d/form?account=prod").At("properties.size.enum"), `["large"]`)

	Equal(t, s.Check(Object{"item": "d", "account": "prod", "parameters": Object{
		"size": "small", "owner": nil, "stage": "test", "debug": true, "expert": 2, "least": 9,
	}}), jsonval.Text([]string{
		"parameters.size: this must be one of: large", "parameters.owner: this is required, and can't be empty",
		"parameters.stage: the item sets this, and it can't be given", "parameters.debug: the item sets this, and it can't be given",
		"parameters.expert: the item sets this, and it can't be given", "parameters.most: The most is below the least, 9.",
	}))
	Contains(t, s.Apply(s.CLI("get", "item", "d")), "unchanged")
	s.CLI("order", "d", "--stack", "d", "--account", "prod", "--set", "size=large", "--set", "owner=no")
	Equal(t, s.Stack("d").At("outputs.all"), fmt.Sprintf(`["007","large","no","live",false,1,"quoted type","%x"]`, md5.Sum([]byte("canary-in-an-item"))))
	s.Hidden("canary-in-an-item")

	// The rules stay with the stack when its item is gone.
	s.CLI("delete", "item", "d")
	Contains(t, s.CLIFails("update", "d", "--set", "size=small"), "must be one of: large")
	Contains(t, s.CLIFails("update", "d", "--unset", "size"), "this is required")
	s.CLI("update", "d", "--set", "most=7")

	for fields, want := range map[string]string{
		"expose: [nam]":  `did you mean "name"`,
		"expose: [size]": "name is required and the form doesn't ask for it",
		"fields: {least: {value: 9}, most: {value: 1}}":  "The most is below the least",
		"fields: {name: {default: []}}":                  "fields.name.default: this must be text",
		"fields: {name: {default: a, options: [b]}}":     "must be one of: b",
		"fields: {name: {accounts: {nope: {value: a}}}}": `no ServiceAccount "nope"`,
		"fields: {name: {pool: SubnetPol}}":              `did you mean "SubnetPool"`,
		"provider_versions: {aws: '~> 6.0'}":             `uses no provider "aws"`,
	} {
		s.Refused("kind: CatalogItem\nname: x\nconfig_provider: d\ntemplate: .\n"+fields, "defs.yaml:5:", want)
	}
}

func TestNoVariableGetsRoundTheAllowedLocations(t *testing.T) {
	s := StartProcess(t)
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
		return strings.Join(s.Check(Object{"item": "r", "location": "us-west-1", "parameters": parameters, "providers": providers}), "\n")
	}
	Equal(t, check(Object{"replica": "us-west-1", "area": "us", "where": "eu-west-1"}, nil), "")
	Contains(t, check(Object{"region": "ap-south-1", "replica": "ap-south-1", "area": "ap", "where": "ap-south-1"}, nil),
		"parameters.region: this is filled", "parameters.replica: this sets the region of aws.replica", "parameters.area: ", "parameters.where: ")
	Contains(t, check(nil, Object{"aws.replica": Object{"location": "ap-south-1"}, "aws.repica": Object{}, "aws": Object{}, "aws.area": Object{"account": "local"}}),
		`providers.aws.replica.location: the account dev has no location`, `did you mean "aws.replica"`, "the order's own account", "not for this provider")
	Contains(t, check(Object{"regions": []string{"eu-west-1", "ap-south-1"}, "sites": Object{"a": Object{"region": "ap-south-1"}}, "stage": nil}, nil),
		"parameters.regions: ", "parameters.sites: ", "parameters.stage: ")
	Contains(t, s.Check(Object{"item": "r", "account": "local"})[0], "which the template doesn't use")

	// Neither a further account nor an alias's place overrules the designer.
	s.Apply("kind: ServiceAccount\nname: prod\ncloud: aws\naccount_id: 2\ncredential: c\nlocations: [us-west-1]")
	s.Expect(200, "PUT /catalog-items/r", Object{"config_provider": "r", "template": ".", "fields": Object{
		"replica": Object{"options": []string{"eu-west-1"}}, "area": Object{"accounts": Object{"prod": Object{"value": "us"}}},
	}})
	Equal(t, s.Check(Object{
		"item": "r", "account": "dev", "location": "us-west-1", "parameters": Object{"area": "eu"}, "providers": Object{"aws.replica": Object{"account": "prod"}},
	}), `["providers: this must be one of: eu-west-1","parameters.area: the item sets this, and it can't be given"]`)

	s.Publish("opaque", Write(t, "main.tf", "variable \"region\" {}\nmodule \"m\" { source = \"git::file:///nowhere\" }"))
	Contains(t, s.Check(Object{"item": "opaque", "account": "dev", "location": "us-west-1", "parameters": Object{"region": "x"}})[0], "this is filled")
}

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	s := StartProcess(t)
	s.Publish("v", Write(t, "main.tf", `
variable "a" { type = string }
variable "b" { type = string }
variable "c" { type = string }
variable "n" { type = number }
variable "on" { type = bool }
variable "list" { type = list(string) }
variable "map" { type = map(string) }
output "all" { value = [var.a, var.b, var.c, var.n, var.on, var.list, var.map] }`))
	const want = `["007","1.10","no",7,true,["é","08"],{"k":"1.0"}]`
	yaml := "\n---\n# values\na: 007\nb: 1.10\nc: no\nn: 007\non: True\nlist:\n  - é\n  - 08\nmap: {k: 1.0}\n---\n"
	tfvars := "a = \"007\"\nb = \"1.10\"\n\nc = \"no\"\nn = 7\non = true\nlist = [\"é\", \"08\"]\nmap = { k = \"1.0\" }\n"
	json := "{\n\t\"a\": \"007\", \"b\": 1.10, \"c\": \"no\", \"n\": 7, \"on\": true,\n\t\"list\": [\"\\u00e9\", \"08\"], \"map\": {\"k\": 1.0}\n}"
	dir := Write(t, "v.yaml", SavedOnWindows(yaml), "v.tfvars", InUTF16(tfvars), "v.tfvars.json", SavedOnWindows(json), "vars.txt", tfvars, "bad.tfvars", "a = \"x\"\nb = var.c")
	sets := []string{"--set=a=007", "--set=b=1.10", "--set=c=no", "--set=n=007", "--set=on=true"}
	for i, args := range [][]string{
		{"--var-file", filepath.Join(dir, "v.yaml")},
		{"--var-file", filepath.Join(dir, "v.tfvars")},
		{"--var-file", filepath.Join(dir, "v.tfvars.json")},
		{"--var-file", filepath.Join(dir, "vars.txt"), "--set", `map={k = "1.0"}`, "--set", "list=[é, 08]"},
		append(sets, "--set=list=é,08", "--set=map={k: 1.0}"),
	} {
		s.CLI(append([]string{"order", "v", "--stack", fmt.Sprint("v", i)}, args...)...)
		Equal(t, s.Stack(fmt.Sprint("v", i)).At("outputs.all"), want)
	}
	Contains(t, s.CLIFails("order", "v", "--stack", "x", "--var-file", filepath.Join(dir, "bad.tfvars")), "bad.tfvars:2")
}

func TestPoolsNarrowAndAreEnforced(t *testing.T) {
	s := StartProcess(t)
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
		return strings.Join(s.Check(Object{"item": "vm", "location": location, "parameters": Object{"vpc": vpc, "subnets": subnets, "key": "any"}}), "\n")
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
	Equal(t, form.At("properties.subnets.items"), `{"enum":["north-a1","north-a2"],"type":"string","x-labels":["Subnet -a1","Subnet -a2"]}`)
	Equal(t, form.At("properties.subnets.x-depends-on"), `["vpc"]`)

	Equal(t, check("north", "north-a", "north-a1", "north-a2"), "")
	Contains(t, check("north", "north-a", "north-a1", "north-b1"), "parameters.subnets: this is not in the pool SubnetPool", "it has: north-a1, north-a2")
	Contains(t, check("north", "south-a", "x' OR 1=1 --?"), "parameters.vpc: this is not in the pool", "parameters.subnets")
	Equal(t, check("empty", "free", "text"), "")
	Contains(t, check("empty", "north-a", "text"), "parameters.vpc: this is not in the pool")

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

func TestTheDemoItemsCanBeOrdered(t *testing.T) {
	s := StartProcess(t, "--demo")
	Contains(t, s.CLI("order", "hello", "--stack", "h", "--set", "name=you", "--set", "language=fr"), "Bonjour, you!")
	Contains(t, s.CLIFails("order", "team-space", "--stack", "t", "--set", "name=web", "--set", "plan=team"), "for this tier; it has: free")
	Contains(t, s.CLI("order", "team-space", "--stack", "t", "--set", "name=web", "--set", "plan=team", "--set", "tier=standard",
		"--set", "members={build: {storage_gb: 10}, deploy: {}}"), "storage_gb = 15")

	Contains(t, s.CLIFails("update", "t", "--unset", "tier"), "not in the pool Plans")
	Contains(t, strings.Join(s.Check(Object{"item": "team-space", "parameters": Object{"name": "web", "plan": "team", "tier": nil}}), ""), "not in the pool")
	s.CLI("order", "service-staging", "--stack", "w", "--set", "name=api")

	// A later start leaves an admin's edits alone.
	s.Expect(200, "PUT /catalog-items/hello", Object{"config_provider": "hello", "template": "hello", "title": "Ours"})
	s.Stop()
	s.Launch()
	Equal(t, s.Get("/catalog-items/hello").At("title"), "Ours")
}
