package stacks

import (
	"context"
	"fmt"
	"time"

	"cmpd/internal/audit"
	"cmpd/internal/auth"
	"cmpd/internal/defs"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/tfstate"

	"github.com/jackc/pgx/v5"
)

// The statuses of a stack.
const (
	Processing = "processing"
	Active     = "active"
	Error      = "error"
	Terminated = "terminated"
)

// Stack is what was ordered.
type Stack struct {
	ID              string         `json:"id"`
	Name            string         `json:"name"`
	Status          string         `json:"status" enum:"processing,active,error,terminated"`
	Item            string         `json:"item"`
	Owner           string         `json:"owner"`
	Group           string         `json:"group"`
	Account         string         `json:"account"`
	AccountID       string         `json:"account_id"`
	Location        string         `json:"location"`
	Revision        int            `json:"revision"`
	TemplateVersion string         `json:"template_version"`
	Outputs         map[string]any `json:"outputs" doc:"By name, with sensitive ones masked."`
	CreatedAt       time.Time      `json:"created_at"`
	EndedAt         *time.Time     `json:"ended_at,omitempty"`

	restingStatus string
	lockOrder     *string
	fence         int64
}

func selectStacks(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Stack, error) {
	rows, _ := db.Query(ctx, `
		SELECT id, name, status, item, owner, group_name, account, account_id, location, revision,
		       coalesce((SELECT template_version FROM revisions WHERE stack_id = s.id AND number = s.revision), ''),
		       coalesce(outputs, '{}'), created_at, ended_at, resting_status, lock_order, lock_fence
		FROM stacks s `+clauses, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Stack, error) {
		var s Stack
		var outputs []byte
		if err := row.Scan(&s.ID, &s.Name, &s.Status, &s.Item, &s.Owner, &s.Group, &s.Account, &s.AccountID, &s.Location, &s.Revision,
			&s.TemplateVersion, &outputs, &s.CreatedAt, &s.EndedAt, &s.restingStatus, &s.lockOrder, &s.fence); err != nil {
			return nil, err
		}
		return &s, jsonval.Unmarshal(outputs, &s.Outputs)
	})
}

// findStack takes an id or a name. A name finds the stack that has not ended, else the newest one that has.
func findStack(ctx context.Context, db postgres.DB, idOrName string) (*Stack, error) {
	clauses := `WHERE name = $1 ORDER BY ended_at IS NULL DESC, id DESC LIMIT 1`
	if postgres.IsID(idOrName) {
		clauses = `WHERE id = $1`
	}
	stacks, err := selectStacks(ctx, db, clauses, postgres.Text(idOrName))
	if err != nil {
		return nil, fmt.Errorf("reading the stack: %w", err)
	}
	if len(stacks) == 0 {
		return nil, fault.New(fault.NotFound, "there is no stack %q", idOrName)
	}
	return stacks[0], nil
}

// holdStack reads a stack under its row lock, which every change of its orders' statuses takes first.
func holdStack(ctx context.Context, tx pgx.Tx, id string) (*Stack, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM stacks WHERE id = $1 FOR NO KEY UPDATE`, id); err != nil {
		return nil, err
	}
	return findStack(ctx, tx, id)
}

// Stack reads a stack by its id or name.
func (s *Service) Stack(ctx context.Context, idOrName string) (*Stack, error) {
	return findStack(ctx, s.Pool, idOrName)
}

// StackQuery narrows a list of stacks. Empty fields don't.
type StackQuery struct {
	Name    string `query:"name"`
	Status  string `query:"status" enum:"processing,active,error,terminated,unmanaged"`
	Item    string `query:"item"`
	Account string `query:"account"`
	Owner   string `query:"owner"`
	Group   string `query:"group"`
}

// Stacks lists stacks, newest first.
func (s *Service) Stacks(ctx context.Context, query StackQuery, page postgres.Page) (list postgres.List[*Stack], err error) {
	var filter postgres.Filter
	filter.AddIf("name = ?", query.Name)
	filter.AddIf("status = ?", query.Status)
	filter.AddIf("item = ?", query.Item)
	filter.AddIf("account = ?", query.Account)
	filter.AddIf("owner = ?", query.Owner)
	filter.AddIf("group_name = ?", query.Group)
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return list, err
	}
	stacks, err := selectStacks(ctx, s.Pool, clauses, filter.Args...)
	return postgres.Cut(page, stacks, func(s *Stack) string { return s.ID }), err
}

// State gives a stack's state file, secrets and all.
func (s *Service) State(ctx context.Context, caller auth.Caller, idOrName string) ([]byte, error) {
	stack, state, err := s.currentState(ctx, idOrName)
	if err != nil {
		return nil, err
	}
	return state, audit.Record(ctx, s.Pool, caller, "read state", "stack "+stack.Name+" "+stack.ID)
}

// Output gives one output in clear.
func (s *Service) Output(ctx context.Context, caller auth.Caller, idOrName, name string) (any, error) {
	stack, data, err := s.currentState(ctx, idOrName)
	if err != nil {
		return nil, err
	}
	state, err := tfstate.Parse(data)
	if err != nil {
		return nil, err
	}
	output, ok := state.Outputs[name]
	if !ok || stack.EndedAt != nil {
		return nil, fault.New(fault.NotFound, "the stack %s has no output %q%s", stack.Name, name, fault.Suggest(name, defs.Keys(stack.Outputs)))
	}
	return output.Value, audit.Record(ctx, s.Pool, caller, "reveal output "+name, "stack "+stack.Name+" "+stack.ID)
}

func (s *Service) currentState(ctx context.Context, idOrName string) (*Stack, []byte, error) {
	stack, err := s.Stack(ctx, idOrName)
	if err != nil {
		return nil, nil, err
	}
	state, err := s.loadState(ctx, s.Pool, stack.ID, stack.fence)
	if err == nil && state == nil {
		err = fault.New(fault.NotFound, "the stack %s has no state yet", stack.Name)
	}
	return stack, state, err
}

// Revision is what one order deployed.
type Revision struct {
	Number          int               `json:"number"`
	OrderID         string            `json:"order_id"`
	TemplateVersion string            `json:"template_version"`
	Engine          string            `json:"engine"`
	EngineVersion   string            `json:"engine_version"`
	Providers       map[string]string `json:"providers" doc:"The version of each provider, by its address."`
	CreatedAt       time.Time         `json:"created_at"`
}

// Revisions lists a stack's history, newest first.
func (s *Service) Revisions(ctx context.Context, idOrName string, page postgres.Page) (list postgres.List[Revision], err error) {
	stack, err := s.Stack(ctx, idOrName)
	if err != nil {
		return list, err
	}
	var filter postgres.Filter
	filter.Add("stack_id = ?", stack.ID)
	clauses, err := filter.Paged(page, "lpad(number::text, 10, '0')", true)
	if err != nil {
		return list, err
	}
	revisions, err := postgres.Rows[Revision](ctx, s.Pool,
		`SELECT number, order_id, template_version, engine, engine_version, providers, created_at FROM revisions`+clauses, filter.Args...)
	return postgres.Cut(page, revisions, func(r Revision) string { return fmt.Sprintf("%010d", r.Number) }), err
}
