package blocks

import (
	"context"
	"errors"
	"maps"
	"time"

	"cmpd/internal/format/expr"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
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
	Block       *Block         `json:"block,omitempty" doc:"The block that they are written in, which need not be stored."`
}

// Question is either a step's parameter or its condition.
type Question struct {
	Value     any    `json:"value,omitempty" doc:"Text, or any JSON, with expressions in it."`
	Condition string `json:"condition,omitempty" doc:"JavaScript with expressions in it."`
	At        string `json:"at,omitempty" doc:"Its place in block, such as interfaces[0].operations[0].steps[1].condition."`
}

// Answer is the value of one expression, redacted, or why it has none.
type Answer struct {
	Value   any    `json:"value"`
	Error   string `json:"error,omitempty"`
	Pending bool   `json:"pending,omitempty" doc:"With block: it is in order, but reads a response that only an order will have."`
	Past    bool   `json:"past,omitempty" doc:"With block: it was worked out from a response of one of the stack's earlier orders."`
}

// Try gives expressions the values that the first step of an order would get. It runs no step, and stores nothing.
func (s *Service) Try(ctx context.Context, order Request, questions Questions) ([]Answer, error) {
	if len(questions.Expressions) > maxQuestions {
		return nil, fault.At("expressions", "at most %d can be tried at once", maxQuestions)
	}
	ctx, cancel := context.WithTimeout(ctx, maxTrialTime)
	defer cancel()
	written, err := s.readDraft(ctx, questions.Block)
	if err != nil {
		return nil, err
	}
	order.Log = func(string) {}
	r := s.newRun(order)
	defer r.scripts.Close()
	in := scope{operationRun: r, call: r.Sequence.root}
	r.bound[in.call] = maps.Clone(r.Parameters)
	maps.Copy(r.bound[in.call], questions.Parameters)
	answers := make([]Answer, len(questions.Expressions))
	for i, question := range questions.Expressions {
		value, err := written.answer(ctx, in, question)
		_, lacksResponse := errors.AsType[noResponse](err)
		isPlaced := questions.Block != nil && question.At != ""
		switch {
		case err == nil:
			answers[i].Value = shown(r.Redactor.Value(value))
			answers[i].Past = questions.Block != nil && question.readsResponse()
		case lacksResponse && isPlaced:
			answers[i].Pending = true
		case ctx.Err() != nil:
			answers[i].Error = "the expressions took more than " + maxTrialTime.String() + " in all"
		default:
			answers[i].Error = r.Redactor.Text(err.Error())
		}
	}
	return answers, nil
}

// draft is what a block, stored or not, says of the expressions in it. Both maps are by place.
type draft struct {
	problems  map[string]string
	arguments map[string]argument
}

// readDraft takes nil for expressions that are in no block.
func (s *Service) readDraft(ctx context.Context, block *Block) (draft, error) {
	if block == nil {
		return draft{}, nil
	}
	lib, err := s.library(ctx, s.pool)
	if err != nil {
		return draft{}, err
	}
	prepare(nil, block, nil)
	lib.blocks[block.Name] = block
	d := draft{problems: map[string]string{}, arguments: maps.Collect(lib.arguments(block))}
	for _, problem := range lib.link(block).Problems {
		d.problems[problem.Location] = problem.Message
	}
	return d, nil
}

// answer gives an expression's value, unless its place in the block could never have that, or would refuse it.
func (d draft) answer(ctx context.Context, in scope, question Question) (any, error) {
	switch {
	case question.Condition != "" && question.Value != nil:
		return nil, errors.New("give a value or a condition, not both")
	case d.problems[question.At] != "":
		return nil, errors.New(d.problems[question.At])
	case question.Condition != "":
		return in.conditionHolds(ctx, Step{Condition: question.Condition})
	}
	given := d.arguments[question.At]
	value, err := in.evaluateOne(ctx, question.Value, given.takesJSONText())
	if err != nil || seal.HasSecret(value) {
		return value, err
	}
	return value, given.check(value)
}

func (q Question) readsResponse() (reads bool) {
	if parsed, err := expr.ParseValue([]any{q.Value, q.Condition}); err == nil {
		parsed.Walk(func(e *expr.Expr) { reads = reads || e.Form == expr.StepOutput || e.Form == expr.OperationOutput })
	}
	return reads
}
