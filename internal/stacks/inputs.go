package stacks

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// InputsLabel is what the inputs of an order are sealed under.
func InputsLabel(orderID string) string { return "inputs " + orderID }

// Inputs gives those of a revision or, for 0, those that the stack's state was last made from.
func (s *Service) Inputs(ctx context.Context, db postgres.DB, stack *Stack, revision int) (catalog.Inputs, error) {
	if revision != 0 {
		if err := stack.checkRevision("revision", revision); err != nil {
			return catalog.Inputs{}, err
		}
	}
	inputs, _, err := s.readInputs(ctx, db, stack, revision)
	return inputs, err
}

// CurrentInputs gives those that the stack's state was last made from, and the id of the order that had them.
func (s *Service) CurrentInputs(ctx context.Context, db postgres.DB, stack *Stack) (catalog.Inputs, string, error) {
	return s.readInputs(ctx, db, stack, 0)
}

func (s *Service) readInputs(
	ctx context.Context, db postgres.DB, stack *Stack, revision int,
) (inputs catalog.Inputs, orderID string, err error) {
	stored, err := selectInputs(ctx, db, stack.ID, revision)
	if errors.Is(err, pgx.ErrNoRows) {
		return inputs, "", fault.New(fault.Conflict, "the stack %s has no template and values yet", stack.Name)
	} else if err != nil {
		return inputs, "", fmt.Errorf("reading the stack's values: %w", err)
	}
	err = s.Key.OpenJSON(InputsLabel(stored.OrderID), stored.SealedInputs, &inputs)
	return inputs, stored.OrderID, err
}

// Access reads the stack's account as it is today, which must still be the one that holds its resources.
func (s *Service) Access(ctx context.Context, db postgres.DB, stack *Stack) (creds.Access, error) {
	access, err := s.Creds.Access(ctx, db, stack.Account, stack.Location)
	if err != nil {
		return access, err
	}
	if access.Account.AccountID != stack.AccountID {
		return access, fault.New(fault.Conflict, "the stack is in the account id %s, and the account %s now has %s",
			stack.AccountID, stack.Account, access.Account.AccountID)
	}
	return access, nil
}

// StackWithInputs is Stack, with the values that the stack was given and who takes its outputs, for a caller who may
// read them.
func (s *Service) StackWithInputs(ctx context.Context, caller auth.Caller, idOrName string) (*Stack, error) {
	stack, err := s.Stack(ctx, caller, idOrName)
	if err != nil || !stack.CanBeReadBy(caller) {
		return stack, err
	}
	if stack.TakenBy, err = selectTakenBy(ctx, s.Pool, stack.ID); err != nil {
		return nil, fmt.Errorf("looking for who takes its outputs: %w", err)
	}
	inputs, err := s.Inputs(ctx, s.Pool, stack, 0)
	if fault.CodeOf(err) == fault.Conflict {
		return stack, nil // it has only been previewed, or its adoption has not got that far
	} else if err != nil {
		return nil, err
	}
	redactor := &seal.Redactor{}
	if err := s.States.RecallSecrets(ctx, s.Pool, stack.ID, redactor); err != nil {
		return nil, err
	}
	values, err := s.Catalog.Values(ctx, s.Pool, inputs, redactor)
	if err != nil && fault.CodeOf(err) != fault.Internal {
		return stack, nil // without its template, nothing says which of them are secret
	} else if err != nil {
		return nil, err
	}
	stack.Inputs = map[string]any{}
	for name, value := range values {
		stack.Inputs[name] = redactor.Value(value)
	}
	return stack, nil
}
