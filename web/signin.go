package web

import (
	"log/slog"
	"net/http"
	"net/url"

	"cmpd/internal/api"
	"cmpd/internal/api/gate"
	"cmpd/internal/users"
	"cmpd/web/ui"
)

// signInForm is the form as it was sent, and why it was refused.
type signInForm struct {
	name, next, refusal string
	providers           []users.ProviderChoice
}

func signInRoutes(site *ui.Site) {
	show := func(w http.ResponseWriter, request *http.Request, status int, form signInForm) {
		var err error
		if form.providers, err = site.Users.ProviderChoices(request.Context()); err != nil {
			site.Refuse(w, request, err)
			return
		}
		site.Render(w, ui.NewRequest(request), status, signInPage(form))
	}
	open := site.Router.With(site.Gate.Open(site.Refuse))
	open.Get("/sign-in", func(w http.ResponseWriter, request *http.Request) {
		show(w, request, http.StatusOK, signInForm{next: gate.LocalPath(request.URL.Query().Get("next"))})
	})
	open.Post("/sign-in", func(w http.ResponseWriter, request *http.Request) {
		ctx := request.Context()
		request.Body = http.MaxBytesReader(w, request.Body, 16<<10)
		form := signInForm{name: request.PostFormValue("name"), next: request.PostFormValue("next")}
		err := signInByPassword(site, w, request, form)
		if err == nil {
			return
		}
		status, known := site.Gate.Explain(ctx, err)
		// A 401 promises a challenge that the browser could answer.
		form.refusal = known.Message
		if status == http.StatusUnauthorized {
			status = http.StatusForbidden
		}
		show(w, request, status, form)
	})
	open.Post("/sign-out", func(w http.ResponseWriter, request *http.Request) {
		if err := site.Gate.EndSession(w, request); err != nil {
			site.Refuse(w, request, err)
			return
		}
		http.Redirect(w, request, "/sign-in", http.StatusSeeOther)
	})
}

// ShowNotice draws a page of the sign-in routes that REST has.
func ShowNotice(w http.ResponseWriter, notice api.Notice) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	(&ui.Site{Services: api.Services{Log: slog.Default()}}).Render(w,
		&ui.Request{Request: &http.Request{URL: &url.URL{}}}, notice.Status, noticePage(notice))
}

func signInByPassword(site *ui.Site, w http.ResponseWriter, request *http.Request, form signInForm) error {
	ctx, password := request.Context(), request.PostFormValue("password")
	session, err := site.Users.SessionByPassword(ctx, form.name, password, gate.Caller(ctx).Source)
	if err != nil {
		return err
	}
	return site.Gate.StartSession(w, request, session, form.next)
}
