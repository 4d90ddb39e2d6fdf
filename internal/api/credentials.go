package api

import (
	"context"

	"cmpd/internal/creds"
	"cmpd/internal/platform/auth"
)

func (r *routes) credentialRoutes() {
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
	handle(r, route{spec: "POST /service-accounts/{name}/test", summary: "Sign in as the account's runs would"},
		func(ctx context.Context, caller auth.Caller, in *struct{ Named }) (*Reply[creds.Trial], error) {
			return reply(r.Creds.TestAccount(ctx, r.DB, caller, in.Name))
		})
}
