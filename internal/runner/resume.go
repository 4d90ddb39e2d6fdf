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
	if !a.order.HadEffect {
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
	a.runs.byStep = map[string]driver.Run{}
	for _, row := range runs {
		hasEnded := func(step blocks.StepRecord) bool { return step.Name == row.Step && step.Called }
		if a.home = row.Home; row.Home == driver.OnWorker || slices.ContainsFunc(steps, hasEnded) {
			continue
		}
		if a.runs.byStep[row.Step], err = a.runOf(row); err != nil {
			return err
		}
	}
	return nil
}

func placeLabel(orderID, step string) string { return "place " + orderID + " " + step }

// rowOf gives what is stored of a run that is about to start.
func (a *attempt) rowOf(step string, record driver.Record, place driver.Place) (row runRow, err error) {
	row = runRow{Step: step, Handle: record.Handle, Home: record.Home, Open: record.Home != driver.InService}
	if record.Home == driver.OnNode {
		row.SealedPlace, err = a.Key.SealJSON(placeLabel(a.order.ID, step), place)
	} else {
		row.Worker = a.worker
	}
	return row, err
}

func (a *attempt) runOf(row runRow) (driver.Run, error) {
	run := driver.Run{Handle: row.Handle, Position: row.Position, GivenUp: row.Home == driver.OnNode && !row.Open}
	err := a.Key.OpenJSON(placeLabel(a.order.ID, row.Step), row.SealedPlace, &run.Place)
	return run, err
}

// canGoOn reports whether an order whose worker died has done nothing since the step of its run. Any later step, and
// any undo, may have had an effect that nobody saw.
func canGoOn(steps []blocks.StepRecord, runStep string) bool {
	at := slices.IndexFunc(steps, func(step blocks.StepRecord) bool { return step.Name == runStep })
	return at >= 0 && steps[at].Status != blocks.Failed &&
		!slices.ContainsFunc(steps, func(step blocks.StepRecord) bool { return step.Undo != nil }) &&
		!slices.ContainsFunc(steps[at+1:], func(step blocks.StepRecord) bool { return step.Status != blocks.Pending })
}
