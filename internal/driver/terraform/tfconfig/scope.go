package tfconfig

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// scope evaluates expressions over variables, and over locals that depend on nothing else.
type scope struct {
	module    *Module
	variables map[string]cty.Value
	// given, if set, supplies a variable that is not among variables, when it is first needed.
	given  func(*Variable) cty.Value
	locals map[string]cty.Value
	budget *budget
}

func (m *Module) newScope(variables map[string]cty.Value) *scope {
	return &scope{module: m, variables: variables, locals: map[string]cty.Value{}, budget: &budget{left: scopeBudget}}
}

// scopeOf takes an order's values, and the defaults of the variables that they leave out.
func (m *Module) scopeOf(values map[string]any) *scope {
	s := m.newScope(map[string]cty.Value{})
	s.given = func(v *Variable) cty.Value {
		given, ok := values[v.Name]
		if !ok && v.HasDefault {
			return v.value
		}
		if ok {
			if value, err := v.admit(given, s.budget); err == nil {
				return value
			}
		}
		return cty.DynamicVal
	}
	return s
}

// eval gives an unknown value for what it can't work out, or not within the budget.
func (s *scope) eval(expression hclsyntax.Expression) (value cty.Value) {
	defer func() {
		if recover() != nil {
			value = cty.DynamicVal
		}
	}()
	if expression == nil {
		return cty.DynamicVal
	}
	enter(expression.Range())
	// can() and try() would take a missing function or name for a failure of the value.
	run := &evaluation{functions: map[string]function.Function{}}
	watched := run.watch(expression)
	if run.abandoned {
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
	granted := s.budget.grant()
	run.budget.left = granted
	defer func() { s.budget.left -= granted - run.budget.left }()
	value, problems := watched.Value(&hcl.EvalContext{
		Variables: map[string]cty.Value{"var": cty.ObjectVal(named["var"]), "local": cty.ObjectVal(named["local"])},
		Functions: run.functions,
	})
	if problems.HasErrors() || run.abandoned {
		return cty.DynamicVal
	}
	return value
}

func (s *scope) variable(name string) cty.Value {
	if value, ok := s.variables[name]; ok {
		return value
	}
	if s.given == nil {
		return cty.DynamicVal
	}
	s.variables[name] = s.given(s.module.byName[name])
	return s.variables[name]
}

// maxLocals bounds those that are followed, since each may lead to the next.
const maxLocals = 2000

func (s *scope) local(name string) cty.Value {
	if _, done := s.locals[name]; !done {
		s.locals[name] = cty.DynamicVal // in case it refers to itself
		if len(s.locals) > maxLocals {
			return cty.DynamicVal
		}
		if expression := s.module.root.locals[name].Expr; !strings.HasSuffix(expression.Range().Filename, ".json") {
			s.locals[name] = s.eval(native(expression))
		}
	}
	return s.locals[name]
}
