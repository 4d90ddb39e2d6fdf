package api

import (
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/agents"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

func (r *routes) agentRoutes() {
	handle(r, route{spec: "GET /agents", summary: "List the agents"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Pool string `query:"pool"`
			Paging
		},
		) (*Reply[postgres.List[agents.Agent]], error) {
			return reply(r.Agents.Agents(ctx, caller, in.Pool, in.page()))
		})
	handle(r, route{
		spec: "POST /agent-pools/{name}/tokens", summary: "Make a token with which agents join a pool",
		status: http.StatusCreated, body: reflect.TypeFor[agents.TokenRequest](), bodyIsOptional: true,
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Payload
		},
		) (*Reply[agents.NewToken], error) {
			var request agents.TokenRequest
			if err := in.decode(maxSignInBody, &request); err != nil {
				return nil, err
			}
			return reply(r.Agents.Issue(ctx, caller, in.Name, request))
		})
	handle(r, route{spec: "GET /agent-pools/{name}/tokens", summary: "List a pool's tokens"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Paging
		},
		) (*Reply[postgres.List[agents.PoolToken]], error) {
			return reply(r.Agents.Tokens(ctx, caller, in.Name, in.page()))
		})
	handle(r, route{spec: "DELETE /agent-pools/{name}/tokens/{id}", summary: "Revoke a pool's token"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			ID string `path:"id"`
		},
		) (*struct{}, error) {
			return nil, r.Agents.Revoke(ctx, caller, in.Name, in.ID)
		})
}
