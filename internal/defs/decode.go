package defs

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// Decoder is a field that reads itself from a JSON value. Its error must not quote the value.
type Decoder interface{ DecodeValue(value any) error }

// Shorthand is a struct for which the value of one field, which it names, may stand alone.
type Shorthand interface{ Shorthand() string }

// Decode fills what into points to from a JSON value. Unlike encoding/json it reports every bad field
// by its path, and takes what YAML makes of unquoted text: 1.10 for a string is "1.10".
func Decode(problems *fault.Problems, path string, value, into any) {
	decode(problems, path, value, reflect.ValueOf(into).Elem())
}

func decode(problems *fault.Problems, path string, value any, into reflect.Value) {
	if value == nil {
		return
	}
	if decoder, ok := reflect.TypeAssert[Decoder](into.Addr()); ok {
		if err := decoder.DecodeValue(value); err != nil {
			problems.Add(path, "%s", err)
		}
		return
	}
	if short, ok := reflect.TypeAssert[Shorthand](into); ok && into.Kind() == reflect.Struct {
		if _, isObject := value.(map[string]any); !isObject {
			value = map[string]any{short.Shorthand(): value}
		}
	}
	if want := decodeByKind(problems, path, value, into); want != "" {
		problems.Add(path, "this must be %s, and is %s", want, jsonval.Describe(value))
	}
}

// decodeByKind gives a description of what it needs, if value is something else.
func decodeByKind(problems *fault.Problems, path string, value any, into reflect.Value) string {
	text, isScalar := Scalar(value)
	switch into.Kind() {
	case reflect.Interface:
		into.Set(reflect.ValueOf(value))
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		decode(problems, path, value, into.Elem())
	case reflect.String:
		if !isScalar {
			return "text"
		}
		into.SetString(text)
	case reflect.Bool:
		if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return "true or false"
		}
		into.SetBool(strings.EqualFold(text, "true"))
	case reflect.Int:
		n, err := strconv.Atoi(text)
		if err != nil {
			return "a whole number"
		}
		into.SetInt(int64(n))
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			return "a list"
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			decode(problems, fmt.Sprintf("%s[%d]", path, i), item, into.Index(i))
		}
	default:
		object, ok := value.(map[string]any)
		if !ok {
			return "an object"
		}
		decodeObject(problems, path, object, into)
	}
	return ""
}

func decodeObject(problems *fault.Problems, path string, object map[string]any, into reflect.Value) {
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
		for _, key := range Keys(object) {
			item := reflect.New(into.Type().Elem()).Elem()
			decode(problems, Join(path, key), object[key], item)
			into.SetMapIndex(reflect.ValueOf(key), item)
		}
		return
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Index
		}
	}
	for _, key := range Keys(object) {
		if index, ok := fields[key]; ok {
			decode(problems, Join(path, key), object[key], into.FieldByIndex(index))
		} else {
			problems.Add(Join(path, key), "unknown field %q%s", key, fault.Suggest(key, Keys(fields)))
		}
	}
}

// Scalar gives the text of a string, number or boolean.
func Scalar(value any) (string, bool) {
	switch value.(type) {
	case string, json.Number, bool:
		return jsonval.Text(value), true
	}
	return "", false
}

// IsKept reports whether a value is {set: true}, which stands for a stored secret.
func IsKept(value any) bool {
	object, _ := value.(map[string]any)
	return len(object) == 1 && object["set"] == true
}

// Join adds a key to the path of a field.
func Join(path, key string) string {
	if path == "" || key == "" {
		return path + key
	}
	return path + "." + key
}
