package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/postgres/pgtest"
)

// makeToken makes one on the page that is open, and gives it.
func (b *tab) makeToken(name string) string {
	b.t.Helper()
	b.click("New token")
	b.fill("What it is for", name)
	b.fill("Expires in", "7 days")
	b.click("Make token")
	b.see("Copy the token now")
	return b.eval(`document.getElementById("secret").innerText`)
}

func (b *tab) fillPassword(text, again string) {
	b.t.Helper()
	b.fill("New password", text)
	b.fill("Repeat it", again)
}

func TestBrowserLeadsANewAdminToAFirstOrder(t *testing.T) {
	t.Parallel()
	fresh := newServer(t, "--offline")
	fresh.env, fresh.databaseURL = []string{"CMPD_BOOTSTRAP_TOKEN="}, pgtest.URL(t)
	fresh.launch()
	s := fresh.with(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(fresh.dataDir(), "admin.token"))))))
	b := s.chromium()
	b.open(linkCode.FindString(s.log()))
	b.click("Sign in as admin")
	b.see("Welcome to cmpd", "0 of 5 done")
	b.inspect("welcome")

	b.click("Set a password")
	b.see("You have no password yet")
	b.fillPassword(password, "a slip of the hand")
	b.click("Set password")
	b.see("This differs from the new password.")
	b.fillPassword("short", "short")
	b.click("Set password")
	b.see("A password has 8 to 256 characters")
	b.fillPassword(password, password)
	b.click("Set password")
	b.see("1 of 5 done")

	at := func(progress, next string) {
		t.Helper()
		b.open("/")
		b.see(progress)
		equal(t, b.eval(`document.querySelector("[aria-current=step] .primary").pathname`), next)
	}
	at("1 of 5", "/new/service-accounts")
	s.apply("{kind: ServiceAccount, name: local, cloud: local}")
	at("2 of 5", "/new/config-providers")
	s.seed()
	at("3 of 5", "/templates")
	s.item("partial")
	s.order("partial", "half-made", nil, "failed")
	at("4 of 5", "/catalog")
	b.see("Order 1, for half-made", "Failed")
	b.inspect("welcome-nearly")
	s.publish("shop", write(t, "main.tf", threeTiers))
	s.order("shop", "first", nil, "succeeded")
	b.open("/")
	equal(t, b.eval("location.pathname"), "/attention")

	b.click("admin")
	const hostile = `<img src=x onerror="throw 1">`
	secret := b.makeToken(hostile)
	b.inspect("token-made")
	equal(t, s.with(secret).get("/me").at("name"), "admin")
	b.click("Done")
	b.see(hostile, "in 7 days")
	equal(t, strings.Contains(b.eval("document.documentElement.outerHTML"), secret), "false")
	b.inspect("account")
	b.click("Revoke " + hostile)
	b.click("Revoke")
	b.until(`!document.body.innerText.includes("<img")`)
	s.with(secret).expect(401, "GET /me", nil)

	b.fill("Present password", "not the password")
	b.fillPassword("another password", "another password")
	b.click("Change password")
	b.see("This is not the present password")
	b.fill("Present password", password)
	b.click("Change password")
	b.see("Your password is changed", "Your account")
	s.expect(201, "POST /login", object{"user": "admin", "password": "another password"})
}
