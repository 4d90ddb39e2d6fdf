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
	// AsSent, if set, is what a repeat is compared by, where the request is worked out from it and the time.
	AsSent any
	// DryRun only checks. There is then no order.
	DryRun bool
}

// CreateRequest orders a new stack.
type CreateRequest struct {
	catalog.Request
	Stack       string        `json:"stack" doc:"1 to 63 letters, digits, dots, underscores and hyphens."`
	Group       string        `json:"group,omitempty" maxLength:"200"`
	Lease       defs.Duration `json:"lease,omitempty" doc:"How long it lives, such as 3d. Left out, the item says."`
	Preview     bool          `json:"preview,omitempty" doc:"Only plans, and leaves the name free."`
	FromPreview string        `json:"from_preview,omitempty" doc:"Applies the plan of this order, and needs no other field."`
}

// draft is an order about to be stored.
type draft struct {
	stack     *Stack
	task      task
	retryOf   *string
	scheduled bool
	// partial is set for an order that leaves some or all of the template unapplied, so that its success mends no failure.
	partial bool
	plan    *blocks.Plan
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

var (
	stackName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,63}$`)
	// A name of dots alone can't stand in a URL.
	reservedName = regexp.MustCompile(`^(\.\.?|(?i:[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}))$`)
)

// Create orders a new stack.
func (s *Service) Create(ctx context.Context, by Submission, request CreateRequest) (*Order, error) {
	return s.submit(ctx, by, request, func(tx pgx.Tx) (draft, error) {
		if request.FromPreview != "" {
			return s.fromPreview(ctx, tx, by.Caller, request.FromPreview, request, Order{Stack: request.Stack, Item: request.Item})
		}
		return s.draftStack(ctx, tx, by.Caller, request, blocks.CreateStack)
	})
}

// Ensure orders a new stack, or updates the live one of that name to the request's values and template version.
func (s *Service) Ensure(ctx context.Context, by Submission, request CreateRequest) (*Order, error) {
	return s.submit(ctx, by, []any{"ensure", request}, func(tx pgx.Tx) (draft, error) {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd stack names'), hashtext($1))`, postgres.Text(request.Stack)); err != nil {
			return draft{}, err
		}
		stack, err := operated(ctx, tx, by.Caller, request.Stack)
		switch {
		case fault.CodeOf(err) == fault.NotFound, stack != nil && stack.EndedAt != nil:
			return s.draftStack(ctx, tx, by.Caller, request, blocks.CreateStack)
		case err != nil:
			return draft{}, err
		case stack.Item != request.Item || cmp.Or(request.Account, stack.Account) != stack.Account || cmp.Or(request.Location, stack.Location) != stack.Location:
			return draft{}, fault.New(fault.Conflict, "the stack %s is of the item %s, in %s and %s, and none of those can change", stack.Name, stack.Item, stack.Account, stack.Location)
		}
		if err := checkNotEnding(ctx, tx, stack); err != nil {
			return draft{}, err
		}
		return s.draftOperation(ctx, tx, stack, task{OperateRequest: OperateRequest{
			Operation: blocks.UpdateStack, Preview: request.Preview,
			Change: catalog.Change{Parameters: request.Parameters, TemplateVersion: cmp.Or(request.TemplateVersion, "latest"), Caller: by.Caller},
		}})
	})
}

// checkNotEnding refuses an order that would be dropped with the stack.
func checkNotEnding(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	ending, err := postgres.Column[int64](ctx, tx, `
		SELECT number FROM orders WHERE stack_id = $1 AND operation IN ($2, $3) AND NOT read_only AND status IN `+unfinished,
		stack.ID, blocks.DeleteStack, blocks.AbandonStack)
	if len(ending) > 0 {
		return fault.New(fault.Conflict, "order %d is to end the stack %s: wait for it, or cancel it", ending[0], stack.Name)
	}
	return err
}

func (s *Service) draftStack(ctx context.Context, tx pgx.Tx, caller auth.Caller, request CreateRequest, operation string) (d draft, err error) {
	if err := caller.Require(auth.Order); err != nil {
		return d, err
	}
	if request.Item != "" && !caller.Reaches(request.Item) {
		return d, fault.New(fault.Forbidden, "the item %q is not among this webhook's", request.Item)
	}
	var problems fault.Problems
	if request.Group, err = s.chooseGroup(ctx, tx, &problems, caller, request.Group); err != nil {
		return d, err
	}
	if !stackName.MatchString(request.Stack) || reservedName.MatchString(request.Stack) {
		problems.Add("stack", "a stack's name has 1 to 63 letters, digits, dots, underscores and hyphens, and does not look like an id")
	}
	if len(request.Group) > 200 || strings.ContainsFunc(request.Group, unicode.IsControl) {
		problems.Add("group", "a group's name has up to 200 characters, and no control character")
	}
	if request.Item == "" {
		problems.Add("item", "this is required")
		return d, problems.Err("the order is not valid")
	}
	before := len(problems)
	parameters, links, err := s.link(ctx, tx, caller, &problems, request.Parameters)
	if err != nil || len(problems) > before {
		return d, cmp.Or(err, problems.Err("the order is not valid"))
	}
	request.Parameters, request.Caller = parameters, caller
	inputs, access, err := s.Catalog.Check(ctx, tx, &problems, request.Request)
	if err != nil {
		return d, err
	}
	lease := chooseLease(&problems, caller, inputs.Item.Lease, request.Lease)
	if err := problems.Err("the order is not valid"); err != nil {
		return d, err
	}
	inputs.Links = links
	d = draft{
		stack: &Stack{
			ID: postgres.NewID(), Name: request.Stack, Item: inputs.Item.Name, Owner: caller.Name, Group: request.Group,
			Account: access.Account.Name, Location: access.Location, restingStatus: Terminated,
		},
		inputs: &inputs,
		task:   task{OperateRequest: OperateRequest{Operation: operation, Preview: request.Preview}},
	}
	if _, _, err := s.steps(ctx, tx, access, d.task); err != nil {
		return d, err
	}
	// A preview's stack starts live too, which shows that its name is free. It ends before anybody sees it.
	_, err = tx.Exec(ctx, `
		INSERT INTO stacks (id, name, status, item, owner, group_name, account, account_id, location, draft, lease, lease_warn)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, nullif($12::interval, '0'))`, d.stack.ID, d.stack.Name, Processing, inputs.Item.Name, caller.Name,
		request.Group, access.Account.Name, access.Account.AccountID, access.Location, request.Preview, lease, inputs.Item.Lease.Warn.Value())
	if err != nil {
		return d, nameTaken(d.stack, err)
	}
	return d, s.holdDefinitions(ctx, tx, d.stack, inputs, access)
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

func (s *Service) steps(ctx context.Context, db postgres.DB, access creds.Access, t task) (*blocks.Block, *blocks.Plan, error) {
	block, err := s.Blocks.Blocks.Get(ctx, db, access.Mapping.Block)
	if err != nil {
		return nil, nil, err
	}
	op := operationNamed(t.Operation)
	plan, err := s.Blocks.Plan(ctx, db, block, op.steps)
	if err == nil && (op.narrow || t.Preview) && !plan.Stateful() {
		err = fault.At("operation", "this needs a Terraform step, and %s of the block %s has none", op.steps, block.Name)
	}
	return block, plan, err
}
