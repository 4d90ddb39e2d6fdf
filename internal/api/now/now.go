// Package now answers the routes that ServiceNow's clients call. Handlers only translate: the services decide.
package now

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"cmpd/internal/auth"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/fault"
	"cmpd/internal/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/users"

	"github.com/go-chi/chi/v5"
)

// Prefix starts every route.
const Prefix = "/api/now"

// Services are what the routes call.
type Services struct {
	Log     *slog.Logger
	DB      postgres.DB
	Users   *users.Service
	Catalog *catalog.Service
	CMDB    *cmdb.Service
	Stacks  *stacks.Service
}

type routes struct{ Services }

// call is a request whose caller is known.
type call struct {
	*http.Request
	caller auth.Caller
	params params
}

// New gives the handler of every path below Prefix.
func New(services Services) chi.Router {
	r := &routes{services}
	router := chi.NewRouter()
	router.Use(r.admit)
	router.NotFound(func(w http.ResponseWriter, request *http.Request) {
		refusal(http.StatusNotFound, "there is no route "+request.URL.Path).write(w)
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, request *http.Request) {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if router.Match(chi.NewRouteContext(), method, request.URL.Path) {
				w.Header().Add("Allow", method)
			}
		}
		refusal(http.StatusMethodNotAllowed, "this route takes "+strings.Join(w.Header().Values("Allow"), ", ")).write(w)
	})
	for _, base := range []string{Prefix, Prefix + "/v1", Prefix + "/v2"} {
		router.Get(base+"/table/{table}", r.handle(r.listRecords))
		router.Post(base+"/table/{table}", r.handle(r.createRecord))
		router.Get(base+"/table/{table}/{id}", r.handle(r.getRecord))
		router.Put(base+"/table/{table}/{id}", r.handle(r.updateRecord))
		router.Patch(base+"/table/{table}/{id}", r.handle(r.updateRecord))
		router.Delete(base+"/table/{table}/{id}", r.handle(r.deleteRecord))
	}
	for _, base := range []string{Prefix, Prefix + "/v1"} {
		router.Post(base+"/identifyreconcile", r.handle(r.identify))
		router.Post(base+"/identifyreconcile/query", r.handle(r.identify))
		router.Post(base+"/cmp_catalog_api/submitrequest", r.handle(r.submitRequest))
		router.Get(base+"/cmp_catalog_api/status", r.handle(r.requestStatus))
		router.Get(base+"/cmp_catalog_api/stacks", r.handle(r.listItems))
	}
	return router
}

type callerKey struct{}

// admit lets in only those who have signed in.
func (r *routes) admit(next http.Handler) http.Handler {
	// A browser remembers a Basic sign-in, and would add it to a form that another site submits.
	sameSite := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		caller, err := r.signIn(request)
		if err == nil && sameSite.Check(request) != nil {
			err = fault.New(fault.Forbidden, "a page of another site can't make changes")
		}
		if err != nil {
			r.failure(request.Context(), err).write(w)
			return
		}
		caller.Source, _, _ = net.SplitHostPort(request.RemoteAddr)
		next.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), callerKey{}, caller)))
	})
}

func (r *routes) signIn(request *http.Request) (auth.Caller, error) {
	if name, token, ok := request.BasicAuth(); ok {
		caller, err := r.Users.Authenticate(request.Context(), token)
		// One answer for both, so that it doesn't tell which was wrong.
		if fault.CodeOf(err) == fault.Unauthenticated || err == nil && caller.Name != name {
			return auth.Caller{}, fault.New(fault.Unauthenticated, "the name or the token is not valid")
		}
		return caller, err
	}
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return r.Users.Authenticate(request.Context(), strings.TrimSpace(token))
	}
	return auth.Caller{}, fault.New(fault.Unauthenticated, "sign in with Basic, as a user's name and a token, or with Bearer and a token")
}

// handle runs a handler, which writes its reply unless it gives an error.
func (r *routes) handle(handler func(context.Context, http.ResponseWriter, *call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		c := &call{Request: request}
		c.caller, _ = request.Context().Value(callerKey{}).(auth.Caller)
		err := c.open(w)
		if err == nil {
			err = handler(request.Context(), w, c)
		}
		if err != nil {
			r.failure(request.Context(), err).write(w)
		}
	}
}
