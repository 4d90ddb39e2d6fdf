package orders

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// checkUndoesNothing refuses an update that would overwrite what another order has changed since its sender read the
// stack's values. It is asked when the update is placed, and again when it starts, after the orders before it.
func (s *Service) checkUndoesNothing(
	ctx context.Context, db postgres.DB, stack *stacks.Stack, task Task, next catalog.Inputs,
) error {
	if task.BasedOn == "" {
		return nil
	}
	before, err := s.inputsOf(ctx, db, stack, task.BasedOn)
	if err != nil {
		return err
	}
	now, err := s.Stacks.Inputs(ctx, db, stack, 0)
	if err != nil {
		return err
	}
	const overwrites = "another order has changed this meanwhile"
	var problems fault.Problems
	beforeValues, nowValues, nextValues := before.Written(), now.Written(), next.Written()
	names := append(defs.Keys(task.Parameters), task.Unset...)
	if task.Revision != 0 {
		names = slices.Compact(slices.Sorted(slices.Values(append(defs.Keys(nowValues), defs.Keys(nextValues)...))))
	}
	for _, name := range names {
		if undoes(beforeValues[name], nowValues[name], nextValues[name]) {
			problems.Add("parameters."+name, overwrites)
		}
	}
	if undoes(before.TemplateVersion, now.TemplateVersion, next.TemplateVersion) {
		problems.Add("template_version", overwrites)
	}
	if len(problems) == 0 {
		return nil
	}
	return &fault.Error{
		Code: fault.Conflict, Problems: problems,
		Message: fmt.Sprintf("the stack %s has moved on since its values were read", stack.Name),
	}
}

// inputsOf gives those of the order that an update is based on.
func (s *Service) inputsOf(
	ctx context.Context, db postgres.DB, stack *stacks.Stack, idOrNumber string,
) (*catalog.Inputs, error) {
	none := fault.At("based_on", "this is no order that has given the stack %s its values", stack.Name)
	order, err := Find(ctx, db, auth.Server, idOrNumber)
	if fault.CodeOf(err) == fault.NotFound || err == nil && (order.StackID != stack.ID || order.ReadOnly()) {
		return nil, none
	} else if err != nil {
		return nil, err
	}
	_, inputs, err := s.Stored(ctx, db, order.ID)
	if err == nil && inputs == nil {
		return nil, none
	}
	return inputs, err
}

// undoes reports whether next alters a part of now that differs from before. Maps are compared row by row.
func undoes(before, now, next any) bool {
	// In a list, so that null, "" and a number's digits as text all stay apart.
	same := func(a, b any) bool { return jsonval.Text([]any{a}) == jsonval.Text([]any{b}) }
	if same(before, now) || same(now, next) {
		return false
	}
	beforeRows, _ := before.(map[string]any)
	nowRows, isMap := now.(map[string]any)
	nextRows, staysMap := next.(map[string]any)
	if !isMap || !staysMap {
		return true
	}
	return slices.ContainsFunc(append(defs.Keys(nowRows), defs.Keys(nextRows)...), func(key string) bool {
		return undoes(beforeRows[key], nowRows[key], nextRows[key])
	})
}
