package api

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/api/gate"
	"cmpd/internal/platform/fault"
	"cmpd/internal/users"
)

// The paths at which a browser signs in.
const (
	AuthPrefix   = "/auth"
	FirstPath    = AuthPrefix + "/first"
	callbackPath = AuthPrefix + "/oidc/callback"
)

const visitLife = 15 * time.Minute

// browserRoutes gives the handler of every path below AuthPrefix.
func (r *routes) browserRoutes() chi.Router {
	router := chi.NewRouter()
	router.Use(r.logRequests, r.Gate.Open(r.refusePage))
	writeNotice := func(w http.ResponseWriter, status int, message string) {
		r.ShowNotice(w, Notice{Status: status, Message: message})
	}
	router.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		writeNotice(w, http.StatusNotFound, "there is no such page")
	})
	router.MethodNotAllowed(gate.NotAllowed(router, writeNotice))
	for spec, handler := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET " + FirstPath: r.offerLink, "POST " + FirstPath: r.useLink,
		"GET " + AuthPrefix + "/oidc/start": r.beginOIDC, "GET " + callbackPath: r.finishOIDC,
		"POST " + AuthPrefix + "/logout": r.signOut,
	} {
		method, path, _ := strings.Cut(spec, " ")
		router.MethodFunc(method, path, func(w http.ResponseWriter, request *http.Request) {
			request.Body = http.MaxBytesReader(w, request.Body, maxSignInBody)
			if err := handler(w, request); err != nil {
				r.refusePage(w, request, err)
			}
		})
	}
	return router
}

// offerLink only asks, since scanners and previews fetch a link before its reader does.
func (r *routes) offerLink(w http.ResponseWriter, request *http.Request) error {
	code := request.URL.Query().Get("code")
	if err := r.Users.CheckLink(request.Context(), code); err != nil {
		return err
	}
	r.ShowNotice(w, Notice{Status: http.StatusOK, Message: "This link works once.", Code: code})
	return nil
}

func (r *routes) useLink(w http.ResponseWriter, request *http.Request) error {
	session, err := r.Users.SessionByLink(request.Context(), request.FormValue("code"),
		gate.Caller(request.Context()).Source)
	if err != nil {
		return err
	}
	return r.Gate.StartSession(w, request, session, "/")
}

// pendingSignIn is what a browser keeps while it is at the provider.
type pendingSignIn struct {
	users.Visit
	Next string `json:"next"`
}

// pendingSignInCookie differs for each sign-in, so that two tabs can sign in at once.
func pendingSignInCookie(state string) string { return "cmpd_oidc_" + state[:min(len(state), 8)] }

func (r *routes) beginOIDC(w http.ResponseWriter, request *http.Request) error {
	query := request.URL.Query()
	address, visit, err := r.Users.BeginOIDC(request.Context(), query.Get("provider"),
		r.Gate.BaseURL(request)+callbackPath)
	if err != nil {
		return err
	}
	data, err := json.Marshal(pendingSignIn{visit, gate.LocalPath(query.Get("next"))})
	if err != nil {
		return err
	}
	r.Gate.SetCookie(w, request, pendingSignInCookie(visit.State), base64.RawURLEncoding.EncodeToString(data),
		callbackPath, visitLife)
	http.Redirect(w, request, address, http.StatusFound)
	return nil
}

func (r *routes) finishOIDC(w http.ResponseWriter, request *http.Request) error {
	query := request.URL.Query()
	answer := users.Answer{
		State: query.Get("state"), Code: query.Get("code"),
		Error: strings.TrimSpace(query.Get("error") + " " + query.Get("error_description")),
	}
	var kept pendingSignIn
	if cookie, err := request.Cookie(pendingSignInCookie(answer.State)); err == nil {
		r.Gate.SetCookie(w, request, cookie.Name, "", callbackPath, 0)
		if data, err := base64.RawURLEncoding.DecodeString(cookie.Value); err != nil ||
			json.Unmarshal(data, &kept) != nil {
			return fault.New(fault.Unauthenticated, "this sign-in's cookie can't be read: begin again")
		}
	}
	session, err := r.Users.SessionByOIDC(request.Context(), kept.Visit, answer, r.Gate.BaseURL(request)+callbackPath,
		gate.Caller(request.Context()).Source)
	if err != nil {
		return err
	}
	return r.Gate.StartSession(w, request, session, kept.Next)
}

func (r *routes) signOut(w http.ResponseWriter, request *http.Request) error {
	if err := r.Gate.EndSession(w, request); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// Notice is the page of a refusal or, with a Code, that of the one-time link.
type Notice struct {
	Status        int
	Message, Code string
}

func (r *routes) refusePage(w http.ResponseWriter, request *http.Request, err error) {
	status, known := r.Gate.Explain(request.Context(), err)
	r.ShowNotice(w, Notice{Status: status, Message: known.Error()})
}
