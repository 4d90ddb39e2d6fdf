package blocks

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// leavesOut reports whether a node is skipped because the order runs no step with an effect of its own.
func (r *operationRun) leavesOut(n *node) bool {
	if !r.Narrow || n.method.Stateful || n.isReadOnly() {
		return false
	}
	if r.Rehearsal && n.Type == scriptStep && n.Undoes == "" {
		return !r.Sequence.comesBeforeEngine(n) // a later one can't change the plan, and expects an apply's response
	}
	return !slices.ContainsFunc(n.children, func(child *node) bool { return !r.leavesOut(child) })
}

// warnIfLeftOut marks the steps that an expression would have read in the real order, and that this one has skipped.
func (s scope) warnIfLeftOut(ctx context.Context, matches func(*StepReport) bool) error {
	if !s.Rehearsal {
		return nil
	}
	for _, n := range s.Sequence.nodes[:s.before] {
		record := s.records[n.position]
		if !s.leavesOut(n) || record.Warning != "" || !strings.HasPrefix(record.Name, s.call.prefix()) ||
			!matches(&record.StepReport) {
			continue
		}
		record.Warning = fmt.Sprintf("The step %s is skipped here, and the plan depends on its response. "+
			"If that is another in the real order, so is the plan.", n.path)
		s.Log("Warning: " + record.Warning)
		if err := s.save(ctx, n); err != nil {
			return err
		}
	}
	return nil
}
