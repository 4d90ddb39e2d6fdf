package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// rule is a validation block. Either expression is nil if it could not be parsed.
type rule struct{ condition, message hclsyntax.Expression }

// Failure is a validation rule that does not hold.
type Failure struct {
	Variable string
	// Message is the author's. It may quote the value, unless that is sensitive.
	Message string
}

// Unknown stands, among the values for Validate, for one that is not known yet or is wrong already.
type Unknown struct{}

// Validate runs the authors' rules on values that have passed Check. A rule that it can't evaluate
// exactly as the engine would is left to the engine, and never failed.
func (m *Module) Validate(values map[string]any) []Failure {
	variables := map[string]cty.Value{}
	for _, v := range m.Variables {
		variables[v.Name] = cty.DynamicVal
		if given, ok := values[v.Name]; !ok && v.HasDefault {
			variables[v.Name] = v.value
		} else if value, err := v.finish(fromJSON(given)); ok && err == nil {
			variables[v.Name] = value
		}
	}
	s := m.newScope(variables)
	var failures []Failure
	for _, v := range m.Variables {
		for _, r := range v.rules {
			holds, err := convert.Convert(s.eval(r.condition), cty.Bool)
			if err == nil && holds.IsKnown() && !holds.IsNull() && holds.False() {
				failures = append(failures, Failure{v.Name, s.message(r.message)})
			}
		}
	}
	return failures
}

// scope evaluates expressions over variables, and over locals that depend on nothing else.
type scope struct {
	module    *Module
	variables map[string]cty.Value
	locals    map[string]cty.Value
}

func (m *Module) newScope(variables map[string]cty.Value) *scope {
	return &scope{m, variables, map[string]cty.Value{}}
}

// eval gives an unknown value for what it can't work out.
func (s *scope) eval(expression hclsyntax.Expression) cty.Value {
	// can() and try() would take a missing function or name for a failure of the value.
	if expression == nil || callsUnknown(expression) {
		return cty.DynamicVal
	}
	named := map[string]map[string]cty.Value{"var": {}, "local": {}}
	for _, traversal := range expression.Variables() {
		switch root, name := reference(traversal); {
		case root == "var" && s.module.byName[name] != nil:
			named[root][name] = s.variable(name)
		case root == "local" && s.module.root.locals[name] != nil:
			named[root][name] = s.local(name)
		default:
			return cty.DynamicVal
		}
	}
	value, problems := expression.Value(&hcl.EvalContext{
		Variables: map[string]cty.Value{"var": cty.ObjectVal(named["var"]), "local": cty.ObjectVal(named["local"])},
		Functions: functions,
	})
	if problems.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

func (s *scope) variable(name string) cty.Value {
	if value, ok := s.variables[name]; ok {
		return value
	}
	return cty.DynamicVal
}

func (s *scope) local(name string) cty.Value {
	if _, done := s.locals[name]; !done {
		s.locals[name] = cty.DynamicVal // in case it refers to itself
		if expression := s.module.root.locals[name].Expr; !strings.HasSuffix(expression.Range().Filename, ".json") {
			s.locals[name] = s.eval(native(expression))
		}
	}
	return s.locals[name]
}

func callsUnknown(expression hclsyntax.Expression) (unknown bool) {
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			_, known := functions[call.Name]
			unknown = unknown || !known
		}
		return nil
	})
	return unknown
}

// message writes an author's message. A part that is a secret, or that can't be worked out, stands as an ellipsis.
func (s *scope) message(expression hclsyntax.Expression) string {
	public := map[string]cty.Value{}
	for name, value := range s.variables {
		if !s.module.byName[name].Sensitive {
			public[name] = value
		}
	}
	open := s.module.newScope(public)
	parts := []hclsyntax.Expression{expression}
	if template, ok := expression.(*hclsyntax.TemplateExpr); ok {
		parts = template.Parts
	}
	var out strings.Builder
	for _, part := range parts {
		if text, err := convert.Convert(open.eval(part), cty.String); err == nil && text.IsKnown() && !text.IsNull() {
			out.WriteString(text.AsString())
		} else {
			out.WriteString("…")
		}
	}
	if text := strings.TrimSpace(out.String()); text != "…" {
		return text
	}
	return "this value breaks a validation rule of the template"
}

// Choices gives the values that a variable's rules allow, where they say so as contains([…], var.x).
// For a list, they are the values of its items. It is nil where the rules say nothing of the kind.
func (m *Module) Choices(v *Variable) []any {
	constants := m.newScope(nil)
	for _, r := range v.rules {
		list := allowedList(r.condition, v)
		if list == nil {
			continue
		}
		if choices, ok := toJSON(constants.eval(list)).([]any); ok && constants.eval(list).IsWhollyKnown() && len(choices) > 0 {
			return slices.DeleteFunc(choices, func(choice any) bool { return choice == nil })
		}
	}
	return nil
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

// comparesToNull reports whether the expression is `var.NAME OP null`.
func comparesToNull(expression hclsyntax.Expression, op *hclsyntax.Operation, name string) bool {
	e, ok := unwrap(expression).(*hclsyntax.BinaryOpExpr)
	if !ok || e.Op != op || !names(e.LHS, "var", name) {
		return false
	}
	literal, ok := unwrap(e.RHS).(*hclsyntax.LiteralValueExpr)
	return ok && literal.Val.IsNull()
}

// allowedList finds the list in a condition that allows only its members, and perhaps null.
func allowedList(condition hclsyntax.Expression, v *Variable) hclsyntax.Expression {
	switch e := unwrap(condition).(type) {
	case *hclsyntax.BinaryOpExpr:
		if e.Op == hclsyntax.OpLogicalOr && comparesToNull(e.LHS, hclsyntax.OpEqual, v.Name) {
			return allowedList(e.RHS, v)
		}
		if e.Op == hclsyntax.OpLogicalAnd {
			if list := allowedList(e.LHS, v); list != nil {
				return list
			}
			return allowedList(e.RHS, v)
		}
	case *hclsyntax.ConditionalExpr:
		if comparesToNull(e.Condition, hclsyntax.OpEqual, v.Name) {
			return allowedList(e.FalseResult, v)
		}
		if comparesToNull(e.Condition, hclsyntax.OpNotEqual, v.Name) {
			return allowedList(e.TrueResult, v)
		}
	}
	if args := call(condition, "contains", 2); args != nil && names(args[1], "var", v.Name) && v.Type.Element == nil {
		return args[0]
	}
	if args := call(condition, "alltrue", 1); args != nil && (v.Type.Kind == List || v.Type.Kind == Set) {
		loop, ok := unwrap(args[0]).(*hclsyntax.ForExpr)
		if ok && loop.CondExpr == nil && names(loop.CollExpr, "var", v.Name) {
			if args := call(loop.ValExpr, "contains", 2); args != nil && names(args[1], loop.ValVar) {
				return args[0]
			}
		}
	}
	return nil
}
