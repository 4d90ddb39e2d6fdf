package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/issuer"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

type keysReply = Reply[postgres.List[issuer.Key]]

func (r *routes) issuerRoutes(router chi.Router) {
	router.Get(issuer.DiscoveryPath, publish(r, r.Issuer.Discovery))
	router.Get(issuer.KeysPath, publish(r, r.Issuer.PublicKeys))
	handle(r, route{spec: "GET /signing-keys", summary: "List the keys that sign the tokens of runs"},
		func(ctx context.Context, caller auth.Caller, _ *struct{}) (*keysReply, error) {
			return reply(r.Issuer.Keys(ctx, caller))
		})
	handle(r, route{
		spec: "POST /signing-keys/rotate", summary: "Publish a new signing key, and list the keys",
		body: reflect.TypeFor[issuer.Rotation](), bodyIsOptional: true,
	},
		func(ctx context.Context, caller auth.Caller, in *struct{ Payload }) (*keysReply, error) {
			var rotation issuer.Rotation
			if err := in.decode(maxSignInBody, &rotation); err != nil {
				return nil, err
			}
			return reply(r.Issuer.Rotate(ctx, caller, rotation))
		})
}

// publish serves a document that needs no token.
func publish[T any](r *routes, read func(context.Context) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		document, err := read(request.Context())
		if err != nil {
			r.refuse(w, request, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document) // one who has hung up asks again
	}
}
