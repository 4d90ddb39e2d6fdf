package api

import (
	"context"

	"cmpd/internal/auth"
	"cmpd/internal/postgres"
	"cmpd/internal/stacks"
)

// StackID is the stack in a route.
type StackID struct {
	Stack string `path:"stack" doc:"The stack's id or name."`
}

// Output is one output of a stack, in clear.
type Output struct {
	Value any `json:"value"`
}

type stateReply struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (r *routes) stackRoutes() {
	handle(r, route{spec: "GET /stacks", summary: "List stacks, newest first"},
		func(ctx context.Context, _ auth.Caller, in *struct {
			stacks.StackQuery
			Paging
		},
		) (*Reply[postgres.List[*stacks.Stack]], error) {
			return reply(r.Stacks.Stacks(ctx, in.StackQuery, in.page()))
		})
	handle(r, route{spec: "GET /stacks/{stack}", summary: "Read a stack"},
		func(ctx context.Context, _ auth.Caller, in *StackID) (*Reply[*stacks.Stack], error) {
			return reply(r.Stacks.Stack(ctx, in.Stack))
		})
	handle(r, route{spec: "GET /stacks/{stack}/outputs/{name}", summary: "Reveal an output; audited"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			Named
		},
		) (*Reply[Output], error) {
			value, err := r.Stacks.Output(ctx, caller, in.Stack, in.Name)
			return reply(Output{value}, err)
		})
	handle(r, route{spec: "GET /stacks/{stack}/state", summary: "Download the state file; audited"},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*stateReply, error) {
			state, err := r.Stacks.State(ctx, caller, in.Stack)
			return &stateReply{"application/json", state}, err
		})
	handle(r, route{spec: "GET /stacks/{stack}/revisions", summary: "List a stack's revisions, newest first"},
		func(ctx context.Context, _ auth.Caller, in *struct {
			StackID
			Paging
		},
		) (*Reply[postgres.List[stacks.Revision]], error) {
			return reply(r.Stacks.Revisions(ctx, in.Stack, in.page()))
		})
}
