package driver

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// KnownAfterApply is shown where a value is known only after the apply.
const KnownAfterApply = "(known after apply)"

// Pending is such a value. No user's text is taken for one.
type Pending struct{}

// Attribute is one value that differs.
type Attribute struct {
	Path              string `json:"path" doc:"Such as tags.Name or ingress[0].to_port."`
	Before            any    `json:"before"`
	After             any    `json:"after"`
	ForcesReplacement bool   `json:"forces_replacement,omitempty"`
}

// Compare lists the leaves in which two values differ. Handles are compared by their secrets, and shown masked.
func Compare(before, after any, redactor *seal.Redactor) []Attribute {
	found := []Attribute{}
	var visit func(path string, before, after any)
	visit = func(path string, before, after any) {
		oldObject, wasObject := before.(map[string]any)
		newObject, isObject := after.(map[string]any)
		oldList, wasList := before.([]any)
		newList, isList := after.([]any)
		switch {
		case (wasObject || before == nil) && (isObject || after == nil):
			for _, key := range keysOfBoth(oldObject, newObject) {
				visit(JoinPath(path, key), oldObject[key], newObject[key])
			}
		case (wasList || before == nil) && (isList || after == nil):
			for i := range max(len(oldList), len(newList)) {
				oldItem, _ := jsonval.Child(oldList, strconv.Itoa(i))
				newItem, _ := jsonval.Child(newList, strconv.Itoa(i))
				visit(JoinPath(path, json.Number(strconv.Itoa(i))), oldItem, newItem)
			}
		case after == Pending{} || jsonval.Text([]any{seal.Reveal(before)}) != jsonval.Text([]any{seal.Reveal(after)}):
			found = append(found, Attribute{
				Path: redactor.Text(path), Before: shown(before, redactor), After: shown(after, redactor),
			})
		}
	}
	visit("", before, after)
	return found
}

func shown(value any, redactor *seal.Redactor) any {
	return jsonval.Map(redactor.Value(value), func(leaf any) any {
		if (leaf == Pending{}) {
			return KnownAfterApply
		}
		return leaf
	})
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

var plainKey = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// JoinPath adds a key, or the number of an item, to the path of an Attribute.
func JoinPath(path string, step any) string {
	key, isKey := step.(string)
	switch {
	case !isKey:
		return path + "[" + jsonval.Text(step) + "]"
	case !plainKey.MatchString(key):
		return path + "[" + jsonval.Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// IsWithin reports whether an address, or the path of an Attribute, is the outer one or a part of it.
func IsWithin(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Matches reports whether one of the addresses is the target, or within it.
func Matches(target string, addresses []string) bool {
	return slices.ContainsFunc(addresses, func(address string) bool { return IsWithin(address, target) })
}
