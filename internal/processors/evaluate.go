package processors

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/processors/sandbox"
)

// scriptError is a failure of JavaScript that an admin wrote, and not of cmpd.
type scriptError struct{ error }

// IsScriptError reports whether IsTrue or Evaluate failed by the fault of its source.
func IsScriptError(err error) bool {
	_, ok := errors.AsType[scriptError](err)
	return ok
}

// Evaluate gives the value of the last statement of source, in which each of globals has its name.
func (s *Session) Evaluate(ctx context.Context, name, source string, globals map[string]any) (any, error) {
	return s.evaluate(ctx, name, "eval("+jsonval.Quote(source)+")", globals)
}

// IsTrue reports whether that value is truthy.
func (s *Session) IsTrue(ctx context.Context, name, source string, globals map[string]any) (bool, error) {
	value, err := s.evaluate(ctx, name, "!!eval("+jsonval.Quote(source)+")", globals)
	return value == true, err
}

func (s *Session) evaluate(ctx context.Context, name, expression string, globals map[string]any) (any, error) {
	names := defs.Keys(globals)
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = jsonval.ForScript(globals[name])
	}
	source := fmt.Sprintf("function main(%s) { return %s; }", strings.Join(names, ", "), expression)
	value, err := s.value(ctx, sandbox.Call{
		Mode: sandbox.Function, Name: name, Source: source, Function: "main", Args: args,
	})
	if failure, ok := errors.AsType[*sandbox.Error](err); ok && ctx.Err() == nil {
		return nil, scriptError{errors.New(failure.Message)}
	}
	return value, err
}

// LineOf gives the line of a script at which err arose, or 0.
func LineOf(err error, script string) int {
	if failure, ok := errors.AsType[*sandbox.Error](err); ok {
		for _, place := range []sandbox.Place{failure.Inner, failure.Place} {
			if place.Script == script && place.Line > 0 {
				return place.Line
			}
		}
	}
	return 0
}
