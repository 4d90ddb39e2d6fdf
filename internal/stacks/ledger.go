package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/catalog"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
)

var errFenced = errors.New("the order no longer has the stack lock")

// ledger stores what one order does to its stack.
type ledger struct {
	*Service
	order    *Order
	redactor *seal.Redactor
	log      *orderLog
	// setAside says why the last state did not become the stack's; nil if it did.
	setAside error
	// worker is set while the order runs, and not while what it left is salvaged. Nodes are those that it serves.
	worker string
	nodes  []string
	// task and inputs are set by blockOrder.
	task   task
	inputs *catalog.Inputs
	// hearing, watched and unapproved are set by govern. A watched order's plan has to pass policies or quotas.
	hearing             hearing
	watched, unapproved bool
	// drift is what a drift check has found.
	drift []tfplan.Change
}

func (s *Service) newLedger(order *Order) *ledger {
	redactor := &seal.Redactor{}
	return &ledger{Service: s, order: order, redactor: redactor, log: &orderLog{db: s.Pool, orderID: order.ID, redactor: redactor}}
}

func (l *ledger) Claim() engine.Claim {
	return engine.Claim{StackID: l.order.StackID, OrderID: l.order.ID}
}

// Fence lets a running order write while its worker has the lock. What a dead worker left on its disk
// is taken for as long as no later order can have changed the stack.
func (l *ledger) Fence(ctx context.Context, tx postgres.DB) error {
	var holds bool
	err := tx.QueryRow(ctx, `
		SELECT coalesce(lock_order = $2 AND lock_worker = $3, false) FROM stacks WHERE id = $1 FOR NO KEY UPDATE`,
		l.order.StackID, l.order.ID, l.worker).Scan(&holds)
	if err == nil && l.worker == "" {
		err = tx.QueryRow(ctx, `
			SELECT NOT EXISTS (SELECT FROM orders WHERE stack_id = $1 AND fence > $2 AND NOT read_only AND (had_effect OR status IN ($3, $4)))`,
			l.order.StackID, l.order.fence, Running, Succeeded).Scan(&holds)
	}
	if err == nil && !holds {
		return errFenced
	}
	return err
}

// transact runs work that is safe to repeat in one transaction, under the fence. It outlasts a restart of the database.
func (l *ledger) transact(ctx context.Context, work func(ctx context.Context, tx pgx.Tx) error) error {
	return postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
			if err := l.Fence(ctx, tx); err != nil {
				return err
			}
			return work(ctx, tx)
		})
	})
}

func (l *ledger) LoadState(ctx context.Context, earlier bool) ([]byte, error) {
	fence := l.order.fence
	if earlier {
		fence--
	}
	return l.loadState(ctx, l.Pool, l.order.StackID, fence)
}

// State saves a state. One that may not replace the stack's is set aside for an operator, so that it is never lost.
func (l *ledger) State(ctx context.Context, data []byte) error {
	state, unreadable := tfstate.Parse(data)
	if unreadable != nil {
		state = &tfstate.State{}
	}
	state.AddSecrets(l.redactor)
	return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
		objection := l.Fence(ctx, tx)
		if objection != nil && !errors.Is(objection, errFenced) {
			return objection
		}
		var saved int64
		if err := tx.QueryRow(ctx, `SELECT coalesce(max(serial), 0) FROM states WHERE stack_id = $1 AND NOT set_aside`,
			l.order.StackID).Scan(&saved); err != nil {
			return err
		}
		if objection = errors.Join(objection, unreadable); objection == nil && state.Serial < saved {
			objection = fmt.Errorf("its serial is %d, and the saved one's is %d", state.Serial, saved)
		}
		batch := &pgx.Batch{}
		batch.Queue(`
			INSERT INTO states (order_id, set_aside, stack_id, fence, serial, sealed_state, lineage) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (order_id, set_aside) DO UPDATE SET fence = $4, serial = $5, sealed_state = $6, lineage = $7, saved_at = now()`,
			l.order.ID, objection != nil, l.order.StackID, l.order.fence, state.Serial, l.Key.Seal("state "+l.order.StackID, data),
			postgres.Text(state.Lineage))
		if objection != nil {
			l.setAside = fmt.Errorf("the engine's state was set aside, and is not the stack's: %w", objection)
		} else {
			l.setAside = nil
			digests := map[string]string{}
			for name, output := range state.Outputs {
				digests[postgres.Text(name)] = l.outputDigest(output.Value)
			}
			batch.Queue(`UPDATE stacks SET outputs = $2, output_digests = $3 WHERE id = $1`, l.order.StackID, l.outputs(state), digests)
		}
		return tx.SendBatch(ctx, batch).Close()
	})
}

func (l *ledger) outputs(state *tfstate.State) []byte {
	values := map[string]any{}
	for name, output := range state.RedactedOutputs(l.redactor) {
		values[name] = output.Value
	}
	return []byte(jsonval.Text(values))
}

// Events stores the journal, then the log.
func (l *ledger) Events(ctx context.Context, events []engine.Event) error {
	clean := func(text string) string { return postgres.Text(l.redactor.Text(text)) }
	batch := &pgx.Batch{}
	for _, event := range events {
		if event.Phase != "" {
			batch.Queue(`INSERT INTO journal (order_id, address, action, phase, resource_id) VALUES ($1, $2, $3, $4, $5)`,
				l.order.ID, clean(event.Address), event.Action, event.Phase, clean(event.ID))
		}
	}
	// What the log still holds goes first, so that it can't grow while the database is away.
	if err := l.log.flush(ctx); err != nil {
		return err
	}
	if batch.Len() > 0 {
		if err := l.Pool.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
	}
	for _, event := range events {
		if event.Text != "" {
			l.log.add(event.Text)
		}
	}
	return nil
}

// LastDeployment has, for an order that goes back to a revision, that one's template version and lock file.
func (l *ledger) LastDeployment(ctx context.Context) (d capi.Deployment, err error) {
	err = l.Pool.QueryRow(ctx, `
		SELECT r.template_version, last.engine, last.engine_version, r.lock_file
		FROM stacks s JOIN revisions last ON last.stack_id = s.id AND last.number = s.revision
		JOIN revisions r ON r.stack_id = s.id AND r.number = coalesce(nullif($2, 0),
			(SELECT max(number) FROM revisions WHERE stack_id = s.id AND template_version = $3), s.revision)
		WHERE s.id = $1`,
		l.order.StackID, l.task.Revision, l.keptVersion()).Scan(&d.TemplateVersion, &d.Engine, &d.EngineVersion, &d.LockFile)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return d, err
}

// keptVersion is the template version that the order stays on. A failed update may have left a newer revision with another.
func (l *ledger) keptVersion() string {
	if l.task.TemplateVersion != "" {
		return ""
	}
	return l.inputs.TemplateVersion
}

func (l *ledger) Begin(ctx context.Context, d capi.Deployment, recipe engine.Recipe) error {
	locked, err := engine.ParseLockFile(d.LockFile)
	if err != nil {
		return err
	}
	providers := map[string]string{}
	for _, provider := range locked {
		providers[provider.Address] = provider.Version
	}
	secrets, err := l.Key.SealJSON("secrets "+l.order.StackID, l.redactor.Known())
	sealedRecipe, errRecipe := l.Key.SealJSON("recipe "+l.order.ID, recipe)
	if err = cmp.Or(err, errRecipe); err != nil {
		return err
	}
	return l.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if l.order.Operation == blocks.ImportStack {
			if err := l.inherit(ctx, tx); err != nil {
				return err
			}
		}
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE stacks SET sealed_secrets = $2 WHERE id = $1`, l.order.StackID, secrets)
		batch.Queue(`UPDATE orders SET had_effect = true WHERE id = $1`, l.order.ID)
		batch.Queue(`
			WITH added AS (
				INSERT INTO revisions (stack_id, number, order_id, template_version, engine, engine_version, lock_file, providers, sealed_recipe)
				SELECT id, revision + 1, $2, $3, $4, $5, $6, $7, $8 FROM stacks WHERE id = $1
				ON CONFLICT (order_id) DO NOTHING RETURNING number
			) UPDATE stacks SET revision = added.number FROM added WHERE id = $1`,
			l.order.StackID, l.order.ID, d.TemplateVersion, d.Engine, d.EngineVersion, d.LockFile, providers, sealedRecipe)
		return tx.SendBatch(ctx, batch).Close()
	})
}

func (l *ledger) SaveStep(ctx context.Context, position int, record blocks.StepRecord) (err error) {
	var response []byte
	if record.Response != nil {
		if response, err = l.Key.SealJSON("response "+l.order.StackID, record.Response); err != nil {
			return err
		}
	}
	return postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		_, err := l.Pool.Exec(ctx, `
			INSERT INTO order_steps VALUES ($1, $2, $3, $4) ON CONFLICT (order_id, position) DO UPDATE SET shown = $3, sealed_response = $4`,
			l.order.ID, position, []byte(jsonval.Text(record.StepReport)), response)
		return err
	})
}

// loadSteps reads the steps of an order of this stack.
func (l *ledger) loadSteps(ctx context.Context, orderID string) ([]blocks.StepRecord, error) {
	type row struct{ Shown, Sealed []byte }
	rows, err := postgres.Rows[row](ctx, l.Pool, `SELECT shown, sealed_response FROM order_steps WHERE order_id = $1 ORDER BY position`, orderID)
	records := make([]blocks.StepRecord, len(rows))
	for i, stored := range rows {
		err = errors.Join(err, jsonval.Unmarshal(stored.Shown, &records[i].StepReport),
			l.Key.OpenJSON("response "+l.order.StackID, stored.Sealed, &records[i].Response))
	}
	return records, err
}

func (l *ledger) PastSteps(ctx context.Context) ([]blocks.PastStep, error) {
	type row struct {
		OrderID  string
		Position int
		Shown    []byte
	}
	rows, err := postgres.Rows[row](ctx, l.Pool, `
		SELECT s.order_id, s.position, s.shown FROM order_steps s JOIN orders o ON o.id = s.order_id
		WHERE o.stack_id = $1 AND o.fence <= $2 AND o.id <> $3 AND NOT o.read_only ORDER BY o.fence, s.position`,
		l.order.StackID, l.order.fence, l.order.ID)
	steps := make([]blocks.PastStep, len(rows))
	for i, stored := range rows {
		err = errors.Join(err, jsonval.Unmarshal(stored.Shown, &steps[i].StepReport))
		steps[i].Response = func(ctx context.Context) (response any, err error) {
			var sealed []byte
			err = l.Pool.QueryRow(ctx, `SELECT sealed_response FROM order_steps WHERE order_id = $1 AND position = $2`,
				stored.OrderID, stored.Position).Scan(&sealed)
			err = errors.Join(err, l.Key.OpenJSON("response "+l.order.StackID, sealed, &response))
			return response, err
		}
	}
	return steps, err
}

func (l *ledger) MarkEffect(ctx context.Context) error {
	return l.fenced(ctx, `UPDATE orders SET had_effect = true WHERE id = $1`)
}

func (l *ledger) ClearEffect(ctx context.Context) error {
	return l.fenced(ctx, `UPDATE orders SET had_effect = EXISTS (SELECT FROM revisions WHERE order_id = $1) WHERE id = $1`)
}

// fenced runs a statement about the order, unless it has lost the stack.
func (l *ledger) fenced(ctx context.Context, sql string) error {
	return l.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, l.order.ID)
		return err
	})
}
