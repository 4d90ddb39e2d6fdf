package tfconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/fault"
	"cmpd/internal/jsonval"

	"github.com/zclconf/go-cty/cty"
)

// Check gives a value in the variable's type, and reports at location what doesn't fit. No message
// quotes the value, which may be a secret. The engine's own message would.
func (v *Variable) Check(problems *fault.Problems, location string, value any) any {
	before := len(*problems)
	if value == nil && !v.Nullable && v.declaredDefault == cty.NilVal {
		problems.Add(location, "this must not be null")
	}
	value = v.Type.check(problems, location, value)
	if len(*problems) == before {
		if _, err := v.finish(fromJSON(value)); err != nil {
			problems.Add(location, "%s", err)
		}
	}
	return value
}

// hugeExponent would take minutes to write out in digits.
var hugeExponent = regexp.MustCompile(`[eEpP][-+]?0*[1-9]\d{3,}$`)

func (t *Type) check(problems *fault.Problems, location string, value any) any {
	if value == nil {
		return nil
	}
	if number, ok := value.(json.Number); ok && t.Kind != String && hugeExponent.MatchString(string(number)) {
		problems.Add(location, "this must be a number with an exponent under 1000")
		return nil
	}
	converted, want := t.convert(problems, location, value)
	if want != "" {
		problems.Add(location, "this must be %s, and is %s", want, jsonval.Describe(value))
		return nil
	}
	return converted
}

// convert gives a description of what it needs, if value is something else.
func (t *Type) convert(problems *fault.Problems, location string, value any) (converted any, want string) {
	items, isList := value.([]any)
	object, isObject := value.(map[string]any)
	switch {
	case t.Kind == Any:
		jsonval.Walk(value, func(leaf any) {
			if number, ok := leaf.(json.Number); ok && hugeExponent.MatchString(string(number)) {
				want = "a number with an exponent under 1000"
			}
		})
		return value, want
	case t.Kind == Object && isObject:
		return t.checkObject(problems, location, object), ""
	case t.Kind == Map && isObject:
		out := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			out[key] = t.Element.check(problems, location+"."+key, object[key])
		}
		return out, ""
	case isList && (t.Kind == List || t.Kind == Set || t.Kind == Tuple && len(items) == len(t.Attributes)):
		out := make([]any, len(items))
		for i, item := range items {
			element := t.Element
			if t.Kind == Tuple {
				element = t.Attributes[i].Type
			}
			out[i] = element.check(problems, fmt.Sprintf("%s[%d]", location, i), item)
		}
		return out, ""
	case !isList && !isObject:
		if scalar := t.scalar(jsonval.Text(value)); scalar != nil {
			return scalar, ""
		}
	}
	return nil, t.describe()
}

// scalar keeps the spelling of a number that is given for a string, where the engine would turn 1.10 into "1.1".
func (t *Type) scalar(text string) any {
	const maxDigits = 1000
	switch {
	case t.Kind == String:
		return text
	case t.Kind == Bool && (text == "1" || text == "0" || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return text == "1" || strings.EqualFold(text, "true")
	case t.Kind == Number && len(text) <= maxDigits && !hugeExponent.MatchString(text):
		if number, err := cty.ParseNumberVal(text); err == nil {
			return toJSON(number)
		}
	}
	return nil
}

func (t *Type) describe() string {
	switch t.Kind {
	case String:
		return "text"
	case Number:
		return "a number"
	case Bool:
		return "true or false"
	case List, Set:
		return "a list"
	case Tuple:
		return fmt.Sprintf("a list of %d items", len(t.Attributes))
	}
	return "an object"
}

// checkObject refuses an unknown attribute, which the engine would drop, typo and all.
func (t *Type) checkObject(problems *fault.Problems, location string, object map[string]any) any {
	out := map[string]any{}
	var names []string
	for _, attribute := range t.Attributes {
		names = append(names, attribute.Name)
		if value, given := object[attribute.Name]; given {
			out[attribute.Name] = attribute.Type.check(problems, location+"."+attribute.Name, value)
		} else if !attribute.Optional {
			problems.Add(location+"."+attribute.Name, "this attribute is required")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if _, known := out[key]; !known {
			problems.Add(location+"."+key, "unknown attribute %q%s", key, fault.Suggest(key, names))
		}
	}
	return out
}
