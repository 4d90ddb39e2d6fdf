package stacks

import (
	"context"
	"fmt"

	"cmpd/internal/capi/terraform"
	"cmpd/internal/catalog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// RequestNumber is the order's number as ServiceNow writes that of a requested item.
func (o *Order) RequestNumber() string { return fmt.Sprintf("RITM%07d", o.Number) }

// Submitted gives an order's stack, and its values for the variables that the form asks for, with secrets masked.
// It gives no values once the item or the account is gone, since nothing then says which of them may be shown.
func (s *Service) Submitted(ctx context.Context, order *Order) (*Stack, map[string]any, error) {
	stack, err := findStack(ctx, s.Pool, order.StackID)
	if err != nil {
		return nil, nil, err
	}
	_, inputs, err := s.stored(ctx, s.Pool, order.ID)
	if err != nil || inputs == nil {
		return stack, nil, err
	}
	values, err := s.shownValues(ctx, stack, *inputs)
	if fault.CodeOf(err) != fault.Internal {
		err = nil
	}
	return stack, values, err
}

func (s *Service) shownValues(ctx context.Context, stack *Stack, inputs catalog.Inputs) (map[string]any, error) {
	form, err := s.Catalog.Form(ctx, s.Pool, catalog.FormRequest{Caller: auth.Server, Item: stack.Item, Account: stack.Account})
	if err != nil {
		return nil, err
	}
	access, err := s.access(ctx, s.Pool, stack)
	if err == nil {
		access, err = s.Catalog.Reach(ctx, s.Pool, access, inputs)
	}
	if err != nil {
		return nil, err
	}
	var redactor seal.Redactor
	_, builtIn, err := s.Catalog.Parameters(ctx, s.Pool, inputs, access, &redactor)
	given, _ := builtIn[terraform.TemplateParameters].(map[string]any)
	values := map[string]any{}
	for _, property := range form.Properties {
		// The template may have marked a variable as sensitive since the order.
		if value, ok := given[property.Name]; ok && property.Schema.WriteOnly {
			values[property.Name] = seal.Mask
		} else if ok {
			values[property.Name] = redactor.Value(value)
		}
	}
	return values, err
}
