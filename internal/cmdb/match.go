package cmdb

import (
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Unknown stands in a record for a value that a plan does not tell.
type Unknown struct{}

// Answer says whether a query holds of a record. Of two answers, "and" is the lesser and "or" the greater.
type Answer int

// The answers.
const (
	No Answer = iota
	// Maybe depends on an Unknown.
	Maybe
	Yes
)

// Matcher is an encoded query for records in memory, which may be of CIs that don't exist yet. It means what the SQL of
// compile.go does, but reads only what a CI itself holds.
type Matcher struct {
	// parts are those of an encodedQuery.
	parts [][][]test
	// Field, unless it is empty, is a text that must be Value, in small letters, for the query to hold.
	Field, Value string
}

type test struct {
	path    []string
	negated bool
	// inAnyCase is set for = on a tag, which alone disregards the capitals of its key.
	inAnyCase bool
	// holds is asked about a value that is known, and is nil where the record has none.
	holds func(value any) bool
	// equals is set if the field is a text that must be this.
	equals string
}

// Match gives the answer for a record.
func (m *Matcher) Match(record Record) Answer {
	if len(m.parts) == 0 {
		return Yes
	}
	anyPart := No
	for _, part := range m.parts {
		allGroups := Yes
		for _, group := range part {
			anyTest := No
			for _, t := range group {
				anyTest = max(anyTest, t.ask(record))
			}
			if allGroups = min(allGroups, anyTest); allGroups == No {
				break
			}
		}
		anyPart = max(anyPart, allGroups)
	}
	return anyPart
}

func (t test) ask(record Record) Answer {
	var value any = record
	for _, key := range t.path {
		if t.inAnyCase {
			value = childInAnyCase(value, key)
		} else {
			value, _ = jsonval.Child(value, key)
		}
		if value == (Unknown{}) {
			return Maybe
		}
	}
	if t.holds(value) != t.negated {
		return Yes
	}
	return No
}

// childInAnyCase finds the tag Tier for tier, as the index on attributes does.
func childInAnyCase(value any, key string) any {
	child, found := jsonval.Child(value, key)
	if object, isObject := value.(map[string]any); isObject && !found {
		closest := ""
		for name := range object {
			if strings.EqualFold(name, key) && name > closest {
				closest, child = name, object[name]
			}
		}
	}
	return child
}

// Matchers compiles queries, and each distinct condition only once. It is for one goroutine.
type Matchers struct {
	Schema Schema
	// Undeclared are the attributes that a query may name though its class lacks them.
	Undeclared []string

	queries map[[2]string]*Matcher
	tests   map[classCondition]test
}

type classCondition struct {
	class string
	Condition
}

// errTimes is since a matcher is kept, and its "today" would stay the day on which it was compiled.
var errTimes = errors.New("this query can't compare times")

// For compiles a query on a class. Its errors are Invalid.
func (ms *Matchers) For(class, text string) (*Matcher, error) {
	if ms.queries == nil {
		ms.queries, ms.tests = map[[2]string]*Matcher{}, map[classCondition]test{}
	}
	if known := ms.queries[[2]string{class, text}]; known != nil {
		return known, nil
	}
	query, err := parseQuery(text)
	switch {
	case err != nil:
		return nil, err
	case len(query.order) > 0:
		return nil, fault.New(fault.Invalid, "this query can have no ORDERBY")
	case strings.Contains(text, "javascript:"):
		return nil, fault.New(fault.Invalid, "%s", errTimes)
	}
	m := &Matcher{parts: make([][][]test, len(query.parts))}
	for i, part := range query.parts {
		for _, group := range part {
			tests := make([]test, len(group))
			for j, condition := range group {
				if tests[j], err = ms.test(class, condition); err != nil {
					return nil, err
				}
			}
			if len(query.parts) == 1 && len(tests) == 1 && m.Field == "" && tests[0].equals != "" {
				m.Field, m.Value = tests[0].path[0], tests[0].equals
			}
			m.parts[i] = append(m.parts[i], tests)
		}
	}
	ms.queries[[2]string{class, text}] = m
	return m, nil
}

func (ms *Matchers) compiler(class string) compiler {
	return compiler{
		Filter: &postgres.Filter{}, schema: ms.Schema, class: class, undeclared: ms.Undeclared,
		visible: &visibility{everything: true},
	}
}

// Column finds a column as a query on the class would. Its type is empty if it is undeclared.
func (ms *Matchers) Column(class, name string) (Column, error) {
	return ms.compiler(class).column(name)
}

// ownInPlans are the columns of every CI that a plan can tell.
var ownInPlans = []string{"sys_class_name", "name", "object_id", "address"}

func (ms *Matchers) test(class string, condition Condition) (test, error) {
	if known, ok := ms.tests[classCondition{class, condition}]; ok {
		return known, nil
	}
	c := ms.compiler(class)
	// What a search would refuse is refused in the same words.
	if _, err := c.condition(condition); err != nil {
		return test{}, err
	}
	o, inner, _, err := c.operand(condition.Field)
	if err != nil {
		return test{}, err
	}
	if inner != nil || o.Type == Reference || o.path == nil && !slices.Contains(ownInPlans, condition.Field) {
		return test{}, fault.New(fault.Invalid,
			"this query can't read %s, since a plan doesn't tell it: use the CI's own attributes", condition.Field)
	}
	t := test{path: o.path}
	if t.path == nil {
		t.path = []string{condition.Field}
	}
	operator := strings.ReplaceAll(strings.ToUpper(condition.Operator), " ", "")
	if positive, negated := negations[operator]; negated {
		operator, t.negated = positive, true
	}
	if t.holds, err = c.predicate(o.Column, operator, condition.Value); err != nil {
		return test{}, fault.New(fault.Invalid, "%s%s: %s", condition.Field, condition.Operator, err)
	}
	t.inAnyCase = operator == "=" && condition.Value != "" && t.path[0] == "tags"
	if operator == "=" && !t.negated && o.Type == String {
		t.equals = strings.ToLower(condition.Value)
	}
	ms.tests[classCondition{class, condition}] = t
	return t, nil
}

func foldedText(value any) string { return strings.ToLower(jsonval.Text(value)) }

var textOperators = map[string]func(text, wanted string) bool{
	"LIKE": strings.Contains, "CONTAINS": strings.Contains,
	"STARTSWITH": strings.HasPrefix, "ENDSWITH": strings.HasSuffix,
}

// predicate is compare for a value in memory. The SQL has been made, so the wanted value fits its column.
func (c compiler) predicate(column Column, operator, wanted string) (func(any) bool, error) {
	switch {
	case operator == "ANYTHING":
		return func(any) bool { return true }, nil
	case operator == "ISEMPTY" || operator == "=" && wanted == "":
		return func(value any) bool { return jsonval.Text(value) == "" }, nil
	case column.Type == Object || column.Type == List:
		return nil, errors.New("name one of its members, as in tags.tier")
	case column.Type == DateTime:
		return nil, errTimes
	}
	if holds := textOperators[operator]; holds != nil {
		wanted = strings.ToLower(wanted)
		return func(value any) bool { return value != nil && holds(foldedText(value), wanted) }, nil
	}
	switch operator {
	case "=":
		return column.equalTo(wanted), nil
	case "IN":
		choices := map[string]bool{}
		for choice := range strings.SplitSeq(wanted, ",") {
			typed, _ := column.convert(strings.TrimSpace(choice))
			choices[foldedText(typed)] = true
		}
		return func(value any) bool { return value != nil && choices[foldedText(value)] }, nil
	case "INSTANCEOF":
		return func(value any) bool { return c.schema.IsA(jsonval.Text(value), FullName(wanted)) }, nil
	case "<", "<=", ">", ">=":
		return column.ordered(operator, wanted), nil
	case "BETWEEN":
		low, high, _ := strings.Cut(wanted, "@")
		from, to := column.ordered(">=", low), column.ordered("<=", high)
		return func(value any) bool { return from(value) && to(value) }, nil
	}
	return nil, errors.New("this query can't use that operator")
}

func (c Column) equalTo(wanted string) func(any) bool {
	typed, _ := c.convert(wanted)
	text, number := foldedText(typed), asRational(typed)
	return func(value any) bool {
		if _, isNumber := value.(json.Number); isNumber && number != nil {
			return asRational(value) != nil && asRational(value).Cmp(number) == 0
		}
		return value != nil && foldedText(value) == text
	}
}

// ordered takes an operator such as <=.
func (c Column) ordered(operator, wanted string) func(any) bool {
	if _, isNumber := asScalar(wanted).(json.Number); c.Type == Integer || c.Type == "" && isNumber {
		c.Type = Number
	}
	typed, _ := c.convert(wanted)
	text, number := foldedText(typed), asRational(typed)
	allows := func(comparison int) bool { return strings.ContainsRune(operator, rune("<=>"[comparison+1])) }
	return func(value any) bool {
		if c.Type != Number {
			return value != nil && allows(strings.Compare(foldedText(value), text))
		}
		given := asRational(value)
		return given != nil && number != nil && allows(given.Cmp(number))
	}
}

var plainNumber = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,100})?$`)

// asRational is nil for what does not spell a number.
func asRational(value any) *big.Rat {
	text := jsonval.Text(value)
	if !plainNumber.MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}
