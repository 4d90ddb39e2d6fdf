package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	. "cmpd/internal/server/servertest"
)

func TestBrowserApprovesSeveralDismissesAndSearches(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Item("partial")
	// Names that can't be broken at a space are what makes a page too wide for a phone.
	long := strings.Repeat("w", 50)
	dana, lee := s.User("dana"+long, "requester"), s.User("lee", "requester")
	dana.Order("partial", "half"+long, nil, "failed")
	s.Apply("{kind: Policy, name: ask" + long + ", stage: order, action: require_approval}")
	s.Apply(`{kind: Policy, name: tell` + long + `, stage: plan, action: warn, message: "It has no <owner>.",
		findings: "[...plan.changes, 'This item is going away.', {address: 'thing.` + long + `'}]"}`)
	request := func(as *Server, stack string) Value {
		body := Object{"item": "text", "stack": stack, "comment": "For the launch of " + stack}
		return as.Await(as.Expect(202, "POST /orders", body).Value, "awaiting_approval")
	}
	first, second, third := request(dana, "one"+long), request(lee, "two"), request(dana, "three")
	left := request(dana, "four")

	b := newTab(s)
	b.signIn("kim", "admin")
	b.click("Approvals")
	b.see("For the launch of two", "It has no <owner>.", "This item is going away.")
	Contains(t, b.eval(`document.querySelector(".menu [aria-current]").textContent`), "4 waiting for you")
	b.click("Select all")
	b.click("Select order 5")
	b.inspect("approvals-selected")
	b.click("Approve 3 orders")
	b.fill("Comment", "All agreed.")
	s.Apply("{kind: User, name: lee, roles: [requester], disabled: true}")
	b.click("Approve")
	b.see("Not approved. Order 3 can only be rejected")
	b.until(`!document.querySelector("[aria-busy]")`)
	b.inspect("approvals-several")
	b.click("Close")
	b.see("You approved order 2", "You approved order 4", "It can only be rejected")
	for _, order := range []Value{first, third} {
		Equal(t, s.Await(order, "succeeded").At("approvals.0.comment"), "All agreed.")
	}
	s.Await(left, "awaiting_approval")
	b.click("Reject order 3")
	b.click("Reject")
	b.see("You rejected order 3")
	s.Await(second, "rejected")

	b.click("Attention")
	b.inspect("attention-failed")
	b.click("Dismiss order 1")
	b.see("stays in error")
	b.click("Dismiss")
	b.see("Nothing needs attention")

	b.fill("Find a stack", "WWW")
	b.do(chromedp.KeyEvent("\r"))
	b.see("Results for “WWW”", "Order 2")
	b.inspect("search")

	b.resize(360, "light")
	for _, path := range []string{
		"/audit", "/cmdb", "/users", "/users/dana" + long, "/account", "/workers", "/approvals?decided=2",
		"/search?q=thing", "/cmdb/" + s.CIs("stack=one"+long, "id")[0],
	} {
		b.open(path)
		b.until("true")
		Equal(t, path+" "+b.eval(`[document.documentElement, ...document.querySelectorAll(".scroll")]
			.some(box => box.scrollWidth > box.clientWidth)`), path+" false")
	}
}
