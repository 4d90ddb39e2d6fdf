package driver

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/numeral"
	"cmpd/internal/platform/fault"
)

const (
	// maxProblems are reported for one value, which may have a million.
	maxProblems = 50
	// maxKey is how much of a key a problem shows.
	maxKey = 200
)

// Check gives a value in the variable's type, and reports at location what doesn't fit. No message
// quotes the value, which may be a secret. The engine's own message would.
func (v *Variable) Check(problems *fault.Problems, location string, value any) any {
	c := checker{problems: problems, location: location, sensitive: v.Sensitive}
	if value == nil && !v.Nullable && !v.NullIsDefault {
		c.report("this must not be null")
	}
	value = c.check(v.Type, v.Split(value))
	if c.found == 0 && v.CheckWhole != nil {
		if err := v.CheckWhole(value); err != nil {
			c.report("%s", err)
		}
	}
	return value
}

// Split gives the items of a text, if the variable has a Separator. Any other value stays as it is.
func (v *Variable) Split(value any) any {
	text, isText := value.(string)
	if !isText || v.Separator == "" {
		return value
	}
	items := []any{}
	if text != "" {
		for item := range strings.SplitSeq(text, v.Separator) {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

// checker walks one value.
type checker struct {
	problems  *fault.Problems
	location  string
	sensitive bool
	// path leads from location to the part at hand. It is written out only for a problem.
	path  []step
	found int
}

// step is an index into a list, or a key if index is negative.
type step struct {
	index int
	key   string
}

func (c *checker) report(format string, args ...any) {
	if c.found++; c.found > maxProblems {
		return
	}
	location := c.location
	for _, s := range c.path {
		if s.index >= 0 {
			location += fmt.Sprintf("[%d]", s.index)
		} else {
			location += "." + jsonval.Shorten(s.key, maxKey)
		}
	}
	c.problems.Add(location, format, args...)
}

func (c *checker) reportAt(key, format string, args ...any) {
	c.path = append(c.path, step{-1, key})
	c.report(format, args...)
	c.path = c.path[:len(c.path)-1]
}

func (c *checker) checkAt(s step, t *Type, value any) any {
	c.path = append(c.path, s)
	value = c.check(t, value)
	c.path = c.path[:len(c.path)-1]
	return value
}

func (c *checker) check(t *Type, value any) any {
	if value == nil || c.found >= maxProblems {
		return nil
	}
	if number, ok := value.(json.Number); ok && t.Kind != String && numeral.HasHugeExponent(string(number)) {
		c.report("this must be a number with an exponent under 1000")
		return nil
	}
	converted, want := c.convert(t, value)
	if want != "" {
		c.report("this must be %s, and is %s", want, jsonval.Describe(value))
		return nil
	}
	return converted
}

// convert gives a description of what it needs, if value is something else.
func (c *checker) convert(t *Type, value any) (converted any, want string) {
	items, isList := value.([]any)
	object, isObject := value.(map[string]any)
	switch {
	case t.Kind == Any:
		jsonval.Walk(value, func(leaf any) {
			if number, ok := leaf.(json.Number); ok && numeral.HasHugeExponent(string(number)) {
				want = "free of numbers with an exponent of 1000 or more"
			}
		})
		return value, want
	case t.Kind == Object && isObject:
		return c.checkObject(t, object), ""
	case t.Kind == Map && isObject:
		out := make(map[string]any, len(object))
		for _, key := range slices.Sorted(maps.Keys(object)) {
			at := step{-1, key}
			if c.sensitive {
				at.key = "*" // a map's keys are part of the secret
			}
			out[key] = c.checkAt(at, t.Element, object[key])
		}
		return out, ""
	case isList && (t.IsList() || t.Kind == Tuple && len(items) == len(t.Members)):
		out := make([]any, len(items))
		for i, item := range items {
			out[i] = c.checkAt(step{index: i}, t.Item(i), item)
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
	switch {
	case t.Kind == String:
		return text
	case t.Kind == Bool &&
		(text == "1" || text == "0" || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return text == "1" || strings.EqualFold(text, "true")
	case t.Kind == Number:
		return numeral.Normal(text)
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
	case List, SetOf:
		return "a list"
	case Tuple:
		return fmt.Sprintf("a list of %d items", len(t.Members))
	}
	return "an object"
}

// checkObject refuses an unknown attribute, which the engine would drop, typo and all.
func (c *checker) checkObject(t *Type, object map[string]any) any {
	out := make(map[string]any, len(object))
	for _, attribute := range t.Members {
		if value, given := object[attribute.Name]; given {
			out[attribute.Name] = c.checkAt(step{-1, attribute.Name}, attribute.Type, value)
		} else if !attribute.Optional {
			c.reportAt(attribute.Name, "this attribute is required")
		}
	}
	if len(out) == len(object) {
		return out
	}
	var names []string
	for _, attribute := range t.Members {
		names = append(names, attribute.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if _, known := out[key]; !known && c.found < maxProblems {
			shown := jsonval.Shorten(key, maxKey)
			c.reportAt(key, "unknown attribute %q%s", shown, fault.Suggest(shown, names))
		}
	}
	return out
}
