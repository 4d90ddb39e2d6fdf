package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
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

	"cmpd/internal/format/jsonval"

	"go.yaml.in/yaml/v3"
)

const hookSecret = "canary-93ad51-hook"

func hubSignature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// hook calls a webhook, with no token.
func (s *server) hook(name string, body any, headers ...string) response {
	s.t.Helper()
	return s.send("POST /hooks/"+name, body, append(headers, "Authorization", "")...)
}

// signed calls a webhook with a good signature. The reply must have the status.
func (s *server) signed(status int, name string, body any, headers ...string) response {
	s.t.Helper()
	reply := s.hook(name, body, append(headers, "X-Hub-Signature-256", hubSignature(hookSecret, jsonval.Text(body)))...)
	if reply.status != status {
		s.t.Fatalf("%s gave %d, want %d: %s", jsonval.Text(body), reply.status, status, reply.body)
	}
	return reply
}

func (s *server) webhook(name, more string) {
	s.t.Helper()
	s.apply(fmt.Sprintf("{kind: Webhook, name: %s, secret: %s, run_as: dana, %s}", name, hookSecret, more))
}

func TestAWebhookActsAsItsUserOnItsItems(t *testing.T) {
	s := start(t)
	s.item("text")
	s.item("secret")
	dana := s.user("dana", "requester")
	s.webhook("ci", "items: [text]")
	s.apply(s.cli("get", "webhook", "ci"))
	ensure := func(action, text string) object {
		return object{"action": action, "stack": "app", "parameters": object{"text": text}, "sent_at": time.Now()}
	}

	var racing sync.WaitGroup
	operations := make([]string, 2)
	for i := range operations {
		racing.Go(func() { operations[i] = s.signed(202, "ci?wait=1m", ensure("ensure", "a")).text("operation") })
	}
	racing.Wait()
	equal(t, slices.Sorted(slices.Values(operations)), `["CreateStack","UpdateStack"]`)
	order := s.signed(202, "ci", ensure("ensure", "b"), "Idempotency-Key", "k")
	equal(t, s.signed(202, "ci", ensure("ensure", "b"), "Idempotency-Key", "k").text("id"), order.text("id"))
	s.signed(422, "ci", ensure("ensure", "c"), "Idempotency-Key", "k")
	equal(t, s.signed(200, "ci?wait=1m", object{"action": "status", "order": order.text("number")}).text("status"), "succeeded")
	equal(t, s.hook("ci?wait=1m", ensure("preview", "c"), "X-Gitlab-Token", hookSecret).text("changes.0.action"), "update")
	stack := s.signed(200, "ci", object{"action": "status", "stack": "app"})
	equal(t, stack.text("owner")+" "+stack.text("outputs.text"), "dana b")

	other := dana.order("secret", "db", object{"password": "x"}, "succeeded")
	s.signed(403, "ci", object{"action": "ensure", "item": "secret", "stack": "new"})
	s.signed(403, "ci", object{"action": "discover", "item": "secret"})
	s.signed(409, "ci", object{"action": "ensure", "stack": "db", "parameters": object{"text": "x"}})
	s.signed(404, "ci", object{"action": "destroy", "stack": "db"})
	s.signed(404, "ci", object{"action": "status", "order": other.text("id")})
	equal(t, s.audited("action=denied"), "dana denied, dana denied")

	destroy := object{"action": "destroy", "stack": "app"}
	contains(t, s.signed(200, "ci", object{"action": "destroy", "stack": "never"}).body, "no live stack")
	equal(t, s.signed(202, "ci?wait=1m", destroy).text("status"), "succeeded")
	s.signed(200, "ci", destroy, "Idempotency-Key", "d")
	s.signed(202, "ci?wait=1m", ensure("ensure", "again"))
	s.signed(200, "ci", destroy, "Idempotency-Key", "d")
	equal(t, s.stack("app").text("status"), "active")

	for cause, body := range map[string]object{
		"5 minutes":                 {"action": "discover", "sent_at": time.Now().Add(-time.Hour).Unix()},
		"seconds since 1970":        {"action": "discover", "sent_at": "now"},
		"status does not take":      {"action": "status", "stack": "app", "item": "text"},
		"one of: destroy, discover": {"action": "apply"},
		"unknown field":             {"action": "ensure", "stak": "app"},
	} {
		contains(t, s.signed(422, "ci", body).body, cause)
	}
	for _, headers := range [][]string{nil, {"X-Gitlab-Token", "wrong"}, {"X-Hub-Signature-256", hubSignature(hookSecret, "{}")}, {"X-Hub-Signature-256", hookSecret}} {
		equal(t, s.hook("ci", destroy, headers...).status, "401")
	}
	s.expect(401, "POST /hooks/ci", destroy)
	s.signed(401, "nope", destroy)
	equal(t, len(s.get("/audit?action=refuse+webhook&source=127.0.0.1").list("items")), "2")
	s.apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	contains(t, s.signed(401, "ci", destroy).body, "disabled")
	equal(t, strings.Contains(s.replies.String()+s.log(), hookSecret), "false")

	s.refused("{kind: Webhook, name: w, run_as: nobody}", "secret: this field is required", `no User "nobody"`, "at least one item")
	s.refused("{kind: Webhook, name: w, secret: s, run_as: dana, items: [text], pull_requests: {stack_prefix: a b, variables: {text: title}}}",
		"not in git", "1 to 54 letters", `"title" is not known`)
}

// startWithRepository gives a server whose item app comes from a repository, and the commit of a template that says a word.
func startWithRepository(t *testing.T) (s *server, r repo, saying func(word string) string) {
	s, r = start(t), newRepo(t, t.TempDir(), "app")
	saying = func(word string) string {
		return r.commit("main.tf", `variable "text" { default = "" }`+"\n"+`output "says" { value = "`+word+` ${var.text}" }`)
	}
	saying("main")
	s.publish("app", r.url())
	s.user("dana", "requester")
	return s, r, saying
}

func TestAPushStartsDiscoveryOfItsRepositoryAndRef(t *testing.T) {
	s, r, saying := startWithRepository(t)
	s.webhook("ci", "items: [app]")
	discovered := func() string { return s.get("/config-providers/app/discovery").text("commit") }
	push := func(address, ref string) object {
		return object{"ref": ref, "repository": object{"clone_url": address + ".git", "default_branch": "main", "pushed_at": 1}}
	}
	s.signed(200, "ci", object{"zen": "x"}, "X-GitHub-Event", "ping")
	s.signed(200, "ci", push(r.url(), "refs/heads/feature"), "X-GitHub-Event", "push")
	s.signed(200, "ci", push(r.url()+"2", "refs/heads/main"), "X-GitHub-Event", "push")
	s.signed(422, "ci", "{", "X-GitHub-Event", "push")

	commit := saying("second")
	form := "payload=" + url.QueryEscape(jsonval.Text(push(r.url(), "refs/heads/main")))
	s.signed(202, "ci", form, "X-GitHub-Event", "push", "X-GitHub-Delivery", "1")
	eventually(t, "the push is discovered", func() bool { return discovered() == commit })
	saying("third")
	s.signed(202, "ci?wait=1m", form, "X-GitHub-Event", "push", "X-GitHub-Delivery", "1")
	equal(t, discovered(), commit)

	commit = saying("fourth")
	s.hook("ci?wait=1m", object{"ref": "refs/heads/main", "project": object{"git_http_url": r.url(), "default_branch": "main"}},
		"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", hookSecret)
	equal(t, discovered(), commit)
	commit = saying("fifth")
	equal(t, s.signed(202, "ci", object{"action": "discover"}).text("message"), "discovered app")
	equal(t, discovered(), commit)
	equal(t, s.audited("action=discover&actor=dana"), "dana discover, dana discover, dana discover")
}

func TestAPullRequestHasAStackWhileItIsOpen(t *testing.T) {
	s, r, saying := startWithRepository(t)
	s.webhook("off", "items: [app]")
	s.webhook("ci", "items: [app], pull_requests: {variables: {text: branch}}")
	newest := s.get("/templates?config_provider=app").String()
	r.git("checkout", "-b", "feature")
	first, second := saying("first"), saying("second")
	event := func(action, commit string, minute, from int) object {
		return object{"action": action, "number": 7, "repository": object{"id": 1, "clone_url": r.url()}, "pull_request": object{
			"updated_at": fmt.Sprintf("2026-03-01T08:%02d:00Z", minute), "head": object{"ref": "feature", "sha": commit, "repo": object{"id": from, "fork": true}},
		}}
	}
	send := func(status int, hook string, body object, headers ...string) response {
		t.Helper()
		return s.signed(status, hook, body, append(headers, "X-GitHub-Event", "pull_request")...)
	}
	says := func(stack string) string {
		return s.stack(stack).text("status") + " " + s.stack(stack).text("outputs.says")
	}

	send(200, "off", event("opened", first, 1, 1))
	contains(t, send(200, "ci", event("opened", first, 1, 2)).body, "fork")
	send(422, "ci", event("opened", "main", 1, 1))
	send(202, "ci?wait=1m", event("opened", first, 1, 1), "X-GitHub-Delivery", "1")
	send(202, "ci?wait=1m", event("opened", first, 1, 1), "X-GitHub-Delivery", "1")
	equal(t, says("app-pr-7"), "active first feature")
	send(202, "ci?wait=1m", event("synchronize", second, 3, 1))
	send(200, "ci", event("synchronize", first, 2, 1))
	equal(t, says("app-pr-7"), "active second feature")
	equal(t, len(s.get("/orders").list("items")), "2")
	equal(t, s.get("/templates?config_provider=app").String(), newest)

	equal(t, send(202, "ci?wait=1m", event("closed", second, 4, 1)).text("operation"), "DeleteStack")
	send(200, "ci", event("synchronize", second, 4, 1))
	send(200, "ci", event("reopened", first, 2, 1))
	equal(t, says("app-pr-7"), "terminated ")
	send(202, "ci?wait=1m", event("reopened", second, 5, 1))
	send(202, "ci", event("closed", second, 6, 1))
	send(202, "ci?wait=1m", event("reopened", first, 7, 1))
	equal(t, says("app-pr-7"), "active first feature")
	contains(t, send(422, "ci?wait=1m", event("synchronize", strings.Repeat("a", 40), 8, 1)).body, "will be tried again", "has no branch, tag or commit")

	merge := func(number int, action, state string, minute, from int) response {
		return s.hook("ci?wait=1m", object{"project": object{"web_url": r.url()}, "object_attributes": object{
			"iid": number, "action": action, "state": state, "source_branch": "feature", "source_project_id": from, "target_project_id": 1,
			"updated_at": fmt.Sprintf("2026-03-01 08:%02d:00 UTC", minute), "last_commit": object{"id": second},
		}}, "X-Gitlab-Event", "Merge Request Hook", "X-Gitlab-Token", hookSecret)
	}
	contains(t, merge(8, "open", "opened", 1, 2).body, "fork")
	equal(t, merge(8, "open", "opened", 1, 1).text("status"), "succeeded")
	contains(t, merge(8, "update", "opened", 2, 1).body, "no new commit")
	merge(8, "merge", "merged", 3, 1)
	equal(t, says("app-pr-8"), "terminated ")
	merge(9, "close", "closed", 2, 1)
	merge(9, "open", "opened", 1, 1)
	s.expect(404, "GET /stacks/app-pr-9", nil)

	s.apply(`{kind: Policy, name: ask, stage: order, when: "true", action: require_approval, message: Ask.}`)
	equal(t, merge(10, "open", "opened", 1, 1).text("status"), "awaiting_approval")
	merge(10, "close", "closed", 2, 1)
	equal(t, says("app-pr-10"), "terminated ")
}

func TestTheDocumentedJobsRun(t *testing.T) {
	s, r, _ := startWithRepository(t)
	s.webhook("ci", "items: [app]")
	page := string(must(os.ReadFile("../docs/webhooks.md")))
	block := func(name string) string {
		return regexp.MustCompile("(?s)```\\w+\n((?:#!.{1,20}\n)?# " + regexp.QuoteMeta(name) + ".*?)```").FindStringSubmatch(page)[1]
	}
	checkout := write(t, "cmpd-hook.sh", block("cmpd-hook.sh"))
	run := func(file, path string) (string, error) {
		var document any
		if err := yaml.Unmarshal([]byte(block(file)), &document); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-ec", value{document}.text(path))
		cmd.Dir, cmd.Env = checkout, []string{
			"PATH=" + os.Getenv("PATH"), "CMPD_HOOK_URL=" + s.url + "/api/v1/hooks/ci", "CMPD_HOOK_SECRET=" + hookSecret, "CMPD_HOOK_WAIT=1ms",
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
	r.commit("main.tf", `variable "release" {}`+"\n"+`output "release" { value = var.release }`)
	succeeds(workflow, deploy)
	equal(t, s.stack("app-staging").text("outputs.release"), "abc")
	succeeds(pipeline, "review.script.0")
	equal(t, s.stack("app-review-4").text("outputs.release"), "def")
	succeeds(pipeline, "stop_review.script.0")
	succeeds(pipeline, "stop_review.script.0")
	equal(t, s.stack("app-review-4").text("status"), "terminated")

	r.commit("broken.tf", `output "broken" { value = file("absent") }`)
	out, err := run(workflow, deploy)
	contains(t, fmt.Sprint(out, err), "failed", "absent", "exit status 1")
}
