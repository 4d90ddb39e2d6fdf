package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

// issuer is Vault as an OpenID Connect provider.
type issuer struct{ *vault }

func (i issuer) put(path string, body object) value { return i.call("POST "+path, body) }

// person signs in at Vault, and gives their token and their entity there. cmpd is told the username.
func (i issuer) person(login, username string) (token, entity string) {
	i.put("auth/userpass/users/"+login, object{"password": "at the provider"})
	signedIn := i.put("auth/userpass/login/"+login, object{"password": "at the provider"})
	token, entity = signedIn.text("auth.client_token"), signedIn.text("auth.entity_id")
	i.put("identity/entity/id/"+entity, object{"metadata": object{"username": username}})
	return token, entity
}

// authorize does what Vault's page does for a browser that cmpd has sent there, and gives the address that it sends it back to.
func (i issuer) authorize(begun response, token string, tamper ...string) string {
	i.t.Helper()
	if begun.status != 302 {
		i.t.Fatalf("the start gave %d: %s", begun.status, begun.body)
	}
	query := must(url.Parse(begun.header.Get("Location"))).Query()
	equal(i.t, query.Get("code_challenge_method"), "S256")
	for _, name := range tamper {
		query.Set(name, strings.Repeat("x", 43))
	}
	granted := newBrowser().do("GET", i.url+"/v1/identity/oidc/provider/corp/authorize?"+query.Encode(), "", "X-Vault-Token", token)
	if granted.status != 200 {
		i.t.Fatalf("Vault gave %d: %s", granted.status, granted.body)
	}
	return query.Get("redirect_uri") + "?" + url.Values{"code": {granted.text("code")}, "state": {granted.text("state")}}.Encode()
}

func TestOIDCWithVaultAndARealClient(t *testing.T) {
	s := start(t)
	corp := issuer{startVault(t)}
	corp.put("sys/auth/userpass", object{"type": "userpass"})
	corp.put("identity/oidc/scope/profile", object{"template": `{"preferred_username": {{identity.entity.metadata.username}}}`})
	corp.put("identity/oidc/scope/groups", object{"template": `{"groups": {{identity.entity.groups.names}}}`})
	corp.put("identity/oidc/provider/corp", object{"allowed_client_ids": []string{"*"}, "scopes_supported": []string{"profile", "groups"}})
	register := func(clientType string) {
		corp.put("identity/oidc/client/"+clientType, object{
			"client_type": clientType, "assignments": []string{"allow_all"}, "redirect_uris": []string{s.url + "/auth/oidc/callback"},
		})
		client := corp.call("GET identity/oidc/client/"+clientType, nil)
		secret := client.text("data.client_secret")
		if secret != "" {
			secret = "{file: " + write(t, "secret", secret+"\n") + "/secret}"
		}
		s.apply(fmt.Sprintf(`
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
  inspectors: {roles: [auditor]}`, corp.url, client.text("data.client_id"), secret))
	}
	register("confidential")
	equal(t, s.get("/identity-providers/corp").at("client_secret"), `{"set":true}`)
	erin, erinsEntity := corp.person("erin", "erin")
	twin, twinsEntity := corp.person("twin", "erin")
	usurper, usurpersEntity := corp.person("usurper", "admin")
	members := func(group string, entities ...string) {
		corp.put("identity/group/name/"+group, object{"member_entity_ids": append(entities, twinsEntity, usurpersEntity)})
	}
	members("developers", erinsEntity)
	begin := func(b browser, next string) response {
		return b.do("GET", s.url+"/auth/oidc/start?next="+url.QueryEscape(next), "")
	}
	signIn := func(b browser, token, next string, tamper ...string) response {
		return b.do("GET", corp.authorize(begin(b, next), token, tamper...), "")
	}
	refused := func(reply response, cause string) {
		t.Helper()
		equal(t, []any{reply.status, strings.Contains(strings.Join(reply.header.Values("Set-Cookie"), " "), "cmpd_session")}, "[401,false]")
		contains(t, reply.body, cause)
	}
	rights := func(b browser) []any {
		return []any{b.me(s).text("name"), b.me(s).at("roles").any, b.me(s).at("groups").any}
	}

	b := newBrowser()
	back := corp.authorize(begin(b, "/stacks?mine=1"), erin)
	refused(newBrowser().do("GET", back, ""), "not begun in this browser")
	equal(t, b.do("GET", back, "").header.Get("Location"), "/stacks?mine=1")
	equal(t, rights(b), `["erin",["requester"],["web"]]`)
	refused(b.do("GET", back, ""), "not begun in this browser")
	refused(signIn(newBrowser(), erin, "", "nonce"), "not for this sign-in")
	refused(signIn(newBrowser(), erin, "", "code_challenge"), "refused the code")
	refused(signIn(newBrowser(), twin, ""), "belongs to another user")
	refused(signIn(newBrowser(), usurper, ""), "belongs to another user")
	s.expect(409, "PUT /users/erin/password", object{"password": danasPassword}, "signs in at corp")
	for _, elsewhere := range []string{"https://other.example", "//other.example", `/\other.example`, "/\t/other.example"} {
		equal(t, signIn(b, erin, elsewhere).header.Get("Location"), "/")
	}
	equal(t, len(s.get("/users/erin/versions").list("items")), "1")

	register("public")
	corp.put("identity/entity/id/"+erinsEntity, object{"metadata": object{"username": "renamed"}})
	members("developers")
	members("inspectors", erinsEntity)
	signIn(b, erin, "")
	equal(t, rights(b), `["erin",["auditor"],[]]`)

	s.apply("{kind: User, name: erin, disabled: true}")
	refused(signIn(b, erin, ""), "is disabled")
	s.apply("{kind: User, name: erin}")
	equal(t, b.me(s).status, "401")
	signIn(b, erin, "")
	hers := s.with(b.do("POST", s.url+"/api/v1/users/erin/tokens", "").text("token"))
	hers.get("/me")
	members("inspectors")
	refused(signIn(newBrowser(), erin, ""), "gives access")
	equal(t, []int{b.me(s).status, hers.send("GET /me", nil).status}, "[401,401]")

	// A local user is taken over only once an admin has said so.
	s.withDana()
	dana, danasEntity := corp.person("dana", "dana")
	members("developers", danasEntity)
	refused(signIn(b, dana, ""), "belongs to another user")
	s.apply("{kind: User, name: dana, identity_provider: corp}")
	signIn(b, dana, "")
	equal(t, []any{rights(b), s.login("dana", danasPassword).status}, `[["dana",["requester"],["web"]],401]`)
	s.cli("delete", "identity-provider", "corp")
	equal(t, b.me(s).status, "401")
	contains(t, s.auditLines(), "erin|127.0.0.1|sign in|identity provider corp", "erin|127.0.0.1|sign-in failed|identity provider corp: the user erin is disabled")
}
