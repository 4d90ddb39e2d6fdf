package api

import (
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/rollouts"
)

// RolloutID is the rollout in a route, and how long to wait for it.
type RolloutID struct {
	ID string `path:"id"`
	Waiting
}

type rolloutReply = Reply[*rollouts.Rollout]

func (r *routes) rolloutRoutes() {
	handle(r, route{
		spec: "POST /rollouts", summary: "Move an item's stacks to a version, in waves", status: http.StatusAccepted,
		body: reflect.TypeFor[rollouts.Request](), reply: reflect.TypeFor[rollouts.Rollout](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Waiting
			DryRun bool `query:"dry_run" doc:"Only say which stacks would be in which wave: 200, or an error."`
			Payload
		},
		) (*orderReply, error) {
			var request rollouts.Request
			wait, err := in.duration()
			if err != nil {
				return nil, err
			} else if err := in.decode(maxOrderBody, &request); err != nil {
				return nil, err
			}
			rollout, err := r.Rollouts.Start(ctx, caller, request, in.DryRun)
			if err != nil || in.DryRun {
				return &orderReply{Status: http.StatusOK, Body: rollout}, err
			}
			location := Prefix + "/rollouts/" + rollout.ID
			rollout, err = r.Rollouts.Rollout(ctx, caller, rollout.ID, wait)
			return &orderReply{http.StatusAccepted, location, rollout}, err
		})
	handle(r, route{spec: "GET /rollouts", summary: "List rollouts, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			rollouts.Query
			Paging
		},
		) (*Reply[postgres.List[rollouts.Rollout]], error) {
			return reply(r.Rollouts.Rollouts(ctx, caller, in.Query, in.page()))
		})
	r.rolloutRoute("GET /rollouts/{id}", "Read a rollout", nil)
	r.rolloutRoute("POST /rollouts/{id}/pause", "Start no more of a rollout's stacks for now", r.Rollouts.Pause)
	r.rolloutRoute("POST /rollouts/{id}/resume", "Let a rollout go on, or give its wave the go-ahead",
		r.Rollouts.Resume)
	r.rolloutRoute("POST /rollouts/{id}/cancel", "End a rollout", r.Rollouts.Cancel)
}

// rolloutRoute steers a rollout, unless that is nil, and then reads it.
func (r *routes) rolloutRoute(spec, summary string, steer func(context.Context, auth.Caller, string) error) {
	handle(r, route{spec: spec, summary: summary},
		func(ctx context.Context, caller auth.Caller, in *RolloutID) (*rolloutReply, error) {
			wait, err := in.duration()
			if err == nil && steer != nil {
				err = steer(ctx, caller, in.ID)
			}
			if err != nil {
				return nil, err
			}
			return reply(r.Rollouts.Rollout(ctx, caller, in.ID, wait))
		})
}
