package orders

import (
	"context"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/capi/deploy"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
)

// UpdateForm gives the form of an update, filled in with the stack's values. The change has what was chosen so far.
func (s *Service) UpdateForm(
	ctx context.Context, caller auth.Caller, idOrName string, change catalog.Change,
) (*catalog.Schema, error) {
	stack, err := stacks.Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	}
	if err := stack.RequireOperator(caller); err != nil {
		return nil, err
	}
	if err := stack.CheckLive(); err != nil {
		return nil, err
	}
	inputs, orderID, err := s.Stacks.CurrentInputs(ctx, s.Pool, stack)
	if err != nil {
		return nil, err
	}
	change.Caller = caller
	if change.Item != "" {
		if inputs, err = s.inputsAfterMove(ctx, stack, change); err != nil {
			return nil, err
		}
	}
	form, err := s.formOver(ctx, stack, inputs, change, &seal.Redactor{})
	if err != nil {
		return nil, err
	}
	form.BasedOn = orderID
	return form, nil
}

// inputsAfterMove gives those that the form of a move to another item starts from.
func (s *Service) inputsAfterMove(
	ctx context.Context, stack *stacks.Stack, change catalog.Change,
) (inputs catalog.Inputs, err error) {
	task := Task{OperateRequest: OperateRequest{Operation: blocks.UpdateStack, Change: change, Preview: true}}
	if err := s.checkMove(ctx, s.Pool, stack, &task); err != nil {
		return inputs, err
	}
	access, err := s.Stacks.Access(ctx, s.Pool, stack)
	if err != nil {
		return inputs, err
	}
	inputs, _, err = s.baseOf(ctx, s.Pool, stack, access, task)
	return inputs, err
}

// formOver gives the form of a change to some inputs of a stack. The redactor learns their secrets, and the stack's.
func (s *Service) formOver(
	ctx context.Context, stack *stacks.Stack, inputs catalog.Inputs, change catalog.Change, redactor *seal.Redactor,
) (*catalog.Schema, error) {
	access, err := s.Stacks.Access(ctx, s.Pool, stack)
	if err != nil {
		return nil, err
	}
	if err := s.States.RecallSecrets(ctx, s.Pool, stack.ID, redactor); err != nil {
		return nil, err
	}
	return s.Catalog.UpdateForm(ctx, s.Pool, inputs, access, change, redactor)
}

// Offered is a further operation that can be ordered on a stack.
type Offered struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Form        any    `json:"form" doc:"Its parameters, as JSON Schema."`
}

// Operations is OfferedOn for a stack that the caller may see.
func (s *Service) Operations(ctx context.Context, caller auth.Caller, idOrName string) ([]Offered, error) {
	stack, err := stacks.Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	}
	return s.OfferedOn(ctx, s.Pool, stack)
}

// OfferedOn lists the further operations of a stack's block, but for those that set a variable which its template
// lacks, or are for resources of which it has none.
func (s *Service) OfferedOn(ctx context.Context, db postgres.DB, stack *stacks.Stack) ([]Offered, error) {
	offered := []Offered{}
	if stack.EndedAt != nil {
		return offered, nil
	}
	access, err := s.Stacks.Access(ctx, db, stack)
	if err != nil {
		return nil, err
	}
	block, err := s.Blocks.Blocks.Get(ctx, db, access.Mapping.Block)
	if err != nil || len(block.Further()) == 0 {
		return offered, err
	}
	inputs, err := s.Stacks.Inputs(ctx, db, stack, 0)
	if err != nil {
		return nil, err
	}
	template, err := s.Catalog.Template(ctx, db, inputs)
	if err != nil {
		return nil, err
	}
	for _, operation := range block.Further() {
		cis, err := cmdb.OfTypes(ctx, db, stack.ID, operation.ResourceTypes)
		if err != nil {
			return nil, err
		}
		if len(missingVariables(template, operation)) == 0 && (len(cis) > 0 || len(operation.ResourceTypes) == 0) {
			offered = append(offered, Offered{operation.Name, operation.Description, catalog.OperationForm(operation)})
		}
	}
	return offered, nil
}

// Operation gives one of Operations, to a caller who may order it.
func (s *Service) Operation(
	ctx context.Context, caller auth.Caller, stack *stacks.Stack, name string,
) (Offered, error) {
	if err := stack.RequireOperator(caller); err != nil {
		return Offered{}, err
	}
	offered, err := s.Operations(ctx, caller, stack.ID)
	if err != nil {
		return Offered{}, err
	}
	i := slices.IndexFunc(offered, func(o Offered) bool { return o.Name == name })
	if i < 0 {
		return Offered{}, fault.New(fault.NotFound, "the stack %s has no such operation", stack.Name)
	}
	return offered[i], nil
}

// CanPreview reports whether an operation of a stack makes a plan. One with no Terraform step does not.
func (s *Service) CanPreview(ctx context.Context, stack *stacks.Stack, operation string) (bool, error) {
	access, err := s.Stacks.Access(ctx, s.Pool, stack)
	if err != nil {
		return false, err
	}
	_, steps, err := s.Steps(ctx, s.Pool, access, taskOf(operation))
	return err == nil && steps.Stateful(), err
}

// Submitted gives an order's stack, and its values for the variables that the form asks for, with secrets masked.
// It gives no values once the item or the account is gone, since nothing then says which of them may be shown.
func (s *Service) Submitted(ctx context.Context, order *Order) (*stacks.Stack, map[string]any, error) {
	stack, err := stacks.Get(ctx, s.Pool, order.StackID)
	if err != nil {
		return nil, nil, err
	}
	_, inputs, err := s.Stored(ctx, s.Pool, order.ID)
	if err != nil || inputs == nil {
		return stack, nil, err
	}
	values, err := s.shownValues(ctx, stack, *inputs)
	if fault.CodeOf(err) != fault.Internal {
		return stack, nil, nil
	}
	return stack, values, err
}

func (s *Service) shownValues(ctx context.Context, stack *stacks.Stack, inputs catalog.Inputs) (map[string]any, error) {
	form, err := s.Catalog.Form(ctx, s.Pool, catalog.FormRequest{
		Caller: auth.Server, Item: inputs.Item.Name, Account: stack.Account,
	})
	if err != nil {
		return nil, err
	}
	var redactor seal.Redactor
	access, err := s.Stacks.Access(ctx, s.Pool, stack)
	if err != nil {
		return nil, err
	}
	if access, err = s.Catalog.Reach(ctx, s.Pool, access, inputs); err != nil {
		return nil, err
	}
	_, builtIn, err := s.Catalog.Parameters(ctx, s.Pool, inputs, access, &redactor)
	if err != nil {
		return nil, err
	}
	given, _ := builtIn[deploy.TemplateParameters].(map[string]any)
	values := map[string]any{}
	for _, property := range form.Properties {
		// The template may have marked a variable as sensitive since the order.
		if value, ok := given[property.Name]; ok && property.Schema.WriteOnly {
			values[property.Name] = seal.Mask
		} else if ok {
			values[property.Name] = redactor.Value(value)
		}
	}
	return values, nil
}
