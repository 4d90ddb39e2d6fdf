package shop

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/manifest"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
	"cmpd/web/ui"
)

// mostSources is how many stacks the picker of outputs is given at once.
const mostSources = 200

// source is a stack with the outputs that the user may take from it.
type source struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Outputs []output `json:"outputs"`
}

type output struct {
	Name string `json:"name"`
	// Shown is the start of its value, with secrets masked.
	Shown string `json:"shown"`
}

type sourceList struct {
	Stacks []source `json:"stacks"`
	// More is set where there are older stacks, which a search finds.
	More bool `json:"more"`
}

// outputs lists the live stacks that have an output which the user may take, by name.
func (p pages) outputs(ctx context.Context, r *ui.Request) (any, error) {
	var asked struct {
		Search string `json:"search"`
		// Except is the id of the stack that is to take the output.
		Except string `json:"except"`
	}
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	found, err := p.Stacks.Stacks(ctx, r.Caller,
		stacks.StackQuery{Live: true, Search: strings.TrimSpace(asked.Search)}, postgres.Page{Limit: mostSources})
	if err != nil {
		return nil, err
	}
	shared, err := p.Stacks.SharedWith(ctx, r.Caller, strings.TrimSpace(asked.Search),
		postgres.Page{Limit: mostSources})
	for _, one := range shared.Items {
		if !slices.ContainsFunc(found.Items, func(stack *stacks.Stack) bool { return stack.ID == one.StackID }) {
			found.Items = append(found.Items, &stacks.Stack{ID: one.StackID, Name: one.Stack, Outputs: one.Outputs})
		}
	}
	list := sourceList{Stacks: []source{}, More: found.Next != "" || shared.Next != ""}
	for _, stack := range found.Items {
		if outputs := takeable(stack, r.Caller); len(outputs) > 0 && stack.ID != asked.Except {
			list.Stacks = append(list.Stacks, source{stack.ID, stack.Name, outputs})
		}
	}
	slices.SortFunc(list.Stacks, func(a, b source) int { return cmp.Compare(a.Name, b.Name) })
	return list, err
}

// takeable leaves out the sensitive outputs of a stack that the caller may only look at.
func takeable(stack *stacks.Stack, caller auth.Caller) (outputs []output) {
	for _, name := range defs.Keys(stack.Outputs) {
		shown := jsonval.Text(stack.Outputs[name])
		if stack.CanBeOperatedBy(caller) || !strings.Contains(shown, seal.Mask) {
			outputs = append(outputs, output{name, jsonval.Shorten(shown, 40)})
		}
	}
	return outputs
}

// readValues turns a file of variables, in JSON or YAML, into their values by name.
// It reads no {env: …} or {file: …}.
func readValues(_ context.Context, r *ui.Request) (any, error) {
	if err := r.Caller.Require(auth.PlaceOrders); err != nil {
		return nil, err
	}
	var file struct {
		Text string `json:"text"`
	}
	if err := r.Decode(&file); err != nil {
		return nil, err
	}
	documents, err := manifest.Parse("the file", []byte(file.Text), nil)
	if mistake, ok := errors.AsType[*manifest.LineError](err); ok {
		return nil, fault.New(fault.Invalid, "line %d: %s", mistake.Line, mistake.Message)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s", err)
	}
	values := map[string]any{}
	for _, document := range documents {
		object, ok := document.Value.(map[string]any)
		if !ok {
			return nil, fault.New(fault.Invalid, "the file must give values by name, and holds %s",
				jsonval.Describe(document.Value))
		}
		maps.Copy(values, object)
	}
	return values, nil
}
