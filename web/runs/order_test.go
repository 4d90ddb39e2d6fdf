package runs_test

import (
	"html"
	"net/http"
	"testing"

	. "cmpd/internal/server/servertest"
)

// reader signs a user in, and gives a function that reads a page as text, without HTML's escapes.
func reader(t *testing.T, s *Server, name, roles string, groups ...string) func(path string) string {
	read := s.PageReader(name, roles, groups...)
	return func(path string) string {
		t.Helper()
		status, page := read(path)
		if status != http.StatusOK {
			t.Fatalf("%s gave %d:\n%s", path, status, page)
		}
		return html.UnescapeString(page)
	}
}

func pathOf(order Value) string { return "/orders/" + order.Text("number") }

const asksForName = "Type the stack's name"

func TestRetryAndApplyAreOfferedOnlyWhileTheServiceWouldTakeThem(t *testing.T) {
	s := Start(t)
	s.Item("partial")
	read := reader(t, s, "kim", "operator")
	failed := s.Order("partial", "p", nil, "failed")
	preview := s.Preview("p", Object{"exit_code": 0})
	Contains(t, read(pathOf(failed)), "/retry", pathOf(failed)+"/edit")
	Contains(t, read(pathOf(failed)+"/edit"), "The form has the values of order 1")
	Contains(t, read(pathOf(preview)), "Apply this plan")
	Equal(t, len(s.Get("/orders").List("items")), "2")

	s.Apply("{kind: Policy, name: freeze, stage: order, action: deny, message: not this week}")
	for _, order := range []Value{failed, preview} {
		Contains(t, read(pathOf(order)), "The policy freeze denies this: not this week")
		Lacks(t, "a denied order", read(pathOf(order)), "/retry", "Apply this plan")
	}
	Lacks(t, "the audit log", s.AuditLines(), "denied")
	s.Expect(204, "DELETE /policies/freeze", nil)

	s.Update("p", Object{"exit_code": 0}, "succeeded")
	for _, path := range []string{pathOf(failed), pathOf(preview), pathOf(preview) + "/plan"} {
		Contains(t, read(path), "order 3 came after it")
		Lacks(t, path, read(path), "/retry", "Apply this plan")
	}

	first := s.Await(s.Expect(202, "POST /orders", Object{"item": "partial", "stack": "q", "preview": true}).Value, "succeeded")
	Contains(t, read(pathOf(first)), "Apply this plan")
	s.Order("partial", "q", Object{"exit_code": 0}, "succeeded")
	Contains(t, read(pathOf(first)), "This plan can't be applied", "There is already a stack named q")
}

func TestEachWayToADestroyAsksForTheStacksName(t *testing.T) {
	s := Start(t)
	s.Item("text")
	read := reader(t, s, "kim", "operator")
	s.Order("text", "net", nil, "succeeded")
	preview := s.Operate("net", Object{"operation": "DeleteStack", "preview": true}, "succeeded")
	Contains(t, read("/stacks/net"), asksForName)
	Contains(t, read(pathOf(preview)), `data-open="apply"`, asksForName)
	Lacks(t, "the preview of an unused stack", read(pathOf(preview)), `name="force"`)
	Lacks(t, "the part for forms", read(pathOf(preview)+"/plan"), "from_preview")

	s.Order("text", "app", Object{"text": Output("net.text")}, "succeeded")
	Contains(t, read(pathOf(preview)), "app takes its outputs", `name="force" required`)
	s.Destroy("app")

	s.Expect(200, "PATCH /stacks/net", Object{"protected": true})
	for _, path := range []string{"/stacks/net", "/stacks/net?tab=manage", pathOf(preview)} {
		Contains(t, read(path), "is protected from deletion: lift its protection first")
		Lacks(t, path, read(path), asksForName, "cmpd amend")
	}
	Contains(t, s.CLIFails("destroy", "net"), "To do that: cmpd amend net --protected=false")
	s.Expect(200, "PATCH /stacks/net", Object{"protected": false})

	s.Cloud.Refuse("thing.note", "it is in use")
	failed := s.Operate("net", Object{"operation": "DeleteStack"}, "failed")
	Contains(t, read(pathOf(failed)), `data-open="retry"`, asksForName)
	Lacks(t, "a failed destroy", read(pathOf(failed)), "/edit")
}

func TestAnOrdersPageTellsAnApproverWhoAsksForWhatAndWhy(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: Policy, name: four-eyes, stage: order, action: require_approval, message: it costs money}")
	owner, approver := reader(t, s, "dana", "requester, approver"), reader(t, s, "ada", "approver")
	order := s.Await(s.Expect(202, "POST /orders", Object{
		"item": "text", "stack": "t", "on_behalf_of": "dana", "comment": "for the launch",
	}).Value, "awaiting_approval")
	Contains(t, approver(pathOf(order)), "by admin for dana", "for the launch", "The policy four-eyes asks",
		"it costs money", `<dialog id="approve"`, `<dialog id="reject"`, `"plan_id":"`+order.Text("plan_id"))
	Lacks(t, "the owner's page", owner(pathOf(order)), "/approve", "/reject")

	s.User("abe", "approver").Decide(order, "approve", "succeeded")
	Contains(t, owner(pathOf(order)), "abe approved it, for the policy four-eyes", "it costs money")
	targeted := s.Operate("t", Object{"operation": "UpdateStack", "target": []string{"thing.note"}}, "awaiting_approval")
	Contains(t, approver(pathOf(targeted)), "<dt>Updates only</dt>", "<code>thing.note</code>")

	s.Expect(202, "POST /orders/"+targeted.Text("id")+"/cancel", nil)
	gone := s.User("eve", "requester").Order("text", "e", nil, "awaiting_approval")
	s.Apply("{kind: User, name: eve, roles: [requester], disabled: true}")
	Contains(t, approver(pathOf(gone)), "It can only be rejected", `<dialog id="reject"`)
	Lacks(t, "a disabled user's order", approver(pathOf(gone)), `data-open="approve"`)
}

func TestOnlyTheCLIAdvisesACommandForAnOrderThatWaits(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text")
	Contains(t, s.CLI("order", "text", "--stack", "t", "--detach"), "no worker is running", "To do that: cmpd worker")
	page := reader(t, s, "kim", "operator")("/orders/1")
	Contains(t, page, "No worker is running")
	Lacks(t, "the page", page, "cmpd worker")
}
