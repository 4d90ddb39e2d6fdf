package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"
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

// fillStacks copies the stack named first, with its order, revision and CIs. One in fifty has failed, and as many have drifted.
const fillStacks = `
	INSERT INTO stacks (id, name, status, resting_status, item, owner, group_name, account, account_id, location, revision, lock_fence, outputs, drifted)
	SELECT md5('s' || n), 'stack-' || n, CASE n % 50 WHEN 0 THEN 'error' ELSE 'active' END, 'active', item, 'user-' || n % 1000, 'team-' || n % 100,
	       account, account_id, location, 1, 1, outputs, n % 50 = 1 FROM stacks, generate_series(1, COUNT) n;
	INSERT INTO orders (id, stack_id, operation, status, requester, sealed_request, had_effect, fence, started_at, finished_at)
	SELECT md5('o' || n || '-' || k), md5('s' || n), 'UpdateStack', CASE WHEN n % 50 = 0 AND k = 5 THEN 'failed' ELSE 'succeeded' END,
	       'user-' || n % 1000, '', true, k, now(), now() FROM generate_series(1, 5) k, generate_series(1, COUNT) n ORDER BY k;
	INSERT INTO revisions (stack_id, number, order_id, template_version, providers, sealed_recipe)
	SELECT md5('s' || n), 1, md5('o' || n || '-1'), template_version, '{}', '' FROM revisions, generate_series(1, COUNT) n;
	INSERT INTO cis (id, class, name, object_id, stack_id, address, resource_type, resource_id, attributes, sources, retired)
	SELECT md5(id || n), class, name, md5(id || n), md5('s' || n), address, resource_type, md5(id || n), attributes, sources, false
	FROM cis, generate_series(1, COUNT) n WHERE stack_id IS NOT NULL`

// BenchmarkPages gives the p95 of each kind of page with 10,000 stacks and with a tenth of that, for an admin and for a requester.
func BenchmarkPages(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := startOnline(b, "--offline")
			s.publish("shop", write(b, "main.tf", threeTiers))
			s.user("first", "requester", "team-1").order("shop", "first", nil, "succeeded")
			for _, sql := range []string{strings.ReplaceAll(fillStacks, "COUNT", fmt.Sprint(count)), "VACUUM ANALYZE"} {
				must(s.database().Exec(b.Context(), sql))
			}
			readers := map[string]func(string) (int, string){"admin": s.pageReader("boss", "admin"), "requester": s.pageReader("ann", "requester", "team-1")}
			ci, random, times := s.cis("stack=first", "id")[0], rand.New(rand.NewPCG(1, 1)), map[string][]float64{}
			for b.Loop() {
				for name, path := range map[string]string{
					"catalog": "/catalog", "form": "/catalog/shop", "stacks": "/stacks", "stack-search": fmt.Sprint("/stacks?search=k-", random.IntN(count)),
					"stack": "/stacks/first", "orders": "/orders", "order": "/orders/1", "attention": "/attention", "approvals": "/approvals",
					"cmdb": "/cmdb", "ci": "/cmdb/" + ci,
				} {
					for who, read := range readers {
						start := time.Now()
						status, _ := read(path)
						times[who+"-"+name] = append(times[who+"-"+name], time.Since(start).Seconds()*1000)
						equal(b, status, "200")
					}
				}
			}
			for name, all := range times {
				b.ReportMetric(percentile(all, 95), "ms-p95/"+name)
			}
		})
	}
}
