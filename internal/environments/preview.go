package environments

import (
	"context"
	"fmt"
	"strings"
)

// awaitedInPreview says why a preview can't plan a part. It is empty if it can, and in a change that is no preview.
func (w *work) awaitedInPreview(step *step, part Part) string {
	if !w.change.Preview {
		return ""
	}
	for _, name := range step.Needs {
		if w.built[name] == nil {
			return fmt.Sprintf("it can't be planned until %s exists", name)
		}
	}
	for _, r := range referencesIn("", part.Parameters) {
		source, path, isPart := w.design.Blueprint.sourceOf(r)
		if _, isThere := w.built[source].output(path); isPart && !isThere && w.step(source).Status != StepUnchanged {
			return fmt.Sprintf("it can't be planned until %s has the output %s", source, path)
		}
	}
	return ""
}

const mayChangeMore = "more may change"

// caveat says, in a preview, that a part was judged by outputs which the change may alter.
func (w *work) caveat(ctx context.Context, part Part) (string, error) {
	if !w.change.Preview {
		return "", nil
	}
	var changing []string
	for _, name := range w.design.Blueprint.sources(part.Parameters) {
		source := w.step(name)
		mayChange := strings.HasPrefix(source.Note, mayChangeMore) || source.Status == StepDeferred
		if source.OrderID != "" && !mayChange {
			plans, err := w.Orders.Plans.List(ctx, w.tx, source.OrderID)
			if err != nil {
				return "", err
			}
			for _, plan := range plans {
				mayChange = mayChange || len(plan.Shown.Outputs) > 0
			}
		}
		if mayChange {
			changing = append(changing, name)
		}
	}
	if changing == nil {
		return "", nil
	}
	return fmt.Sprintf("%s once %s has new outputs", mayChangeMore, strings.Join(changing, " or ")), nil
}
