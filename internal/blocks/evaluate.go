package blocks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/format/expr"
	"cmpd/internal/format/jsonval"
)

func (s scope) conditionHolds(ctx context.Context, step Step) (bool, error) {
	if strings.TrimSpace(step.Condition) == "" {
		return true, nil
	}
	text, err := expr.Parse(step.Condition)
	if err != nil {
		return false, err
	}
	condition, err := text.Condition(ctx, s)
	if err != nil {
		return false, err
	}
	return s.scripts.Holds(ctx, condition)
}

// evaluate gives each of a step's parameters, or of an operation's outputs, its value.
func (s scope) evaluate(
	ctx context.Context, what string, written map[string]any, method capi.Method,
) (map[string]any, error) {
	values := map[string]any{}
	for _, name := range defs.Keys(written) {
		parameter, _ := method.Parameter(name)
		value, err := s.evaluateOne(ctx, written[name], argument{method: method, parameter: parameter}.takesJSONText())
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", what, name, err)
		}
		values[name] = value
	}
	return values, nil
}

func (s scope) evaluateOne(ctx context.Context, written any, textIsJSON bool) (any, error) {
	parsed, err := expr.ParseValue(written)
	if err != nil {
		return nil, err
	}
	value, err := parsed.Eval(ctx, s)
	if err != nil {
		return nil, err
	}
	if text, isText := value.(string); isText && textIsJSON {
		return asObject(text, parsed.IsWhole())
	}
	return value, nil
}

// asObject reads the JSON text that an include returns for a parameter. Text that was joined from
// parts is not read, since a value in it could have changed its shape.
func asObject(text string, whole bool) (any, error) {
	if strings.TrimSpace(text) == "" {
		return map[string]any{}, nil
	}
	if value, err := jsonval.Decode([]byte(text)); whole && err == nil {
		return value, nil
	}
	return nil, errNoObject
}

var errNoObject = errors.New(
	"it must be a JSON object, with any expressions inside its strings or in place of its values")

// bind gives what parameter.X reads inside an operation: the order's parameters, and over them the
// operation's own. One that was not given has its default, so no variable can stand in for it.
func (r *operationRun) bind(operation *Operation, given map[string]any) (map[string]any, error) {
	all := maps.Clone(r.Parameters)
	for _, parameter := range operation.Parameters {
		value := given[parameter.Name]
		if value == nil && parameter.Required {
			return nil, fmt.Errorf("%s needs a value for its parameter %s", operation.Name, parameter.Name)
		} else if value == nil {
			value = parameter.Default
		}
		all[parameter.Name] = value
	}
	return all, nil
}

// parametersIn gives what parameter.X reads inside a call. A retry may undo a step of a call that it
// never entered, so they are worked out when first needed.
func (r *operationRun) parametersIn(ctx context.Context, call *node) (map[string]any, error) {
	if bound, ok := r.bound[call]; ok {
		return bound, nil
	}
	in := r.scopeOf(call)
	in.undoing = r.records[call.position].Undid
	given, err := in.evaluate(ctx, "parameter", call.Parameters, call.method)
	if err != nil {
		return nil, err
	}
	return r.bind(call.callee, given)
}
