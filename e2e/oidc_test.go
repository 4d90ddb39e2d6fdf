package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// issuer is Vault as an OpenID Connect provider.
type issuer struct{ *vault }

func (i issuer) put(path string, body Object) Value { return i.call("POST "+path, body) }

// person signs in at Vault, and gives their token and their entity there. cmpd is told the username.
func (i issuer) person(login, username string) (token, entity string) {
	i.put("auth/userpass/users/"+login, Object{"password": "at the provider"})
	signedIn := i.put("auth/userpass/login/"+login, Object{"password": "at the provider"})
	token, entity = signedIn.Text("auth.client_token"), signedIn.Text("auth.entity_id")
	i.put("identity/entity/id/"+entity, Object{"metadata": Object{"username": username}})
	return token, entity
}

// authorize does what Vault's page does for a browser that cmpd has sent there, and gives the address that it sends it
// back to.
func (i issuer) authorize(begun Response, token string, tamper ...string) string {
	i.t.Helper()
	if begun.Status != 302 {
		i.t.Fatalf("the start gave %d: %s", begun.Status, begun.Body)
	}
	query := Must(url.Parse(begun.Header.Get("Location"))).Query()
	Equal(i.t, query.Get("code_challenge_method"), "S256")
	for _, name := range tamper {
		query.Set(name, strings.Repeat("x", 43))
	}
	granted := NewBrowser().Do("GET", i.url+"/v1/identity/oidc/provider/corp/authorize?"+query.Encode(), "",
		"X-Vault-Token", token)
	if granted.Status != 200 {
		i.t.Fatalf("Vault gave %d: %s", granted.Status, granted.Body)
	}
	return query.Get("redirect_uri") + "?" +
		url.Values{"code": {granted.Text("code")}, "state": {granted.Text("state")}}.Encode()
}

func TestOIDCWithVaultAndARealClient(t *testing.T) {
	s := Start(t)
	corp := issuer{startVault(t)}
	corp.put("sys/auth/userpass", Object{"type": "userpass"})
	corp.put("identity/oidc/scope/profile",
		Object{"template": `{"preferred_username": {{identity.entity.metadata.username}}}`})
	corp.put("identity/oidc/scope/groups", Object{"template": `{"groups": {{identity.entity.groups.names}}}`})
	corp.put("identity/oidc/provider/corp",
		Object{"allowed_client_ids": []string{"*"}, "scopes_supported": []string{"profile", "groups"}})
	register := func(clientType string) {
		corp.put("identity/oidc/client/"+clientType, Object{
			"client_type": clientType, "assignments": []string{"allow_all"},
			"redirect_uris": []string{s.URL + "/auth/oidc/callback"},
		})
		client := corp.call("GET identity/oidc/client/"+clientType, nil)
		secret := client.Text("data.client_secret")
		if secret != "" {
			secret = "{file: " + Write(t, "secret", secret+"\n") + "/secret}"
		}
		s.Apply(fmt.Sprintf(`
{kind: Group, name: web}
---
kind: IdentityProvider
name: corp
issuer: %s/v1/identity/oidc/provider/corp
client_id: %s
client_secret: %s
scopes: [profile, groups]
grants:
  developers: {groups: [web], roles: [requester]}
  inspectors: {roles: [auditor]}`, corp.url, client.Text("data.client_id"), secret))
	}
	register("confidential")
	Equal(t, s.Get("/identity-providers/corp").At("client_secret"), `{"set":true}`)
	erin, erinsEntity := corp.person("erin", "erin")
	twin, twinsEntity := corp.person("twin", "erin")
	usurper, usurpersEntity := corp.person("usurper", "admin")
	members := func(group string, entities ...string) {
		corp.put("identity/group/name/"+group,
			Object{"member_entity_ids": append(entities, twinsEntity, usurpersEntity)})
	}
	members("developers", erinsEntity)
	begin := func(b Browser, next string) Response {
		return b.Do("GET", s.URL+"/auth/oidc/start?next="+url.QueryEscape(next), "")
	}
	signIn := func(b Browser, token, next string, tamper ...string) Response {
		return b.Do("GET", corp.authorize(begin(b, next), token, tamper...), "")
	}
	refused := func(reply Response, cause string) {
		t.Helper()
		Equal(t, []any{reply.Status,
			strings.Contains(strings.Join(reply.Header.Values("Set-Cookie"), " "), "cmpd_session")}, "[401,false]")
		Contains(t, reply.Body, cause)
	}
	rights := func(b Browser) []any {
		return []any{b.Me(s).Text("name"), b.Me(s).At("roles").Any, b.Me(s).At("groups").Any}
	}

	b := NewBrowser()
	back := corp.authorize(begin(b, "/stacks?mine=1"), erin)
	refused(NewBrowser().Do("GET", back, ""), "not begun in this browser")
	Equal(t, b.Do("GET", back, "").Header.Get("Location"), "/stacks?mine=1")
	Equal(t, rights(b), `["erin",["requester"],["web"]]`)
	refused(b.Do("GET", back, ""), "not begun in this browser")
	refused(signIn(NewBrowser(), erin, "", "nonce"), "not for this sign-in")
	refused(signIn(NewBrowser(), erin, "", "code_challenge"), "refused the code")
	refused(signIn(NewBrowser(), twin, ""), "belongs to another user")
	refused(signIn(NewBrowser(), usurper, ""), "belongs to another user")
	s.Expect(409, "PUT /users/erin/password", Object{"password": DanasPassword}, "signs in at corp")
	for _, elsewhere := range []string{"https://other.example", "//other.example", `/\other.example`,
		"/\t/other.example"} {
		Equal(t, signIn(b, erin, elsewhere).Header.Get("Location"), "/")
	}
	Equal(t, len(s.Get("/users/erin/versions").List("items")), "1")

	register("public")
	corp.put("identity/entity/id/"+erinsEntity, Object{"metadata": Object{"username": "renamed"}})
	members("developers")
	members("inspectors", erinsEntity)
	signIn(b, erin, "")
	Equal(t, rights(b), `["erin",["auditor"],[]]`)

	s.Apply("{kind: User, name: erin, disabled: true}")
	refused(signIn(b, erin, ""), "is disabled")
	s.Apply("{kind: User, name: erin}")
	Equal(t, b.Me(s).Status, "401")
	signIn(b, erin, "")
	hers := s.With(b.Do("POST", s.URL+"/api/v1/users/erin/tokens", "").Text("token"))
	hers.Get("/me")
	members("inspectors")
	refused(signIn(NewBrowser(), erin, ""), "gives access")
	Equal(t, []int{b.Me(s).Status, hers.Send("GET /me", nil).Status}, "[401,401]")

	// A local user is taken over only once an admin has said so.
	s.WithDana()
	dana, danasEntity := corp.person("dana", "dana")
	members("developers", danasEntity)
	refused(signIn(b, dana, ""), "belongs to another user")
	s.Apply("{kind: User, name: dana, identity_provider: corp}")
	signIn(b, dana, "")
	Equal(t, []any{rights(b), s.Login("dana", DanasPassword).Status}, `[["dana",["requester"],["web"]],401]`)
	s.CLI("delete", "identity-provider", "corp")
	Equal(t, b.Me(s).Status, "401")
	Contains(t, s.AuditLines(), "erin|127.0.0.1|sign in|identity provider corp",
		"erin|127.0.0.1|sign-in failed|identity provider corp: the user erin is disabled")
}
