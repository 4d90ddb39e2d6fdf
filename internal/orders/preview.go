package orders

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// draftFromPreview drafts the order that applies a preview's plan. What is set in about must be so of the preview,
// but for its comment, which replaces the preview's.
func (s *Service) draftFromPreview(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrNumber string, request any, about Order,
) (draft, error) {
	preview, stack, err := holdToRepeat(ctx, tx, caller, idOrNumber, "applied: publish the code, and update the stack")
	if fault.CodeOf(err) == fault.NotFound {
		return draft{}, fault.At("from_preview", "%s", err)
	} else if err != nil {
		return draft{}, err
	}
	if err := checkApplicable(ctx, tx, preview, about); err != nil {
		return draft{}, err
	}
	d := draft{stack: stack, partial: preview.Partial}
	if d.task, d.inputs, err = s.Stored(ctx, tx, preview.ID); err != nil {
		return d, err
	}
	if err := checkNothingNew(request, d.task); err != nil {
		return d, err
	}
	if err := s.checkSameRules(ctx, tx, preview, *d.inputs); err != nil {
		return d, err
	}
	d.task.Preview, d.task.FromPreview = false, preview.ID
	d.task.Comment = cmp.Or(about.Comment, d.task.Comment)
	d.task.Force = d.task.Force || slices.Contains(givenFields(request), "force")
	err = s.recheckDraft(ctx, tx, caller, &d)
	return d, err
}

func checkApplicable(ctx context.Context, tx pgx.Tx, preview *Order, about Order) error {
	switch {
	case !preview.Preview:
		return fault.At("from_preview", "order %d is no preview", preview.Number)
	case about.Stack != "" && about.Stack != preview.Stack && about.Stack != preview.StackID,
		about.Item != "" && about.Item != preview.Item,
		about.Operation != "" && about.Operation != preview.Operation:
		return fault.At("from_preview", "order %d is a preview of %s on the stack %s, of the item %s",
			preview.Number, preview.Operation, preview.Stack, preview.Item)
	case preview.Status != Succeeded:
		return fault.New(fault.Conflict, "the preview %d is %s, so it has no plan to apply",
			preview.Number, preview.Status)
	case preview.PlanRemovedAt != nil:
		return fault.New(fault.Conflict, "the plan of the preview %d was removed for its age. Make a new one",
			preview.Number)
	}
	later, err := selectLaterChange(ctx, tx, preview, true)
	if err != nil {
		return fmt.Errorf("looking for later orders: %w", err)
	} else if later != 0 {
		return fault.New(fault.Conflict,
			"the preview %d is stale: order %d came after it on the stack %s. Make a new one",
			preview.Number, later, preview.Stack)
	}
	return nil
}

// checkNothingNew refuses a field of the request that the preview has settled otherwise.
func checkNothingNew(request any, previewed Task) error {
	free := []string{"from_preview", "operation", "force", "item", "stack", "comment"}
	asked, planned := jsonval.Of(request), jsonval.Of(previewed)
	for _, field := range givenFields(request) {
		repeats := field != "preview" &&
			jsonval.Text(jsonval.At(asked, field)) == jsonval.Text(jsonval.At(planned, field))
		if !repeats && !slices.Contains(free, field) {
			return fault.At(field, "the preview has settled this: leave it out, or make a new preview")
		}
	}
	return nil
}

// checkSameRules refuses a preview whose item has other rules now. A new rule never stands in the way of a destroy.
func (s *Service) checkSameRules(ctx context.Context, tx pgx.Tx, preview *Order, inputs catalog.Inputs) error {
	changed, err := s.Catalog.RulesChanged(ctx, tx, inputs)
	if err != nil || !changed || preview.Operation == blocks.DeleteStack {
		return err
	}
	return fault.New(fault.Conflict,
		"the preview %d is stale: the rules of the item %s have changed since. Make a new one",
		preview.Number, preview.Item)
}
