package e2e

import (
	"encoding/csv"
	"fmt"
	"html"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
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
	s.publish("shop", write(t, "main.tf", threeTiers))
	s.await(s.expect(202, "POST /orders", object{"item": "shop", "stack": "only-a-preview", "preview": true}).value, "succeeded")
	at("4 of 5", "/catalog")
	b.see("Order 1, for half-made", "Failed")
	b.inspect("welcome")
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

	b.open("/users/admin")
	b.click("Disable")
	b.click("Disable")
	b.until(`document.querySelector("dialog[open] [role=alert]")`)
	contains(t, b.eval(`document.querySelector("[role=alert]").innerText`), "enabled admin")
}

func TestBrowserJourneyOfAnAdminWithUsers(t *testing.T) {
	s := start(t)
	s.apply("{kind: Group, name: web, roles: [approver]}\n---\n{kind: Group, name: data science}")
	s.publish("shop", write(t, "main.tf", threeTiers))
	b := s.chromium()
	b.signIn("boss", "admin")
	b.click("Users")
	b.click("Add a user")
	b.fill("User name", "boss")
	b.fill("First password", password)
	b.fill("Full name", "Dana <b>Ortiz</b>")
	b.click("web")
	b.click("Add")
	b.see("User boss exists already")
	equal(t, s.get("/users/boss").at("roles"), `["admin"]`)
	b.inspect("user-add")
	const name, path = "dana #1?", "/users/dana%20%231%3F"
	b.fill("User name", name)
	b.click("Add")
	b.see(name+" is added", "They have it through web.")
	dana := s.with(b.makeToken("pipeline"))
	equal(t, dana.get("/me").at("roles"), `["approver","requester"]`)
	dana.order("shop", "storefront", nil, "succeeded")
	b.click("Done")
	b.see("storefront")
	b.inspect("user")

	// Another admin saves first.
	s.expect(200, "PUT "+path, object{"description": "Dana <b>Ortiz</b>\nWeb team", "email": "dana@example.com", "roles": []string{"requester", "auditor"}})
	b.click("Designer")
	b.click("data science")
	b.click("Save")
	b.see("so nothing was saved")
	equal(t, s.get(path).at("roles"), `["requester","auditor"]`)
	b.click("Save")
	b.see("Saved")
	stored := s.get(path)
	equal(t, stored.text("description"), "Dana <b>Ortiz</b>\nWeb team")
	equal(t, []string{stored.text("email"), stored.text("roles"), stored.text("groups"), stored.text("password.set")},
		`["dana@example.com","[\"requester\",\"designer\",\"auditor\"]","[\"data science\"]","true"]`)

	b.click("Set a password")
	b.fillPassword("chosen by the boss", "chosen by the boss")
	b.click("Set password")
	b.see("The password is set")
	s.expect(201, "POST /login", object{"user": name, "password": "chosen by the boss"})
	b.click("Disable")
	b.click("Disable")
	b.see(name+" is disabled", "A disabled user has no tokens")
	dana.expect(401, "GET /me", nil)
	b.click("Hand over")
	b.fill("New owner", "nobody")
	b.click("Hand over")
	b.see(`There is no enabled user "nobody"`)
	b.fill("New owner", "boss")
	b.click("Hand over")
	b.see("boss now owns storefront")
	equal(t, s.stack("storefront").at("owner"), "boss")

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
	s.expect(201, "POST /login", object{"user": name, "password": "chosen by the boss"})

	s.expect(200, "PUT /config-providers/main", object{"url": "frankfurt"})
	s.item("partial")
	s.awaitLog(s.place("partial", "far-away", nil), "which no worker serves")
	must(s.database().Exec(t.Context(), `INSERT INTO workers VALUES (md5('lost'), 'lost-host', '{frankfurt}', 2, now() - interval '2 days', now() - interval '1 day')`))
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
	equal(t, exported, s.cli("audit", "--actor", name, "--action", "order", "-o", "csv"))
	contains(t, exported, "order CreateStack")
}

func TestAdminPagesSuitEachRoleAndGoOnPastOnePage(t *testing.T) {
	s := start(t)
	readers := map[string]func(string) (int, string){}
	for role, first := range map[string]string{
		"requester": "/catalog", "designer": "/templates", "approver": "/approvals", "operator": "/attention", "auditor": "/audit", "": "/account",
	} {
		readers[role] = s.pageReader("the-"+role, role)
		b := newBrowser()
		b.do("POST", s.url+"/sign-in", url.Values{"name": {"the-" + role}, "password": {password}}.Encode())
		equal(t, b.do("GET", s.url+"/", "").header.Get("Location"), first)
	}
	for path, want := range map[string]int{"/account": 200, "/users": 403, "/users/admin": 404, "/workers": 403, "/audit": 403, "/audit.csv": 403} {
		if status, _ := readers["requester"](path); status != want {
			t.Errorf("%s gave a requester %d, want %d", path, status, want)
		}
	}
	read := readers["auditor"]
	status, page := read("/users/admin")
	equal(t, []any{status, strings.Contains(page, "API tokens"), strings.Contains(page, ">Save<")}, "[200,false,false]")

	var many []string
	for i := range 60 {
		many = append(many, fmt.Sprintf("{kind: User, name: u%02d, groups: [web]}", i))
	}
	s.apply(strings.Join(append(many, "{kind: Group, name: web, roles: [approver]}"), "\n---\n"))
	must(s.database().Exec(t.Context(), `INSERT INTO audit (actor, source, action, target) SELECT 'busy', '', 'store', '=' || n FROM generate_series(1, 2070) n`))
	for path, want := range map[string]string{"/users?role=approver": "[50,11]", "/users?group=web&search=U5": "[10]", "/audit?actor=busy&target==20": "[50,32]"} {
		var rows []int
		for next := []string{"", path}; next != nil; next = nextLink.FindStringSubmatch(page) {
			_, page = read(html.UnescapeString(next[1]))
			rows = append(rows, strings.Count(page, "<tr>")-1)
		}
		equal(t, rows, want)
	}
	_, page = read("/audit.csv?actor=busy")
	rows := must(csv.NewReader(strings.NewReader(page)).ReadAll())
	equal(t, []any{len(rows), rows[1][5], rows[len(rows)-1][5]}, `[2071,"'=2070","'=1"]`)
	for _, path := range []string{"/audit.csv?since=soon", "/audit?cursor=!", "/users?cursor=!"} {
		status, _ = read(path)
		equal(t, status, "422")
	}
}

var nextLink = regexp.MustCompile(`rel="next" href="([^"]+)"`)
