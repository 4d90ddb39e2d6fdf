package stacks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"

	"github.com/jackc/pgx/v5"
)

// SettleRequest says what became of an unsettled resource.
type SettleRequest struct {
	Address  string `json:"address"`
	ImportID string `json:"import_id,omitempty" doc:"Imports it by this id."`
	Absent   bool   `json:"absent,omitempty" doc:"It does not exist, or no longer."`
}

// unsettledAt gives the oldest entry at an address, a finished one first.
func (stack *Stack) unsettledAt(address string) (Unsettled, error) {
	var addresses []string
	for _, resource := range stack.Unsettled {
		if resource.Address == address {
			return resource, nil
		}
		addresses = append(addresses, resource.Address)
	}
	return Unsettled{}, fault.At("address", "%q is not among the unsettled resources of the stack %s%s", address, stack.Name, fault.Suggest(address, addresses))
}

// Settle takes a resource off a stack's list as absent, or orders its import. There is an order only in the second case.
func (s *Service) Settle(ctx context.Context, by Submission, idOrName string, request SettleRequest) (*Order, error) {
	if _, err := seeStack(ctx, s.Pool, by.Caller, idOrName); err != nil {
		return nil, err
	} else if err := by.Caller.Require(auth.OperateAll); err != nil {
		return nil, err
	}
	if request.Absent == (request.ImportID != "") {
		return nil, fault.At("import_id", "give either import_id or absent")
	}
	if request.Absent {
		return nil, pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error { return s.settleAbsent(ctx, tx, by, idOrName, request.Address) })
	}
	return s.submit(ctx, by, []any{idOrName, request}, func(tx pgx.Tx) (d draft, err error) {
		if d.stack, err = holdLive(ctx, tx, by.Caller, idOrName); err != nil {
			return d, err
		}
		resource, errAddress := d.stack.unsettledAt(request.Address)
		state, err := s.parsedState(ctx, tx, d.stack.ID, d.stack.fence)
		if err = cmp.Or(errAddress, err); err != nil {
			return d, err
		}
		if engine.CheckAddress(resource.Address) != nil || slices.Contains(managedAddresses(state), resource.Address) {
			return d, fault.New(fault.Conflict, "the state has another object at %s, or that can't be imported to. "+
				"Forget the other first, or remove this one by hand and settle it as absent", resource.Address)
		}
		// Only the values of the order that made it are sure to have that address.
		d.task = task{OperateRequest: OperateRequest{Operation: blocks.ImportResource, Address: resource.Address, StateOf: resource.Order}, ImportID: request.ImportID}
		_, d.inputs, err = s.stored(ctx, tx, resource.Order)
		return d, err
	})
}

func (s *Service) settleAbsent(ctx context.Context, tx pgx.Tx, by Submission, idOrName, address string) error {
	stack, err := findStack(ctx, tx, idOrName)
	if err != nil {
		return err
	}
	resource, err := stack.unsettledAt(address)
	if err != nil || by.DryRun {
		return err
	}
	return cmp.Or(markSettled(ctx, tx, resource.Order, address),
		audit.Record(ctx, tx, by.Caller, "settle as absent", fmt.Sprintf("stack %s, %s %s of order %s", stack.Name, address, resource.ID, resource.Order)))
}

func markSettled(ctx context.Context, tx pgx.Tx, orderID, address string) error {
	_, err := tx.Exec(ctx, `UPDATE unsettled SET settled = true WHERE order_id = $1 AND address = $2`, orderID, address)
	return err
}

// draftRestore checks that a state that was set aside can take the place of the stack's without loss.
func (s *Service) draftRestore(ctx context.Context, tx pgx.Tx, d *draft) error {
	order, err := findOrder(ctx, tx, d.task.StateOf)
	if err != nil || order.StackID != d.stack.ID {
		return fault.At("state_of", "this must be an order of the stack %s", d.stack.Name)
	}
	data, err := s.stateOf(ctx, tx, order, true)
	if err != nil {
		return err
	}
	state, err := tfstate.Parse(data)
	if err != nil {
		return fault.New(fault.Conflict, "the state that order %d set aside can't be restored: %s", order.Number, err)
	}
	var overtaken bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM states WHERE stack_id = $1 AND NOT set_aside AND (fence > $2 OR serial > $3))`,
		d.stack.ID, order.fence, state.Serial).Scan(&overtaken)
	if err == nil && overtaken {
		return fault.New(fault.Conflict, "the stack has a newer state than the one that order %d set aside: settle its resources one by one", order.Number)
	}
	d.task.StateOf, d.task.State = order.ID, string(data)
	if err == nil {
		_, d.inputs, err = s.stored(ctx, tx, order.ID)
	}
	return err
}

// mended takes off the list what an import or a restored state has brought in.
func (l *ledger) mended(ctx context.Context, tx pgx.Tx) error {
	if l.order.Operation == blocks.ImportResource {
		return markSettled(ctx, tx, l.task.StateOf, l.task.Address)
	}
	order, err := findOrder(ctx, tx, l.task.StateOf)
	if err != nil {
		return err
	}
	return l.reckon(ctx, tx, order, l.order.fence, wasStopped)
}
