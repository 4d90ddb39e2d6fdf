package catalog

import (
	"context"
	"maps"
	"slices"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Rebase gives a stack's inputs as they are under the item that a change names, for Revise to lay the change over.
// The stack keeps its place, its workspace, and the values that the new item's form asks for. It also gives the names
// of the values that it loses.
func (s *Service) Rebase(
	ctx context.Context, db postgres.DB, base Inputs, access creds.Access, change Change,
) (moved Inputs, lost []string, err error) {
	item, err := s.Find(ctx, db, change.Caller, change.Item)
	if err != nil {
		return moved, nil, asInvalid("item", err)
	}
	switch {
	case !item.CanBeOrderedBy(change.Caller):
		return moved, nil, fault.New(fault.Forbidden, "you may not order %s", item.Name)
	case item.Engine != base.Item.Engine:
		return moved, nil, fault.At("item", "%s runs on %s, and the stack's state belongs to %s",
			item.Name, item.Engine, base.Item.Engine)
	}
	item.Workspace = base.Item.Workspace
	template, err := s.firstTemplate(ctx, db, change.Caller, item, change.TemplateVersion)
	if err != nil {
		return moved, nil, err
	}
	rules, err := s.rulesInPlace(ctx, db, item, template, base, access, change)
	if err != nil {
		return moved, nil, err
	}
	before, err := s.Template(ctx, db, base)
	if err != nil {
		return moved, nil, err
	}
	moved = Inputs{
		Item: item, TemplateVersion: template.Version, Values: rules.carry(before, base.Values),
		Providers: map[string]Placement{}, Links: maps.Clone(base.Links),
	}
	for configuration, further := range rules.access.Further {
		moved.Providers[configuration] = Placement{further.Account.Name, further.Location}
	}
	for _, name := range slices.Sorted(maps.Keys(base.Values)) {
		if _, isKept := moved.Values[name]; !isKept {
			lost = append(lost, name)
			delete(moved.Links, name)
		}
	}
	return moved, lost, nil
}

// rulesInPlace refuses an item that could not be ordered in the stack's accounts.
func (s *Service) rulesInPlace(
	ctx context.Context, db postgres.DB, item *Item, template *driver.Template, base Inputs, access creds.Access,
	change Change,
) (*formRules, error) {
	candidates, err := s.candidates(ctx, db, item, template)
	if err != nil {
		return nil, err
	}
	var problems fault.Problems
	place := Placement{access.Account.Name, access.Location}
	placed, err := s.placeMain(ctx, db, change.Caller, &problems, item, template, candidates, place)
	if placed != nil {
		err = s.placeFurther(ctx, db, change.Caller, &problems, item, template, candidates, placed, base.Providers)
	}
	if err != nil {
		return nil, err
	}
	checkVersionRuns(&problems, "item", item, template)
	checkBucket(&problems, "item", template, placed)
	if err := problems.Err("the stack can't move to " + item.Name + ", since it keeps its accounts"); err != nil {
		return nil, err
	}
	return s.formRules(ctx, db, change.Caller, item, template, placed)
}

// carry gives those of another template's values that the form asks for, but for secrets that it would show. Copies
// of a module often differ only in their defaults, so a default that would change becomes a value.
func (rules *formRules) carry(from *driver.Template, values map[string]any) map[string]any {
	carried := map[string]any{}
	for _, variable := range rules.template.Variables {
		old := from.Variable(variable.Name)
		if old == nil || !rules.asksFor(variable.Name) || old.Sensitive && !variable.Sensitive {
			continue
		}
		if value, isGiven := values[variable.Name]; isGiven {
			carried[variable.Name] = value
		} else if old.HasDefault && (rules.requires(variable) ||
			jsonval.Text([]any{old.Default}) != jsonval.Text([]any{rules.effective(variable, nil)})) {
			carried[variable.Name] = old.Default
		}
	}
	return carried
}
