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
)

func (v *vault) put(path string, data object) { v.call("POST secret/data/"+path, object{"data": data}) }

func (s *server) useVault(v *vault) {
	s.apply(fmt.Sprintf("{kind: SecretStore, name: corp, address: %q, token: %s}", v.url, v.token))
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
	v, s := startVault(t), newServer(t, "--offline")
	// None of these is cmpd's to use.
	s.databaseURL, s.env = pgtest.URL(t), []string{"VAULT_TOKEN=" + v.token, "VAULT_CACERT=/no/such/file", "VAULT_AGENT_ADDR=http://127.0.0.1:1"}
	s.launch()
	s.useVault(v)
	s.apply(shopCloud)
	s.publish("shop", write(t, "main.tf", shopTemplate), "accounts: [shop]")
	equal(t, s.get("/credentials/shop").at("fields.key"), `{"key":"api","path":"teams/shop","store":"corp"}`)
	equal(t, s.get("/secret-stores/corp").at("token"), `{"set":true}`)
	contains(t, s.apply(s.cli("get", "secret-store", "corp", "-o", "yaml"))+s.apply(s.cli("get", "credential", "shop", "-o", "yaml")), "corp unchanged", "shop unchanged")
	s.expect(409, "DELETE /secret-stores/corp", nil, "Credential shop")

	const place = `the key "api" of "teams/shop" in the secret store corp`
	order := s.order("shop", "s", nil, "failed")
	contains(t, order.text("error"), place, "no such secret")
	v.put("teams/shop", object{"other": "canary-other-value"})
	contains(t, s.retry(order, "failed").text("error"), place, "no such key")
	uses := func(order value, key string) {
		t.Helper()
		contains(t, s.orderLog(order), "key=(sensitive)")
		equal(t, s.stack("shop").at("outputs.digest"), fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	}
	v.put("teams/shop", object{"api": "canary-first-value"})
	uses(s.order("shop", "shop", nil, "succeeded"), "canary-first-value")
	v.put("teams/shop", object{"api": "canary-second-value"})
	uses(s.update("shop", nil, "succeeded"), "canary-second-value")

	v.call("POST sys/auth/robots", object{"type": "approle"})
	v.call("PUT sys/policies/acl/shop", object{"policy": `path "secret/data/teams/*" { capabilities = ["read"] }`})
	v.call("POST auth/robots/role/cmpd", object{"token_policies": []string{"shop"}})
	roleID, secretID := v.call("GET auth/robots/role/cmpd/role-id", nil).text("data.role_id"), v.call("POST auth/robots/role/cmpd/secret-id", nil).text("data.secret_id")
	appRole := func(secret string) {
		s.apply(fmt.Sprintf("{kind: SecretStore, name: corp, address: %q, approle: {mount: robots, role_id: %q, secret_id: %q}}", v.url, roleID, secret))
	}
	appRole("canary-wrong-secret-id")
	contains(t, s.update("shop", nil, "failed").text("error"), place, "signing in with the AppRole", "invalid role or secret ID")
	appRole(secretID)
	v.put("teams/shop", object{"api": "canary-third-value"})
	uses(s.update("shop", nil, "succeeded"), "canary-third-value")
	equal(t, len(v.call("LIST auth/token/accessors", nil).list("data.keys")), "1")
	contains(t, s.cli("credential", "test", "shop"), "passed     field key: read "+place, "not tried  sign-in: cmpd tries only AWS keys")
	contains(t, s.get("/audit").text("items.0"), `"action":"test"`, "Credential shop")
	s.apply("{kind: Credential, name: beyond, type: shop, fields: {key: {store: corp, path: others, key: api}}}")
	said, _, code := s.run("", "credential", "test", "beyond")
	contains(t, fmt.Sprint(code, " ", said), "1 failed", "403", "permission denied")

	v.stop()
	equal(t, s.get("/catalog-items/shop/form").at("properties"), "{}")
	equal(t, s.check(object{"item": "shop"}), "[]")
	contains(t, s.operate("shop", object{"operation": "DeleteStack"}, "failed").text("error"), place, "can't be reached")
	equal(t, len(s.cis("stack=shop", "id")), "1")
	s.get("/secret-stores/corp/versions")
	s.hidden("canary-", secretID)
}

func TestEnginesGitAndMethodsSignInFromVault(t *testing.T) {
	t.Parallel()
	parent, v, s := t.TempDir(), startVault(t), newServer(t, "--offline")
	host := serveGitOverHTTPS(t, parent)
	s.databaseURL = pgtest.URL(t)
	s.launch()
	s.seed()
	var namespace atomic.Value
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(v.url)))
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Namespaces are not in the free Vault.
		namespace.Store(r.Header.Get("X-Vault-Namespace"))
		r.Header.Del("X-Vault-Namespace")
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	v.put("tokens", object{"git": gitToken, "desk": "canary-desk-from-vault"})
	newRepo(t, parent, "private", "main.tf", says("private"))
	newRepo(t, parent, "top", "main.tf", `module "m" { source = "git::`+host.URL+"/private\" }\noutput \"says\" { value = module.m.says }")
	batch := func(authority string) string {
		return strings.Join([]string{
			fmt.Sprintf("{kind: ConfigProvider, name: top, source: %q, credential: git}", host.URL+"/top"),
			"{kind: CatalogItem, name: top, config_provider: top, template: .}",
			jsonval.Text(object{"kind": "Credential", "name": "git", "type": "git", "fields": object{
				"token": object{"store": "corp", "path": "tokens", "key": "git"}, "ca_certificate": certificate(host.Server),
			}}),
			jsonval.Text(object{"kind": "SecretStore", "name": "corp", "address": front.URL, "token": v.token, "namespace": "acme/web", "ca_certificate": authority}),
		}, "\n---\n")
	}
	s.refused(batch(""), "in the secret store corp", "unknown authority")
	s.apply(batch(certificate(front)))
	equal(t, namespace.Load(), "acme/web")
	equal(t, s.said("top", "top"), "private")

	var key atomic.Value
	order := s.useDesk(newService(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key.Store(r.Header.Get("X-Key"))
		echo(w, r)
	})).URL, "")
	s.apply("{kind: Credential, name: desk, type: desk, fields: {token: {store: corp, path: tokens, key: desk}}}")
	equal(t, order(nil, "succeeded").at("steps.0.response.headers.X-Key"), `["(sensitive)"]`)
	equal(t, key.Load(), "canary-desk-from-vault")
	s.hidden(gitToken, "canary-desk-from-vault", v.token)
}

func TestABadStoreFieldOrRoleIsRefused(t *testing.T) {
	s := start(t)
	s.apply("{kind: SecretStore, name: corp, address: 'http://127.0.0.1:1', token: t}\n---\n{kind: Credential, name: key, type: aws, fields: {access_key: a, secret_key: b}}")
	const (
		store   = "{kind: SecretStore, name: x, address: 'http://127.0.0.1:1', "
		field   = "{kind: Credential, name: x, type: t, fields: {a: "
		account = "{kind: ServiceAccount, name: x, cloud: aws, account_id: '123456789012', locations: [a], credential: key, "
		role    = "role: {arn: 'arn:aws:iam::123456789012:role/r'"
	)
	for yaml, want := range map[string]string{
		store + "mount: kv}": "either a token or an approle",
		store + "token: t, approle: {role_id: r, secret_id: s}}":       "either a token or an approle",
		store + "approle: {role_id: r}}":                               "approle.secret_id",
		store + "token: {store: corp, path: p, key: k}}":               "can't itself live in one",
		store + "token: t, ca_certificate: text}":                      "no certificate",
		"{kind: SecretStore, name: x, address: vault, token: t}":       "must be a URL",
		field + "{store: crop, path: p, key: k}}}":                     `no SecretStore "crop"`,
		field + "{store: corp, path: p}}}":                             "store, path and key",
		field + "{store: corp, path: ../../sys/mounts, key: k}}}":      "names joined by slashes",
		account + "role: {arn: r}}":                                    "a role's ARN",
		account + "role: {arn: 'arn:aws:iam::210987654321:role/r'}}":   "in the AWS account 210987654321",
		account + role + ", duration: 13h}}":                           "from 15m to 12h",
		account + role + ", external_id: a b}}":                        "an external id",
		account + "worker_identity: true}":                             "takes the place of a credential",
		"{kind: ServiceAccount, name: x, cloud: local, " + role + "}}": "the cloud local does not read",
	} {
		s.refused(yaml, want)
	}
	contains(t, s.cli("credential", "test", "key"), "no account uses the credential")
	contains(t, s.cliFails("credential", "test", "key", "--account", "local"), "takes no AWS key")
	contains(t, s.user("dee", "designer, operator").cliFails("credential", "test", "key"), "needs the role admin")
}
