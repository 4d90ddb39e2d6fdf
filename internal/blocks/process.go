package blocks

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/processors"
)

// process runs a step's processors, and commits all that they say to the CMDB, or nothing.
func (r *operationRun) process(ctx context.Context, n *node, response any) error {
	step, method := n.Step, n.method
	if !method.Stateful {
		if len(step.ResponseProcessors) == 0 {
			return nil
		}
		// Only a destroy retires CIs, so a stack that may have some must not end by itself.
		r.hasLastingEffect = true
		if err := r.Recorder.MarkEffect(ctx); err != nil {
			return err
		}
	}
	subject := r.Ledger.Subject()
	report := cmdb.Report{StackID: subject.StackID, OrderID: subject.OrderID, Place: r.Place, HasState: method.Stateful}
	input := processors.Response{
		JSON: jsonval.Text(response), CorrelationID: subject.OrderID,
		Step: step.Name, UserID: r.Requester, GroupID: r.Group,
	}
	for _, name := range step.ResponseProcessors {
		if err := r.scripts.Process(ctx, name, input, &report); err != nil {
			return err
		}
	}
	if method.Stateful {
		state, err := method.Resources(ctx, r.methodCall(n, nil))
		if err != nil {
			return err
		}
		report.Resources = processors.Resources(state)
		if len(step.ResponseProcessors) == 0 && len(state.Held()) > 0 {
			r.Log(fmt.Sprintf("Warning: step %s has no response processor, so its resources get no CIs.", step.Name))
		}
	}
	var counts cmdb.Counts
	err := pgx.BeginFunc(ctx, r.service.pool, func(tx pgx.Tx) (err error) {
		if err := r.Ledger.Fence(ctx, tx); err != nil {
			return err
		}
		counts, err = r.service.cmdb.Reconcile(ctx, tx, report)
		return err
	})
	if err != nil {
		return err
	}
	r.Log(fmt.Sprintf("CMDB: %d created, %d updated, %d retired.", counts.Created, counts.Updated, counts.Retired))
	if counts.TakenOver > 0 {
		r.Log(fmt.Sprintf("Warning: %d of these CIs were another stack's. "+
			"Two states hold the same resource, and a destroy of either removes it.", counts.TakenOver))
	}
	return nil
}

// Salvage runs the processors of the step at which an order's worker died, on the state as saved. It undoes
// nothing: an engine may still be at work on a machine that has only lost the database.
func (s *Service) Salvage(ctx context.Context, order Request) (err error) {
	r := s.newRun(order)
	defer r.scripts.Close()
	for _, record := range slices.Backward(order.Earlier) {
		i := slices.IndexFunc(r.Sequence.nodes, func(n *node) bool { return n.path == record.Name })
		if i < 0 {
			continue
		}
		switch n := r.Sequence.nodes[i]; {
		case n.method.Salvage != nil && record.Parameters != nil:
			if !record.Called {
				if record.Response, err = n.method.Salvage(ctx, r.methodCall(n, record.Parameters)); err != nil {
					return err
				}
			}
			return r.process(ctx, n, record.Response)
		case record.Called && record.Status == Running:
			if err := r.process(ctx, n, record.Response); err != nil {
				return err
			}
		}
	}
	return nil
}
