package api

import (
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/catalog"
	"cmpd/internal/environments"
	"cmpd/internal/leases"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// EnvironmentID is the environment in a route.
type EnvironmentID struct {
	Name string `path:"environment" doc:"The environment's name or id."`
}

type environmentReply = Reply[*environments.Environment]

func changing[T any](spec, summary string) route {
	return route{
		spec: spec, summary: summary, status: http.StatusAccepted,
		body: reflect.TypeFor[T](), reply: reflect.TypeFor[environments.Environment](),
	}
}

// submitChange places a change of an environment, and waits for it if that is asked for.
func (r *routes) submitChange(
	ctx context.Context, caller auth.Caller, in Ordering,
	place func(orders.Submission) (*environments.Environment, error),
) (*orderReply, error) {
	wait, err := in.duration()
	if err != nil {
		return nil, err
	}
	environment, err := place(orders.Submission{Caller: caller, IdempotencyKey: in.IdempotencyKey, DryRun: in.DryRun})
	if err != nil || in.DryRun {
		return &orderReply{Status: http.StatusOK, Body: map[string]bool{"valid": true}}, err
	}
	location := Prefix + "/environments/" + environment.ID
	if wait > 0 {
		environment, err = r.Environments.Environment(ctx, caller, environment.ID, wait)
	}
	return &orderReply{http.StatusAccepted, location, environment}, err
}

type environmentBody struct {
	EnvironmentID
	Payload
}

func editingEnvironment[T any](
	edit func(context.Context, auth.Caller, string, T) (*environments.Environment, error),
) func(context.Context, auth.Caller, *environmentBody) (*environmentReply, error) {
	return func(ctx context.Context, caller auth.Caller, in *environmentBody) (*environmentReply, error) {
		var request T
		if err := in.decode(maxOrderBody, &request); err != nil {
			return nil, err
		}
		return reply(edit(ctx, caller, in.Name, request))
	}
}

func (r *routes) environmentRoutes() {
	handle(r, changing[environments.CreateRequest]("POST /environments", "Order a blueprint as a new environment"),
		func(ctx context.Context, caller auth.Caller, in *struct {
			Ordering
			Payload
		},
		) (*orderReply, error) {
			var request environments.CreateRequest
			if err := in.decode(maxOrderBody, &request); err != nil {
				return nil, err
			}
			return r.submitChange(ctx, caller, in.Ordering,
				func(by orders.Submission) (*environments.Environment, error) {
					return r.Environments.Create(ctx, by, request)
				})
		})
	handle(r, changing[environments.OperateRequest](
		"POST /environments/{environment}/orders", "Update or destroy an environment"),
		func(ctx context.Context, caller auth.Caller, in *struct {
			EnvironmentID
			Ordering
			Payload
		},
		) (*orderReply, error) {
			var request environments.OperateRequest
			if err := in.decode(maxOrderBody, &request); err != nil {
				return nil, err
			}
			return r.submitChange(ctx, caller, in.Ordering,
				func(by orders.Submission) (*environments.Environment, error) {
					return r.Environments.Operate(ctx, by, in.Name, request)
				})
		})
	handle(r, route{
		spec: "POST /environments/{environment}/cancel", summary: "Stop an environment's change",
		status: http.StatusAccepted,
	},
		func(ctx context.Context, caller auth.Caller, in *EnvironmentID) (*environmentReply, error) {
			return reply(r.Environments.Cancel(ctx, caller, in.Name))
		})
	handle(r, route{
		spec:    "PATCH /environments/{environment}",
		summary: "Change an environment's owner, group, labels or protection",
		body:    reflect.TypeFor[stacks.Amendment](),
	}, editingEnvironment(r.Environments.Amend))
	handle(r, route{
		spec: "POST /environments/{environment}/extend", summary: "Move the end of an environment's lease",
		body: reflect.TypeFor[leases.Extension](),
	}, editingEnvironment(r.Environments.Extend))
	r.environmentReadRoutes()
}

func (r *routes) environmentReadRoutes() {
	handle(r, route{spec: "GET /environments/{environment}", summary: "Read an environment"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			EnvironmentID
			Waiting
		},
		) (*environmentReply, error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			return reply(r.Environments.Environment(ctx, caller, in.Name, wait))
		})
	handle(r, route{spec: "GET /environments", summary: "List environments, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			environments.Query
			Paging
		},
		) (*Reply[postgres.List[environments.Environment]], error) {
			return reply(r.Environments.Environments(ctx, caller, in.Query, in.page()))
		})
	handle(r, route{spec: "GET /environments/{environment}/form", summary: "Read the form of an environment's update"},
		func(ctx context.Context, caller auth.Caller, in *EnvironmentID) (*Reply[*catalog.Schema], error) {
			return reply(r.Environments.UpdateForm(ctx, caller, in.Name))
		})
	handle(r, route{spec: "GET /blueprints/{name}/form", summary: "Read a blueprint's order form"},
		func(ctx context.Context, caller auth.Caller, in *Named) (*Reply[*catalog.Schema], error) {
			return reply(r.Environments.Form(ctx, caller, in.Name))
		})
}
