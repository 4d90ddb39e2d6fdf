package e2e

import (
	"crypto/md5"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cmpd/internal/format/jsonval"
)

func (s *server) form(item string) value { return s.get("/catalog-items/" + item + "/form") }

// check gives what a dry run of an order finds wrong, as "location: message".
func (s *server) check(request object) []string {
	s.t.Helper()
	request["stack"] = "checked"
	reply := s.send("POST /orders?dry_run=true", request)
	problems := []string{}
	for _, problem := range reply.list("errors") {
		problems = append(problems, problem.text("location")+": "+problem.text("message"))
	}
	if (reply.status == 200) != (len(problems) == 0) {
		s.t.Fatalf("the check gave %d: %s", reply.status, reply.body)
	}
	return problems
}

func savedOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func inUTF16(text string) string {
	return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
}

func TestAFormAndItsChecksComeFromTheModule(t *testing.T) {
	s := start(t)
	s.item("choices")
	reply := s.expect(200, "GET /catalog-items/choices/form", nil)
	equal(t, reply.at("required"), `["size"]`)
	equal(t, reply.at("properties.size.enum"), `["small","large"]`)
	equal(t, reply.at("properties.clouds.items.enum"), `["aws","azure","gcp"]`)
	equal(t, reply.at("properties.disk.properties.gb.default"), "20")
	last := 0
	for _, name := range []string{"clouds", "size", "cidr", "note", "zone", "disk", "label", "gb"} {
		if at := strings.Index(reply.body, `"`+name+`":{`); at < last {
			t.Errorf("%s is not where its author put it", name)
		} else {
			last = at
		}
	}

	equal(t, s.check(object{"item": "choices", "parameters": object{"size": "huge", "clouds": []string{"ibm"}, "cidr": "10.0.0"}}),
		`["parameters.clouds: Pick from aws, azure and gcp.","parameters.size: Size is small or large.","parameters.cidr: That is not a CIDR block."]`)
	contains(t, s.check(object{"item": "choices", "parameters": object{"size": "small", "disk": object{"label": "d", "gbs": 50}}})[0], `did you mean "gb"`)
	equal(t, s.check(object{"item": "choices"}), `["parameters.size: this is required"]`)
	s.order("choices", "c", object{"size": "small", "zone": nil, "disk": object{"label": "d", "gb": nil}}, "succeeded")
	equal(t, s.stack("c").at("outputs.all"), `{"disk":{"gb":20,"label":"d"},"note":null,"zone":"a"}`)
	s.expect(422, "POST /stacks/c/orders", object{"operation": "UpdateStack", "parameters": object{"size": "huge"}}, "Size is small or large.")

	clean := string(must(os.ReadFile("testdata/templates/choices/main.tf")))
	for name, saved := range map[string]string{"windows": savedOnWindows(clean), "utf16": inUTF16(clean)} {
		s.publish(name, write(t, "main.tf", saved))
		equal(t, s.form(name).at("properties"), reply.text("properties"))
		s.order(name, name, object{"size": "large"}, "succeeded")
	}
}

func TestAModuleInJSONWithNoResources(t *testing.T) {
	s := start(t)
	s.item("shapes")
	s.order("shapes", "s", object{"tags": object{"Cost Center": "7", "a.b/c": "", "1st": "x"}}, "succeeded")
	equal(t, s.stack("s").at("outputs"), `{"names":["1st","Cost Center","a.b/c"],"tags":{"1st":"x","Cost Center":"7","a.b/c":""}}`)
	equal(t, s.cis("stack=s", "id"), "[]")
	s.update("s", object{"tags": object{"b": "2"}}, "succeeded")
	equal(t, s.stack("s").at("outputs.names"), `["b"]`)
	s.destroy("s")
	equal(t, s.stack("s").at("outputs"), "{}")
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
	s := start(t)
	s.clientEnv["DB_PASSWORD"] = "canary-in-an-item"
	s.apply("kind: ServiceAccount\nname: prod\ncloud: local")
	dir := write(t, "main.tf", designedTemplate)
	s.publish("d", dir, `
expose: [name, size, owner, stage, debug, least, most]
fields:
  name: {label: Name, group: Basics, default: 007}
  size: {options: [small, large], accounts: {prod: {options: [large]}}}
  owner: {required: true}
  stage: {value: test, accounts: {prod: {value: live}}}
  debug: {hidden: true}
  password: {value: {env: DB_PASSWORD}}`)
	form := s.form("d")
	equal(t, s.formFields("d"), `["least","most","name","owner","size"]`)
	equal(t, form.at("required"), `["size","owner"]`)
	equal(t, form.at("properties.name"), `{"default":"007","title":"Name","type":"string","x-group":"Basics","x-nullable":true}`)
	equal(t, s.get("/catalog-items/d/form?account=prod").at("properties.size.enum"), `["large"]`)

	equal(t, s.check(object{"item": "d", "account": "prod", "parameters": object{
		"size": "small", "owner": nil, "stage": "test", "debug": true, "expert": 2, "least": 9,
	}}), jsonval.Text([]string{
		"parameters.size: this must be one of: large", "parameters.owner: this is required, and can't be empty",
		"parameters.stage: the item sets this, and it can't be given", "parameters.debug: the item sets this, and it can't be given",
		"parameters.expert: the item sets this, and it can't be given", "parameters.most: The most is below the least, 9.",
	}))
	contains(t, s.apply(s.cli("get", "item", "d")), "unchanged")
	s.cli("order", "d", "--stack", "d", "--account", "prod", "--set", "size=large", "--set", "owner=no")
	equal(t, s.stack("d").at("outputs.all"), fmt.Sprintf(`["007","large","no","live",false,1,"quoted type","%x"]`, md5.Sum([]byte("canary-in-an-item"))))
	s.hidden("canary-in-an-item")

	// The rules stay with the stack when its item is gone.
	s.cli("delete", "item", "d")
	contains(t, s.cliFails("update", "d", "--set", "size=small"), "must be one of: large")
	contains(t, s.cliFails("update", "d", "--unset", "size"), "this is required")
	s.cli("update", "d", "--set", "most=7")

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
		s.refused("kind: CatalogItem\nname: x\nconfig_provider: d\ntemplate: .\n"+fields, "defs.yaml:5:", want)
	}
}

func TestNoVariableGetsRoundTheAllowedLocations(t *testing.T) {
	s := start(t)
	s.publish("r", write(t, "main.tf", `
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
	equal(t, s.formFields("r"), `["area","regions","replica","sites","stage","where"]`)
	contains(t, s.check(object{"item": "r"})[0], "key is filled from an account of the cloud aws")

	s.apply("kind: Credential\nname: c\ntype: aws\nfields: {access_key: A, secret_key: B}\n---\n" +
		"kind: ServiceAccount\nname: dev\ncloud: aws\naccount_id: 1\ncredential: c\nlocations: [us-west-1, eu-west-1]")
	check := func(parameters, providers object) string {
		return strings.Join(s.check(object{"item": "r", "location": "us-west-1", "parameters": parameters, "providers": providers}), "\n")
	}
	equal(t, check(object{"replica": "us-west-1", "area": "us", "where": "eu-west-1"}, nil), "")
	contains(t, check(object{"region": "ap-south-1", "replica": "ap-south-1", "area": "ap", "where": "ap-south-1"}, nil),
		"parameters.region: this is filled", "parameters.replica: this sets the region of aws.replica", "parameters.area: ", "parameters.where: ")
	contains(t, check(nil, object{"aws.replica": object{"location": "ap-south-1"}, "aws.repica": object{}, "aws": object{}, "aws.area": object{"account": "local"}}),
		`providers.aws.replica.location: the account dev has no location`, `did you mean "aws.replica"`, "the order's own account", "not for this provider")
	contains(t, check(object{"regions": []string{"eu-west-1", "ap-south-1"}, "sites": object{"a": object{"region": "ap-south-1"}}, "stage": nil}, nil),
		"parameters.regions: ", "parameters.sites: ", "parameters.stage: ")
	contains(t, s.check(object{"item": "r", "account": "local"})[0], "which the template doesn't use")

	// Neither a further account nor an alias's place overrules the designer.
	s.apply("kind: ServiceAccount\nname: prod\ncloud: aws\naccount_id: 2\ncredential: c\nlocations: [us-west-1]")
	s.expect(200, "PUT /catalog-items/r", object{"config_provider": "r", "template": ".", "fields": object{
		"replica": object{"options": []string{"eu-west-1"}}, "area": object{"accounts": object{"prod": object{"value": "us"}}},
	}})
	equal(t, s.check(object{
		"item": "r", "account": "dev", "location": "us-west-1", "parameters": object{"area": "eu"}, "providers": object{"aws.replica": object{"account": "prod"}},
	}), `["providers: this must be one of: eu-west-1","parameters.area: the item sets this, and it can't be given"]`)

	s.publish("opaque", write(t, "main.tf", "variable \"region\" {}\nmodule \"m\" { source = \"git::file:///nowhere\" }"))
	contains(t, s.check(object{"item": "opaque", "account": "dev", "location": "us-west-1", "parameters": object{"region": "x"}})[0], "this is filled")
}

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	s := start(t)
	s.publish("v", write(t, "main.tf", `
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
	dir := write(t, "v.yaml", savedOnWindows(yaml), "v.tfvars", inUTF16(tfvars), "v.tfvars.json", savedOnWindows(json), "vars.txt", tfvars, "bad.tfvars", "a = \"x\"\nb = var.c")
	sets := []string{"--set=a=007", "--set=b=1.10", "--set=c=no", "--set=n=007", "--set=on=true"}
	for i, args := range [][]string{
		{"--var-file", filepath.Join(dir, "v.yaml")},
		{"--var-file", filepath.Join(dir, "v.tfvars")},
		{"--var-file", filepath.Join(dir, "v.tfvars.json")},
		{"--var-file", filepath.Join(dir, "vars.txt"), "--set", `map={k = "1.0"}`, "--set", "list=[é, 08]"},
		append(sets, "--set=list=é,08", "--set=map={k: 1.0}"),
	} {
		s.cli(append([]string{"order", "v", "--stack", fmt.Sprint("v", i)}, args...)...)
		equal(t, s.stack(fmt.Sprint("v", i)).at("outputs.all"), want)
	}
	contains(t, s.cliFails("order", "v", "--stack", "x", "--var-file", filepath.Join(dir, "bad.tfvars")), "bad.tfvars:2")
}

func TestPoolsNarrowAndAreEnforced(t *testing.T) {
	s := start(t)
	s.apply("kind: ServiceAccount\nname: local\ncloud: local\nlocations: [north, south, empty]")
	s.publish("vm", write(t, "main.tf", `
variable "vpc" { type = string }
variable "subnets" { type = list(string) }
variable "key" { default = "" }
variable "other" { default = "" }`, "metadata.snc", inUTF16(`"Metadata": {
  "SNC:: Parameter:: Metadata": {
    "vpc": {"datasource": "ServiceNow:: Pools:: NetworkPool.getObjectsByLDC"},
    "subnets": {"datasource": "ServiceNow::Pools::SubnetPool.getObjectIdByNetwork", "datasourceFilter": {"Network": "vpc"}},
    "key": {"datasource": "ServiceNow::Pools::CloudKeyPairPool.getNameByLDC"},
    "other": {"datasource": "ServiceNow::Pools::TheirOwnPool.getByLDC"},
  }
}`)))
	check := func(location, vpc string, subnets ...string) string {
		return strings.Join(s.check(object{"item": "vm", "location": location, "parameters": object{"vpc": vpc, "subnets": subnets, "key": "any"}}), "\n")
	}
	equal(t, s.form("vm").at("properties.vpc.enum"), "")
	equal(t, check("north", "free", "text"), "")

	s.script("Networks", "response_processor", processor(`
var subnet = function (id, net) {
  return {cloud_subnet: {attributes: {object_id: ldc + id, name: "Subnet " + id}, references: {network: {attributes: {object_id: ldc + net}}}}};
};
return JSON.stringify([subnet("-a1", "-a"), subnet("-a2", "-a"), subnet("-b1", "-b")]);`))
	s.operation("CreateStack", step("deploy", nil, object{"response_processors": []string{"Networks"}}))
	s.item("text")
	for _, location := range []string{"north", "south"} {
		s.cli("order", "text", "--stack", location, "--location", location)
	}
	equal(t, len(s.form("vm").list("properties.vpc.enum")), "4")
	form := s.get("/catalog-items/vm/form?location=north&parameters=" + url.QueryEscape(`{"vpc": "north-a"}`))
	equal(t, form.at("properties.vpc.enum"), `["north-a","north-b"]`)
	equal(t, form.at("properties.subnets.items"), `{"enum":["north-a1","north-a2"],"type":"string","x-labels":["Subnet -a1","Subnet -a2"]}`)
	equal(t, form.at("properties.subnets.x-depends-on"), `["vpc"]`)

	equal(t, check("north", "north-a", "north-a1", "north-a2"), "")
	contains(t, check("north", "north-a", "north-a1", "north-b1"), "parameters.subnets: this is not in the pool SubnetPool", "it has: north-a1, north-a2")
	contains(t, check("north", "south-a", "x' OR 1=1 --?"), "parameters.vpc: this is not in the pool", "parameters.subnets")
	equal(t, check("empty", "free", "text"), "")
	contains(t, check("empty", "north-a", "text"), "parameters.vpc: this is not in the pool")

	s.apply(`
kind: ResourcePool
name: Sizes
options: [small, {value: large, label: Large, when: {location: north}}]`)
	s.item("text", "fields: {text: {pool: Sizes}}")
	equal(t, s.get("/catalog-items/text/form?location=south").at("properties.text.enum"), `["small"]`)
	s.update("north", object{"text": "large"}, "succeeded")
	contains(t, s.cliFails("update", "south", "--set", "text=large"), "it has: small")
	contains(t, s.check(object{"item": "text", "location": "south"})[0], "parameters.text: this is not in the pool")
	equal(t, s.get("/catalog-items/text/form?location=south").at("required"), `["text"]`)
	s.expect(409, "DELETE /resource-pools/Sizes", nil, "CatalogItem text")
}

func TestTheDemoItemsCanBeOrdered(t *testing.T) {
	s := start(t, "--demo")
	contains(t, s.cli("order", "hello", "--stack", "h", "--set", "name=you", "--set", "language=fr"), "Bonjour, you!")
	contains(t, s.cliFails("order", "team-space", "--stack", "t", "--set", "name=web", "--set", "plan=team"), "for this tier; it has: free")
	contains(t, s.cli("order", "team-space", "--stack", "t", "--set", "name=web", "--set", "plan=team", "--set", "tier=standard",
		"--set", "members={build: {storage_gb: 10}, deploy: {}}"), "storage_gb = 15")

	contains(t, s.cliFails("update", "t", "--unset", "tier"), "not in the pool Plans")
	contains(t, strings.Join(s.check(object{"item": "team-space", "parameters": object{"name": "web", "plan": "team", "tier": nil}}), ""), "not in the pool")
	s.cli("order", "service-staging", "--stack", "w", "--set", "name=api")

	// A later start leaves an admin's edits alone.
	s.expect(200, "PUT /catalog-items/hello", object{"config_provider": "hello", "template": "hello", "title": "Ours"})
	s.stop()
	s.launch()
	equal(t, s.get("/catalog-items/hello").at("title"), "Ours")
}
