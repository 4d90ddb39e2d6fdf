package processors

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// choice is one alternative of a mapping's expression: PATH, or PATH | FILTER, or PATH | FILTER NUMBER.
type choice struct{ path, filter, argument string }

func choices(expression string) []choice {
	var all []choice
	for text := range strings.SplitSeq(expression, " or ") {
		path, call, _ := strings.Cut(text, " | ")
		name, argument, _ := strings.Cut(strings.TrimSpace(call), " ")
		if path = strings.TrimSpace(path); path != "" {
			all = append(all, choice{path, name, strings.TrimSpace(argument)})
		}
	}
	return all
}

// filter gives nil for a value that it can make nothing of, so that the next alternative counts.
type filter struct {
	apply       func(value any, number int) any
	takesNumber bool
}

var filters = map[string]filter{
	"arn_region": {apply: matching(`^arn:[^:]*:[^:]*:([^:]+):`)},
	// Azure takes both "West Europe" and westeurope.
	"azure_region": {
		apply: onText(func(text string, _ int) string { return strings.ToLower(strings.ReplaceAll(text, " ", "")) }),
	},
	// A resource's id is the end of the self link by which others refer to it.
	"google_id": {apply: matching(`(?:^|/)(projects/.+)$`)},
	// Of a region, a zone, or a link to either. Multi-regions such as US and EUR4 have none.
	"google_region": {
		apply: onText(func(text string, _ int) string { return firstGroup(googleRegion, strings.ToLower(text)) }),
	},
	// A resource's own name, at the end of its ARN or of a longer id.
	"last":  {apply: matching(`([^/:]+)$`)},
	"up":    {apply: onText(up), takesNumber: true},
	"times": {apply: times, takesNumber: true},
	"vcpus": {apply: vcpus},
	"tags":  {apply: asTags},
}

var googleRegion = regexp.MustCompile(`(?:^|/)([a-z]+-[a-z]+\d+)(?:-[a-z\d]+)?$`)

func firstGroup(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func matching(pattern string) func(any, int) any {
	compiled := regexp.MustCompile(pattern)
	return onText(func(text string, _ int) string { return firstGroup(compiled, text) })
}

// onText makes a filter for text, or for each text in a list.
// It passes over a secret, whose mask it could cut or change.
func onText(change func(string, int) string) func(any, int) any {
	return func(value any, number int) any {
		return jsonval.Map(value, func(leaf any) any {
			if text, ok := leaf.(string); ok && !strings.Contains(text, seal.Mask) {
				return change(text, number)
			}
			return nil
		})
	}
}

func up(id string, parts int) string {
	for range parts {
		last := strings.LastIndex(id, "/")
		if last < 0 {
			return ""
		}
		id = id[:last]
	}
	return id
}

func times(value any, factor int) any {
	number, _ := value.(json.Number)
	f, err := number.Float64()
	if err != nil {
		return nil
	}
	return json.Number(strconv.FormatFloat(f*float64(factor), 'f', -1, 64))
}

// asTags makes an object of a list, so that every cloud's tags are queried alike. An item is
// "env:prod", "web" or {key, value}. The values of a key that repeats are joined by commas.
func asTags(value any, _ int) any {
	list, ok := value.([]any)
	if !ok {
		return nil
	}
	tags := map[string]any{}
	for _, item := range list {
		key, tag, _ := strings.Cut(asID(item), ":")
		if pair, isPair := item.(map[string]any); isPair {
			key, tag = asID(pair["key"]), jsonval.Text(pair["value"])
		}
		if earlier, repeated := tags[key].(string); repeated {
			tag = earlier + "," + tag
		}
		if key != "" {
			tags[key] = tag
		}
	}
	return tags
}

// checkExpression finds what would otherwise quietly give no value.
func checkExpression(expression string) error {
	for _, c := range choices(expression) {
		f, known := filters[c.filter]
		number, err := strconv.Atoi(c.argument)
		switch {
		case strings.Contains(c.path, "|"):
			return fault.New(fault.Invalid, "write a filter as PATH | FILTER, with spaces")
		case c.filter == "":
		case !known:
			return fault.New(fault.Invalid, "there is no filter %q%s",
				c.filter, fault.Suggest(c.filter, defs.Keys(filters)))
		case f.takesNumber && (err != nil || number < 1):
			return fault.New(fault.Invalid, "the filter %s takes a whole number above 0", c.filter)
		case !f.takesNumber && c.argument != "":
			return fault.New(fault.Invalid, "nothing may follow the filter %s", c.filter)
		}
	}
	return nil
}

func (m *Mapping) checkExpressions(c *defs.Checker) {
	c.Fail("object_id", checkExpression(m.ObjectID))
	c.Fail("location", checkExpression(m.Location))
	for _, name := range defs.Keys(m.Attributes) {
		c.Fail("attributes."+name, checkExpression(m.Attributes[name].From))
	}
	for at, reference := range m.references() {
		c.Fail(at+".object_id", checkExpression(reference.ObjectID))
		c.Fail(at+".name", checkExpression(reference.Name))
	}
}

// at follows a dotted path, in which * stands for each item of a list. What that finds is one flat list.
func at(value any, path string) any {
	before, after, each := strings.Cut(path, ".*.")
	if !each {
		return jsonval.At(value, path)
	}
	items, _ := jsonval.At(value, before).([]any)
	var found []any
	for _, item := range items {
		inner := at(item, after)
		if list, ok := inner.([]any); ok {
			found = append(found, list...)
		} else if isSet(inner) {
			found = append(found, inner)
		}
	}
	if found == nil {
		return nil
	}
	return found
}

func isSet(value any) bool { return value != nil && value != "" && value != seal.Mask }

// pick gives the first of the alternatives that is set and no secret, or nil.
func pick(object driver.Resource, expression string) any {
	for _, c := range choices(expression) {
		value := at(object.Attributes, c.path)
		if f, filtered := filters[c.filter]; filtered {
			number, _ := strconv.Atoi(c.argument)
			value = f.apply(value, number)
		}
		if isSet(value) {
			return value
		}
	}
	return nil
}

// idAt gives an id, or nothing if any part of it is a secret.
func idAt(object driver.Resource, expression string) string { return asID(pick(object, expression)) }

func asID(value any) string {
	if id, _ := defs.Scalar(value); !strings.Contains(id, seal.Mask) {
		return postgres.Text(id)
	}
	return ""
}
