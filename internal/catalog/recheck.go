package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Earlier is an order that was checked some time ago.
type Earlier struct {
	Inputs Inputs
	// Current is what its stack has now; nil for one that has nothing yet.
	Current *Inputs
	Place   Placement
	Caller  auth.Caller
	// AnyVersion lifts the item's pin.
	AnyVersion bool
}

// HasTemplateOf reports whether two items offer the same template, in whichever version.
func (item *Item) HasTemplateOf(other *Item) bool {
	return item.ConfigProvider == other.ConfigProvider && item.Template == other.Template
}

func (item *Item) hasRulesOf(other *Item) bool {
	rules := func(item *Item) string {
		return jsonval.Text([]any{item.Fields, item.Expose, item.Accounts, item.TemplateVersion})
	}
	return rules(item) == rules(other)
}

// hasPools reports whether the choices of a field may change while the item does not.
func (item *Item) hasPools(template *driver.Template) bool {
	return slices.ContainsFunc(template.Variables, func(variable *driver.Variable) bool {
		return variable.Pool != nil || item.Fields[variable.Name].Pool != nil
	})
}

// RulesChanged reports whether an item has other rules, or another template, than when the inputs were checked.
func (s *Service) RulesChanged(ctx context.Context, db postgres.DB, inputs Inputs) (bool, error) {
	item, err := s.Items.Get(ctx, db, inputs.Item.Name)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return false, nil
	case err != nil:
		return false, err
	case !item.HasTemplateOf(inputs.Item):
		return !inputs.Detached, nil
	}
	return !item.hasRulesOf(inputs.Item), nil
}

// Recheck holds an earlier order to its item's rules of today, and gives its inputs with the values that are fixed
// today. What its stack has already is not questioned.
func (s *Service) Recheck(ctx context.Context, db postgres.DB, order Earlier) (Inputs, error) {
	inputs := order.Inputs
	item, err := s.Items.Get(ctx, db, inputs.Item.Name)
	if fault.CodeOf(err) == fault.NotFound {
		item, err = nil, nil
	}
	if err == nil && order.Current == nil {
		err = s.checkStillOffered(ctx, db, item, order)
	}
	if err != nil || item == nil || !item.HasTemplateOf(inputs.Item) {
		return inputs, err
	}
	template, err := s.Template(ctx, db, inputs)
	if err != nil || item.hasRulesOf(inputs.Item) && !item.hasPools(template) {
		return inputs, err
	}
	if !order.AnyVersion {
		current := *cmp.Or(order.Current, &Inputs{})
		if _, err := s.revisedTemplate(ctx, db, item, current, inputs.TemplateVersion); err != nil {
			return inputs, asInvalid("template_version", withoutSource(order.Caller, err))
		}
	}
	access, err := s.creds.Access(ctx, db, order.Place.Account, order.Place.Location)
	if err != nil {
		return inputs, err
	}
	chosen, err := s.chosenValues(ctx, db, item, order, access)
	if err != nil {
		return inputs, err
	}
	checked, _, err := s.Revise(ctx, db, inputs, access, Change{Parameters: chosen, Caller: order.Caller}, "")
	if err != nil {
		return inputs, err
	}
	checked.Links, checked.Overruled = inputs.Links, inputs.Overruled
	for _, name := range inputs.Overruled {
		checked.Values[name] = inputs.Values[name]
	}
	return checked, nil
}

// chosenValues gives those that the requester of an order gave, as far as its inputs tell, and those that they would
// have to give today for the same result.
func (s *Service) chosenValues(
	ctx context.Context, db postgres.DB, item *Item, order Earlier, access creds.Access,
) (map[string]any, error) {
	inputs, current := order.Inputs, cmp.Or(order.Current, &Inputs{})
	template, err := s.Template(ctx, db, inputs)
	if err != nil {
		return nil, err
	}
	if access, err = s.Reach(ctx, db, access, inputs); err != nil {
		return nil, err
	}
	then, err := s.formRules(ctx, db, order.Caller, inputs.Item, template, &access)
	if err != nil {
		return nil, err
	}
	today, err := s.formRules(ctx, db, order.Caller, item, template, &access)
	if err != nil {
		return nil, err
	}
	chosen := maps.Clone(inputs.Values)
	maps.DeleteFunc(chosen, func(name string, value any) bool {
		is := func(other any) bool { return other != nil && jsonval.Text(other) == jsonval.Text(value) }
		wasGiven := then.asksFor(name) && !is(then.field(name).Default)
		return !wasGiven && !today.asksFor(name) || is(current.Values[name]) || slices.Contains(inputs.Overruled, name)
	})
	return chosen, nil
}

// checkStillOffered refuses a new stack that could not be ordered in its accounts today. The item is nil if it is gone.
func (s *Service) checkStillOffered(ctx context.Context, db postgres.DB, item *Item, order Earlier) error {
	switch then := order.Inputs.Item; {
	case item == nil:
		return fault.New(fault.Conflict, "the item %s is gone", then.Name)
	case !item.HasTemplateOf(then):
		return fault.New(fault.Conflict, "the item %s has another template now: order it again", item.Name)
	}
	granted := item.CanBeOrderedBy(order.Caller)
	for _, place := range append(slices.Collect(maps.Values(order.Inputs.Providers)), order.Place) {
		account, err := s.creds.Accounts.Get(ctx, db, place.Account)
		if fault.CodeOf(err) == fault.NotFound {
			return fault.New(fault.Conflict, "the account %s is gone", place.Account)
		} else if err != nil {
			return err
		}
		granted = granted && order.Caller.IsGranted(account.Groups)
		if granted && len(item.Accounts) > 0 && !slices.Contains(item.Accounts, account.Name) {
			return fault.New(fault.Conflict, "the item %s is no longer offered in the account %s",
				item.Name, account.Name)
		}
	}
	if !granted {
		return fault.New(fault.Forbidden, "the item or an account of this order is not granted to you")
	}
	return nil
}
