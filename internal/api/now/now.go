// Package now answers the routes that ServiceNow's clients call. Handlers only translate: the services decide.
package now

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/api/gate"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/schedules"
)

// Prefix starts every route.
const Prefix = "/api/now"

// Services are what the routes call.
type Services struct {
	Gate    *gate.Gate
	DB      postgres.DB
	Catalog *catalog.Service
	CMDB    *cmdb.Service
	Orders  *orders.Service

	Schedules *schedules.Service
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
	router.Use(r.Gate.Admit(gate.Bearer|gate.Basic, func(w http.ResponseWriter, request *http.Request, err error) {
		r.failure(request.Context(), err).write(w)
	}))
	router.NotFound(func(w http.ResponseWriter, request *http.Request) {
		refusal(http.StatusNotFound, "there is no route "+request.URL.Path).write(w)
	})
	router.MethodNotAllowed(gate.NotAllowed(router, func(w http.ResponseWriter, status int, detail string) {
		refusal(status, detail).write(w)
	}))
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

// handle runs a handler, which writes its reply unless it gives an error.
func (r *routes) handle(handler func(context.Context, http.ResponseWriter, *call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		c := &call{Request: request, caller: gate.Caller(request.Context())}
		if err := c.open(w); err != nil {
			r.failure(request.Context(), err).write(w)
			return
		}
		if err := handler(request.Context(), w, c); err != nil {
			r.failure(request.Context(), err).write(w)
		}
	}
}
