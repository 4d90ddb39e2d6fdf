package stacks

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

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

// cutShort matches the words for an engine or a provider that was stopped, by whomever, in the middle of a call.
var cutShort = regexp.MustCompile(`Plugin did not respond|Request cancelled|execution halted|context canceled|signal: `)

// doubtAfter takes why the order was stopped, if it was, and how its steps failed.
func doubtAfter(cause, failure error) doubt {
	switch {
	case errors.Is(failure, engine.ErrUnsaved), errors.Is(failure, engine.ErrNoRoom):
		return endUnread
	case failure != nil && (cause != nil || cutShort.MatchString(failure.Error())):
		return wasStopped
	}
	return ranToItsEnd
}
