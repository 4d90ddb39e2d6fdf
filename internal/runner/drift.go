package runner

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/notify"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// recordDrift marks the stack and its CIs by what a drift check has found.
func (a *attempt) recordDrift(ctx context.Context) error {
	var addresses []string
	for _, change := range a.gate.drift {
		addresses = append(addresses, postgres.Text(change.Address))
		a.log.Add(fmt.Sprintf("Drift: %s was %sd outside cmpd.", change.Address, change.Action))
	}
	drifted := len(addresses) > 0
	if !drifted {
		a.log.Add("No drift was found.")
	}
	return a.underFence(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if drifted {
			if err := a.announceDrift(ctx, tx); err != nil {
				return err
			}
		}
		if err := stacks.SetDrift(ctx, tx, a.order.StackID, a.order.ID, drifted); err != nil {
			return fmt.Errorf("storing the drift: %w", err)
		}
		return cmdb.MarkDrift(ctx, tx, a.order.StackID, addresses)
	})
}

// announceDrift publishes drift that the stack did not have before.
func (a *attempt) announceDrift(ctx context.Context, tx pgx.Tx) error {
	stack, err := stacks.Get(ctx, tx, a.order.StackID)
	if err != nil || stack.Drifted {
		return err
	}
	return a.Notify(ctx, tx, a.order.Event(stack, notify.Event{
		Type: notify.StackDrifted, Summary: "The stack " + stack.Name + " was changed outside cmpd",
		Detail: describe(a.gate.drift, driver.Update, driver.Delete),
	}))
}

// clearDrift follows an apply of the whole template.
func (a *attempt) clearDrift(ctx context.Context, tx pgx.Tx) error {
	hadDrift, err := stacks.ClearDrift(ctx, tx, a.order.StackID)
	if err != nil {
		return fmt.Errorf("clearing the drift: %w", err)
	} else if !hadDrift {
		return nil
	}
	return cmdb.MarkDrift(ctx, tx, a.order.StackID, nil)
}
