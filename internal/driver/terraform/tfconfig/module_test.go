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
		"\nvariable \"a\" {":                                  "main.tf:2: Unclosed",
		"variable \"a\" {}\nvariable \"a\" {}":                "main.tf:2: the variable \"a\" is already declared",
		"variable \"a\" { type = strng }":                     "main.tf:1: Invalid type",
		"variable \"a\" {\ntype = bool\ndefault = []\n}":      "main.tf:3: the value for \"a\" does not fit",
		"module \"m\" { source = \"../up\" }":                 "outside the source",
		"module \"m\" { source = \"./none\" }":                "has no Terraform files",
		"locals { a = " + strings.Repeat("!", 5e5) + "true }": "more than 400000 words",
		"locals { a = " + strings.Repeat("[", 1e5) + "\n}":    "nested more than",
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
