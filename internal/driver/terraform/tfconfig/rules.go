package tfconfig

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// rule is a validation block. Either expression is nil if it could not be parsed.
type rule struct{ condition, message hclsyntax.Expression }

// Validate runs the authors' rules on values that have passed Check. A rule that it can't evaluate
// exactly as the engine would, or only at great cost, is left to the engine, and never failed.
func (m *Module) Validate(values map[string]any) []driver.BrokenRule {
	s, public := m.scopeOf(values), m.newScope(map[string]cty.Value{})
	public.given = func(v *Variable) cty.Value {
		if v.Sensitive {
			return cty.DynamicVal
		}
		return s.variable(v.Name)
	}
	var failures []driver.BrokenRule
	for _, v := range m.Variables {
		for _, r := range v.rules {
			holds, err := convert.Convert(s.eval(r.condition), cty.Bool)
			if err == nil && holds.IsKnown() && !holds.IsNull() && holds.False() {
				failures = append(failures, driver.BrokenRule{Variable: v.Name, Message: public.message(r.message)})
			}
		}
	}
	return failures
}

// message writes an author's message. A part that the scope can't work out, such as a secret, stands as an ellipsis.
func (s *scope) message(expression hclsyntax.Expression) string {
	const maxPart = 2000
	parts := []hclsyntax.Expression{expression}
	if template, ok := expression.(*hclsyntax.TemplateExpr); ok {
		parts = template.Parts
	}
	var out strings.Builder
	for _, part := range parts {
		if literal, ok := part.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
			out.WriteString(literal.Val.AsString())
		} else if text, err := convert.Convert(s.eval(part), cty.String); err == nil &&
			text.IsKnown() && !text.IsNull() {
			out.WriteString(jsonval.Shorten(text.AsString(), maxPart))
		} else {
			out.WriteString("…")
		}
	}
	if text := strings.TrimSpace(out.String()); strings.Trim(text, "…") != "" {
		return text
	}
	return "this value breaks a validation rule of the template"
}
