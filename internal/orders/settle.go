package orders

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

// SettleRequest says what became of an unsettled resource.
type SettleRequest struct {
	Address  string `json:"address"`
	ImportID string `json:"import_id,omitempty" doc:"Imports it by this id."`
	Absent   bool   `json:"absent,omitempty" doc:"It does not exist, or no longer."`
	Reason
}

// Settle takes a resource off a stack's list as absent, or orders its import.
// There is an order only in the second case.
func (s *Service) Settle(ctx context.Context, by Submission, idOrName string, request SettleRequest) (*Order, error) {
	stack, err := stacks.Find(ctx, s.Pool, by.Caller, idOrName)
	if err != nil {
		return nil, err
	}
	if err := by.Caller.RequireTo(auth.OperateAll, "settle a resource"); err != nil {
		return nil, err
	}
	var problems fault.Problems
	if request.Absent == (request.ImportID != "") {
		problems.Add("import_id", "give either import_id or absent")
	}
	request.CheckComment(&problems)
	if err := problems.Err("the request is not valid"); err != nil {
		return nil, err
	}
	if request.Absent {
		return nil, s.settleAsAbsent(ctx, by, stack, request)
	}
	return s.submit(ctx, by, []any{idOrName, request}, func(tx pgx.Tx) (draft, error) {
		stack, err := stacks.HoldLive(ctx, tx, by.Caller, idOrName)
		if err != nil {
			return draft{}, err
		}
		return s.draftResourceImport(ctx, tx, stack, request)
	})
}

func (s *Service) settleAsAbsent(ctx context.Context, by Submission, stack *stacks.Stack, request SettleRequest) error {
	address := request.Address
	resource, err := stack.UnsettledAt(address)
	if err != nil || by.DryRun {
		return err
	}
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if err := s.MarkSettled(ctx, tx, stack.ID, resource.Order, address, false); err != nil {
			return err
		}
		target := fmt.Sprintf("stack %s, %s %s of order %s", stack.Name, address, resource.ID, resource.Order)
		if request.Comment != "" {
			target += ", " + jsonval.Text(request.Reason)
		}
		return audit.Record(ctx, tx, by.Caller, "settle as absent", target)
	})
}

// MarkSettled takes a resource off its stack's list. With the last one of an order, that order is resolved: an operator
// has looked up all that it may have made.
func (s *Service) MarkSettled(ctx context.Context, tx pgx.Tx, stackID, orderID, address string, imported bool) error {
	stack, err := stacks.Hold(ctx, tx, stackID)
	if err != nil {
		return err
	}
	last, err := state.MarkSettled(ctx, tx, orderID, address, imported)
	if err != nil || !last {
		return fault.Wrap(err, "settling the resource")
	}
	return s.Resolve(ctx, tx, stack, orderID)
}

func (s *Service) draftResourceImport(
	ctx context.Context, tx pgx.Tx, stack *stacks.Stack, request SettleRequest,
) (draft, error) {
	resource, err := stack.UnsettledAt(request.Address)
	if err != nil {
		return draft{}, err
	}
	importer, err := driver.With[driver.Addresser](s.Drivers, stack.Engine, driver.ImportResource)
	if err != nil {
		return draft{}, fault.At("import_id", "%s", err)
	}
	held, err := s.heldAddresses(ctx, tx, stack)
	if err != nil {
		return draft{}, err
	}
	if importer.CheckAddress(resource.Address) != nil || slices.Contains(held, resource.Address) {
		return draft{}, fault.New(fault.Conflict, "the state has another object at %s, or that can't be imported to. "+
			"Forget the other first, or remove this one by hand and settle it as absent", resource.Address)
	}
	d := draft{stack: stack, task: taskOf(blocks.ImportResource)}
	d.task.Reason = request.Reason
	d.task.Address, d.task.StateOf, d.task.ImportID = resource.Address, resource.Order, request.ImportID
	// Only the values of the order that made it are sure to have that address.
	_, d.inputs, err = s.Stored(ctx, tx, resource.Order)
	return d, err
}

// draftRestore checks that a state that was set aside can take the place of the stack's without loss.
func (s *Service) draftRestore(ctx context.Context, tx pgx.Tx, d draft) (draft, error) {
	order, err := Get(ctx, tx, d.task.StateOf)
	if fault.CodeOf(err) == fault.NotFound || err == nil && order.StackID != d.stack.ID {
		return d, fault.At("state_of", "this must be an order of the stack %s", d.stack.Name)
	} else if err != nil {
		return d, err
	}
	data, err := s.stateSetAsideBy(ctx, tx, order)
	if err != nil {
		return d, err
	}
	snapshot, err := s.Drivers.Inspect(d.stack.Engine, data)
	if err != nil {
		return d, fault.New(fault.Conflict, "the state that order %d set aside can't be restored: %s",
			order.Number, err)
	}
	if newer, err := state.HasNewer(ctx, tx, order.Point(), snapshot.Serial); err != nil {
		return d, fmt.Errorf("looking for a newer state: %w", err)
	} else if newer {
		return d, fault.New(fault.Conflict,
			"the stack has a newer state than the one that order %d set aside: settle its resources one by one",
			order.Number)
	}
	d.task.StateOf, d.task.State = order.ID, string(data)
	_, d.inputs, err = s.Stored(ctx, tx, order.ID)
	return d, err
}
