package watch_test

import (
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTheAttentionPageSaysWhatARestoreHolds(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text", "lease: {default: 1h}")
	s.Place("text", "one", nil)
	s.Place("text", "two", nil)
	s.Stop()
	s.CLI(s.OnMachine("hold")...)
	s.SQL(`UPDATE hold SET backup_at = '2026-03-04 05:06:07Z'; UPDATE stacks SET lease_expires_at = now() WHERE name = 'one'`)
	s.Launch()

	const title = "on hold after a restore"
	admin, operator := s.PageReader("ada", "admin"), s.PageReader("olga", "operator")
	for i, read := range []func(string) (int, string){admin, operator} {
		_, page := read("/attention")
		Contains(t, page, title, "after 2026-03-04 05:06:07 UTC", "2 orders that had not started",
			"1 stack or environment whose lease has ended",
			"0 notifications and 0 tasks of webhooks")
		Equal(t, strings.Contains(page, "POST /resume"), fmt.Sprint(i == 0))
	}
	if status, page := s.PageReader("dana", "requester")("/attention"); status != 200 || strings.Contains(page, title) {
		t.Errorf("a requester got %d, or was shown the hold:\n%s", status, page)
	}

	s.CLI("resume")
	if status, page := operator("/attention"); status != 200 || strings.Contains(page, title) {
		t.Errorf("after the resume the page gave %d, or still shows the hold:\n%s", status, page)
	}
}

func TestAttentionOffersToDismissOnlyToThoseWhoMay(t *testing.T) {
	s := Start(t)
	s.Item("partial")
	s.Item("text")
	dana := s.User("dana", "requester")
	for i := range 7 {
		dana.Order("partial", fmt.Sprint("half-", i), nil, "failed")
	}
	dana.Order("text", "whole", nil, "succeeded")
	dana.Operate("whole", Object{"operation": "CheckDrift"}, "succeeded")
	s.SQL(`UPDATE orders SET status = 'failed', error = 'the key has expired' WHERE operation = 'CheckDrift'`)

	read := s.PageReader("dana", "requester")
	_, page := read("/attention")
	Contains(t, page, "Dismiss order 7", "stays in error", "/attention?only=failed", "Order 9 · Check drift", "The key has expired")
	Lacks(t, "the overview", page, "half-0")
	_, page = read("/attention?only=failed")
	Contains(t, page, "half-0", "half-6")
	_, page = s.PageReader("ivy", "auditor")("/attention")
	Contains(t, page, "half-6")
	Lacks(t, "an auditor's page", page, "/dismiss")
}

func TestApprovalsSayWhatWaitsAndWhy(t *testing.T) {
	s := Start(t)
	s.Item("text")
	kim := s.User("kim", "approver, requester")
	s.Apply("{kind: Policy, name: four-eyes, stage: order, action: require_approval}")
	order := s.Await(s.User("dana", "requester").Expect(202, "POST /orders",
		Object{"item": "text", "stack": "danas", "comment": "For the <b>launch</b>"}).Value, "awaiting_approval")
	s.User("lee", "requester").Order("text", "lees", nil, "awaiting_approval")
	kim.Order("text", "kims", nil, "awaiting_approval")
	s.Apply("{kind: User, name: lee, roles: [requester], disabled: true}")

	read := s.PageReader("kim", "approver, requester")
	_, page := read("/catalog")
	Contains(t, page, `waiting">2<`)
	_, page = read("/approvals")
	Contains(t, page, "For the &lt;b&gt;launch", "The policy four-eyes asks", "Approve order 1", "Reject order 2",
		"the user lee is disabled")
	Lacks(t, "kim's own list", page, "Approve order 2", "kims")
	_, page = read("/approvals?show=all")
	Contains(t, page, "kims", "For others to decide")

	// The address alone makes the page claim nothing.
	_, page = read("/approvals?decided=1,99,x")
	Lacks(t, "the page before the decision", page, "You approved")
	kim.Decide(order, "approve", "succeeded")
	kim.Decide(s.Get("/orders/2"), "reject", "rejected")
	_, page = read("/approvals?decided=1,2")
	Contains(t, page, "You approved", "Succeeded", "You rejected", "Nothing awaits your approval")
	Lacks(t, "the menu", page, `waiting">`)
}
