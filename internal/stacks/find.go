package stacks

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// CanBeReadBy reports whether the caller may read what is in the stack. One who is only asked for approval may not.
func (stack *Stack) CanBeReadBy(caller auth.Caller) bool {
	return caller.Can(auth.SeeAll) || caller.Holds(stack.Owner, stack.Group)
}

// CanBeOperatedBy reports whether the caller may change the stack, and reveal its outputs.
func (stack *Stack) CanBeOperatedBy(caller auth.Caller) bool {
	return caller.Can(auth.OperateAll) || caller.Can(auth.PlaceOrders) && caller.Holds(stack.Owner, stack.Group)
}

// RequireOperator is a Forbidden error unless the stack CanBeOperatedBy the caller.
func (stack *Stack) RequireOperator(caller auth.Caller) error {
	if stack.CanBeOperatedBy(caller) {
		return nil
	}
	return fault.New(fault.Forbidden, "you may only look at the stack %s: it is operated by its owner and its group, "+
		"with the role requester, and by operators", stack.Name)
}

// Find takes an id or a name. Of the stacks that the caller may see, a name finds the one that has not ended, or else
// the newest that has.
func Find(ctx context.Context, db postgres.DB, caller auth.Caller, idOrName string) (*Stack, error) {
	return findAmong(ctx, db, visibleTo(caller), idOrName)
}

func findAmong(ctx context.Context, db postgres.DB, filter *postgres.Filter, idOrName string) (*Stack, error) {
	found, err := selectByIDOrName(ctx, db, filter, idOrName)
	if err != nil {
		return nil, fmt.Errorf("reading the stack: %w", err)
	}
	if len(found) == 0 {
		return nil, fault.New(fault.NotFound, "there is no stack %q", idOrName)
	}
	return found[0], nil
}

// Get reads a stack for cmpd's own use.
func Get(ctx context.Context, db postgres.DB, id string) (*Stack, error) {
	return Find(ctx, db, auth.Server, id)
}

// Hold reads a stack under its row lock, which every change of its orders' statuses takes first.
func Hold(ctx context.Context, tx pgx.Tx, id string) (*Stack, error) {
	if err := LockRow(ctx, tx, id); err != nil {
		return nil, fmt.Errorf("locking the stack's row: %w", err)
	}
	return Get(ctx, tx, id)
}

// HoldToOperate finds a stack that the caller may operate, and holds its row. It may have ended.
func HoldToOperate(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrName string) (*Stack, error) {
	stack, err := Find(ctx, tx, caller, idOrName)
	if err != nil {
		return nil, err
	}
	if stack, err = Hold(ctx, tx, stack.ID); err != nil {
		return nil, err
	}
	return stack, stack.RequireOperator(caller)
}

// HoldLive is HoldToOperate for a stack that has not ended.
func HoldLive(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrName string) (*Stack, error) {
	stack, err := HoldToOperate(ctx, tx, caller, idOrName)
	if err != nil {
		return nil, err
	}
	return stack, stack.CheckLive()
}

// Stack reads a stack by its id or name, to be shown.
func (s *Service) Stack(ctx context.Context, caller auth.Caller, idOrName string) (*Stack, error) {
	stack, err := Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	}
	if err := s.suggestIDs(ctx, caller, stack); err != nil {
		return nil, err
	}
	return stack, s.show(ctx, caller, stack)
}

// suggestIDs looks for a stack's unsettled resources among those that scans have found.
func (s *Service) suggestIDs(ctx context.Context, caller auth.Caller, stack *Stack) (err error) {
	const most = 200
	if !caller.SeesEveryStack() {
		return nil
	}
	for i := range min(len(stack.Unsettled), most) {
		lost := &stack.Unsettled[i]
		lost.SuggestedIDs, err = cmdb.Suggest(ctx, s.Pool,
			cmdb.Lost{StackID: stack.ID, OrderID: lost.Order, Address: lost.Address, ID: lost.ID})
		if err != nil {
			return err
		}
	}
	return nil
}

// StackQuery narrows a list of stacks. Empty fields don't.
type StackQuery struct {
	Name      string   `query:"name"`
	Status    Status   `query:"status" enum:"processing,active,error,terminated,unmanaged"`
	Item      string   `query:"item"`
	Account   string   `query:"account"`
	Owner     string   `query:"owner"`
	Group     string   `query:"group"`
	Behind    bool     `query:"behind"`
	Drifted   bool     `query:"drifted"`
	Unsettled bool     `query:"unsettled"`
	OutOfDate bool     `query:"out_of_date"`
	Expiring  bool     `query:"expiring" doc:"Only those whose lease ends soon, or has ended."`
	Live      bool     `query:"live" doc:"Only those that have not ended."`
	Search    string   `query:"search" doc:"A part of the name."`
	Label     []string `query:"label,explode" doc:"KEY=VALUE; repeatable, and all must hold."`
}

// Stacks lists stacks, newest first.
func (s *Service) Stacks(
	ctx context.Context, caller auth.Caller, query StackQuery, page postgres.Page,
) (list postgres.List[*Stack], err error) {
	var releases []catalog.Release
	if query.Behind {
		if releases, err = s.Catalog.Releases(ctx, s.Pool, func(string) bool { return true }); err != nil {
			return list, err
		}
	}
	found, err := selectPage(ctx, s.Pool, caller, query, releases, page)
	if err != nil {
		return list, err
	}
	return postgres.Cut(page, found, func(stack *Stack) string { return stack.ID }), s.show(ctx, caller, found...)
}

// show completes stacks for a caller, and takes out what they may not read.
func (s *Service) show(ctx context.Context, caller auth.Caller, stacks ...*Stack) error {
	ids, items := []string{}, map[string]bool{}
	for _, stack := range stacks {
		ids, items[stack.Item] = append(ids, stack.ID), true
	}
	releases, err := s.Catalog.Releases(ctx, s.Pool, func(item string) bool { return items[item] })
	if err != nil {
		return err
	}
	behind, err := selectBehind(ctx, s.Pool, ids, releases)
	if err != nil {
		return fmt.Errorf("comparing template versions: %w", err)
	}
	for _, stack := range stacks {
		stack.Behind = slices.Contains(behind, stack.ID)
		stack.Features = s.Drivers.Features(stack.Engine, stack.Service)
		if !stack.CanBeReadBy(caller) {
			clear(stack.Outputs)
		}
	}
	return s.addCosts(ctx, caller, ids, stacks)
}
