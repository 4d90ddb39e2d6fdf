package blocks

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// OperationParameter is one input of an operation, which its steps read as parameter.NAME.
type OperationParameter struct {
	Name        string `json:"name"`
	Label       string `json:"label,omitempty"`
	Description string `json:"description,omitempty"`
	Type        string `json:"type,omitempty" enum:"string,number,boolean" doc:"Left out, it takes any value."`
	Required    bool   `json:"required,omitempty"`
	Default     any    `json:"default,omitempty" doc:"A plain value, with no expressions."`
	Options     []any  `json:"options,omitempty" doc:"The only values that an order may give."`
	Sensitive   bool   `json:"sensitive,omitempty"`
	Sets        string `json:"sets,omitempty" doc:"A variable of the stack that takes this value, and keeps it."`
}

// Further lists the block's operations beyond those that cmpd knows by name.
func (b *Block) Further() (further []*Operation) {
	for _, operation := range b.operations() {
		if !slices.Contains(standard, operation.Name) {
			further = append(further, operation)
		}
	}
	return further
}

// Variables lists those of a stack that the operation changes.
func (o *Operation) Variables() []string {
	names := defs.Keys(o.Set)
	for _, parameter := range o.Parameters {
		if parameter.Sets != "" {
			names = append(names, parameter.Sets)
		}
	}
	return names
}

// Arguments checks what an order gives for the operation's parameters. A sensitive one comes back as a handle.
func (o *Operation) Arguments(problems *fault.Problems, given map[string]any) map[string]any {
	arguments := map[string]any{}
	for _, parameter := range o.Parameters {
		at, value := "parameters."+parameter.Name, given[parameter.Name]
		if value == nil {
			value = parameter.Default
		}
		if parameter.Required && (value == nil || value == "") {
			problems.Add(at, "this is required")
		} else if value = parameter.check(problems, at, value); parameter.Sensitive && value != nil {
			value = seal.Hide(value)
		}
		arguments[parameter.Name] = value
	}
	return arguments
}

func (p OperationParameter) check(problems *fault.Problems, at string, value any) any {
	text, isScalar := defs.Scalar(value)
	decoded, _ := jsonval.Decode([]byte(text))
	_, isNumber := decoded.(json.Number)
	_, isBool := decoded.(bool)
	switch {
	case value == nil:
		return nil
	case p.Type == "string" && isScalar:
		value = text
	case p.Type == "number" && isNumber, p.Type == "boolean" && isBool:
		value = decoded
	case p.Type != "":
		problems.Add(at, "this must be a %s", p.Type)
		return nil
	}
	allowed := make([]string, len(p.Options))
	for i, option := range p.Options {
		allowed[i] = jsonval.Text(option)
	}
	if len(allowed) > 0 && !slices.Contains(allowed, jsonval.Text(value)) {
		problems.Add(at, "this must be one of: %s", strings.Join(allowed, ", "))
	}
	return value
}

func checkForm(c *defs.Checker, at string, operation *Operation) {
	if slices.Contains(reserved, operation.Name) {
		c.Add(at+".name", "%s is an operation of cmpd's own: choose another name", operation.Name)
	}
	if slices.Contains(standard, operation.Name) && len(operation.Variables()) > 0 {
		c.Add(at+".set", "%s takes its variables from the order; set and sets are for further operations",
			operation.Name)
	}
	for i, parameter := range operation.Parameters {
		if slices.Contains(builtIn, parameter.Name) {
			c.Add(fmt.Sprintf("%s.parameters[%d].name", at, i), "cmpd sets %s itself", parameter.Name)
		}
	}
	CheckParameters(c, at+".parameters", operation.Parameters)
}

// CheckParameters reports what is wrong with the fields of a form.
func CheckParameters(c *defs.Checker, at string, parameters []OperationParameter) {
	names := uniqueNames{}
	for i, parameter := range parameters {
		at := fmt.Sprintf("%s[%d]", at, i)
		names.check(c, at, "a parameter", parameter.Name)
		if parameter.Type != "" {
			c.OneOf(at+".type", parameter.Type, "string", "number", "boolean")
		}
		if parameter.Default != nil && (parameter.Required || parameter.Sensitive) {
			c.Add(at+".default", "a required parameter has no default, nor has a sensitive one")
		}
		parameter.check(&c.Problems, at+".default", parameter.Default)
		for j, option := range parameter.Options {
			parameter.check(&c.Problems, fmt.Sprintf("%s.options[%d]", at, j), option)
		}
	}
}
