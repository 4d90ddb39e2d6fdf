package api

import (
	"context"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// CIID is the CI in a route.
type CIID struct {
	ID string `path:"id"`
}

type ciQuery struct {
	Paging
	Stack     string `query:"stack" doc:"A stack's id or name. Gives the CIs of its managed resources only."`
	Class     string `query:"class" doc:"Includes the classes below it."`
	Query     string `query:"query" doc:"An encoded query, such as state=on^tags.team=web."`
	Search    string `query:"search" doc:"A part of the name, object_id, address, ip_address, public_ip_address or fqdn."`
	Retired   bool   `query:"retired" doc:"Gives the retired CIs instead of the live ones."`
	Unowned   bool   `query:"unowned" doc:"Only what a scan has found, and no stack has."`
	Owner     string `query:"owner" doc:"That of the CI's stack."`
	Group     string `query:"group" doc:"That of the CI's stack."`
	AccountID string `query:"account_id" doc:"Only what scans have found in the account with this account_id."`
}

func (r *routes) cmdbRoutes() {
	handle(r, route{spec: "GET /cis", summary: "List CIs"},
		func(ctx context.Context, caller auth.Caller, in *ciQuery) (*Reply[postgres.List[*cmdb.CI]], error) {
			query := cmdb.Query{
				Class: in.Class, Encoded: in.Query, Text: in.Search, Retired: in.Retired,
				Unowned: in.Unowned, Owner: in.Owner, Group: in.Group, AccountID: in.AccountID,
			}
			if in.Stack != "" {
				stack, err := r.Stacks.Stack(ctx, caller, in.Stack)
				if err != nil {
					return nil, err
				}
				query.StackID = stack.ID
			}
			return reply(r.CMDB.List(ctx, caller, query, in.page()))
		})
	handle(r, route{spec: "GET /cis/{id}", summary: "Read a CI"},
		func(ctx context.Context, caller auth.Caller, in *CIID) (*Reply[*cmdb.CI], error) {
			ci, err := r.CMDB.Read(ctx, caller, in.ID)
			if err != nil {
				return nil, err
			}
			return reply(ci.WithSources(), nil)
		})
	handle(r, route{spec: "GET /cis/{id}/impact", summary: "List what depends on a CI, with stacks and owners"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			CIID
			Depth int `query:"depth" minimum:"1" maximum:"100" default:"100" doc:"How many relations to follow."`
			Limit int `query:"limit" minimum:"1" maximum:"10000" default:"1000"`
		},
		) (*Reply[cmdb.Impact], error) {
			return reply(r.CMDB.Impact(ctx, caller, in.ID, in.Depth, in.Limit))
		})
	handle(r, route{spec: "GET /cis/{id}/history", summary: "List a CI's changes, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			CIID
			Paging
		},
		) (*Reply[postgres.List[cmdb.Event]], error) {
			return reply(r.CMDB.History(ctx, caller, in.ID, in.page()))
		})
	handle(r, route{spec: "GET /cis/{id}/relations", summary: "List a CI's relations"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			CIID
			Paging
		},
		) (*Reply[postgres.List[cmdb.Relation]], error) {
			return reply(r.CMDB.Relations(ctx, caller, in.ID, in.page()))
		})
}
