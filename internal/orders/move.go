package orders

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// A stack moves to another item by an update that names the item, or that goes back to a revision of it. The item's
// template may have nothing in common with the state, so only a preview's plan can be applied. The stack is the new
// item's from the moment that the plan's run starts.

// movesItem reports whether the task takes the stack to another item than the one that it has now.
func (t Task) movesItem(stack *stacks.Stack) bool { return t.Item != "" && t.Item != stack.Item }

// checkMove holds a new request to the rules of a move, if it is one. It names the item of a revision that has another.
func (s *Service) checkMove(ctx context.Context, db postgres.DB, stack *stacks.Stack, t *Task) error {
	switch {
	case t.Item == stack.Item:
		return fault.At("item", "the stack %s is of this item already", stack.Name)
	case t.Item != "" && (t.Revision != 0 || t.PromoteFrom != "" || len(t.Target) > 0):
		return fault.At("item", "this takes no revision, promote_from or target")
	case t.Revision != 0:
		then, err := s.Stacks.Inputs(ctx, db, stack, t.Revision)
		if err != nil {
			return err
		} else if then.Item.Name != stack.Item {
			t.Item = then.Item.Name
		}
	}
	if t.Item == "" {
		return nil
	}
	if err := t.permit(t.Caller); err != nil || t.Preview {
		return err
	}
	return fault.WithCommand(fault.At("preview",
		"this moves the stack to the item %s, which is done only by applying a preview", t.Item), "add --preview")
}

// baseOf gives the inputs that a task's change is laid over, and warnings.
func (s *Service) baseOf(
	ctx context.Context, db postgres.DB, stack *stacks.Stack, access creds.Access, task Task,
) (base catalog.Inputs, warnings []string, err error) {
	if base, err = s.Stacks.Inputs(ctx, db, stack, task.Revision); err != nil {
		return base, nil, err
	}
	if !task.movesItem(stack) {
		return base, nil, checkSameItem(stack, base)
	}
	if task.Revision == 0 {
		var lost []string
		if base, lost, err = s.Catalog.Rebase(ctx, db, base, access, task.pinnedChange()); err != nil {
			return base, nil, err
		}
		for _, name := range lost {
			warnings = append(warnings, fmt.Sprintf(
				"the value of %s is dropped: the item %s does not ask for it, or not as a secret", name, task.Item))
		}
	}
	if stack.Environment != "" {
		warnings = append(warnings, fmt.Sprintf(
			"the environment %s can then be updated only if its blueprint gives this part the item %s",
			stack.Environment, task.Item))
	}
	return base, warnings, s.checkSameService(ctx, db, stack, base.Item)
}

// checkSameService refuses an item whose stacks have their state elsewhere.
func (s *Service) checkSameService(ctx context.Context, db postgres.DB, stack *stacks.Stack, item *catalog.Item) error {
	service, err := s.Catalog.ServiceOf(ctx, db, item)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return fault.At("revision", "the config provider %s of the item %s is gone", item.ConfigProvider, item.Name)
	case err != nil || service == stack.Service:
		return err
	case service == "":
		return fault.At("item", "the stack's state is kept in %s, and the stacks of %s don't run there",
			stack.Service, item.Name)
	}
	return fault.At("item", "the stacks of %s run in %s, which does not keep this stack's state", item.Name, service)
}

// checkSameItem refuses inputs from before a move, which would move the stack back unseen.
func checkSameItem(stack *stacks.Stack, inputs catalog.Inputs) error {
	if inputs.Item.Name == stack.Item {
		return nil
	}
	return fault.New(fault.Conflict, "this order is for the item %s, and the stack %s has moved to %s since",
		inputs.Item.Name, stack.Name, stack.Item)
}

// checkAsGiven has the new item's rules see each value that a stack brings along, as if it were typed into its form.
func checkAsGiven(base catalog.Inputs, change *catalog.Change) {
	values := maps.Clone(base.Values)
	maps.Copy(values, change.Refreshed)
	maps.DeleteFunc(values, func(name string, _ any) bool { return slices.Contains(change.Unset, name) })
	change.Refreshed = values
}

// Move makes a stack that of an order's item, if it is not yet. It is called as the order's run starts.
func (s *Service) Move(ctx context.Context, tx pgx.Tx, order *Order, inputs catalog.Inputs) error {
	stack, err := stacks.Get(ctx, tx, order.StackID)
	if err != nil || stack.Item == inputs.Item.Name {
		return err
	}
	access, err := s.Stacks.Access(ctx, tx, stack)
	if err != nil {
		return err
	}
	if access, err = s.Catalog.Reach(ctx, tx, access, inputs); err != nil {
		return err
	}
	if err := s.holdDefinitions(ctx, tx, stack, inputs, access); err != nil {
		return err
	}
	if err := stacks.SetItem(ctx, tx, stack.ID, inputs.Item.Name); err != nil {
		return fmt.Errorf("moving the stack to its new item: %w", err)
	}
	target := fmt.Sprintf("stack %s, from %s to %s, order %s", stack.Name, stack.Item, inputs.Item.Name, order.ID)
	return audit.Record(ctx, tx, auth.Caller{Name: order.Requester}, "move to another item", target)
}
