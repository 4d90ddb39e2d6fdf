package stacks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// Submission is what every request for an order has.
type Submission struct {
	Caller auth.Caller
	// IdempotencyKey, if set, makes the same request give the same order.
	IdempotencyKey string
	// AsSent, if set, is what a repeat is compared by, where the request is worked out from it and the time.
	AsSent any
	// DryRun only checks. There is then no order.
	DryRun bool
}

// draft is an order about to be stored.
type draft struct {
	stack     *Stack
	task      task
	retryOf   *string
	scheduled bool
	// partial is set for an order that leaves some or all of the template unapplied, so that its success mends no failure.
	partial bool
	plan    *blocks.Sequence
	// inputs is nil for an order that lays its task over the stack's inputs when it starts. Expected is what that gives today.
	inputs, expected *catalog.Inputs
}

var errDryRun = errors.New("dry run")

// submit stores the order that prepare drafts, with its job, in one transaction.
func (s *Service) submit(ctx context.Context, by Submission, request any, prepare func(tx pgx.Tx) (draft, error)) (*Order, error) {
	if by.AsSent != nil {
		request = by.AsSent
	}
	digest := s.Key.Digest([]byte(jsonval.Text(request)))
	var id string
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
		if id, err = replayed(ctx, tx, by, digest); err != nil || id != "" {
			return err
		}
		if err := defs.Hold(ctx, tx); err != nil {
			return err
		}
		d, err := prepare(tx)
		if err = cmp.Or(err, d.task.permit(by.Caller)); err != nil {
			return err
		}
		id = postgres.NewID()
		if err = s.insertOrder(ctx, tx, id, by, digest, d); err == nil && by.DryRun {
			return errDryRun
		}
		return err
	})
	if errors.Is(err, errDryRun) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return s.Order(ctx, by.Caller, id, 0)
}

// replayed gives the order that an earlier request under the same key made, if there was one.
func replayed(ctx context.Context, tx pgx.Tx, by Submission, digest []byte) (id string, err error) {
	if by.IdempotencyKey == "" || by.DryRun {
		return "", nil
	}
	key := postgres.Text(by.IdempotencyKey)
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`, by.Caller.Name, key); err != nil {
		return "", err
	}
	var earlier []byte
	err = tx.QueryRow(ctx, `SELECT id, request_digest FROM orders WHERE requester = $1 AND idempotency_key = $2`, by.Caller.Name, key).
		Scan(&id, &earlier)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", nil
	case err == nil && !bytes.Equal(earlier, digest):
		return "", fault.At("Idempotency-Key", "this key was used for another request, which made the order %s", id)
	}
	return id, err
}

// admit holds an order to what the rest of the stack's life demands. It is asked when the order is placed, and again when it starts.
func admit(ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *Stack, orderID string, t task, inputs *catalog.Inputs) error {
	op := operationNamed(t.Operation)
	if t.Preview || t.Operation == blocks.CheckDrift || op.mends {
		return nil
	}
	if err := stack.checkSettled(); err != nil {
		return err
	}
	switch {
	case op.closes && stack.Protected:
		return fault.New(fault.Conflict, "the stack %s is protected from deletion; cmpd amend %[1]s --protected=false lifts that", stack.Name)
	case op.closes && !t.Force:
		return checkUnused(ctx, tx, caller, stack)
	case op.closes, op.narrow && !op.opens, inputs == nil:
		return nil
	}
	return recordLinks(ctx, tx, stack, orderID, inputs)
}

// insertOrder stores nothing of a dry run, so that it uses up no number.
func (s *Service) insertOrder(ctx context.Context, tx pgx.Tx, id string, by Submission, digest []byte, d draft) error {
	if err := admit(ctx, tx, by.Caller, d.stack, id, d.task, cmp.Or(d.inputs, d.expected)); err != nil {
		return err
	}
	if err := s.screen(ctx, tx, by.Caller, d); err != nil || by.DryRun {
		return err
	}
	request, err := s.Key.SealJSON("request "+id, d.task)
	var inputs []byte
	if d.inputs != nil && err == nil {
		inputs, err = s.Key.SealJSON("inputs "+id, d.inputs)
	}
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `
		INSERT INTO orders (id, stack_id, operation, requester, retry_of, idempotency_key, request_digest, sealed_request, sealed_inputs,
			preview, from_preview, scheduled, partial)
		VALUES ($1, $2, $3, $4, $5, nullif($6, ''), $7, $8, $9, $10, nullif($11, ''), $12, $13)`,
		id, d.stack.ID, d.task.Operation, by.Caller.Name, d.retryOf, postgres.Text(by.IdempotencyKey), digest, request, inputs,
		d.task.Preview, d.task.FromPreview, d.scheduled, d.partial); err != nil {
		return err
	}
	if !d.scheduled {
		err = audit.Record(ctx, tx, by.Caller, "order "+d.task.Operation, fmt.Sprintf("stack %s, order %s%s", d.stack.Name, id, d.task.summary()))
	}
	return cmp.Or(err, s.restate(ctx, tx, d.stack))
}

// summary says what is unusual about a task, for the audit log. It has no values.
func (t task) summary() string {
	shown := t.OperateRequest
	shown.Operation, shown.Parameters = "", nil
	if text := jsonval.Text(task{OperateRequest: shown, ImportID: t.ImportID, AllowChanges: t.AllowChanges}); text != "{}" {
		return ", " + text
	}
	return ""
}
