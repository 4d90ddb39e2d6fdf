package orders

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// CreateRequest orders a new stack.
type CreateRequest struct {
	catalog.Request
	Reason
	OnBehalfOf  string        `json:"on_behalf_of,omitempty" doc:"For operators: the user who is to own the stack, and whose quotas it counts in."`
	Stack       string        `json:"stack" doc:"1 to 63 letters, digits, dots, underscores and hyphens."`
	Group       string        `json:"group,omitempty" maxLength:"200"`
	Lease       defs.Duration `json:"lease,omitempty" doc:"How long it lives, such as 3d. Left out, the item says."`
	Labels      stacks.Labels `json:"labels,omitempty" doc:"Text by key, by which rollouts, schedules and lists choose stacks."`
	Preview     bool          `json:"preview,omitempty" doc:"Only plans, and leaves the name free."`
	FromPreview string        `json:"from_preview,omitempty" doc:"Applies the plan of this order, and needs no other field."`
}

var (
	stackName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,63}$`)
	// A name of dots alone can't stand in a URL.
	reservedName = regexp.MustCompile(`^(\.\.?|(?i:[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}))$`)
)

// IsStackName reports whether a stack can have this name.
func IsStackName(name string) bool {
	return stackName.MatchString(name) && !reservedName.MatchString(name)
}

// Create orders a new stack.
func (s *Service) Create(ctx context.Context, by Submission, request CreateRequest) (*Order, error) {
	return s.submit(ctx, by, request, func(tx pgx.Tx) (draft, error) {
		if request.FromPreview != "" {
			about := Order{Stack: request.Stack, Item: request.Item, Comment: request.Comment}
			return s.draftFromPreview(ctx, tx, by.Caller, request.FromPreview, request, about)
		}
		return s.draftStack(ctx, tx, by, request, blocks.CreateStack)
	})
}

// Ensure orders a new stack, or updates the live one of that name to the request's values and template version.
func (s *Service) Ensure(ctx context.Context, by Submission, request CreateRequest) (*Order, error) {
	return s.submit(ctx, by, []any{"ensure", request}, func(tx pgx.Tx) (draft, error) {
		if err := stacks.LockName(ctx, tx, request.Stack); err != nil {
			return draft{}, fmt.Errorf("locking the stack's name: %w", err)
		}
		stack, err := stacks.HoldToOperate(ctx, tx, by.Caller, request.Stack)
		switch {
		case fault.CodeOf(err) == fault.NotFound, stack != nil && stack.EndedAt != nil:
			return s.draftStack(ctx, tx, by, request, blocks.CreateStack)
		case err != nil:
			return draft{}, err
		case stack.Item != request.Item,
			request.Account != "" && request.Account != stack.Account,
			request.Location != "" && request.Location != stack.Location:
			return draft{}, fault.New(fault.Conflict,
				"the stack %s is of the item %s, in %s and %s, and none of those can change",
				stack.Name, stack.Item, stack.Account, stack.Location)
		}
		// The update would be dropped with the stack.
		if ending, err := selectEnders(ctx, tx, stack.ID); err != nil {
			return draft{}, fmt.Errorf("reading the stack's orders: %w", err)
		} else if len(ending) > 0 {
			return draft{}, fault.New(fault.Conflict,
				"order %d is to end the stack %s: wait for it, or cancel it", ending[0], stack.Name)
		}
		task := taskOf(blocks.UpdateStack)
		task.Reason = request.Reason
		task.Preview, task.Change = request.Preview, catalog.Change{
			Parameters:      request.Parameters,
			TemplateVersion: cmp.Or(request.TemplateVersion, "latest"), Caller: by.Caller,
		}
		return s.draftOperation(ctx, tx, stack, task)
	})
}

// draftStack stores a new stack, and drafts its first order.
func (s *Service) draftStack(
	ctx context.Context, tx pgx.Tx, by Submission, request CreateRequest, operation string,
) (d draft, err error) {
	caller := by.Caller
	if err := caller.Require(auth.PlaceOrders); err != nil {
		return d, err
	}
	if request.Item != "" && !caller.Reaches(request.Item) {
		return d, fault.New(fault.Forbidden, "the item %q is not among this webhook's", request.Item)
	}
	var problems fault.Problems
	var owner string
	if by.Environment != nil {
		owner, request.Group = by.Environment.Owner, by.Environment.Group
	} else if owner, request.Group, err = s.ChooseHolder(
		ctx, tx, &problems, caller, request.OnBehalfOf, request.Group); err != nil {
		return d, err
	}
	request.CheckComment(&problems)
	request.checkNames(&problems)
	request.Labels.Check(&problems, "labels")
	if request.Item == "" {
		problems.Add("item", "this is required")
		return d, problems.Err(invalidOrder)
	}
	inputs, access, terms, err := s.checkValues(ctx, tx, &problems, caller, request)
	if err != nil && fault.CodeOf(err) != fault.Invalid {
		return d, err
	}
	if err := problems.Join(invalidOrder, err); err != nil {
		return d, withTakenName(ctx, tx, request.Stack, err)
	}
	d = draft{inputs: &inputs, task: taskOf(operation), stack: &stacks.Stack{
		ID: postgres.NewID(), Name: request.Stack, Item: inputs.Item.Name, Engine: inputs.Item.Engine,
		Owner: owner, Group: request.Group, RestingStatus: stacks.Terminated, Labels: request.Labels,
		Account: access.Account.Name, AccountID: access.Account.AccountID, Location: access.Location,
	}}
	if d.stack.Service, err = s.Catalog.ServiceOf(ctx, tx, inputs.Item); err != nil {
		return d, err
	}
	d.task.Preview, d.task.Reason = request.Preview, request.Reason
	if request.TemplateVersion != "" && request.TemplateVersion != "latest" {
		d.task.PinnedVersion = inputs.TemplateVersion
	}
	if owner != caller.Name {
		d.task.OnBehalfOf = owner
	}
	// A part has its environment's lease. The stack of a preview is no part, since it can be applied alone.
	if by.Environment != nil && !request.Preview {
		d.stack.EnvironmentID, terms.Lease = by.Environment.ID, nil
	}
	if _, _, err := s.Steps(ctx, tx, access, d.task); err != nil {
		return d, err
	}
	if err := stacks.Insert(ctx, tx, d.stack, terms); err != nil {
		return d, err
	}
	return d, s.holdDefinitions(ctx, tx, d.stack, inputs, access)
}

// checkValues gives what a new stack is made with. A link that can't be followed is added to problems,
// and all else that is wrong is in the error.
func (s *Service) checkValues(
	ctx context.Context, tx pgx.Tx, problems *fault.Problems, caller auth.Caller, request CreateRequest,
) (inputs catalog.Inputs, access creds.Access, terms stacks.Terms, err error) {
	parameters, links, err := s.Stacks.Link(ctx, tx, caller, problems, request.Parameters)
	if err != nil {
		return inputs, access, terms, err
	}
	var wrong fault.Problems
	request.Parameters, request.Caller = parameters, caller
	if inputs, access, err = s.Catalog.Check(ctx, tx, &wrong, request.Request); err != nil {
		return inputs, access, terms, err
	}
	inputs.Links = links
	terms = stacks.Terms{Draft: request.Preview, LeaseWarning: inputs.Item.Lease.Warn.Value()}
	terms.Lease = inputs.Item.Lease.Choose(&wrong, caller, request.Lease)
	return inputs, access, terms, wrong.Err(invalidOrder)
}

// withTakenName adds to the refusal of an order that its name is taken, which would otherwise show only next time.
func withTakenName(ctx context.Context, tx pgx.Tx, name string, refusal error) error {
	problems := fault.ProblemsOf(refusal)
	if len(problems) == 0 {
		return refusal
	}
	return problems.Join(invalidOrder, stacks.CheckNameFree(ctx, tx, name))
}

func (r CreateRequest) checkNames(problems *fault.Problems) {
	if !IsStackName(r.Stack) {
		problems.Add("stack",
			"a stack's name has 1 to 63 letters, digits, dots, underscores and hyphens, and does not look like an id")
	}
	if len(r.Group) > 200 || strings.ContainsFunc(r.Group, unicode.IsControl) {
		problems.Add("group", "a group's name has up to 200 characters, and no control character")
	}
}

// holdDefinitions keeps what a live stack needs from being deleted. Its credential and block are held by those in turn.
func (s *Service) holdDefinitions(
	ctx context.Context, tx pgx.Tx, stack *stacks.Stack, inputs catalog.Inputs, access creds.Access,
) error {
	return defs.SetUses(ctx, tx, stack.Ref(), s.Catalog.Uses(inputs, access))
}
