package processors

import (
	"context"

	"cmpd/internal/jsonval"
	"cmpd/internal/processors/sandbox"
)

// Execute runs the script of a step, and gives what it returns, redacted.
func (s *Session) Execute(ctx context.Context, name string, parameters map[string]any) (any, error) {
	script, err := s.find(ctx, name, StepScript)
	if err != nil {
		return nil, err
	}
	value, err := s.value(ctx, sandbox.Call{
		Mode: sandbox.Function, Name: name, Source: script.Source, Function: entryPoints[StepScript], Args: []any{jsonval.ForScript(parameters)},
	})
	return s.order.Redactor.Value(value), err
}
