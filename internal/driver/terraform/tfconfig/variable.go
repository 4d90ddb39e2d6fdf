package tfconfig

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"cmpd/internal/driver"
)

// Variable is an input of a root module.
type Variable struct {
	// Its Default may be from the template's own terraform.tfvars or *.auto.tfvars. An ephemeral one is Sensitive too.
	driver.Variable
	Ephemeral bool

	constraint cty.Type
	defaults   *typeexpr.Defaults
	// declaredDefault takes the place of a null where the variable is not nullable. It may be cty.NilVal.
	declaredDefault, value cty.Value
	rules                  []rule
}

var (
	variableSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "validation"}}}
	// Before 0.12 a type was one of these in quotes.
	quotedTypes = map[string]string{"string": "string", "list": "list(any)", "map": "map(any)"}
)

func readVariable(b *block) (*Variable, hcl.Diagnostics) {
	enter(b.where)
	v := &Variable{Ephemeral: b.flag("ephemeral", false), constraint: cty.DynamicPseudoType}
	v.Name, v.Description = b.name, strings.TrimSpace(b.text("description"))
	v.Sensitive, v.Nullable = b.flag("sensitive", false) || v.Ephemeral, b.flag("nullable", true)
	var problems hcl.Diagnostics
	var typeExpr hcl.Expression
	if attribute := b.attributes["type"]; attribute != nil {
		typeExpr = attribute.Expr
		if modern := quotedTypes[b.text("type")] + bareCollection(b); modern != "" {
			typeExpr, _ = hclsyntax.ParseExpression([]byte(modern), attribute.Range.Filename, attribute.Range.Start)
		}
		if typeDepth(typeExpr, maxTypeDepth) > maxTypeDepth {
			typeExpr, problems = nil, problemAt(attribute.Range, "the type is nested more than %d deep", maxTypeDepth)
		} else {
			v.constraint, v.defaults, problems = typeexpr.TypeConstraintWithDefaults(typeExpr)
		}
	}
	v.Type = describeType(v.constraint, v.defaults, typeExpr)
	if attribute := b.attributes["default"]; attribute != nil && !problems.HasErrors() {
		problems = v.setDefault(attribute)
		v.declaredDefault, v.NullIsDefault = v.value, v.HasDefault
	}
	if v.Type.Kind != driver.Any && v.constraint.HasDynamicTypes() {
		v.CheckWhole = v.checkOneType
	}
	content, _, _ := b.body.PartialContent(variableSchema)
	for _, validation := range content.Blocks {
		attributes := attributesOf(validation.Body)
		condition, message := attributes["condition"], attributes["error_message"]
		if condition != nil && message != nil {
			v.rules = append(v.rules, rule{native(condition.Expr), native(message.Expr)})
		}
	}
	return v, problems
}

// checkOneType is an error if no one type can be found for the any in, say, list(any).
func (v *Variable) checkOneType(value any) error {
	if _, err := v.admit(value, &budget{left: checkBudget}); err != nil {
		return errors.New("the items of a list or map here must all be of one type")
	}
	return nil
}

// bareCollection spells out `type = list` and `type = map`.
func bareCollection(b *block) string {
	if keyword := hcl.ExprAsKeyword(b.attributes["type"].Expr); b.text("type") == "" && keyword != "string" {
		return quotedTypes[keyword]
	}
	return ""
}

func (b *block) flag(name string, otherwise bool) bool {
	if attribute := b.attributes[name]; attribute != nil {
		value, _ := constant(attribute.Expr)
		if value, err := convert.Convert(value, cty.Bool); err == nil && value.IsKnown() && !value.IsNull() {
			return value.True()
		}
	}
	return otherwise
}

// finish turns a given value into the one that the module sees.
func (v *Variable) finish(value cty.Value) (cty.Value, error) {
	if value.IsNull() && !v.Nullable && v.declaredDefault != cty.NilVal {
		return v.declaredDefault, nil
	}
	if v.defaults != nil && !value.IsNull() {
		value = v.defaults.Apply(value)
	}
	return convert.Convert(value, v.constraint)
}

// admit is finish for a requester's value. It is unknown if it would cost too much, or if cty panics.
func (v *Variable) admit(given any, b *budget) (value cty.Value, err error) {
	defer func() {
		if recover() != nil {
			value, err = cty.DynamicVal, nil
		}
	}()
	var s size
	s.addJSON(v.Type, given, 0)
	if cost := s.cost + square(s.parts); cost > ruleBudget || !b.spend(cost) {
		return cty.DynamicVal, nil
	}
	return v.finish(fromJSON(given))
}

func (v *Variable) setDefault(attribute *hcl.Attribute) hcl.Diagnostics {
	given, problems := constant(attribute.Expr)
	if problems.HasErrors() {
		return problems
	}
	value, err := v.finish(given)
	if err != nil {
		return problemAt(attribute.Range, "the value for %q does not fit its type: %s", v.Name, err)
	}
	v.value, v.Default, v.HasDefault = value, toJSON(value), true
	return nil
}

func isOwnValues(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

// readOwnValues takes in the variables files that the engine loads unasked, in its order.
func (m *Module) readOwnValues() hcl.Diagnostics {
	names := []string{"terraform.tfvars", "terraform.tfvars.json"}
	for _, name := range slices.Sorted(maps.Keys(m.root.files)) {
		if isOwnValues(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		data, ok := m.root.files[name]
		if !ok {
			continue
		}
		body, problems := parseFile(path.Join(m.root.path, name), data)
		if problems.HasErrors() {
			return problems
		}
		for key, attribute := range attributesOf(body) {
			if v := m.byName[key]; v != nil {
				// A value that doesn't fit is no error as long as an order gives another.
				_ = v.setDefault(attribute)
			}
		}
	}
	return nil
}

// repairQuotedTypes rewrites the files that have such types, which every supported engine refuses.
func (f *folder) repairQuotedTypes(repairs map[string][]byte) (repaired bool) {
	for _, b := range slices.Backward(f.variables) { // from the end, so that earlier offsets hold
		modern := quotedTypes[b.text("type")]
		if modern == "" {
			continue
		}
		where := b.attributes["type"].Expr.Range()
		if strings.HasSuffix(where.Filename, ".json") {
			continue
		}
		data, ok := repairs[where.Filename]
		if !ok {
			data = f.files[path.Base(where.Filename)]
		}
		if quoted := []byte(`"` + b.text("type") + `"`); bytes.Equal(where.SliceBytes(data), quoted) {
			repairs[where.Filename] = slices.Concat(data[:where.Start.Byte], []byte(modern), data[where.End.Byte:])
			repaired = true
		}
	}
	return repaired
}

// ParseValues reads a .tfvars file.
func ParseValues(name string, data []byte) (map[string]any, error) {
	body, problems := parseFile(name, data)
	if problems.HasErrors() {
		return nil, describe(problems)
	}
	attributes, problems := body.JustAttributes()
	values := map[string]any{}
	for key, attribute := range attributes {
		value, more := attribute.Expr.Value(nil)
		values[key], problems = toJSON(value), append(problems, more...)
	}
	return values, describe(problems)
}
