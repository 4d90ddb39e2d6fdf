// Package intrinsic works out CloudFormation's intrinsic functions, such as Ref and Fn::Sub, as far as that can be done
// outside AWS. What it can't know is a driver.Pending, and what is made of a secret is a seal.Handle.
package intrinsic

import (
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// Scope is what the functions of one template can refer to. A function field may be nil, or give nil for "not known".
type Scope struct {
	// Parameters holds text, or a list of texts, for each parameter and pseudo parameter that is known.
	Parameters           map[string]any
	Conditions, Mappings map[string]any
	// Resource gives an attribute of a resource, or its Ref for an empty attribute.
	Resource func(logicalID, attribute string) any
	// Export gives the value that another stack exports.
	Export func(name string) any

	decided map[string]any
}

var unknown = driver.Pending{}

// maxText bounds what Fn::Sub and Fn::Join make, since each level of them can multiply a text's length.
const maxText = 1 << 20

// Evaluate gives a value with each function in it replaced by its result. AWS::NoValue is nil, and is left out of
// objects and lists.
func (s *Scope) Evaluate(value any) any {
	switch v := value.(type) {
	case map[string]any:
		if name, argument, ok := asCall(v); ok {
			return s.call(name, argument)
		}
		object := make(map[string]any, len(v))
		for key, member := range v {
			if result := s.Evaluate(member); result != nil {
				object[key] = result
			}
		}
		return object
	case []any:
		list := make([]any, 0, len(v))
		for _, item := range v {
			if result := s.Evaluate(item); result != nil {
				list = append(list, result)
			}
		}
		return list
	case string:
		return unlessDynamic(v)
	}
	return value
}

// unlessDynamic passes over a dynamic reference, which AWS replaces with a value from Parameter Store or a secret.
func unlessDynamic(text string) any {
	if strings.Contains(text, "{{resolve:") {
		return unknown
	}
	return text
}

func asCall(object map[string]any) (name string, argument any, ok bool) {
	if len(object) != 1 {
		return "", nil, false
	}
	for name, argument = range object {
		ok = name == "Ref" || strings.HasPrefix(name, "Fn::")
	}
	return name, argument, ok
}

func (s *Scope) call(name string, argument any) any {
	list, _ := argument.([]any)
	switch name {
	case "Ref":
		target, _ := s.Evaluate(argument).(string)
		return s.ref(target)
	case "Fn::GetAtt":
		logicalID, attribute := splitAttribute(s.Evaluate(argument))
		if attribute == "" {
			return unknown
		}
		return s.resource(logicalID, attribute)
	case "Fn::If":
		return s.choose(list)
	case "Fn::Sub":
		return s.substitute(argument)
	case "Fn::Select":
		return selectItem(s.Evaluate(argument))
	case "Fn::FindInMap":
		return s.findInMap(list)
	case "Fn::ImportValue":
		if export, ok := s.Evaluate(argument).(string); ok && s.Export != nil {
			return orUnknown(s.Export(export))
		}
	case "Fn::And", "Fn::Or", "Fn::Not":
		return s.logic(name, list)
	}
	if function := pureFunctions[name]; function != nil {
		return apply(function, s.Evaluate(argument))
	}
	return unknown
}

// apply runs a function that needs all of its argument. Its result is a secret if any part of that is.
func apply(function func(argument any) any, argument any) any {
	plain := seal.Reveal(argument)
	if !IsKnown(plain) {
		return unknown
	}
	result := orUnknown(function(plain))
	if _, isTruth := result.(bool); isTruth || result == unknown || !seal.HasSecret(argument) {
		return result
	}
	return jsonval.Map(result, func(leaf any) any { return seal.Hide(leaf) })
}

func orUnknown(value any) any {
	if value == nil {
		return unknown
	}
	return value
}

// IsKnown reports whether no part of a result is pending.
func IsKnown(value any) bool {
	known := true
	jsonval.Walk(value, func(leaf any) {
		_, pending := leaf.(driver.Pending)
		known = known && !pending
	})
	return known
}

func (s *Scope) ref(name string) any {
	if name == "AWS::NoValue" {
		return nil
	}
	if value, ok := s.Parameters[name]; ok {
		return value
	}
	return s.resource(name, "")
}

func (s *Scope) resource(logicalID, attribute string) any {
	if s.Resource == nil {
		return unknown
	}
	return orUnknown(s.Resource(logicalID, attribute))
}

// splitAttribute reads the argument of Fn::GetAtt, which is [Name, Attribute] or Name.Attribute.
func splitAttribute(argument any) (logicalID, attribute string) {
	text, _ := argument.(string)
	if list, ok := argument.([]any); ok {
		parts := make([]string, len(list))
		for i, part := range list {
			parts[i], _ = part.(string)
		}
		text = strings.Join(parts, ".")
	}
	logicalID, attribute, _ = strings.Cut(text, ".")
	return logicalID, attribute
}

func (s *Scope) choose(arguments []any) any {
	if len(arguments) != 3 {
		return unknown
	}
	switch holds, known := s.Condition(jsonval.Text(arguments[0])); {
	case !known:
		return unknown
	case holds:
		return s.Evaluate(arguments[1])
	}
	return s.Evaluate(arguments[2])
}

// Condition decides one of the template's conditions.
func (s *Scope) Condition(name string) (holds, known bool) {
	if _, asked := s.decided[name]; !asked {
		if s.decided == nil {
			s.decided = map[string]any{}
		}
		s.decided[name] = unknown // for a condition that refers to itself
		if holds, known := s.Decide(s.Conditions[name]); known {
			s.decided[name] = holds
		}
	}
	holds, known = s.decided[name].(bool)
	return holds, known
}

// Decide works out an expression that is true or false.
func (s *Scope) Decide(expression any) (holds, known bool) {
	if name, ok := jsonval.At(expression, "Condition").(string); ok {
		return s.Condition(name)
	}
	text := jsonval.Text(s.Evaluate(expression))
	return text == "true", text == "true" || text == "false"
}

func (s *Scope) logic(name string, operands []any) any {
	// One false operand settles Fn::And, and one true operand settles the other two.
	settling, allKnown := name != "Fn::And", true
	for _, operand := range operands {
		holds, known := s.Decide(operand)
		if known && holds == settling {
			return name == "Fn::Or"
		}
		allKnown = allKnown && known
	}
	if !allKnown || len(operands) == 0 {
		return unknown
	}
	return name != "Fn::Or"
}

func (s *Scope) findInMap(arguments []any) any {
	if len(arguments) < 3 {
		return unknown
	}
	var found any = s.Mappings
	for _, argument := range arguments[:3] {
		key := seal.Reveal(s.Evaluate(argument))
		if !IsKnown(key) {
			return unknown
		}
		found, _ = jsonval.Child(found, jsonval.Text(key))
	}
	if found == nil && len(arguments) == 4 {
		if fallback := jsonval.At(arguments[3], "DefaultValue"); fallback != nil {
			return s.Evaluate(fallback)
		}
	}
	return orUnknown(found)
}
