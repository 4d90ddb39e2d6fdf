package plans

import (
	"context"
	"fmt"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"
)

// OrderStage stands for a step, for the findings that are about the order and not about one of its plans.
const OrderStage = ""

func findingsLabel(orderID, step string) string { return "findings of " + label(orderID, step) }

// SaveFindings stores what was found in a step's plan, in place of what was found in its earlier one.
func (s Store) SaveFindings(ctx context.Context, db postgres.DB, orderID, step string, report policy.Report) error {
	if len(report.Findings) == 0 {
		return fault.Wrap(deleteFindings(ctx, db, orderID, step), "removing the earlier findings")
	}
	sealed, err := s.Key.SealJSON(findingsLabel(orderID, step), report)
	if err != nil {
		return err
	}
	return fault.Wrap(upsertFindings(ctx, db, orderID, findingsRow{step, sealed}), "storing the findings")
}

// Findings gives those of an order and of all its plans.
func (s Store) Findings(ctx context.Context, db postgres.DB, orderID string) (all policy.Report, err error) {
	rows, err := selectFindings(ctx, db, orderID)
	if err != nil {
		return all, fmt.Errorf("reading the order's findings: %w", err)
	}
	for _, stored := range rows {
		var report policy.Report
		if err := s.Key.OpenJSON(findingsLabel(orderID, stored.Step), stored.SealedReport, &report); err != nil {
			return all, err
		}
		all.Add(report)
	}
	return all, nil
}
