package api

import (
	"context"
	"reflect"

	"cmpd/internal/platform/auth"
	"cmpd/internal/schedules"
)

func (r *routes) scheduleRoutes() {
	handle(r, route{spec: "GET /stacks/{stack}/schedule", summary: "Say when schedules will act on a stack, and have"},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*Reply[schedules.Times], error) {
			return reply(r.Schedules.Times(ctx, caller, in.Stack))
		})
	handle(r, route{
		spec: "POST /stacks/{stack}/skip", summary: "Leave out a stack's next scheduled stop, or another operation",
		body: reflect.TypeFor[schedules.Skip](), bodyIsOptional: true,
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			Payload
		},
		) (*Reply[schedules.Times], error) {
			var skip schedules.Skip
			if err := in.decode(maxOrderBody, &skip); err != nil {
				return nil, err
			}
			return reply(r.Schedules.Skip(ctx, caller, in.Stack, skip))
		})
}
