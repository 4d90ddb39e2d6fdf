package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// promise compares an OpenAPI document with a later one, and lists what a client of the first would trip over.
type promise struct {
	was, now Value
	broken   []string
	seen     map[string]bool
}

func brokenPromises(was, now Value) []string {
	p := &promise{was: was, now: now, seen: map[string]bool{}}
	for path, methods := range Members(was, "paths") {
		for method, operation := range Members(methods) {
			p.operation(strings.ToUpper(method)+" "+path, operation, Member(now, "paths", path, method))
		}
	}
	slices.Sort(p.broken)
	return p.broken
}

// words gives a list, or one word, as a list.
func words(v Value, key string) (all []string) {
	if word, ok := Member(v, key).Any.(string); ok {
		return []string{word}
	}
	for _, item := range v.List(key) {
		all = append(all, item.String())
	}
	return all
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(word string) bool { return slices.Contains(some, word) })
}

func (p *promise) breaks(where, format string, args ...any) {
	p.broken = append(p.broken, where+" "+fmt.Sprintf(format, args...))
}

func (p *promise) isKept(where string, now Value) bool {
	if now.Any == nil {
		p.breaks(where, "is removed")
	}
	return now.Any != nil
}

func (p *promise) staysOptional(where string, was, now Value) {
	if now.Text("required") == "true" && was.Text("required") != "true" {
		p.breaks(where, "is newly required")
	}
}

func (p *promise) operation(where string, was, now Value) {
	if !p.isKept(where, now) {
		return
	}
	parameters := func(operation Value) Value {
		all := Object{}
		for _, parameter := range operation.List("parameters") {
			all[parameter.Text("in")+" "+parameter.Text("name")] = parameter.Any
		}
		return ValueOf(all)
	}
	before, after := parameters(was), parameters(now)
	for name, parameter := range Members(before) {
		if p.isKept(where+" "+name, Member(after, name)) {
			p.schema(where+" "+name, parameter.At("schema"), Member(after, name, "schema"), true)
		}
	}
	for name, parameter := range Members(after) {
		p.staysOptional(where+" "+name, Member(before, name), parameter)
	}
	p.staysOptional(where+" body", was.At("requestBody"), now.At("requestBody"))
	p.content(where+" body", was.At("requestBody"), now.At("requestBody"), true)
	for status, reply := range Members(was, "responses") {
		if at, later := where+" "+status, Member(now, "responses", status); p.isKept(at, later) {
			p.content(at, reply, later, false)
			for name := range Members(reply, "headers") {
				p.isKept(at+" header "+name, Member(later, "headers", name))
			}
		}
	}
}

func (p *promise) content(where string, was, now Value, sent bool) {
	for mediaType, content := range Members(was, "content") {
		if later := Member(now, "content", mediaType); p.isKept(where+" "+mediaType, later) {
			p.schema(where, content.At("schema"), later.At("schema"), sent)
		}
	}
}

func resolve(document, schema Value) (string, Value) {
	if ref, ok := Member(schema, "$ref").Any.(string); ok {
		return ref, Member(document, strings.Split(ref, "/")[1:]...)
	}
	return "", schema
}

// schema takes whether the client sends the value. What it sends may be widened, and what it gets may be narrowed.
func (p *promise) schema(where string, was, now Value, sent bool) {
	oldRef, was := resolve(p.was, was)
	newRef, now := resolve(p.now, now)
	pair := fmt.Sprint(oldRef, " ", newRef, sent)
	if was.Any == nil || oldRef != "" && p.seen[pair] {
		return
	}
	p.seen[pair] = true
	narrow, wide := words(now, "type"), words(was, "type")
	if sent {
		narrow, wide = wide, narrow
	}
	// With no type, a value may be anything.
	if wide != nil && (narrow == nil || len(without(narrow, wide)) > 0) || was.Text("format") != now.Text("format") {
		p.breaks(where, "is retyped from %s %s to %s %s", was.Text("type"), was.Text("format"), now.Text("type"),
			now.Text("format"))
		return
	}
	if choices := words(now, "enum"); sent && choices != nil &&
		(words(was, "enum") == nil || len(without(words(was, "enum"), choices)) > 0) {
		p.breaks(where, "no longer takes all that it did")
	}
	for name, field := range Members(was, "properties") {
		at, later := where+"."+name, Member(now, "properties", name)
		if !p.isKept(at, later) {
			continue
		}
		p.schema(at, field, later, sent)
		if !sent && slices.Contains(without(words(was, "required"), words(now, "required")), name) {
			p.breaks(at, "may now be left out")
		}
	}
	for _, name := range without(words(now, "required"), words(was, "required")) {
		if sent {
			p.breaks(where+"."+name, "is newly required")
		}
	}
	for _, inner := range []string{"items", "additionalProperties"} {
		if _, isSchema := was.At(inner).Any.(Object); isSchema {
			p.schema(where+"[]", was.At(inner), now.At(inner), sent)
		}
	}
	for _, list := range []string{"oneOf", "anyOf", "allOf"} {
		for i, choice := range was.List(list) {
			if at, later := fmt.Sprintf("%s(%d)", where, i), now.At(fmt.Sprint(list, ".", i)); p.isKept(at, later) {
				p.schema(at, choice, later, sent)
			}
		}
	}
}

func TestEachBreakOfAnAPIIsFound(t *testing.T) {
	const document = `{"paths": {"/a": {"post": {
		"parameters": [{"in": "query", "name": "q", "schema": {"type": "string", "enum": ["x", "y"]}}],
		"requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/a.In"}}}},
		"responses": {"200": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/a.Out"}}}}}}}},
		"components": {"schemas": {
			"a.In": {"type": "object", "required": [], "properties": {"size": {"type": "integer"}}},
			"a.Out": {"type": "object", "required": ["id"], "properties": {"id": {"type": "number"},
				"tags": {"type": "array", "items": {"type": "boolean"}}, "next": {"$ref": "#/components/schemas/a.Out"}}}}}}`
	for _, c := range [][3]string{
		{`"/a"`, `"/b"`, "POST /a is removed"},
		{`"name": "q"`, `"name": "r"`, "POST /a query q is removed"},
		{`"name": "q"`, `"name": "q", "required": true`, "POST /a query q is newly required"},
		{`"parameters": [`, `"parameters": [{"in": "header", "name": "h", "required": true}, `,
			"POST /a header h is newly required"},
		{`["x", "y"]`, `["x"]`, "POST /a query q no longer takes all that it did"},
		{`"requestBody": {`, `"requestBody": {"required": true, `, "POST /a body is newly required"},
		{`"required": []`, `"required": ["size"]`, "POST /a body.size is newly required"},
		{`"integer"`, `"string"`, "POST /a body.size is retyped from integer  to string "},
		{`"200"`, `"202"`, "POST /a 200 is removed"},
		{`"tags"`, `"labels"`, "POST /a 200.tags is removed"},
		{`"boolean"`, `["boolean", "null"]`, `POST /a 200.tags[] is retyped from boolean  to ["boolean","null"] `},
		{`["id"]`, `[]`, "POST /a 200.id may now be left out"},
		{`"integer"`, `["integer", "string"]`, ""},
		{`["x", "y"]`, `["x", "y", "z"]`, ""},
		{`["id"], "properties": {`, `["id", "more"], "properties": {"more": {}, `, ""},
		{`a.Out`, `b.Out`, ""},
	} {
		was, now := Must(jsonval.Decode([]byte(document))),
			Must(jsonval.Decode([]byte(strings.ReplaceAll(document, c[0], c[1]))))
		Equal(t, strings.Join(brokenPromises(ValueOf(was), ValueOf(now)), "; "), c[2])
	}
}
