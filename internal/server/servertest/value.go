package servertest

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
)

// Value is JSON that a test looks into.
type Value struct{ Any any }

// ValueOf wraps what has been decoded from JSON.
func ValueOf(decoded any) Value { return Value{decoded} }

// At gives what is at a path such as items.0.name.
func (v Value) At(path string) Value { return ValueOf(jsonval.At(v.Any, path)) }

// Text is At, as text.
func (v Value) Text(path string) string { return v.At(path).String() }

func (v Value) String() string { return jsonval.Text(v.Any) }

// List gives the items of the list at a path.
func (v Value) List(path string) []Value {
	items, _ := v.At(path).Any.([]any)
	values := make([]Value, len(items))
	for i, item := range items {
		values[i] = ValueOf(item)
	}
	return values
}

// Column gives one field of each entry of a list, joined.
func (v Value) Column(list, field string) string {
	var texts []string
	for _, entry := range v.List(list) {
		texts = append(texts, entry.Text(field))
	}
	return strings.Join(texts, " ")
}

// Member is at for keys that may hold dots.
func Member(v Value, keys ...string) Value {
	for _, key := range keys {
		fields, _ := v.Any.(Object)
		v = ValueOf(fields[key])
	}
	return v
}

// Members goes through the fields of an object, in the order of their names.
func Members(v Value, keys ...string) func(yield func(string, Value) bool) {
	fields, _ := Member(v, keys...).Any.(Object)
	return func(yield func(string, Value) bool) {
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if !yield(key, ValueOf(fields[key])) {
				return
			}
		}
	}
}

// Object is a JSON object.
type Object = map[string]any

// Number gives a JSON number with exactly these digits.
func Number(digits string) json.Number { return json.Number(digits) }
