package tfconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"cmpd/internal/driver"
)

// Choices gives the values that a variable's rules allow, null aside, where they name them all. For
// a list, they are the values of its items. It is nil where the rules say nothing of the kind.
// Where a rule ignores case, each choice is given in one spelling, and Validate takes the others too.
func (m *Module) Choices(name string) []any {
	v := m.byName[name]
	f := finder{constants: m.newScope(nil), subject: []string{"var", v.Name}, of: v.Type}
	var found choices
	for _, r := range v.rules {
		found = found.and(f.when(r.condition, true))
	}
	defaults, isList := v.Default.([]any)
	if !isList {
		defaults = []any{v.Default}
	}
	var out []any
	for _, choice := range found.values {
		// A form's default should be among its choices.
		i := slices.IndexFunc(defaults, func(d any) bool { return sameChoice(choice, d, found.anyCase) })
		if i >= 0 && !slices.Contains(found.values, defaults[i]) {
			choice = defaults[i]
		}
		if !slices.Contains(out, choice) {
			out = append(out, choice)
		}
	}
	return out
}

// choices holds every value for which a condition can come out one way. Its zero value stands for any value.
type choices struct {
	limited, anyCase bool
	// values are strings, numbers and bools.
	values []any
}

var noChoice = choices{limited: true}

func sameChoice(a, b any, anyCase bool) bool {
	x, isText := a.(string)
	y, alsoText := b.(string)
	return a == b || anyCase && isText && alsoText && strings.EqualFold(x, y)
}

func (c choices) or(other choices) choices {
	if !c.limited || !other.limited {
		return choices{}
	}
	return choices{true, c.anyCase || other.anyCase, slices.Concat(c.values, other.values)}
}

func (c choices) and(other choices) choices {
	if !c.limited || c.anyCase && other.limited && !other.anyCase {
		c, other = other, c
	}
	if other.limited {
		c.values = slices.DeleteFunc(slices.Clone(c.values), func(a any) bool {
			return !slices.ContainsFunc(other.values, func(b any) bool { return sameChoice(a, b, other.anyCase) })
		})
	}
	return c
}

// finder looks for the choices of a variable, or of the item in a loop over it.
type finder struct {
	constants *scope
	subject   []string
	of        *driver.Type
}

func (f finder) isList() bool { return f.of.Kind == driver.List || f.of.Kind == driver.SetOf }

// when gives the choices for which the condition can have that outcome.
func (f finder) when(condition hclsyntax.Expression, outcome bool) choices {
	switch e := unwrap(condition).(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.RawEquals(cty.BoolVal(!outcome)) {
			return noChoice
		}
	case *hclsyntax.UnaryOpExpr:
		if e.Op == hclsyntax.OpLogicalNot {
			return f.when(e.Val, !outcome)
		}
	case *hclsyntax.ConditionalExpr:
		return f.when(e.Condition, true).and(f.when(e.TrueResult, outcome)).
			or(f.when(e.Condition, false).and(f.when(e.FalseResult, outcome)))
	case *hclsyntax.BinaryOpExpr:
		switch {
		case e.Op != hclsyntax.OpLogicalAnd && e.Op != hclsyntax.OpLogicalOr:
			return f.compared(e, outcome)
		case (e.Op == hclsyntax.OpLogicalAnd) == outcome:
			return f.when(e.LHS, outcome).and(f.when(e.RHS, outcome))
		}
		return f.when(e.LHS, outcome).or(f.when(e.RHS, outcome))
	case *hclsyntax.FunctionCallExpr:
		if outcome {
			return f.called(e)
		}
	}
	return choices{}
}

func (f finder) compared(e *hclsyntax.BinaryOpExpr, outcome bool) choices {
	equal := e.Op == hclsyntax.OpEqual && outcome || e.Op == hclsyntax.OpNotEqual && !outcome
	if args := call(e.LHS, "length", 1); args != nil && f.constants.eval(e.RHS).RawEquals(cty.Zero) {
		switch {
		case equal || e.Op == hclsyntax.OpGreaterThan && !outcome:
			return f.empty(args[0])
		case e.Op == hclsyntax.OpGreaterThan || e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual:
			return f.matching(call(args[0], "regexall", 2))
		}
	}
	for _, sides := range [][2]hclsyntax.Expression{{e.LHS, e.RHS}, {e.RHS, e.LHS}} {
		if _, ok := f.reads(sides[0]); ok && equal {
			value := f.constants.eval(sides[1])
			if value.IsNull() && names(sides[0], f.subject...) {
				return noChoice
			}
			return f.among(sides[0], cty.TupleVal([]cty.Value{value}), false)
		}
	}
	return choices{}
}

// empty gives the choices for which a collection is empty.
func (f finder) empty(collection hclsyntax.Expression) choices {
	if !f.isList() {
		return choices{}
	}
	if f.isWhole(collection) {
		return noChoice
	}
	if args := call(collection, "setsubtract", 2); args != nil && f.isWhole(args[0]) {
		return typed(f.of.Element, f.constants.eval(args[1]), true)
	}
	if loop, ok := unwrap(collection).(*hclsyntax.ForExpr); ok && loop.CondExpr != nil && f.isWhole(loop.CollExpr) {
		return f.inside(loop).when(loop.CondExpr, false)
	}
	return choices{}
}

// isWhole reports whether the expression has every item of the subject.
func (f finder) isWhole(expression hclsyntax.Expression) bool {
	if args := call(expression, "toset", 1); args != nil {
		expression = args[0]
	} else if args := call(expression, "coalesce", 2); args != nil {
		expression = args[0]
	}
	return f.isList() && names(expression, f.subject...)
}

func (f finder) inside(loop *hclsyntax.ForExpr) finder {
	if f.of.Element.Element != nil {
		return finder{constants: f.constants, of: f.of} // lists of lists have no choices
	}
	return finder{f.constants, []string{loop.ValVar}, f.of.Element}
}

// called gives the choices for which a call is true.
func (f finder) called(e hclsyntax.Expression) choices {
	if args := call(e, "contains", 2); args != nil {
		return f.among(args[1], f.constants.eval(args[0]), false)
	}
	if args := call(e, "try", 2); args != nil {
		// contains() fails for nothing but null.
		if inner := call(args[0], "contains", 2); inner != nil && names(inner[1], f.subject...) {
			return f.when(args[0], true)
		}
		return f.when(args[0], true).or(f.when(args[1], true))
	}
	if args := call(e, "can", 1); args != nil {
		return f.succeeding(args[0])
	}
	if args := call(e, "alltrue", 1); args != nil {
		if loop, ok := unwrap(args[0]).(*hclsyntax.ForExpr); ok && loop.CondExpr == nil && f.isWhole(loop.CollExpr) {
			return f.inside(loop).when(loop.ValExpr, true)
		}
	}
	return choices{}
}

// succeeding gives the choices for which an expression is no error.
func (f finder) succeeding(expression hclsyntax.Expression) choices {
	if args := call(expression, "index", 2); args != nil {
		return f.among(args[1], f.constants.eval(args[0]), false)
	}
	if e, ok := unwrap(expression).(*hclsyntax.IndexExpr); ok {
		if keys, err := functions["keys"].Call([]cty.Value{f.constants.eval(e.Collection)}); err == nil {
			return f.among(e.Key, keys, true)
		}
	}
	return f.matching(call(expression, "regex", 2))
}

var (
	// groupedWords is ^(a|b)$, and separateWords is ^a$|^b$.
	groupedWords  = regexp.MustCompile(`^\^\((?:\?:)?([^()]*)\)\$$`)
	separateWords = regexp.MustCompile(`^\^[^()|]*\$(\|\^[^()|]*\$)*$`)
)

// matching takes the arguments of regex(), and gives choices if the pattern is a list of whole words.
func (f finder) matching(args []hclsyntax.Expression) choices {
	if args == nil {
		return choices{}
	}
	text, _ := toJSON(f.constants.eval(args[0])).(string)
	pattern, anyCase := strings.CutPrefix(strings.Replace(text, "^(?i)", "(?i)^", 1), "(?i)")
	var alternatives []string
	if match := groupedWords.FindStringSubmatch(pattern); match != nil {
		alternatives = strings.Split(match[1], "|")
	} else if separateWords.MatchString(pattern) {
		alternatives = strings.Split(pattern[1:len(pattern)-1], "$|^")
	} else {
		return choices{}
	}
	var words []cty.Value
	for _, alternative := range alternatives {
		word := strings.NewReplacer(`\.`, ".", `\-`, "-", `\/`, "/", `\+`, "+", `\*`, "*").Replace(alternative)
		if regexp.QuoteMeta(word) != strings.NewReplacer(`\-`, "-", `\/`, "/").Replace(alternative) ||
			strings.Contains(word, `\`) {
			return choices{}
		}
		words = append(words, cty.StringVal(word))
	}
	found := f.among(args[1], cty.TupleVal(words), true)
	found.anyCase = found.limited && (found.anyCase || anyCase)
	return found
}

// reads reports whether the expression is the subject, perhaps with a stand-in for null or in another case.
func (f finder) reads(expression hclsyntax.Expression) (recase func(string) string, ok bool) {
	if args := call(expression, "lower", 1); args != nil {
		expression, recase = args[0], strings.ToLower
	} else if args := call(expression, "upper", 1); args != nil {
		expression, recase = args[0], strings.ToUpper
	}
	args := call(expression, "coalesce", 2)
	if args != nil && driver.Kind(f.constants.eval(args[1]).Type().FriendlyName()) == f.of.Kind {
		expression = args[0]
	}
	return recase, names(expression, f.subject...) && (recase == nil || f.of.Kind == driver.String)
}

// among gives the choices for which the expression is in the list.
func (f finder) among(expression hclsyntax.Expression, list cty.Value, converts bool) choices {
	recase, ok := f.reads(expression)
	if !ok {
		return choices{}
	}
	found := typed(f.of, list, converts)
	if recase != nil && found.limited {
		found.anyCase = true
		found.values = slices.DeleteFunc(found.values, func(word any) bool { return recase(word.(string)) != word })
	}
	return found
}

var primitives = map[driver.Kind]cty.Type{
	driver.String: cty.String, driver.Number: cty.Number, driver.Bool: cty.Bool, driver.Any: cty.DynamicPseudoType,
}

// typed gives the items of a list that a value of the type can equal, or be converted to if the comparison converts.
func typed(t *driver.Type, list cty.Value, converts bool) choices {
	want, ok := primitives[t.Kind]
	if !ok || !list.IsWhollyKnown() || list.IsNull() || !isSequence(list.Type()) {
		return choices{}
	}
	found := noChoice
	for _, item := range list.AsValueSlice() {
		if !item.IsNull() && !item.Type().IsPrimitiveType() {
			return choices{}
		}
		value, err := convert.Convert(item, want)
		if err == nil && toJSON(value) != nil && (converts || value.Type() == item.Type()) {
			found.values = append(found.values, toJSON(value))
		}
	}
	return found
}

func unwrap(expression hclsyntax.Expression) hclsyntax.Expression {
	switch e := expression.(type) {
	case *hclsyntax.ParenthesesExpr:
		return unwrap(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return unwrap(e.Wrapped)
	}
	return expression
}

// call gives the arguments of a call of the function with that many, or nil.
func call(expression hclsyntax.Expression, name string, arguments int) []hclsyntax.Expression {
	if c, ok := unwrap(expression).(*hclsyntax.FunctionCallExpr); ok && c.Name == name && len(c.Args) == arguments {
		return c.Args
	}
	return nil
}

// names reports whether the expression is exactly the given names, joined by dots.
func names(expression hclsyntax.Expression, want ...string) bool {
	e, ok := unwrap(expression).(*hclsyntax.ScopeTraversalExpr)
	if !ok || len(e.Traversal) != len(want) {
		return false
	}
	_, second := reference(e.Traversal)
	return e.Traversal.RootName() == want[0] && (len(want) == 1 || second == want[1])
}
