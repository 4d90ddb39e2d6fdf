package stacks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"cmpd/internal/audit"
	"cmpd/internal/auth"
	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
)

// Submission is what every request for an order has.
type Submission struct {
	Caller auth.Caller
	// IdempotencyKey, if set, makes the same request give the same order.
	IdempotencyKey string
	// DryRun only checks. There is then no order.
	DryRun bool
}

// CreateRequest orders a new stack.
type CreateRequest struct {
	catalog.Request
	Stack string `json:"stack" doc:"1 to 63 letters, digits, dots, underscores and hyphens."`
	Group string `json:"group,omitempty" maxLength:"200"`
}

// OperateRequest orders an operation on a stack.
type OperateRequest struct {
	Operation string `json:"operation" doc:"UpdateStack, DeleteStack, or any other operation of the stack's block."`
	catalog.Change
}

// draft is an order about to be stored.
type draft struct {
	stack     *Stack
	operation string
	retryOf   *string
	change    catalog.Change
	// inputs is nil for an order that lays its change over the stack's inputs when it starts.
	inputs *catalog.Inputs
}

var errDryRun = errors.New("dry run")

// submit stores the order that prepare drafts, with its job, in one transaction.
func (s *Service) submit(ctx context.Context, by Submission, request any, prepare func(tx pgx.Tx) (draft, error)) (*Order, error) {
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
		if err != nil {
			return err
		}
		if by.DryRun {
			return errDryRun
		}
		id = postgres.NewID()
		return s.insertOrder(ctx, tx, id, by, digest, d)
	})
	if errors.Is(err, errDryRun) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return s.Order(ctx, id, 0)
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

func (s *Service) insertOrder(ctx context.Context, tx pgx.Tx, id string, by Submission, digest []byte, d draft) error {
	request, err := s.Key.SealJSON("request "+id, d.change)
	var inputs []byte
	if d.inputs != nil && err == nil {
		inputs, err = s.Key.SealJSON("inputs "+id, d.inputs)
	}
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `
		INSERT INTO orders (id, stack_id, operation, requester, retry_of, idempotency_key, request_digest, sealed_request, sealed_inputs)
		VALUES ($1, $2, $3, $4, $5, nullif($6, ''), $7, $8, $9)`,
		id, d.stack.ID, d.operation, by.Caller.Name, d.retryOf, postgres.Text(by.IdempotencyKey), digest, request, inputs); err != nil {
		return err
	}
	if err := audit.Record(ctx, tx, by.Caller, "order "+d.operation, fmt.Sprintf("stack %s, order %s", d.stack.Name, id)); err != nil {
		return err
	}
	return s.settle(ctx, tx, d.stack)
}

var (
	stackName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,63}$`)
	// A name of dots alone can't stand in a URL.
	reservedName = regexp.MustCompile(`^(\.\.?|(?i:[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}))$`)
)

// Create orders a new stack.
func (s *Service) Create(ctx context.Context, by Submission, request CreateRequest) (*Order, error) {
	return s.submit(ctx, by, request, func(tx pgx.Tx) (draft, error) {
		var problems fault.Problems
		if !stackName.MatchString(request.Stack) || reservedName.MatchString(request.Stack) {
			problems.Add("stack", "a stack's name has 1 to 63 letters, digits, dots, underscores and hyphens, and does not look like an id")
		}
		if len(request.Group) > 200 || strings.ContainsFunc(request.Group, unicode.IsControl) {
			problems.Add("group", "a group's name has up to 200 characters, and no control character")
		}
		if request.Item == "" {
			problems.Add("item", "this is required")
			return draft{}, problems.Err("the order is not valid")
		}
		inputs, access, err := s.Catalog.Check(ctx, tx, &problems, request.Request)
		if err = cmp.Or(err, problems.Err("the order is not valid")); err != nil {
			return draft{}, err
		}
		if _, _, err := s.steps(ctx, tx, access, blocks.CreateStack); err != nil {
			return draft{}, err
		}
		stack := &Stack{ID: postgres.NewID(), Name: request.Stack, restingStatus: Terminated}
		_, err = tx.Exec(ctx, `
			INSERT INTO stacks (id, name, status, item, owner, group_name, account, account_id, location)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, stack.ID, stack.Name, Processing, inputs.Item.Name, by.Caller.Name,
			request.Group, access.Account.Name, access.Account.AccountID, access.Location)
		if err != nil {
			return draft{}, nameTaken(stack, err)
		}
		return draft{stack: stack, operation: blocks.CreateStack, inputs: &inputs}, s.holdDefinitions(ctx, tx, stack, inputs, access)
	})
}

func nameTaken(stack *Stack, err error) error {
	if postgres.Violates(err, "stacks_live_name") {
		return fault.New(fault.Conflict, "there is already a stack named %s: choose another name, or destroy that one", stack.Name)
	}
	return err
}

func (stack *Stack) ref() defs.Ref { return defs.Ref{Kind: defs.StackKind, Name: stack.Name} }

// holdDefinitions keeps what a live stack needs from being deleted. Its credential and block are held by those in turn.
func (s *Service) holdDefinitions(ctx context.Context, tx pgx.Tx, stack *Stack, inputs catalog.Inputs, access creds.Access) error {
	return defs.SetUses(ctx, tx, stack.ref(), s.Catalog.Uses(inputs, access))
}

// access reads the stack's account as it is today, which must still be the one that holds its resources.
func (s *Service) access(ctx context.Context, db postgres.DB, stack *Stack) (creds.Access, error) {
	access, err := s.Creds.Access(ctx, db, stack.Account, stack.Location)
	if err == nil && access.Account.AccountID != stack.AccountID {
		err = fault.New(fault.Conflict, "the stack is in the account id %s, and the account %s now has %s",
			stack.AccountID, stack.Account, access.Account.AccountID)
	}
	return access, err
}

func (s *Service) steps(ctx context.Context, db postgres.DB, access creds.Access, operation string) (*blocks.Block, *blocks.Plan, error) {
	block, err := s.Blocks.Blocks.Get(ctx, db, access.Mapping.Block)
	if err != nil {
		return nil, nil, err
	}
	plan, err := s.Blocks.Plan(ctx, db, block, operation)
	return block, plan, err
}

// Operate orders an operation on a stack that exists.
func (s *Service) Operate(ctx context.Context, by Submission, idOrName string, request OperateRequest) (*Order, error) {
	return s.submit(ctx, by, []any{idOrName, request}, func(tx pgx.Tx) (draft, error) {
		stack, err := findStack(ctx, tx, idOrName)
		if err == nil {
			stack, err = holdStack(ctx, tx, stack.ID)
		}
		switch {
		case err != nil:
			return draft{}, err
		case stack.EndedAt != nil:
			return draft{}, fault.New(fault.Conflict, "the stack %s is %s", stack.Name, stack.Status)
		case request.Operation == "":
			return draft{}, fault.At("operation", "this is required, such as %s or %s", blocks.UpdateStack, blocks.DeleteStack)
		case request.Operation == blocks.CreateStack:
			return draft{}, fault.At("operation", "the stack exists already: order %s", blocks.UpdateStack)
		}
		access, err := s.access(ctx, tx, stack)
		if err == nil {
			_, _, err = s.steps(ctx, tx, access, request.Operation)
		}
		if err == nil {
			_, _, err = s.revise(ctx, tx, stack, access, request)
		}
		return draft{stack: stack, operation: request.Operation, change: request.Change}, err
	})
}

// revise lays a request over the inputs that the stack's state was last made from.
func (s *Service) revise(ctx context.Context, db postgres.DB, stack *Stack, access creds.Access, request OperateRequest,
) (inputs catalog.Inputs, warnings []string, err error) {
	var id string
	var sealed []byte
	err = db.QueryRow(ctx, `
		SELECT id, sealed_inputs FROM orders o
		WHERE stack_id = $1 AND sealed_inputs IS NOT NULL
		  AND (status = $2 OR operation = $3 OR EXISTS (SELECT FROM states WHERE order_id = o.id AND NOT set_aside))
		ORDER BY number DESC LIMIT 1`, stack.ID, Succeeded, blocks.CreateStack).Scan(&id, &sealed)
	if err = errors.Join(err, s.Key.OpenJSON("inputs "+id, sealed, &inputs)); err != nil {
		return inputs, nil, err
	}
	// No rule that the item has gained since may stand in the way of a destroy.
	if request.Operation == blocks.DeleteStack && request.IsEmpty() {
		return inputs, nil, nil
	}
	var lastEngine string
	if err := db.QueryRow(ctx, `SELECT coalesce(max(engine_version), '') FROM revisions WHERE stack_id = $1 AND number = $2`,
		stack.ID, stack.Revision).Scan(&lastEngine); err != nil {
		return inputs, nil, err
	}
	return s.Catalog.Revise(ctx, db, inputs, access, request.Change, lastEngine)
}
