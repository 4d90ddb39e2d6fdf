package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// standIn serves the hosts on loopback. It gives an account's env with which every call of an engine ends there.
func standIn(t *testing.T, handler http.HandlerFunc, hosts ...string) string {
	public, private, err := ed25519.GenerateKey(nil)
	NoErrors(t, err)
	own := &x509.Certificate{DNSNames: hosts, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{
		Certificate: [][]byte{Must(x509.CreateCertificate(rand.Reader, own, own, public, private))}, PrivateKey: private,
	}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	return fmt.Sprintf("GCE_METADATA_HOST: %q, HTTPS_PROXY: %q, SSL_CERT_FILE: %q", address, tunnelTo(t, address, new(atomic.Int32)),
		filepath.Join(Write(t, "ca.pem", Certificate(server)), "ca.pem"))
}

// orderInTwoAccounts previews and applies a module, in a subfolder, whose alias far is in the account prod.
func orderInTwoAccounts(s *Server, seen *signIns, provider, module string) (previewing, applying string) {
	s.Apply(fmt.Sprintf("{kind: ConfigProvider, name: infra, source: %q}\n---\n"+
		"{kind: CatalogItem, name: app, config_provider: infra, template: live/app}",
		Write(s.T, "live/app/main.tf", module+"\n"+`resource "terraform_data" "it" {}`)))
	previewing, applying, _ = previewAndApply(s, seen,
		Object{"item": "app", "stack": "s", "account": "dev", "providers": Object{provider + ".far": Object{"account": "prod"}}})
	return previewing, applying
}

func TestPeerTheAzureProviderSignsInWithNoSecret(t *testing.T) {
	s, seen := StartProcess(t, "--provider-dir", tool(t, "schemas/plugins")), &signIns{}
	link := s.BecomeIssuer()
	env := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); !strings.HasSuffix(r.URL.Path, "/token") {
			fmt.Fprint(w, `{"value": []}`)
			return
		}
		seen.add(s, link, r.FormValue("client_assertion"), "api://AzureADTokenExchange", r.FormValue("client_id")[:2])
		claims := base64.RawURLEncoding.EncodeToString([]byte(`{"oid": "o", "appid": "` + r.FormValue("client_id") + `"}`))
		fmt.Fprintf(w, `{"access_token": "e30.%s.x", "token_type": "Bearer", "expires_in": 3600}`, claims)
	}, "login.microsoftonline.com", "management.azure.com")
	for name, start := range map[string]string{"dev": "de", "prod": "fa"} {
		s.Apply(fmt.Sprintf(`{kind: ServiceAccount, name: %s, cloud: azure, account_id: %q, locations: [westeurope],
			workload_identity: {client_id: %[2]q, tenant_id: %[2]q, subject: account},
			env: {ARM_RESOURCE_PROVIDER_REGISTRATIONS: none, %s}}`, name, start+"111111-2222-3333-4444-555555555555", env))
	}
	previewing, applying := orderInTwoAccounts(s, seen, "azurerm", `
variable "client" {}
variable "secret" { default = "replace-me" }
provider "azurerm" {
  client_id     = var.client
  client_secret = var.secret
  features {}
}
provider "azurerm" {
  alias = "far"
  features {}
}
data "azurerm_client_config" "near" { depends_on = [terraform_data.it] }
data "azurerm_client_config" "far" {
  provider   = azurerm.far
  depends_on = [terraform_data.it]
}`)
	Equal(t, previewing, "de account:dev:access:read\nfa account:prod:access:read")
	Equal(t, applying, "de account:dev:access:write\nfa account:prod:access:write")
}

func TestPeerTheGoogleProviderSignsInWithNoKey(t *testing.T) {
	const pool = "projects/1/locations/global/workloadIdentityPools/cmpd/providers/"
	s, seen := StartProcess(t, "--provider-dir", tool(t, "schemas/plugins")), &signIns{}
	link := s.BecomeIssuer()
	env := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.Host == "sts.googleapis.com" {
			seen.add(s, link, r.FormValue("subject_token"), "https:"+r.FormValue("audience"), filepath.Base(r.FormValue("audience")))
		}
		fmt.Fprintf(w, `{"access_token": "federated", "expires_in": 3600, "token_type": "Bearer",
			"accessToken": %q, "expireTime": "2999-01-01T00:00:00Z", "email": "a@example.com"}`, filepath.Base(r.URL.Path))
	}, "*.googleapis.com")
	for name, more := range map[string]string{"dev": "", "prod": "service_account: cmpd@prod.iam.gserviceaccount.com"} {
		s.Apply(fmt.Sprintf(`{kind: ServiceAccount, name: %s, cloud: google, account_id: %[1]s, locations: [us-east1],
			workload_identity: {provider: %s%[1]s, %[3]s}, env: {%s}}`, name, pool, more, env))
	}
	previewing, applying := orderInTwoAccounts(s, seen, "google", `
variable "key" { default = "key.json" }
provider "google" { credentials = var.key }
provider "google" { alias = "far" }
data "google_client_config" "near" { depends_on = [terraform_data.it] }
data "google_client_config" "far" {
  provider   = google.far
  depends_on = [terraform_data.it]
}
output "impersonates" {
  value = [for c in [data.google_client_config.near, data.google_client_config.far] :
  nonsensitive(startswith(c.access_token, "cmpd@prod."))]
}`)
	Equal(t, previewing, "dev account:dev:item:app:stack:s:access:read\nprod account:prod:item:app:stack:s:access:read")
	Equal(t, applying, "dev account:dev:item:app:stack:s:access:write\nprod account:prod:item:app:stack:s:access:write")
	Equal(t, s.Stack("s").At("outputs.impersonates"), "[false,true]")
}
