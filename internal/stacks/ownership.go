package stacks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"

	"github.com/jackc/pgx/v5"
)

// edit changes a live stack without an order. Change says what it did, for the audit log.
func (s *Service) edit(ctx context.Context, caller auth.Caller, idOrName string, change func(tx pgx.Tx, stack *Stack) (string, error)) (stack *Stack, err error) {
	err = pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
		if stack, err = holdLive(ctx, tx, caller, idOrName); err != nil {
			return err
		}
		done, err := change(tx, stack)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "change stack", fmt.Sprintf("stack %s %s, %s", stack.Name, stack.ID, done))
	})
	if err != nil {
		return nil, err
	}
	return s.Stack(ctx, auth.Server, stack.ID)
}

// Amendment is what can be changed of a stack without an order. What is left out stays.
type Amendment struct {
	Owner     *string `json:"owner,omitempty"`
	Group     *string `json:"group,omitempty" doc:"Empty takes it out of its group."`
	Protected *bool   `json:"protected,omitempty" doc:"Refuses to destroy or abandon it, at the end of its lease too."`
}

// Amend changes a stack's owner, group or protection. The quotas of whoever gains it must have room.
func (s *Service) Amend(ctx context.Context, caller auth.Caller, idOrName string, request Amendment) (*Stack, error) {
	return s.edit(ctx, caller, idOrName, func(tx pgx.Tx, stack *Stack) (string, error) {
		owner, group, protected := *cmp.Or(request.Owner, &stack.Owner), *cmp.Or(request.Group, &stack.Group), *cmp.Or(request.Protected, &stack.Protected)
		gaining := policy.Holder{StackID: stack.ID}
		ownerIsBound, _, err := s.Policies.Bounds(ctx, tx, policy.Holder{Owner: stack.Owner})
		// Leaving a group or giving a stack away would be a way round a quota, and protection one round a lease.
		if group != stack.Group && !slices.Contains(caller.Groups, group) || owner != stack.Owner && ownerIsBound || protected && !stack.Protected && stack.leased {
			err = cmp.Or(err, caller.Require(auth.OperateAll))
		}
		if err != nil {
			return "", err
		}
		if stack.Status == Processing && (owner != stack.Owner || group != stack.Group) && !caller.Can(auth.OperateAll) {
			return "", fault.New(fault.Conflict, "the stack %s has an order that has not ended", stack.Name)
		}
		if owner != stack.Owner {
			if _, err := s.Users.Caller(ctx, tx, owner); err != nil {
				return "", asProblem(err, "owner", "there is no enabled user %q", owner)
			}
			gaining.Owner = owner
		}
		if group != stack.Group && group != "" {
			if _, err := s.Users.Groups.Get(ctx, tx, group); err != nil {
				return "", asProblem(err, "group", "there is no group %q", group)
			}
			gaining.Group = group
		}
		_, err = tx.Exec(ctx, `
			UPDATE stacks SET owner = $2, group_name = $3, protected = $4, expiry_due_at = CASE WHEN $4 OR NOT protected THEN expiry_due_at END
			WHERE id = $1`, stack.ID, owner, group, protected)
		return jsonval.Text(request), cmp.Or(err, s.Policies.Admit(ctx, tx, gaining))
	})
}

func asProblem(err error, location, format string, args ...any) error {
	if fault.CodeOf(err) == fault.Internal {
		return err
	}
	return fault.At(location, format, args...)
}

// HandOver gives every live stack of one user, who may be disabled, to another, whatever the quotas. It gives their names.
func (s *Service) HandOver(ctx context.Context, caller auth.Caller, from, to string) (names []string, err error) {
	if err := caller.Require(auth.OperateAll); err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if _, err := s.Users.Caller(ctx, tx, to); err != nil {
			return asProblem(err, "to", "there is no enabled user %q", to)
		}
		names, err = postgres.Column[string](ctx, tx, `UPDATE stacks SET owner = $2 WHERE owner = $1 AND ended_at IS NULL RETURNING name`, postgres.Text(from), to)
		if err == nil && len(names) == 0 {
			_, err = s.Users.Users.Get(ctx, tx, from)
		}
		slices.Sort(names)
		return cmp.Or(err, audit.Record(ctx, tx, caller, "hand over", fmt.Sprintf("from %s to %s: %s", from, to, jsonval.Text(names))))
	})
	return names, err
}

// Release refuses the deletion of a user or a group that has a live stack. Their ended ones are marked with a slash,
// which no name has, so that whoever gets the name next does not see them.
func Release(ctx context.Context, db postgres.DB, holder defs.Ref) error {
	column, advice := "owner", "cmpd hand-over gives them to another"
	if holder.Kind == "Group" {
		column, advice = "group_name", "cmpd amend STACK --group changes that"
	}
	names, err := postgres.Column[string](ctx, db, `SELECT name FROM stacks WHERE `+column+` = $1 AND ended_at IS NULL ORDER BY name LIMIT 10`, holder.Name)
	if err != nil {
		return err
	} else if len(names) > 0 {
		return fault.New(fault.Conflict, "%s is in use by live stacks, such as %s: %s", holder, strings.Join(names, ", "), advice)
	}
	_, err = db.Exec(ctx, `UPDATE stacks SET `+column+` = $1 || '/deleted' WHERE `+column+` = $1`, holder.Name)
	return err
}
