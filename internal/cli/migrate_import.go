package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"cmpd/internal/api"
	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// publish stores the source and the new items, unless there is nothing to bring in. An item that is refused fails only
// the states that need it.
func (m *migration) publish(ctx context.Context, arrivals []*arrival) error {
	hasWork := slices.ContainsFunc(arrivals, func(a *arrival) bool { return a.Action != noAction })
	if stored := m.source.stored; !hasWork && (stored == nil || m.source.url == "" || *stored == m.source.wanted) {
		return nil
	}
	warning, err := m.source.store(ctx, m.client)
	if err != nil {
		return fmt.Errorf("storing the config provider %s: %w", m.source.name, err)
	} else if warning != "" {
		fmt.Fprintln(m.console.Err, "Warning: "+warning+".")
	}
	for _, maker := range arrivals {
		var needing []*arrival
		for _, a := range arrivals {
			if maker.newItem != nil && a.Item == maker.Item && a.Action != noAction {
				needing = append(needing, a)
			}
		}
		if needing == nil {
			continue
		}
		batch := api.Batch{Definitions: []any{maker.newItem}}
		if err := m.call(ctx, http.MethodPost, "/apply", batch, nil); err != nil {
			for _, a := range needing {
				a.fail(errors.New(strings.ReplaceAll(err.Error(), "[0].", "")))
			}
		}
	}
	return nil
}

// importAll starts each import once those of its producers have ended, however they have.
func (m *migration) importAll(ctx context.Context, arrivals []*arrival) {
	slots := make(chan struct{}, m.parallel)
	var all sync.WaitGroup
	var printing sync.Mutex
	for _, a := range arrivals {
		all.Go(func() {
			defer close(a.done)
			if a.Status != isReady {
				return
			}
			for _, producer := range a.producers {
				<-producer.done
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			if err := m.bringIn(ctx, a, arrivals); ctx.Err() != nil {
				return
			} else if err != nil {
				a.Status, a.Error = hasFailed, err.Error()
			}
			printing.Lock()
			defer printing.Unlock()
			fmt.Fprintf(m.console.Err, "%s: %s\n", a.Stack, inWords(a.Status))
		})
	}
	all.Wait()
}

func (m *migration) bringIn(ctx context.Context, a *arrival, arrivals []*arrival) (err error) {
	for _, producer := range a.producers {
		if producer.Status == awaitsApprover {
			a.Status = awaitsApprover
			a.note("it waits for %s: run this again once that is approved", producer.Stack)
			return nil
		} else if producer.Status == hasFailed && producer.existing == nil {
			a.note("it reads the state of %s, which has not come in", producer.Folder)
		}
	}
	if a.Action == importAgain {
		if err := m.giveUp(ctx, a, arrivals); err != nil {
			return fmt.Errorf("giving up the earlier import: %w", err)
		}
	}
	order := a.firstOrder
	switch {
	case a.Action != finishImport:
		order = orders.Order{}
		err = m.call(ctx, http.MethodPost, "/imports", a.request, &order)
	case order.FinishedAt != nil:
		order = orders.Order{}
		err = m.call(ctx, http.MethodPost, route("orders", a.firstOrder.ID, "retry"), m.request.Reason, &order)
	}
	if err != nil {
		return err
	} else if order.Waiting != "" {
		fmt.Fprintln(m.console.Err, printable(a.Stack+": waiting: "+order.Waiting+advice(order.WaitingCommand)))
	}
	m.keepSharing(ctx, a, order.StackID)
	if err := m.await(ctx, &order); err != nil {
		return err
	}
	a.takeResult(order)
	return nil
}

// keepSharing shares the outputs of a stack that is imported anew as those of the one before were.
func (m *migration) keepSharing(ctx context.Context, a *arrival, stackID string) {
	if a.Action != importAgain || len(a.existing.ShareOutputsWith) == 0 {
		return
	}
	sharing := stacks.Amendment{ShareOutputsWith: a.existing.ShareOutputsWith}
	if err := m.call(ctx, http.MethodPatch, route("stacks", stackID), sharing, nil); err != nil {
		a.note("its outputs are no longer shared with %s: %v", strings.Join(sharing.ShareOutputsWith, ", "), err)
	}
}

// giveUp abandons a stack that has only ever been imported, so that a new one can take its name, its holders and its
// CIs. If the import then fails, the old backend still has the state.
func (m *migration) giveUp(ctx context.Context, a *arrival, arrivals []*arrival) error {
	old := a.existing
	labels := maps.Clone(old.Labels.OrEmpty())
	maps.Copy(labels, a.request.Labels)
	a.request.Labels, a.request.OnBehalfOf = labels, old.Owner
	if a.request.Group == "" {
		a.request.Group = old.Group
	}
	// Until it is given up, its name is taken, and so is its state.
	err := m.call(ctx, http.MethodPost, "/imports?dry_run=true", a.request, nil)
	if slices.ContainsFunc(problems(err), func(p fault.Problem) bool { return p.Location != "stack" }) {
		return err
	}
	// Those that take its outputs are imported again after it. Any other would be left without them.
	hasOtherTaker := slices.ContainsFunc(m.stacks, func(taker *stacks.Stack) bool {
		takes := slices.ContainsFunc(taker.DependsOn, func(d stacks.Dependency) bool { return d.StackID == old.ID })
		return takes && !slices.ContainsFunc(arrivals, func(other *arrival) bool {
			return other.existing == taker && other.Action == importAgain
		})
	})
	var now stacks.Stack
	if err := m.get(ctx, route("stacks", old.ID), &now); err != nil {
		return err
	} else if now.Revision != old.Revision || now.Status == stacks.Processing {
		return errors.New("another order has come for the stack meanwhile")
	}
	var order orders.Order
	request := orders.OperateRequest{Operation: blocks.AbandonStack, Force: !hasOtherTaker, Reason: m.request.Reason}
	if err := m.call(ctx, http.MethodPost, route("stacks", old.ID, "orders"), request, &order); err != nil {
		return err
	} else if err := m.await(ctx, &order); err != nil {
		return err
	}
	return outcome(order)
}

// takeResult gives an arrival the status of an import that is not in progress.
func (a *arrival) takeResult(order orders.Order) {
	a.Order, a.Changes = order.Number, ""
	changes := slices.DeleteFunc(slices.Clone(order.Changes), func(change driver.Change) bool {
		return !slices.Contains(orders.ImportStoppers, change.Action)
	})
	switch {
	case order.Status == orders.AwaitingApproval:
		a.Status = awaitsApprover
	case order.Status != orders.Succeeded:
		a.Status, a.Error = hasFailed, fmt.Sprintf("order %d %s: %s", order.Number, order.Status, order.Error)
	case len(changes) > 0:
		a.Status, a.Changes = wouldChange, tally(changes)
	default:
		a.Status = isClean
	}
	for _, finding := range order.Findings {
		if note := finding.Label() + ": " + finding.Text(); !slices.Contains(a.Notes, note) {
			a.Notes = append(a.Notes, note)
		}
	}
}
