package blocks

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/format/expr"
	"cmpd/internal/format/jsonval"
)

// argument is what a step or an undo gives to one parameter of a method.
type argument struct {
	operation string
	step      Step
	method    capi.Method
	parameter capi.Parameter
	written   any
}

// arguments gives those of a block, each with its place in the definition. It leaves out what no method declares.
func (lib library) arguments(block *Block) iter.Seq2[string, argument] {
	return func(yield func(string, argument) bool) {
		for at, operation := range block.operations() {
			for at, step := range operation.stepsAndUndos(at) {
				method, _, _ := lib.methods.Find(step.Key) // an unknown one has no parameters
				for _, parameter := range method.Parameters {
					written := step.Parameters[parameter.Name]
					given := argument{operation.Name, step, method, parameter, written}
					if written != nil && !yield(at+".parameters."+parameter.Name, given) {
						return
					}
				}
			}
		}
	}
}

// stepsAndUndos gives each with its place in the definition, where the operation is at that one.
func (o *Operation) stepsAndUndos(at string) iter.Seq2[string, Step] {
	return func(yield func(string, Step) bool) {
		for i, step := range o.Steps {
			at := fmt.Sprintf("%s.steps[%d]", at, i)
			if !yield(at, step) || step.Undo != nil && !yield(at+".undo", *step.Undo) {
				return
			}
		}
	}
}

// identity tells an argument from the others of its block, wherever its step is moved.
func (a argument) identity() string {
	return jsonval.Text([]any{a.operation, a.step.Name, a.parameter.Name, a.written})
}

// checkArguments reports each value that its method would refuse in every order.
func (lib library) checkArguments(ctx context.Context, c *defs.Checker, block *Block) {
	stored := map[string]bool{}
	if previous, ok := c.Previous.(*Block); ok {
		for _, given := range lib.arguments(previous) {
			stored[given.identity()] = true
		}
	}
	for at, given := range lib.arguments(block) {
		neverRuns := strings.TrimSpace(given.step.Condition) == "false"
		if err := given.checkWritten(ctx); err != nil {
			c.AddOrWarn(neverRuns || stored[given.identity()], at, "%s", err)
		}
	}
}

func (a argument) checkWritten(ctx context.Context) error {
	parsed, err := expr.ParseValue(a.written)
	if err != nil {
		return nil // checkValues reports it
	}
	if value, isStatic := parsed.Static(ctx); isStatic {
		return a.check(value)
	}
	if a.parameter.Choices != nil && !slices.ContainsFunc(a.parameter.Choices, parsed.CanBe) {
		return a.notAChoice()
	}
	return nil
}

// check says why the method would refuse a value for this argument.
func (a argument) check(value any) error {
	text, isText := value.(string)
	switch {
	case a.parameter.Choices != nil && !slices.Contains(a.parameter.Choices, strings.TrimSpace(text)):
		return a.notAChoice()
	case a.parameter.Check == nil:
		return nil
	case isText && a.takesJSONText():
		object, err := asObject(text, false)
		if err != nil {
			return err
		}
		return a.parameter.Check(object)
	}
	return a.parameter.Check(value)
}

// takesJSONText is true only for a stateful step, which takes JSON as text, as ServiceNow's includes give it.
func (a argument) takesJSONText() bool { return a.parameter.Object && a.method.Stateful }

func (a argument) notAChoice() error {
	return fmt.Errorf("it must be %s, or an expression that gives that; cmpd runs no shell text",
		strings.Join(a.parameter.Choices, " or "))
}
