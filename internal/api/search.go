package api

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/search"
)

func (r *routes) searchRoute() {
	handle(r, route{spec: "GET /search", summary: "Find stacks, CIs and orders by a name, an id or an address"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Text  string `query:"q" doc:"A name, an id or an address, or a part of one, in any case."`
			Limit int    `query:"limit" minimum:"1" maximum:"200" default:"20" doc:"How many of each kind."`
		},
		) (*Reply[search.Results], error) {
			return reply(r.Search.Search(ctx, caller, in.Text, in.Limit))
		})
}
