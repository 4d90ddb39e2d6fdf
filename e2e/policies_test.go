package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

const deletionsNeedApproval = `
kind: Policy
name: deletions
stage: plan
when: plan.changes.some(c => c.action === 'delete' || c.action === 'replace')
action: require_approval
approvers: [web]
message: This change destroys resources.`

func (s *server) decide(order value, verb, status string) value {
	s.t.Helper()
	return s.await(s.expect(202, "POST /orders/"+order.text("id")+"/"+verb, nil).value, status)
}

func TestAnApproverSeesThePlanAndThatPlanIsApplied(t *testing.T) {
	s := start(t, "--workers", "1")
	dana, kim := s.user("dana", "requester, approver", "web"), s.user("kim", "approver", "web")
	peer, stranger := s.user("peer", "requester", "web"), s.user("stranger", "approver", "data")
	outside := write(t, "note", "as approved")
	s.publish("app", write(t, "main.tf", `
variable "keys" { default = ["a", "b"] }
resource "terraform_data" "x" { for_each = toset(var.keys) }
resource "terraform_data" "note" { input = "${length(var.keys)} ${file("`+outside+`/note")}" }`))
	s.apply(deletionsNeedApproval)
	dana.order("app", "a", nil, "succeeded")

	out, errOut, code := dana.run("", "update", "a", "--set", "keys=a")
	equal(t, code, "2")
	contains(t, out+errOut, "This change destroys resources", `- terraform_data.x["b"]`, "cmpd approve 2")
	order := kim.get("/orders?status=awaiting_approval").at("items.0")
	contains(t, strings.Join(changesOf(kim.get("/orders/2"), "changes"), " "), `delete terraform_data.x["b"]`)
	equal(t, dana.stack("a").at("status"), "processing")
	dana.order("app", "meanwhile", nil, "succeeded")

	dana.expect(403, "POST /orders/2/approve", nil, "your own order")
	peer.expect(403, "POST /orders/2/approve", nil, "role approver")
	stranger.expect(404, "POST /orders/2/approve", nil)
	s.expect(403, "POST /orders/2/approve", nil, "none of the groups")
	kim.expect(409, "POST /orders/2/approve", object{"plan_id": "another"}, "new plan")
	kim.expect(403, "POST /orders/2/cancel", nil)
	s.stop()
	s.launch()
	dana.url, kim.url = s.url, s.url
	contains(t, kim.cli("approve", "2", "--comment", "fine"), "kim approved it: fine", "Taking the saved plan")
	equal(t, dana.await(order, "succeeded").at("approvals.0.decided_by"), "kim")
	kim.expect(409, "POST /orders/2/approve", nil)

	order = dana.operate("a", object{"operation": "DeleteStack"}, "awaiting_approval")
	kim.cli("reject", order.text("number"), "--comment", "still in use")
	contains(t, dana.await(order, "rejected").text("error"), "kim rejected it: still in use")
	equal(t, []any{dana.stack("a").at("status").any, len(dana.cis("stack=a", "id"))}, `["active",2]`)
	order = dana.operate("a", object{"operation": "DeleteStack"}, "awaiting_approval")
	dana.cli("cancel", order.text("id"))
	equal(t, dana.stack("a").at("status"), "active")
}

func TestAnApprovalStandsOnlyForTheSameChanges(t *testing.T) {
	s := start(t)
	kim := s.user("kim", "approver")
	rotate := s.useRotatingKey()
	outside := write(t, "size", "small")
	s.publish("app", write(t, "main.tf", `
variable "key" {}
resource "terraform_data" "app" { input = file("`+outside+`/size") }`))
	s.apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	order := s.order("app", "a", nil, "awaiting_approval")
	equal(t, order.at("changes.0.after.input"), "small")
	rotate("canary-key-two")
	contains(t, s.orderLog(kim.decide(order, "approve", "succeeded")), "plans again")

	order = s.update("a", nil, "awaiting_approval")
	rotate("canary-key-three")
	rewrite(t, outside, "size", "huge")
	order = kim.decide(order, "approve", "awaiting_approval")
	equal(t, order.at("changes.0.after.input"), "huge")
	kim.decide(order, "approve", "succeeded")
	// As a cancel leaves it that comes just before the order is suspended.
	order = s.operate("a", object{"operation": "AbandonStack"}, "awaiting_approval")
	must(s.database().Exec(t.Context(), `UPDATE orders SET status = 'queued', cancel_requested = true WHERE status = 'awaiting_approval'`))
	s.await(order, "cancelled")
	kim.decide(s.operate("a", object{"operation": "AbandonStack"}, "awaiting_approval"), "approve", "succeeded")

	kim.decide(s.order("app", "b", nil, "awaiting_approval"), "reject", "rejected")
	equal(t, s.stack("b").at("status"), "terminated")
}

func TestNoStepHasAnEffectBeforeApprovalAndARejectionUndoesThoseThatHad(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	kim, lee := s.user("kim", "approver", "web"), s.user("lee", "approver", "finance")
	s.apply("{kind: Policy, name: first, stage: order, action: require_approval, approvers: [web]}\n---\n" +
		"{kind: Policy, name: second, stage: order, action: require_approval, approvers: [finance]}")
	order := s.order("host", "h", nil, "awaiting_approval")
	kim.decide(order, "approve", "awaiting_approval")
	equal(t, ipam.took(), "")
	// With its address the plan is another, so both are asked again.
	equal(t, lee.decide(order, "approve", "awaiting_approval").at("changes.0.after.input.address"), "10.0.0.1")
	kim.decide(order, "reject", "rejected")
	contains(t, ipam.took(), "POST", "DELETE /api/reservations/r1")
	equal(t, s.stack("h").at("status"), "terminated")
}

func TestPoliciesDenyAndSetAndCanBeTriedFirst(t *testing.T) {
	s := start(t)
	dana := s.user("dana", "requester", "web")
	s.item("text")
	s.item("shapes")
	dana.order("text", "big", object{"text": "huge"}, "succeeded")
	dana.order("text", "little", object{"text": "small"}, "succeeded")
	s.refused("{kind: Policy, name: p, stage: plan, action: set, set: {a: 1}, when: 'order.', operations: [Create], items: [nope]}",
		"set is for the stage order", "when", `"Create" is not known`, "items[0]")
	const sizes = "{kind: Policy, name: sizes, stage: %s, items: [text], when: %q, action: deny, message: Too large., disabled: %t}"
	for stage, when := range map[string]string{"order": "order.parameters.text !== 'small'", "plan": "plan.changes.some(c => c.after.input === 'huge')"} {
		s.apply(fmt.Sprintf(sizes, stage, when, true))
		verdicts := s.get("/policies/sizes/verdicts")
		equal(t, []string{verdicts.text("items.0.action"), verdicts.text("items.1.action"), verdicts.text("items.1.stack")}, `["","deny","big"]`)
	}
	contains(t, s.cli("policy", "test", "sizes"), "Too large.")

	s.apply(fmt.Sprintf(sizes, "order", "order.parameters.text !== 'small'", false))
	dana.expect(403, "POST /orders?dry_run=true", object{"item": "text", "stack": "x", "parameters": object{"text": "huge"}}, "the policy sizes denies this: Too large.")
	s.apply(fmt.Sprintf(sizes, "order", "order.nothing.here", false))
	dana.expect(403, "POST /orders", object{"item": "text", "stack": "x", "parameters": object{"text": "small"}}, "it failed", "here")
	s.apply(fmt.Sprintf(sizes, "plan", "plan.changes.some(c => c.after.input === 'huge')", false))
	contains(t, dana.order("text", "x", object{"text": "huge"}, "rejected").text("error"), "Too large.")
	equal(t, dana.stack("x").at("status"), "terminated")
	contains(t, dana.update("little", object{"text": "huge"}, "rejected").text("error"), "Too large.")
	equal(t, dana.stack("little").at("status"), "active")

	s.cli("apply", "-f", "../examples/policies")
	dana.order("shapes", "tagged", object{"tags": object{"owner": "somebody else", "own": "kept"}}, "succeeded")
	equal(t, dana.stack("tagged").at("outputs.tags"), `{"managed-by":"cmpd","own":"kept","owner":"dana","stack":"tagged"}`)
	dana.update("tagged", object{"tags": object{}}, "succeeded")
	equal(t, dana.stack("tagged").at("outputs.names"), `["managed-by","owner","stack"]`)
}

func TestTheExamplePoliciesAndACPUQuotaJudgeAWSPlans(t *testing.T) {
	s := startForAWS(t)
	s.useMoto(startMoto(t))
	s.cli("apply", "-f", "../examples/policies")
	s.apply("{kind: Quota, name: cpus, user: admin, limits: [{class: vm_instance, sum: cpus, max: 3}]}")
	s.publish("app", write(t, "main.tf", `
variable "bad" { type = bool }
resource "aws_instance" "vm" {
  count         = 2
  ami           = "ami-12c6146b"
  instance_type = var.bad ? "m5.24xlarge" : "t3.micro"
  tags          = var.bad ? null : { cost-center = "7" }
}
resource "aws_s3_bucket_policy" "b" {
  bucket = "b"
  policy = jsonencode({ Statement = [{ Effect = "Allow", Action = "s3:GetObject", Principal = var.bad ? "*" : "arn:aws:iam::123456789012:root" }] })
}`))
	refusal := func(bad string) string {
		return s.cliFails("order", "app", "--stack", "a", "--location", "us-east-1", "--set", "bad="+bad)
	}
	contains(t, refusal("true"), "Instances may be", "needs the tag cost-center", "may not be public")
	contains(t, refusal("false"), "the quota cpus allows 3 for cpus of cmdb_ci_vm_instance, and this would make it 4")
}

// atOnce places 20 orders together, and counts them by how they end.
func (s *server) atOnce(item, prefix string, parameters object) string {
	ends := make([]string, 20)
	var placing sync.WaitGroup
	for i := range ends {
		placing.Go(func() {
			reply := s.send("POST /orders?wait=2m", object{"item": item, "stack": fmt.Sprint(prefix, i), "parameters": parameters})
			ends[i] = reply.text("status")
		})
	}
	placing.Wait()
	counts := map[string]int{}
	for _, end := range ends {
		counts[end]++
	}
	return value{counts}.String()
}

func TestOfTwentyOrdersAtOnceExactlyTheQuotaPasses(t *testing.T) {
	s := start(t)
	dana, kim := s.user("dana", "requester", "web"), s.user("kim", "requester", "data")
	s.item("text")
	s.apply("{kind: Quota, name: web, group: web, max_stacks: 5}\n---\n{kind: Quota, name: kim, user: kim, limits: [{class: cmp_resource, max: 5}]}")
	equal(t, dana.atOnce("text", "d", object{"text": "x"}), `{"403":15,"succeeded":5}`)
	equal(t, kim.atOnce("text", "k", object{"text": "x"}), `{"rejected":15,"succeeded":5}`)
	equal(t, kim.get("/usage").at("items"), `[{"max":5,"measure":"cmdb_ci_cmp_resource","quota":"kim","used":5,"user":"kim"}]`)

	own := dana.get("/stacks").text("items.0.name")
	dana.expect(403, "PATCH /stacks/"+own, object{"group": ""})
	dana.expect(403, "PATCH /stacks/"+own, object{"owner": "kim"}, "the quota kim")
	both := s.user("both", "requester", "web", "data")
	both.expect(422, "POST /orders", object{"item": "text", "stack": "x", "parameters": object{"text": "x"}}, "choose a group")
	dana.expect(403, "POST /orders", object{"item": "text", "stack": "x", "group": "data", "parameters": object{"text": "x"}}, "not in the group")
	dana.destroy(own)
	dana.order("text", "again", object{"text": "x"}, "succeeded")
}

func TestAFailedOrderGivesBackWhatItDidNotUse(t *testing.T) {
	s := start(t)
	s.apply("{kind: Quota, name: q, user: admin, limits: [{class: cmp_resource, max: 4}]}")
	s.publish("app", write(t, "main.tf", `
variable "more" { default = 3 }
resource "terraform_data" "first" {
  provisioner "local-exec" { command = "false" }
}
resource "terraform_data" "rest" {
  count = var.more
  input = terraform_data.first.id
}`))
	s.order("app", "a", nil, "failed")
	contains(t, s.cli("usage", "-o", "json"), `"used": 1`)
	s.order("app", "b", nil, "rejected")
	s.order("app", "b", object{"more": 2}, "failed")
}

func TestALeaseEndsOnceAlsoAfterTheServerWasDown(t *testing.T) {
	s := start(t)
	dana := s.user("dana", "requester", "web")
	s.refused("{kind: CatalogItem, name: x, config_provider: main, template: shapes, lease: {default: 2d, max: 1d}}", "longer than max")
	s.item("shapes", "lease: {default: 1h, max: 1d, warn: 2h}")
	dana.expect(422, "POST /orders", object{"item": "shapes", "stack": "a", "lease": "2d"}, "longest lease of this item is 1d")
	dana.order("shapes", "a", nil, "succeeded")
	eventually(t, "its owner is warned", func() bool { return len(dana.get("/stacks?expiring=true").list("items")) == 1 })
	before := dana.stack("a").text("lease_expires_at")
	dana.cli("extend", "a", "--by", "12h")
	equal(t, []any{dana.stack("a").text("lease_expires_at") > before, len(dana.get("/stacks?expiring=true").list("items"))}, "[true,0]")
	contains(t, dana.cliFails("extend", "a", "--by", "12h"), "1d at most")
	contains(t, dana.cliFails("amend", "a", "--protected"), "role operator")
	s.cli("extend", "a", "--by", "12h")

	s.apply("{kind: Policy, name: all, stage: order, operations: [DeleteStack, UpdateStack], action: require_approval}")
	waiting := dana.update("a", nil, "awaiting_approval")
	s.stop()
	must(s.database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	s.launch()
	other := s.addWorker()
	eventually(t, "it is destroyed", func() bool { return other.stack("a").text("status") == "terminated" })
	contains(t, s.await(waiting, "cancelled").text("error"), "lease ended")
	destroys := s.get("/orders?operation=DeleteStack").list("items")
	equal(t, []any{len(destroys), destroys[0].text("requester")}, `[1,"cmpd"]`)
}

func TestAnExpiredStackThatCannotBeDestroyedIsReportedAndTriedAgain(t *testing.T) {
	s := start(t)
	outside := t.TempDir()
	s.publish("app", write(t, "main.tf", `resource "terraform_data" "x" {
  provisioner "local-exec" {
    when    = destroy
    command = "test -e `+outside+`/go"
  }
}`), "lease: 1h")
	s.order("app", "a", nil, "succeeded")
	s.cli("amend", "a", "--protected")
	s.expect(409, "POST /stacks/a/orders", object{"operation": "DeleteStack", "force": true}, "protected")
	must(s.database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	reported := func(cause string) {
		eventually(t, "it says "+cause, func() bool { return strings.Contains(s.stack("a").text("expiry_error"), cause) })
	}
	reported("protected")
	s.cli("amend", "a", "--protected=false")
	reported("local-exec")
	rewrite(t, outside, "go", "")
	must(s.database().Exec(t.Context(), `UPDATE stacks SET expiry_due_at = now()`))
	eventually(t, "it is destroyed", func() bool { return s.stack("a").text("status") == "terminated" })
}

func TestStacksAreTheirOwnersAndGroupsAndCanBeHandedOver(t *testing.T) {
	s := start(t)
	dana, peer, kim := s.user("dana", "requester", "web"), s.user("peer", "requester", "web"), s.user("kim", "requester", "data")
	watcher := s.user("watcher", "requester, auditor")
	s.item("secret")
	s.item("text")
	dana.order("secret", "db", object{"password": "canary-of-dana"}, "succeeded")
	equal(t, peer.get("/stacks/db/outputs/password").at("value"), "canary-of-dana")
	linked := object{"item": "text", "stack": "x", "parameters": object{"text": output("db.password")}}
	kim.expect(422, "POST /orders", linked, `there is no stack "db"`)
	watcher.expect(403, "POST /orders", linked, "may not reveal")
	kim.expect(404, "POST /stacks/db/orders", object{"operation": "DeleteStack"})
	for _, request := range []object{{"operation": "AbandonStack"}, {"operation": "DeleteStack", "force": true}, {"operation": "UpdateStack", "target": []string{"a.b"}}} {
		dana.expect(403, "POST /stacks/db/orders", request, "role operator")
	}
	dana.expect(403, "GET /stacks/db/state", nil)

	s.apply("{kind: User, name: dana, roles: [requester], groups: [web], disabled: true}")
	contains(t, s.cliFails("hand-over", "kim", "dana"), "no enabled user")
	contains(t, s.cli("hand-over", "dana", "kim"), "db")
	kim.cli("amend", "db", "--group", "data")
	peer.expect(404, "GET /stacks/db", nil)
	equal(t, peer.get("/orders").text("items")+peer.get("/stacks").text("items"), "[][]")
	kim.destroy("db")
}

func TestARequesterFindsNoWayRoundTheRules(t *testing.T) {
	s := start(t)
	dana := s.user("dana", "requester", "web")
	dir := write(t, "main.tf", `
variable "acl" { default = "private" }
variable "password" {
  default   = "none"
  sensitive = true
}
resource "terraform_data" "bucket" {
  input = var.acl
  lifecycle {
    postcondition {
      condition     = self.output != "broken"
      error_message = "It is broken."
    }
  }
}`)
	s.publish("app", dir, "lease: 1h")
	s.script("Note", "step", `function execute() {}`)
	s.apply(`
kind: ResourceBlock
name: Local Datacenter
interfaces:
  - name: More
    operations:
      - {name: Again, steps: [{name: apply, block: Local Datacenter, operation: CreateStack}]}
      - {name: Wipe, steps: [{name: destroy, block: Local Datacenter, operation: DeleteStack}]}
      - {name: Ping, parameters: [{name: mode, default: hard}, {name: token, sensitive: true}], steps: [{name: note, script: Note}]}`)
	dana.order("app", "a", nil, "succeeded")
	policy := func(stage, operation, when string) {
		s.apply(fmt.Sprintf("{kind: Policy, name: p, stage: %s, operations: [%s], when: %q, action: deny}", stage, operation, when))
	}
	hidden := object{"acl": "public-read", "password": "public-read"}
	policy("plan", "UpdateStack", "plan.changes.some(c => c.after.input === 'public-read')")
	dana.update("a", hidden, "rejected")
	dana.operate("a", object{"operation": "Again", "parameters": hidden}, "rejected")
	policy("order", "UpdateStack", "order.parameters.acl === 'public-read'")
	dana.expect(403, "POST /stacks/a/orders", object{"operation": "UpdateStack", "parameters": hidden})
	dana.expect(422, "POST /stacks/a/orders", object{"operation": "Ping", "parameters": hidden}, "no such parameter")
	policy("order", "Ping", "throw JSON.stringify(order.parameters)")
	dana.expect(403, "POST /stacks/a/orders", object{"operation": "Ping", "parameters": object{"token": "canary"}}, `"mode":"hard"`, `"token":"(sensitive)"`)
	s.cli("delete", "policy", "p")

	failed := dana.update("a", object{"acl": "broken"}, "failed")
	dana.cli("run", "a", "Ping")
	equal(t, dana.stack("a").at("status"), "error")
	dana.retry(failed, "failed")
	preview := dana.preview("a", object{"acl": "old"})
	s.publish("app", dir, "lease: 1h", "fields: {acl: {options: [private]}}")
	dana.expect(409, "POST /stacks/a/orders", object{"from_preview": preview.text("id")}, "rules of the item")
	dana.update("a", object{"acl": "private"}, "succeeded")
	s.cli("amend", "a", "--protected")
	contains(t, dana.cliFails("run", "a", "Wipe"), "protected")
	s.cli("amend", "a", "--protected=false")
	dana.expect(422, "POST /stacks/a/extend", object{"until": "9999-12-31T23:59:59-23:00"}, "20 years")
	s.apply("{kind: Quota, name: q, user: dana, max_stacks: 1}")
	dana.expect(403, "PATCH /stacks/a", object{"owner": "admin"})

	s.apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	dana.update("a", nil, "awaiting_approval")
	dana.cli("update", "a", "--detach")
	dana.cli("destroy", "a", "--detach")
	must(s.database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	eventually(t, "it is destroyed", func() bool { return s.stack("a").text("status") == "terminated" })
}

func TestOwnersAreToldOfResultsAndOfALeasesEnd(t *testing.T) {
	s := start(t)
	got := &inbox{}
	s.apply("{kind: Notifier, name: all, type: webhook, secret: signing-secret-of-the-test, url: " + newService(t, got).URL + "/events}")
	s.item("shapes", "lease: {default: 1h, warn: 2h}")
	told := func(count int) (types []string) {
		for _, event := range got.await(t, "/events", count) {
			types = append(types, event.text("type")+" "+event.text("stack"))
		}
		slices.Sort(types)
		return types
	}
	s.order("shapes", "a", nil, "succeeded")
	s.cli("amend", "a", "--protected")
	equal(t, told(2), `["lease.expiring a","order.succeeded a"]`)
	must(s.database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	equal(t, told(4), `["lease.destroy_failed a","lease.expired a","lease.expiring a","order.succeeded a"]`)
}
