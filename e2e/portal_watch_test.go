package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
)

// threeTiers is a small system whose resources depend on each other.
const threeTiers = `
variable "nodes" { default = ["a", "b"] }
variable "note" { default = "" }
resource "terraform_data" "network" { input = var.note }
resource "terraform_data" "database" { input = terraform_data.network.id }
resource "terraform_data" "web" {
  for_each = toset(var.nodes)
  input    = { database = terraform_data.database.id, size = "small" }
}
resource "terraform_data" "balancer" { input = [for node in terraform_data.web : node.id] }
`

func TestBrowserJourneyOfAnApproverAndOperator(t *testing.T) {
	s := start(t)
	dana := s.user("dana", "requester", "web")
	s.publish("shop", write(t, "main.tf", threeTiers), "lease: {default: 3h, warn: 1d}")
	s.item("partial")
	b := s.chromium()
	b.signIn("kim", "approver, operator", "web")
	for path, advice := range map[string]string{"/approvals": "Nothing awaits approval", "/attention": "Nothing needs attention", "/cmdb": "Nothing is here yet"} {
		b.open(path)
		b.see(advice)
	}
	dana.order("shop", "storefront", nil, "succeeded")
	dana.order("partial", "half-made", nil, "failed")
	s.apply(deletionsNeedApproval)
	const hostile = `<img src=x onerror="throw 1">`
	order := dana.update("storefront", object{"nodes": []string{"a", "c"}, "note": hostile}, "awaiting_approval")

	b.click("Approvals")
	b.see("The policy deletions asks for approval by web", "This change destroys resources.", `terraform_data.web["b"]`, "<img src=x")
	b.inspect("approvals")
	b.click("Approve order")
	b.fill("Comment", "As agreed.")
	b.inspect("approvals-dialog")
	b.click("Approve")
	b.see("Nothing awaits approval")
	equal(t, dana.await(order, "succeeded").at("approvals.0.comment"), "As agreed.")

	s.expect(200, "PUT /config-providers/main", object{"url": "frankfurt"})
	waiting := dana.place("partial", "far-away", nil)
	s.awaitLog(waiting, "which no worker serves")
	must(s.database().Exec(t.Context(), `
		UPDATE stacks SET drifted = true, drift_order = (SELECT min(id) FROM orders), drift_checked_at = now() WHERE name = 'storefront';
		UPDATE cis SET drifted = true WHERE address = 'terraform_data.balancer';
		INSERT INTO unsettled SELECT id, 'aws_vpc.lost', stack_id, '', 'begun' FROM orders WHERE status = 'failed'`))
	eventually(t, "the lease is about to end", func() bool { return len(s.get("/stacks?expiring=true").list("items")) > 0 })
	b.click("Attention")
	b.see("half-made", "aws_vpc.lost", "See what differs", "Its lease ends", "cmpd worker --node frankfurt")
	b.inspect("attention")

	b.click("CMDB")
	b.click("Other resource")
	b.until(`location.search.includes("cmp_resource")`)
	b.inspect("cmdb")
	b.fill("Query", "nonsense")
	b.click("Filter")
	b.until(`document.querySelector("[role=alert]")`)
	b.fill("Query", "")
	b.fill("Name or id", "DATABASE")
	b.click("Filter")
	b.until(`document.querySelectorAll("tbody tr").length === 1`)
	b.click("terraform_data.database")
	b.see("What it needs, and what needs it")
	b.inspect("ci")
	b.click("network")
	b.until(`document.querySelector("h1").innerText === "terraform_data.network"`)
	b.click("Impact")
	b.see("terraform_data.balancer", "storefront", "Steps away")
	b.inspect("ci-impact")
	b.click("Relations")
	b.see("Used by")
	b.inspect("ci-relations")
	b.click("History")
	b.see("Created by order 1")
	b.inspect("ci-history")
}

// pageReader signs a user in, and gives a function that reads a page as they would get it, without a browser.
func (s *server) pageReader(name, roles string, groups ...string) func(path string) (int, string) {
	s.user(name, roles, groups...)
	s.apply(fmt.Sprintf("{kind: User, name: %s, roles: [%s], groups: [%s], password: %s}", name, roles, strings.Join(groups, ", "), password))
	client := &http.Client{Jar: must(cookiejar.New(nil))}
	read := func(reply *http.Response, err error) (int, string) {
		if err != nil {
			s.t.Fatal(err)
		}
		defer reply.Body.Close()
		return reply.StatusCode, string(must(io.ReadAll(reply.Body)))
	}
	read(client.PostForm(s.url+"/sign-in", url.Values{"name": {name}, "password": {password}})) //nolint:bodyclose // read closes it
	return func(path string) (int, string) { return read(client.Get(s.url + path)) }            //nolint:bodyclose // read closes it
}

func TestNoPageShowsAnothersStack(t *testing.T) {
	s := start(t)
	owner := s.user("hush-owner", "requester", "hush-group")
	s.publish("shop", write(t, "main.tf", threeTiers), "lease: {default: 3h, warn: 1d}")
	s.apply("{kind: Policy, name: p, stage: order, operations: [UpdateStack], action: require_approval, approvers: [hush-group]}")
	order := owner.order("shop", "hush-stack", nil, "succeeded")
	owner.update("hush-stack", nil, "awaiting_approval")
	read, ci, stack := s.pageReader("stranger", "requester, approver", "web"), s.cis("stack=hush-stack", "id")[0], "/stacks/"+order.text("stack_id")
	for path, want := range map[string]int{
		"/": 200, "/attention": 200, "/approvals": 200, "/cmdb": 200, "/cmdb?search=terraform": 200, "/stacks": 200, "/orders": 200, "/catalog": 200,
		"/cmdb/" + ci: 404, "/cmdb/" + ci + "?tab=history": 404, "/orders/1": 404, "/orders/2": 404, stack: 404, stack + "/update": 404,
		"/users": 403, "/audit": 403, "/workers": 403, "/definitions/credentials": 403, "/definitions/users/admin": 404,
	} {
		if status, page := read(path); status != want || strings.Contains(page, "hush") || strings.Contains(page, "terraform_data") {
			t.Errorf("%s gave %d, want %d and nothing of another's:\n%s", path, status, want, page[max(0, strings.Index(page, "<main")):])
		}
	}
}
