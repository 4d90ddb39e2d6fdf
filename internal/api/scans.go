package api

import (
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/scans"
)

func (r *routes) scanRoutes() {
	handle(r, route{
		spec: "POST /service-accounts/{name}/scan", summary: "Read what an account has into the CMDB",
		status: http.StatusAccepted, reply: reflect.TypeFor[scans.Scan](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Name string `path:"name"`
			Ordering
		},
		) (*orderReply, error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			by := orders.Submission{Caller: caller, IdempotencyKey: in.IdempotencyKey, DryRun: in.DryRun}
			id, err := r.Scans.Start(ctx, by, in.Name)
			if err != nil || in.DryRun {
				return &orderReply{Status: http.StatusOK, Body: map[string]bool{"valid": true}}, err
			}
			scan, err := r.Scans.Scan(ctx, caller, id, wait)
			return &orderReply{http.StatusAccepted, Prefix + "/scans/" + id, scan}, err
		})
	handle(r, route{spec: "GET /scans", summary: "List scans, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			scans.Query
			Paging
		},
		) (*Reply[postgres.List[scans.Scan]], error) {
			return reply(r.Scans.Scans(ctx, caller, in.Query, in.page()))
		})
	handle(r, route{spec: "GET /scans/{id}", summary: "Read a scan"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			ID string `path:"id"`
			Waiting
		},
		) (*Reply[*scans.Scan], error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			return reply(r.Scans.Scan(ctx, caller, in.ID, wait))
		})
}
