package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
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
	fresh := NewProcess(t, "--offline")
	fresh.Env, fresh.DatabaseURL = []string{"CMPD_BOOTSTRAP_TOKEN="}, pgtest.URL(t)
	fresh.Launch()
	s := fresh.With(strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(fresh.DataDir(), "admin.token"))))))
	b := newTab(s)
	b.open(FirstLink.FindString(s.Log()))
	b.click("Sign in as admin")
	b.see("Welcome to cmpd", "0 of 5 done")

	b.click("Set a password")
	b.see("You have no password yet")
	b.fillPassword(Password, "a slip of the hand")
	b.click("Set password")
	b.see("This differs from the new password.")
	b.fillPassword("short", "short")
	b.click("Set password")
	b.see("A password has 8 to 256 characters")
	b.fillPassword(Password, Password)
	b.click("Set password")
	b.see("1 of 5 done")

	at := func(progress, next string) {
		t.Helper()
		b.open("/")
		b.see(progress)
		Equal(t, b.eval(`document.querySelector("[aria-current=step] .primary").pathname`), next)
	}
	at("1 of 5", "/new/service-accounts")
	s.Apply("{kind: ServiceAccount, name: local, cloud: local}")
	at("2 of 5", "/new/config-providers")
	s.Seed()
	at("3 of 5", "/templates")
	s.Item("partial")
	s.Order("partial", "half-made", nil, "failed")
	s.Publish("shop", Write(t, "main.tf", threeTiers))
	s.Await(s.Expect(202, "POST /orders", Object{"item": "shop", "stack": "only-a-preview", "preview": true}).Value,
		"succeeded")
	at("4 of 5", "/catalog")
	b.see("Order 1, for half-made", "Failed")
	b.inspect("welcome")
	s.Order("shop", "first", nil, "succeeded")
	b.open("/")
	Equal(t, b.eval("location.pathname"), "/attention")

	b.click("admin")
	const hostile = `<img src=x onerror="throw 1">`
	secret := b.makeToken(hostile)
	b.inspect("token-made")
	Equal(t, s.With(secret).Get("/me").At("name"), "admin")
	b.click("Done")
	b.see(hostile, "in 7 days")
	Equal(t, strings.Contains(b.eval("document.documentElement.outerHTML"), secret), "false")
	b.inspect("account")
	b.click("Revoke " + hostile)
	b.click("Revoke")
	b.until(`!document.body.innerText.includes("<img")`)
	s.With(secret).Expect(401, "GET /me", nil)

	b.fill("Present password", "not the password")
	b.fillPassword("another password", "another password")
	b.click("Change password")
	b.see("This is not the present password")
	b.fill("Present password", Password)
	b.click("Change password")
	b.see("Your password is changed", "Your account")
	s.Expect(201, "POST /login", Object{"user": "admin", "password": "another password"})

	b.open("/users/admin")
	b.click("Disable")
	b.click("Disable")
	b.until(`document.querySelector("dialog[open] [role=alert]")`)
	Contains(t, b.eval(`document.querySelector("[role=alert]").innerText`), "enabled admin")
}

func TestBrowserJourneyOfAnAdminWithUsers(t *testing.T) {
	s := StartProcess(t)
	s.Apply("{kind: Group, name: web, roles: [approver]}\n---\n{kind: Group, name: data science}")
	s.Publish("shop", Write(t, "main.tf", threeTiers))
	b := newTab(s)
	b.signIn("boss", "admin")
	b.click("Users")
	b.click("Add a user")
	b.fill("User name", "boss")
	b.fill("First password", Password)
	b.fill("Full name", "Dana <b>Ortiz</b>")
	b.click("web")
	b.click("Add")
	b.see("User boss exists already")
	Equal(t, s.Get("/users/boss").At("roles"), `["admin"]`)
	b.inspect("user-add")
	const name, path = "dana #1?", "/users/dana%20%231%3F"
	b.fill("User name", name)
	b.click("Add")
	b.see(name+" is added", "They have it through web.")
	dana := s.With(b.makeToken("pipeline"))
	Equal(t, dana.Get("/me").At("roles"), `["approver","requester"]`)
	dana.Order("shop", "storefront", nil, "succeeded")
	b.click("Done")
	b.see("storefront")
	b.inspect("user")

	// Another admin saves first.
	s.Expect(200, "PUT "+path, Object{"description": "Dana <b>Ortiz</b>\nWeb team", "email": "dana@example.com",
		"roles": []string{"requester", "auditor"}})
	b.click("Designer")
	b.click("data science")
	b.click("Save")
	b.see("so nothing was saved")
	Equal(t, s.Get(path).At("roles"), `["requester","auditor"]`)
	b.click("Save")
	b.see("Saved")
	stored := s.Get(path)
	Equal(t, stored.Text("description"), "Dana <b>Ortiz</b>\nWeb team")
	Equal(t, []string{stored.Text("email"), stored.Text("roles"), stored.Text("groups"), stored.Text("password.set")},
		`["dana@example.com","[\"requester\",\"designer\",\"auditor\"]","[\"data science\"]","true"]`)

	b.click("Set a password")
	b.fillPassword("chosen by the boss", "chosen by the boss")
	b.click("Set password")
	b.see("The password is set")
	s.Expect(201, "POST /login", Object{"user": name, "password": "chosen by the boss"})
	b.click("Disable")
	b.click("Disable")
	b.see(name+" is disabled", "A disabled user has no tokens")
	dana.Expect(401, "GET /me", nil)
	b.click("Hand over")
	b.fill("New owner", "nobody")
	b.click("Hand over")
	b.see(`There is no enabled user "nobody"`)
	b.fill("New owner", "boss")
	b.click("Hand over")
	b.see("boss now owns storefront")
	Equal(t, s.Stack("storefront").At("owner"), "boss")

	b.click("Users")
	b.see("Dana <b>Ortiz</b>", "Disabled")
	b.inspect("users")
	b.fill("Search", "EXAMPLE.com")
	b.click("Filter")
	b.until(`document.querySelectorAll("tbody tr").length === 1`)
	b.click(name)
	b.click("Enable")
	b.click("Enable")
	b.see(name + " is enabled")
	s.Expect(201, "POST /login", Object{"user": name, "password": "chosen by the boss"})

	s.Expect(200, "PUT /config-providers/main", Object{"url": "frankfurt"})
	s.Item("partial")
	s.AwaitLog(s.Place("partial", "far-away", nil), "which no worker serves")
	Must(s.Database().Exec(t.Context(),
		`INSERT INTO workers VALUES (md5('lost'), 'lost-host', '{frankfurt}', 2, now() - interval '2 days', now() - interval '1 day')`))
	b.click("Workers")
	b.see("Live", "0 of 4", "lost-host", "Dead", "Order 2, for far-away")
	b.inspect("workers")

	b.click("Audit log")
	b.see("hand over")
	b.inspect("audit")
	b.fill("Since", "last week")
	b.click("Filter")
	b.see("Since: this must be a time")
	b.fill("Since", "24h")
	b.fill("User", name)
	b.fill("Action", "order")
	b.click("Filter")
	b.until(`document.querySelectorAll("tbody tr").length === 1`)
	exported := b.eval(`fetch(document.querySelector("a[href^='/audit.csv']").href).then(reply => reply.text())`)
	Equal(t, exported, s.CLI("audit", "--actor", name, "--action", "order", "-o", "csv"))
	Contains(t, exported, "order CreateStack")
}
