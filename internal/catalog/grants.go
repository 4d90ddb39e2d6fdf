package catalog

import (
	"context"
	"maps"
	"slices"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// CanBeOrderedBy reports whether the caller may order the item. Some who may not can still see it.
func (item *Item) CanBeOrderedBy(caller auth.Caller) bool {
	if item.Restricted && len(item.Groups) == 0 && !caller.Can(auth.OperateAll) {
		return false
	}
	return caller.Can(auth.PlaceOrders) && caller.IsGranted(item.Groups) && caller.Reaches(item.Name)
}

// MayPlan reports whether the caller may plan unpublished code against the stacks of an item, which may be gone.
func (s *Service) MayPlan(ctx context.Context, db postgres.DB, caller auth.Caller, name string) (bool, error) {
	if caller.Can(auth.Design) || !caller.Reaches(name) {
		return caller.Reaches(name), nil
	}
	item, err := s.Items.Get(ctx, db, name)
	if fault.CodeOf(err) == fault.NotFound {
		return false, nil
	}
	return err == nil && caller.Can(auth.PlaceOrders) && caller.InAny(item.Contributors), err
}

func (item *Item) isVisible(caller auth.Caller) bool {
	return item.CanBeOrderedBy(caller) || caller.Can(auth.ReadDefinitions) && caller.Reaches(item.Name)
}

// showItem leaves, for one who may only order an item, none but their own groups and accounts in it.
func (s *Service) showItem(ctx context.Context, db postgres.DB, caller auth.Caller, item *Item) (bool, error) {
	if seen := item.isVisible(caller); !seen || caller.Can(auth.ReadDefinitions) {
		return seen, nil
	}
	isOthers := func(group string) bool { return !slices.Contains(caller.Groups, group) }
	item.Groups = slices.DeleteFunc(item.Groups, isOthers)
	item.Contributors = slices.DeleteFunc(item.Contributors, isOthers)
	names := slices.Clone(item.Accounts)
	for _, field := range item.Fields {
		names = slices.AppendSeq(names, maps.Keys(field.Accounts))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if granted, err := s.isAccountGranted(ctx, db, caller, name); err != nil {
			return false, err
		} else if !granted {
			item.Accounts = slices.DeleteFunc(item.Accounts, func(account string) bool { return account == name })
			for _, field := range item.Fields {
				delete(field.Accounts, name)
			}
		}
	}
	return true, nil
}

// isAccountGranted is false, too, for an account that does not exist.
func (s *Service) isAccountGranted(ctx context.Context, db postgres.DB, caller auth.Caller, name string) (bool, error) {
	account, err := s.creds.Accounts.Get(ctx, db, name)
	if fault.CodeOf(err) == fault.NotFound {
		return false, nil
	}
	return err == nil && caller.IsGranted(account.Groups), err
}

// Visible lists the items that the caller may see, by name. They are whole, secrets included, and not for showing.
func (s *Service) Visible(ctx context.Context, db postgres.DB, caller auth.Caller) ([]*Item, error) {
	items, err := s.Items.List(ctx, db)
	return slices.DeleteFunc(items, func(item *Item) bool { return !item.isVisible(caller) }), err
}

// Find is Visible for one item. One that is hidden gives the error of one that does not exist.
func (s *Service) Find(ctx context.Context, db postgres.DB, caller auth.Caller, name string) (*Item, error) {
	item, err := s.Items.Get(ctx, db, name)
	if fault.CodeOf(err) == fault.NotFound || err == nil && !item.isVisible(caller) {
		return nil, s.Items.Absent(ctx, db, caller, name)
	}
	return item, err
}

// withoutSource keeps the other templates of a source, which the error for a missing one lists,
// from those who may not read it.
func withoutSource(caller auth.Caller, err error) error {
	if fault.CodeOf(err) == fault.NotFound && !caller.Can(auth.ReadDefinitions) {
		return fault.New(fault.NotFound, "the item's source does not have its template, or not in that version")
	}
	return err
}

// granted names the candidates in which the caller may order.
func granted(caller auth.Caller, candidates []candidate) (names []string) {
	for _, c := range candidates {
		if caller.IsGranted(c.Groups) {
			names = append(names, c.Name)
		}
	}
	return names
}
