package blocks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cmpd/internal/platform/postgres"
)

// UndoError is the failure of one or more undos.
type UndoError struct{ error }

// rollBack runs the undos of the finished steps, last first. One that fails does not stop the rest.
func (r *run) rollBack(ctx context.Context) error {
	var failures []error
	for _, n := range slices.Backward(r.Sequence.nodes) {
		switch record := r.records[n.position]; {
		case n.undo == nil || !record.stands() || r.Interrupted():
		case record.Kept:
			r.Log(fmt.Sprintf("Step %s is not undone: Terraform has applied since.", n.path))
		case slices.Contains(r.tried, record.CallID):
		default:
			failures = append(failures, r.undo(ctx, n))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return UndoError{err}
	}
	if r.lasting || slices.ContainsFunc(r.records, func(record *StepRecord) bool { return record.Effect && !record.undone() }) {
		return nil
	}
	return r.Recorder.ClearEffect(ctx)
}

func (r *run) undo(ctx context.Context, n *node) error {
	r.Log(fmt.Sprintf("Undoing step %s.", n.path))
	r.tried = append(r.tried, r.records[n.position].CallID)
	record, undo := r.records[n.position], &StepRecord{StepReport: n.undo.pending()}
	wasInDoubt := record.inDoubt()
	record.Undo = &undo.StepReport
	// It reads its own step's response, even if a later step has called the same method.
	failure := r.step(ctx, n.undo, undo, scope{run: r, call: n.parent, before: n.position + 1})
	undo.Effect = undo.Effect || wasInDoubt && failure != nil
	if undo.Called {
		record.Status = Undone
	}
	if err := errors.Join(r.finish(ctx, n, undo, failure), r.undoCallers(ctx, n)); err != nil {
		r.Log(fmt.Sprintf("The undo of step %s failed: %s", n.path, err))
		return fmt.Errorf("undo of step %s: %w", n.path, err)
	}
	return nil
}

// undoCallers marks each finished call round a step as undone, once all inside it that has an undo is.
func (r *run) undoCallers(ctx context.Context, n *node) (err error) {
	if !r.records[n.position].undone() {
		return nil
	}
	for call := n.parent; call.parent != nil && !r.awaitsUndo(call); call = call.parent {
		switch record := r.records[call.position]; {
		case !record.Called:
			continue
		case record.Status == Running:
			// A retry is inside it again, so its old outputs are void, and any new ones are another call's.
			record.Called, record.Response, record.Shown = false, nil, nil
			record.Replaces, record.CallID = record.CallID, postgres.NewID()
		default:
			record.Status = Undone
		}
		err = errors.Join(err, r.save(ctx, call))
	}
	return err
}

func (r *run) awaitsUndo(n *node) bool {
	return n.undo != nil && r.records[n.position].stands() || slices.ContainsFunc(n.children, r.awaitsUndo)
}

// keepBefore rules out the undos that must not follow a Terraform step's success, in this order or a retry.
func (r *run) keepBefore(ctx context.Context, terraform *node) (err error) {
	for _, n := range r.Sequence.nodes[:terraform.position] {
		if record := r.records[n.position]; n.KeepAfterApply && record.stands() {
			record.Kept = true
			err = errors.Join(err, r.save(ctx, n))
		}
	}
	return err
}
