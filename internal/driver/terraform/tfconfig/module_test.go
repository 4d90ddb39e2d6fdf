package tfconfig

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// readFiles takes paths and contents in turn.
func readFiles(tofu bool, files ...string) (*Module, error) {
	reader := Reader{Tofu: tofu, Source: func(dir string) map[string][]byte {
		found := map[string][]byte{}
		for i := 0; i < len(files); i += 2 {
			if path.Dir(files[i]) == dir {
				found[path.Base(files[i])] = []byte(files[i+1])
			}
		}
		return found
	}}
	return reader.Read(".")
}

func read(t testing.TB, files ...string) *Module {
	t.Helper()
	module, err := readFiles(false, files...)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func same(t *testing.T, got any, want string) {
	t.Helper()
	if text := jsonval.Text(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestOnlyAVariableThatIsHandedOnAsItIsFeedsAProvider(t *testing.T) {
	for argument, want := range map[string]string{
		`var.x`: "[x]", `"${var.x}"`: "[x]", `local.same`: "[x]", `coalesce(var.x, "a")`: "[x]",
		`var.x == "" ? null : var.x`: "[x]",
		`file(var.x)`:                "[]", `local.table[var.x]`: "[]", `"a-${var.x}"`: "[]",
		`var.x.key`: "[]", `local.loop`: "[]",
	} {
		module := read(t, "main.tf", `variable "x" {}
locals {
  same = var.x
  loop = local.loop
}
provider "aws" {
  region = `+argument+`
  default_tags {}
}`)
		if main := module.Feeding("aws", "region")[""]; fmt.Sprint(main) != want {
			t.Errorf("region = %s is fed by %v, want %s", argument, main, want)
		}
	}
}

func TestFeedsAreFoundInJSONUnderOtherNamesAndThroughModules(t *testing.T) {
	module := read(t, "cdk.tf.json", `{
  "terraform": {"required_providers": {"amazon": {"source": "hashicorp/aws"}}},
  "variable": {"a": {}, "b": {}, "c": {}},
  "provider": {"amazon": [{"region": "${var.a}"}, {"alias": "west", "region": "${var.b}"}]},
  "module": {"old": {"source": "./old", "inner": "${var.c}"}, "far": {"source": "acme/thing/google"}}
}`, "old/main.tf", "variable \"inner\" {}\nprovider \"aws\" { secret_key = var.inner }")
	same(t, module.Feeding("aws", "region"), `{"":["a"],"west":["b"]}`)
	same(t, module.Feeding("aws", "secret_key"), `{"":["c"]}`)
	same(t, module.BlockName("aws.west"), "amazon.west")
	same(t, []any{module.UsesProvider("google"), module.UsesProvider("amazon"), module.Remote},
		`[true,false,["acme/thing/google"]]`)
}

func TestVariablesAreReadAsTheEngineMergesThem(t *testing.T) {
	files := []string{
		"a_override.tf", "variable \"size\" {\n default = 2\n sensitive = true\n}",
		"main.tf", `
variable "size" {
  type        = number
  description = "How many."
}
variable "old" { type = "list" }
variable "key" { ephemeral = true }
variable "disk" { type = list(object({ z = string, a = optional(object({ gb = optional(number, 20) }), {}) })) }`,
		"x.tf", `variable "terraform" {}`, "x.tofu", `variable "tofu" {}`, ".hidden.tf", "broken {",
		"b.auto.tfvars", `disk = [{ z = "z" }]`,
	}
	module := read(t, files...)
	var names []string
	for _, v := range module.Variables {
		names = append(names, v.Name)
	}
	same(t, names, `["size","old","key","disk","terraform"]`)
	size, disk := module.Variable("size"), module.Variable("disk")
	same(t, []any{size.Type.Kind, size.Description, size.Default, size.Sensitive, module.Variable("key").Sensitive},
		`["number","How many.",2,true,true]`)
	same(t, disk.Default, `[{"a":{"gb":20},"z":"z"}]`)
	same(t, []any{disk.Type.Element.Members[0].Name, disk.Type.Element.Members[1].Type.Members[0].Default}, `["z",20]`)
	same(t, strings.Contains(string(module.Repairs["main.tf"]), `"old" { type = list(any) }`), "true")

	asTofu, _ := readFiles(true, files...)
	same(t, []bool{asTofu.Variable("tofu") != nil, asTofu.Variable("terraform") != nil}, "[true,false]")
}

func TestABrokenModuleNamesItsLine(t *testing.T) {
	for source, want := range map[string]string{
		"\nvariable \"a\" {":                                     "main.tf:2: Unclosed",
		"variable \"a\" {}\nvariable \"a\" {}":                   "main.tf:2: the variable \"a\" is already declared",
		"variable \"a\" { type = strng }":                        "main.tf:1: Invalid type",
		"variable \"a\" {\ntype = bool\ndefault = []\n}":         "main.tf:3: the value for \"a\" does not fit",
		"module \"m\" { source = \"../up\" }":                    "outside the source",
		"locals { a = " + strings.Repeat("-", 390_000) + "1 }":   "main.tf:1: this is nested more than 5000 deep",
		"locals { a = (1" + strings.Repeat("\n+1", 9000) + ") }": "nested more than 5000 deep",
		"locals { a = 1" + strings.Repeat("+1", 190_000) + " }":  "nested more than 5000 deep",
		"variable \"a\" { type = " + strings.Repeat("list(", 2000) + "string" + strings.Repeat(")", 2000) + " }": "main.tf:1: the type is nested",
		"locals { a = " + strings.Repeat("!", 5e5) + "true }":                                                    "more than 400000 words",
		"locals { a = " + strings.Repeat("[", 1e5) + "\n}":                                                       "nested more than",
	} {
		if _, err := readFiles(false, "main.tf", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestValuesAreCheckedByPathWithoutBeingQuoted(t *testing.T) {
	v := read(t, "main.tf",
		`variable "v" { type = object({ s = string, n = number, m = optional(map(list(bool))) }) }`).Variable("v")
	check := func(text string) (any, fault.Problems) {
		var problems fault.Problems
		value, _ := jsonval.Decode([]byte(text))
		checked := v.Check(&problems, "v", value)
		return checked, problems
	}
	value, problems := check(`{"s": 1.10, "n": "007", "m": {"a": ["True", false]}}`)
	same(t, []any{value, problems}, `[{"m":{"a":[true,false]},"n":7,"s":"1.10"},null]`)
	_, problems = check(`{"n": "secret", "m": {"a": ["secret"]}, "ss": 1}`)
	same(t, problems.Err("bad").Error(),
		`bad: v.s: this attribute is required; v.n: this must be a number, and is text; `+
			`v.m.a[0]: this must be true or false, and is text; v.ss: unknown attribute "ss"; did you mean "s"?`)
}

func TestADefaultOfNestedLoopsIsLeftToTheEngine(t *testing.T) {
	many := "[" + strings.Repeat("1,", 1000) + "]"
	v := read(t, "main.tf", fmt.Sprintf(
		`variable "v" { default = [for a in %s : [for b in %[1]s : [for c in %[1]s : c]]] }`, many)).Variable("v")
	same(t, []any{v.HasDefault, v.Default}, "[true,null]")
}

func TestManyShallowExpressionsAreNotTooDeep(t *testing.T) {
	var file strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&file, "a%d = -1 + f([-2]) # note\n", i)
	}
	read(t, "main.tf", "locals {\n"+file.String()+"b = ["+strings.Repeat("-1,\n", 6000)+"]\nc = <<E\n"+strings.Repeat("${1}-\n", 6000)+"E\n}")
}

func TestAMissingModuleLeavesTheVariables(t *testing.T) {
	schema := read(t, "main.tf", "variable \"a\" {}\nmodule \"m\" { source = \"./none\" }").Schema()
	same(t, []any{len(schema.Variables), schema.Incomplete}, `[1,"main.tf:2: the module \"m\" is at ./none, which has no Terraform files"]`)
}

func TestInitNeedsTheVariablesThatASourceIsMadeOf(t *testing.T) {
	module := read(t, "main.tf", `
variable "fixed" { const = true }
variable "ref" {}
variable "inner" {}
variable "regions" {}
variable "other" {}
locals { address = "git::https://example.com/a?ref=${var.ref}" }
module "remote" { source = local.address }
module "local" {
  source = "./m"
  tier   = var.inner
  size   = var.other
}
provider "aws" { for_each = var.regions }`, "m/main.tf.json", `{"module": {"x": {"source": "./${var.tier}"}}}`)
	same(t, []any{module.InitVariables, module.Schema().Downloads}, `[["fixed","ref","inner","regions"],true]`)
}

func TestEncryptionIsTakenOutButForOtherStacksStates(t *testing.T) {
	const provider, state, others = `key_provider "pbkdf2" "k" {}`, "state {\nenforced = true\n}", "remote_state_data_sources {}"
	repaired := func(name, file string) string {
		return strings.Join(strings.Fields(string(read(t, name, file).Repairs[name])), " ")
	}
	file := func(parts ...string) string {
		return "terraform {\nencryption {\n" + strings.Join(parts, "\n") + "\n}\n}\nvariable \"v\" { type = \"list\" }"
	}
	const variable = ` variable "v" { type = list(any) }`
	same(t, repaired("main.tf", file(provider, state)), "terraform { }"+variable)
	same(t, repaired("main.tf", file(provider, state, "plan {}", others)), "terraform { encryption { "+provider+" "+others+" } }"+variable)
	same(t, repaired("main.tf.json", `{"terraform": [{"encryption": {"state": {}}}], "locals": {"n": 1.10}}`), `{"locals":{"n":1.10},"terraform":[{}]}`)
}

func TestAnAddressMayBeOfWhatIsDeclaredOrRemote(t *testing.T) {
	module := read(t, "main.tf", "resource \"a_b\" \"c\" {}\ndata \"a_b\" \"d\" {}\nmodule \"near\" { source = \"./m\" }\n"+
		"module \"far\" { source = \"acme/far/aws\" }", "m/main.tf", `resource "a_b" "inner" {}`)
	for address, want := range map[string]bool{
		"a_b.c": true, "data.a_b.d": true, "module.near": true, "module.near.a_b.inner": true, "module.far.x_y.z": true,
		"a_b.d": false, "module.none": false, "module.near.a_b.c": false,
	} {
		if module.MayHave(address) != want {
			t.Errorf("for %s it is %t", address, !want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`variable "a" {
  type    = list(object({ n = optional(number, 1) }))
  default = [{}]
  validation {
    condition     = contains([1, 2], var.a[0].n) && local.l != ""
    error_message = "No ${var.a[0].n}."
  }
}
locals { l = "${path.module}/../x" }
provider "aws" { region = local.l }
module "m" { source = "./${local.l}" }
terraform {
  encryption {
    state {}
  }
}`, `{"variable": {"b": {"type": "string"}}, "terraform": {"encryption": {}}}`, `a = [{ n = 2 }]`, `"Metadata": {"SNC::Parameter::Metadata": {"a": {"datasource": "P.getName"}}}`)
	f.Fuzz(func(_ *testing.T, main, json, values, metadata string) {
		if module, err := readFiles(false, "main.tf", main, "b.tf.json", json, "terraform.tfvars", values, "metadata.snc", metadata); err == nil {
			module.Schema().Try()
			module.Arguments("aws", "region", nil)
		}
		_, _ = ParseValues("x.tfvars", []byte(values))
	})
}
