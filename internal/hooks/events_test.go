package hooks_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// startWithRepository gives a server whose item app comes from a repository, and the commit of a template that says a
// word.
func startWithRepository(t *testing.T) (s *Server, r Repo, saying func(word string) string) {
	s, r = Start(t), NewRepo(t, t.TempDir(), "app")
	saying = func(word string) string {
		return r.Commit(FakeFile, `variables: [{name: text, default: ""}]`+Says(word+" {{.text}}"))
	}
	saying("main")
	s.Publish("app", r.URL())
	s.User("dana", "requester")
	return s, r, saying
}

func TestAPushStartsDiscoveryOfItsRepositoryAndRef(t *testing.T) {
	s, r, saying := startWithRepository(t)
	s.Webhook("ci", "items: [app]")
	discovered := func() string { return s.Get("/config-providers/app/discovery").Text("commit") }
	push := func(address, ref string) Object {
		return Object{"ref": ref,
			"repository": Object{"clone_url": address + ".git", "default_branch": "main", "pushed_at": 1}}
	}
	s.Signed(200, "ci", Object{"zen": "x"}, "X-GitHub-Event", "ping")
	s.Signed(200, "ci", push(r.URL(), "refs/heads/feature"), "X-GitHub-Event", "push")
	s.Signed(200, "ci", push(r.URL()+"2", "refs/heads/main"), "X-GitHub-Event", "push")
	s.Signed(422, "ci", "{", "X-GitHub-Event", "push")

	commit := saying("second")
	form := "payload=" + url.QueryEscape(jsonval.Text(push(r.URL(), "refs/heads/main")))
	s.Signed(202, "ci", form, "X-GitHub-Event", "push", "X-GitHub-Delivery", "1")
	Eventually(t, "the push is discovered", func() bool { return discovered() == commit })
	saying("third")
	s.Signed(202, "ci?wait=1m", form, "X-GitHub-Event", "push", "X-GitHub-Delivery", "1")
	Equal(t, discovered(), commit)

	commit = saying("fourth")
	s.Hook("ci?wait=1m",
		Object{"ref": "refs/heads/main", "project": Object{"git_http_url": r.URL(), "default_branch": "main"}},
		"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", HookSecret)
	Equal(t, discovered(), commit)
	commit = saying("fifth")
	Equal(t, s.Signed(202, "ci", Object{"action": "discover"}).Text("message"), "discovered app")
	Equal(t, discovered(), commit)
	Equal(t, s.Audited("action=discover&actor=dana"), "dana discover, dana discover, dana discover")
}

func statusAndSays(s *Server, stack string) string {
	return s.Stack(stack).Text("status") + " " + s.Stack(stack).Text("outputs.says")
}

func TestAPullRequestHasAStackWhileItIsOpen(t *testing.T) {
	s, r, saying := startWithRepository(t)
	s.Webhook("off", "items: [app]")
	s.Webhook("ci", "items: [app], pull_requests: {variables: {text: branch}}")
	newest := s.Get("/templates?config_provider=app").String()
	r.Git("checkout", "-b", "feature")
	first, second := saying("first"), saying("second")
	event := func(action, commit string, minute, from int) Object {
		return Object{"action": action, "number": 7, "repository": Object{"id": 1, "clone_url": r.URL()},
			"pull_request": Object{
				"updated_at": fmt.Sprintf("2026-03-01T08:%02d:00Z", minute),
				"head":       Object{"ref": "feature", "sha": commit, "repo": Object{"id": from, "fork": true}},
			}}
	}
	send := func(status int, hook string, body Object, headers ...string) Response {
		t.Helper()
		return s.Signed(status, hook, body, append(headers, "X-GitHub-Event", "pull_request")...)
	}

	send(200, "off", event("opened", first, 1, 1))
	Contains(t, send(200, "ci", event("opened", first, 1, 2)).Body, "fork")
	send(422, "ci", event("opened", "main", 1, 1))
	send(202, "ci?wait=1m", event("opened", first, 1, 1), "X-GitHub-Delivery", "1")
	send(202, "ci?wait=1m", event("opened", first, 1, 1), "X-GitHub-Delivery", "1")
	Equal(t, statusAndSays(s, "app-pr-7"), "active first feature")
	send(202, "ci?wait=1m", event("synchronize", second, 3, 1))
	send(200, "ci", event("synchronize", first, 2, 1))
	Equal(t, statusAndSays(s, "app-pr-7"), "active second feature")
	Equal(t, len(s.Get("/orders").List("items")), "2")
	Equal(t, s.Get("/templates?config_provider=app").String(), newest)

	Equal(t, send(202, "ci?wait=1m", event("closed", second, 4, 1)).Text("operation"), "DeleteStack")
	send(200, "ci", event("synchronize", second, 4, 1))
	send(200, "ci", event("reopened", first, 2, 1))
	Equal(t, statusAndSays(s, "app-pr-7"), "terminated ")
	send(202, "ci?wait=1m", event("reopened", second, 5, 1))
	send(202, "ci", event("closed", second, 6, 1))
	send(202, "ci?wait=1m", event("reopened", first, 7, 1))
	Equal(t, statusAndSays(s, "app-pr-7"), "active first feature")
	Contains(t, send(422, "ci?wait=1m", event("synchronize", strings.Repeat("a", 40), 8, 1)).Body,
		"will be tried again", "has no branch, tag or commit")
}

func TestAMergeRequestHasAStackWhileItIsOpen(t *testing.T) {
	s, r, saying := startWithRepository(t)
	s.Webhook("ci", "items: [app], pull_requests: {variables: {text: branch}}")
	r.Git("checkout", "-b", "feature")
	second := saying("second")
	merge := func(number int, action, state string, minute, from int) Response {
		return s.Hook("ci?wait=1m", Object{"project": Object{"web_url": r.URL()}, "object_attributes": Object{
			"iid": number, "action": action, "state": state, "source_branch": "feature", "source_project_id": from,
			"target_project_id": 1,
			"updated_at":        fmt.Sprintf("2026-03-01 08:%02d:00 UTC", minute), "last_commit": Object{"id": second},
		}}, "X-Gitlab-Event", "Merge Request Hook", "X-Gitlab-Token", HookSecret)
	}
	Contains(t, merge(8, "open", "opened", 1, 2).Body, "fork")
	Equal(t, merge(8, "open", "opened", 1, 1).Text("status"), "succeeded")
	Contains(t, merge(8, "update", "opened", 2, 1).Body, "no new commit")
	merge(8, "merge", "merged", 3, 1)
	Equal(t, statusAndSays(s, "app-pr-8"), "terminated ")
	merge(9, "close", "closed", 2, 1)
	merge(9, "open", "opened", 1, 1)
	s.Expect(404, "GET /stacks/app-pr-9", nil)

	s.Apply(`{kind: Policy, name: ask, stage: order, when: "true", action: require_approval, message: Ask.}`)
	Equal(t, merge(10, "open", "opened", 1, 1).Text("status"), "awaiting_approval")
	merge(10, "close", "closed", 2, 1)
	Equal(t, statusAndSays(s, "app-pr-10"), "terminated ")

	second = r.Commit(FakeFile, "variables: [")
	broken := merge(11, "open", "opened", 1, 1)
	Contains(t, fmt.Sprint(broken.Status, " ", broken.Text("message")), "200 this failed", "is broken")
}
