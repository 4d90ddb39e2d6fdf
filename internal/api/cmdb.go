package api

import (
	"context"

	"cmpd/internal/auth"
	"cmpd/internal/cmdb"
	"cmpd/internal/postgres"
)

// CIID is the CI in a route.
type CIID struct {
	ID string `path:"id"`
}

type ciQuery struct {
	Paging
	Stack   string `query:"stack" doc:"A stack's id or name. Gives the CIs of its managed resources only."`
	Class   string `query:"class" doc:"Includes the classes below it."`
	Retired bool   `query:"retired" doc:"Gives the retired CIs instead of the live ones."`
}

func (r *routes) cmdbRoutes() {
	handle(r, route{spec: "GET /cis", summary: "List CIs"},
		func(ctx context.Context, _ auth.Caller, in *ciQuery) (*Reply[postgres.List[*cmdb.CI]], error) {
			query := cmdb.Query{Class: in.Class, Retired: in.Retired}
			if in.Stack != "" {
				stack, err := r.Stacks.Stack(ctx, in.Stack)
				if err != nil {
					return nil, err
				}
				query.StackID = stack.ID
			}
			return reply(cmdb.List(ctx, r.DB, query, in.page()))
		})
	handle(r, route{spec: "GET /cis/{id}", summary: "Read a CI"},
		func(ctx context.Context, _ auth.Caller, in *CIID) (*Reply[*cmdb.CI], error) {
			return reply(cmdb.Get(ctx, r.DB, in.ID))
		})
	handle(r, route{spec: "GET /cis/{id}/relations", summary: "List a CI's relations"},
		func(ctx context.Context, _ auth.Caller, in *struct {
			CIID
			Paging
		},
		) (*Reply[postgres.List[cmdb.Relation]], error) {
			return reply(cmdb.Relations(ctx, r.DB, in.ID, in.page()))
		})
}
