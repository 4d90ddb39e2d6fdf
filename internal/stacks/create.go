package stacks

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"unicode"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// CreateRequest orders a new stack.
type CreateRequest struct {
	catalog.Request
	Stack       string        `json:"stack" doc:"1 to 63 letters, digits, dots, underscores and hyphens."`
	Group       string        `json:"group,omitempty" maxLength:"200"`
	Lease       defs.Duration `json:"lease,omitempty" doc:"How long it lives, such as 3d. Left out, the item says."`
	Preview     bool          `json:"preview,omitempty" doc:"Only plans, and leaves the name free."`
	FromPreview string        `json:"from_preview,omitempty" doc:"Applies the plan of this order, and needs no other field."`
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
	if err := caller.Require(auth.PlaceOrders); err != nil {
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
