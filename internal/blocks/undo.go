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
func (r *operationRun) rollBack(ctx context.Context) error {
	var failures []error
	for _, n := range slices.Backward(r.Sequence.nodes) {
		switch record := r.records[n.position]; {
		case n.undo == nil || !record.inEffect() || r.Interrupted():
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
	if r.hasLastingEffect ||
		slices.ContainsFunc(r.records, func(record *StepRecord) bool { return record.Effect && !record.undone() }) {
		return nil
	}
	return r.Recorder.ClearEffect(ctx)
}

func (r *operationRun) undo(ctx context.Context, n *node) error {
	r.Log(fmt.Sprintf("Undoing step %s.", n.path))
	r.tried = append(r.tried, r.records[n.position].CallID)
	record, undo := r.records[n.position], &StepRecord{StepReport: n.undo.pending()}
	mayHaveWorked := record.undoMayHaveWorked()
	record.Undo = &undo.StepReport
	// It reads its own step's response, even if a later step has called the same method.
	failure := r.step(ctx, n.undo, undo, scope{operationRun: r, call: n.parent, before: n.position + 1})
	undo.Effect = undo.Effect || mayHaveWorked && failure != nil
	if undo.Called {
		record.Status = Undone
	}
	failure = r.finish(ctx, n, undo, failure)
	// An undo whose call worked has undone its callers too, even if its processors then failed.
	if err := errors.Join(failure, r.undoCallers(ctx, n)); err != nil {
		r.Log(fmt.Sprintf("The undo of step %s failed: %s", n.path, err))
		return fmt.Errorf("undo of step %s: %w", n.path, err)
	}
	return nil
}

// undoCallers marks each finished call round a step as undone, once all inside it that has an undo is.
func (r *operationRun) undoCallers(ctx context.Context, n *node) error {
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
		if err := r.save(ctx, call); err != nil {
			return err
		}
	}
	return nil
}

func (r *operationRun) awaitsUndo(n *node) bool {
	return n.undo != nil && r.records[n.position].inEffect() || slices.ContainsFunc(n.children, r.awaitsUndo)
}

// markKeptBefore rules out the undos that must not follow a Terraform step's success, in this order or a retry.
func (r *operationRun) markKeptBefore(ctx context.Context, terraform *node) error {
	for _, n := range r.Sequence.nodes[:terraform.position] {
		if record := r.records[n.position]; n.KeepAfterApply && record.inEffect() {
			record.Kept = true
			if err := r.save(ctx, n); err != nil {
				return err
			}
		}
	}
	return nil
}
