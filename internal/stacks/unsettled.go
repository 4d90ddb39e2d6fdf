package stacks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/audit"
	"cmpd/internal/auth"
	"cmpd/internal/blocks"
	"cmpd/internal/engine"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/seal"
	"cmpd/internal/tfstate"

	"github.com/jackc/pgx/v5"
)

// Unsettled is a resource that an order's journal has, and the saved state doesn't.
type Unsettled struct {
	Address string `json:"address"`
	ID      string `json:"id" doc:"Known once it is finished."`
	Phase   string `json:"phase" enum:"planned,begun,finished" doc:"The last that is known of it. Only a finished one is sure to exist."`
	Order   string `json:"order"`
}

// doubt says how far the end of an order's journal can be trusted.
type doubt int

const (
	// ranToItsEnd: a create that failed made nothing that the provider did not report.
	ranToItsEnd doubt = iota
	// wasStopped: a create that failed may have been on its way to the cloud.
	wasStopped
	// endUnread: the engine may have begun any planned create after its last stored word.
	endUnread
)

// reckon lists what an order made, or may have, that the state as of that fence lacks. It can be done again when more is known.
func (l *ledger) reckon(ctx context.Context, tx pgx.Tx, order *Order, fence int64, known doubt) error {
	type entry struct{ Address, Phase, ID string }
	entries, err := postgres.Rows[entry](ctx, tx, `
		SELECT DISTINCT ON (address) address, phase, resource_id FROM journal WHERE order_id = $1 AND action IN ('create', 'replace')
		ORDER BY address, phase = $2 DESC, position DESC`, order.ID, engine.Finished)
	if err != nil || len(entries) == 0 {
		return err
	}
	before, errBefore := l.parsedState(ctx, tx, order.StackID, order.fence-1)
	after, err := l.parsedState(ctx, tx, order.StackID, fence)
	if err = cmp.Or(errBefore, err); err != nil {
		return err
	}
	old, held := l.identities(before), l.identities(after)
	imported, err := l.heldLater(ctx, tx, order.StackID, fence)
	if err != nil {
		return err
	}
	addresses, ids, phases := []string{}, []string{}, []string{}
	for _, e := range entries {
		if e.ID == seal.Mask {
			e.ID = ""
		}
		// The state may be ahead of the journal, and an id may be absent, so any new object at the address counts.
		inState := slices.ContainsFunc(held[e.Address], func(identity string) bool { return identity == e.ID || !slices.Contains(old[e.Address], identity) })
		if inState || imported[[2]string{e.Address, e.ID}] || e.Phase == engine.Planned && known < endUnread || e.Phase == engine.Failed && known < wasStopped {
			continue
		}
		if e.Phase == engine.Failed {
			e.Phase = engine.Begun
		}
		addresses, ids, phases = append(addresses, e.Address), append(ids, e.ID), append(phases, e.Phase)
	}
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM unsettled WHERE order_id = $1 AND NOT address = ANY($2)`, order.ID, addresses)
	// What was settled as absent is listed again if the journal turns out to have seen it finished.
	batch.Queue(`
		INSERT INTO unsettled AS u (order_id, stack_id, address, resource_id, phase) SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::text[])
		ON CONFLICT (order_id, address) DO UPDATE SET resource_id = excluded.resource_id, phase = excluded.phase,
			settled = u.settled AND (u.phase = $6 OR excluded.phase <> $6)`, order.ID, order.StackID, addresses, ids, phases, engine.Finished)
	return tx.SendBatch(ctx, batch).Close()
}

// heldLater gives each address and identity that a state after that fence has. A worker that comes back late
// may tell of a resource that has been imported since.
func (l *ledger) heldLater(ctx context.Context, tx pgx.Tx, stackID string, fence int64) (map[[2]string]bool, error) {
	fences, err := postgres.Column[int64](ctx, tx, `SELECT fence FROM states WHERE stack_id = $1 AND fence > $2 AND NOT set_aside`, stackID, fence)
	if err != nil {
		return nil, err
	}
	held := map[[2]string]bool{}
	for _, later := range fences {
		state, err := l.parsedState(ctx, tx, stackID, later)
		if err != nil {
			return nil, err
		}
		for address, identities := range l.identities(state) {
			for _, identity := range identities {
				held[[2]string{address, identity}] = true
			}
		}
	}
	return held, nil
}

// identities gives what tells the objects at each address apart, as the journal would write it.
func (l *ledger) identities(state *tfstate.State) map[string][]string {
	all := map[string][]string{}
	for _, object := range state.Objects() {
		address := postgres.Text(l.redactor.Text(object.Address))
		all[address] = append(all[address], postgres.Text(cmp.Or(object.ID, jsonval.Text(object.Attributes))))
	}
	return all
}

// checkSettled refuses a change that would make a resource twice, or leave it behind.
func (stack *Stack) checkSettled() error {
	var finished []string
	for _, resource := range stack.Unsettled {
		if resource.Phase == engine.Finished {
			finished = append(finished, resource.Address)
		}
	}
	if finished == nil {
		return nil
	}
	return fault.New(fault.Conflict, "the stack %s has unsettled resources, which were made and are not in its state: %s. "+
		"Start their worker again, or settle each with cmpd settle", stack.Name, jsonval.Shorten(strings.Join(finished, ", "), 500))
}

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
