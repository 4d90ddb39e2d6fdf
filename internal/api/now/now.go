// Package now answers the routes that ServiceNow's clients call. Handlers only translate: the services decide.
package now

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/api/gate"
	"cmpd/internal/carts"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/schedules"
)

const (
	// Prefix starts every route but those of the Service Catalog API.
	Prefix     = "/api/now"
	shopPrefix = "/api/sn_sc"
)

// Services are what the routes call.
type Services struct {
	Gate    *gate.Gate
	DB      postgres.DB
	Catalog *catalog.Service
	CMDB    *cmdb.Service
	Orders  *orders.Service
	Carts   *carts.Service

	Schedules *schedules.Service
}

type routes struct {
	Services
	// batched has the routes once more, for the requests in a batch, whose caller has been admitted already.
	batched chi.Router
}

// call is a request whose caller is known.
type call struct {
	*http.Request
	caller auth.Caller
	params params
}

// Serves reports whether a path is below one of ServiceNow's.
func Serves(path string) bool {
	return strings.HasPrefix(path, Prefix+"/") || strings.HasPrefix(path, shopPrefix+"/")
}

// New gives the handler of every path that Serves names.
func New(services Services) chi.Router {
	r := &routes{Services: services, batched: chi.NewRouter()}
	router := chi.NewRouter()
	router.Use(r.Gate.Admit(gate.Bearer|gate.Basic, func(w http.ResponseWriter, request *http.Request, err error) {
		r.failure(request.Context(), err).write(w)
	}))
	r.addRoutes(router)
	r.addRoutes(r.batched)
	router.Post(Prefix+"/batch", r.handle(r.batch))
	router.Post(Prefix+"/v1/batch", r.handle(r.batch))
	return router
}

func (r *routes) addRoutes(router chi.Router) {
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
		router.Get(base+"/cmdb/instance/{table}", r.handle(r.listInstances))
		router.Post(base+"/cmdb/instance/{table}", r.handle(r.createInstance))
		router.Get(base+"/cmdb/instance/{table}/{id}", r.handle(r.getInstance))
		router.Put(base+"/cmdb/instance/{table}/{id}", r.handle(r.updateInstance))
		router.Patch(base+"/cmdb/instance/{table}/{id}", r.handle(r.updateInstance))
		router.Post(base+"/cmdb/instance/{table}/{id}/relation", r.handle(r.updateInstance))
		router.Delete(base+"/cmdb/instance/{table}/{id}/relation/{relation}", r.handle(r.deleteInstanceRelation))
		router.Get(base+"/attachment", r.handle(r.listAttachments))
		router.Post(base+"/tinyurl", r.handle(r.tinyURL))
	}
	for _, version := range []string{"", "/v1", "/v2"} {
		base := shopPrefix + version + "/servicecatalog"
		router.Get(base+"/catalogs", r.handle(r.listCatalogs))
		router.Get(base+"/catalogs/{catalog}", r.handle(r.getCatalog))
		router.Get(base+"/catalogs/{catalog}/categories", r.handle(r.listCategories))
		router.Get(base+"/categories/{category}", r.handle(r.getCategory))
		router.Get(base+"/items", r.handle(r.listShopItems))
		router.Get(base+"/items/{item}", r.handle(r.getShopItem))
		router.Get(base+"/items/{item}/variables", r.handle(r.listShopVariables))
		router.Post(base+"/items/{item}/order_now", r.handle(r.orderNow))
		router.Post(base+"/items/{item}/add_to_cart", r.handle(r.addToCart))
		router.Get(base+"/cart", r.handle(r.getCart))
		router.Put(base+"/cart/{line}", r.handle(r.updateCartItem))
		router.Delete(base+"/cart/{line}", r.handle(r.deleteCartItem))
		router.Delete(base+"/cart/{cart}/empty", r.handle(r.emptyCart))
		router.Post(base+"/cart/checkout", r.handle(r.checkOut))
		router.Post(base+"/cart/submit_order", r.handle(r.checkOut))
	}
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
