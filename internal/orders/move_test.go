package orders_test

import (
	"testing"

	"cmpd/internal/driver/drivertest"
	. "cmpd/internal/server/servertest"
)

// startWithCopies gives a server with the stack s of the item copy, and the item shared, which has other defaults.
func startWithCopies(t *testing.T, shared ...string) *Server {
	t.Helper()
	const body = "\n---\nresources: [{name: a, input: '{{.size}} in {{.zone}}'}]"
	s := Start(t)
	s.Publish("copy", FakeTemplate(t, `variables: [{name: size, default: small}, {name: zone, default: north},
  {name: extra, default: x}, {name: password, default: none, sensitive: true}]`+body))
	s.Publish("shared", FakeTemplate(t,
		`variables: [{name: size, default: tiny}, {name: zone, default: south}, {name: password, default: none}]`+body), shared...)
	s.Order("copy", "s", Object{"size": "large", "extra": "y", "password": "canary-moved"}, "succeeded")
	return s
}

func moveTo(item string) Object {
	return Object{"operation": "UpdateStack", "item": item, "preview": true}
}

func applying(preview Value) Object { return Object{"from_preview": preview.Text("id")} }

func TestAStackMovesToAnotherItemByAPreviewAndBack(t *testing.T) {
	s := startWithCopies(t)
	ids := ValueOf(s.CIs("stack=s", "id")).String()
	Contains(t, s.CLIFails("update", "s", "--item", "shared"), "only by applying a preview", "add --preview")
	Contains(t, s.CLI("update", "s", "--item", "shared", "--preview"), "from the item copy to shared",
		"Plan: no resource changes", "the value of extra is dropped", "the value of password is dropped")
	Equal(t, s.Stack("s").At("item"), "copy")
	s.Expect(422, "POST /stacks/s/orders", Object{"from_preview": "2", "item": "copy"}, "of the item shared")

	s.CLI("update", "s", "--from-preview", "2")
	stack := s.Get("/stacks/s")
	Equal(t, []any{stack.Text("item"), stack.At("inputs").Any, stack.Text("behind")},
		`["shared",{"size":"large","zone":"north"},"false"]`)
	Equal(t, s.CIs("stack=s", "id"), ids)
	Equal(t, s.Get("/stacks/s/revisions").Column("items", "item"), "shared copy")
	Contains(t, s.CLI("diff", "s"), `item: "copy" -> "shared"`)
	Contains(t, s.CLI("audit", "--action", "move to another item"), "stack s, from copy to shared")
	Contains(t, s.CLI("audit", "--order", "3"), "move to another item")
	s.Update("s", Object{"size": "huge"}, "succeeded")
	s.CLI("delete", "item", "copy")

	Contains(t, s.CLIFails("update", "s", "--revision", "1"), "moves the stack to the item copy")
	back := s.Operate("s", Object{"operation": "UpdateStack", "revision": 1, "preview": true}, "succeeded")
	s.Operate("s", applying(back), "succeeded")
	Equal(t, s.Stack("s").At("item"), "copy")
	Equal(t, s.Cloud.Input("s", "thing.a"), "large in north")
	Lacks(t, "a reply", s.Replies.String(), "canary-moved")

	s.Operate("s", applying(s.Operate("s", moveTo("shared"), "succeeded")), "succeeded")
	s.CLI("delete", "config-provider", "copy")
	s.Expect(422, "POST /stacks/s/orders", Object{"operation": "UpdateStack", "revision": 1, "preview": true}, "is gone")
	s.Destroy("s")
}

func TestAMoveIsHeldToTheNewItemsRules(t *testing.T) {
	s := startWithCopies(t, "fields: {size: {options: [tiny, small]}, zone: {hidden: true}}")
	dana := s.User("dana", "requester")
	dana.Order("copy", "d", nil, "succeeded")
	s.Apply("{kind: ServiceAccount, name: other, cloud: local}")
	s.Publish("elsewhere", FakeTemplate(t, ""), "accounts: [other]")
	s.Publish("service", Write(t, drivertest.FakeServiceEngine+".yaml", ""))
	for item, cause := range map[string]string{
		"shared": "this must be one of: tiny, small", "elsewhere": "can't be ordered in", "copy": "of this item already",
		"service": "the stack's state belongs to", "nothing": "there is no CatalogItem",
	} {
		s.Expect(422, "POST /stacks/s/orders", moveTo(item), cause)
	}
	dana.Expect(403, "POST /stacks/d/orders", moveTo("shared"), "move a stack to another item")
	dana.Expect(403, "GET /stacks/d/form?item=shared", nil)
	Equal(t, s.Get("/stacks/d/form?item=shared").At("properties.size.x-value"), "small")
	preview := s.Operate("d", moveTo("shared"), "succeeded")
	Equal(t, Attribute(preview.List("changes"), "thing.a", "input"), "small in north -> small in south")
	dana.Expect(403, "POST /stacks/d/orders", applying(preview))

	s.CLI("delete", "item", "shared")
	s.Expect(409, "POST /stacks/d/orders", applying(preview), "the item shared is gone")
}

func TestThePoliciesOfBothItemsJudgeAMove(t *testing.T) {
	s := startWithCopies(t)
	for _, item := range []string{"copy", "shared"} {
		s.Apply("{kind: Policy, name: p, stage: plan, action: deny, items: [" + item +
			`], when: 'order.from_item == "copy" && order.item == "shared"'}`)
		s.Operate("s", moveTo("shared"), "rejected")
	}
}

func TestAnOrderFromBeforeAMoveDoesNotUndoIt(t *testing.T) {
	s := startWithCopies(t)
	approver := s.User("al", "approver", "leads")
	s.Apply(`{kind: Policy, name: p, stage: order, action: require_approval, approvers: [leads], items: [shared]}`)
	move := s.Operate("s", applying(s.Operate("s", moveTo("shared"), "succeeded")), "awaiting_approval")
	back := s.Expect(202, "POST /stacks/s/orders", Object{"operation": "UpdateStack", "revision": 1}).Value
	Equal(t, s.Stack("s").At("item"), "copy")
	approver.Decide(move, "approve", "succeeded")
	Contains(t, s.Await(back, "failed").Text("error"), "has moved to shared since")
}

func TestAMoveThatFailsLeavesTheStackWithItsNewItem(t *testing.T) {
	s := startWithCopies(t)
	s.Publish("failing", FakeTemplate(t, "---\nresources: [{name: b, fails: as it was told}]"))
	failed := s.Operate("s", applying(s.Operate("s", moveTo("failing"), "succeeded")), "failed")
	Equal(t, []any{s.Stack("s").Text("item"), s.Stack("s").Text("status")}, `["failing","error"]`)
	s.Retry(failed, "failed")
	back := s.Operate("s", Object{"operation": "UpdateStack", "revision": 1, "preview": true}, "succeeded")
	s.Operate("s", applying(back), "succeeded")
	Equal(t, s.Cloud.Things("s"), `["thing.a"]`)
}

func TestThePortalOffersAMoveToOperators(t *testing.T) {
	s := startWithCopies(t)
	read := s.PageReader("olga", "operator")
	_, page := read("/stacks/s?tab=manage")
	Contains(t, page, "Move to another item", `<option value="shared">`)
	_, page = read("/stacks/s/move?item=shared")
	Contains(t, page, "Preview the move", `"item":"shared"`)
	Lacks(t, "the form", page, `id="send"`, "canary-moved")
}
