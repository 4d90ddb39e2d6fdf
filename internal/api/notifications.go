package api

import (
	"context"

	"cmpd/internal/notify"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

type deliveryList = postgres.List[notify.Delivery]

func (r *routes) notificationRoutes() {
	handle(r, route{spec: "GET /deliveries", summary: "List notifications, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			notify.Query
			Paging
		},
		) (*Reply[deliveryList], error) {
			return reply(r.Notify.Deliveries(ctx, caller, in.Query, in.page()))
		})
	handle(r, route{
		spec: "POST /notifiers/{name}/test", summary: "Send a test message, and say how that went for each receiver",
	},
		func(ctx context.Context, caller auth.Caller, in *Named) (*Reply[deliveryList], error) {
			tried, err := r.Notify.Test(ctx, caller, in.Name)
			return reply(deliveryList{Items: tried}, err)
		})
}
