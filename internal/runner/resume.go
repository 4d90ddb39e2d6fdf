package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
)

// openRuns are those that an earlier start of an order has left going. The zero value has none.
type openRuns struct {
	mu     sync.Mutex
	byStep map[string]driver.Run
	// onTakeUp, if set, is called when a step has taken its run up.
	onTakeUp func()
}

// awaitTakeUp reports whether there is one that no step has taken up yet.
func (o *openRuns) awaitTakeUp() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.byStep) > 0
}

func (o *openRuns) takeUp(step string) *driver.Run {
	o.mu.Lock()
	defer o.mu.Unlock()
	run, ok := o.byStep[step]
	if !ok {
		return nil
	}
	delete(o.byStep, step)
	if o.onTakeUp != nil {
		o.onTakeUp()
	}
	return &run
}

// findOpenRuns looks for the runs whose step has not seen them end.
func (a *attempt) findOpenRuns(ctx context.Context) error {
	if !a.order.HadEffect || !a.Drivers.Resumes(a.order.Engine) {
		return nil
	}
	runs, err := selectRuns(ctx, a.Pool, a.order.ID)
	if err != nil {
		return fmt.Errorf("reading the order's runs: %w", err)
	}
	steps, err := a.loadSteps(ctx, a.order.ID)
	if err != nil {
		return err
	}
	a.runs.byStep, a.outlivesWorker = map[string]driver.Run{}, len(runs) > 0
	for _, run := range runs {
		hasEnded := func(step blocks.StepRecord) bool { return step.Name == run.Step && step.Called }
		if !slices.ContainsFunc(steps, hasEnded) {
			a.runs.byStep[run.Step] = run.Run
		}
	}
	return nil
}

// canGoOn reports whether an order whose worker died has done nothing since the step of its run. Any later step, and
// any undo, may have had an effect that nobody saw.
func canGoOn(steps []blocks.StepRecord, runStep string) bool {
	at := slices.IndexFunc(steps, func(step blocks.StepRecord) bool { return step.Name == runStep })
	return at >= 0 && steps[at].Status != blocks.Failed &&
		!slices.ContainsFunc(steps, func(step blocks.StepRecord) bool { return step.Undo != nil }) &&
		!slices.ContainsFunc(steps[at+1:], func(step blocks.StepRecord) bool { return step.Status != blocks.Pending })
}
