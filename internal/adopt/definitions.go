package adopt

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
)

// An adoption stores a config provider and an item under its stack's name, once its plan is clean. A policy, an
// approver or a crash may still stop it. What it has stored is then a leftover, which its description gives away.

func description(orderNumber int64) string {
	return fmt.Sprintf("The resources that order %d has adopted.", orderNumber)
}

// asDesigner lets an operator store these two definitions. None of their content is the operator's own.
func asDesigner(caller auth.Caller) auth.Caller {
	caller.Roles = append(slices.Clone(caller.Roles), auth.Designer)
	return caller
}

// Keep stores the template as the source of a config provider, and an item of it.
func (s *Service) Keep(
	ctx context.Context, requester auth.Caller, order *orders.Order, stack *stacks.Stack, files driver.Files,
) error {
	if err := s.RemoveLeftovers(ctx, requester, stack.Name); err != nil {
		return err
	}
	tree, err := files.Tree()
	if err != nil {
		return err
	}
	digest, err := s.Templates.Save(ctx, tree)
	if err != nil {
		return fmt.Errorf("storing the template: %w", err)
	}
	header := func(ref defs.Ref) defs.Header {
		return defs.Header{Kind: ref.Kind, Name: ref.Name, Description: description(order.Number)}
	}
	provider := templates.ConfigProvider{Header: header(s.Templates.Providers.Ref(stack.Name)), Source: digest}
	item := catalog.Item{
		Header: header(s.Catalog.Items.Ref(stack.Name)), ConfigProvider: stack.Name, Template: ".",
		Engine: stack.Engine, Accounts: []string{stack.Account}, Restricted: true,
	}
	batch := defs.Batch{Documents: []any{jsonval.Of(provider), jsonval.Of(item)}, OnlyNew: true}
	_, err = s.Defs.Apply(ctx, asDesigner(requester), batch)
	return fault.Wrap(err, "storing the config provider and the item")
}

// RemoveLeftovers deletes what failed adoptions into a stack of this name have stored.
func (s *Service) RemoveLeftovers(ctx context.Context, caller auth.Caller, name string) error {
	leftovers, _, err := s.definitionsNamed(ctx, s.Pool, name)
	for _, leftover := range leftovers {
		// The next adoption may have removed it already, and stored its own.
		isSame := func(now defs.Found) bool { return *now.Definition.Head() == leftover }
		ref := defs.Ref{Kind: leftover.Kind, Name: name}
		err := s.Defs.Delete(ctx, asDesigner(caller), ref, isSame)
		if err != nil && fault.CodeOf(err) != fault.NotFound && fault.CodeOf(err) != fault.Stale {
			return fmt.Errorf("removing the %s of an adoption that has failed: %w", ref, err)
		}
	}
	return err
}

func (s *Service) checkNamesFree(ctx context.Context, db postgres.DB, name string) error {
	if err := stacks.CheckNameFree(ctx, db, name); err != nil {
		return err
	}
	_, others, err := s.definitionsNamed(ctx, db, name)
	if err != nil || len(others) == 0 {
		return err
	}
	return fault.At("stack", "its item and its config provider get this name too, and the %s %s exists",
		others[0].Kind, name)
}

// definitionsNamed gives the item and then the config provider of a name, as far as they exist.
func (s *Service) definitionsNamed(
	ctx context.Context, db postgres.DB, name string,
) (leftovers, others []defs.Header, err error) {
	failed, err := orders.FailedAdoptions(ctx, db, name)
	if err != nil {
		return nil, nil, err
	}
	var found []defs.Header
	if item, err := s.Catalog.Items.Get(ctx, db, name); err == nil {
		found = append(found, item.Header)
	} else if fault.CodeOf(err) != fault.NotFound {
		return nil, nil, err
	}
	if provider, err := s.Templates.Providers.Get(ctx, db, name); err == nil {
		found = append(found, provider.Header)
	} else if fault.CodeOf(err) != fault.NotFound {
		return nil, nil, err
	}
	for _, header := range found {
		if slices.ContainsFunc(failed, func(number int64) bool { return header.Description == description(number) }) {
			leftovers = append(leftovers, header)
		} else {
			others = append(others, header)
		}
	}
	return leftovers, others, nil
}
