package stacks

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"

	"github.com/jackc/pgx/v5"
)

// asks gives the SQL that holds of an approval a if it is for the caller's groups.
func asks(caller auth.Caller, filter *postgres.Filter) string {
	if !caller.Can(auth.Approve) || caller.Items != nil {
		return "false"
	}
	return "(a.groups = '{}' OR a.groups && " + filter.Arg(caller.Groups) + "::text[])"
}

// seenStacks keeps the stacks s that the caller may see. An approver sees one for as long as an order of it that asked them goes on.
func seenStacks(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	sql := caller.Sees(filter, "s")
	if caller.Can(auth.Approve) && !caller.Can(auth.SeeAll) {
		sql += ` OR s.id IN (SELECT stack_id FROM orders JOIN approvals a ON order_id = id WHERE status IN ` + unfinished + ` AND ` + asks(caller, filter) + `)`
	}
	filter.Add("(" + sql + ")")
	return filter
}

// seenOrders keeps the orders o, of stacks s, that the caller may see.
func seenOrders(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	sql := caller.Sees(filter, "s")
	if caller.Can(auth.Approve) && !caller.Can(auth.SeeAll) {
		sql += ` OR o.id IN (SELECT order_id FROM approvals a WHERE ` + asks(caller, filter) + `)`
	}
	filter.Add("(" + sql + ")")
	return filter
}

// Opens reports whether the caller may read what is in the stack. One who is only asked for approval may not.
func (stack *Stack) Opens(caller auth.Caller) bool {
	return caller.Can(auth.SeeAll) || caller.Holds(stack.Owner, stack.Group)
}

// show completes stacks for a caller, and takes out what they may not read.
func (s *Service) show(ctx context.Context, caller auth.Caller, stacks ...*Stack) error {
	for _, stack := range stacks {
		if !stack.Opens(caller) {
			clear(stack.Outputs)
		}
	}
	return s.markBehind(ctx, stacks)
}

// checkRequester keeps an order from starting once whoever placed it is disabled.
func (s *Service) checkRequester(ctx context.Context, order *Order) error {
	if order.Requester == auth.Server.Name || order.hadEffect {
		return nil
	}
	_, err := s.Users.Caller(ctx, s.Pool, order.Requester)
	return err
}

// Operates reports whether the caller may change the stack, and reveal its outputs.
func (stack *Stack) Operates(caller auth.Caller) bool {
	return caller.Can(auth.OperateAll) || caller.Can(auth.PlaceOrders) && caller.Holds(stack.Owner, stack.Group)
}

func (stack *Stack) requireOperates(caller auth.Caller) error {
	if stack.Operates(caller) {
		return nil
	}
	return fault.New(fault.Forbidden, "you may only look at the stack %s: it is operated by its owner and its group, with the role requester, and by operators", stack.Name)
}

// operated finds a stack that the caller may operate, and holds its row.
func operated(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrName string) (*Stack, error) {
	stack, err := seeStack(ctx, tx, caller, idOrName)
	if err == nil {
		stack, err = holdStack(ctx, tx, stack.ID)
	}
	if err != nil {
		return nil, err
	}
	return stack, stack.requireOperates(caller)
}

// operatedOrder finds an order whose stack the caller may operate, and holds that stack's row.
func operatedOrder(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrNumber string) (*Order, *Stack, error) {
	order, err := seeOrder(ctx, tx, caller, idOrNumber)
	if err != nil {
		return nil, nil, err
	}
	order, stack, err := holdOrder(ctx, tx, order.ID)
	if err != nil {
		return nil, nil, err
	}
	return order, stack, stack.requireOperates(caller)
}

// permit refuses what only operators may order: all that goes round the template, or round a guard.
func (t task) permit(caller auth.Caller) error {
	op := operationNamed(t.Operation)
	if op.narrow && t.Operation != blocks.CheckDrift || t.Operation == blocks.AbandonStack ||
		len(t.Replace)+len(t.Target) > 0 || t.Refresh != nil && !*t.Refresh || t.Force {
		return caller.Require(auth.OperateAll)
	}
	return nil
}

// chooseGroup gives a new stack's group. Leaving it out is no way round a group's quota.
func (s *Service) chooseGroup(ctx context.Context, db postgres.DB, problems *fault.Problems, caller auth.Caller, asked string) (string, error) {
	switch {
	case asked == "" && len(caller.Groups) == 1:
		return caller.Groups[0], nil
	case caller.Can(auth.OperateAll), slices.Contains(caller.Groups, asked):
		return asked, nil
	case asked != "":
		return "", fault.New(fault.Forbidden, "you are not in the group %q", asked)
	}
	for _, group := range caller.Groups {
		if bound, _, err := s.Policies.Bounds(ctx, db, policy.Holder{Group: group}); err != nil || bound {
			problems.Add("group", "choose a group, since quotas count by it: %s", strings.Join(caller.Groups, ", "))
			return "", err
		}
	}
	return "", nil
}
