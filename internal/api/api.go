// Package api is the REST API. Handlers only translate: the services decide.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"path"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/adopt"
	"cmpd/internal/agents"
	"cmpd/internal/api/gate"
	"cmpd/internal/api/now"
	"cmpd/internal/blocks"
	"cmpd/internal/carts"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/cmdbsync"
	"cmpd/internal/costs"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/environments"
	"cmpd/internal/format/money"
	"cmpd/internal/hooks"
	"cmpd/internal/issuer"
	"cmpd/internal/leases"
	"cmpd/internal/notify"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/policy"
	"cmpd/internal/pullrequests"
	"cmpd/internal/rollouts"
	"cmpd/internal/scans"
	"cmpd/internal/schedules"
	"cmpd/internal/search"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
	"cmpd/internal/trials"
	"cmpd/internal/users"
)

// Prefix starts every route but the OpenAPI document's.
const Prefix = "/api/v1"

// Services are what the routes call.
type Services struct {
	Version   string
	Log       *slog.Logger
	DB        *pgxpool.Pool
	Gate      *gate.Gate
	Users     *users.Service
	Defs      *defs.Store
	Templates *templates.Service
	Blocks    *blocks.Service
	Catalog   *catalog.Service
	Carts     *carts.Service
	CMDB      *cmdb.Service
	Creds     *creds.Service
	Policies  *policy.Service
	Stacks    *stacks.Service
	Orders    *orders.Service
	Leases    *leases.Service
	Search    *search.Service
	Trials    *trials.Service
	Notify    *notify.Service
	Syncs     *cmdbsync.Service
	Hooks     *hooks.Service
	Agents    *agents.Service
	Issuer    *issuer.Service

	Adoptions    *adopt.Service
	Environments *environments.Service
	Rollouts     *rollouts.Service
	Scans        *scans.Service
	PullRequests *pullrequests.Service
	Schedules    *schedules.Service
	Costs        *costs.Service
	// ShowNotice draws the few pages below AuthPrefix.
	ShowNotice func(w http.ResponseWriter, notice Notice)
}

type routes struct {
	Services
	api huma.API
}

// Handler answers the API.
type Handler struct {
	http.Handler
	// Routers hold every route, so that a test can find one that has no denial case.
	Routers []chi.Routes
}

// New gives the handler of every route but those of health.
func New(services Services) Handler {
	r := &routes{Services: services}
	router := chi.NewRouter()
	router.Use(r.logRequests, r.admit)
	router.NotFound(func(w http.ResponseWriter, request *http.Request) {
		WriteProblem(w, http.StatusNotFound, "there is no route "+request.URL.Path+"; /openapi.json lists them")
	})
	router.MethodNotAllowed(refuseStateChanges(gate.NotAllowed(router, WriteProblem)))

	config := huma.DefaultConfig("cmpd", services.Version)
	config.CreateHooks, config.DocsPath, config.SchemasPath = nil, "", ""
	config.RejectUnknownQueryParameters = true
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[money.Amount](), reflect.TypeFor[float64]())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	r.api = humachi.New(router, config)

	r.definitionRoutes()
	r.templateRoutes()
	r.orderRoutes()
	r.planRoutes()
	r.adoptionRoutes()
	r.logRoute()
	r.stackRoutes()
	r.sharingRoutes()
	r.environmentRoutes()
	r.rolloutRoutes()
	r.scanRoutes()
	r.pullRequestRoutes()
	r.scheduleRoutes()
	r.governanceRoutes()
	r.costRoutes()
	r.cmdbRoutes()
	r.searchRoute()
	r.trialRoutes()
	r.auditRoute()
	r.holdRoutes()
	r.notificationRoutes()
	r.syncRoutes()
	r.credentialRoutes()
	r.hookRoute()
	r.userRoutes()
	r.agentRoutes()
	r.issuerRoutes(router)
	router.Get("/metrics", r.serveMetrics)
	return r.withAgents(r.withSignIn(r.withServiceNow(router)))
}

// withServiceNow adds ServiceNow's routes beside ours. They have their own sign-in and their own shape of error.
func (r *routes) withServiceNow(ours chi.Router) Handler {
	router := now.New(now.Services{Gate: r.Gate, DB: r.DB, Catalog: r.Catalog, CMDB: r.CMDB, Orders: r.Orders,
		Carts: r.Carts, Schedules: r.Schedules})
	theirs := r.logRequests(router)
	return Handler{Routers: []chi.Routes{ours, router},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if now.Serves(request.URL.Path) {
				theirs.ServeHTTP(w, request)
			} else {
				ours.ServeHTTP(w, request)
			}
		})}
}

// schemaName puts the package first, since several have a type of the same name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, pkg := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	if !strings.HasPrefix(t.PkgPath(), "cmpd/") || pkg == "api" || pkg == "postgres" {
		return name
	}
	return pkg + "." + name
}

// admit asks for a token or a session, but not of a webhook, which has a secret of its own, nor of a cloud
// that reads the issuer's keys. Terraform's http backend can only sign in with Basic.
func (r *routes) admit(next http.Handler) http.Handler {
	open, signedIn := r.Gate.Open(r.refuse)(next), r.Gate.Admit(gate.Bearer|gate.Cookie, r.refuse)(next)
	withBasic := r.Gate.Admit(gate.Bearer|gate.Basic|gate.Cookie, r.refuse)(next)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if at := request.URL.Path; strings.HasPrefix(at, Prefix+"/hooks/") || strings.HasPrefix(at, issuer.WellKnown) {
			open.ServeHTTP(w, request)
		} else if remoteStatePath.MatchString(at) {
			withBasic.ServeHTTP(w, request)
		} else {
			signedIn.ServeHTTP(w, request)
		}
	})
}

// logRequests logs changes as information, and reads for debugging. It also sets the headers that every reply has.
func (r *routes) logRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		recorder, start := middleware.NewWrapResponseWriter(w, request.ProtoMajor), time.Now()
		next.ServeHTTP(recorder, request)
		level := slog.LevelInfo
		if request.Method == http.MethodGet {
			level = slog.LevelDebug
		}
		r.Log.Log(request.Context(), level, "request",
			"method", request.Method, "path", request.URL.Path, "status", recorder.Status(), "ms",
			time.Since(start).Milliseconds())
	})
}

// route describes one operation.
type route struct {
	// spec is the method and the path below Prefix.
	spec, summary string
	// status is that of a success, if not 200.
	status int
	// body is the type of a JSON request body, which the handler reads itself.
	// reply is that of a reply whose Go type doesn't say.
	body, reply reflect.Type
	// bodyIsOptional is set where a request may have none.
	bodyIsOptional bool
	// bodyType and replyType are media types other than JSON.
	bodyType, replyType string
}

// Reply is a response that has a JSON body and nothing else.
type Reply[T any] struct{ Body T }

func reply[T any](body T, err error) (*Reply[T], error) { return &Reply[T]{body}, err }

func (r *routes) content(goType reflect.Type, mediaType string) map[string]*huma.MediaType {
	if goType == nil {
		return map[string]*huma.MediaType{mediaType: {Schema: &huma.Schema{Type: huma.TypeString}}}
	}
	return map[string]*huma.MediaType{
		"application/json": {Schema: r.api.OpenAPI().Components.Schemas.Schema(goType, true, "")},
	}
}

func handle[In, Out any](r *routes, spec route, handler func(context.Context, auth.Caller, *In) (*Out, error)) {
	method, below, _ := strings.Cut(spec.spec, " ")
	operation := huma.Operation{
		Method: method, Path: Prefix + below, Summary: spec.summary, DefaultStatus: spec.status,
		Tags:        []string{strings.Split(below, "/")[1]},
		OperationID: strings.ToLower(method) + strings.NewReplacer("/", "-", "{", "by-", "}", "").Replace(below),
	}
	if spec.reply != nil || spec.replyType != "" {
		operation.Responses = map[string]*huma.Response{
			strconv.Itoa(cmp.Or(spec.status, http.StatusOK)): {Content: r.content(spec.reply, spec.replyType)},
		}
	}
	huma.Register(r.api, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handler(ctx, gate.Caller(ctx), in)
		if err != nil {
			return nil, r.problem(ctx, err)
		}
		return out, nil
	})
	if spec.body != nil || spec.bodyType != "" {
		item := r.api.OpenAPI().Paths[operation.Path]
		documented := map[string]*huma.Operation{
			http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch,
		}[method]
		documented.RequestBody = &huma.RequestBody{
			Required: !spec.bodyIsOptional, Content: r.content(spec.body, spec.bodyType),
		}
	}
}
