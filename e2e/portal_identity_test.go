package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestBrowserMakesAnAccountWithNoKeyAndRotatesTheSigningKey(t *testing.T) {
	s := Start(t)
	s.UsePool("dc")
	b := newTab(s)
	b.signIn("ada", "admin")
	b.open("/new/service-accounts")
	b.click("A workload identity, with no key")
	b.see("cmpd issues no tokens yet")

	// A server that is given no address goes by the stored one.
	s.AddWorker("--public-url", "https://cmpd.example.com")
	b.open("/new/service-accounts")
	b.fill("Name", "dev")
	b.fill("Cloud", "local")
	b.fill("Cloud", "aws")
	b.click("A workload identity, with no key")
	b.fill("Role", "left behind")
	b.fill("Cloud", "google")
	b.fill("Account ID", "dev-project")
	b.fill("Pool provider", "cmpd")
	b.fill("Locations", "us-east1")
	b.fill("Audience of a token for other services", "vault")
	b.fill("Agent pool", "dc")
	b.click("Create")
	b.see("must be projects/NUMBER")
	b.inspect("account-with-identity")
	b.fill("Pool provider", "projects/1/locations/global/workloadIdentityPools/p/providers/cmpd")
	b.click("Create")
	b.see("Version 1")
	account := s.Get("/service-accounts/dev")
	Equal(t, []any{account.At("agent_pool").Any, account.At("workload_identity").Any},
		`["dc",{"audience":"vault","provider":"projects/1/locations/global/workloadIdentityPools/p/providers/cmpd"}]`)
	b.click("Test")
	b.see("account:dev:item:cmpd-test:stack:cmpd-test:access:write")

	b.open("/signing-keys")
	b.click("Rotate the key")
	b.click("Rotate")
	b.see("Next", "https://cmpd.example.com")
	b.inspect("signing-keys")
	b.click("Replace at once")
	b.click("Replace")
	Eventually(t, "one key is left", func() bool { return s.Get("/signing-keys").Column("items", "status") == "signing" })
}
