package tfconfig

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// listOf writes a JSON list of about that many bytes, in which # counts up.
func listOf(item string) func(int) string {
	return func(size int) string {
		var out strings.Builder
		for i := 0; out.Len() < size; i++ {
			out.WriteString("," + strings.ReplaceAll(item, "#", fmt.Sprint(i)))
		}
		return "[" + out.String()[1:] + "]"
	}
}

func textOf(part string) func(int) string {
	return func(size int) string { return jsonval.Quote(strings.Repeat(part, 1+size/len(part))) }
}

func always(text string) func(int) string { return func(int) string { return text } }

// nested writes lists within lists, with lengths and leaves that differ, which cty has to reconcile.
func nested(depth int) string {
	if depth == 0 {
		return `1`
	}
	return "[[" + nested(depth-1) + `],[],[null,` +
		strings.Repeat("[", depth) + `"a"` + strings.Repeat("]", depth) + "]]"
}

// eachDearOrder gives visit the check of each order that is shaped to be dear, at each size.
func eachDearOrder(t testing.TB, sizes []int, visit func(name string, check func() fault.Problems)) {
	wide := "list(object({"
	for i := range 60 {
		wide += fmt.Sprintf("a%d = optional(list(string), [\"a\"]),", i)
	}
	for _, c := range []struct {
		kind, condition string
		value           func(size int) string
	}{
		{"list(string)", `length(distinct(var.x)) > 0`, listOf(`"#"`)},
		{"list(number)", `length(distinct(var.x)) > 0`, listOf(`#.1e-300`)},
		{"set(number)", `sum(var.x) > 0`, listOf(`#e999`)},
		{"list(string)", `alltrue([for a in var.x : alltrue([for b in var.x : a != "" || b != ""])])`, listOf(`"#"`)},
		{"set(object({a = set(string)}))", `length(var.x) > 0`, listOf(`{"a":["#","b"]}`)},
		{wide + "}))", `length(var.x) > 0`, listOf(`{      }`)},
		{"list(any)", `length(flatten(var.x)) > 0`, listOf(`{"k#":[#]}`)},
		{"list(any)", `length(var.x) > 0`, func(size int) string { return nested(min(size/256+3, 40)) }},
		{"any", `can(tolist(var.x))`, func(size int) string { return nested(min(size/256+3, 40)) }},
		{"any", `can(toset(var.x))`, func(size int) string {
			return strings.Repeat("[", min(size, 5000)) + strings.Repeat("]", min(size, 5000))
		}},
		{"map(list(bool))", `length(var.x) > 0`, func(size int) string {
			return "{" + textOf("k")(size/2) + ":" + listOf("#")(size/2) + "}"
		}},
		{"object({a = string})", `var.x.a != ""`, func(size int) string { return "{" + textOf("k")(size) + ":1}" }},
		{"number", `var.x % 2 == 0`, textOf("1")},
		{"string", `var.x % 2 == 0`, always(`"1e600000000"`)},
		{"string", `can(tostring(tonumber(trimspace(var.x))))`, always(`" 1e600000000"`)},
		{"string", `can(jsonencode(jsondecode(var.x)))`, always(`"[1e600000000]"`)},
		{"string", `can(jsondecode(var.x))`, textOf("[")},
		{"string", `can(format(var.x, "a"))`, always(`"%999999999s"`)},
		{"string", `can(format(var.x, var.x))`, textOf("%[1]s")},
		{"number", `can(format("%${var.x}s", "a"))`, always(`999999999`)},
		{"number", `can(range(0, 1, var.x))`, always(`1e-900`)},
		{"string", `can(parseint(var.x, 62))`, textOf("z")},
		{"string", `can(replace(var.x, "", var.x))`, textOf("a")},
		{"string", `can(replace(var.x, "/a*b|a/", ""))`, textOf("a")},
		{"string", `can(join(var.x, split("", var.x)))`, textOf("a")},
		{"string", `can(regex(var.x, var.x))`, textOf("(.?){999}")},
		{"string", `can(regex(var.x, "a"))`, textOf(`(?i)[\pL\pN]`)},
		{"string", `can(regex(var.x, "a"))`, textOf(`(?i)[B-\x{1e942}]`)},
		{"string", `length(regexall("a*b|a", var.x)) > 0`, textOf("a")},
		{"string", `length(var.x) > 0`, textOf("\u0301")},
	} {
		module := withRules(t, c.kind, c.condition)
		last := ""
		for _, size := range sizes {
			text := c.value(size)
			if text == last {
				continue
			}
			last = text
			value, err := jsonval.Decode([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			visit(fmt.Sprintf("%.40s, %s, %d bytes", c.kind, c.condition, len(text)), func() (problems fault.Problems) {
				module.Validate(map[string]any{"x": module.Variable("x").Check(&problems, "x", value)})
				return problems
			})
		}
	}
}

// Without the budgets, many of these would not end.
func TestTheCheckOfADearValueEndsWithAShortAnswer(t *testing.T) {
	eachDearOrder(t, []int{8, 1 << 9, 1 << 13, 1 << 18}, func(name string, check func() fault.Problems) {
		if size := len(jsonval.Text(check())); size > 1<<16 {
			t.Errorf("%s: the problems take %d bytes", name, size)
		}
	})
}

// BenchmarkDearestOrder compares the dearest check with the mere decoding of an order of the largest size.
func BenchmarkDearestOrder(b *testing.B) {
	cost := func(work func()) (seconds, bytes float64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		work()
		seconds = time.Since(start).Seconds()
		runtime.ReadMemStats(&after)
		return seconds, float64(after.TotalAlloc - before.TotalAlloc)
	}
	// Past the budgets, only the largest is worth its time.
	sizes := []int{4 << 20}
	for size := 8; size <= 1<<17; size *= 2 {
		sizes = append(sizes, size)
	}
	largest := []byte(listOf(`{"a":#}`)(sizes[0]))
	for b.Loop() {
		var worstTime, worstBytes float64
		eachDearOrder(b, sizes, func(_ string, check func() fault.Problems) {
			seconds, bytes := cost(func() { check() })
			worstTime, worstBytes = max(worstTime, seconds), max(worstBytes, bytes)
		})
		seconds, bytes := cost(func() { _, _ = jsonval.Decode(largest) })
		b.ReportMetric(worstTime/seconds, "time/decoding")
		b.ReportMetric(worstBytes/bytes, "memory/decoding")
	}
}

func TestValuesOfAUsualSizeAreWithinTheBudget(t *testing.T) {
	for _, c := range [][3]string{
		{"list(string)", `length(distinct(var.x)) != length(var.x)`, listOf(`"name-#"`)(2000)},
		{"list(object({a = string, b = number}))",
			`!alltrue([for o in var.x : can(regex("^[a-z0-9-]{1,63}$", o.a)) && o.b >= 0])`,
			listOf(`{"a":"n-#","b":#}`)(4000)},
		{"string", `!can(jsondecode(var.x))`,
			jsonval.Quote(listOf(`{"Effect":"Allow","Action":["service:Action#"]}`)(6000))},
		{"string", `length(var.x) < 16384`, textOf("a")(100_000)},
	} {
		value, _ := jsonval.Decode([]byte(c[2]))
		if withRules(t, c[0], c[1]).Validate(map[string]any{"x": value}) == nil {
			t.Errorf("%s was left to the engine", c[1])
		}
	}
}

func TestKeysThatAreTheSameInNormalFormAreLeftToTheEngine(t *testing.T) {
	module := withRules(t, "map(any)", `length(var.x) == 5`)
	var problems fault.Problems
	value := module.Variable("x").Check(&problems, "x", map[string]any{"\u00e9": "a", "e\u0301": true})
	same(t, []any{problems, module.Validate(map[string]any{"x": value})}, "[null,null]")
}
