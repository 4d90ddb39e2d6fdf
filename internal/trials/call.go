package trials

import (
	"context"

	"cmpd/internal/blocks"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
)

// CallRequest asks what a script returns that is no response processor.
type CallRequest struct {
	Type       processors.ScriptType `json:"type" enum:"include,cloud_script,step"`
	Source     string                `json:"source,omitempty" doc:"JavaScript to run in place of the stored script, which need not exist."`
	Stack      string                `json:"stack,omitempty" doc:"The stack whose account and location it runs in."`
	Function   string                `json:"function,omitempty" doc:"For an include."`
	Arguments  []any                 `json:"arguments,omitempty" doc:"For an include's function."`
	Parameters map[string]any        `json:"parameters,omitempty" doc:"For a step."`
}

// Called is what a script returned, and what it logged.
type Called struct {
	Value any      `json:"value"`
	Log   []string `json:"log" nullable:"false"`
	Error string   `json:"error" doc:"Why an order would fail; empty if it would not."`
	Line  int      `json:"line,omitempty" doc:"The line of the script at which it failed."`
}

func (r CallRequest) check() error {
	switch isInclude := r.Type == processors.Include; {
	case !isInclude && r.Type != processors.CloudScript && r.Type != processors.StepScript:
		return fault.At("type", "it must be include, cloud_script or step")
	case isInclude && r.Function == "":
		return fault.At("function", "name the function to call")
	case !isInclude && (r.Function != "" || r.Arguments != nil):
		return fault.At("function", "only an include takes a function and arguments")
	case r.Type != processors.StepScript && r.Parameters != nil:
		return fault.At("parameters", "only a step takes parameters")
	}
	return nil
}

// TryCall calls a script as an order would.
func (s *Service) TryCall(
	ctx context.Context, caller auth.Caller, name string, request CallRequest,
) (called Called, err error) {
	if err := caller.Require(auth.Design); err != nil {
		return called, err
	}
	if err := request.check(); err != nil {
		return called, err
	}
	called.Log = []string{}
	scope := processors.Scope{
		StackID: postgres.NewID(), Requester: caller.Name, DB: s.Pool, Redactor: &seal.Redactor{},
		Log: func(line string) { called.Log = append(called.Log, line) },
	}
	if scope.Draft, err = s.scriptToTry(ctx, name, request.Type, request.Source); err != nil {
		return called, err
	}
	if request.Stack != "" {
		last, _, err := s.asLastOrdered(ctx, caller, request.Stack, scope.Redactor)
		if err != nil {
			return called, err
		}
		scope.StackID, scope.Place = last.Ledger.Subject().StackID, last.Place
	}
	session := s.Scripts.NewSession(scope)
	defer session.Close()
	var value any
	switch request.Type {
	case processors.Include:
		value, err = session.CallInclude(ctx, name, request.Function, request.Arguments)
	case processors.CloudScript:
		value, err = session.EvaluateTemplate(ctx, name)
	default:
		value, err = session.Execute(ctx, name, request.Parameters)
	}
	called.Value = scope.Redactor.Value(value)
	if err != nil {
		called.Error, called.Line = scope.Redactor.Text(err.Error()), processors.LineOf(err, name)
	}
	return called, ctx.Err()
}

// TryExpressions gives expressions their values, with the inputs of the order that made a stack's state.
func (s *Service) TryExpressions(
	ctx context.Context, caller auth.Caller, stack string, questions blocks.Questions,
) ([]blocks.Answer, error) {
	if err := caller.Require(auth.Design); err != nil {
		return nil, err
	}
	order, _, err := s.asLastOrdered(ctx, caller, stack, &seal.Redactor{})
	if err != nil {
		return nil, err
	}
	return s.Blocks.Try(ctx, order, questions)
}
