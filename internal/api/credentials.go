package api

import (
	"context"

	"cmpd/internal/creds"
	"cmpd/internal/platform/auth"
)

func (r *routes) credentialRoute() {
	handle(r, route{
		spec:    "POST /credentials/{name}/test",
		summary: "Read a credential's external fields, and ask AWS whose key it is",
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Account string `query:"account" doc:"Try it for this account only, which need not use it yet."`
		},
		) (*Reply[creds.Trial], error) {
			return reply(r.Creds.Test(ctx, r.DB, caller, in.Name, in.Account))
		})
}
