// Package web is the portal. Its pages read through the services that REST calls,
// and change things through REST itself.
package web

import (
	"context"
	"net/http"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"cmpd/internal/api"
	"cmpd/internal/platform/fault"
	"cmpd/web/admin"
	"cmpd/web/definitions"
	"cmpd/web/designer"
	"cmpd/web/inventory"
	"cmpd/web/runs"
	"cmpd/web/shop"
	"cmpd/web/spending"
	"cmpd/web/static"
	"cmpd/web/ui"
	"cmpd/web/watch"
)

// policy lets a page load and call only this server, and run no script or style that stands in the page itself.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var headers = map[string]string{
	"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff",
	"Referrer-Policy": "same-origin", "Cache-Control": "no-store",
}

// New gives the handler of every page.
func New(services api.Services) http.Handler {
	site := &ui.Site{Services: services, Router: chi.NewRouter()}
	for name, value := range headers {
		site.Router.Use(middleware.SetHeader(name, value))
	}
	site.Router.Use(middleware.GetHead)
	site.Router.With(middleware.Compress(5)).Get("/static/*", static.Serve)
	site.Router.NotFound(site.Serve(func(context.Context, *ui.Request) (templ.Component, error) {
		return nil, fault.New(fault.NotFound, "there is no such page")
	}))
	signInRoutes(site)
	admin.Routes(site)
	definitions.Routes(site)
	designer.Routes(site)
	shop.Routes(site)
	runs.Routes(site)
	inventory.Routes(site)
	spending.Routes(site)
	watch.Routes(site)
	return site.Router
}
