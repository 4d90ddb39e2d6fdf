package cfntemplate

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/dlclark/regexp2/v2"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// Parameter gives a parameter by name, or nil.
func (t *Template) Parameter(name string) *Parameter {
	if i := slices.IndexFunc(t.Parameters, func(p *Parameter) bool { return p.Name == name }); i >= 0 {
		return t.Parameters[i]
	}
	return nil
}

// Choices gives a parameter's AllowedValues.
func (t *Template) Choices(name string) []any {
	if p := t.Parameter(name); p != nil {
		return p.choices()
	}
	return nil
}

func (p *Parameter) choices() []any {
	var choices []any
	for _, allowed := range asList(p.fields["AllowedValues"]) {
		choices = append(choices, p.item(jsonval.Text(allowed)))
	}
	return choices
}

// Validate holds the values to each parameter's constraints, and then to the template's Rules.
func (t *Template) Validate(values map[string]any) []driver.BrokenRule {
	var broken []driver.BrokenRule
	known := map[string]any{}
	for _, p := range t.Parameters {
		value := values[p.Name]
		if value == nil && p.Default != nil {
			value = p.formValue(*p.Default)
		}
		if value == nil || !isSettled(value) {
			continue
		}
		if problem := p.problemWith(value); problem != "" {
			message := cmp.Or(strings.TrimSpace(jsonval.Text(p.fields["ConstraintDescription"])), problem)
			broken = append(broken, driver.BrokenRule{Variable: p.Name, Message: message})
		} else if !p.IsStored() {
			known[p.Name] = p.Ref(p.Text(value))
		}
	}
	return append(broken, t.brokenAssertions(known)...)
}

func isSettled(value any) bool {
	settled := !seal.HasSecret(value)
	jsonval.Walk(value, func(leaf any) {
		_, unknown := leaf.(driver.UnknownValue)
		settled = settled && !unknown
	})
	return settled
}

// problemWith never quotes the value, which may be a secret.
func (p *Parameter) problemWith(value any) string {
	var choices []string
	for _, choice := range p.choices() {
		choices = append(choices, jsonval.Text(choice))
	}
	bounds, pattern := p.bounds(), jsonval.Text(p.fields["AllowedPattern"])
	for _, item := range asList(value) {
		text := jsonval.Text(item)
		length := len(utf16.Encode([]rune(text))) // as Java counts
		number, _ := strconv.ParseFloat(text, 64)
		switch {
		case choices != nil && !slices.Contains(choices, text) && p.NoEcho:
			return "this must be one of the template's AllowedValues"
		case choices != nil && !slices.Contains(choices, text):
			return "this must be one of " + jsonval.Shorten(strings.Join(choices, ", "), 500)
		case bounds.MinLength != nil && length < *bounds.MinLength:
			return fmt.Sprintf("this must have at least %d characters", *bounds.MinLength)
		case bounds.MaxLength != nil && length > *bounds.MaxLength:
			return fmt.Sprintf("this must have at most %d characters", *bounds.MaxLength)
		case bounds.Minimum != nil && number < *bounds.Minimum:
			return "this must be at least " + jsonval.Text(p.fields["MinValue"])
		case bounds.Maximum != nil && number > *bounds.Maximum:
			return "this must be at most " + jsonval.Text(p.fields["MaxValue"])
		case bounds.Pattern != "" && !compilePattern(pattern)(text):
			return "this must match the pattern " + pattern
		}
	}
	return ""
}

// javaOnly finds what other engines would read in another way than Java: a class within a class, an intersection of
// classes, and Java's own names for classes.
var javaOnly = regexp.MustCompile(`(^|[^\\])\[(\\.|[^\]\\])*(\[|&&)|\\[pP]\{[A-Za-z]{3,}|\\[hHRvV]`)

// compilePattern gives a test of a whole text against an AllowedPattern, which is in Java's syntax. It is nil for a
// pattern that is left to CloudFormation.
func compilePattern(pattern string) func(text string) bool {
	if javaOnly.MatchString(pattern) {
		return nil
	}
	whole := `\A(?:` + pattern + `)\z`
	if linear, err := regexp.Compile(whole); err == nil {
		return linear.MatchString
	}
	// Look-aheads are common in patterns for passwords and bucket names.
	backtracking, err := regexp2.Compile(whole, regexp2.RE2)
	if err != nil {
		return nil
	}
	backtracking.MatchTimeout = 200 * time.Millisecond
	return func(text string) bool {
		matches, err := backtracking.MatchString(text)
		return matches || err != nil
	}
}

// brokenAssertions runs the section Rules. What needs the account, such as Fn::ValueOf, is left to CloudFormation.
func (t *Template) brokenAssertions(values map[string]any) []driver.BrokenRule {
	var broken []driver.BrokenRule
	scope, rules := t.Scope(values), t.section("Rules")
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		rule := asObject(rules[name])
		if applies, _ := scope.Decide(rule["RuleCondition"]); !applies && rule["RuleCondition"] != nil {
			continue
		}
		for _, entry := range asList(rule["Assertions"]) {
			assertion := asObject(entry)
			if holds, known := scope.Decide(assertion["Assert"]); holds || !known {
				continue
			}
			for _, reference := range scope.References(assertion["Assert"]) {
				if t.Parameter(reference.Name) != nil {
					message := cmp.Or(jsonval.Text(assertion["AssertDescription"]), "this breaks the rule "+name)
					broken = append(broken, driver.BrokenRule{Variable: reference.Name, Message: message})
					break
				}
			}
		}
	}
	return broken
}
