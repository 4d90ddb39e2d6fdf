package hooks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/environments"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// environment reads one that is of the webhook's blueprints.
func (c call) environment(ctx context.Context, idOrName string, wait time.Duration) (*environments.Environment, error) {
	found, err := c.Environments.Environment(ctx, c.caller, idOrName, 0)
	if err != nil {
		return nil, err
	} else if !slices.Contains(c.hook.Blueprints, found.Blueprint) {
		return nil, fault.New(fault.NotFound, "there is no environment %q", idOrName)
	}
	return c.Environments.Environment(ctx, c.caller, found.ID, wait)
}

// liveEnvironment gives nil if there is none of that name. One that is out of reach must not be reported as gone.
func (c call) liveEnvironment(ctx context.Context, request Request) (*environments.Environment, error) {
	live, err := c.Environments.Environment(ctx, auth.Server, request.Environment, 0)
	if fault.CodeOf(err) == fault.NotFound || err == nil && live.EndedAt != nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if live, err = c.environment(ctx, request.Environment, 0); err != nil {
		return nil, err
	}
	if cmp.Or(request.Blueprint, live.Blueprint) != live.Blueprint ||
		cmp.Or(request.Account, live.Account) != live.Account ||
		cmp.Or(request.Location, live.Location) != live.Location {
		return nil, fault.New(fault.Conflict,
			"the environment %s is of the blueprint %s, and neither that nor its place can change", live.Name,
			live.Blueprint)
	}
	return live, nil
}

// actOnEnvironment ensures, previews or destroys one. A destroy does no harm to one that is gone, or on its way.
func (c call) actOnEnvironment(ctx context.Context, key string, request Request) (outcome Outcome, err error) {
	live, err := c.liveEnvironment(ctx, request)
	if err != nil {
		return outcome, err
	}
	by, change := c.submission(key), environments.OperateRequest{Operation: blocks.DeleteStack}
	by.AsSent, outcome.Accepted = request, true
	if request.Action != Destroy {
		change = environments.OperateRequest{
			Operation: blocks.UpdateStack, Parameters: request.Parameters, Preview: request.Action == Preview,
		}
	}
	switch {
	case live == nil && request.Action == Destroy:
		return noAction("there is no live environment named %s", request.Environment), nil
	case live == nil:
		blueprint, errChoice := c.hook.blueprintOr(request.Blueprint)
		if errChoice != nil {
			return outcome, errChoice
		}
		outcome.Environment, err = c.Environments.Create(ctx, by, environments.CreateRequest{
			Blueprint: blueprint, Name: request.Environment, Parameters: request.Parameters,
			Placement: request.Placement,
			Group:     request.Group, Lease: request.Lease, Preview: change.Preview,
		})
	case request.Action == Destroy && live.Status == stacks.Processing &&
		live.Change.Operation == blocks.DeleteStack && !live.Change.Preview:
		outcome.Environment = live
	default:
		outcome.Environment, err = c.Environments.Operate(ctx, by, live.ID, change)
	}
	return outcome, err
}

// blueprintOr gives the blueprint that is named, else the webhook's only one.
func (h *Webhook) blueprintOr(named string) (string, error) {
	switch {
	case named == "" && len(h.Blueprints) == 1:
		return h.Blueprints[0], nil
	case named == "":
		return "", fault.At("blueprint", "this is required")
	case !slices.Contains(h.Blueprints, named):
		return "", fault.New(fault.Forbidden, "the blueprint %.200q is not among this webhook's: %s",
			named, strings.Join(h.Blueprints, ", "))
	}
	return named, nil
}
