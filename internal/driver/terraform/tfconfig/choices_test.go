package tfconfig

import (
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// withRules declares var.x, whose rules all have the message "No.", beside var.other and two locals.
func withRules(t testing.TB, declaration string, conditions ...string) *Module {
	t.Helper()
	var rules strings.Builder
	for _, condition := range conditions {
		fmt.Fprintf(&rules, "validation {\ncondition = %s\nerror_message = \"No.\"\n}\n", condition)
	}
	return read(t, "main.tf", fmt.Sprintf("variable \"x\" {\ntype = %s\n%s}\n", declaration, &rules)+`
variable "other" { default = "a" }
locals {
  words = ["b", "a"]
  table = { a = 1, b = 2 }
}`)
}

func TestChoicesAreFoundAsAuthorsWriteThem(t *testing.T) {
	const list, ba = "list(string)", `["b","a"]`
	for _, c := range [][3]string{
		{"string", `contains(["b", "a", "b", null], var.x)`, ba},
		{"string", `contains(local.words, var.x)`, ba},
		{"string", `contains(keys(local.table), var.x)`, `["a","b"]`},
		{"string", `can(local.table[var.x])`, `["a","b"]`},
		{"string", `var.x == "b" || "a" == var.x || var.x == null`, ba},
		{"string", `!(var.x != "b" && var.x != "a")`, ba},
		{"string", `var.x == "" || contains(local.words, var.x)`, `["","b","a"]`},
		{"string", `var.x != null ? contains(local.words, var.x) : true`, ba},
		{"string", `var.x == null || contains(local.words, coalesce(var.x, "none"))`, ba},
		{"string", `try(contains(local.words, var.x), true)`, ba},
		{"string", `contains(["b", "c", "a"], var.x) && length(var.x) > 0 && contains(local.words, var.x)`, ba},
		{"string", `contains(["b", "a", "C"], lower(var.x))`, ba},
		{"string\ndefault = \"A\"", `contains(local.words, lower(var.x))`, `["b","A"]`},
		{"string", `contains(local.words, lower(var.x)) && contains(["A", "C"], var.x)`, `["A"]`},
		{"string", `can(regex("^(b|a)$", var.x))`, ba},
		{"string", `can(regex("(?i)^(?:b|a)$", var.x))`, ba},
		{"string", `can(regex("^b$|^a$", var.x))`, ba},
		{"string", `length(regexall("^(1\\.2|a-b)$", var.x)) > 0`, `["1.2","a-b"]`},
		{"number", `var.x == null || can(index([1, 2, 4], var.x))`, `[1,2,4]`},
		{"number", `can(regex("^(1|2)$", var.x))`, `[1,2]`},
		{"number", `contains(range(1, 4), var.x)`, `[1,2,3]`},
		{list, `alltrue([for s in var.x : contains(local.words, s)])`, ba},
		{list, `length(var.x) > 0 && alltrue([for s in var.x : s == "b" || s == "a"])`, ba},
		{list, `length([for s in var.x : s if !contains(local.words, s)]) == 0`, ba},
		{list, `length(var.x) == 0 || length(setsubtract(toset(var.x), local.words)) == 0`, ba},
		{"set(number)", `length(setsubtract(var.x, [2, 1])) == 0`, `[2,1]`},

		{"string", `!contains(local.words, var.x)`, ""},
		{"string", `can(contains(local.words, var.x))`, ""},
		{"string", `contains(local.words, var.x) || startswith(var.x, "c")`, ""},
		{"string", `contains(local.words, var.x) || var.other == "a"`, ""},
		{"string", `var.other == "a" ? contains(local.words, var.x) : true`, ""},
		{"string", `contains(["b", var.other], var.x)`, ""},
		{"string", `contains(local.words, var.other)`, ""},
		{"string", `try(regex("^(b|a)$", var.x) != null, true)`, ""},
		{"string", `can(regex("^b|a$", var.x))`, ""},
		{"string", `can(regex("^(b|a)", var.x))`, ""},
		{"string", `can(regex("^(b|a.*)$", var.x))`, ""},
		{"string", `can(regex("^(b|\\d)$", var.x))`, ""},
		{"string", `length(regexall("^(b|a)$", var.x)) == 0`, ""},
		{list, `length(setsubtract(local.words, var.x)) == 0`, ""},
		{list, `anytrue([for s in var.x : contains(local.words, s)])`, ""},
		{list, `alltrue([for s in var.x : contains(local.words, s) if s != "c"])`, ""},
		{list, `contains(var.x, "a")`, ""},
		{"list(list(string))", `alltrue([for l in var.x : alltrue([for s in l : s == "a"])])`, ""},
		{"map(string)", `alltrue([for s in var.x : contains(local.words, s)])`, ""},
		{"any", `contains([["a"], "b"], var.x)`, ""},
	} {
		module := withRules(t, c[0], c[1])
		x := module.Variable("x")
		choices := module.Choices(x.Name)
		if got := jsonval.Text(choices); got != c[2] && (choices != nil || c[2] != "") {
			t.Errorf("%s gives %s, want %s", c[1], got, c[2])
		}
		for _, choice := range choices {
			if x.Type.Element != nil {
				choice = []any{choice}
			}
			var problems fault.Problems
			failures := module.Validate(map[string]any{"x": x.Check(&problems, "x", choice)})
			if failures != nil || problems != nil {
				t.Errorf("%s refuses its own choice %v", c[1], choice)
			}
		}
	}
}

func TestAChoiceMustMeetEveryRule(t *testing.T) {
	module := withRules(t, "string",
		`length(var.x) > 0`, `contains(["c", "a", "b"], var.x)`, `contains(local.words, var.x)`)
	same(t, module.Choices("x"), `["a","b"]`)
}
