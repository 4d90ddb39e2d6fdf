package jsonval

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Child gives the member of an object, or the item of a list, that key names.
func Child(value any, key string) (any, bool) {
	switch v := value.(type) {
	case map[string]any:
		child, ok := v[key]
		return child, ok
	case []any:
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(v) {
			return v[i], true
		}
	}
	return nil, false
}

// At follows a dotted path, such as tags.Name or disks.0.size. It gives nil where the path ends early.
func At(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		value, _ = Child(value, key)
	}
	return value
}

// ForScript copies a value for JavaScript, which would round an integer above 2^53: those become strings.
func ForScript(value any) any {
	const maxExact = 1<<53 - 1
	return Map(value, func(leaf any) any {
		number, ok := leaf.(json.Number)
		if !ok || strings.ContainsAny(string(number), ".eE") {
			return leaf
		}
		if n, err := number.Int64(); err != nil || n > maxExact || n < -maxExact {
			return string(number)
		}
		return leaf
	})
}

// Depth counts the levels of objects and lists in a value.
func Depth(value any) int {
	deepest := 0
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			deepest = max(deepest, Depth(item))
		}
	case map[string]any:
		for _, item := range v {
			deepest = max(deepest, Depth(item))
		}
	default:
		return 0
	}
	return deepest + 1
}
