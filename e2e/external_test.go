package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func (v *vault) put(path string, data Object) { v.call("POST secret/data/"+path, Object{"data": data}) }

func useVault(s *Server, v *vault) {
	s.Apply(fmt.Sprintf("{kind: SecretStore, name: corp, address: %q, token: %s}", v.url, v.token))
}

const shopCloud = `
{kind: Credential, name: shop, type: shop, fields: {key: {store: corp, path: teams/shop, key: api}}}
---
{kind: CredentialMapping, name: shop, provider: terraform, block: Local Datacenter, variables: {key: credential.key}, env: {SHOP_KEY: credential.key}}
---
{kind: ServiceAccount, name: shop, cloud: shop, account_id: shop, credential: shop, locations: [here]}`

const shopTemplate = `
variable "key" {}
resource "terraform_data" "it" {
  triggers_replace = sha256(var.key)
  provisioner "local-exec" { command = "echo key=$SHOP_KEY" }
}
output "digest" { value = sha256(var.key) }`

func TestEnginesGetTodaysValueFromVault(t *testing.T) {
	t.Parallel()
	v, s := startVault(t), NewProcess(t, "--offline")
	// None of these is cmpd's to use.
	s.DatabaseURL, s.Env = pgtest.URL(t),
		[]string{"VAULT_TOKEN=" + v.token, "VAULT_CACERT=/no/such/file", "VAULT_AGENT_ADDR=http://127.0.0.1:1"}
	s.Launch()
	useVault(s, v)
	s.Apply(shopCloud)
	s.Publish("shop", Write(t, "main.tf", shopTemplate), "accounts: [shop]")
	Equal(t, s.Get("/credentials/shop").At("fields.key"), `{"key":"api","path":"teams/shop","store":"corp"}`)
	Equal(t, s.Get("/secret-stores/corp").At("token"), `{"set":true}`)
	Contains(t, s.Apply(s.CLI("get", "secret-store", "corp", "-o", "yaml"))+
		s.Apply(s.CLI("get", "credential", "shop", "-o", "yaml")), "corp unchanged", "shop unchanged")
	s.Expect(409, "DELETE /secret-stores/corp", nil, "Credential shop")

	const place = `the key "api" of "teams/shop" in the secret store corp`
	order := s.Order("shop", "s", nil, "failed")
	Contains(t, order.Text("error"), place, "no such secret")
	v.put("teams/shop", Object{"other": "canary-other-value"})
	Contains(t, s.Retry(order, "failed").Text("error"), place, "no such key")
	uses := func(order Value, key string) {
		t.Helper()
		Contains(t, s.OrderLog(order), "key=(sensitive)")
		Equal(t, s.Stack("shop").At("outputs.digest"), fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	}
	v.put("teams/shop", Object{"api": "canary-first-value"})
	uses(s.Order("shop", "shop", nil, "succeeded"), "canary-first-value")
	v.put("teams/shop", Object{"api": "canary-second-value"})
	uses(s.Update("shop", nil, "succeeded"), "canary-second-value")

	v.call("POST sys/auth/robots", Object{"type": "approle"})
	v.call("PUT sys/policies/acl/shop", Object{"policy": `path "secret/data/teams/*" { capabilities = ["read"] }`})
	v.call("POST auth/robots/role/cmpd", Object{"token_policies": []string{"shop"}})
	roleID, secretID := v.call("GET auth/robots/role/cmpd/role-id", nil).Text("data.role_id"),
		v.call("POST auth/robots/role/cmpd/secret-id", nil).Text("data.secret_id")
	appRole := func(secret string) {
		s.Apply(fmt.Sprintf("{kind: SecretStore, name: corp, address: %q, approle: {mount: robots, role_id: %q, secret_id: %q}}", v.url, roleID, secret))
	}
	appRole("canary-wrong-secret-id")
	Contains(t, s.Update("shop", nil, "failed").Text("error"), place, "signing in with the AppRole",
		"invalid role or secret ID")
	appRole(secretID)
	v.put("teams/shop", Object{"api": "canary-third-value"})
	uses(s.Update("shop", nil, "succeeded"), "canary-third-value")
	Equal(t, len(v.call("LIST auth/token/accessors", nil).List("data.keys")), "1")
	Contains(t, s.CLI("credential", "test", "shop"), "passed     field key: read "+place,
		"not tried  sign-in: cmpd tries only AWS keys")
	Contains(t, s.Get("/audit").Text("items.0"), `"action":"test"`, "Credential shop")
	s.Apply("{kind: Credential, name: beyond, type: shop, fields: {key: {store: corp, path: others, key: api}}}")
	said, _, code := s.Run("", "credential", "test", "beyond")
	Contains(t, fmt.Sprint(code, " ", said), "1 failed", "403", "permission denied")

	v.stop()
	Equal(t, s.Get("/catalog-items/shop/form").At("properties"), "{}")
	Equal(t, s.Check(Object{"item": "shop"}), "[]")
	Contains(t, s.Operate("shop", Object{"operation": "DeleteStack"}, "failed").Text("error"), place,
		"can't be reached")
	Equal(t, len(s.CIs("stack=shop", "id")), "1")
	s.Get("/secret-stores/corp/versions")
	s.Hidden("canary-", secretID)
}

func TestEnginesGitAndMethodsSignInFromVault(t *testing.T) {
	t.Parallel()
	parent, v, s := t.TempDir(), startVault(t), NewProcess(t, "--offline")
	host := serveGitOverHTTPS(t, parent)
	s.DatabaseURL = pgtest.URL(t)
	s.Launch()
	s.Seed()
	var namespace atomic.Value
	forward := httputil.NewSingleHostReverseProxy(Must(url.Parse(v.url)))
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Namespaces are not in the free Vault.
		namespace.Store(r.Header.Get("X-Vault-Namespace"))
		r.Header.Del("X-Vault-Namespace")
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	v.put("tokens", Object{"git": gitToken, "desk": "canary-desk-from-vault"})
	NewRepo(t, parent, "private", "main.tf", says("private"))
	NewRepo(t, parent, "top", "main.tf", `module "m" { source = "git::`+host.URL+
		"/private\" }\noutput \"says\" { value = module.m.says }")
	batch := func(authority string) string {
		return strings.Join([]string{
			fmt.Sprintf("{kind: ConfigProvider, name: top, source: %q, credential: git}", host.URL+"/top"),
			"{kind: CatalogItem, name: top, config_provider: top, template: .}",
			jsonval.Text(Object{"kind": "Credential", "name": "git", "type": "git", "fields": Object{
				"token":          Object{"store": "corp", "path": "tokens", "key": "git"},
				"ca_certificate": Certificate(host.Server),
			}}),
			jsonval.Text(Object{"kind": "SecretStore", "name": "corp", "address": front.URL, "token": v.token,
				"namespace": "acme/web", "ca_certificate": authority}),
		}, "\n---\n")
	}
	s.Refused(batch(""), "in the secret store corp", "unknown authority")
	s.Apply(batch(Certificate(front)))
	Equal(t, namespace.Load(), "acme/web")
	Equal(t, s.Said("top", "top"), "private")

	var key atomic.Value
	order := s.UseDesk(NewService(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key.Store(r.Header.Get("X-Key"))
		Echo(w, r)
	})).URL, "")
	s.Apply("{kind: Credential, name: desk, type: desk, fields: {token: {store: corp, path: tokens, key: desk}}}")
	Equal(t, order(nil, "succeeded").At("steps.0.response.headers.X-Key"), `["(sensitive)"]`)
	Equal(t, key.Load(), "canary-desk-from-vault")
	s.Hidden(gitToken, "canary-desk-from-vault", v.token)
}
