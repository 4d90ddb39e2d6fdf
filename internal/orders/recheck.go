package orders

import (
	"cmp"
	"context"
	"maps"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// Whatever runs later than it was placed is checked again, as its requester, against the rules of that day: an order
// that was queued or awaited approval, a retry, and a saved preview.

// Permit refuses a task that the caller may not order on the stack.
func (s *Service) Permit(ctx context.Context, db postgres.DB, caller auth.Caller, stack *stacks.Stack, t Task) error {
	if t.Speculation != nil {
		return s.permitSpeculation(ctx, db, caller, stack, t.Speculation.ByWebhook)
	}
	if err := stack.RequireOperator(caller); err != nil {
		return err
	}
	return t.permit(caller)
}

// Recheck holds the inputs of an earlier order to what the caller may choose today. It gives them with the values that
// the item fixes today. No rule stands in the way of a destroy, or of work on the state alone.
func (s *Service) Recheck(
	ctx context.Context, db postgres.DB, caller auth.Caller, stack *stacks.Stack, task Task, inputs *catalog.Inputs,
) (*catalog.Inputs, error) {
	traits := TraitsOf(task.Operation)
	if err := checkSameItem(stack, *inputs); err != nil && !traits.Repairs && !task.movesItem(stack) {
		return nil, err
	}
	if traits.Last || traits.LeavesTemplateAlone() {
		return inputs, nil
	}
	earlier := catalog.Earlier{
		Inputs: *inputs, Caller: caller, AnyVersion: task.Revision != 0 && caller.Can(auth.OperateAll),
		Place: catalog.Placement{Account: stack.Account, Location: stack.Location},
	}
	var held map[string]catalog.Link
	if !traits.First || stack.Revision > 0 {
		current, err := s.Stacks.Inputs(ctx, db, stack, 0)
		if err != nil {
			return nil, err
		}
		held = current.Links
		// To its new item, a stack that moves is a new one.
		if !task.movesItem(stack) || task.Revision != 0 {
			earlier.Current = &current
		}
	}
	if err := s.Stacks.CheckLinks(ctx, db, caller, inputs.Links, held); err != nil {
		return nil, err
	}
	checked, err := s.Catalog.Recheck(ctx, db, earlier)
	return &checked, err
}

// pin keeps what the names in a task stood for when it was checked, since they may stand for something else by the time
// that it runs.
func (t *Task) pin(checked *catalog.Inputs) {
	if t.TemplateVersion != "" {
		t.PinnedVersion = checked.TemplateVersion
	}
	t.PinnedLinks = map[string]any{}
	for name, value := range t.Parameters {
		// A link that is only kept is read from the stack again when the order starts.
		if link, ok := checked.Links[name]; ok && catalog.TakesOutput(value) {
			t.PinnedLinks[name] = link.Written
		}
	}
}

// pinnedChange gives the task's change, with what is pinned in the place of the names.
func (t Task) pinnedChange() catalog.Change {
	change := t.Change
	change.TemplateVersion = cmp.Or(t.PinnedVersion, change.TemplateVersion)
	if t.Speculation != nil {
		change.Unpublished = t.Speculation.Template
	}
	change.Parameters = maps.Clone(change.Parameters)
	maps.Copy(change.Parameters, t.PinnedLinks)
	return change
}
