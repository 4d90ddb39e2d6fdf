package e2e

import (
	"fmt"
	"testing"

	"cmpd/internal/forge"
	"cmpd/internal/forge/forgetest"
	. "cmpd/internal/server/servertest"
)

func TestBrowserFollowsAPullRequestAndPlansItAgain(t *testing.T) {
	s, standIn := Start(t), forgetest.New(forge.GitHub, "acme/infra")
	repo, api := NewRepo(t, t.TempDir(), "acme/infra", FakeFile, "\n---\nresources: [{name: x, input: one}]"), NewService(t, standIn)
	s.Publish("app", repo.URL())
	s.User("dana", "requester").Order("app", "app-prod", nil, "succeeded")
	s.Apply(fmt.Sprintf("{kind: Credential, name: forge, type: git, fields: {token: %s}}", forgetest.Token))
	s.Webhook("ci", fmt.Sprintf("items: [app], plans: {forge: github, api_url: %q, credential: forge}", api.URL))
	repo.Git("checkout", "-b", "feature")
	request := forge.Request{
		Title: "Make <b>x</b> larger", URL: "https://forge.example/7", State: forge.Open, IsOwn: true, Branch: "main",
		Head: repo.Commit(FakeFile, "\n---\nresources: [{name: x, input: two}]"),
	}
	standIn.Set(7, request)
	event, header, value := standIn.Event(repo.URL(), 7, request)
	s.Signed(202, "ci", event, header, value)
	Eventually(t, "it is planned", func() bool { return standIn.Status(request.Head, "cmpd/ci/plan") == "success: 1 stack: planned" })

	b := newTab(s)
	b.signIn("kim", "operator")
	b.open("/pull-requests")
	b.see("Make <b>x</b> larger", "1 stack: planned")
	b.inspect("pull-requests")
	b.click("acme/infra#7")
	b.see("app-prod", "Order 2", "1 to update")
	api.Next("POST /repos/acme/infra/statuses", TooManyRequests)
	b.click("Plan again")
	b.see("Order 3", "The forge could not be asked or told", "Next try")
	b.inspect("pull-request")
	b.tablesFit()
}
