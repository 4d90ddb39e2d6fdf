package cmdb

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const maxWalk = 5

// compiler turns conditions into SQL over one table. Every value, and every name of an attribute, is an argument.
type compiler struct {
	*postgres.Filter
	schema Schema
	// class is empty for a view, all of whose columns are attributes.
	class string
	// guests are further classes whose CIs, and so whose columns, count among those of class.
	guests []string
	// table is set in place of class for a Table.
	table *Table
	// undeclared are the attributes that some record has, though no class declares them.
	undeclared []string
	visible    *visibility
}

// column finds a column of the class or, as a query on it includes them, of those below it.
// One that yields comes after what users have declared, or have stored without declaring it.
func (c compiler) column(name string) (Column, error) {
	var classes []string
	if c.class != "" {
		classes = slices.Concat([]string{c.class}, c.schema.withDescendants(c.class), c.guests)
	}
	var yielding Column
	for _, class := range classes {
		column, ok := c.schema.Column(class, name)
		if ok && (!column.yields || class == c.class && c.schema.Yields(class)) {
			return column, nil
		}
		yielding = cmp.Or(yielding, column)
	}
	isUndeclared := slices.Contains(c.undeclared, name) || c.class == "" && c.undeclared == nil
	if yielding.Type == Reference || yielding.Type != "" && !isUndeclared {
		return yielding, nil
	} else if isUndeclared {
		return Column{}, nil
	}
	known := slices.Clone(c.undeclared)
	for _, class := range classes {
		known = append(known, c.schema.Columns(class)...)
	}
	slices.Sort(known)
	return Column{}, fault.New(fault.Invalid, "%s has no column %q%s",
		cmp.Or(c.class, "the table"), name, fault.Suggest(name, slices.Compact(known)))
}

// operand is a column, or a part of one.
type operand struct {
	// path is nil for one of the columns that every CI has.
	path []string
	own  string
	// isID says that own has no capitals, and may have an index.
	isID bool
	Column
}

// operand gives the end of a field's path.
// If that lies in another CI, it gives the reference, and a compiler for the rest.
func (c compiler) operand(field string) (o operand, inner *compiler, rest string, err error) {
	if c.table != nil {
		return c.tableOperand(field)
	}
	path := strings.Split(postgres.Text(field), ".")
	if len(path) > maxWalk {
		return o, nil, "", fault.New(fault.Invalid, "%s goes more than %d steps deep", field, maxWalk)
	}
	column, err := c.column(path[0])
	if err != nil {
		return o, nil, "", err
	}
	own, isOwn := ownColumns[path[0]]
	switch {
	case len(path) == 1 && isOwn && c.class != "":
		o = operand{own: own.sql, Column: column}
	case len(path) == 1:
		o = operand{path: path, Column: column}
	case column.Type == Reference:
		target := c
		target.class, target.guests = column.Class, nil
		return operand{path: path[:1]}, &target, strings.Join(path[1:], "."), nil
	case path[0] == "tags":
		o = operand{path: []string{"tags", strings.Join(path[1:], ".")}} // a tag's key may hold dots
	case column.Type == Object || column.Type == List || column.Type == "":
		o = operand{path: path}
	default:
		return o, nil, "", fault.New(fault.Invalid, "%s is of type %s, so nothing follows it in %s",
			path[0], column.Type, field)
	}
	return o, nil, "", nil
}

func (c compiler) text(o operand) string {
	if o.path == nil {
		return o.own
	}
	sql := "(attributes #>> " + c.Arg(o.path) + "::text[])"
	if c.mayBeHidden(o) {
		return fmt.Sprintf(`(
			SELECT target FROM (SELECT %s AS target) r
			WHERE NOT EXISTS (SELECT FROM cis other WHERE other.id = target AND %s IS NOT TRUE OFFSET 0))`,
			sql, c.visible.visibleSQL(c.Filter, "other"))
	}
	return sql
}

// mayBeHidden reports whether an operand could hold the id of a CI that the caller may not see.
// It then counts as not set.
func (c compiler) mayBeHidden(o operand) bool {
	return !c.visible.everything && len(o.path) == 1 && (o.Type == Reference || o.Type == "")
}

func (c compiler) number(o operand) string {
	text := c.text(o)
	return fmt.Sprintf(`(CASE WHEN %s ~ '^-?\d{1,30}(\.\d+)?$' THEN %[1]s::numeric END)`, text)
}

// value gives a field's text, or its number, for sorting and grouping.
func (c compiler) value(field string, depth int) (sql string, o operand, err error) {
	o, inner, rest, err := c.operand(field)
	if err != nil {
		return "", o, err
	}
	if inner != nil {
		// The reference is read outside the subquery's own table, which has the same column names.
		sql, end, err := inner.value(rest, depth+1)
		return fmt.Sprintf("(SELECT (SELECT %s FROM cis WHERE id = r%d.target) FROM (SELECT %s AS target) r%[2]d)",
			sql, depth, c.text(o)), end, err
	}
	if o.Type == Integer || o.Type == Number {
		return c.number(o), o, nil
	}
	return c.text(o), o, nil
}

func (c compiler) anyOf(group []Condition) (string, error) {
	terms := []string{"false"}
	for _, condition := range group {
		term, err := c.condition(condition)
		if err != nil {
			return "", err
		}
		terms = append(terms, term)
	}
	return "(" + strings.Join(terms, " OR ") + ")", nil
}

func (c compiler) allOf(groups [][]Condition) (string, error) {
	terms := []string{"true"}
	for _, group := range groups {
		term, err := c.anyOf(group)
		if err != nil {
			return "", err
		}
		terms = append(terms, term)
	}
	return "(" + strings.Join(terms, " AND ") + ")", nil
}

var (
	negations = map[string]string{
		"!=": "=", "NOTLIKE": "LIKE", "NOTIN": "IN", "DOESNOTCONTAIN": "LIKE", "ISNOTEMPTY": "ISEMPTY",
		"NOTBETWEEN": "BETWEEN", "NSAMEAS": "SAMEAS",
	}
	// fieldOperators compare a field with another, which the value names.
	fieldOperators = map[string]string{
		"SAMEAS": "IS NOT DISTINCT FROM", "GT_FIELD": ">", "LT_FIELD": "<",
		"GT_OR_EQUALS_FIELD": ">=", "LT_OR_EQUALS_FIELD": "<=",
	}
	patterns = map[string]string{"LIKE": "%%%s%%", "CONTAINS": "%%%s%%", "STARTSWITH": "%s%%", "ENDSWITH": "%%%s"}
)

func (c compiler) condition(condition Condition) (string, error) {
	operator, value := strings.ReplaceAll(strings.ToUpper(condition.Operator), " ", ""), postgres.Text(condition.Value)
	// A record that lacks the field is not equal to anything, and is like nothing.
	if positive, negated := negations[operator]; negated {
		sql, err := c.condition(Condition{condition.Field, positive, value})
		return "(" + sql + ") IS NOT TRUE", err
	}
	if operator == "ISEMPTY" || operator == "=" && value == "" {
		sql, _, err := c.value(condition.Field, 0)
		return "coalesce(" + sql + "::text, '') = ''", err
	}
	if operator == "ANYTHING" {
		sql, _, err := c.value(condition.Field, 0)
		return "(" + sql + " IS NULL OR true)", err // the SQL has to use each of its arguments
	}
	if fieldOperators[operator] != "" {
		return c.compareFields(condition.Field, fieldOperators[operator], value)
	}
	o, inner, rest, err := c.operand(condition.Field)
	if err != nil {
		return "", err
	}
	if inner != nil {
		sql, err := inner.condition(Condition{rest, operator, value})
		if err != nil {
			return "", err
		}
		sql = "class = ANY(" + c.Arg(c.schema.withDescendants(inner.class)) + ") AND " + sql
		if !c.visible.everything {
			// A look-up for each of the caller's CIs is less work than a search of everyone's.
			return fmt.Sprintf(`(
				SELECT EXISTS (SELECT FROM cis WHERE id = walk.target AND %s OFFSET 0)
				FROM (SELECT %s AS target OFFSET 0) walk)`, sql, c.text(o)), nil
		}
		return c.text(o) + " IN (SELECT id FROM cis WHERE " + sql + ")", nil
	}
	sql, err := c.compare(o, operator, value)
	if err != nil {
		return "", fault.New(fault.Invalid, "%s%s%s: %s",
			condition.Field, condition.Operator, jsonval.Shorten(value, 60), err)
	}
	return sql, nil
}

// compareFields compares two numbers as such, and any other two fields as text.
func (c compiler) compareFields(left, operator, right string) (string, error) {
	a, first, err := c.value(left, 0)
	if err != nil {
		return "", err
	}
	b, second, err := c.value(right, 0)
	if err != nil {
		return "", err
	}
	isNumber := func(o operand) bool { return o.Type == Integer || o.Type == Number }
	if isNumber(first) && isNumber(second) {
		return fmt.Sprintf("(%s %s %s)", a, operator, b), nil
	}
	return fmt.Sprintf(`(lower(nullif(%s::text, '')) COLLATE "C" %s lower(nullif(%s::text, '')))`, a, operator, b), nil
}

func (c compiler) compare(o operand, operator, value string) (string, error) {
	switch operator {
	case Exactly, "=":
		return c.equals(o, value, operator == Exactly)
	case "INSTANCEOF":
		if o.own != "class" {
			return "", errors.New("it is for sys_class_name")
		}
		class, err := c.schema.Class(value)
		if err != nil {
			return "", err
		}
		return "class = ANY(" + c.Arg(c.schema.withDescendants(class)) + ")", nil
	case "IN":
		values := strings.Split(value, ",")
		for i := range values {
			typed, err := o.convert(strings.TrimSpace(values[i]))
			if err != nil {
				return "", err
			}
			values[i] = jsonval.Text(typed)
		}
		return c.folded(o) + " = ANY(ARRAY(SELECT lower(unnest(" + c.Arg(values) + "::text[]))))", nil
	case "<", "<=", ">", ">=":
		return c.order(o, operator, value)
	case "BETWEEN":
		low, high, ok := strings.Cut(value, "@")
		if !ok {
			return "", errors.New("it is written as fieldBETWEENlow@high")
		}
		from, err := c.order(o, ">=", low)
		if err != nil {
			return "", err
		}
		to, err := c.order(o, "<=", high)
		if err != nil {
			return "", err
		}
		return "(" + from + " AND " + to + ")", nil
	}
	if pattern, ok := patterns[operator]; ok {
		return c.text(o) + " ILIKE " + c.Arg(fmt.Sprintf(pattern, postgres.EscapeLike(value))), nil
	}
	return "", errors.New("there is no such operator")
}

// folded is the text without capitals, in the form that the indexes have it.
func (c compiler) folded(o operand) string {
	if o.isID || slices.Contains([]string{"id", "class", "stack_id"}, o.own) {
		return o.own
	}
	return "lower(" + c.text(o) + ")"
}

func (c compiler) equals(o operand, value string, exactly bool) (string, error) {
	typed, err := o.convert(value)
	if err != nil {
		return "", err
	}
	if o.Type == DateTime && len(strings.TrimSpace(value)) == len(time.DateOnly) {
		return c.compare(o, "STARTSWITH", strings.TrimSpace(value)) // any time of that day
	}
	value = jsonval.Text(typed)
	if o.Type == Number {
		return c.order(o, "=", value)
	}
	var terms []string
	if o.path == nil || c.class == "" || o.Type == Object || o.Type == List || len(o.path) > 1 && o.path[0] != "tags" {
		terms = []string{c.folded(o) + " = lower(" + c.Arg(value) + ")"}
	} else {
		// In this form, the index on all attributes finds the rows.
		// An undeclared one may hold text, a number or a boolean.
		leaves := []any{typed}
		if o.Type == "" {
			leaves = slices.Compact([]any{value, asScalar(value)})
		}
		for _, leaf := range leaves {
			for _, key := range slices.Backward(o.path) {
				leaf = map[string]any{key: leaf}
			}
			terms = append(terms, "folded @> lower("+c.Arg(jsonval.Text(leaf))+")::jsonb")
		}
	}
	sql := "(" + strings.Join(terms, " OR ") + ")"
	if c.visible.isSmall() && o.path != nil {
		sql = "coalesce(" + sql + ")" // in this form, no index serves it
	}
	if exactly {
		sql = "(" + sql + " AND " + c.text(o) + " = " + c.Arg(value) + ")"
	} else if c.mayBeHidden(o) {
		sql = "(" + sql + " AND " + c.text(o) + " IS NOT NULL)"
	}
	return sql, nil
}

// asScalar gives the number or boolean that text spells, else the text.
func asScalar(text string) any {
	if number, ok := (Column{Type: Number}).parse(text).(json.Number); ok {
		return number
	}
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return strings.EqualFold(text, "true")
	}
	return text
}

func (c compiler) order(o operand, operator, value string) (string, error) {
	column := o.Column
	if _, isNumber := asScalar(value).(json.Number); column.Type == Integer || column.Type == "" && isNumber {
		column.Type = Number
	}
	typed, err := column.convert(value)
	switch {
	case err != nil:
		return "", err
	case typed == nil:
		return "", errors.New("it needs a value")
	case column.Type == Number:
		return c.number(o) + " " + operator + " " + c.Arg(jsonval.Text(typed)) + "::text::numeric", nil
	}
	return "lower(" + c.text(o) + `) COLLATE "C" ` + operator + " lower(" + c.Arg(jsonval.Text(typed)) + ")", nil
}
