package policy

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/defs"
)

// scope says which orders a policy or a check is about. A list that is empty allows any.
type scope struct{ items, accounts, operations []string }

func (s scope) covers(order Subject) bool {
	within := func(allowed []string, names ...string) bool {
		return len(allowed) == 0 ||
			slices.ContainsFunc(names, func(name string) bool { return slices.Contains(allowed, name) })
	}
	covered := within(s.operations, order.Operation) || order.Applies && within(s.operations, blocks.UpdateStack)
	return covered && within(s.items, order.Item, order.FromItem) && within(s.accounts, order.Accounts...)
}

func (s *Service) validateScope(ctx context.Context, c *defs.Checker, given scope) error {
	for i, name := range given.items {
		s.catalog.Items.Use(ctx, c, fmt.Sprintf("items[%d]", i), name)
	}
	for i, name := range given.accounts {
		s.creds.Accounts.Use(ctx, c, fmt.Sprintf("accounts[%d]", i), name)
	}
	known, err := s.Operations(ctx, c.DB)
	if err != nil {
		return err
	}
	for i, name := range given.operations {
		c.OneOf(fmt.Sprintf("operations[%d]", i), name, known...)
	}
	return nil
}

func checkApprovers(c *defs.Checker, action Action, approvers []string) {
	if action != RequireApproval && len(approvers) > 0 {
		c.Add("approvers", "this is for the action require_approval")
	}
}
