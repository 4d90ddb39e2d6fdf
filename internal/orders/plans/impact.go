package plans

import (
	"context"
	"fmt"

	"cmpd/internal/impact"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

func impactLabel(orderID, step string) string { return "impact of " + label(orderID, step) }

// SaveImpact stores that of a step's plan, in place of that of its earlier one.
func (s Store) SaveImpact(ctx context.Context, db postgres.DB, orderID, step string, found impact.Impact) error {
	sealed, err := s.Key.SealJSON(impactLabel(orderID, step), found)
	if err != nil {
		return err
	}
	return fault.Wrap(upsertImpact(ctx, db, orderID, impactRow{step, sealed}), "storing the impact")
}

// Impact gives that of all an order's plans; nil if none is stored.
func (s Store) Impact(ctx context.Context, db postgres.DB, orderID string) (*impact.Impact, error) {
	return s.impactOf(ctx, db, orderID, func(string) bool { return true })
}

// ImpactOfStep gives that of one step's plan; nil if none is stored.
func (s Store) ImpactOfStep(ctx context.Context, db postgres.DB, orderID, step string) (*impact.Impact, error) {
	return s.impactOf(ctx, db, orderID, func(other string) bool { return other == step })
}

func (s Store) impactOf(
	ctx context.Context, db postgres.DB, orderID string, isWanted func(step string) bool,
) (all *impact.Impact, err error) {
	rows, err := selectImpacts(ctx, db, orderID)
	if err != nil {
		return nil, fmt.Errorf("reading the order's impact: %w", err)
	}
	for _, stored := range rows {
		if !isWanted(stored.Step) {
			continue
		}
		var one impact.Impact
		if err := s.Key.OpenJSON(impactLabel(orderID, stored.Step), stored.SealedImpact, &one); err != nil {
			return nil, err
		}
		if all == nil {
			all = &one
		} else {
			all.Add(one)
		}
	}
	return all, nil
}
