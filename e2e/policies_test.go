package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAnApproverSeesThePlanAndThatPlanIsApplied(t *testing.T) {
	s := StartProcess(t, "--workers", "1")
	dana, kim := s.User("dana", "requester, approver", "web"), s.User("kim", "approver", "web")
	peer, stranger := s.User("peer", "requester", "web"), s.User("stranger", "approver", "data")
	outside := Write(t, "note", "as approved")
	s.Publish("app", Write(t, "main.tf", `
variable "keys" { default = ["a", "b"] }
resource "terraform_data" "x" { for_each = toset(var.keys) }
resource "terraform_data" "note" { input = "${length(var.keys)} ${file("`+outside+`/note")}" }`))
	s.Apply(DeletionsNeedApproval)
	dana.Order("app", "a", nil, "succeeded")

	out, errOut, code := dana.Run("", "update", "a", "--set", "keys=a")
	Equal(t, code, "2")
	Contains(t, out+errOut, "This change destroys resources", `- terraform_data.x["b"]`, "cmpd approve 2")
	order := kim.Get("/orders?status=awaiting_approval").At("items.0")
	Contains(t, strings.Join(ChangesOf(kim.Get("/orders/2"), "changes"), " "), `delete terraform_data.x["b"]`)
	Equal(t, dana.Stack("a").At("status"), "processing")
	dana.Order("app", "meanwhile", nil, "succeeded")

	dana.Expect(403, "POST /orders/2/approve", nil, "your own order")
	peer.Expect(403, "POST /orders/2/approve", nil, "role approver")
	stranger.Expect(404, "POST /orders/2/approve", nil)
	s.Expect(403, "POST /orders/2/approve", nil, "none of the groups")
	kim.Expect(409, "POST /orders/2/approve", Object{"plan_id": "another"}, "new plan")
	kim.Expect(403, "POST /orders/2/cancel", nil)
	s.Stop()
	s.Launch()
	dana.URL, kim.URL = s.URL, s.URL
	Contains(t, kim.CLI("approve", "2", "--comment", "fine"), "kim approved it: fine", "Taking the saved plan")
	Equal(t, dana.Await(order, "succeeded").At("approvals.0.decided_by"), "kim")
	kim.Expect(409, "POST /orders/2/approve", nil)

	order = dana.Operate("a", Object{"operation": "DeleteStack"}, "awaiting_approval")
	kim.CLI("reject", order.Text("number"), "--comment", "still in use")
	Contains(t, dana.Await(order, "rejected").Text("error"), "kim rejected it: still in use")
	Equal(t, []any{dana.Stack("a").At("status").Any, len(dana.CIs("stack=a", "id"))}, `["active",2]`)
	order = dana.Operate("a", Object{"operation": "DeleteStack"}, "awaiting_approval")
	dana.CLI("cancel", order.Text("id"))
	Equal(t, dana.Stack("a").At("status"), "active")
}

func TestAnApprovalStandsOnlyForTheSameChanges(t *testing.T) {
	s := StartProcess(t)
	kim := s.User("kim", "approver")
	rotate := s.UseRotatingKey()
	outside := Write(t, "size", "small")
	s.Publish("app", Write(t, "main.tf", `
variable "key" {}
resource "terraform_data" "app" { input = file("`+outside+`/size") }`))
	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	order := s.Order("app", "a", nil, "awaiting_approval")
	Equal(t, order.At("changes.0.after.input"), "small")
	rotate("canary-key-two")
	Contains(t, s.OrderLog(kim.Decide(order, "approve", "succeeded")), "plans again")

	order = s.Update("a", nil, "awaiting_approval")
	rotate("canary-key-three")
	Rewrite(t, outside, "size", "huge")
	order = kim.Decide(order, "approve", "awaiting_approval")
	Equal(t, order.At("changes.0.after.input"), "huge")
	kim.Decide(order, "approve", "succeeded")
	// As a cancel leaves it that comes just before the order is suspended.
	order = s.Operate("a", Object{"operation": "AbandonStack"}, "awaiting_approval")
	Must(s.Database().Exec(t.Context(), `UPDATE orders SET status = 'queued', cancel_requested = true WHERE status = 'awaiting_approval'`))
	s.Await(order, "cancelled")
	kim.Decide(s.Operate("a", Object{"operation": "AbandonStack"}, "awaiting_approval"), "approve", "succeeded")

	kim.Decide(s.Order("app", "b", nil, "awaiting_approval"), "reject", "rejected")
	Equal(t, s.Stack("b").At("status"), "terminated")
}

func TestNoStepHasAnEffectBeforeApprovalAndARejectionUndoesThoseThatHad(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	kim, lee := s.User("kim", "approver", "web"), s.User("lee", "approver", "finance")
	s.Apply("{kind: Policy, name: first, stage: order, action: require_approval, approvers: [web]}\n---\n" +
		"{kind: Policy, name: second, stage: order, action: require_approval, approvers: [finance]}")
	order := s.Order("host", "h", nil, "awaiting_approval")
	kim.Decide(order, "approve", "awaiting_approval")
	Equal(t, ipam.Took(), "")
	// With its address the plan is another, so both are asked again.
	Equal(t, lee.Decide(order, "approve", "awaiting_approval").At("changes.0.after.input.address"), "10.0.0.1")
	kim.Decide(order, "reject", "rejected")
	Contains(t, ipam.Took(), "POST", "DELETE /api/reservations/r1")
	Equal(t, s.Stack("h").At("status"), "terminated")
}

func TestPoliciesDenyAndSetAndCanBeTriedFirst(t *testing.T) {
	s := StartProcess(t)
	dana := s.User("dana", "requester", "web")
	s.Item("text")
	s.Item("shapes")
	dana.Order("text", "big", Object{"text": "huge"}, "succeeded")
	dana.Order("text", "little", Object{"text": "small"}, "succeeded")
	s.Refused("{kind: Policy, name: p, stage: plan, action: set, set: {a: 1}, when: 'order.', operations: [Create], items: [nope]}",
		"set is for the stage order", "when", `"Create" is not known`, "items[0]")
	const sizes = "{kind: Policy, name: sizes, stage: %s, items: [text], when: %q, action: deny, message: Too large., disabled: %t}"
	for stage, when := range map[string]string{"order": "order.parameters.text !== 'small'", "plan": "plan.changes.some(c => c.after.input === 'huge')"} {
		s.Apply(fmt.Sprintf(sizes, stage, when, true))
		verdicts := s.Get("/policies/sizes/verdicts")
		Equal(t, []string{verdicts.Text("items.0.action"), verdicts.Text("items.1.action"), verdicts.Text("items.1.stack")}, `["","deny","big"]`)
	}
	Contains(t, s.CLI("policy", "test", "sizes"), "Too large.")

	s.Apply(fmt.Sprintf(sizes, "order", "order.parameters.text !== 'small'", false))
	dana.Expect(403, "POST /orders?dry_run=true", Object{"item": "text", "stack": "x", "parameters": Object{"text": "huge"}}, "the policy sizes denies this: Too large.")
	s.Apply(fmt.Sprintf(sizes, "order", "order.nothing.here", false))
	dana.Expect(403, "POST /orders", Object{"item": "text", "stack": "x", "parameters": Object{"text": "small"}}, "it failed", "here")
	s.Apply(fmt.Sprintf(sizes, "plan", "plan.changes.some(c => c.after.input === 'huge')", false))
	Contains(t, dana.Order("text", "x", Object{"text": "huge"}, "rejected").Text("error"), "Too large.")
	Equal(t, dana.Stack("x").At("status"), "terminated")
	Contains(t, dana.Update("little", Object{"text": "huge"}, "rejected").Text("error"), "Too large.")
	Equal(t, dana.Stack("little").At("status"), "active")

	s.CLI("apply", "-f", "../examples/policies")
	dana.Order("shapes", "tagged", Object{"tags": Object{"owner": "somebody else", "own": "kept"}}, "succeeded")
	Equal(t, dana.Stack("tagged").At("outputs.tags"), `{"managed-by":"cmpd","own":"kept","owner":"dana","stack":"tagged"}`)
	dana.Update("tagged", Object{"tags": Object{}}, "succeeded")
	Equal(t, dana.Stack("tagged").At("outputs.names"), `["managed-by","owner","stack"]`)
}

func TestTheExamplePoliciesAndACPUQuotaJudgeAWSPlans(t *testing.T) {
	s := startForAWS(t)
	useMoto(s, startMoto(t))
	s.CLI("apply", "-f", "../examples/policies")
	s.Apply("{kind: Quota, name: cpus, user: admin, limits: [{class: vm_instance, sum: cpus, max: 3}]}")
	s.Publish("app", Write(t, "main.tf", `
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
		return s.CLIFails("order", "app", "--stack", "a", "--location", "us-east-1", "--set", "bad="+bad)
	}
	Contains(t, refusal("true"), "Instances may be", "needs the tag cost-center", "may not be public")
	Contains(t, refusal("false"), "the quota cpus allows 3 for cpus of cmdb_ci_vm_instance, and this would make it 4")
}

// orderTwenty places 20 orders together, and counts them by how they end.
func orderTwenty(s *Server, item, prefix string, parameters Object) string {
	ends := make([]string, 20)
	var placing sync.WaitGroup
	for i := range ends {
		placing.Go(func() {
			reply := s.Send("POST /orders?wait=2m", Object{"item": item, "stack": fmt.Sprint(prefix, i), "parameters": parameters})
			ends[i] = reply.Text("status")
		})
	}
	placing.Wait()
	counts := map[string]int{}
	for _, end := range ends {
		counts[end]++
	}
	return ValueOf(counts).String()
}

func TestOfTwentyOrdersAtOnceExactlyTheQuotaPasses(t *testing.T) {
	s := StartProcess(t)
	dana, kim := s.User("dana", "requester", "web"), s.User("kim", "requester", "data")
	s.Item("text")
	s.Apply("{kind: Quota, name: web, group: web, max_stacks: 5}\n---\n{kind: Quota, name: kim, user: kim, limits: [{class: cmp_resource, max: 5}]}")
	Equal(t, orderTwenty(dana, "text", "d", Object{"text": "x"}), `{"403":15,"succeeded":5}`)
	Equal(t, orderTwenty(kim, "text", "k", Object{"text": "x"}), `{"rejected":15,"succeeded":5}`)
	Equal(t, kim.Get("/usage").At("items"), `[{"max":5,"measure":"cmdb_ci_cmp_resource","quota":"kim","used":5,"user":"kim"}]`)

	own := dana.Get("/stacks").Text("items.0.name")
	dana.Expect(403, "PATCH /stacks/"+own, Object{"group": ""})
	dana.Expect(403, "PATCH /stacks/"+own, Object{"owner": "kim"}, "the quota kim")
	both := s.User("both", "requester", "web", "data")
	both.Expect(422, "POST /orders", Object{"item": "text", "stack": "x", "parameters": Object{"text": "x"}}, "choose a group")
	dana.Expect(403, "POST /orders", Object{"item": "text", "stack": "x", "group": "data", "parameters": Object{"text": "x"}}, "not in the group")
	dana.Destroy(own)
	dana.Order("text", "again", Object{"text": "x"}, "succeeded")
}

func TestAFailedOrderGivesBackWhatItDidNotUse(t *testing.T) {
	s := StartProcess(t)
	s.Apply("{kind: Quota, name: q, user: admin, limits: [{class: cmp_resource, max: 4}]}")
	s.Publish("app", Write(t, "main.tf", `
variable "more" { default = 3 }
resource "terraform_data" "first" {
  provisioner "local-exec" { command = "false" }
}
resource "terraform_data" "rest" {
  count = var.more
  input = terraform_data.first.id
}`))
	s.Order("app", "a", nil, "failed")
	Contains(t, s.CLI("usage", "-o", "json"), `"used": 1`)
	s.Order("app", "b", nil, "rejected")
	s.Order("app", "b", Object{"more": 2}, "failed")
}

func TestALeaseEndsOnceAlsoAfterTheServerWasDown(t *testing.T) {
	s := StartProcess(t)
	dana := s.User("dana", "requester", "web")
	s.Refused("{kind: CatalogItem, name: x, config_provider: main, template: shapes, lease: {default: 2d, max: 1d}}", "longer than max")
	s.Item("shapes", "lease: {default: 1h, max: 1d, warn: 2h}")
	dana.Expect(422, "POST /orders", Object{"item": "shapes", "stack": "a", "lease": "2d"}, "longest lease of this item is 1d")
	dana.Order("shapes", "a", nil, "succeeded")
	Eventually(t, "its owner is warned", func() bool { return len(dana.Get("/stacks?expiring=true").List("items")) == 1 })
	before := dana.Stack("a").Text("lease_expires_at")
	dana.CLI("extend", "a", "--by", "12h")
	Equal(t, []any{dana.Stack("a").Text("lease_expires_at") > before, len(dana.Get("/stacks?expiring=true").List("items"))}, "[true,0]")
	Contains(t, dana.CLIFails("extend", "a", "--by", "12h"), "1d at most")
	Contains(t, dana.CLIFails("amend", "a", "--protected"), "role operator")
	s.CLI("extend", "a", "--by", "12h")

	s.Apply("{kind: Policy, name: all, stage: order, operations: [DeleteStack, UpdateStack], action: require_approval}")
	waiting := dana.Update("a", nil, "awaiting_approval")
	s.Stop()
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	s.Launch()
	other := s.AddWorker()
	Eventually(t, "it is destroyed", func() bool { return other.Stack("a").Text("status") == "terminated" })
	Contains(t, s.Await(waiting, "cancelled").Text("error"), "lease ended")
	destroys := s.Get("/orders?operation=DeleteStack").List("items")
	Equal(t, []any{len(destroys), destroys[0].Text("requester")}, `[1,"cmpd"]`)
}

func TestAnExpiredStackThatCannotBeDestroyedIsReportedAndTriedAgain(t *testing.T) {
	s := StartProcess(t)
	outside := t.TempDir()
	s.Publish("app", Write(t, "main.tf", `resource "terraform_data" "x" {
  provisioner "local-exec" {
    when    = destroy
    command = "test -e `+outside+`/go"
  }
}`), "lease: 1h")
	s.Order("app", "a", nil, "succeeded")
	s.CLI("amend", "a", "--protected")
	s.Expect(409, "POST /stacks/a/orders", Object{"operation": "DeleteStack", "force": true}, "protected")
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	reported := func(cause string) {
		Eventually(t, "it says "+cause, func() bool { return strings.Contains(s.Stack("a").Text("expiry_error"), cause) })
	}
	reported("protected")
	s.CLI("amend", "a", "--protected=false")
	reported("local-exec")
	Rewrite(t, outside, "go", "")
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET expiry_due_at = now()`))
	Eventually(t, "it is destroyed", func() bool { return s.Stack("a").Text("status") == "terminated" })
}

func TestStacksAreTheirOwnersAndGroupsAndCanBeHandedOver(t *testing.T) {
	s := StartProcess(t)
	dana, peer, kim := s.User("dana", "requester", "web"), s.User("peer", "requester", "web"), s.User("kim", "requester", "data")
	watcher := s.User("watcher", "requester, auditor")
	s.Item("secret")
	s.Item("text")
	dana.Order("secret", "db", Object{"password": "canary-of-dana"}, "succeeded")
	Equal(t, peer.Get("/stacks/db/outputs/password").At("value"), "canary-of-dana")
	linked := Object{"item": "text", "stack": "x", "parameters": Object{"text": Output("db.password")}}
	kim.Expect(422, "POST /orders", linked, `there is no stack "db"`)
	watcher.Expect(403, "POST /orders", linked, "may not reveal")
	kim.Expect(404, "POST /stacks/db/orders", Object{"operation": "DeleteStack"})
	for _, request := range []Object{{"operation": "AbandonStack"}, {"operation": "DeleteStack", "force": true}, {"operation": "UpdateStack", "target": []string{"a.b"}}} {
		dana.Expect(403, "POST /stacks/db/orders", request, "role operator")
	}
	dana.Expect(403, "GET /stacks/db/state", nil)

	s.Apply("{kind: User, name: dana, roles: [requester], groups: [web], disabled: true}")
	Contains(t, s.CLIFails("hand-over", "kim", "dana"), "no enabled user")
	Contains(t, s.CLI("hand-over", "dana", "kim"), "db")
	kim.CLI("amend", "db", "--group", "data")
	peer.Expect(404, "GET /stacks/db", nil)
	Equal(t, peer.Get("/orders").Text("items")+peer.Get("/stacks").Text("items"), "[][]")
	kim.Destroy("db")
}

func TestARequesterFindsNoWayRoundTheRules(t *testing.T) {
	s := StartProcess(t)
	dana := s.User("dana", "requester", "web")
	dir := Write(t, "main.tf", `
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
	s.Publish("app", dir, "lease: 1h")
	s.Script("Note", "step", `function execute() {}`)
	s.Apply(`
kind: ResourceBlock
name: Local Datacenter
interfaces:
  - name: More
    operations:
      - {name: Again, steps: [{name: apply, block: Local Datacenter, operation: CreateStack}]}
      - {name: Wipe, steps: [{name: destroy, block: Local Datacenter, operation: DeleteStack}]}
      - {name: Ping, parameters: [{name: mode, default: hard}, {name: token, sensitive: true}], steps: [{name: note, script: Note}]}`)
	dana.Order("app", "a", nil, "succeeded")
	policy := func(stage, operation, when string) {
		s.Apply(fmt.Sprintf("{kind: Policy, name: p, stage: %s, operations: [%s], when: %q, action: deny}", stage, operation, when))
	}
	hidden := Object{"acl": "public-read", "password": "public-read"}
	policy("plan", "UpdateStack", "plan.changes.some(c => c.after.input === 'public-read')")
	dana.Update("a", hidden, "rejected")
	dana.Operate("a", Object{"operation": "Again", "parameters": hidden}, "rejected")
	policy("order", "UpdateStack", "order.parameters.acl === 'public-read'")
	dana.Expect(403, "POST /stacks/a/orders", Object{"operation": "UpdateStack", "parameters": hidden})
	dana.Expect(422, "POST /stacks/a/orders", Object{"operation": "Ping", "parameters": hidden}, "no such parameter")
	policy("order", "Ping", "throw JSON.stringify(order.parameters)")
	dana.Expect(403, "POST /stacks/a/orders", Object{"operation": "Ping", "parameters": Object{"token": "canary"}}, `"mode":"hard"`, `"token":"(sensitive)"`)
	s.CLI("delete", "policy", "p")

	failed := dana.Update("a", Object{"acl": "broken"}, "failed")
	dana.CLI("run", "a", "Ping")
	Equal(t, dana.Stack("a").At("status"), "error")
	dana.Retry(failed, "failed")
	preview := dana.Preview("a", Object{"acl": "old"})
	s.Publish("app", dir, "lease: 1h", "fields: {acl: {options: [private]}}")
	dana.Expect(409, "POST /stacks/a/orders", Object{"from_preview": preview.Text("id")}, "rules of the item")
	dana.Update("a", Object{"acl": "private"}, "succeeded")
	s.CLI("amend", "a", "--protected")
	Contains(t, dana.CLIFails("run", "a", "Wipe"), "protected")
	s.CLI("amend", "a", "--protected=false")
	dana.Expect(422, "POST /stacks/a/extend", Object{"until": "9999-12-31T23:59:59-23:00"}, "20 years")
	s.Apply("{kind: Quota, name: q, user: dana, max_stacks: 1}")
	dana.Expect(403, "PATCH /stacks/a", Object{"owner": "admin"})

	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	dana.Update("a", nil, "awaiting_approval")
	dana.CLI("update", "a", "--detach")
	dana.CLI("destroy", "a", "--detach")
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	Eventually(t, "it is destroyed", func() bool { return s.Stack("a").Text("status") == "terminated" })
}

func TestOwnersAreToldOfResultsAndOfALeasesEnd(t *testing.T) {
	s := StartProcess(t)
	got := &Inbox{}
	s.Apply("{kind: Notifier, name: all, type: webhook, secret: signing-secret-of-the-test, url: " + NewService(t, got).URL + "/events}")
	s.Item("shapes", "lease: {default: 1h, warn: 2h}")
	told := func(count int) (types []string) {
		for _, event := range got.Await(t, "/events", count) {
			types = append(types, event.Text("type")+" "+event.Text("stack"))
		}
		slices.Sort(types)
		return types
	}
	s.Order("shapes", "a", nil, "succeeded")
	s.CLI("amend", "a", "--protected")
	Equal(t, told(2), `["lease.expiring a","order.succeeded a"]`)
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	Equal(t, told(4), `["lease.destroy_failed a","lease.expired a","lease.expiring a","order.succeeded a"]`)
}
