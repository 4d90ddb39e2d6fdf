package users

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

const discoveryLife = 10 * time.Minute

var providerClient = &http.Client{Timeout: 15 * time.Second}

// discoveries holds what each issuer has said of itself, and with that its keys.
type discoveries struct{ byIssuer sync.Map }

type discovery struct {
	provider *oidc.Provider
	at       time.Time
}

func (d *discoveries) get(ctx context.Context, p *IdentityProvider) (*oidc.Provider, error) {
	if known, ok := d.byIssuer.Load(p.Issuer); ok && time.Since(known.(discovery).at) < discoveryLife {
		return known.(discovery).provider, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, providerClient), p.Issuer)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "the identity provider %s can't be used: %s",
			p.Name, jsonval.Shorten(err.Error(), 300))
	}
	d.byIssuer.Store(p.Issuer, discovery{provider, time.Now()})
	return provider, nil
}

// Visit is a browser's trip to a provider. The browser keeps it, and so only that browser can finish it.
type Visit struct {
	Provider string `json:"provider"`
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
}

// Answer is what a provider sends the browser back with.
type Answer struct{ State, Code, Error string }

func (p *IdentityProvider) client(provider *oidc.Provider, callback string) *oauth2.Config {
	scopes := p.Scopes
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	secret := strings.TrimRight(p.ClientSecret.value(), "\r\n") // it may have come from a file
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: secret,
		Endpoint: provider.Endpoint(), RedirectURL: callback, Scopes: scopes,
	}
}

// exchange trades a code for tokens. Left to guess how to send the client's secret, the library would send any refused
// code twice, and report only the second answer.
func exchange(
	ctx context.Context, provider *oidc.Provider, client *oauth2.Config, code, verifier string,
) (*oauth2.Token, error) {
	var supported struct {
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	_ = provider.Claims(&supported) // one that lists none takes the default
	try := func(style oauth2.AuthStyle) (*oauth2.Token, error) {
		client.Endpoint.AuthStyle = style
		return client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	}
	takesPost := slices.Contains(supported.Methods, "client_secret_post")
	if client.ClientSecret == "" || takesPost && !slices.Contains(supported.Methods, "client_secret_basic") {
		return try(oauth2.AuthStyleInParams)
	}
	tokens, err := try(oauth2.AuthStyleInHeader)
	// A provider may hold each client to the one way that it was registered with.
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if ok && takesPost && (refused.Response.StatusCode == http.StatusUnauthorized ||
		refused.ErrorCode == "invalid_client" || refused.ErrorCode == "unauthorized_client") {
		return try(oauth2.AuthStyleInParams)
	}
	return tokens, err
}

// chooseProvider takes an empty name where there is just one.
func (s *Service) chooseProvider(ctx context.Context, name string) (*IdentityProvider, error) {
	if name != "" {
		return s.providers.Get(ctx, s.pool, name)
	}
	all, err := s.providers.List(ctx, s.pool)
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0:
		return nil, fault.New(fault.NotFound, "no identity provider has been set up")
	case len(all) > 1:
		return nil, fault.At("provider", "there are several identity providers: name one")
	}
	return all[0], nil
}

// BeginOIDC gives the address at the provider to send a browser to, from where it comes back to callback.
func (s *Service) BeginOIDC(ctx context.Context, name, callback string) (string, Visit, error) {
	p, err := s.chooseProvider(ctx, name)
	if err != nil {
		return "", Visit{}, err
	}
	provider, err := s.discovered.get(ctx, p)
	if err != nil {
		return "", Visit{}, err
	}
	visit := Visit{Provider: p.Name, State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	options := []oauth2.AuthCodeOption{oidc.Nonce(visit.Nonce), oauth2.S256ChallengeOption(visit.Verifier)}
	return p.client(provider, callback).AuthCodeURL(visit.State, options...), visit, nil
}

// SessionByOIDC finishes a visit, and starts a session.
func (s *Service) SessionByOIDC(
	ctx context.Context, visit Visit, answer Answer, callback, source string,
) (Session, error) {
	if visit.State == "" || visit.State != answer.State {
		return Session{}, fault.New(fault.Unauthenticated,
			"this sign-in was not begun in this browser, or took too long: begin again")
	}
	p, err := s.providers.Get(ctx, s.pool, visit.Provider)
	if err != nil {
		return Session{}, err
	}
	way, who := "identity provider "+p.Name, auth.Caller{Source: source}
	person, err := s.identify(ctx, p, visit, answer, callback)
	if err != nil {
		return Session{}, s.refuseOIDC(ctx, who, way, err)
	}
	if who.Name, err = s.enrol(ctx, p, person, source); err != nil {
		return Session{}, s.refuseOIDC(ctx, who, way, err)
	}
	in, err := s.signIn(ctx, SignIn{}, who.Name, source)
	if err != nil {
		return Session{}, err
	}
	return s.startSession(ctx, in, way)
}

// refuseOIDC audits a sign-in that failed, unless the failure is cmpd's own, and gives the error for the browser.
func (s *Service) refuseOIDC(ctx context.Context, who auth.Caller, way string, err error) error {
	code := fault.CodeOf(err)
	if code == fault.Internal {
		return err
	}
	cause := jsonval.Shorten(err.Error(), 500)
	if code != fault.Unavailable {
		err = fault.New(fault.Unauthenticated, "%s", cause)
	}
	return s.refuse(ctx, who, way+": "+cause, err)
}

// identify trades the code for what the provider knows of the person.
func (s *Service) identify(
	ctx context.Context, p *IdentityProvider, visit Visit, answer Answer, callback string,
) (identity, error) {
	if answer.Error != "" || answer.Code == "" {
		return identity{}, fault.New(fault.Unauthenticated, "the provider refused the sign-in: %s",
			cmp.Or(answer.Error, "it sent no code"))
	}
	provider, err := s.discovered.get(ctx, p)
	if err != nil {
		return identity{}, err
	}
	ctx = oidc.ClientContext(ctx, providerClient)
	tokens, err := exchange(ctx, provider, p.client(provider, callback), answer.Code, visit.Verifier)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Only the standard fields: a page of error may repeat the request, with the client's secret.
		cause := strings.TrimSpace(fmt.Sprint(cmp.Or(refused.ErrorCode, refused.Response.Status), " ",
			refused.ErrorDescription))
		return identity{}, fault.New(fault.Unauthenticated, "the provider refused the code: %s", cause)
	} else if err != nil {
		return identity{}, fault.New(fault.Unavailable, "the provider did not answer: %s", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return identity{}, fault.New(fault.Unauthenticated, "the ID token is not valid: %s", err)
	}
	var said claims
	if err := token.Claims(&said); err != nil {
		return identity{}, fault.New(fault.Unauthenticated, "the ID token is not valid: %s", err)
	}
	if token.Nonce != visit.Nonce || token.Subject == "" {
		return identity{}, fault.New(fault.Unauthenticated, "the ID token is not for this sign-in")
	}
	// Some providers keep the ID token small, and say the rest when asked.
	lacksClaim := said.at(p.UsernameClaim) == nil || len(p.Grants) > 0 && said.at(p.GroupsClaim) == nil
	if lacksClaim && provider.UserInfoEndpoint() != "" {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		var more claims
		if err != nil || info.Subject != token.Subject || info.Claims(&more) != nil {
			return identity{}, fault.New(fault.Unavailable,
				"the ID token lacks a claim, and the provider's userinfo could not be read")
		}
		maps.Copy(more, said)
		said = more
	}
	return said.identity(p, token.Subject)
}
