package policy

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/costs"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Quota bounds what the stacks of a group, or of a user, hold.
type Quota struct {
	defs.Header
	Group     string  `json:"group,omitempty"`
	User      string  `json:"user,omitempty"`
	MaxStacks *int    `json:"max_stacks,omitempty"`
	Limits    []Limit `json:"limits,omitempty"`

	MaxMonthlyCost *int `json:"max_monthly_cost,omitempty" doc:"In the currency of the price lists. What is stopped counts as if it ran."`
	AllowUnpriced  bool `json:"allow_unpriced,omitempty" doc:"Lets a plan make what has no price, which max_monthly_cost otherwise refuses."`
}

func (q *Quota) needsPlans() bool { return len(q.Limits) > 0 || q.MaxMonthlyCost != nil }

// Limit bounds the number of live CIs of a class, or the sum of one of their attributes.
type Limit struct {
	Class string `json:"class" doc:"Includes the classes below it."`
	Sum   string `json:"sum,omitempty" doc:"A number, such as cpus. Left out, the CIs are counted."`
	Max   int    `json:"max"`
}

func (l Limit) String() string {
	if l.Sum == "" {
		return l.Class
	}
	return l.Sum + " of " + l.Class
}

func prepareQuota(_ *defs.Checker, quota, _ *Quota) {
	for i, limit := range quota.Limits {
		quota.Limits[i].Class = cmdb.FullName(limit.Class)
	}
}

func (s *Service) checkQuota(ctx context.Context, c *defs.Checker, quota *Quota) error {
	switch {
	case (quota.Group == "") == (quota.User == ""):
		c.Add("group", "a quota is for either a group or a user")
	case quota.Group != "":
		s.users.Groups.Use(ctx, c, "group", quota.Group)
	default:
		s.users.Users.Use(ctx, c, "user", quota.User)
	}
	if quota.MaxStacks == nil && !quota.needsPlans() || quota.MaxStacks != nil && *quota.MaxStacks < 0 {
		c.Add("max_stacks", "give max_stacks, of 0 or more, or limits, or max_monthly_cost")
	}
	if quota.MaxMonthlyCost != nil && *quota.MaxMonthlyCost < 0 {
		c.Add("max_monthly_cost", "this must be 0 or more")
	} else if quota.MaxMonthlyCost == nil && quota.AllowUnpriced {
		c.Add("allow_unpriced", "this is for a quota with max_monthly_cost")
	}
	schema, err := s.cmdb.Schema(ctx, c.DB)
	if err != nil {
		return err
	}
	for i, limit := range quota.Limits {
		at := fmt.Sprintf("limits[%d]", i)
		if limit.Max < 0 {
			c.Add(at+".max", "this must be 0 or more")
		}
		if !s.cmdb.UseClass(ctx, c, at+".class", limit.Class) || limit.Sum == "" {
			continue
		}
		column, _ := schema.Column(limit.Class, limit.Sum)
		if column.Type != cmdb.Integer && column.Type != cmdb.Number {
			c.Add(at+".sum", "%s has no number named %q%s",
				limit.Class, limit.Sum, fault.Suggest(limit.Sum, schema.Columns(limit.Class)))
		}
	}
	return nil
}

// Holder is a stack, as quotas see it. An empty Owner or Group matches no quota.
type Holder struct{ StackID, Owner, Group string }

func (s *Service) quotasOf(ctx context.Context, db postgres.DB, holder Holder) ([]*Quota, error) {
	all, err := s.Quotas.List(ctx, db)
	return slices.DeleteFunc(all, func(q *Quota) bool {
		return (q.Group == "" || q.Group != holder.Group) && (q.User == "" || q.User != holder.Owner)
	}), err
}

// lockedQuotasOf gives the holder's quotas, and keeps all others from drawing on any until the transaction ends.
func (s *Service) lockedQuotasOf(ctx context.Context, tx pgx.Tx, holder Holder) ([]*Quota, error) {
	quotas, err := s.quotasOf(ctx, tx, holder)
	if err != nil || len(quotas) == 0 {
		return nil, err
	}
	return quotas, lockQuotas(ctx, tx)
}

// Bounds reports whether any quota is about the holder, and whether one is about its CIs,
// which takes a look at each plan.
func (s *Service) Bounds(ctx context.Context, db postgres.DB, holder Holder) (stacks, cis bool, err error) {
	quotas, err := s.quotasOf(ctx, db, holder)
	return len(quotas) > 0, slices.ContainsFunc(quotas, (*Quota).needsPlans), err
}

func exceeded(quota *Quota, what string, limit int, wanted float64) error {
	return fault.New(fault.Forbidden, "the quota %s allows %d for %s, and this would make it %v",
		quota.Name, limit, what, wanted)
}

// Admit refuses a stack that the transaction has made, or given to this holder, if it doesn't fit.
func (s *Service) Admit(ctx context.Context, tx pgx.Tx, holder Holder) error {
	quotas, err := s.lockedQuotasOf(ctx, tx, holder)
	if err != nil || len(quotas) == 0 {
		return err
	}
	schema, err := s.cmdb.Schema(ctx, tx)
	if err != nil {
		return err
	}
	for _, quota := range quotas {
		if count, err := countStacks(ctx, tx, quota); err != nil {
			return err
		} else if quota.MaxStacks != nil && count > float64(*quota.MaxStacks) {
			return exceeded(quota, "stacks", *quota.MaxStacks, count)
		}
		if err := s.admitToBudget(ctx, tx, quota, holder.StackID); err != nil {
			return err
		}
		for _, limit := range quota.Limits {
			held, err := s.sumAmounts(ctx, tx, schema, quota, limit, holder.StackID)
			if err != nil {
				return err
			}
			if held.Own > 0 && held.total() > float64(limit.Max) {
				return exceeded(quota, limit.String(), limit.Max, held.total())
			}
		}
	}
	return nil
}

// Reserve refuses a plan that would take a quota over a limit, and otherwise holds what the stack will have until
// Release. A reservation is the stack's whole amount, so that it and the CIs that it becomes are never counted both.
func (s *Service) Reserve(
	ctx context.Context, tx pgx.Tx, holder Holder, changes []driver.Change, estimate *costs.Estimate,
) error {
	quotas, err := s.lockedQuotasOf(ctx, tx, holder)
	if err != nil || len(quotas) == 0 {
		return err
	}
	schema, err := s.cmdb.Schema(ctx, tx)
	if err != nil {
		return err
	}
	for _, quota := range quotas {
		if err := s.reserveBudget(ctx, tx, quota, holder.StackID, changes, estimate); err != nil {
			return err
		}
		for _, limit := range quota.Limits {
			growth, err := s.growth(ctx, tx, schema, quota, limit, changes)
			if err != nil {
				return err
			}
			held, err := s.sumAmounts(ctx, tx, schema, quota, limit, holder.StackID)
			if err != nil {
				return err
			}
			if growth > 0 && held.total()+growth > float64(limit.Max) {
				return exceeded(quota, limit.String(), limit.Max, held.total()+growth)
			}
			if err := upsertReservation(ctx, tx, holder.StackID, limit.String(), held.Own+growth); err != nil {
				return err
			}
		}
	}
	return nil
}

// growth says by how much a plan changes a limit's measure, by the resource mappings.
func (s *Service) growth(
	ctx context.Context, db postgres.DB, schema cmdb.Schema, quota *Quota, limit Limit, changes []driver.Change,
) (total float64, err error) {
	forecast, err := s.scripts.Forecaster(ctx, db)
	if err != nil {
		return 0, err
	}
	counts, err := s.countedBy(ctx, db, schema, limit)
	if err != nil {
		return 0, err
	}
	for _, change := range changes {
		if change.Action == driver.Invoke || !counts.has(forecast.Class(change.Type), change.Type) {
			continue
		}
		before, _ := forecast.Amount(change.Type, change.Before, limit.Sum)
		after, known := forecast.Amount(change.Type, change.After, limit.Sum)
		if !known {
			return 0, fault.New(fault.Forbidden, "the quota %s limits %s, which the plan does not tell for %s",
				quota.Name, limit, change.Address)
		}
		total += after - before
	}
	return total, nil
}

// Usage is how much of one limit is taken.
type Usage struct {
	Quota    string  `json:"quota"`
	Group    string  `json:"group,omitempty"`
	User     string  `json:"user,omitempty"`
	Measure  string  `json:"measure"`
	Used     float64 `json:"used" doc:"With what running orders have reserved."`
	Max      int     `json:"max"`
	Currency string  `json:"currency,omitempty" doc:"That of a monthly cost."`
}

// Usage lists the limits of the caller and their groups, or all for one who sees all.
func (s *Service) Usage(ctx context.Context, db postgres.DB, caller auth.Caller) ([]Usage, error) {
	quotas, err := s.Quotas.List(ctx, db)
	if err != nil {
		return nil, err
	}
	schema, err := s.cmdb.Schema(ctx, db)
	if err != nil {
		return nil, err
	}
	all := []Usage{}
	for _, quota := range quotas {
		if !caller.Can(auth.SeeAll) && !caller.Holds(quota.User, quota.Group) {
			continue
		}
		if quota.MaxStacks != nil {
			used, err := countStacks(ctx, db, quota)
			if err != nil {
				return nil, err
			}
			all = append(all, Usage{quota.Name, quota.Group, quota.User, "stacks", used, *quota.MaxStacks, ""})
		}
		if quota.MaxMonthlyCost != nil {
			usage, err := s.budgetUsage(ctx, db, quota)
			if err != nil {
				return nil, err
			}
			all = append(all, usage)
		}
		for _, limit := range quota.Limits {
			held, err := s.sumAmounts(ctx, db, schema, quota, limit, "")
			if err != nil {
				return nil, err
			}
			all = append(all, Usage{quota.Name, quota.Group, quota.User, limit.String(), held.total(), limit.Max, ""})
		}
	}
	return all, nil
}
