// Package ui is what all pages share: how a request becomes one, the frame round it, and its small parts.
package ui

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"

	"cmpd/internal/api"
	"cmpd/internal/api/gate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Site is the portal's router, with the services that REST calls too.
type Site struct {
	api.Services
	Router chi.Router
}

// Request is that of a user who has signed in.
type Request struct {
	*http.Request
	Caller auth.Caller

	// site is set once a page is being made.
	site *Site
}

// Param gives a part of the route.
func (r *Request) Param(name string) string {
	value := chi.URLParam(r.Request, name)
	// The router matches the escaped path only where that differs from the usual spelling.
	if unescaped, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return unescaped
	}
	return value
}

// Query gives a value of the query string.
func (r *Request) Query(name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }

// Page gives the part of a list that the request asks for. Pager links to the next.
func (r *Request) Page(limit int) postgres.Page {
	return postgres.Page{Limit: limit, Cursor: r.Query("cursor")}
}

// Redirect is an error that sends the browser to a path of this site.
type Redirect string

func (r Redirect) Error() string { return "see " + string(r) }

// Handler gives a page, or a part of one. Its error becomes a page that says what went wrong.
type Handler func(ctx context.Context, r *Request) (templ.Component, error)

// Get adds a page for those who have signed in. Changes go through REST, from the page's script.
func (s *Site) Get(pattern string, handler Handler) { s.Router.Get(pattern, s.Serve(handler)) }

// Post adds a handler that changes nothing, and needs a body: one that turns YAML into JSON, say.
// Its errors are REST's.
func (s *Site) Post(pattern string, handler func(ctx context.Context, r *Request) (reply any, err error)) {
	refuse := func(w http.ResponseWriter, request *http.Request, err error) {
		status, known := s.Gate.Explain(request.Context(), err)
		writeJSON(w, status, api.Problem{Status: status, Detail: known.Message, Errors: known.Problems})
	}
	s.Router.With(s.Gate.Admit(gate.Cookie, refuse)).Post(pattern, func(w http.ResponseWriter, request *http.Request) {
		request.Body = http.MaxBytesReader(w, request.Body, maxBody)
		if reply, err := handler(request.Context(), NewRequest(request)); err != nil {
			refuse(w, request, err)
		} else {
			writeJSON(w, http.StatusOK, reply)
		}
	})
}

const maxBody = 32 << 20

// Decode reads the request's JSON, with exact numbers, into what into points to.
func (r *Request) Decode(into any) error {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return fault.New(fault.TooLarge, "the request was cut short, or is larger than %d MB", maxBody>>20)
	}
	if err := jsonval.Unmarshal(data, into); err != nil {
		return fault.New(fault.Invalid, "the request is not valid: %s", err)
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, jsonval.Text(value))
}

// NewRequest wraps a request that has passed the gate.
func NewRequest(request *http.Request) *Request {
	return &Request{Request: request, Caller: gate.Caller(request.Context())}
}

// Serve runs a handler for a user who has signed in, and sends any other to do so.
func (s *Site) Serve(handler Handler) http.HandlerFunc {
	return s.Gate.Admit(gate.Cookie, s.Refuse)(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r := NewRequest(request)
		if page, err := handler(request.Context(), r); err != nil {
			s.Refuse(w, request, err)
		} else {
			s.Render(w, r, http.StatusOK, page)
		}
	})).ServeHTTP
}

// Refuse answers with a page that says what went wrong.
func (s *Site) Refuse(w http.ResponseWriter, request *http.Request, err error) {
	if fault.CodeOf(err) == fault.Unauthenticated {
		err = Redirect(Link("/sign-in", "next", request.URL.RequestURI()))
	}
	if to, ok := errors.AsType[Redirect](err); ok {
		http.Redirect(w, request, string(to), http.StatusSeeOther)
		return
	}
	status, known := s.Gate.Explain(request.Context(), err)
	s.Render(w, NewRequest(request), status,
		failure(&api.Problem{Status: status, Detail: known.Message, Errors: known.Problems}))
}

type requestKey struct{}

// Render writes a page once all of it has been made.
func (s *Site) Render(w http.ResponseWriter, r *Request, status int, page templ.Component) {
	r.site = s
	var out bytes.Buffer
	if err := page.Render(context.WithValue(r.Context(), requestKey{}, r), &out); err != nil {
		if r.Context().Err() == nil {
			s.Log.Error("making a page", "path", r.URL.Path, "error", err)
		}
		http.Error(w, "cmpd failed; its log has the cause", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w)
}

// Current gives, inside a component, the request that it is made for.
func Current(ctx context.Context) *Request { return ctx.Value(requestKey{}).(*Request) }

// Can reports, inside a component, whether the user has a right. It only hides what a service would refuse.
func Can(ctx context.Context, right auth.Right) bool { return Current(ctx).Caller.Can(right) }
