package blocks

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/format/expr"
)

// noResponse says that a call was never finished, or was undone.
type noResponse string

func (e noResponse) Error() string { return string(e) }

// pastCall is a finished call of an earlier order, as the last order that knew of it left it.
type pastCall struct {
	PastStep
	// released is set once a step that undoes it has finished.
	released bool
}

// history gives the stack's past calls, newest first.
func (r *operationRun) history(ctx context.Context) ([]pastCall, error) {
	if r.past != nil {
		return r.past, nil
	}
	steps, err := r.Recorder.PastSteps(ctx)
	if err != nil {
		return nil, err
	}
	r.past = []pastCall{}
	seen, released, replaced := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, step := range slices.Backward(steps) {
		if step.Replaces != "" {
			replaced[step.Replaces] = true
		}
		if !step.Called || step.CallID != "" && seen[step.CallID] {
			continue
		}
		seen[step.CallID] = true
		if replaced[step.CallID] {
			step.Status = Undone
		}
		for _, id := range step.Undid {
			released[id] = released[id] || step.inEffect()
		}
		r.past = append(r.past, pastCall{PastStep: step, released: released[step.CallID]})
	}
	return r.past, nil
}

// visiblePast gives the past calls that an operation can see: those made under its caller's name
// or, if there are none, those of its own block's steps.
func (s scope) visiblePast(ctx context.Context) ([]pastCall, error) {
	all, err := s.history(ctx)
	visible := slices.DeleteFunc(slices.Clone(all), func(call pastCall) bool {
		return !strings.HasPrefix(call.Name, s.call.prefix())
	})
	if len(visible) == 0 {
		visible = slices.DeleteFunc(slices.Clone(all), func(call pastCall) bool { return call.Owner != s.call.Block })
	}
	return visible, err
}

// isStep reports whether a record is of the step that has this name in the scope's block.
func (s scope) isStep(report *StepReport, name string) bool {
	return report.Owner == s.call.Block && (report.Name == name || strings.HasSuffix(report.Name, separator+name))
}

// callsInEffect gives the calls of a step, and those inside them; none if all have been taken back.
func (s scope) callsInEffect(ctx context.Context, name string) (ids []string, err error) {
	past, err := s.visiblePast(ctx)
	i := slices.IndexFunc(past, func(call pastCall) bool {
		return call.inEffect() && !call.released && s.isStep(&call.StepReport, name)
	})
	if i < 0 {
		return nil, err
	}
	// Older calls of the step go too: expressions read only the newest, so a second run would release that one again.
	for _, call := range past {
		if call.Name == past[i].Name || strings.HasPrefix(call.Name, past[i].Name+separator) {
			ids = append(ids, call.CallID)
		}
	}
	return ids, err
}

func (s scope) stepOutput(ctx context.Context, ref expr.Reference) (any, error) {
	return s.response(ctx, ref, ref.Member+" of "+ref.Name, func(report *StepReport) bool {
		return report.Interface == ref.Name && report.Method == ref.Member
	})
}

func (s scope) operationOutput(ctx context.Context, ref expr.Reference) (any, error) {
	return s.response(ctx, ref, ref.Name, func(report *StepReport) bool {
		alias, ok := strings.CutSuffix(ref.Name, "."+report.Operation)
		return ok && report.Type == operationStep && s.isStep(report, alias)
	})
}

// response reads the last matching call that stands: of this order, or else of the stack's earlier ones.
func (s scope) response(
	ctx context.Context, ref expr.Reference, what string, matches func(*StepReport) bool,
) (any, error) {
	// callsInEffect has read the history, if there is anything to take back.
	for _, call := range s.past {
		if slices.Contains(s.undoing, call.CallID) && call.inEffect() && matches(&call.StepReport) {
			return call.follow(ctx, ref.Path)
		}
	}
	for _, record := range slices.Backward(s.records[:s.before]) {
		if record.inEffect() && strings.HasPrefix(record.Name, s.call.prefix()) && matches(&record.StepReport) {
			return expr.Follow(record.Response, ref.Path)
		}
	}
	if err := s.warnIfLeftOut(ctx, matches); err != nil {
		return nil, err
	}
	past, err := s.visiblePast(ctx)
	if err != nil {
		return nil, err
	}
	past = slices.DeleteFunc(past, func(call pastCall) bool { return !matches(&call.StepReport) })
	// A destroy may still name what it has released, as in a ticket. Nothing else may build on it.
	i := slices.IndexFunc(past, func(call pastCall) bool {
		return call.inEffect() && (s.Sequence.name == DeleteStack || !call.released && !call.undoMayHaveWorked())
	})
	switch {
	case i >= 0:
	case s.lenient && len(past) == 0:
		s.Log("Warning: no step has called " + what + ", so its response is null here.")
		return nil, nil
	case s.lenient:
		i = 0
	case len(past) == 0:
		return nil, noResponse("no earlier step has finished a call of " + what)
	default:
		return nil, noResponse("the call of " + what + " was undone")
	}
	return past[i].follow(ctx, ref.Path)
}

func (call pastCall) follow(ctx context.Context, path []string) (any, error) {
	response, err := call.Response(ctx)
	if err != nil {
		return nil, err
	}
	return expr.Follow(response, path)
}
