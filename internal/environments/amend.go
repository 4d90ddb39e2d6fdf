package environments

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// edit changes a live environment without an order. Change says what it did, for the audit log.
func (s *Service) edit(
	ctx context.Context, caller auth.Caller, idOrName string, change func(pgx.Tx, *Environment) (string, error),
) (*Environment, error) {
	var id string
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		environment, err := holdLive(ctx, tx, caller, idOrName)
		if err != nil {
			return err
		}
		done, err := change(tx, environment)
		if err != nil {
			return err
		}
		id = environment.ID
		return audit.Record(ctx, tx, caller, "change environment", environment.auditTarget()+", "+done)
	})
	if err != nil {
		return nil, err
	}
	return s.Environment(ctx, auth.Server, id, 0)
}

// Amend changes the owner, group, labels or protection of an environment's stacks, by the rules for one stack.
func (s *Service) Amend(
	ctx context.Context, caller auth.Caller, idOrName string, request stacks.Amendment,
) (*Environment, error) {
	return s.edit(ctx, caller, idOrName, func(tx pgx.Tx, environment *Environment) (string, error) {
		if err := environment.checkResting(); err != nil {
			return "", err
		}
		parts, err := stacks.HoldOfEnvironment(ctx, tx, environment.ID)
		if err != nil {
			return "", err
		} else if len(parts) == 0 {
			return "", fault.New(fault.Conflict, "the environment %s has no stack: update or destroy it",
				environment.Name)
		}
		for _, stack := range parts {
			own := request
			if request.Labels != nil {
				own.Labels = relabel(stack.Labels, environment.Labels, request.Labels)
			}
			if err := s.Stacks.AmendHeld(ctx, tx, caller, stack, own); err != nil {
				return "", err
			}
		}
		environment.Owner = *cmp.Or(request.Owner, &environment.Owner)
		environment.Group = *cmp.Or(request.Group, &environment.Group)
		if request.Labels != nil {
			environment.Labels = request.Labels
		}
		if err := s.keepCI(ctx, tx, environment, false, caller.Name); err != nil {
			return "", err
		}
		return jsonval.Text(request), fault.Wrap(updateHolders(ctx, tx, environment), "changing the environment")
	})
}

// relabel gives a stack's labels with its environment's new ones in the place of the old. Those of its own stay.
func relabel(own, before, after stacks.Labels) stacks.Labels {
	labels := stacks.Labels{}
	maps.Copy(labels, own)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		_, wasShared := before[key]
		return wasShared
	})
	maps.Copy(labels, after)
	return labels
}

// Cancel stops the change that an environment has under way. No further part starts, and its orders are cancelled.
func (s *Service) Cancel(ctx context.Context, caller auth.Caller, idOrName string) (*Environment, error) {
	var id string
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if err := defs.Hold(ctx, tx); err != nil {
			return err
		}
		environment, err := holdToOperate(ctx, tx, caller, idOrName)
		if err != nil {
			return err
		} else if environment.Status != stacks.Processing {
			return fault.New(fault.Conflict, "the environment %s has no change under way", environment.Name)
		}
		id = environment.ID
		return s.cancel(ctx, tx, caller, environment, "it was cancelled by "+caller.Name)
	})
	if err != nil {
		return nil, err
	}
	s.advance(ctx, id)
	return s.Environment(ctx, auth.Server, id, 0)
}

func (s *Service) cancel(ctx context.Context, tx pgx.Tx, caller auth.Caller, e *Environment, cause string) error {
	if _, err := stacks.HoldOfEnvironment(ctx, tx, e.ID); err != nil {
		return err
	}
	change, steps, err := newestChange(ctx, tx, e.ID)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if step.Status == StepWaiting {
			step.Status, step.Note = StepCancelled, cause
			err = updateStep(ctx, tx, change.ID, step)
		} else if step.Status == StepOrdered && !step.OrderEnded {
			err = s.Orders.CancelIn(ctx, tx, caller, step.OrderID)
		}
		if err != nil {
			return fmt.Errorf("cancelling the part %s: %w", step.Part, err)
		}
	}
	change.Due = true
	if err := updateChange(ctx, tx, e.ID, change); err != nil {
		return fmt.Errorf("storing the change's status: %w", err)
	}
	return audit.Record(ctx, tx, caller, "cancel", e.auditTarget())
}
