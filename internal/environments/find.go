package environments

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// find takes an id or a name. Of those that the caller may see, a name finds the one that has not ended, or else the
// newest that has.
func find(ctx context.Context, db postgres.DB, caller auth.Caller, idOrName string) (*Environment, error) {
	found, err := selectByIDOrName(ctx, db, caller, idOrName)
	if err != nil {
		return nil, fmt.Errorf("reading the environment: %w", err)
	} else if len(found) == 0 {
		return nil, fault.New(fault.NotFound, "there is no environment %q", idOrName)
	}
	return &found[0], nil
}

// hold reads an environment under its row lock, which is taken before that of any of its stacks.
func hold(ctx context.Context, tx pgx.Tx, id string) (*Environment, error) {
	if err := lockRow(ctx, tx, id); err != nil {
		return nil, fmt.Errorf("locking the environment's row: %w", err)
	}
	return find(ctx, tx, auth.Server, id)
}

// holdToOperate finds an environment that the caller may operate, and holds its row.
func holdToOperate(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrName string) (*Environment, error) {
	environment, err := find(ctx, tx, caller, idOrName)
	if err != nil {
		return nil, err
	}
	if environment, err = hold(ctx, tx, environment.ID); err != nil {
		return nil, err
	} else if !environment.CanBeOperatedBy(caller) {
		return nil, fault.New(fault.Forbidden, "you may only look at the environment %s: it is operated by its owner "+
			"and its group, with the role requester, and by operators", environment.Name)
	}
	return environment, nil
}

// holdLive is holdToOperate for one that has not ended.
func holdLive(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrName string) (*Environment, error) {
	environment, err := holdToOperate(ctx, tx, caller, idOrName)
	if err == nil && environment.EndedAt != nil {
		return nil, fault.New(fault.Conflict, "the environment %s has ended, or was only previewed", environment.Name)
	}
	return environment, err
}

func newestChange(ctx context.Context, db postgres.DB, environmentID string) (*Change, []*step, error) {
	change, err := selectNewestChange(ctx, db, environmentID)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the environment's change: %w", err)
	}
	steps, err := selectSteps(ctx, db, change.ID)
	return change, steps, fault.Wrap(err, "reading the change's steps")
}

// Environment reads a whole one. It first waits, for so long at most, until that is no longer processing, or all that
// is left awaits approval.
func (s *Service) Environment(
	ctx context.Context, caller auth.Caller, idOrName string, wait time.Duration,
) (*Environment, error) {
	environment, err := find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	}
	changed, stop := s.Hub.Watch(environment.ID)
	defer stop()
	orderWaits, stopOrders := s.Hub.Watch(orders.StatusTopic)
	defer stopOrders()
	for timeUp := time.After(wait); ; {
		environment, err = s.read(ctx, environment.ID)
		if err != nil || wait == 0 || environment.Status != stacks.Processing || environment.AwaitsApproval {
			return environment, err
		}
		select {
		case <-changed:
		case <-orderWaits:
		case <-timeUp:
			wait = 0
		case <-s.Hub.Closed():
			return environment, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// read gives an environment as it was at one moment.
func (s *Service) read(ctx context.Context, id string) (environment *Environment, err error) {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	err = pgx.BeginTxFunc(ctx, s.Pool, options, func(tx pgx.Tx) error {
		if environment, err = find(ctx, tx, auth.Server, id); err != nil {
			return err
		}
		change, steps, err := newestChange(ctx, tx, id)
		if err != nil {
			return err
		}
		d, err := s.currentDesign(ctx, tx, id)
		if err != nil {
			return err
		}
		built, err := builtParts(ctx, tx, id)
		environment.Change, environment.Parts = change, []PartStatus{}
		environment.Parameters, environment.Outputs = d.shownValues(), d.outputs(built)
		for _, step := range steps {
			environment.Parts = append(environment.Parts, PartStatus{
				Name: step.Part, Item: step.Item, Stack: environment.stackName(step.Part), StackID: step.StackID,
				Status: cmp.Or(string(step.StackStatus), pending), Needs: step.Needs, Action: step.Action,
				Step: step.Status, Note: step.Note,
				Order: step.OrderID, OrderNumber: step.OrderNumber, OrderStatus: step.OrderStatus,
			})
		}
		environment.AwaitsApproval = environment.awaitsApproval()
		return err
	})
	return environment, err
}

// Query narrows a list of environments. Empty fields don't.
type Query struct {
	Blueprint string        `query:"blueprint"`
	Status    stacks.Status `query:"status" enum:"processing,active,error,terminated"`
	Owner     string        `query:"owner"`
	Group     string        `query:"group"`
	Live      bool          `query:"live" doc:"Only those that have not ended."`
	Label     []string      `query:"label,explode" doc:"KEY=VALUE; repeatable, and all must hold."`
}

// Environments lists those that the caller may see, newest first.
func (s *Service) Environments(
	ctx context.Context, caller auth.Caller, query Query, page postgres.Page,
) (postgres.List[Environment], error) {
	found, err := selectPage(ctx, s.Pool, caller, query, page)
	return postgres.Cut(page, found, func(e Environment) string { return e.ID }), err
}

// UpdateForm gives the form of an environment's update, with the values that it was given.
func (s *Service) UpdateForm(ctx context.Context, caller auth.Caller, idOrName string) (*catalog.Schema, error) {
	environment, err := find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	}
	d, err := s.currentDesign(ctx, s.Pool, environment.ID)
	if err != nil {
		return nil, err
	}
	today, err := s.blueprintToday(ctx, s.Pool, d)
	if err != nil {
		return nil, err
	}
	d.revise(new(fault.Problems), today, OperateRequest{})
	form, shown := today.form(), d.shownValues()
	form.BasedOn = d.changeID
	for _, property := range form.Properties {
		if d.Given[property.Name] != nil {
			property.Schema.Value = new(shown[property.Name])
		}
	}
	return form, nil
}

// blueprintToday gives a design's blueprint as it is today or, if that is gone, as it was last seen.
func (s *Service) blueprintToday(ctx context.Context, db postgres.DB, d design) (*Blueprint, error) {
	today, err := s.Blueprints.Get(ctx, db, d.Blueprint.Name)
	if fault.CodeOf(err) == fault.NotFound {
		return d.Blueprint, nil
	}
	return today, err
}
