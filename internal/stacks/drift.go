package stacks

import (
	"context"
	"errors"
	"fmt"

	"cmpd/internal/blocks"
	"cmpd/internal/cmdb"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/notify"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

var errGaveWay = errors.New("it gave way to another order, and will be run again")

// recordDrift marks the stack and its CIs by what a drift check found. After an apply, that is nothing.
func (l *ledger) recordDrift(ctx context.Context) error {
	var addresses []string
	for _, change := range l.drift {
		addresses = append(addresses, postgres.Text(change.Address))
		l.log.add(fmt.Sprintf("Drift: %s was %sd outside cmpd.", change.Address, change.Action))
	}
	checked := l.order.Operation == blocks.CheckDrift
	if checked && addresses == nil {
		l.log.add("No drift was found.")
	}
	return l.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if addresses != nil {
			if err := l.tellDrift(ctx, tx); err != nil {
				return err
			}
		}
		result, err := tx.Exec(ctx, `
			UPDATE stacks SET drifted = $2, drift_order = CASE WHEN $3 THEN $4 END, drift_checked_at = CASE WHEN $3 THEN now() ELSE drift_checked_at END
			WHERE id = $1 AND ($3 OR drifted)`, l.order.StackID, addresses != nil, checked, l.order.ID)
		if err != nil || result.RowsAffected() == 0 {
			return err
		}
		return cmdb.MarkDrift(ctx, tx, l.order.StackID, addresses)
	})
}

// tellDrift publishes drift that the stack did not have before.
func (l *ledger) tellDrift(ctx context.Context, tx pgx.Tx) error {
	stack, err := findStack(ctx, tx, l.order.StackID)
	if err != nil || stack.Drifted {
		return err
	}
	return l.tell(ctx, tx, stack, l.order, notify.Event{
		Type: notify.StackDrifted, Summary: "The stack " + stack.Name + " was changed outside cmpd", Detail: describe(l.drift, tfplan.Update, tfplan.Delete),
	})
}

// OrderDriftChecks orders the checks that are due, while no other order waits, on up to a quarter of the workers.
// Each stack has its own moment in its item's interval, from a hash of its id.
func (s *Service) OrderDriftChecks(ctx context.Context) error {
	items, err := s.Catalog.Items.List(ctx, s.Pool)
	var names []string
	var seconds []float64
	for _, item := range items {
		if item.DriftInterval != "" {
			names, seconds = append(names, item.Name), append(seconds, item.DriftInterval.Value().Seconds())
		}
	}
	if names == nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd drift'))`); err != nil {
			return err
		}
		due, err := postgres.Column[string](ctx, tx, `
			UPDATE stacks SET drift_ordered_at = now() WHERE id IN (
				SELECT id FROM stacks s JOIN unnest($1::text[], $2::float8[]) AS i(item, every) USING (item)
				WHERE status = 'active'
				  AND floor((date_part('epoch', now()) + hashtext(id) / 7.0) / every) > floor((date_part('epoch', drift_ordered_at) + hashtext(id) / 7.0) / every)
				  AND NOT EXISTS (SELECT FROM orders WHERE stack_id = s.id AND status IN `+unfinished+`)
				  AND NOT EXISTS (SELECT FROM next_orders o JOIN stacks ON stacks.id = stack_id WHERE `+couldStart+`)
				ORDER BY drift_ordered_at FOR NO KEY UPDATE OF s SKIP LOCKED
				LIMIT greatest(0, (SELECT ceil(coalesce(sum(slots), 0) / 4.0) FROM workers WHERE alive_until > now())
					- (SELECT count(*) FROM orders o WHERE scheduled AND status IN `+unfinished+` AND `+served+`))
			) RETURNING id`, names, seconds)
		for _, id := range due {
			var stack *Stack
			if err == nil {
				stack, err = findStack(ctx, tx, id)
			}
			if err == nil {
				check := draft{stack: stack, task: task{OperateRequest: OperateRequest{Operation: blocks.CheckDrift}}, scheduled: true}
				err = s.insertOrder(ctx, tx, postgres.NewID(), Submission{Caller: auth.Server}, nil, check)
			}
		}
		return err
	})
}

// holdsUpOthers reports whether a scheduled check has the stack, or a worker, that another order waits for.
func (s *Service) holdsUpOthers(ctx context.Context, check *Order) (holds bool, err error) {
	err = s.Pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM next_orders o JOIN stacks ON stacks.id = stack_id
			WHERE stack_id = $1 AND NOT o.scheduled OR `+couldStart+` AND o.created_at < now() - interval '250ms')`, check.StackID).Scan(&holds)
	return holds, err
}
