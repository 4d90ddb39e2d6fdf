package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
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
	s := StartProcess(t)
	dana := s.User("dana", "requester", "web")
	s.Publish("shop", Write(t, "main.tf", threeTiers), "lease: {default: 3h, warn: 1d}")
	s.Item("partial")
	b := newTab(s)
	b.signIn("kim", "approver, operator", "web")
	for path, advice := range map[string]string{"/approvals": "Nothing awaits your approval",
		"/attention": "Nothing needs attention", "/cmdb": "Nothing is here yet"} {
		b.open(path)
		b.see(advice)
	}
	dana.Order("shop", "storefront", nil, "succeeded")
	dana.Order("partial", "half-made", nil, "failed")
	s.Apply(DeletionsNeedApproval)
	const hostile = `<img src=x onerror="throw 1">`
	order := dana.Update("storefront", Object{"nodes": []string{"a", "c"}, "note": hostile}, "awaiting_approval")

	b.click("Approvals")
	b.see("The policy deletions asks for approval by web", "This change destroys resources.", `terraform_data.web["b"]`,
		"<img src=x")
	b.inspect("approvals")
	b.click("Approve order")
	b.fill("Comment", "As agreed.")
	b.inspect("approvals-dialog")
	b.click("Approve")
	b.see("You approved order 3", "Nothing awaits your approval")
	Equal(t, dana.Await(order, "succeeded").At("approvals.0.comment"), "As agreed.")

	s.Expect(200, "PUT /config-providers/main", Object{"url": "frankfurt"})
	waiting := dana.Place("partial", "far-away", nil)
	s.AwaitLog(waiting, "which no worker serves")
	Must(s.Database().Exec(t.Context(), `
		UPDATE stacks SET drifted = true, drift_order = (SELECT min(id) FROM orders), drift_checked_at = now() WHERE name = 'storefront';
		UPDATE cis SET drifted = true WHERE address = 'terraform_data.balancer';
		INSERT INTO unsettled SELECT id, 'aws_vpc.lost', stack_id, '', 'begun' FROM orders WHERE status = 'failed'`))
	Eventually(t, "the lease is about to end",
		func() bool { return len(s.Get("/stacks?expiring=true").List("items")) > 0 })
	b.click("Attention")
	b.see("half-made", "aws_vpc.lost", "See what differs", "Its lease ends", "the node frankfurt")
	b.inspect("attention")

	b.click("CMDB")
	b.click("Other resource")
	b.until(`location.search.includes("cmp_resource")`)
	b.inspect("cmdb")
	b.fill("Query", "nonsense")
	b.click("Filter")
	b.until(`document.querySelector("[role=alert]")`)
	b.fill("Query", "")
	b.fill("Name, id", "DATABASE")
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

func TestBrowserKeepsALongNameInsideItsNode(t *testing.T) {
	s := StartProcess(t)
	s.Publish("wide", Write(t, "main.tf", `
resource "terraform_data" "portal1-5198043b75-results-jobwmsa6skn5" {}
resource "terraform_data" "WWWWWWWWWWWWWWWWWW" {}`))
	s.Order("wide", "wide", nil, "succeeded")
	b := newTab(s)
	b.signIn("kim", "operator")
	b.open("/stacks/wide")
	b.see("obwmsa6skn5")
	Equal(t, b.eval(`[...document.querySelectorAll(".node")].map(node => {
		const right = part => node.querySelector(part).getBoundingClientRect().right;
		return right("text") < right("rect");
	}).join()`), "true,true")
}
