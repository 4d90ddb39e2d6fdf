package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/impact"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/runner"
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

type fileReply struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (r *routes) stackRoutes() {
	handle(r, route{spec: "GET /stacks", summary: "List stacks, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			stacks.StackQuery
			Paging
		},
		) (*Reply[postgres.List[*stacks.Stack]], error) {
			return reply(r.Stacks.Stacks(ctx, caller, in.StackQuery, in.page()))
		})
	handle(r, route{spec: "GET /stacks/{stack}", summary: "Read a stack"},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*Reply[*stacks.Stack], error) {
			return reply(r.Stacks.StackWithInputs(ctx, caller, in.Stack))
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
		func(ctx context.Context, caller auth.Caller, in *StackID) (*fileReply, error) {
			state, err := r.Stacks.State(ctx, caller, in.Stack)
			return &fileReply{"application/json", state}, err
		})
	handle(r, route{spec: "GET /stacks/{stack}/revisions", summary: "List a stack's revisions, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			Paging
		},
		) (*Reply[postgres.List[stacks.Revision]], error) {
			return reply(r.Stacks.Revisions(ctx, caller, in.Stack, in.page()))
		})
	handle(r, route{spec: "GET /stacks/{stack}/impact", summary: "List what a destroy would affect outside the stack"},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*Reply[impact.Seen], error) {
			return reply(r.Orders.ImpactOfDestroy(ctx, caller, in.Stack))
		})
	handle(r, route{spec: "GET /stacks/{stack}/diff", summary: "Say what differs between two revisions"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			From int `query:"from" default:"-1" doc:"Left out, the revision before to. 0 is before the first."`
			To   int `query:"to" doc:"Left out, the newest."`
		},
		) (*Reply[stacks.Diff], error) {
			return reply(r.Stacks.Diff(ctx, caller, in.Stack, in.From, in.To))
		})
	handle(r, route{
		spec: "GET /stacks/{stack}/operations", summary: "List a stack's further operations, with their forms",
	},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*Reply[postgres.List[orders.Offered]], error) {
			offered, err := r.Orders.Operations(ctx, caller, in.Stack)
			return reply(postgres.List[orders.Offered]{Items: offered}, err)
		})
	handle(r, route{
		spec:    "GET /stacks/{stack}/export",
		summary: "Download a folder for the plain engine; audited", replyType: "application/gzip",
	},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*fileReply, error) {
			archive, err := r.Stacks.Export(ctx, caller, in.Stack)
			return &fileReply{"application/gzip", archive}, err
		})
	handle(r, route{spec: "GET /orders/{id}/state", summary: "Download the state file as an order left it; audited"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			OrderID
			SetAside bool `query:"set_aside" doc:"Gives the state that it could not make the stack's."`
		},
		) (*fileReply, error) {
			state, err := r.Orders.State(ctx, caller, in.ID, in.SetAside)
			return &fileReply{"application/json", state}, err
		})
	handle(r, route{spec: "GET /workers", summary: "List the workers"},
		func(ctx context.Context, caller auth.Caller, in *Paging) (*Reply[postgres.List[runner.WorkerStatus]], error) {
			return reply(runner.Workers(ctx, r.DB, caller, in.page()))
		})
	handle(r, ordering("POST /stacks/{stack}/settle",
		"Settle a resource: as absent, which gives 200 and the stack, or by an import, which it waits for",
		reflect.TypeFor[orders.SettleRequest]()), r.settle)
	handle(r, route{
		spec:    "POST /stacks/{stack}/proceed",
		summary: "Let a stack go on without the last state of an interrupted order's run",
		body:    reflect.TypeFor[orders.ProceedRequest](),
	}, r.proceed)
}

func (r *routes) proceed(ctx context.Context, caller auth.Caller, in *struct {
	StackID
	Payload
},
) (*Reply[*stacks.Stack], error) {
	var request orders.ProceedRequest
	if err := in.decode(maxOrderBody, &request); err != nil {
		return nil, err
	}
	if err := r.Orders.Proceed(ctx, caller, in.Stack, request); err != nil {
		return nil, err
	}
	return reply(r.Stacks.Stack(ctx, caller, in.Stack))
}

func (r *routes) settle(ctx context.Context, caller auth.Caller, in *struct {
	StackID
	Ordering
	Payload
},
) (*orderReply, error) {
	var request orders.SettleRequest
	if err := in.decode(maxOrderBody, &request); err != nil {
		return nil, err
	}
	in.Wait = cmp.Or(in.Wait, "10m")
	if !request.Absent {
		return r.submit(ctx, caller, in.Ordering, func(by orders.Submission) (*orders.Order, error) {
			return r.Orders.Settle(ctx, by, in.Stack, request)
		})
	}
	by := orders.Submission{Caller: caller, DryRun: in.DryRun}
	if _, err := r.Orders.Settle(ctx, by, in.Stack, request); err != nil {
		return nil, err
	}
	stack, err := r.Stacks.Stack(ctx, caller, in.Stack)
	return &orderReply{Status: http.StatusOK, Body: stack}, err
}
