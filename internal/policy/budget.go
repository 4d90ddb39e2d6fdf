package policy

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/costs"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/money"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// budgetMeasure names a budget among the reservations and in the usage.
const budgetMeasure = "monthly cost"

// spending is what one stack costs, and what a quota's others cost or have reserved. What is stopped counts as if it
// ran, since starting it needs no plan.
type spending struct {
	own, others money.Amount
	currency    string
}

func (s *Service) spendingUnder(ctx context.Context, db postgres.DB, quota *Quota, stackID string) (spending, error) {
	// The reservations are read first: an order gives one back only after its CIs have been stored.
	reserved, err := selectBudgetReservations(ctx, db, quota)
	if err != nil {
		return spending{}, err
	}
	sums, currency, err := s.costs.OfStacks(ctx, db, defs.Keys(reserved))
	spent := spending{own: sums[stackID].Running(), currency: currency}
	for id, amount := range reserved {
		if held := sums[id].Running(); held.Exceeds(amount) {
			amount = held
		}
		if id != stackID {
			spent.others = spent.others.Plus(amount)
		}
	}
	return spent, err
}

// checkBudget refuses a stack that would cost so much, if the quota's others leave less.
func (q *Quota) checkBudget(spent spending, own money.Amount) error {
	if total := spent.others.Plus(own); total.Exceeds(money.Whole(int64(*q.MaxMonthlyCost))) {
		return fault.New(fault.Forbidden, "the quota %s allows %d %s a month, and this would make it %s",
			q.Name, *q.MaxMonthlyCost, spent.currency, total.RoundUp(2).StringFixed(2))
	}
	return nil
}

func (s *Service) admitToBudget(ctx context.Context, tx pgx.Tx, quota *Quota, stackID string) error {
	if quota.MaxMonthlyCost == nil {
		return nil
	}
	spent, err := s.spendingUnder(ctx, tx, quota, stackID)
	if err != nil || spent.own.IsZero() {
		return err
	}
	return quota.checkBudget(spent, spent.own)
}

// reserveBudget takes a nil estimate where there is no price list.
func (s *Service) reserveBudget(
	ctx context.Context, tx pgx.Tx, quota *Quota, stackID string, changes []driver.Change, estimate *costs.Estimate,
) error {
	creates := func(change driver.Change) bool { return change.Action == driver.Create }
	switch {
	case quota.MaxMonthlyCost == nil:
		return nil
	case estimate == nil && (quota.AllowUnpriced || !slices.ContainsFunc(changes, creates)):
		return nil
	case estimate == nil:
		return fault.New(fault.Forbidden,
			"the quota %s limits the monthly cost, and there is no price list", quota.Name)
	case len(estimate.Untold) > 0 && !quota.AllowUnpriced:
		return fault.New(fault.Forbidden,
			"the quota %s limits the monthly cost, which is not known for %s: an admin can add a price, "+
				"or set the quota's allow_unpriced", quota.Name, fault.Some(estimate.Untold, 5))
	case !estimate.RunningAfter.Exceeds(estimate.RunningBefore):
		return nil
	}
	spent, err := s.spendingUnder(ctx, tx, quota, stackID)
	if err != nil {
		return err
	}
	if err := quota.checkBudget(spent, estimate.RunningAfter); err != nil {
		return err
	}
	return upsertReservation(ctx, tx, stackID, budgetMeasure, estimate.RunningAfter)
}

func (s *Service) budgetUsage(ctx context.Context, db postgres.DB, quota *Quota) (Usage, error) {
	spent, err := s.spendingUnder(ctx, db, quota, "")
	return Usage{
		Quota: quota.Name, Group: quota.Group, User: quota.User, Measure: budgetMeasure,
		Used: spent.others.InexactFloat64(), Max: *quota.MaxMonthlyCost, Currency: spent.currency,
	}, err
}
