package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/platform/process"
)

func TestMain(m *testing.M) {
	if process.Role() == Role {
		os.Exit(Serve())
	}
	os.Exit(m.Run())
}

var includes = map[string]string{
	"acme.Base":  "var Base = Class.create();\nBase.prototype = { hello: function () { return 'hello ' + this.who; },\n fail: function () { null.x; } };",
	"acme.Child": "var Child = Class.create();\nChild.prototype = Object.extendsObject(Base, { initialize: function (who) { this.who = who; } });",
	"Spinner":    "var Spinner = 1;\nfor (var i = 0; ; i++) { Spinner++; }",
}

func host(_ context.Context, request string, args []string) (string, error) {
	if request == "find" {
		if strings.Contains(args[0], "missing") {
			return "[]", nil
		}
		return `[{"name": "found", "cpus": 2}]`, nil
	}
	return includes[args[0]], nil
}

func call(t *testing.T, box *Sandbox, body string) (string, error) {
	result, err := box.Run(t.Context(), Call{
		Mode: Function, Name: "S", Function: "f", Source: "function f() {\n" + body + "\n}", Includes: []string{"acme.Base", "acme.Child", "Spinner"},
	}, host)
	return string(result), err
}

func TestScriptsFindWhatServiceNowGivesThem(t *testing.T) {
	var box Sandbox
	defer box.Close()
	sourceMap := filepath.Join(t.TempDir(), "missing.map")
	for body, want := range map[string]string{
		`return new acme.Child("you").hello()`:                                        `"hello you"`,
		`return new global.JSON().encode(global.JSON.parse('{"b":1,"a":2}'))`:         `"{\"b\":1,\"a\":2}"`,
		`var g = new GlideRecord("t"); g.query(); g.next(); return [g.name, g.cpus]`:  `["found",2]`,
		`var g = new GlideRecord("t"); g.get("a"); g.get("missing"); return [g.name]`: `[""]`,
		`var d = new GlideDateTime("2026-02-28 23:59:59"); d.addSeconds(1); return d`: `"2026-03-01 00:00:00"`,
		`globalThis.left = (globalThis.left || 0) + 1; return left`:                   `1`,
		`return typeof left + typeof require + typeof process`:                        `"undefinedundefinedundefined"`,
		`return eval("1\n//# sourceMappingURL=file://` + sourceMap + `")`:             `1`,
		`return`: ``,
	} {
		if got, err := call(t, &box, body); got != want || err != nil {
			t.Errorf("%s\ngave %s, %v; want %s", body, got, err, want)
		}
	}
}

func TestABadScriptFailsByNameAndTheNextOneRuns(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"throws":             {`throw {code: 7}`, `"S" failed at line 2: {"code":7}`},
		"throws in include":  {`new acme.Base().fail()`, `at line 2, in "acme.Base" at line 3: TypeError`},
		"throws a trap":      {`throw {toString() { throw 1; }}`, `can't be shown`},
		"lacks a call":       {`new GlideRecord("t").insert()`, `GlideRecord.insert() is not available`},
		"recurses":           {`return f()`, `it recursed too deep`},
		"loops in include":   {`try { Spinner } catch (e) { return 1 }`, `in "Spinner" at line 2: it ran longer than 10 s`},
		"loops in built-in":  {`/^(a+)+\1$/.test("a".repeat(64) + "b")`, `it ran longer than 10 s`},
		"eats memory":        {`var all = []; while (true) all.push(new ArrayBuffer(64e6))`, `memory`},
		"recurses built-in":  {`var a = []; a.push(a); a.flat(Infinity)`, `"S" failed`},
		"returns too much":   {`return "x".repeat(65 << 20)`, `"S" failed`},
		"returns a circular": {`var a = {}; a.a = a; return a`, `circular`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var box Sandbox
			defer box.Close()
			if _, err := call(t, &box, c.body); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
			if got, err := call(t, &box, "return 1"); got != "1" {
				t.Errorf("the next call gave %s, %v", got, err)
			}
		})
	}
}
