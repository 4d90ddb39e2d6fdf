package runner

import (
	"context"
	"fmt"

	"cmpd/internal/blocks"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// recorder stores the steps of an attempt's order.
type recorder struct{ *attempt }

func responseLabel(stackID string) string { return "response " + stackID }

func (r recorder) SaveStep(ctx context.Context, position int, record blocks.StepRecord) (err error) {
	step := stepRow{OrderID: r.order.ID, Position: position, Shown: []byte(jsonval.Text(record.StepReport))}
	if record.Response != nil {
		if step.SealedResponse, err = r.Key.SealJSON(responseLabel(r.order.StackID), record.Response); err != nil {
			return err
		}
	}
	return postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		if err := r.fenceIfResumable(ctx); err != nil {
			return err
		}
		if err := upsertStep(ctx, r.Pool, step); err != nil {
			return fmt.Errorf("storing the step: %w", err)
		}
		return nil
	})
}

// loadSteps reads the steps of an order of this stack.
func (a *attempt) loadSteps(ctx context.Context, orderID string) ([]blocks.StepRecord, error) {
	rows, err := selectSteps(ctx, a.Pool, orderID)
	if err != nil {
		return nil, fmt.Errorf("reading the order's steps: %w", err)
	}
	records := make([]blocks.StepRecord, len(rows))
	for i, row := range rows {
		if err := jsonval.Unmarshal(row.Shown, &records[i].StepReport); err != nil {
			return nil, fmt.Errorf("reading the order's steps: %w", err)
		}
		if err := a.Key.OpenJSON(responseLabel(a.order.StackID), row.SealedResponse, &records[i].Response); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (r recorder) PastSteps(ctx context.Context) ([]blocks.PastStep, error) {
	rows, err := selectPastSteps(ctx, r.Pool, r.order)
	if err != nil {
		return nil, fmt.Errorf("reading the steps of earlier orders: %w", err)
	}
	steps := make([]blocks.PastStep, len(rows))
	for i, row := range rows {
		if err := jsonval.Unmarshal(row.Shown, &steps[i].StepReport); err != nil {
			return nil, fmt.Errorf("reading the steps of earlier orders: %w", err)
		}
		steps[i].Response = func(ctx context.Context) (any, error) { return r.pastResponse(ctx, row) }
	}
	return steps, nil
}

func (r recorder) pastResponse(ctx context.Context, step stepRow) (any, error) {
	sealed, err := selectResponse(ctx, r.Pool, step.OrderID, step.Position)
	if err != nil {
		return nil, fmt.Errorf("reading an earlier step's response: %w", err)
	}
	var response any
	err = r.Key.OpenJSON(responseLabel(r.order.StackID), sealed, &response)
	return response, err
}

func (r recorder) MarkEffect(ctx context.Context) error {
	return r.underFence(ctx, markEffect(r.order.ID))
}

func (r recorder) ClearEffect(ctx context.Context) error {
	return r.underFence(ctx, clearEffect(r.order.ID))
}
