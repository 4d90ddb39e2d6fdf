package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
)

// loadState gives the stack's newest state up to the order with that fence; nil if there is none.
func (s *Service) loadState(ctx context.Context, db postgres.DB, stackID string, fence int64) ([]byte, error) {
	var sealed []byte
	err := db.QueryRow(ctx, `
		SELECT sealed_state FROM states WHERE stack_id = $1 AND fence <= $2 AND NOT set_aside ORDER BY fence DESC LIMIT 1`,
		stackID, fence).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return s.Key.Open("state "+stackID, sealed)
}

// parsedState is loadState with an empty state for none.
func (s *Service) parsedState(ctx context.Context, db postgres.DB, stackID string, fence int64) (*tfstate.State, error) {
	data, err := s.loadState(ctx, db, stackID, fence)
	if err != nil {
		return nil, err
	}
	return tfstate.ParseOrEmpty(data)
}

// currentState gives a stack's state to a caller who may see the stack, and of whom permit has no objection.
func (s *Service) currentState(ctx context.Context, caller auth.Caller, idOrName string, permit func(*Stack, auth.Caller) error) (*Stack, []byte, error) {
	stack, err := seeStack(ctx, s.Pool, caller, idOrName)
	if err == nil {
		err = permit(stack, caller)
	}
	if err != nil {
		return nil, nil, err
	}
	state, err := s.loadState(ctx, s.Pool, stack.ID, stack.fence)
	if err == nil && state == nil {
		err = fault.New(fault.NotFound, "the stack %s has no state yet", stack.Name)
	}
	return stack, state, err
}

// requireState lets operators read a state, and its owner once the stack has been handed back.
func (stack *Stack) requireState(caller auth.Caller) error {
	if stack.Status == Unmanaged && stack.Operates(caller) {
		return nil
	}
	return caller.Require(auth.OperateAll)
}

// stateOf gives the state as an order left it, or the one that it set aside.
func (s *Service) stateOf(ctx context.Context, db postgres.DB, order *Order, setAside bool) (state []byte, err error) {
	if !setAside {
		if state, err = s.loadState(ctx, db, order.StackID, order.fence); err == nil && state == nil {
			err = fault.New(fault.NotFound, "order %d has no state", order.Number)
		}
		return state, err
	}
	err = db.QueryRow(ctx, `SELECT sealed_state FROM states WHERE order_id = $1 AND set_aside`, order.ID).Scan(&state)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fault.New(fault.NotFound, "order %d has set no state aside", order.Number)
	} else if err != nil {
		return nil, err
	}
	return s.Key.Open("state "+order.StackID, state)
}

// State gives a stack's state file, secrets and all.
func (s *Service) State(ctx context.Context, caller auth.Caller, idOrName string) ([]byte, error) {
	stack, state, err := s.currentState(ctx, caller, idOrName, (*Stack).requireState)
	if err != nil {
		return nil, err
	}
	return state, audit.Record(ctx, s.Pool, caller, "read state", "stack "+stack.Name+" "+stack.ID)
}

// OrderState gives the state file as an order left it, or the one that it set aside.
func (s *Service) OrderState(ctx context.Context, caller auth.Caller, idOrNumber string, setAside bool) ([]byte, error) {
	order, err := seeOrder(ctx, s.Pool, caller, idOrNumber)
	if err = cmp.Or(err, caller.Require(auth.OperateAll)); err != nil {
		return nil, err
	}
	state, err := s.stateOf(ctx, s.Pool, order, setAside)
	if err != nil {
		return nil, err
	}
	return state, audit.Record(ctx, s.Pool, caller, "read state", "stack "+order.Stack+", order "+order.ID)
}

// Output gives one output in clear.
func (s *Service) Output(ctx context.Context, caller auth.Caller, idOrName, name string) (any, error) {
	stack, data, err := s.currentState(ctx, caller, idOrName, (*Stack).requireOperates)
	if err != nil {
		return nil, err
	}
	state, err := tfstate.Parse(data)
	if err != nil {
		return nil, err
	}
	output, ok := state.Outputs[name]
	if !ok || stack.EndedAt != nil {
		return nil, stack.lacksOutput(name)
	}
	return output.Value, audit.Record(ctx, s.Pool, caller, "reveal output "+name, "stack "+stack.Name+" "+stack.ID)
}

func (stack *Stack) lacksOutput(name string) error {
	return fault.New(fault.NotFound, "the stack %s has no output %q%s", stack.Name, name, fault.Suggest(name, defs.Keys(stack.Outputs)))
}

// recallSecrets teaches a redactor what the stack's earlier orders knew.
func (s *Service) recallSecrets(ctx context.Context, stackID string, redactor *seal.Redactor) error {
	var sealed []byte
	var secrets []any
	err := s.Pool.QueryRow(ctx, `SELECT sealed_secrets FROM stacks WHERE id = $1`, stackID).Scan(&sealed)
	err = cmp.Or(err, s.Key.OpenJSON("secrets "+stackID, sealed, &secrets))
	redactor.Add(secrets)
	return err
}
