package rego

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cmpd/internal/platform/process"
)

func TestMain(m *testing.M) {
	if process.Role() == Role {
		os.Exit(Serve())
	}
	os.Exit(m.Run())
}

func run(t *testing.T, program Program, input string) Outcome {
	t.Helper()
	outcome, err := Run(t.Context(), program, []byte(input), map[string]any{"stack": "web"})
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

// inMain is a program of one file, whose second line is the first of the rules.
func inMain(rules string) Program {
	return Program{Name: "p", Rego: Files{"": "package main\n" + rules}}
}

func TestAMistakeIsFoundWithItsFileAndLine(t *testing.T) {
	const fine = `deny contains "x"`
	with := func(change func(*Program)) Program {
		program := inMain(fine)
		change(&program)
		return program
	}
	for want, program := range map[string]Program{
		"rego:3: unexpected":                         inMain("deny contains 1 if {\n1 +* 2 }"),
		"rego:4: unexpected":                         inMain("deny[1] { true }\ndeny[2] {\n1 +* 2 }"),
		"rego:3: `if` keyword is required":           inMain(fine + "\ndeny[2] { true }"),
		"rego:2: `if` keyword is required":           inMain("deny[2] { true }\n" + fine),
		"rego:2: var msg is unsafe":                  inMain("deny contains msg if true"),
		"rego:2: undefined function nope":            inMain("deny contains 1 if nope(1)"),
		"rego:2: upper: invalid argument(s) (have":   inMain("deny contains upper(1)"),
		"rego:3: http.send is not available":         inMain("deny contains 1 if {\nhttp.send({}).status_code == 1 }"),
		"rego:2: net.lookup_ip_addr is not":          inMain(`deny contains net.lookup_ip_addr("localhost")`),
		"rego:2: parse_config_file is not available": inMain(`x := parse_config_file("a.json")` + "\n" + fine),
		"rego:2: with if, deny[…] makes an object":   inMain(`deny[m] if m := "x"`),
		"rego:0: it has no rule named deny":          inMain("allow := true"),
		"rego:0: empty module":                       {Name: "p", Rego: Files{"": ""}},
		"rego.lib/a.rego:2: var y is unsafe":         with(func(p *Program) { p.Rego = Files{"lib/a.rego": "package a\nx := y"} }),
		"rego.a.json:0: the name of a file":          with(func(p *Program) { p.Rego = Files{"a.json": "{}"} }),
		"data.a.json:2: invalid character":           with(func(p *Program) { p.Data = Files{"a.json": "{\n]"} }),
		"data:2: yaml: line 2":                       with(func(p *Program) { p.Data = Files{"": "a: 1\nb: c: d"} }),
		"data:0: a data file that is in no folder":   with(func(p *Program) { p.Data = Files{"": "[1]"} }),
		`namespaces[0]:0: "mian" matches no package`: with(func(p *Program) { p.Namespaces = []string{"mian"} }),
		"rego:2: input is the plan":                  with(func(p *Program) { *p = inMain("deny contains input.a"); p.WithoutInput = true }),
	} {
		diagnosis, err := Check(t.Context(), program)
		if err != nil || len(diagnosis.Problems) == 0 {
			t.Errorf("got %v, %v; want %s", diagnosis, err, want)
		} else if p := diagnosis.Problems[0]; !strings.HasPrefix(fmt.Sprintf("%s:%d: %s", p.Location, p.Line, p.Message), want) {
			t.Errorf("got %v, want %s", diagnosis.Problems, want)
		}
	}
}

func TestWhatWouldNeverHoldIsWarnedOf(t *testing.T) {
	program := Program{OrderFields: []string{"stack"}, Data: Files{"": "given: 1"}, Rego: Files{
		"a.rego": `package main
			deny contains [data.given, data.cmpd.stack, data.other.deny, data.sizes.large, data.sizes.small]
			deny_all if true
			warn contains opa.runtime().env.USER`,
		"a_test.rego": "package main\ntest_a if data.mock.plan\ntest_b if parse_config_file(`a.json`)\n" +
			`test_c if count(deny) == 1 with http.send as {"status_code": 200}`,
		"b.rego": "package other\ndeny contains `x`",
	}}
	diagnosis, err := Check(t.Context(), program)
	want := []string{"a.rego:2: nothing defines data.sizes", "a.rego:4: opa.runtime() has no environment",
		"a.rego:3: deny_all is not a set", "only the package main is asked, as in conftest, and not other"}
	if err != nil || diagnosis.Problems != nil || !slices.EqualFunc(diagnosis.Warnings, want, strings.HasPrefix) {
		t.Errorf("got %q, %v, %v", diagnosis.Warnings, diagnosis.Problems, err)
	}
}

func TestItGoesBeyondConftest(t *testing.T) {
	for want, program := range map[string]Program{
		"deny: new\nwarn: old\n": {Rego: Files{"new.rego": "package main\ndeny contains `new`", "old.rego": "package main\nwarn[`old`] { true }"}},
		"deny: a\ndeny: b\n":     {Rego: Files{"a.rego": "package a\ndeny contains `a`", "b.rego": "package b.c\ndeny contains `b`"}},
		"deny: web\n":            {Rego: inMain("deny contains data.cmpd.stack").Rego, Data: Files{"": "cmpd: {stack: mock}"}, Name: "p"},
		"deny: {}\n":             inMain(`deny contains sprintf("%v", [opa.runtime().env])`),
	} {
		for _, input := range []string{"", "[]", "[1, 2]"} {
			if outcome := run(t, program, input); verdictOf(outcome) != want {
				t.Errorf("on %q: got %v, want %s", input, outcome, want)
			}
		}
	}
}

func TestNothingOutsideIsReached(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the policy asked for %s", r.URL)
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type": "string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for call, want := range map[string]string{
		`http.send({"method": "GET", "url": "` + server.URL + `"})`: "p.rego:2: http.send is not available",
		`parse_config_file("` + file + `")`:                         "parse_config_file is not available",
		`parse_config("hcl2", "a = 1")`:                             "reads only json and yaml",
		`json.match_schema({}, {"$ref": "` + server.URL + `"})`:     "can't name a file or a URL",
		`json.match_schema({}, {"$ref": "file://` + file + `"})`:    "can't name a file or a URL",
	} {
		if outcome := run(t, inMain(`deny contains "x" if `+call), "{}"); !strings.Contains(outcome.Failure, want) {
			t.Errorf("%s gave %v", call, outcome)
		}
	}
}

func TestAProgramIsStoppedAtItsLimitsAndTheNextOneRuns(t *testing.T) {
	for want, rules := range map[string]string{
		"it ran longer than 1 s":  "r := numbers.range(1, 2000)\ndeny contains 1 if { r[_] + r[_] + r[_] < 0 }",
		"MB of memory":            `deny contains concat(sprintf("%999999d", [1]), [""| numbers.range(1, 9999)[_]])`,
		"its results are larger ": `deny contains sprintf("%999999d", [numbers.range(1, 3)[_]])`,
	} {
		answer, err := ask(t.Context(), request{Program: inMain(rules), Limits: limits{time.Second, 512 << 20, 1 << 20}})
		if err != nil || !strings.Contains(answer.Failure, want) {
			t.Errorf("got %q, %v; want %s", answer.Failure, err, want)
		}
		if got := verdictOf(run(t, inMain("deny contains `next`"), "{}")); got != "deny: next\n" {
			t.Errorf("the next one gave %s", got)
		}
	}
}

func TestWhatIsPrintedIsCappedByWholeLines(t *testing.T) {
	printed := run(t, inMain(`deny contains 1 if { some i in numbers.range(1, 9); print(sprintf("%30000d", [i])) }`), "{}").Printed
	if len(printed) != 3 || !strings.HasPrefix(printed[0], "p.rego:2: ") || !strings.HasSuffix(printed[1], " 2") ||
		!strings.Contains(printed[2], "the rest is left out") {
		t.Errorf("it printed %d lines: %.40q", len(printed), printed)
	}
}
