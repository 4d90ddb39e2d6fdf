package policy_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

const bucket = `
variables:
  - {name: acl, type: string, default: private}
  - {name: password, type: string, default: none, sensitive: true}
---
resources: [{name: bucket, input: {{json .acl}}{{if eq .acl "broken"}}, fails: It is broken.{{end}}}]`

// startWithBucket gives a server on which dana has the stack a, with three further operations.
func startWithBucket(t *testing.T) (s, dana *Server) {
	s = Start(t)
	dana = s.User("dana", "requester", "web")
	s.Publish("app", FakeTemplate(t, bucket), "lease: 1h")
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
	return s, dana
}

func TestNoSecretAndNoOperationHidesAValueFromAPolicy(t *testing.T) {
	s, dana := startWithBucket(t)
	policy := func(stage, operation, when string) {
		s.Apply(fmt.Sprintf("{kind: Policy, name: p, stage: %s, operations: [%s], when: %q, action: deny}", stage,
			operation, when))
	}
	hidden := Object{"acl": "public-read", "password": "public-read"}
	policy("plan", "UpdateStack", "plan.changes.some(c => c.after.input === 'public-read')")
	dana.Update("a", hidden, "rejected")
	dana.Operate("a", Object{"operation": "Again", "parameters": hidden}, "rejected")
	policy("order", "UpdateStack", "order.parameters.acl === 'public-read'")
	dana.Expect(403, "POST /stacks/a/orders", Object{"operation": "UpdateStack", "parameters": hidden})
	dana.Expect(422, "POST /stacks/a/orders", Object{"operation": "Ping", "parameters": hidden}, "no such parameter")
	policy("order", "Ping", "throw JSON.stringify(order.parameters)")
	dana.Expect(403, "POST /stacks/a/orders", Object{"operation": "Ping", "parameters": Object{"token": "canary"}},
		`"mode":"hard"`, `"token":"(sensitive)"`)
}

func TestAnotherOperationDoesNotMendAFailedUpdate(t *testing.T) {
	_, dana := startWithBucket(t)
	failed := dana.Update("a", Object{"acl": "broken"}, "failed")
	dana.CLI("run", "a", "Ping")
	Equal(t, dana.Stack("a").At("status"), "error")
	dana.Retry(failed, "failed")
}

func TestAPreviewDoesNotOutlastAChangeOfTheItemsRules(t *testing.T) {
	s, dana := startWithBucket(t)
	preview := dana.Preview("a", Object{"acl": "old"})
	s.Publish("app", FakeTemplate(t, bucket), "lease: 1h", "fields: {acl: {options: [private]}}")
	dana.Expect(409, "POST /stacks/a/orders", Object{"from_preview": preview.Text("id")}, "rules of the item")
	dana.Update("a", Object{"acl": "private"}, "succeeded")
}

func TestNoOperationDestroysAProtectedStack(t *testing.T) {
	s, dana := startWithBucket(t)
	s.CLI("amend", "a", "--protected")
	Contains(t, dana.CLIFails("run", "a", "Wipe"), "protected")
}

func TestNoRequesterEscapesALeaseOrAQuota(t *testing.T) {
	s, dana := startWithBucket(t)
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
