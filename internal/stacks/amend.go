package stacks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"
)

// Edit changes a live stack without an order. Change says what it did, for the audit log.
func (s *Service) Edit(
	ctx context.Context, caller auth.Caller, idOrName string, change func(tx pgx.Tx, stack *Stack) (string, error),
) (*Stack, error) {
	return s.edit(ctx, caller, idOrName, func(tx pgx.Tx, stack *Stack) (string, error) {
		if err := stack.CheckLive(); err != nil {
			return "", err
		}
		return change(tx, stack)
	})
}

// edit is Edit for a stack that may have ended.
func (s *Service) edit(
	ctx context.Context, caller auth.Caller, idOrName string, change func(tx pgx.Tx, stack *Stack) (string, error),
) (*Stack, error) {
	var id string
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		stack, err := HoldToOperate(ctx, tx, caller, idOrName)
		if err != nil {
			return err
		}
		done, err := change(tx, stack)
		if err != nil {
			return err
		}
		id = stack.ID
		return audit.Record(ctx, tx, caller, "change stack", fmt.Sprintf("stack %s %s, %s", stack.Name, stack.ID, done))
	})
	if err != nil {
		return nil, err
	}
	return s.Stack(ctx, auth.Server, id)
}

// Amendment is what can be changed of a stack without an order. What is left out stays.
type Amendment struct {
	Owner     *string `json:"owner,omitempty"`
	Group     *string `json:"group,omitempty" doc:"Empty takes it out of its group."`
	Protected *bool   `json:"protected,omitempty" doc:"Refuses to destroy or abandon it, at the end of its lease too."`
	Labels    Labels  `json:"labels,omitzero" doc:"Takes the place of all that it has."`

	ShareOutputsWith []string        `json:"share_outputs_with,omitzero" doc:"The groups that may take its outputs that are not sensitive. Takes the place of all that it has."`
	FormerBackend    *driver.Backend `json:"former_backend,omitempty" doc:"For operators, and with no other field. An empty object forgets it, also once the stack has ended."`
}

// Amend changes a stack's owner, group, protection, labels, sharing or former backend. The quotas of whoever gains
// it must have room.
func (s *Service) Amend(ctx context.Context, caller auth.Caller, idOrName string, request Amendment) (*Stack, error) {
	if backend := request.FormerBackend; backend != nil {
		if request.FormerBackend = nil; jsonval.Text(request) != "{}" {
			return nil, fault.At("former_backend", "change this in a request of its own")
		}
		return s.amendFormerBackend(ctx, caller, idOrName, *backend)
	}
	return s.Edit(ctx, caller, idOrName, func(tx pgx.Tx, stack *Stack) (string, error) {
		if request.Owner != nil && *request.Owner != stack.Owner || request.Group != nil &&
			*request.Group != stack.Group {
			if err := stack.CheckAlone("it has the owner and the group of that", "amend"); err != nil {
				return "", err
			}
		}
		return jsonval.Text(request), s.AmendHeld(ctx, tx, caller, stack, request)
	})
}

// AmendHeld is Amend for a stack whose row the transaction holds.
func (s *Service) AmendHeld(ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *Stack, request Amendment) error {
	amended := *stack
	amended.Owner, amended.Group = *cmp.Or(request.Owner, &stack.Owner), *cmp.Or(request.Group, &stack.Group)
	amended.Protected = *cmp.Or(request.Protected, &stack.Protected)
	if request.Labels != nil {
		amended.Labels = request.Labels
	}
	if request.ShareOutputsWith != nil {
		var err error
		if amended.ShareOutputsWith, err = s.checkSharing(ctx, tx, request.ShareOutputsWith); err != nil {
			return err
		}
	}
	var problems fault.Problems
	if request.FormerBackend != nil {
		problems.Add("former_backend", "each stack has its own")
	}
	amended.Labels.Check(&problems, "labels")
	if err := problems.Err("the request is not valid"); err != nil {
		return err
	}
	if err := s.permitAmendment(ctx, tx, caller, stack, &amended); err != nil {
		return err
	}
	gaining := policy.Holder{StackID: stack.ID}
	if amended.Owner != stack.Owner {
		if err := s.checkNewOwner(ctx, tx, "owner", amended.Owner); err != nil {
			return err
		}
		gaining.Owner = amended.Owner
	}
	if amended.Group != stack.Group && amended.Group != "" {
		if _, err := s.Users.Groups.Get(ctx, tx, amended.Group); err != nil {
			return asProblem(err, "group", "there is no group %q", amended.Group)
		}
		gaining.Group = amended.Group
	}
	if err := updateHolders(ctx, tx, &amended); err != nil {
		return fmt.Errorf("changing the stack: %w", err)
	}
	return s.Policies.Admit(ctx, tx, gaining)
}

// permitAmendment leaves to operators what would be a way round a quota or a lease.
func (s *Service) permitAmendment(ctx context.Context, tx pgx.Tx, caller auth.Caller, stack, amended *Stack) error {
	if caller.Can(auth.OperateAll) {
		return nil
	}
	ownerHasQuota, _, err := s.Policies.Bounds(ctx, tx, policy.Holder{Owner: stack.Owner})
	if err != nil {
		return err
	}
	newGroup, newOwner := amended.Group != stack.Group, amended.Owner != stack.Owner
	switch {
	case newGroup && !slices.Contains(caller.Groups, amended.Group):
		return caller.RequireTo(auth.OperateAll, "take a stack out of your own groups")
	case newOwner && ownerHasQuota:
		return caller.RequireTo(auth.OperateAll, "give away a stack that counts against a quota")
	case amended.Protected && !stack.Protected && stack.HasLease:
		return caller.RequireTo(auth.OperateAll, "protect a stack that has a lease")
	case stack.Status == Processing && (newOwner || newGroup):
		return fault.New(fault.Conflict, "the stack %s has an order that has not ended", stack.Name)
	}
	return nil
}

// checkNewOwner refuses a user who could neither update nor destroy a stack of their own.
func (s *Service) checkNewOwner(ctx context.Context, db postgres.DB, location, name string) error {
	owner, err := s.Users.Caller(ctx, db, name)
	if err != nil {
		return asProblem(err, location, "there is no enabled user %q", name)
	}
	if !owner.Can(auth.PlaceOrders) {
		return fault.At(location,
			"the user %s has no role that can look after a stack: give them the role requester first", name)
	}
	return nil
}

func asProblem(err error, location, format string, args ...any) error {
	if fault.CodeOf(err) == fault.Internal {
		return err
	}
	return fault.At(location, format, args...)
}

// HandOver gives every live stack of one user, who may be disabled, to another, whatever the quotas.
// It gives their names.
func (s *Service) HandOver(ctx context.Context, caller auth.Caller, from, to string) (names []string, err error) {
	if err := caller.RequireTo(auth.OperateAll, "hand over a user's stacks"); err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if err := s.checkNewOwner(ctx, tx, "to", to); err != nil {
			return err
		}
		if names, err = updateOwnerOfAll(ctx, tx, from, to); err != nil {
			return fmt.Errorf("handing the stacks over: %w", err)
		}
		if len(names) == 0 {
			if _, err := s.Users.Users.Get(ctx, tx, from); err != nil {
				return err
			}
		}
		slices.Sort(names)
		return audit.Record(ctx, tx, caller, "hand over",
			fmt.Sprintf("from %s to %s: %s", from, to, jsonval.Text(names)))
	})
	return names, err
}

// ForgetHolder refuses the deletion of a user or a group that has a live stack. Their ended ones are marked, so that
// whoever gets the name next does not see them.
func ForgetHolder(ctx context.Context, db postgres.DB, holder defs.Ref) error {
	column, advice, command := ownerColumn, "hand them over to another user", "cmpd hand-over "+holder.Name+" TO_USER"
	if holder.Kind == "Group" {
		column, advice, command = groupColumn, "give each another group", "cmpd amend STACK --group GROUP"
	}
	names, err := selectSomeLive(ctx, db, column, holder.Name)
	if err != nil {
		return fmt.Errorf("looking for live stacks: %w", err)
	} else if len(names) > 0 {
		return fault.WithCommand(fault.New(fault.Conflict, "%s is in use by live stacks, such as %s: %s",
			holder, strings.Join(names, ", "), advice), "%s", command)
	}
	return markHolderDeleted(ctx, db, column, holder.Name)
}
