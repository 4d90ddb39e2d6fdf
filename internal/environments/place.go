package environments

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// CreateRequest orders a new environment.
type CreateRequest struct {
	Blueprint  string         `json:"blueprint"`
	Name       string         `json:"name" doc:"As a stack's. Its stacks are named NAME-PART."`
	Parameters map[string]any `json:"parameters,omitempty"`
	catalog.Placement
	orders.Reason
	OnBehalfOf string        `json:"on_behalf_of,omitempty" doc:"For operators: the user who is to own it."`
	Group      string        `json:"group,omitempty" maxLength:"200"`
	Labels     stacks.Labels `json:"labels,omitempty"`
	Lease      defs.Duration `json:"lease,omitempty" doc:"How long it lives, such as 3d. Left out, the blueprint and its items say."`
	Preview    bool          `json:"preview,omitempty" doc:"Only plans, and leaves the name free."`
}

// OperateRequest orders a change of an environment.
type OperateRequest struct {
	Operation  string         `json:"operation" doc:"UpdateStack or DeleteStack."`
	Parameters map[string]any `json:"parameters,omitempty" doc:"Those left out keep their values."`
	Unset      []string       `json:"unset,omitempty" doc:"Parameters that get their default back."`
	BasedOn    string         `json:"based_on,omitempty" doc:"The form's x-based-on. The change is refused if another has come since."`
	orders.Reason
	Preview bool `json:"preview,omitempty" doc:"Only plans."`
}

const invalidOrder = "the order is not valid"

var errDryRun = errors.New("dry run")

// Create orders a new environment. A dry run gives none.
func (s *Service) Create(ctx context.Context, by orders.Submission, request CreateRequest) (*Environment, error) {
	return s.submit(ctx, by, request, func(tx pgx.Tx) (*work, error) {
		return s.draftCreate(ctx, tx, by.Caller, request)
	})
}

// Operate orders the update or the destroy of an environment. A dry run gives none.
func (s *Service) Operate(
	ctx context.Context, by orders.Submission, idOrName string, request OperateRequest,
) (*Environment, error) {
	return s.submit(ctx, by, []any{idOrName, request}, func(tx pgx.Tx) (*work, error) {
		environment, err := holdLive(ctx, tx, by.Caller, idOrName)
		if err != nil {
			return nil, err
		}
		return s.draftChange(ctx, tx, by.Caller, environment, request)
	})
}

// submit checks and stores the change that draft makes, and places the orders of the parts that need no other.
func (s *Service) submit(
	ctx context.Context, by orders.Submission, request any, draft func(tx pgx.Tx) (*work, error),
) (*Environment, error) {
	if by.AsSent != nil {
		request = by.AsSent
	}
	digest := s.Key.Digest([]byte(jsonval.Text(request)))
	var id string
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
		if id, err = replayed(ctx, tx, by, digest); err != nil || id != "" {
			return err
		}
		if err := defs.Hold(ctx, tx); err != nil {
			return err
		}
		w, err := draft(tx)
		if err != nil {
			return err
		}
		if err := w.rehearse(ctx); err != nil {
			return err
		} else if by.DryRun {
			return errDryRun
		}
		id = w.environment.ID
		return w.store(ctx, by.IdempotencyKey, digest)
	})
	if errors.Is(err, errDryRun) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.advance(ctx, id)
	return s.Environment(ctx, auth.Server, id, 0)
}

// replayed gives the id of the environment that an earlier request under the same key changed, if there was one.
func replayed(ctx context.Context, tx pgx.Tx, by orders.Submission, digest []byte) (string, error) {
	if by.IdempotencyKey == "" || by.DryRun {
		return "", nil
	}
	earlier, err := selectByKey(ctx, tx, by.Caller.Name, by.IdempotencyKey)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("looking for a change with the same key: %w", err)
	case !bytes.Equal(earlier.RequestDigest, digest):
		return "", fault.At("Idempotency-Key", "this key was used for another request")
	}
	return earlier.EnvironmentID, nil
}

func (s *Service) draftCreate(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, request CreateRequest,
) (*work, error) {
	if err := caller.Require(auth.PlaceOrders); err != nil {
		return nil, err
	}
	blueprint, err := s.Blueprint(ctx, tx, caller, request.Blueprint)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return nil, fault.At("blueprint", "%s", err)
	case err != nil:
		return nil, err
	case !caller.IsGranted(blueprint.Groups):
		return nil, fault.New(fault.Forbidden, "you may not order %s: it is granted to none of your groups",
			blueprint.Name)
	}
	var problems fault.Problems
	environment := &Environment{
		ID: postgres.NewID(), Name: request.Name, Blueprint: blueprint.Name,
		Account: request.Account, Location: request.Location, Labels: request.Labels,
	}
	environment.Owner, environment.Group, err = s.Orders.ChooseHolder(
		ctx, tx, &problems, caller, request.OnBehalfOf, request.Group)
	if err != nil {
		return nil, err
	}
	if !orders.IsStackName(request.Name) {
		problems.Add("name", "an environment's name has letters, digits, dots, underscores and hyphens, "+
			"and does not look like an id")
	}
	request.Labels.Check(&problems, "labels")
	request.CheckComment(&problems)
	d := design{Blueprint: blueprint, Given: request.Parameters, Values: blueprint.fill(&problems, request.Parameters)}
	if err := problems.Err(invalidOrder); err != nil {
		return nil, err
	}
	change := &Change{Operation: blocks.CreateStack, Preview: request.Preview, Comment: request.Comment}
	w, err := s.draftWork(ctx, tx, caller, environment, change, d)
	if err != nil {
		return nil, err
	}
	lease, err := s.leaseTerms(ctx, tx, blueprint, w.steps)
	if err != nil {
		return nil, err
	}
	terms := stacks.Terms{
		Draft: request.Preview, Lease: lease.Choose(&problems, caller, request.Lease), LeaseWarning: lease.Warn.Value(),
	}
	if err := problems.Err(invalidOrder); err != nil {
		return nil, err
	}
	return w, insertEnvironment(ctx, tx, environment, terms)
}

func (s *Service) draftChange(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, environment *Environment, request OperateRequest,
) (*work, error) {
	if err := environment.checkResting(); err != nil {
		return nil, err
	}
	d, err := s.currentDesign(ctx, tx, environment.ID)
	if err != nil {
		return nil, err
	}
	if request.BasedOn != "" && request.BasedOn != d.changeID {
		return nil, fault.New(fault.Conflict, "the environment %s has been changed since its form was read",
			environment.Name)
	}
	var problems fault.Problems
	request.CheckComment(&problems)
	switch request.Operation {
	case blocks.UpdateStack:
		today, err := s.blueprintToday(ctx, tx, d)
		if err != nil {
			return nil, err
		}
		d.revise(&problems, today, request)
	case blocks.DeleteStack:
		if len(request.Parameters)+len(request.Unset) > 0 {
			problems.Add("parameters", "%s takes none", blocks.DeleteStack)
		}
	default:
		problems.Add("operation", "this must be %s or %s", blocks.UpdateStack, blocks.DeleteStack)
	}
	if err := problems.Err(invalidOrder); err != nil {
		return nil, err
	}
	change := &Change{Operation: request.Operation, Preview: request.Preview, Comment: request.Comment}
	w, err := s.draftWork(ctx, tx, caller, environment, change, d)
	if err != nil {
		return nil, err
	}
	return w, w.checkNewPartsEnd(ctx)
}

// revise lays a request over what was given before. A kept secret is dropped once its parameter is none.
func (d *design) revise(problems *fault.Problems, today *Blueprint, request OperateRequest) {
	known, given := today.parameterNames(), map[string]any{}
	for name, value := range d.Given {
		staysHidden := !d.Blueprint.isSensitive(name) || today.isSensitive(name)
		if slices.Contains(known, name) && staysHidden && !slices.Contains(request.Unset, name) {
			given[name] = value
		}
	}
	for i, name := range request.Unset {
		if !slices.Contains(known, name) {
			problems.Add(fmt.Sprintf("unset[%d]", i), "the blueprint has no parameter %q%s", name,
				fault.Suggest(name, known))
		}
	}
	maps.Copy(given, request.Parameters)
	d.Blueprint, d.Given, d.Values = today, given, today.fill(problems, given)
}

// store keeps a change that has passed its rehearsal.
func (w *work) store(ctx context.Context, key string, digest []byte) (err error) {
	change := w.change
	if change.SealedDesign, err = w.Key.SealJSON(designLabel(change.ID), w.design); err != nil {
		return err
	}
	if err := insertChange(ctx, w.tx, w.environment.ID, change, key, digest, w.steps); err != nil {
		return fmt.Errorf("storing the environment's change: %w", err)
	}
	target := w.environment.auditTarget() + ", blueprint " + w.environment.Blueprint
	if change.Preview {
		target += ", preview"
	} else if err := w.keepCI(ctx, w.tx, w.environment, false, w.caller.Name); err != nil {
		return err
	}
	return audit.Record(ctx, w.tx, w.caller, "order "+change.Operation, target)
}
