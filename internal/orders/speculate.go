package orders

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
)

// A speculative plan is the preview of an update to code that is not published. It is an order like any other to those
// who read or cancel it. But it takes no lock on its stack, not even on the row, and stores nothing of that stack.

// SpeculativeTopic is notified when a speculative plan may be able to start.
const SpeculativeTopic = "speculative plans"

// Speculation is the code of a speculative plan.
type Speculation struct {
	// Template is the name under which that is stored.
	Template string `json:"template"`
	// Digest is that of all its files.
	Digest string `json:"digest"`
	Ref    string `json:"ref,omitempty"`
	Commit string `json:"commit,omitempty"`
	// ByWebhook is set where a webhook's plans have asked for it.
	ByWebhook bool `json:"by_webhook,omitempty"`
}

// SpeculateRequest asks for a speculative plan.
type SpeculateRequest struct {
	// Code comes from Templates.ReadRef or ReadArchive.
	Code *templates.Code
	// Path is where the code has the stack's template. Empty, it is where the stack's source has it.
	Path string
	// Parameters are laid over the stack's own values.
	Parameters map[string]any
	Reason
}

// Speculate places a speculative plan, in by.Tx if that is set. CancelIn stops it. Code that is broken, or that the
// stack's values don't fit, is an Invalid error, and what a policy denies before the plan is a Forbidden one.
func (s *Service) Speculate(
	ctx context.Context, by Submission, idOrName string, request SpeculateRequest,
) (*Order, error) {
	code := request.Code
	asked := []any{"speculate", idOrName, code.Ref, code.Digest, request.Path, request.Parameters, request.Comment}
	redactor := &seal.Redactor{}
	order, err := s.submit(ctx, by, asked, func(tx pgx.Tx) (draft, error) {
		stack, item, err := s.Plannable(ctx, tx, by.Caller, idOrName)
		if err != nil {
			return draft{}, err
		}
		if err := s.learnSecrets(ctx, tx, stack, redactor); err != nil {
			return draft{}, err
		}
		task := taskOf(blocks.UpdateStack)
		task.Preview, task.Reason, task.Parameters, task.Caller = true, request.Reason, request.Parameters, by.Caller
		task.Speculation = &Speculation{
			Digest: code.Digest, Ref: code.Ref, Commit: code.Head.Hash, ByWebhook: by.Caller.Kind == auth.Webhook,
		}
		path := cmp.Or(request.Path, item.Template)
		if task.Speculation.Template, err = s.Templates.KeepForPlan(ctx, tx, code, path, item.Engine); err != nil {
			return draft{}, err
		}
		d, err := s.draftOperation(ctx, tx, stack, task)
		if err != nil || stack.Service == "" {
			return d, err
		}
		return d, s.checkSpeculationInService(ctx, tx, d)
	})
	return order, masked(err, redactor)
}

// learnSecrets teaches a redactor what is secret of a stack, whatever other code says of its variables.
func (s *Service) learnSecrets(
	ctx context.Context, db postgres.DB, stack *stacks.Stack, redactor *seal.Redactor,
) error {
	inputs, err := s.Stacks.Inputs(ctx, db, stack, 0)
	if err != nil {
		return err
	}
	if _, err := s.Catalog.Values(ctx, db, inputs, redactor); err != nil {
		return err
	}
	return s.States.RecallSecrets(ctx, db, stack.ID, redactor)
}

// masked takes the secrets out of a refusal, which may repeat a value that the code does not mark as one.
func masked(err error, redactor *seal.Redactor) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	clean := *refusal
	clean.Message, clean.Problems = redactor.Text(clean.Message), slices.Clone(clean.Problems)
	for i, problem := range clean.Problems {
		clean.Problems[i].Location = redactor.Text(problem.Location)
		clean.Problems[i].Message = redactor.Text(problem.Message)
	}
	return &clean
}

// checkSpeculationInService refuses what would have to be stored in the stack's workspace, where real runs take it too.
func (s *Service) checkSpeculationInService(ctx context.Context, db postgres.DB, d draft) error {
	access, err := s.Stacks.Access(ctx, db, d.stack)
	if err != nil {
		return err
	} else if access.Account.Role != nil {
		return fault.New(fault.Invalid, "a speculative plan in %s can't be given the temporary keys of the role that "+
			"the account %s assumes", d.stack.Service, d.stack.Account)
	}
	deployed, err := s.Stacks.Inputs(ctx, db, d.stack, 0)
	if err != nil {
		return err
	}
	for _, inputs := range []catalog.Inputs{deployed, *d.expected} {
		values, err := s.Catalog.Values(ctx, db, inputs, &seal.Redactor{})
		if err != nil {
			return err
		}
		for _, name := range defs.Keys(d.task.Parameters) {
			if seal.HasSecret(values[name]) {
				return fault.At("parameters."+name, "a speculative plan in %s can't be given a secret", d.stack.Service)
			}
		}
	}
	return nil
}

// Plannable finds a live stack against which the caller may plan unpublished code, whether or not they see it.
// It also gives the item as that stack was last made from it, which is not for showing.
func (s *Service) Plannable(
	ctx context.Context, db postgres.DB, caller auth.Caller, idOrName string,
) (*stacks.Stack, *catalog.Item, error) {
	stack, err := stacks.Find(ctx, db, auth.Server, idOrName)
	if err != nil {
		return nil, nil, err
	}
	refusal := s.permitSpeculation(ctx, db, caller, stack, caller.Kind == auth.Webhook)
	if fault.CodeOf(refusal) == fault.Forbidden {
		// To one who may neither plan nor see it, it does not exist.
		_, unseen := stacks.Find(ctx, db, caller, idOrName)
		return nil, nil, cmp.Or(unseen, refusal)
	} else if refusal != nil {
		return nil, nil, refusal
	}
	inputs, err := s.Stacks.Inputs(ctx, db, stack, 0)
	return stack, inputs.Item, err
}

// permitSpeculation takes a webhook's plans, which only an admin can switch on, as the grant for its user's stacks.
func (s *Service) permitSpeculation(
	ctx context.Context, db postgres.DB, caller auth.Caller, stack *stacks.Stack, byWebhook bool,
) error {
	if byWebhook && caller.Reaches(stack.Item) && stack.CanBeOperatedBy(caller) {
		return stack.CheckLive()
	}
	if may, err := s.Catalog.MayPlan(ctx, db, caller, stack.Item); err != nil {
		return err
	} else if !may {
		return fault.New(fault.Forbidden, "you may not plan unpublished code against the stack %s: "+
			"that is for designers, and for requesters among the contributors of the item %s", stack.Name, stack.Item)
	}
	return stack.CheckLive()
}

// IsSpeculationOf reports whether the order is a speculative plan that the caller has asked for, and so may cancel.
func (o *Order) IsSpeculationOf(caller auth.Caller) bool {
	return o.Speculative && o.Requester == caller.Name
}

// holdToRepeat is holdToOperate for an order that another is made from, as none can be from a speculative plan
// or from most adoptions. The deed is in words that follow "it can't be".
func holdToRepeat(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrNumber, deed string,
) (*Order, *stacks.Stack, error) {
	order, stack, err := holdToOperate(ctx, tx, caller, idOrNumber)
	if order != nil && order.Speculative {
		return nil, nil, fault.New(fault.Conflict,
			"order %d is a speculative plan of code that is not published, so it can't be %s", order.Number, deed)
	} else if err != nil {
		return order, stack, err
	}
	return order, stack, order.checkRepeatable()
}

// storeSpeculativeStatus ends such a plan, or has it wait again.
func storeSpeculativeStatus(ctx context.Context, tx pgx.Tx, order *Order, status Status) error {
	if err := order.Become(status); err != nil {
		return err
	}
	batch := &pgx.Batch{}
	if status == Queued {
		queueWait(batch, order)
		postgres.QueueNotify(batch, SpeculativeTopic)
	} else {
		queueEnd(batch, order)
	}
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("storing the plan's status: %w", err)
	}
	return nil
}
