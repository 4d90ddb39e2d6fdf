package tfconfig

import (
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// feed says that a variable becomes an argument of a provider's configuration.
type feed struct{ provider, alias, argument, variable string }

// Feeding lists the variables that feed an argument of the provider's configurations, by their
// alias. That of the main one is empty.
func (m *Module) Feeding(provider, argument string) map[string][]string {
	feeding := map[string][]string{}
	for _, f := range m.feeds {
		if f.provider == path.Base(provider) && f.argument == argument {
			feeding[f.alias] = append(feeding[f.alias], f.variable)
		}
	}
	return feeding
}

func (f *folder) ownFeeds() []feed {
	var feeds []feed
	for _, provider := range f.providers {
		enter(provider.where)
		for argument, attribute := range provider.attributes {
			if variable := f.passedVariable(attribute.Expr, 0); variable != "" {
				feeds = append(feeds, feed{f.providerType(provider.name), provider.text("alias"), argument, variable})
			}
		}
	}
	return feeds
}

// feedsThrough traces the feeds of a module that has provider blocks of its own back to this folder's variables.
func (f *folder) feedsThrough(call *block, inner []feed) []feed {
	enter(call.where)
	var feeds []feed
	for _, through := range inner {
		if attribute := call.attributes[through.variable]; attribute != nil {
			if through.variable = f.passedVariable(attribute.Expr, 0); through.variable != "" {
				feeds = append(feeds, through)
			}
		}
	}
	return feeds
}

// native gives an expression in HCL's own syntax. In a JSON file, a string is a template.
func native(expression hcl.Expression) hclsyntax.Expression {
	if !hcljson.IsJSONExpression(expression) {
		parsed, _ := expression.(hclsyntax.Expression)
		return parsed
	}
	value, _ := expression.Value(nil)
	if value.Type() != cty.String {
		return &hclsyntax.LiteralValueExpr{Val: value}
	}
	if checkNesting("", []byte("<<END_OF_TEXT\n"+value.AsString())) != nil {
		return nil
	}
	where := expression.Range()
	parsed, problems := hclsyntax.ParseTemplate([]byte(value.AsString()), where.Filename, where.Start)
	if problems.HasErrors() {
		return nil
	}
	return parsed
}

// reference gives the two names of var.NAME or local.NAME.
func reference(traversal hcl.Traversal) (root, name string) {
	if len(traversal) > 1 {
		if step, ok := traversal[1].(hcl.TraverseAttr); ok {
			return traversal.RootName(), step.Name
		}
	}
	return "", ""
}

// passedVariable names the variable whose value an expression hands on as it is. One that only
// takes part, as in file(var.path) or local.regions[var.stage], must not be filled with the result.
func (f *folder) passedVariable(expression hcl.Expression, depth int) string {
	const maxDepth = 20
	if depth > maxDepth {
		return ""
	}
	first := func(candidates ...hclsyntax.Expression) string {
		for _, candidate := range candidates {
			if variable := f.passedVariable(candidate, depth+1); variable != "" {
				return variable
			}
		}
		return ""
	}
	switch e := native(expression).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		root, name := reference(e.Traversal)
		if root == "var" && len(e.Traversal) == 2 {
			return name
		}
		if root == "local" && len(e.Traversal) == 2 && f.locals[name] != nil {
			return f.passedVariable(f.locals[name].Expr, depth+1)
		}
	case *hclsyntax.TemplateWrapExpr:
		return first(e.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return first(e.Expression)
	case *hclsyntax.ConditionalExpr:
		return first(e.TrueResult, e.FalseResult)
	case *hclsyntax.FunctionCallExpr:
		if slices.Contains([]string{"coalesce", "try", "trimspace", "chomp", "tostring", "sensitive"}, e.Name) {
			return first(e.Args...)
		}
	}
	return ""
}
