// Package trials lets a designer try scripts, expressions and policies on real stacks and past orders. A trial changes
// nothing.
package trials

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/blocks"
	"cmpd/internal/cmdb"
	"cmpd/internal/costs"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/orders/plans"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/processors"
	"cmpd/internal/runner"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

// Service runs trials.
type Service struct {
	Pool     *pgxpool.Pool
	Runner   *runner.Runner
	Orders   *orders.Service
	Stacks   *stacks.Service
	States   state.Store
	Plans    plans.Store
	Drivers  driver.Set
	Blocks   *blocks.Service
	Scripts  *processors.Service
	Creds    *creds.Service
	Policies *policy.Service
	Costs    *costs.Service
	CMDB     *cmdb.Service
}

func (s *Service) scriptToTry(
	ctx context.Context, name string, scriptType processors.ScriptType, source string,
) (*processors.Script, error) {
	if source == "" {
		return s.Scripts.Find(ctx, s.Pool, name, scriptType)
	}
	return processors.Draft(ctx, name, scriptType, source)
}

// asLastOrdered gives the order that made a stack's state, as its steps saw it, and that state.
func (s *Service) asLastOrdered(
	ctx context.Context, caller auth.Caller, idOrName string, redactor *seal.Redactor,
) (blocks.Request, []byte, error) {
	stack, data, err := s.Stacks.CurrentState(ctx, caller, idOrName, (*stacks.Stack).RequireOperator)
	if err != nil {
		return blocks.Request{}, nil, err
	}
	if err := stack.CheckLive(); err != nil {
		return blocks.Request{}, nil, err
	}
	request, err := s.Runner.AsLastOrdered(ctx, stack, redactor)
	return request, data, err
}
