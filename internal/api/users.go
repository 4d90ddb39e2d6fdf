package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/api/gate"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/users"
)

// LoginPath is the route below Prefix that gives a token for a password.
const LoginPath = "/login"

// Identity is who a token or a session stands for, and on which server.
type Identity struct {
	Name          string    `json:"name"`
	Roles         []string  `json:"roles" nullable:"false" doc:"Their own and their groups'."`
	Groups        []string  `json:"groups" nullable:"false"`
	ExpiresAt     time.Time `json:"expires_at" doc:"The end of this token or session."`
	ServerVersion string    `json:"server_version"`
}

// Login asks for a token with a password.
type Login struct {
	User     string `json:"user"`
	Password string `json:"password"`
	users.TokenRequest
}

func (r *routes) userRoutes() {
	handle(r, route{spec: "GET /me", summary: "Say who is calling"},
		func(ctx context.Context, caller auth.Caller, _ *struct{}) (*Reply[Identity], error) {
			return reply(Identity{
				caller.Name, append([]string{}, caller.Roles...),
				append([]string{}, caller.Groups...), gate.SignIn(ctx).ExpiresAt, r.Version,
			}, nil)
		})
	handle(r, route{
		spec: "POST /users/{name}/tokens", summary: "Make an API token", status: http.StatusCreated,
		body: reflect.TypeFor[users.TokenRequest](),
	},
		func(ctx context.Context, _ auth.Caller, in *struct {
			Named
			Payload
		},
		) (*Reply[users.NewToken], error) {
			var request users.TokenRequest
			if err := in.decode(maxSignInBody, &request); err != nil {
				return nil, err
			}
			return reply(r.Users.Issue(ctx, gate.SignIn(ctx), in.Name, request))
		})
	r.api.OpenAPI().Paths[Prefix+"/users/{name}/tokens"].Post.RequestBody.Required = false
	handle(r, route{spec: "GET /users/{name}/tokens", summary: "List a user's API tokens"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Paging
		},
		) (*Reply[postgres.List[users.Token]], error) {
			return reply(r.Users.Tokens(ctx, caller, in.Name, in.page()))
		})
	handle(r, route{spec: "DELETE /users/{name}/tokens/{id}", summary: "Revoke an API token"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			ID string `path:"id"`
		},
		) (*struct{}, error) {
			return nil, r.Users.Revoke(ctx, caller, in.Name, in.ID)
		})
	handle(r, route{
		spec: "PUT /users/{name}/password", summary: "Set a user's password",
		body: reflect.TypeFor[users.PasswordChange](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Payload
		},
		) (*struct{}, error) {
			var change users.PasswordChange
			if err := in.decode(maxSignInBody, &change); err != nil {
				return nil, err
			}
			return nil, r.Users.SetPassword(ctx, caller, in.Name, change)
		})
}

// withSignIn adds the routes at which one signs in, and which so need no token.
func (r *routes) withSignIn(others Handler) Handler {
	browser, login := r.browserRoutes(), chi.NewRouter()
	login.Use(r.logRequests, r.Gate.Open(r.refuse))
	login.MethodNotAllowed(gate.NotAllowed(login, WriteProblem))
	login.Post(Prefix+LoginPath, r.login)
	return Handler{Routers: append(others.Routers, browser, login),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch path := request.URL.Path; {
			case path == Prefix+LoginPath:
				login.ServeHTTP(w, request)
			case strings.HasPrefix(path, AuthPrefix+"/"):
				browser.ServeHTTP(w, request)
			default:
				others.ServeHTTP(w, request)
			}
		})}
}

func (r *routes) login(w http.ResponseWriter, request *http.Request) {
	var login Login
	body := Payload{request.Body, request.ContentLength}
	if err := body.decode(maxSignInBody, &login); err != nil {
		r.refuse(w, request, err)
		return
	}
	ctx := request.Context()
	made, err := r.Users.Login(ctx, login.User, login.Password, gate.Caller(ctx).Source, login.TokenRequest)
	if err != nil {
		r.refuse(w, request, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(made) // the client is gone, and can be told nothing
}
