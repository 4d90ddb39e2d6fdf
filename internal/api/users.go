package api

import (
	"context"
	"net/http"

	"cmpd/internal/auth"
)

// Identity is who a token stands for, and on which server.
type Identity struct {
	Name          string `json:"name"`
	ServerVersion string `json:"server_version"`
}

// Token is a new API token. It is shown once.
type Token struct {
	Token string `json:"token"`
}

func (r *routes) userRoutes() {
	handle(r, route{spec: "GET /me", summary: "Say who is calling"},
		func(_ context.Context, caller auth.Caller, _ *struct{}) (*Reply[Identity], error) {
			return reply(Identity{caller.Name, r.Version}, nil)
		})
	handle(r, route{spec: "POST /users/{name}/tokens", summary: "Make an API token", status: http.StatusCreated},
		func(ctx context.Context, caller auth.Caller, in *Named) (*Reply[Token], error) {
			token, err := r.Users.Issue(ctx, caller, in.Name)
			return reply(Token{token}, err)
		})
}
