package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestAWebhookActsAsItsUserOnItsItems(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	s.Item("secret")
	dana := s.User("dana", "requester")
	s.Webhook("ci", "items: [text]")
	s.Apply(s.CLI("get", "webhook", "ci"))
	ensure := func(action, text string) Object {
		return Object{"action": action, "stack": "app", "parameters": Object{"text": text}, "sent_at": time.Now()}
	}

	var racing sync.WaitGroup
	operations := make([]string, 2)
	for i := range operations {
		racing.Go(func() { operations[i] = s.Signed(202, "ci?wait=1m", ensure("ensure", "a")).Text("operation") })
	}
	racing.Wait()
	Equal(t, slices.Sorted(slices.Values(operations)), `["CreateStack","UpdateStack"]`)
	order := s.Signed(202, "ci", ensure("ensure", "b"), "Idempotency-Key", "k")
	Equal(t, s.Signed(202, "ci", ensure("ensure", "b"), "Idempotency-Key", "k").Text("id"), order.Text("id"))
	s.Signed(422, "ci", ensure("ensure", "c"), "Idempotency-Key", "k")
	Equal(t, s.Signed(200, "ci?wait=1m", Object{"action": "status", "order": order.Text("number")}).Text("status"), "succeeded")
	Equal(t, s.Hook("ci?wait=1m", ensure("preview", "c"), "X-Gitlab-Token", HookSecret).Text("changes.0.action"), "update")
	stack := s.Signed(200, "ci", Object{"action": "status", "stack": "app"})
	Equal(t, stack.Text("owner")+" "+stack.Text("outputs.text"), "dana b")

	other := dana.Order("secret", "db", Object{"password": "x"}, "succeeded")
	s.Signed(403, "ci", Object{"action": "ensure", "item": "secret", "stack": "new"})
	s.Signed(403, "ci", Object{"action": "discover", "item": "secret"})
	s.Signed(409, "ci", Object{"action": "ensure", "stack": "db", "parameters": Object{"text": "x"}})
	s.Signed(404, "ci", Object{"action": "destroy", "stack": "db"})
	s.Signed(404, "ci", Object{"action": "status", "order": other.Text("id")})
	Equal(t, s.Audited("action=denied"), "dana denied, dana denied")

	destroy := Object{"action": "destroy", "stack": "app"}
	Contains(t, s.Signed(200, "ci", Object{"action": "destroy", "stack": "never"}).Body, "no live stack")
	Equal(t, s.Signed(202, "ci?wait=1m", destroy).Text("status"), "succeeded")
	s.Signed(200, "ci", destroy, "Idempotency-Key", "d")
	s.Signed(202, "ci?wait=1m", ensure("ensure", "again"))
	s.Signed(200, "ci", destroy, "Idempotency-Key", "d")
	Equal(t, s.Stack("app").Text("status"), "active")

	for cause, body := range map[string]Object{
		"5 minutes":                 {"action": "discover", "sent_at": time.Now().Add(-time.Hour).Unix()},
		"seconds since 1970":        {"action": "discover", "sent_at": "now"},
		"status does not take":      {"action": "status", "stack": "app", "item": "text"},
		"one of: destroy, discover": {"action": "apply"},
		"unknown field":             {"action": "ensure", "stak": "app"},
	} {
		Contains(t, s.Signed(422, "ci", body).Body, cause)
	}
	for _, headers := range [][]string{nil, {"X-Gitlab-Token", "wrong"}, {"X-Hub-Signature-256", HubSignature(HookSecret, "{}")}, {"X-Hub-Signature-256", HookSecret}} {
		Equal(t, s.Hook("ci", destroy, headers...).Status, "401")
	}
	s.Expect(401, "POST /hooks/ci", destroy)
	s.Signed(401, "nope", destroy)
	Equal(t, len(s.Get("/audit?action=refuse+webhook&source=127.0.0.1").List("items")), "2")
	s.Apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	Contains(t, s.Signed(401, "ci", destroy).Body, "disabled")
	Equal(t, strings.Contains(s.Replies.String()+s.Log(), HookSecret), "false")

	s.Refused("{kind: Webhook, name: w, run_as: nobody}", "secret: this field is required", `no User "nobody"`, "at least one item")
	s.Refused("{kind: Webhook, name: w, secret: s, run_as: dana, items: [text], pull_requests: {stack_prefix: a b, variables: {text: title}}}",
		"not in git", "1 to 54 letters", `"title" is not known`)
}

// startWithRepository gives a server whose item app comes from a repository, and the commit of a template that says a word.
func startWithRepository(t *testing.T) (s *Server, r Repo, saying func(word string) string) {
	s, r = StartProcess(t), NewRepo(t, t.TempDir(), "app")
	saying = func(word string) string {
		return r.Commit("main.tf", `variable "text" { default = "" }`+"\n"+`output "says" { value = "`+word+` ${var.text}" }`)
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
		return Object{"ref": ref, "repository": Object{"clone_url": address + ".git", "default_branch": "main", "pushed_at": 1}}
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
	s.Hook("ci?wait=1m", Object{"ref": "refs/heads/main", "project": Object{"git_http_url": r.URL(), "default_branch": "main"}},
		"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", HookSecret)
	Equal(t, discovered(), commit)
	commit = saying("fifth")
	Equal(t, s.Signed(202, "ci", Object{"action": "discover"}).Text("message"), "discovered app")
	Equal(t, discovered(), commit)
	Equal(t, s.Audited("action=discover&actor=dana"), "dana discover, dana discover, dana discover")
}

func TestAPullRequestHasAStackWhileItIsOpen(t *testing.T) {
	s, r, saying := startWithRepository(t)
	s.Webhook("off", "items: [app]")
	s.Webhook("ci", "items: [app], pull_requests: {variables: {text: branch}}")
	newest := s.Get("/templates?config_provider=app").String()
	r.Git("checkout", "-b", "feature")
	first, second := saying("first"), saying("second")
	event := func(action, commit string, minute, from int) Object {
		return Object{"action": action, "number": 7, "repository": Object{"id": 1, "clone_url": r.URL()}, "pull_request": Object{
			"updated_at": fmt.Sprintf("2026-03-01T08:%02d:00Z", minute), "head": Object{"ref": "feature", "sha": commit, "repo": Object{"id": from, "fork": true}},
		}}
	}
	send := func(status int, hook string, body Object, headers ...string) Response {
		t.Helper()
		return s.Signed(status, hook, body, append(headers, "X-GitHub-Event", "pull_request")...)
	}
	says := func(stack string) string {
		return s.Stack(stack).Text("status") + " " + s.Stack(stack).Text("outputs.says")
	}

	send(200, "off", event("opened", first, 1, 1))
	Contains(t, send(200, "ci", event("opened", first, 1, 2)).Body, "fork")
	send(422, "ci", event("opened", "main", 1, 1))
	send(202, "ci?wait=1m", event("opened", first, 1, 1), "X-GitHub-Delivery", "1")
	send(202, "ci?wait=1m", event("opened", first, 1, 1), "X-GitHub-Delivery", "1")
	Equal(t, says("app-pr-7"), "active first feature")
	send(202, "ci?wait=1m", event("synchronize", second, 3, 1))
	send(200, "ci", event("synchronize", first, 2, 1))
	Equal(t, says("app-pr-7"), "active second feature")
	Equal(t, len(s.Get("/orders").List("items")), "2")
	Equal(t, s.Get("/templates?config_provider=app").String(), newest)

	Equal(t, send(202, "ci?wait=1m", event("closed", second, 4, 1)).Text("operation"), "DeleteStack")
	send(200, "ci", event("synchronize", second, 4, 1))
	send(200, "ci", event("reopened", first, 2, 1))
	Equal(t, says("app-pr-7"), "terminated ")
	send(202, "ci?wait=1m", event("reopened", second, 5, 1))
	send(202, "ci", event("closed", second, 6, 1))
	send(202, "ci?wait=1m", event("reopened", first, 7, 1))
	Equal(t, says("app-pr-7"), "active first feature")
	Contains(t, send(422, "ci?wait=1m", event("synchronize", strings.Repeat("a", 40), 8, 1)).Body, "will be tried again", "has no branch, tag or commit")

	merge := func(number int, action, state string, minute, from int) Response {
		return s.Hook("ci?wait=1m", Object{"project": Object{"web_url": r.URL()}, "object_attributes": Object{
			"iid": number, "action": action, "state": state, "source_branch": "feature", "source_project_id": from, "target_project_id": 1,
			"updated_at": fmt.Sprintf("2026-03-01 08:%02d:00 UTC", minute), "last_commit": Object{"id": second},
		}}, "X-Gitlab-Event", "Merge Request Hook", "X-Gitlab-Token", HookSecret)
	}
	Contains(t, merge(8, "open", "opened", 1, 2).Body, "fork")
	Equal(t, merge(8, "open", "opened", 1, 1).Text("status"), "succeeded")
	Contains(t, merge(8, "update", "opened", 2, 1).Body, "no new commit")
	merge(8, "merge", "merged", 3, 1)
	Equal(t, says("app-pr-8"), "terminated ")
	merge(9, "close", "closed", 2, 1)
	merge(9, "open", "opened", 1, 1)
	s.Expect(404, "GET /stacks/app-pr-9", nil)

	s.Apply(`{kind: Policy, name: ask, stage: order, when: "true", action: require_approval, message: Ask.}`)
	Equal(t, merge(10, "open", "opened", 1, 1).Text("status"), "awaiting_approval")
	merge(10, "close", "closed", 2, 1)
	Equal(t, says("app-pr-10"), "terminated ")
}

func TestTheDocumentedJobsRun(t *testing.T) {
	s, r, _ := startWithRepository(t)
	s.Webhook("ci", "items: [app]")
	page := string(Must(os.ReadFile("../docs/webhooks.md")))
	block := func(name string) string {
		return regexp.MustCompile("(?s)```\\w+\n((?:#!.{1,20}\n)?# " + regexp.QuoteMeta(name) + ".*?)```").FindStringSubmatch(page)[1]
	}
	checkout := Write(t, "cmpd-hook.sh", block("cmpd-hook.sh"))
	run := func(file, path string) (string, error) {
		var document any
		if err := yaml.Unmarshal([]byte(block(file)), &document); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-ec", ValueOf(document).Text(path))
		cmd.Dir, cmd.Env = checkout, []string{
			"PATH=" + os.Getenv("PATH"), "CMPD_HOOK_URL=" + s.URL + "/api/v1/hooks/ci", "CMPD_HOOK_SECRET=" + HookSecret, "CMPD_HOOK_WAIT=1ms",
			"GITHUB_SHA=abc", "CI_COMMIT_SHA=def", "CI_MERGE_REQUEST_IID=4",
		}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	succeeds := func(file, path string) {
		if out, err := run(file, path); err != nil {
			t.Fatalf("%s of %s: %v\n%s", path, file, err, out)
		}
	}
	const workflow, deploy, pipeline = ".github/workflows/deploy.yml", "jobs.deploy.steps.1.run", ".gitlab-ci.yml"
	r.Commit("main.tf", `variable "release" {}`+"\n"+`output "release" { value = var.release }`)
	succeeds(workflow, deploy)
	Equal(t, s.Stack("app-staging").Text("outputs.release"), "abc")
	succeeds(pipeline, "review.script.0")
	Equal(t, s.Stack("app-review-4").Text("outputs.release"), "def")
	succeeds(pipeline, "stop_review.script.0")
	succeeds(pipeline, "stop_review.script.0")
	Equal(t, s.Stack("app-review-4").Text("status"), "terminated")

	r.Commit("broken.tf", `output "broken" { value = file("absent") }`)
	out, err := run(workflow, deploy)
	Contains(t, fmt.Sprint(out, err), "failed", "absent", "exit status 1")
}
