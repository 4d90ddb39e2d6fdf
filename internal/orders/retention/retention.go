// Package retention removes the old logs and plans that nothing needs, and says what the drivers' caches must keep.
package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/orders/plans"
)

// Service knows what is still needed.
type Service struct {
	Pool   *pgxpool.Pool
	Orders *orders.Service
	Plans  plans.Store
}

// PruneLogs removes the logs of orders that ended longer ago than age, and gives their number. In a log's place it
// leaves a last chunk that says so, which a reader gets from whatever offset it resumes.
func (s *Service) PruneLogs(ctx context.Context, age time.Duration) (int, error) {
	return s.prune(ctx, age, oldLogs)
}

// PrunePlans removes the plans of orders that ended longer ago than age, and gives the number of those orders.
// Findings and impacts go with them, and so do those of orders that made no plan.
func (s *Service) PrunePlans(ctx context.Context, age time.Duration) (int, error) {
	count, err := s.prune(ctx, age, oldPlans)
	if err == nil {
		_, err = s.prune(ctx, age, oldFindings)
	}
	if err == nil {
		_, err = s.prune(ctx, age, oldImpacts)
	}
	return count, err
}

// PruneCode removes the unpublished code whose plans ended longer ago than age, and gives the number of its templates.
func (s *Service) PruneCode(ctx context.Context, age time.Duration) (int, error) {
	return s.Orders.Templates.PruneUnpublished(ctx, age)
}

// prune holds the rows that it works on, and so takes only a few orders at a time.
func (s *Service) prune(ctx context.Context, age time.Duration, what removal) (count int, err error) {
	ids, err := what.selectDue(ctx, s.Pool, age)
	if err != nil {
		return 0, fmt.Errorf("looking for old orders: %w", err)
	}
	for some := range slices.Chunk(ids, 25) {
		removed, err := what.remove(ctx, s.Pool, age, some)
		if err != nil {
			return count, err
		}
		count += removed
	}
	return count, nil
}

// InUse says what the caches must keep: for each revision of a live stack, since it may go back to any, for the plans
// that may yet be applied, and for the orders that wait, run or are the ones to retry.
func (s *Service) InUse(ctx context.Context) (inUse driver.InUse, err error) {
	// Orders come first: one that ends meanwhile is then found as a revision.
	ordered, err := s.ofOpenOrders(ctx)
	if err != nil {
		return inUse, fmt.Errorf("reading the open orders: %w", err)
	}
	planned, err := s.ofPlans(ctx)
	if err != nil {
		return inUse, fmt.Errorf("reading the saved plans: %w", err)
	}
	deployed, err := selectRevisions(ctx, s.Pool)
	if err != nil {
		return inUse, fmt.Errorf("reading the revisions: %w", err)
	}
	inUse.Deployments = slices.Concat(ordered, planned, deployed)
	inUse.LongestRun, err = selectLongestRun(ctx, s.Pool)
	return inUse, err
}

func (s *Service) ofOpenOrders(ctx context.Context) (all []driver.Deployment, err error) {
	ids, err := selectOpenOrders(ctx, s.Pool)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		task, inputs, err := s.Orders.Stored(ctx, s.Pool, id)
		if err != nil {
			return nil, err
		}
		all = append(all, driver.Deployment{TemplateVersion: task.TemplateVersion})
		if inputs != nil {
			all = append(all, driver.Deployment{TemplateVersion: inputs.TemplateVersion})
		}
	}
	return all, nil
}

func (s *Service) ofPlans(ctx context.Context) (all []driver.Deployment, err error) {
	ids, err := plans.Applicable(ctx, s.Pool)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		saved, err := s.Plans.List(ctx, s.Pool, id)
		if err != nil {
			return nil, err
		}
		for _, plan := range saved {
			all = append(all, plan.Deployment)
		}
	}
	return all, nil
}
