// Package jsonval handles JSON values whose shape is the user's: nil, bool, string, json.Number,
// []any and map[string]any. Numbers keep their digits, which float64 would round above 2^53.
package jsonval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
)

// Unmarshal is json.Unmarshal with exact numbers.
func Unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the JSON value")
	}
	return nil
}

// Exact is a field that json.Unmarshal reads with exact numbers. Unlike Unmarshal, that makes no copy of a large text.
type Exact[T any] struct{ Value T }

// UnmarshalJSON is Unmarshal.
func (e *Exact[T]) UnmarshalJSON(data []byte) error { return Unmarshal(data, &e.Value) }

// Decode reads one JSON value.
func Decode(data []byte) (any, error) {
	var value any
	err := Unmarshal(data, &value)
	return value, err
}

// Marshal is json.Marshal without the escaping of <, > and &.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Text writes a value as it stands inside text: a string as it is, null as nothing, the rest as JSON.
func Text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case fmt.Stringer:
		return v.String()
	}
	data, err := Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(data)
}

// Of gives the JSON value that a struct encodes as.
func Of(value any) any {
	decoded, _ := Decode([]byte(Text(value)))
	return decoded
}

// Quote writes text as a JSON string.
func Quote(text string) string {
	data, _ := Marshal(text)
	return string(data)
}

// Shorten cuts text to about limit bytes, and says how much it left out.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}

// Map copies a value, passing each leaf through leaf.
func Map(value any, leaf func(any) any) any {
	return MapWithKeys(value, leaf, func(key string) string { return key })
}

// MapWithKeys is Map that also passes each object key through key.
func MapWithKeys(value any, leaf func(any) any, key func(string) string) any {
	switch v := value.(type) {
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = MapWithKeys(item, leaf, key)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, item := range v {
			out[key(name)] = MapWithKeys(item, leaf, key)
		}
		return out
	}
	return leaf(value)
}

// Overlay gives the members of base with those of over in their place, if both are objects. Otherwise it gives over.
func Overlay(base, over any) any {
	old, wasObject := base.(map[string]any)
	added, isObject := over.(map[string]any)
	if !wasObject || !isObject {
		return over
	}
	merged := make(map[string]any, len(old)+len(added))
	maps.Copy(merged, old)
	maps.Copy(merged, added)
	return merged
}

// Walk calls visit with each leaf of a value.
func Walk(value any, visit func(any)) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			Walk(item, visit)
		}
	case map[string]any:
		for _, item := range v {
			Walk(item, visit)
		}
	default:
		visit(value)
	}
}

// Describe names the type of a value for an error message, without showing the value.
func Describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "true or false"
	case string:
		return "text"
	case json.Number:
		return "a number"
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return "a secret"
}
