package environments

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
)

// submission is how the change places an order in a transaction.
func (w *work) submission(tx pgx.Tx) orders.Submission {
	e := w.environment
	return orders.Submission{
		Caller: w.caller, Tx: tx, Environment: &orders.Environment{ID: e.ID, Owner: e.Owner, Group: e.Group},
	}
}

// placeOf gives where a part goes. What is empty is the item's only choice.
func (w *work) placeOf(part Part) catalog.Placement {
	if part.Account != "" {
		return catalog.Placement{Account: part.Account, Location: part.Location}
	}
	return catalog.Placement{Account: w.environment.Account, Location: cmp.Or(part.Location, w.environment.Location)}
}

// stackOf gives the id of a part's live stack, if it has one.
func (w *work) stackOf(part, _ string) string {
	if built := w.built[part]; built != nil {
		return built.StackID
	}
	return ""
}

// isAffected reports whether a part has to be ordered, given the stacks of those that it needs as they are now.
func (w *work) isAffected(ctx context.Context, part Part, variables map[string]any) (bool, error) {
	built := w.built[part.Name]
	if built == nil {
		return true, nil
	}
	stack := built.Stack
	if stack.RestingStatus != stacks.Active || stack.OutOfDate || stack.Revision != built.Revision ||
		built.Digest != w.Stacks.States.Digest(variables) {
		return true, nil
	}
	releases, err := w.Catalog.Releases(ctx, w.tx, func(item string) bool { return item == part.Item })
	return len(releases) > 0 && releases[0].Version != stack.TemplateVersion, err
}

// versionNote says so if an update moves a part to another template version.
func (w *work) versionNote(ctx context.Context, part Part) (string, error) {
	built := w.built[part.Name]
	releases, err := w.Catalog.Releases(ctx, w.tx, func(item string) bool { return item == part.Item })
	if err != nil || built == nil || len(releases) == 0 ||
		cmp.Or(built.Stack.TemplateVersion, releases[0].Version) == releases[0].Version {
		return "", err
	}
	name, err := templates.NameOf(ctx, w.tx, releases[0].Version)
	from, to := built.Stack.Describe(built.Stack.TemplateVersion), name.Describe(releases[0].Version)
	return "it moves from " + from + " to " + to, err
}

// checkStaysPut refuses what would need another stack. Making one would destroy this one, unasked.
func (w *work) checkStaysPut(part Part) error {
	built, place := w.built[part.Name], w.placeOf(part)
	if built == nil {
		return nil
	}
	stack := built.Stack
	const toReplace = "To replace it, give the part another name in the blueprint"
	switch {
	case cmp.Or(place.Account, stack.Account) != stack.Account,
		cmp.Or(place.Location, stack.Location) != stack.Location:
		return fault.New(fault.Conflict, "its stack is of the item %s, in %s and %s, and none of those can change. %s",
			stack.Item, stack.Account, stack.Location, toReplace)
	case stack.Item != part.Item:
		return fault.New(fault.Conflict, "its stack is of the item %s. To keep it, have an operator move %s to %s. %s",
			stack.Item, stack.Name, part.Item, toReplace)
	}
	return nil
}

// checkSecrets asks again what storing the blueprint did, since the item may have another template now.
func (w *work) checkSecrets(ctx context.Context, part Part) error {
	item, err := w.Catalog.Items.Get(ctx, w.tx, part.Item)
	if err != nil {
		return err
	}
	template, err := w.Catalog.CurrentTemplate(ctx, w.tx, item)
	if err != nil {
		return err
	}
	for _, name := range defs.Keys(part.Parameters) {
		if variable := template.Variable(name); variable != nil {
			if err := w.design.Blueprint.checkKeepsSecrets(variable, part.Parameters[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// orderPart creates or updates a part's stack.
func (w *work) orderPart(
	ctx context.Context, by orders.Submission, part Part, variables map[string]any,
) (*orders.Order, error) {
	if err := w.checkSecrets(ctx, part); err != nil {
		return nil, err
	}
	built, reason := w.built[part.Name], orders.Reason{Comment: w.change.Comment}
	if built == nil {
		return w.Orders.Create(ctx, by, orders.CreateRequest{
			Request: catalog.Request{Item: part.Item, Placement: w.placeOf(part), Parameters: variables},
			Stack:   w.environment.stackName(part.Name), Labels: w.environment.Labels,
			Reason: reason, Preview: w.change.Preview,
		})
	}
	if order, err := w.resumeCreate(ctx, by, built, variables); order != nil || err != nil {
		return order, err
	}
	unset, err := w.droppedVariables(ctx, built, variables)
	if err != nil {
		return nil, err
	}
	return w.Orders.Operate(ctx, by, built.StackID, orders.OperateRequest{
		Operation: blocks.UpdateStack, Reason: reason, Preview: w.change.Preview,
		Change: catalog.Change{Parameters: variables, Unset: unset, TemplateVersion: "latest"},
	})
}

// resumeCreate retries a part's failed create if nothing has changed since, so that the steps which only a create has
// are not left out. It gives no order if an update has to do.
func (w *work) resumeCreate(
	ctx context.Context, by orders.Submission, built *builtPart, variables map[string]any,
) (*orders.Order, error) {
	if by.DryRun || w.change.Preview || built.Stack.OutOfDate || built.Digest != w.Stacks.States.Digest(variables) {
		return nil, nil
	}
	last, err := orders.Get(ctx, w.tx, built.OrderID)
	if err != nil || last.Operation != blocks.CreateStack || last.Status == orders.Succeeded {
		return nil, err
	}
	inputs, err := w.Stacks.Inputs(ctx, w.tx, built.Stack, 0)
	if err != nil {
		return nil, err
	}
	releases, err := w.Catalog.Releases(ctx, w.tx, func(item string) bool { return item == last.Item })
	if err != nil || len(releases) > 0 && releases[0].Version != inputs.TemplateVersion {
		return nil, err
	}
	order, err := w.Orders.Retry(ctx, by, last.ID, orders.Reason{Comment: w.change.Comment})
	if err != nil && fault.CodeOf(err) != fault.Internal {
		return nil, nil
	}
	return order, err
}

// droppedVariables names those that the blueprint has given the part before and no longer does, if its item has them.
func (w *work) droppedVariables(ctx context.Context, built *builtPart, variables map[string]any) ([]string, error) {
	item, err := w.Catalog.Items.Get(ctx, w.tx, built.Stack.Item)
	if err != nil {
		return nil, err
	}
	template, err := w.Catalog.CurrentTemplate(ctx, w.tx, item)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(built.Variables), func(name string) bool {
		_, isGiven := variables[name]
		return isGiven || template.Variable(name) == nil
	}), nil
}

func (w *work) destroyPart(ctx context.Context, by orders.Submission, step *step) (*orders.Order, error) {
	return w.Orders.Operate(ctx, by, step.StackID, orders.OperateRequest{
		Operation: blocks.DeleteStack, Reason: orders.Reason{Comment: w.change.Comment}, Preview: w.change.Preview,
	})
}
