package stacks

import (
	"context"
	"errors"
	"fmt"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/engine"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/seal"
	"cmpd/internal/tfstate"

	"github.com/jackc/pgx/v5"
)

var errFenced = errors.New("another order has taken the stack")

// ledger stores what one order does to its stack.
type ledger struct {
	*Service
	order    *Order
	redactor *seal.Redactor
	log      *orderLog
	// setAside says why the last state did not become the stack's; nil if it did.
	setAside error
}

func (s *Service) newLedger(order *Order) *ledger {
	redactor := &seal.Redactor{}
	return &ledger{Service: s, order: order, redactor: redactor, log: &orderLog{db: s.Pool, orderID: order.ID, redactor: redactor}}
}

func (l *ledger) Claim() engine.Claim {
	return engine.Claim{StackID: l.order.StackID, OrderID: l.order.ID}
}

func (l *ledger) Fence(ctx context.Context, tx postgres.DB) error {
	var fence int64
	err := tx.QueryRow(ctx, `SELECT lock_fence FROM stacks WHERE id = $1 FOR NO KEY UPDATE`, l.order.StackID).Scan(&fence)
	if err == nil && fence != l.order.fence {
		return errFenced
	}
	return err
}

// loadState gives the stack's newest state up to the order with that fence; nil if there is none.
func (s *Service) loadState(ctx context.Context, db postgres.DB, stackID string, fence int64) ([]byte, error) {
	var sealed []byte
	err := db.QueryRow(ctx, `
		SELECT sealed_state FROM states WHERE stack_id = $1 AND fence <= $2 AND NOT set_aside ORDER BY fence DESC LIMIT 1`,
		stackID, fence).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return s.Key.Open("state "+stackID, sealed)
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
			INSERT INTO states (order_id, set_aside, stack_id, fence, serial, sealed_state) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (order_id, set_aside) DO UPDATE SET serial = $5, sealed_state = $6, saved_at = now()`,
			l.order.ID, objection != nil, l.order.StackID, l.order.fence, state.Serial, l.Key.Seal("state "+l.order.StackID, data))
		if objection != nil {
			l.setAside = fmt.Errorf("the engine's state was set aside, and is not the stack's: %w", objection)
		} else {
			l.setAside = nil
			batch.Queue(`UPDATE stacks SET outputs = $2 WHERE id = $1`, l.order.StackID, l.outputs(state))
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

func (l *ledger) LastDeployment(ctx context.Context) (d capi.Deployment, err error) {
	err = l.Pool.QueryRow(ctx, `
		SELECT template_version, engine, engine_version, lock_file FROM revisions WHERE stack_id = $1 ORDER BY number DESC LIMIT 1`,
		l.order.StackID).Scan(&d.TemplateVersion, &d.Engine, &d.EngineVersion, &d.LockFile)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return d, err
}

func (l *ledger) Begin(ctx context.Context, d capi.Deployment) error {
	locked, err := engine.ParseLockFile(d.LockFile)
	if err != nil {
		return err
	}
	providers := map[string]string{}
	for _, provider := range locked {
		providers[provider.Address] = provider.Version
	}
	secrets, err := l.Key.SealJSON("secrets "+l.order.StackID, l.redactor.Known())
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
		if err := l.Fence(ctx, tx); err != nil {
			return err
		}
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE stacks SET sealed_secrets = $2 WHERE id = $1`, l.order.StackID, secrets)
		batch.Queue(`UPDATE orders SET had_effect = true WHERE id = $1`, l.order.ID)
		batch.Queue(`
			WITH added AS (
				INSERT INTO revisions (stack_id, number, order_id, template_version, engine, engine_version, lock_file, providers)
				SELECT id, revision + 1, $2, $3, $4, $5, $6, $7 FROM stacks WHERE id = $1
				ON CONFLICT (order_id) DO NOTHING RETURNING number
			) UPDATE stacks SET revision = added.number FROM added WHERE id = $1`,
			l.order.StackID, l.order.ID, d.TemplateVersion, d.Engine, d.EngineVersion, d.LockFile, providers)
		return tx.SendBatch(ctx, batch).Close()
	})
}

// recallSecrets teaches the redactor what the stack's earlier orders knew.
func (l *ledger) recallSecrets(ctx context.Context) error {
	var sealed []byte
	var secrets []any
	err := l.Pool.QueryRow(ctx, `SELECT sealed_secrets FROM stacks WHERE id = $1`, l.order.StackID).Scan(&sealed)
	err = errors.Join(err, l.Key.OpenJSON("secrets "+l.order.StackID, sealed, &secrets))
	l.redactor.Add(secrets)
	return err
}

func (l *ledger) SaveStep(ctx context.Context, position int, record blocks.StepRecord) (err error) {
	var response []byte
	if record.Response != nil {
		if response, err = l.Key.SealJSON("response "+l.order.StackID, record.Response); err != nil {
			return err
		}
	}
	_, err = l.Pool.Exec(ctx, `
		INSERT INTO order_steps VALUES ($1, $2, $3, $4) ON CONFLICT (order_id, position) DO UPDATE SET shown = $3, sealed_response = $4`,
		l.order.ID, position, []byte(jsonval.Text(record.StepReport)), response)
	return err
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
		WHERE o.stack_id = $1 AND o.fence < $2 ORDER BY o.fence, s.position`, l.order.StackID, l.order.fence)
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

// fenced runs a statement about the order, unless another order has taken the stack.
func (l *ledger) fenced(ctx context.Context, sql string) error {
	return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
		err := l.Fence(ctx, tx)
		if err == nil {
			_, err = tx.Exec(ctx, sql, l.order.ID)
		}
		return err
	})
}
