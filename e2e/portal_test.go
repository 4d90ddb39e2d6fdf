package e2e

import (
	"net/http"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestBrowserSignsInAndOutUnderAStrictPolicy(t *testing.T) {
	s := StartProcess(t)
	b := newTab(s)
	b.open("/nowhere?x=1")
	b.fill("User name", "<b>nobody</b>")
	b.fill("Password", "not the password")
	b.click("Sign in")
	b.until(`document.querySelector("[role=alert]") && document.getElementById("name").value === "<b>nobody</b>"`)
	b.inspect("sign-in")
	b.signIn("dana", "requester")
	b.open("/nowhere")
	b.see("There is no such page", "dana")
	b.inspect("not-found")
	b.click("Light or dark")
	b.open("/nowhere")
	Equal(t, b.eval("document.documentElement.dataset.theme"), "dark")
	b.click("Sign out")
	b.until(`location.pathname === "/sign-in"`)
	b.open("/nowhere")
	b.see("User name")

	reply := s.Send("GET sign-in", nil)
	if policy := reply.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") ||
		strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	Equal(t, s.Send("POST sign-out", nil, "Sec-Fetch-Site", "cross-site").Status == http.StatusForbidden, "true")
}

func TestBrowserSaysWhatAProxyAnswered(t *testing.T) {
	s := StartProcess(t)
	b := newTab(s)
	b.signIn("kim", "admin")
	b.open("/new/groups")
	b.eval(`void (window.fetch = async () => new Response("<h1>Bad gateway</h1>", {status: 502, headers: {"Content-Type": "text/html"}}))`)
	b.click("Create")
	b.see("The server answered 502. Try again.")
}
