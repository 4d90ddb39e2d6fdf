package api

import (
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/cmdbsync"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

func (r *routes) syncRoutes() {
	handle(r, route{spec: "GET /cmdb-syncs/{name}/status", summary: "Say how far a sync has got"},
		func(ctx context.Context, caller auth.Caller, in *Named) (*Reply[cmdbsync.Status], error) {
			return reply(r.Syncs.Status(ctx, caller, in.Name))
		})
	handle(r, route{spec: "GET /cmdb-syncs/{name}/refusals", summary: "List what a sync's instance has refused"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Paging
		},
		) (*Reply[postgres.List[cmdbsync.Refusal]], error) {
			return reply(r.Syncs.Refusals(ctx, caller, in.Name, in.page()))
		})
	handle(r, route{
		spec: "POST /cmdb-syncs/{name}/resend", summary: "Send again what was refused, some CIs, or everything",
		status: http.StatusAccepted, body: reflect.TypeFor[cmdbsync.Resend](), bodyIsOptional: true,
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Payload
		},
		) (*Reply[cmdbsync.Status], error) {
			var what cmdbsync.Resend
			if err := in.decode(maxOrderBody, &what); err != nil {
				return nil, err
			}
			return reply(r.Syncs.Resend(ctx, caller, in.Name, what))
		})
}
