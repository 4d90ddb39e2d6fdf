package tfconfig

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// evaluation watches each step of one expression. HCL has no hook for that, so it runs a copy of the
// tree with every node wrapped. It charges for each value, and makes unknown what engines disagree on.
type evaluation struct {
	budget    budget
	functions map[string]function.Function
	// abandoned voids the result. An error would not do, since can() and try() swallow it.
	abandoned bool
	// catching counts the calls of can() and try() under way. Outside them, what is an error in some
	// engine makes that engine refuse, so going by the others refuses nothing more.
	catching int
	// keepsParts is set where a value is of use with some parts unknown, such as the call of a function that is
	// not here.
	keepsParts bool
}

func (e *evaluation) spend(cost int) bool {
	if !e.budget.spend(cost) {
		e.abandoned, e.budget.left = true, 0 // finding out was work too
	}
	return !e.abandoned
}

// watched is a node of the copy, with the outcome of its latest run.
type watched struct {
	hclsyntax.Expression
	run *evaluation
	// failed is for an error, and untyped for an unknown value that might be of any type.
	failed, null, untyped bool
}

func (w *watched) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if w.run.abandoned {
		return cty.DynamicVal, nil
	}
	if c, ok := w.Expression.(*hclsyntax.FunctionCallExpr); ok && catches(c.Name) {
		w.run.catching++
		defer func() { w.run.catching-- }()
	}
	value, problems := w.Expression.Value(ctx)
	if !w.run.spend(valueCost(value) + 4*len(problems)) {
		return cty.DynamicVal, nil
	}
	w.failed, w.null = problems.HasErrors(), value.IsNull()
	if !w.failed && w.doubtful(value) {
		value = cty.DynamicVal
	}
	w.untyped = !w.failed && value.Type().HasDynamicTypes() && !value.IsWhollyKnown()
	return value, problems
}

func (w *watched) doubtful(value cty.Value) bool {
	switch e := w.Expression.(type) {
	case *hclsyntax.BinaryOpExpr:
		// Only newer engines let && and || take a null, or pass over an error in the side that doesn't count.
		left, right := e.LHS.(*watched), e.RHS.(*watched)
		return w.run.catching > 0 && e.Op.ShortCircuit != nil &&
			(left.failed || right.failed || left.null || right.null)
	case *hclsyntax.ConditionalExpr:
		// The side not taken has a say in the type: true ? 1 : "a" is "1".
		return value.Type() != cty.String && (e.TrueResult.(*watched).untyped || e.FalseResult.(*watched).untyped)
	}
	return false
}

func catches(name string) bool { return name == "can" || name == "try" }

// edited gives a changed copy of a node. The tree itself is shared by all orders.
func edited[T any](node *T, edit func(*T)) *T {
	clone := *node
	edit(&clone)
	return &clone
}

func (e *evaluation) watch(expression hclsyntax.Expression) hclsyntax.Expression {
	each := func(children ...*hclsyntax.Expression) {
		for _, child := range children {
			if *child != nil {
				*child = e.watch(*child)
			}
		}
	}
	all := func(children *[]hclsyntax.Expression) {
		*children = slices.Clone(*children)
		for i := range *children {
			each(&(*children)[i])
		}
	}
	switch n := expression.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.ScopeTraversalExpr, *hclsyntax.AnonSymbolExpr:
	case *hclsyntax.ParenthesesExpr:
		return e.watch(n.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return e.watch(n.Wrapped)
	case *hclsyntax.FunctionCallExpr:
		e.provide(n.Name)
		expression = edited(n, func(n *hclsyntax.FunctionCallExpr) { all(&n.Args) })
	case *hclsyntax.BinaryOpExpr:
		expression = edited(n, func(n *hclsyntax.BinaryOpExpr) { each(&n.LHS, &n.RHS) })
	case *hclsyntax.UnaryOpExpr:
		expression = edited(n, func(n *hclsyntax.UnaryOpExpr) { each(&n.Val) })
	case *hclsyntax.ConditionalExpr:
		expression = edited(n, func(n *hclsyntax.ConditionalExpr) { each(&n.Condition, &n.TrueResult, &n.FalseResult) })
	case *hclsyntax.ForExpr:
		expression = edited(n, func(n *hclsyntax.ForExpr) { each(&n.CollExpr, &n.KeyExpr, &n.ValExpr, &n.CondExpr) })
	case *hclsyntax.IndexExpr:
		expression = edited(n, func(n *hclsyntax.IndexExpr) { each(&n.Collection, &n.Key) })
	case *hclsyntax.RelativeTraversalExpr:
		expression = edited(n, func(n *hclsyntax.RelativeTraversalExpr) { each(&n.Source) })
	case *hclsyntax.SplatExpr:
		expression = edited(n, func(n *hclsyntax.SplatExpr) { each(&n.Source, &n.Each) })
	case *hclsyntax.TemplateExpr:
		expression = edited(n, func(n *hclsyntax.TemplateExpr) { all(&n.Parts) })
	case *hclsyntax.TemplateJoinExpr:
		expression = edited(n, func(n *hclsyntax.TemplateJoinExpr) { each(&n.Tuple) })
	case *hclsyntax.TupleConsExpr:
		expression = edited(n, func(n *hclsyntax.TupleConsExpr) { all(&n.Exprs) })
	case *hclsyntax.ObjectConsExpr:
		expression = edited(n, func(n *hclsyntax.ObjectConsExpr) {
			n.Items = slices.Clone(n.Items)
			for i := range n.Items {
				each(&n.Items[i].KeyExpr, &n.Items[i].ValueExpr)
			}
		})
	case *hclsyntax.ObjectConsKeyExpr:
		// HCL tells a bare name by the type of its node.
		if _, problems := hcl.AbsTraversalForExpr(n.Wrapped); problems.HasErrors() {
			expression = edited(n, func(n *hclsyntax.ObjectConsKeyExpr) { each(&n.Wrapped) })
		}
	default:
		e.abandoned = true
	}
	return &watched{Expression: expression, run: e}
}

// provide makes a function available, behind a check of what the call would cost.
func (e *evaluation) provide(name string) {
	inner, known := functions[name]
	switch {
	case !known && e.keepsParts:
		e.functions[name] = variadic(func([]cty.Value) (cty.Value, error) { return cty.DynamicVal, nil })
	case !known:
		e.abandoned = true
	case catches(name), name == "merge" && e.keepsParts:
		e.functions[name] = inner
	default:
		e.functions[name] = newFunction(func(args []cty.Value) (cty.Value, error) {
			if !e.spend(callCost(name, args)) || e.catching > 0 && changed(name, args) {
				return cty.DynamicVal, nil
			}
			value, err := inner.Call(args)
			// Other versions of cty panic elsewhere, and older ones take a key twice in JSON.
			if _, panicked := errors.AsType[function.PanicError](err); panicked ||
				err != nil && name == "jsondecode" && strings.Contains(err.Error(), "duplicate") {
				return cty.DynamicVal, nil
			}
			return value, err
		}, &function.Spec{Params: inner.Params(), VarParam: inner.VarParam()})
	}
}
