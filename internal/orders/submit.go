package orders

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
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
	// Tx, if set, is the transaction of something that places orders for others, such as a rollout. It must have begun
	// with defs.Hold. A refusal leaves it as it was. A dry run leaves its new stack in it, so that the next one counts
	// in the same quotas, and the caller then rolls it back.
	Tx pgx.Tx
	// Environment is set where one places the order, for a part of it.
	Environment *Environment
	// Reviewed, if set, makes the order wait for approval unless its plan is that one.
	Reviewed *Reviewed
	// HasUnknownValues is set for a dry run that gives a driver.UnknownValue for a variable. No policy can judge it
	// yet.
	HasUnknownValues bool
}

// Environment is what a part's stack has from the whole.
type Environment struct{ ID, Owner, Group string }

// beginner starts a transaction, or a savepoint in one.
type beginner interface {
	Begin(context.Context) (pgx.Tx, error)
}

func (s *Service) beginnerOf(by Submission) beginner {
	if by.Tx != nil {
		return by.Tx
	}
	return s.Pool
}

// draft is an order about to be stored.
type draft struct {
	stack *stacks.Stack
	task  Task
	steps *blocks.Sequence
	// node is that of the account's agent pool; empty if it has none.
	node               string
	retryOf            string
	scheduled, partial bool
	// inputs is nil for an order that lays its task over the stack's inputs when it starts.
	// Expected is what that gives today.
	inputs, expected *catalog.Inputs
}

var errDryRun = errors.New("dry run")

// submit stores the order that prepare drafts, with its job, in one transaction.
func (s *Service) submit(
	ctx context.Context, by Submission, request any, prepare func(tx pgx.Tx) (draft, error),
) (*Order, error) {
	if by.AsSent != nil {
		request = by.AsSent
	}
	digest := s.Key.Digest([]byte(jsonval.Text(request)))
	var id string
	err := pgx.BeginFunc(ctx, s.beginnerOf(by), func(tx pgx.Tx) (err error) {
		if id, err = replayed(ctx, tx, by, digest); err != nil || id != "" {
			return err
		}
		if err := defs.Hold(ctx, tx); err != nil {
			return err
		}
		d, err := prepare(tx)
		if err != nil {
			return err
		}
		d.task.ByEnvironment = d.task.ByEnvironment || by.Environment != nil && !d.task.Preview
		d.task.Reviewed = cmp.Or(by.Reviewed, d.task.Reviewed)
		if err := d.task.permit(by.Caller); err != nil {
			return err
		}
		var problems fault.Problems
		d.task.CheckComment(&problems)
		if err := problems.Err(invalidOrder); err != nil {
			return err
		}
		id = postgres.NewID()
		if err := s.insert(ctx, tx, id, by, digest, d); err != nil || !by.DryRun || by.Tx != nil {
			return err
		}
		return errDryRun
	})
	switch {
	case errors.Is(err, errDryRun):
		return nil, nil
	case err != nil || by.DryRun:
		return nil, err
	case by.Tx != nil:
		return Get(ctx, by.Tx, id)
	}
	return s.Order(ctx, by.Caller, id, 0)
}

// replayed gives the id of the order that an earlier request under the same key made, if there was one.
func replayed(ctx context.Context, tx pgx.Tx, by Submission, digest []byte) (string, error) {
	if by.IdempotencyKey == "" || by.DryRun {
		return "", nil
	}
	earlier, err := selectByKey(ctx, tx, by.Caller.Name, by.IdempotencyKey)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("looking for an order with the same key: %w", err)
	case !bytes.Equal(earlier.RequestDigest, digest):
		return "", fault.At("Idempotency-Key",
			"this key was used for another request, which made the order %s", earlier.ID)
	}
	return earlier.ID, nil
}

// Admit holds an order to what the rest of the stack's life demands, and records its links.
// It is asked when the order is placed, and again when it starts.
func Admit(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *stacks.Stack, orderID string, task Task,
	inputs *catalog.Inputs,
) error {
	traits := TraitsOf(task.Operation)
	if task.Preview || task.Operation == blocks.CheckDrift || traits.Repairs {
		return nil
	}
	if traits.Last {
		if err := stack.CheckMayEnd(); err != nil || task.Force {
			return err
		}
		if err := stack.CheckAlone("destroy that, or have an operator force this", "destroy"); !task.ByEnvironment &&
			err != nil {
			return err
		}
		return stacks.CheckUnused(ctx, tx, caller, stack)
	}
	if err := stack.CheckSettled(); err != nil || traits.LeavesTemplateAlone() || inputs == nil {
		return err
	}
	return stacks.RecordLinks(ctx, tx, stack, orderID, inputs)
}

// screen refuses, as an order is placed, what the policies or the quotas would. Its start has the last word.
func (s *Service) screen(ctx context.Context, tx pgx.Tx, by Submission, d draft) error {
	if inputs := cmp.Or(d.inputs, d.expected); inputs != nil && !by.HasUnknownValues {
		copied := *inputs
		copied.Values = maps.Clone(inputs.Values)
		review := s.NewReview(tx, d.stack, d.task, by.Caller)
		review.Inputs, review.Steps = &copied, d.steps
		if judgement, err := review.Judge(ctx, nil); err != nil {
			return err
		} else if err := judgement.Denial(); err != nil {
			return err
		}
	}
	if TraitsOf(d.task.Operation).First && !d.task.Preview && d.stack.RestingStatus == stacks.Terminated {
		return s.Policies.Admit(ctx, tx, d.stack.Holder())
	}
	return nil
}

// insert stores nothing of a dry run, so that it uses up no number.
func (s *Service) insert(ctx context.Context, tx pgx.Tx, id string, by Submission, digest []byte, d draft) (err error) {
	if err := Admit(ctx, tx, by.Caller, d.stack, id, d.task, cmp.Or(d.inputs, d.expected)); err != nil {
		return err
	}
	if err := s.screen(ctx, tx, by, d); err != nil || by.DryRun {
		return err
	}
	if d.node, err = s.nodeOf(ctx, tx, d.stack.Account); err != nil {
		return err
	}
	var request storedRequest
	if request.SealedRequest, err = s.Key.SealJSON(taskLabel(id), d.task); err != nil {
		return err
	}
	if d.inputs != nil {
		if request.SealedInputs, err = s.Key.SealJSON(stacks.InputsLabel(id), d.inputs); err != nil {
			return err
		}
	}
	if err := insertOrder(ctx, tx, id, by, digest, d, request); err != nil {
		return fmt.Errorf("storing the order: %w", err)
	}
	if !d.scheduled {
		target := fmt.Sprintf("stack %s, order %s%s", d.stack.Name, id, d.task.summary())
		if err := audit.Record(ctx, tx, by.Caller, "order "+d.task.Operation, target); err != nil {
			return err
		}
	}
	if d.task.Speculation != nil {
		return postgres.Notify(ctx, tx, SpeculativeTopic)
	}
	return s.advance(ctx, tx, d.stack)
}
