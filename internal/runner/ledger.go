package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

var errFenced = errors.New("the order no longer has the stack lock")

// fence lets a running order write while its worker has the lock. What a dead worker has left is taken for as long as
// no later order can have changed the stack.
func (a *attempt) fence(ctx context.Context, tx postgres.DB) error {
	mayWrite, err := selectHasLock(ctx, tx, a.order, a.worker)
	if err != nil {
		return fmt.Errorf("checking the stack lock: %w", err)
	}
	if a.worker == "" {
		return a.fenceByLaterOrders(ctx, tx)
	} else if !mayWrite {
		return errFenced
	}
	return nil
}

// fenceByLaterOrders needs the stack's row to be held.
func (a *attempt) fenceByLaterOrders(ctx context.Context, tx postgres.DB) error {
	if isLast, err := selectIsLastChange(ctx, tx, a.order); err != nil {
		return fmt.Errorf("looking for later orders: %w", err)
	} else if !isLast {
		return errFenced
	}
	return nil
}

// fenceForState also lets through a worker that has lost its lock, since the stack waits for that very state.
func (a *attempt) fenceForState(ctx context.Context, tx postgres.DB) error {
	objection := a.fence(ctx, tx)
	if errors.Is(objection, errFenced) && !a.outlivesWorker() {
		return a.fenceByLaterOrders(ctx, tx)
	}
	return objection
}

// fenceIfResumable keeps a worker that has lost its lock from writing beside the one that has resumed the order.
func (a *attempt) fenceIfResumable(ctx context.Context) error {
	if !a.outlivesWorker() || a.worker == "" {
		return nil
	}
	return a.fence(ctx, a.Pool)
}

// underFence runs work that is safe to repeat in one transaction. It waits for a database that is away.
func (a *attempt) underFence(ctx context.Context, work func(ctx context.Context, tx pgx.Tx) error) error {
	return postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, a.Pool, func(tx pgx.Tx) error {
			if err := a.fence(ctx, tx); err != nil {
				return err
			}
			return work(ctx, tx)
		})
	})
}

// ledger is the attempt as its deploy step sees it.
type ledger struct{ *attempt }

func (l ledger) Subject() capi.Subject {
	order := l.order
	return capi.Subject{StackID: order.StackID, StackName: order.Stack, Engine: order.Engine, OrderID: order.ID}
}

func (l ledger) Fence(ctx context.Context, tx postgres.DB) error { return l.fence(ctx, tx) }

func (l ledger) State(ctx context.Context) ([]byte, error) {
	data, err := l.States.Load(ctx, l.Pool, l.order.Point())
	if err != nil || !l.order.Speculative {
		return data, err
	}
	// A real order may have brought new secrets into the state since this one began.
	return data, l.States.RecallSecrets(ctx, l.Pool, l.order.StackID, l.redactor)
}

func (l ledger) StateBefore(ctx context.Context) ([]byte, error) {
	return l.States.Load(ctx, l.Pool, l.order.Point().Before())
}

func (l ledger) Files(ctx context.Context) ([]byte, error) {
	return l.States.Files(ctx, l.Pool, l.order.StackID)
}

func (l ledger) KeepFiles(ctx context.Context, files []byte) error {
	err := postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
			if err := l.fenceForState(ctx, tx); err != nil {
				return err
			}
			return l.States.KeepFiles(ctx, tx, l.order.StackID, files)
		})
	})
	if errors.Is(err, errFenced) {
		return nil // they go with a state that is set aside
	}
	return err
}

// LastDeployment has, for an order that goes back to a revision or promotes another stack's, that one's template
// version and lock file.
func (l ledger) LastDeployment(ctx context.Context) (driver.Deployment, error) {
	// A failed update may have left a newer revision with another version than the one that this order stays on.
	keptVersion := l.inputs.TemplateVersion
	if l.task.TemplateVersion != "" {
		keptVersion = ""
	}
	last, err := stacks.LastDeployment(ctx, l.Pool, l.order.StackID, l.task.Revision, keptVersion)
	if err != nil {
		return last, fmt.Errorf("reading the stack's last revision: %w", err)
	}
	if promoted := l.task.Promotion; promoted != nil {
		last.TemplateVersion, last.LockFile = promoted.Deployment.TemplateVersion, promoted.Deployment.LockFile
	}
	return last, nil
}

func (l ledger) Begin(
	ctx context.Context, step string, record driver.Record, place driver.Place, adopted []byte,
) error {
	run, err := l.rowOf(step, record, place)
	if err != nil {
		return err
	}
	err = l.underFence(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if l.order.Operation == blocks.ImportStack {
			if err := l.inheritCIs(ctx, tx, adopted); err != nil {
				return err
			}
		}
		if l.order.FromItem != "" {
			if err := l.Orders.Move(ctx, tx, l.order, *l.inputs); err != nil {
				return err
			}
		}
		batch := &pgx.Batch{}
		if err := l.States.RememberSecrets(batch, l.order.StackID, l.redactor); err != nil {
			return err
		}
		l.Stacks.AddRevision(batch, l.order.StackID, l.order.ID, record)
		queueEffect(batch, l.order.ID)
		if record.Handle != nil {
			queueRun(batch, l.order.ID, run)
		}
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return fmt.Errorf("recording the run: %w", err)
		}
		return nil
	})
	if err == nil && record.Handle != nil {
		l.hasRun, l.home = true, record.Home
	}
	return err
}

// inheritCIs gives an imported stack the CIs that an abandoned one has kept for its resources, or that it adopts.
func (a *attempt) inheritCIs(ctx context.Context, tx pgx.Tx, adopted []byte) error {
	snapshot, err := a.Drivers.Inspect(a.order.Engine, adopted)
	if err != nil {
		return err
	}
	former, err := a.Stacks.FormerHolders(ctx, tx, a.order.StackID, snapshot)
	if err != nil || len(former) == 0 && a.task.Adoption == nil {
		return err
	}
	resources := processors.Resources(a.Scripts.Redact(snapshot, a.redactor))
	if a.task.Adoption != nil {
		return a.Adoptions.HandOver(ctx, tx, a.order, a.task.Adoption, resources)
	}
	return cmdb.HandOver(ctx, tx, former, a.order.StackID, resources)
}

func (l ledger) TakeUpRun(step string) *driver.Run { return l.runs.takeUp(step) }

func (l ledger) Observer(step string) driver.Observer { return observer{l.attempt, step} }

// observer stores what the run of one step brings.
type observer struct {
	*attempt
	step string
}

func (o observer) State(ctx context.Context, data []byte) error {
	return pgx.BeginFunc(ctx, o.Pool, func(tx pgx.Tx) error {
		objection := o.fenceForState(ctx, tx)
		if errors.Is(objection, errFenced) && o.home == driver.OnNode && o.worker != "" {
			return errLockLost // the worker that has resumed the run stores it
		} else if objection != nil && !errors.Is(objection, errFenced) {
			return objection
		}
		offer := state.Offer{At: o.order.Point(), OrderID: o.order.ID, Data: data, Objection: objection}
		setAside, err := o.States.Save(ctx, tx, offer, o.redactor)
		if err != nil {
			return err
		}
		if o.setAside != nil && setAside == nil {
			if err := state.Dismiss(ctx, tx, o.order.ID); err != nil {
				return fmt.Errorf("dismissing the run's earlier state: %w", err)
			}
		}
		o.setAside = nil
		if setAside != nil {
			o.setAside = fmt.Errorf("the engine's state was set aside, and is not the stack's: %w", setAside)
		}
		return nil
	})
}

// Events stores the journal, the log and the run's position together, so that a crash leaves none ahead of the others.
func (o observer) Events(ctx context.Context, events []driver.Event) error {
	// The worker that has resumed the run stores them. A node's run must not be released before it has.
	switch err := o.fenceIfResumable(ctx); {
	case errors.Is(err, errFenced) && o.home == driver.OnNode:
		return errLockLost
	case errors.Is(err, errFenced):
		return nil
	case err != nil:
		return err
	}
	var lines []string
	position, isLast := "", false
	for _, event := range events {
		position, isLast = cmp.Or(event.Position, position), event.IsLast
		if event.Text != "" {
			lines = append(lines, event.Text)
		}
	}
	batch := &pgx.Batch{}
	state.QueueJournal(batch, o.order.ID, events, o.redactor)
	if position != "" {
		queuePosition(batch, o.order.ID, o.step, position)
	}
	if isLast {
		queueCollected(batch, o.order.ID, o.step)
	}
	return o.log.FlushWith(ctx, batch, lines)
}
