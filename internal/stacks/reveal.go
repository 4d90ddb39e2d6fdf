package stacks

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/tarball"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// CurrentState gives a stack's state to a caller who may see the stack, and to whom permit has no objection.
func (s *Service) CurrentState(
	ctx context.Context, caller auth.Caller, idOrName string, permit func(*Stack, auth.Caller) error,
) (*Stack, []byte, error) {
	stack, err := Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, nil, err
	}
	if err := permit(stack, caller); err != nil {
		return nil, nil, err
	}
	data, err := s.States.Load(ctx, s.Pool, stack.Now())
	if err != nil {
		return nil, nil, err
	} else if data == nil {
		return nil, nil, fault.New(fault.NotFound, "the stack %s has no state yet", stack.Name)
	}
	return stack, data, nil
}

// RequireStateReader lets operators read a state, and its owner once the stack has been handed back.
func (stack *Stack) RequireStateReader(caller auth.Caller) error {
	if stack.Status == Unmanaged && stack.CanBeOperatedBy(caller) {
		return nil
	}
	return caller.RequireTo(auth.OperateAll, "read a stack's state")
}

func (stack *Stack) auditTarget() string { return "stack " + stack.Name + " " + stack.ID }

// State gives a stack's state, secrets and all.
func (s *Service) State(ctx context.Context, caller auth.Caller, idOrName string) ([]byte, error) {
	stack, data, err := s.CurrentState(ctx, caller, idOrName, (*Stack).RequireStateReader)
	if err != nil {
		return nil, err
	}
	return data, audit.Record(ctx, s.Pool, caller, "read state", stack.auditTarget())
}

// Output gives one output in clear.
func (s *Service) Output(ctx context.Context, caller auth.Caller, idOrName, name string) (any, error) {
	stack, data, err := s.CurrentState(ctx, caller, idOrName, (*Stack).RequireOperator)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.Drivers.Inspect(stack.Engine, data)
	if err != nil {
		return nil, err
	}
	if stack.EndedAt != nil {
		return nil, stack.lacksOutput(name)
	}
	value, err := s.outputOf(ctx, s.Pool, stack, snapshot, name)
	if err != nil {
		return nil, err
	}
	return value, audit.Record(ctx, s.Pool, caller, "reveal output "+name, stack.auditTarget())
}

// outputOf gives nil for an output that is null, which a state lacks. Only a stack that has been applied in whole tells
// that from one which is not there yet.
func (s *Service) outputOf(
	ctx context.Context, db postgres.DB, stack *Stack, snapshot *driver.Snapshot, name string,
) (any, error) {
	if output, ok := snapshot.Outputs[name]; ok {
		return output.Value, nil
	}
	if stack.Status != Active {
		return nil, fault.New(fault.NotFound,
			"the stack %s is not ready: its status is %s, and it has no output %q yet", stack.Name, stack.Status, name)
	}
	inputs, err := s.Inputs(ctx, db, stack, 0)
	if err != nil {
		return nil, err
	}
	template, err := s.Catalog.Template(ctx, db, inputs)
	if err != nil || slices.Contains(template.Outputs, name) {
		return nil, err
	}
	return nil, stack.lacksOutput(name)
}

func (stack *Stack) lacksOutput(name string) error {
	return fault.New(fault.NotFound, "the stack %s has no output %q%s",
		stack.Name, name, fault.Suggest(name, defs.Keys(stack.Outputs)))
}

// Export gives a tar.gz of a folder in which the plain engine takes the stack over.
func (s *Service) Export(ctx context.Context, caller auth.Caller, idOrName string) ([]byte, error) {
	stack, data, err := s.CurrentState(ctx, caller, idOrName, (*Stack).RequireStateReader)
	if err != nil {
		return nil, err
	}
	exporter, err := driver.With[driver.Exporter](s.Drivers, stack.Engine, driver.Export)
	if err != nil {
		return nil, err
	}
	exported, err := s.lastApplied(ctx, stack)
	if err != nil {
		return nil, err
	}
	exported.State, exported.Service = data, stack.Service
	if exported.Files, err = s.States.Files(ctx, s.Pool, stack.ID); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.Scratch, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.Scratch, "export")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := exporter.Export(ctx, exported, dir); err != nil {
		return nil, fmt.Errorf("exporting the stack: %w", err)
	}
	archive, err := tarball.Pack(dir, func(string, fs.FileInfo) bool { return true })
	if err != nil {
		return nil, fmt.Errorf("packing the export: %w", err)
	}
	return archive, audit.Record(ctx, s.Pool, caller, "export", stack.auditTarget())
}

// lastApplied gives all but the state of the last revision that has reached the state.
func (s *Service) lastApplied(ctx context.Context, stack *Stack) (exported driver.ExportedStack, err error) {
	revision, err := selectLastApplied(ctx, s.Pool, stack.ID)
	if err != nil {
		return exported, fmt.Errorf("reading the stack's last revision: %w", err)
	}
	exported.Deployment = revision.Deployment
	if exported.Recipe, err = s.Key.Open(recipeLabel(revision.OrderID), revision.SealedRecipe); err != nil {
		return exported, err
	}
	inputs, err := s.Inputs(ctx, s.Pool, stack, revision.Number)
	if err != nil {
		return exported, err
	}
	exported.Values = inputs.Values
	exported.Template, err = s.Catalog.Template(ctx, s.Pool, inputs)
	return exported, err
}
