package gate

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/fault"
)

var statuses = map[fault.Code]int{
	fault.Internal: http.StatusInternalServerError,
	fault.Invalid:  http.StatusUnprocessableEntity, fault.NotFound: http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.Unauthenticated: http.StatusUnauthorized, fault.Forbidden: http.StatusForbidden,
	fault.Stale: http.StatusPreconditionFailed, fault.TooLarge: http.StatusRequestEntityTooLarge,
	fault.Throttled: http.StatusTooManyRequests, fault.Unavailable: http.StatusBadGateway,
}

// Explain gives the status of an error, and what the caller may be told. Call it once for each refusal, before the
// reply is written: it audits a 403, sets a 429's Retry-After, and logs the cause of a failure of our own.
func (g *Gate) Explain(ctx context.Context, err error) (int, *fault.Error) {
	known, ok := errors.AsType[*fault.Error](err)
	if !ok {
		known, ok = errors.AsType[*fault.Error](context.Cause(ctx))
	}
	if !ok {
		if ctx.Err() == nil {
			g.settings.Log.Error("request failed", "error", err)
		}
		known = &fault.Error{Message: "cmpd failed; its log has the cause"}
	}
	switch e := entryOf(ctx); known.Code {
	case fault.Throttled:
		e.reply.Set("Retry-After", strconv.Itoa(int(known.RetryAfter.Seconds())))
	case fault.Forbidden:
		target := jsonval.Shorten(e.route, 500) + ": " + jsonval.Shorten(known.Error(), 1000)
		ctx := context.WithoutCancel(ctx)
		if err := audit.Record(ctx, g.settings.DB, e.signIn.Caller, "denied", target); err != nil {
			g.settings.Log.Error("auditing a denial", "error", err)
		}
	}
	return statuses[known.Code], known
}

// NotAllowed gives a router's handler of a 405, which names the methods that the path does take.
func NotAllowed(router chi.Routes, write func(w http.ResponseWriter, status int, detail string)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		for _, method := range []string{
			http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		} {
			if router.Match(chi.NewRouteContext(), method, request.URL.Path) {
				w.Header().Add("Allow", method)
			}
		}
		write(w, http.StatusMethodNotAllowed, "this route takes "+strings.Join(w.Header().Values("Allow"), " and "))
	}
}
