package orders

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// ErrGaveWay is the cause of a scheduled drift check that was stopped for another order.
var ErrGaveWay = errors.New("it gave way to another order, and will be run again")

// OrderDriftChecks orders the checks that are due, while no other order waits, on up to a quarter of the workers.
// Each stack has its own moment in its item's interval, from a hash of its id.
func (s *Service) OrderDriftChecks(ctx context.Context) error {
	items, err := s.Catalog.Items.List(ctx, s.Pool)
	if err != nil {
		return err
	}
	var names []string
	var seconds []float64
	for _, item := range items {
		if item.DriftInterval != "" {
			names, seconds = append(names, item.Name), append(seconds, item.DriftInterval.Value().Seconds())
		}
	}
	if names == nil {
		return nil
	}
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		due, err := claimDriftChecks(ctx, tx, names, seconds)
		if err != nil {
			return fmt.Errorf("looking for stacks that are due: %w", err)
		}
		for _, id := range due {
			stack, err := stacks.Get(ctx, tx, id)
			if err != nil {
				return err
			}
			check := draft{stack: stack, task: taskOf(blocks.CheckDrift), scheduled: true}
			if err := s.insert(ctx, tx, postgres.NewID(), Submission{Caller: auth.Server}, nil, check); err != nil {
				return err
			}
		}
		return nil
	})
}
