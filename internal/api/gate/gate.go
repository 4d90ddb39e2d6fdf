// Package gate is what every route and page does first: it finds who is calling and from where, holds them to
// their rate, and turns errors into statuses.
package gate

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/users"
)

// Settings are what a Gate is made of.
type Settings struct {
	Log   *slog.Logger
	DB    postgres.DB
	Users *users.Service
	// PublicURL may be empty.
	PublicURL      string
	TrustedProxies []netip.Prefix
	// Rate is the requests a second of one user; 0 for no limit. An address that has not signed in gets a tenth.
	Rate int
}

// Gate admits requests.
type Gate struct {
	settings          Settings
	sameOrigin        *http.CrossOriginProtection
	byUser, byAddress *buckets
	watches           watches
}

// New makes a Gate.
func New(settings Settings) (*Gate, error) {
	g := &Gate{
		settings: settings, sameOrigin: http.NewCrossOriginProtection(), watches: watches{byProof: map[string]*watch{}},
		byUser:    newBuckets(float64(settings.Rate), "one user"),
		byAddress: newBuckets(float64(settings.Rate)/10, "an address that has not signed in"),
	}
	if settings.PublicURL == "" {
		return g, nil
	}
	return g, g.sameOrigin.AddTrustedOrigin(settings.PublicURL)
}

// Ways is a set of ways to sign in.
type Ways int

// The ways. Basic takes a token or a password.
const (
	Bearer Ways = 1 << iota
	Basic
	Cookie
)

// Refuse answers a request that is not let in. It should get the status from Explain.
type Refuse func(w http.ResponseWriter, request *http.Request, err error)

// entry is what is known of a request that has come to the gate.
type entry struct {
	signIn users.SignIn
	route  string
	reply  http.Header
}

type entryKey struct{}

func entryOf(ctx context.Context) *entry {
	if e, ok := ctx.Value(entryKey{}).(*entry); ok {
		return e
	}
	return &entry{reply: http.Header{}}
}

// Caller gives who is behind a request. Behind Open, it has a Source and nothing else.
func Caller(ctx context.Context) auth.Caller { return entryOf(ctx).signIn.Caller }

// Identify names the caller of an open route who has proved themselves in its own way,
// so that a denial is audited as theirs.
func Identify(ctx context.Context, caller auth.Caller) { entryOf(ctx).signIn.Caller = caller }

// SignIn gives the caller, with what they proved themselves by.
func SignIn(ctx context.Context) users.SignIn { return entryOf(ctx).signIn }

func (g *Gate) enter(w http.ResponseWriter, request *http.Request) (*entry, *http.Request) {
	e := &entry{route: request.Method + " " + request.URL.EscapedPath(), reply: w.Header()}
	e.signIn.Source = g.Source(request)
	return e, request.WithContext(context.WithValue(request.Context(), entryKey{}, e))
}

// limitBodyTime keeps one who is not signed in from holding a connection with a body that never ends.
func limitBodyTime(w http.ResponseWriter, request *http.Request) {
	if request.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(30 * time.Second))
	}
}

// Open is the middleware of routes that need no sign-in. It limits the rate of each address.
func (g *Gate) Open(refuse Refuse) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			e, request := g.enter(w, request)
			limitBodyTime(w, request)
			if err := g.admitAnyone(e, request); err != nil {
				refuse(w, request, err)
				return
			}
			next.ServeHTTP(w, request)
		})
	}
}

func (g *Gate) admitAnyone(e *entry, request *http.Request) error {
	if err := g.byAddress.take(users.Network(e.signIn.Source)); err != nil {
		return err
	}
	return g.checkOrigin(request)
}

// Admit is the middleware of routes that need a sign-in.
// It cancels a request's context soon after that sign-in has ended.
func (g *Gate) Admit(ways Ways, refuse Refuse) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			e, request := g.enter(w, request)
			if err := g.admit(ways, e, request); err != nil {
				limitBodyTime(w, request)
				refuse(w, request, err)
				return
			}
			ctx, release := g.whileSignedIn(request.Context(), e.signIn)
			defer release()
			next.ServeHTTP(w, request.WithContext(ctx))
		})
	}
}

func (g *Gate) admit(ways Ways, e *entry, request *http.Request) error {
	in, err := g.authenticate(ways, request, e.signIn.Source)
	if err != nil {
		// Only failures count against the address, so that a neighbour's flood shuts out nobody who has signed in.
		if throttled := g.byAddress.take(users.Network(e.signIn.Source)); throttled != nil {
			return throttled
		}
		return err
	}
	e.signIn = in
	if err := g.byUser.take(in.Name); err != nil {
		return err
	}
	// A browser adds a cookie, or a Basic sign-in that it remembers, to a form that another site submits.
	if ways&Basic != 0 || ways&Bearer == 0 || request.Header.Get("Authorization") == "" {
		return g.checkOrigin(request)
	}
	return nil
}

func (g *Gate) checkOrigin(request *http.Request) error {
	if g.sameOrigin.Check(request) != nil {
		return fault.New(fault.Forbidden, "a page of another site can't make changes")
	}
	return nil
}

func (g *Gate) authenticate(ways Ways, request *http.Request, source string) (users.SignIn, error) {
	ctx, people := request.Context(), g.settings.Users
	header := request.Header.Get("Authorization")
	if scheme, token, _ := strings.Cut(header, " "); ways&Bearer != 0 && strings.EqualFold(scheme, "Bearer") {
		return people.Authenticate(ctx, strings.TrimSpace(token), source)
	}
	if name, secret, ok := request.BasicAuth(); ways&Basic != 0 && ok {
		return people.AuthenticateBasic(ctx, name, secret, source)
	}
	cookie, err := request.Cookie(SessionCookie)
	if ways&Cookie != 0 && err == nil && (header == "" || ways&Bearer == 0) {
		return people.AuthenticateSession(ctx, cookie.Value, source)
	}
	advice := "sign in first"
	if ways&Basic != 0 {
		advice = "sign in with Basic, as a user's name and a password or token, or with Bearer and a token"
	} else if ways&Bearer != 0 {
		advice = "send a token, as Authorization: Bearer TOKEN"
	}
	return users.SignIn{}, fault.New(fault.Unauthenticated, "%s", advice)
}
