package blocks

import (
	"context"
	"errors"
	"maps"
	"time"

	"cmpd/internal/format/expr"
	"cmpd/internal/platform/fault"
)

// How much one trial may ask. A script that never ends takes 10 s of that time.
const (
	maxQuestions = 500
	maxTrialTime = 30 * time.Second
)

// Questions are expressions to try.
type Questions struct {
	Expressions []Question     `json:"expressions"`
	Parameters  map[string]any `json:"parameters,omitempty" doc:"Values for an operation's own parameters, which parameter.X reads too."`
}

// Question is either a step's parameter or its condition.
type Question struct {
	Value     any    `json:"value,omitempty" doc:"Text, or any JSON, with expressions in it."`
	Condition string `json:"condition,omitempty" doc:"JavaScript with expressions in it."`
}

// Answer is the value of one expression, redacted, or why it has none.
type Answer struct {
	Value any    `json:"value"`
	Error string `json:"error,omitempty"`
}

// Try gives expressions the values that the first step of an order would get. It runs no step, and stores nothing.
func (s *Service) Try(ctx context.Context, order Request, questions Questions) ([]Answer, error) {
	if len(questions.Expressions) > maxQuestions {
		return nil, fault.At("expressions", "at most %d can be tried at once", maxQuestions)
	}
	ctx, cancel := context.WithTimeout(ctx, maxTrialTime)
	defer cancel()
	order.Log = func(string) {}
	r := s.newRun(order)
	defer r.scripts.Close()
	in := scope{operationRun: r, call: r.Sequence.root}
	r.bound[in.call] = maps.Clone(r.Parameters)
	maps.Copy(r.bound[in.call], questions.Parameters)
	answers := make([]Answer, len(questions.Expressions))
	for i, question := range questions.Expressions {
		switch value, err := in.answer(ctx, question); {
		case err == nil:
			answers[i].Value = shown(r.Redactor.Value(value))
		case ctx.Err() != nil:
			answers[i].Error = "the expressions took more than " + maxTrialTime.String() + " in all"
		default:
			answers[i].Error = r.Redactor.Text(err.Error())
		}
	}
	return answers, nil
}

func (s scope) answer(ctx context.Context, question Question) (any, error) {
	if question.Condition != "" && question.Value != nil {
		return nil, errors.New("give a value or a condition, not both")
	}
	if question.Condition != "" {
		return s.conditionHolds(ctx, Step{Condition: question.Condition})
	}
	parsed, err := expr.ParseValue(question.Value)
	if err != nil {
		return nil, err
	}
	return parsed.Eval(ctx, s)
}
