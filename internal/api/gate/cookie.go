package gate

import (
	"net/http"
	"strings"
	"time"
	"unicode"

	"cmpd/internal/users"
)

// SessionCookie is the name of the cookie that holds a session.
const SessionCookie = "cmpd_session"

// SetCookie sets a cookie that no script reads and no other site sends with a change. With no life left, it removes it.
func (g *Gate) SetCookie(w http.ResponseWriter, request *http.Request, name, value, path string, life time.Duration) {
	age := int(life.Seconds())
	if age <= 0 {
		age = -1
	}
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: path, MaxAge: age, HttpOnly: true,
		SameSite: http.SameSiteLaxMode, Secure: g.isSecure(request),
	})
}

// StartSession hands a session to the browser, in place of any that it had,
// and sends it on to next if that is a path of ours.
func (g *Gate) StartSession(w http.ResponseWriter, request *http.Request, session users.Session, next string) error {
	if err := g.endSession(request); err != nil {
		return err
	}
	g.SetCookie(w, request, SessionCookie, session.Secret, "/", time.Until(session.ExpiresAt))
	w.Header().Set("Location", LocalPath(next))
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// EndSession signs the browser out.
func (g *Gate) EndSession(w http.ResponseWriter, request *http.Request) error {
	g.SetCookie(w, request, SessionCookie, "", "/", 0)
	return g.endSession(request)
}

func (g *Gate) endSession(request *http.Request) error {
	if cookies := request.CookiesNamed(SessionCookie); len(cookies) > 0 {
		return g.settings.Users.EndSession(request.Context(), cookies[0].Value, g.Source(request))
	}
	return nil
}

// LocalPath gives next if it leads to this server, and / if not. Browsers read a backslash as a slash, and skip tabs.
func LocalPath(next string) string {
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || len(next) > 2000 ||
		strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return "/"
	}
	return next
}
