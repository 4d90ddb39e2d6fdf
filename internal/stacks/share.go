package stacks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

const maxSharedWith = 100

// Taker is a stack that takes another's outputs, or a user who has read them as a remote state.
type Taker struct {
	Stack   string     `json:"stack,omitempty"`
	Owner   string     `json:"owner,omitempty" doc:"That stack's."`
	Group   string     `json:"group,omitempty" db:"group_name"`
	Outputs []string   `json:"outputs,omitempty" doc:"Those that the stack takes."`
	User    string     `json:"user,omitempty" db:"reader"`
	ReadAt  *time.Time `json:"read_at,omitempty" doc:"When the user last read them."`
}

// SharedOutputs are all that a group gets to know of a stack that shares them with it.
type SharedOutputs struct {
	Stack   string         `json:"stack"`
	StackID string         `json:"stack_id"`
	Outputs map[string]any `json:"outputs" doc:"Those that are not sensitive, by name."`
}

// checkSharing gives the groups in order, and each once.
func (s *Service) checkSharing(ctx context.Context, db postgres.DB, groups []string) ([]string, error) {
	if len(groups) > maxSharedWith {
		return nil, fault.At("share_outputs_with", "a stack shares its outputs with up to %d groups", maxSharedWith)
	}
	for i, group := range groups {
		if _, err := s.Users.Groups.Get(ctx, db, group); err != nil {
			return nil, asProblem(err, fmt.Sprintf("share_outputs_with[%d]", i), "there is no group %q", group)
		}
	}
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(groups)))...), nil
}

// FindSource is Find for a stack whose outputs the caller may take. Of one that they may not read, they must be told
// nothing but its name, and the outputs that are not sensitive.
func FindSource(ctx context.Context, db postgres.DB, caller auth.Caller, idOrName string) (*Stack, error) {
	return findAmong(ctx, db, sourcesOf(caller), idOrName)
}

// plainOutputs gives those of the outputs that have nothing masked.
func (stack *Stack) plainOutputs() map[string]any {
	plain := maps.Clone(stack.Outputs)
	maps.DeleteFunc(plain, func(_ string, shown any) bool { return strings.Contains(jsonval.Text(shown), seal.Mask) })
	return plain
}

// secretsOf gives what is sensitive in an output of the stack's state, or masked although its author did not mark it.
func (stack *Stack) secretsOf(name string, output driver.Output) []any {
	if output.Sensitive {
		return []any{output.Value}
	}
	return masked(output.Value, stack.Outputs[name])
}

// notShared is the same for an output that is sensitive, and for one that the stack does not have.
func (stack *Stack) notShared(name string) error {
	return fault.New(fault.NotFound, "the stack %s shares no output %q%s",
		stack.Name, name, fault.Suggest(name, defs.Keys(stack.plainOutputs())))
}

// SharedWith lists the stacks that share their outputs with one of the caller's groups, newest first.
func (s *Service) SharedWith(
	ctx context.Context, caller auth.Caller, search string, page postgres.Page,
) (list postgres.List[SharedOutputs], err error) {
	found, err := selectSharing(ctx, s.Pool, caller, search, page)
	if err != nil {
		return list, err
	}
	shared := make([]SharedOutputs, len(found))
	for i, stack := range found {
		shared[i] = SharedOutputs{Stack: stack.Name, StackID: stack.ID, Outputs: stack.plainOutputs()}
	}
	return postgres.Cut(page, shared, func(one SharedOutputs) string { return one.StackID }), nil
}

// RemoteState gives a state that has only a stack's outputs. The sensitive ones are there for a caller who may reveal
// them, which is audited.
func (s *Service) RemoteState(ctx context.Context, caller auth.Caller, idOrName string) ([]byte, error) {
	stack, err := FindSource(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	} else if stack.EndedAt != nil {
		return nil, fault.New(fault.NotFound, "the stack %s is %s, and has no outputs", stack.Name, stack.Status)
	}
	data, err := s.States.Load(ctx, s.Pool, stack.Now())
	if err != nil {
		return nil, err
	} else if data == nil {
		return nil, fault.New(fault.NotFound, "the stack %s has no outputs yet", stack.Name)
	}
	snapshot, err := s.Drivers.Inspect(stack.Engine, data)
	if err != nil {
		return nil, err
	}
	given := map[string]driver.Output{}
	for _, name := range defs.Keys(snapshot.Outputs) {
		output := snapshot.Outputs[name]
		if output.Sensitive = len(stack.secretsOf(name, output)) > 0; output.Sensitive {
			if !stack.CanBeOperatedBy(caller) {
				continue
			}
			if err := audit.Record(ctx, s.Pool, caller, "reveal output "+name, stack.auditTarget()); err != nil {
				return nil, err
			}
		}
		given[name] = output
	}
	if err := upsertReader(ctx, s.Pool, stack.ID, caller.Name); err != nil {
		return nil, fmt.Errorf("noting who has read the outputs: %w", err)
	}
	return s.OutputsFormat(given)
}
