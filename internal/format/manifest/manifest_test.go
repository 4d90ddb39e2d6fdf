package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

func read(t *testing.T, text string) string {
	t.Helper()
	documents, err := Parse("f", []byte(text), &Outside{
		Env: func(name string) (string, bool) { return "$" + name, true },
	})
	if err != nil {
		return err.Error()
	}
	var values []any
	for _, document := range documents {
		values = append(values, document.Value)
	}
	return jsonval.Text(values)
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"a: [007, 1.10, no, 0x1F, 1e3, 2026-01-02, 9007199254740993, true, ~, '1']": `[{"a":["007",1.10,"no","0x1F",1e3,"2026-01-02",9007199254740993,true,null,"1"]}]`,
		"{\n\t\"a\": \"\\/\\ud83d\\ude00\"\n}":                                      `[{"a":"/😀"}]`,
		"- &x {a: 1, b: 1}\n- {<<: *x, b: 2}":                                       `[{"a":1,"b":1},{"a":1,"b":2}]`,
		"a: {env: X}\nvariables: {env: account.name}":                               `[{"a":"$X","variables":{"env":"account.name"}}]`,
		"fields: {tags: {default: {env: prod}}, key: {value: {env: KEY}}}":          `[{"fields":{"key":{"value":"$KEY"},"tags":{"default":{"env":"prod"}}}}]`,
	} {
		if got := read(t, text); got != want {
			t.Errorf("%s\ngave %s\nwant %s", text, got, want)
		}
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "a: |\n  é\n  x\n---\nb: 2\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, saved := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16,
		"\n\n---\n# nothing\n---\n" + clean + "---\n\n", strings.TrimSpace(clean),
	} {
		if got, want := read(t, saved), read(t, clean); got != want {
			t.Errorf("%q\ngave %s\nwant %s", saved, got, want)
		}
	}
}

func TestAliasesCannotMakeAnEndlessValue(t *testing.T) {
	text := "a: &a [1, 1, 1, 1, 1, 1, 1, 1]\n"
	for letter := 'b'; letter < 'm'; letter++ {
		text += strings.NewReplacer("N", string(letter), "P",
			string(letter-1)).Replace("N: &N [*P, *P, *P, *P, *P, *P, *P, *P]\n")
	}
	for _, text := range []string{text, "a: &a [*a]"} {
		if got := read(t, text); !strings.Contains(got, "more than") {
			t.Errorf("got %.200s", got)
		}
	}
}

func TestAProblemIsLocatedAtItsNearestField(t *testing.T) {
	documents, _ := Parse("f", []byte("a: 1\n---\nb:\n  - c: 1\n    d: |\n      x\n      y\n"), nil)
	for problem, want := range map[fault.Problem]string{
		{Location: "missing"}: "f:3", {Location: "b[0].missing"}: "f:4",
		{Location: "b[0].d"}: "f:5", {Location: "b[0].d", Line: 2}: "f:7",
	} {
		if got := documents[1].Locate(problem); got != want {
			t.Errorf("%v is at %s, want %s", problem, got, want)
		}
	}
}

func TestBrokenJSONIsReportedAsJSON(t *testing.T) {
	_, err := Parse("f.json", []byte("{\n// note\n\"a\": 1,\n\"b\" 2]"), nil)
	if err == nil || !strings.HasPrefix(err.Error(), "f.json:2: this is not valid JSON") {
		t.Errorf("got %v", err)
	}
}

func TestAMapWithTheKeyEnvIsReadAsAVariableOnlyWhereTextIsMeant(t *testing.T) {
	outside := &Outside{Env: func(name string) (string, bool) { return "of " + name, true }}
	for written, isRead := range map[string]bool{
		`set: {tags: %s}`: false, `set: %s`: false, `labels: %s`: false, `parts: [{labels: %s}]`: false,
		`parameters: [{default: %s}]`: false, `parts: [{parameters: {tags: %s}}]`: false, `outputs: {tags: %s}`: false,
		`interfaces: [{operations: [{set: {tags: %s}}]}]`: false, `options: [{when: %s}]`: false,
		`fields: {zone: {pool: {filter: %s}}}`: false, `pull_requests: {variables: %s}`: false,
		`secret: %s`: true, `when: %s`: true, `fields: {labels: %s}`: true, `headers: {X-Key: %s}`: true,
	} {
		documents, err := Parse("f.yaml", fmt.Appendf(nil, written, "{env: dev}"), outside)
		if err != nil || strings.Contains(fmt.Sprint(documents[0].Value), "of dev") != isRead {
			t.Errorf("%s gave %v, %v", written, documents, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("a: &x {b: [1, 1.10, no], <<: {c: ~}}\nd: *x\n---\n- {secret: {env: A}, e: {file: ./f}}\n"))
	f.Add([]byte("\ufeff{\"items\":\t[{\"a\": \"\\ud83d\\ude00\\/\"}]}"))
	outside := &Outside{
		Env:  func(name string) (string, bool) { return name, true },
		File: func(path string) ([]byte, string, error) { return nil, path, nil },
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, _ := Parse("f.json", data, outside)
		for _, document := range documents {
			if _, err := json.Marshal(document.Value); err != nil {
				t.Errorf("it gave what is no JSON: %v", err)
			}
		}
	})
}

func TestASyntaxErrorIsOnItsOwnLine(t *testing.T) {
	for text, line := range map[string]int{
		"a: 1\nb: 2\n\tc: 3\nd: 4":                    3,
		"a: 1\nb: [x, y\nc: 3\nd: 4":                  2,
		"a: [x, y\nc: 3\nd: 4":                        1,
		"a: 1\nb: {x: 1\nc: 3\n":                      2,
		"a: 1\nb:\n  c: 1\n  d: 2\n e: 3\nf: 4":       5,
		"a: 1\nb:\n  - x\n  - y\n  z: 1\nf: 4":        5,
		"a: 1\nb: 2\n- c\nd: 4":                       3,
		"a: 1\nb: 2\n  c: 3\nd: 4":                    3,
		"a: 1\nb 2\nc: 3":                             2,
		"a: 'x\n  y'\nb: \"open\nc: 3\nd: 4":          3,
		"a: 1\n---\nb: 1\nc: \"x\" y\nd: 4":           4,
		"a: '*x'\nb: *x\nc: 3":                        2,
		"a: 1\nb: \x01\nc: 3":                         2,
		"a: 1\nb: |\n  text\n  more\n\tlast\nc: @x\n": 5,
	} {
		if got := read(t, text); !strings.HasPrefix(got, fmt.Sprintf("f:%d: this is not valid YAML", line)) {
			t.Errorf("%q gave %s, want line %d", text, got, line)
		}
	}
}

func TestAProblemInAQuotedScriptIsOnTheScriptsLine(t *testing.T) {
	documents, _ := Parse("f", []byte("a: 1\nsource: \"x\\ny\\nz\"\nb: 2"), nil)
	if got := documents[0].Locate(fault.Problem{Location: "source", Line: 3}); got != "f:2" {
		t.Errorf("it is at %s", got)
	}
}
