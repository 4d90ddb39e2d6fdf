package api

import (
	"context"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

func (r *routes) auditRoute() {
	handle(r, route{spec: "GET /audit", summary: "List who did what, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			audit.Query
			Paging
		},
		) (*Reply[postgres.List[audit.Entry]], error) {
			return reply(audit.List(ctx, r.DB, caller, in.Query, in.page(), r.Defs.Plurals()))
		})
}
