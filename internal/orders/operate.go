package orders

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// Operate orders an operation on a stack that exists.
func (s *Service) Operate(ctx context.Context, by Submission, idOrName string, request OperateRequest) (*Order, error) {
	return s.submit(ctx, by, []any{idOrName, request}, func(tx pgx.Tx) (draft, error) {
		if request.FromPreview != "" {
			about := Order{Stack: idOrName, Item: request.Item, Operation: request.Operation, Comment: request.Comment}
			return s.draftFromPreview(ctx, tx, by.Caller, request.FromPreview, request, about)
		}
		stack, err := stacks.HoldLive(ctx, tx, by.Caller, idOrName)
		if err != nil {
			return draft{}, err
		}
		if err := request.check(s.Drivers, stack); err != nil {
			return draft{}, err
		}
		if err := request.permit(by.Caller); err != nil {
			return draft{}, err
		}
		request.Caller = by.Caller
		task := Task{OperateRequest: request}
		if err := s.checkMove(ctx, tx, stack, &task); err != nil {
			return draft{}, err
		}
		if err := s.promote(ctx, tx, by.Caller, stack, &task); err != nil {
			return draft{}, err
		}
		return s.draftOperation(ctx, tx, stack, task)
	})
}

// OrderExpiry orders the destroy of a stack whose lease has ended, as cmpd itself. The caller holds the stack's row.
func (s *Service) OrderExpiry(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) error {
	d, err := s.draftOperation(ctx, tx, stack, taskOf(blocks.DeleteStack))
	if err != nil {
		return err
	}
	// A refusal is shown to the owner, so it names only what they see.
	by := auth.Caller{Kind: auth.Itself, Name: auth.Server.Name}
	if stack.Group != "" {
		by.Groups = []string{stack.Group}
	}
	return s.insert(ctx, tx, postgres.NewID(), Submission{Caller: by}, nil, d)
}

func (s *Service) draftOperation(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, task Task) (draft, error) {
	d := draft{stack: stack, task: task}
	if task.Operation == blocks.AbandonStack {
		inputs, err := s.Stacks.Inputs(ctx, tx, stack, 0)
		d.expected = &inputs
		return d, err
	}
	access, err := s.Stacks.Access(ctx, tx, stack)
	if err != nil {
		return d, err
	}
	_, steps, err := s.Steps(ctx, tx, access, task)
	if err != nil {
		return d, err
	}
	if err := s.checkAddresses(ctx, tx, stack, task); err != nil {
		return d, err
	}
	if task.Operation == blocks.RestoreState {
		return s.draftRestore(ctx, tx, d)
	}
	d.steps, d.partial = steps, len(task.Target) > 0 || IsFurther(task.Operation) && !steps.Stateful()
	if d.expected, _, err = s.Revise(ctx, tx, stack, access, steps, task); err != nil {
		return d, err
	}
	d.task.pin(d.expected)
	return d, s.checkTargets(ctx, tx, d)
}

// checkTargets refuses one that neither the state nor the template has. What only a plan can tell is left to the gate.
func (s *Service) checkTargets(ctx context.Context, db postgres.DB, d draft) error {
	if len(d.task.Target) == 0 {
		return nil
	}
	template, err := s.Catalog.Template(ctx, db, *d.expected)
	if err != nil || template.MayHave == nil {
		return err
	}
	addresses, err := s.heldAddresses(ctx, db, d.stack)
	if err != nil {
		return err
	}
	var problems fault.Problems
	for i, target := range d.task.Target {
		if !driver.Matches(target, addresses) && !template.MayHave(target) {
			problems.Add(fmt.Sprintf("target[%d]", i), "neither the template nor the state has %s%s",
				target, fault.Suggest(target, addresses))
		}
	}
	return problems.Err(invalidOrder)
}

// checkAddresses refuses one that the state lacks. The engine would take it for nothing to do.
func (s *Service) checkAddresses(ctx context.Context, db postgres.DB, stack *stacks.Stack, task Task) error {
	if task.Address == "" && len(task.Replace) == 0 {
		return nil
	}
	addresses, err := s.heldAddresses(ctx, db, stack)
	if err != nil {
		return err
	}
	var problems fault.Problems
	for i, address := range task.Replace {
		if !slices.Contains(addresses, address) {
			problems.Add(fmt.Sprintf("replace[%d]", i), "the state has no %s%s",
				address, fault.Suggest(address, addresses))
		}
	}
	if task.Address != "" && !driver.Matches(task.Address, addresses) {
		problems.Add("address", "the state has no %s%s", task.Address, fault.Suggest(task.Address, addresses))
	}
	if task.To != "" {
		mover, err := driver.With[driver.Addresser](s.Drivers, stack.Engine, driver.MoveResource)
		if err != nil {
			return err
		}
		if err := mover.CheckMove(task.Address, task.To); err != nil {
			problems.Add("to", "%s", err)
		} else if slices.Contains(addresses, task.To) {
			problems.Add("to", "the state has a %s already", task.To)
		}
	}
	return problems.Err(invalidOrder)
}

func (s *Service) heldAddresses(
	ctx context.Context, db postgres.DB, stack *stacks.Stack,
) (addresses []string, err error) {
	snapshot, err := s.States.Snapshot(ctx, db, stack.Now())
	if err != nil {
		return nil, err
	}
	for _, resource := range snapshot.Held() {
		addresses = append(addresses, resource.Address)
	}
	return addresses, nil
}
