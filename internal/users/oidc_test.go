package users_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// standIn is a provider that lists both ways to send a client's secret, and takes only one. The code that it is given
// is the claims to send.
type standIn struct {
	*Server
	mu    sync.Mutex
	takes string
	tried []string
}

func startStandIn(t *testing.T, takes string) *standIn {
	p, routes := &standIn{Server: Start(t), takes: takes}, http.NewServeMux()
	key, issuer := Must(rsa.GenerateKey(rand.Reader, 2048)), NewService(t, routes).URL
	routes.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: "RS256"}}})
	reply := func(w http.ResponseWriter, status int, body Object) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, jsonval.Text(body))
	}
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, 200, Object{
			"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token",
			"jwks_uri": issuer + "/keys", "token_endpoint_auth_methods_supported": []string{"client_secret_post", "client_secret_basic"},
		})
	})
	routes.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		way := "post"
		if _, _, isBasic := r.BasicAuth(); isBasic {
			way = "basic"
		}
		if p.tried = append(p.tried, way); way != p.takes {
			reply(w, 401, Object{"error": "invalid_client"})
			return
		}
		claims := Object{"iss": issuer, "aud": "cmpd", "sub": "1", "preferred_username": "erin", "exp": time.Now().Unix() + 600}
		maps.Copy(claims, Must(jsonval.Decode([]byte(r.FormValue("code")))).(Object))
		reply(w, 200, Object{"access_token": "a", "token_type": "Bearer", "id_token": oidctest.SignIDToken(key, "k", "RS256", jsonval.Text(claims))})
	})
	p.Apply(`{kind: IdentityProvider, name: corp, issuer: "` + issuer + `", client_id: cmpd, client_secret: hush,
  grants: {developers: {roles: [requester]}}}`)
	return p
}

func (p *standIn) signIn(b Browser, claims Object) Response {
	query := Must(url.Parse(b.Do("GET", p.URL+"/auth/oidc/start", "").Header.Get("Location"))).Query()
	claims["nonce"] = query.Get("nonce")
	return b.Do("GET", query.Get("redirect_uri")+"?"+url.Values{"code": {jsonval.Text(claims)}, "state": {query.Get("state")}}.Encode(), "")
}

func TestTheClientsSecretGoesInTheHeaderUnlessThatIsRefused(t *testing.T) {
	for takes, tried := range map[string]string{"basic": `["basic"]`, "post": `["basic","post"]`} {
		t.Run(takes, func(t *testing.T) {
			p, b := startStandIn(t, takes), NewBrowser()
			p.signIn(b, Object{"groups": []string{"developers"}})
			Equal(t, b.Me(p.Server).At("roles"), `["requester"]`)
			p.mu.Lock()
			defer p.mu.Unlock()
			Equal(t, p.tried, tried)
		})
	}
}

func TestAUserWithTooManyGroupsIsToldSoAndLosesNothing(t *testing.T) {
	p, b := startStandIn(t, "basic"), NewBrowser()
	p.signIn(b, Object{"groups": []string{"developers"}})
	erin := p.With(b.Do("POST", p.URL+"/api/v1/users/erin/tokens", "").Text("token"))
	for _, overage := range []Object{{"_claim_names": Object{"groups": "src1"}, "_claim_sources": Object{"src1": Object{"endpoint": "x"}}}, {"hasgroups": true}} {
		reply := p.signIn(NewBrowser(), overage)
		Contains(t, fmt.Sprint(reply.Status, reply.Body), "401", "left out the groups of erin")
		Equal(t, erin.Get("/me").At("roles"), `["requester"]`)
	}
}
