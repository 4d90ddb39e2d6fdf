package hooks_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"cmpd/internal/driver/drivertest"
	"cmpd/internal/forge"
	"cmpd/internal/forge/forgetest"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/git"
	. "cmpd/internal/server/servertest"
)

// team has a repository at a stand-in for a forge, with the templates net, app and other, and a webhook that plans them.
// The stack net has an output that app-1 takes.
type team struct {
	*Server
	repo     Repo
	forge    *forgetest.Forge
	api      *Service
	requests map[int]forge.Request
}

func netOf(size, id string) []string {
	return []string{"net/" + FakeFile, fmt.Sprintf("\n---\nresources: [{name: net, input: %s}]\noutputs: {id: %s}\n", size, id)}
}

func appOf(size, disk string) []string {
	return []string{"app/" + FakeFile, `variables: [{name: net, default: none}, {name: password, type: string, sensitive: true, default: ""}]
---
resources:
  - {name: link, input: {{json .net}}}
  - {name: app, input: ` + size + `}
  - {name: disk, input: ` + disk + "}\n"}
}

func startTeam(t *testing.T, kind forge.Kind, more string) *team {
	s := Start(t)
	repo := NewRepo(t, t.TempDir(), "acme/infra", append(append(netOf("small", "net-1"), appOf("small", "small")...), "other/"+FakeFile, Says("other"))...)
	_, path := git.Locate(repo.URL())
	standIn := forgetest.New(kind, forge.Account{Kind: kind}.Repository(path))
	m := &team{Server: s, repo: repo, forge: standIn, api: NewService(t, standIn), requests: map[int]forge.Request{}}
	definitions := fmt.Sprintf("{kind: ConfigProvider, name: infra, source: %q}\n---\n{kind: Credential, name: forge, type: git, fields: {token: %s}}", repo.URL(), forgetest.Token)
	for _, item := range []string{"net", "app", "other"} {
		definitions += fmt.Sprintf("\n---\n{kind: CatalogItem, name: %s, config_provider: infra, template: %[1]s}", item)
	}
	s.Apply(definitions)
	dana := s.User("dana", "requester")
	dana.Order("net", "net", nil, "succeeded")
	dana.Order("app", "app-1", Object{"net": Output("net.id")}, "succeeded")
	s.Webhook("ci", fmt.Sprintf("items: [net, app, other], plans: {forge: %s, api_url: %q, credential: forge, %s}", kind, m.api.URL, more))
	return m
}

func (m *team) stack(item, name string, parameters Object) {
	m.Await(m.Expect(202, "POST /orders", Object{"item": item, "stack": name, "parameters": parameters, "on_behalf_of": "dana"}).Value, "succeeded")
}

// push commits files to a request's branch, which a new one takes from main. It sends no event.
func (m *team) push(number int, files ...string) forge.Request {
	request, isKnown := m.requests[number]
	if !isKnown {
		request = forge.Request{Title: "Grow", URL: "https://forge.example/7", State: forge.Open, IsOwn: true, Branch: "main", Base: m.repo.Git("rev-parse", "main")}
		m.repo.Git("branch", fmt.Sprint("change-", number), "main")
	}
	m.repo.Git("checkout", fmt.Sprint("change-", number))
	request.Head = m.repo.Commit(files...)
	m.repo.Git("checkout", "main")
	return m.set(number, request)
}

func (m *team) set(number int, request forge.Request) forge.Request {
	m.requests[number] = request
	m.forge.Set(number, request)
	return request
}

// merge takes git merge's flags. It sends no event.
func (m *team) merge(number int, how string) forge.Request {
	m.repo.Git("merge", how, "--no-edit", fmt.Sprint("change-", number))
	if how == "--squash" {
		m.repo.Git("commit", "--message", "Squash")
	}
	request := m.requests[number]
	request.State, request.MergeCommit = forge.Merged, m.repo.Git("rev-parse", "main")
	return m.set(number, request)
}

func (m *team) send(status, number int, request forge.Request) Response {
	m.T.Helper()
	body, header, value := m.forge.Event(m.repo.URL(), number, request)
	return m.Signed(status, "ci", body, header, value)
}

func (m *team) request(number int) Value {
	return m.Get("/pull-requests/" + m.Get(fmt.Sprint("/pull-requests?number=", number)).Text("items.0.id"))
}

// await waits until a commit has a status of cmpd's that starts so, and until no pass is under way.
func (m *team) await(commit, name, start string) {
	m.T.Helper()
	var last string
	defer func() {
		if !strings.HasPrefix(last, start) {
			m.T.Logf("the status is %q, and the requests are %s", last, m.Get("/pull-requests"))
		}
	}()
	Eventually(m.T, "the status is "+start, func() bool {
		last = m.forge.Status(commit, "cmpd/ci/"+name)
		return strings.HasPrefix(last, start)
	})
	m.settle()
}

func (m *team) settle() {
	Eventually(m.T, "no pass is under way", func() bool {
		return m.Column(`SELECT id FROM pull_requests WHERE claim <> '' OR due_at <= now()`) == ""
	})
}

// plan pushes, and waits until the plans have passed.
func (m *team) plan(number int, files ...string) forge.Request {
	m.T.Helper()
	request := m.push(number, files...)
	m.send(202, number, request)
	m.await(request.Head, "plan", "success")
	return request
}

// apply sends the event of a merge, and waits for the status of its commit.
func (m *team) apply(number int, start string) {
	m.T.Helper()
	m.send(202, number, m.requests[number])
	m.await(m.requests[number].MergeCommit, "apply", start)
}

// comment gives a request's, which must be its only one.
func (m *team) comment(number int) string {
	m.T.Helper()
	comments := m.forge.Comments(number)
	if len(comments) != 1 {
		m.T.Fatalf("the request has the comments %v", comments)
	}
	return comments[0].Body
}

func (m *team) members(number int, list string) string {
	var all []string
	for _, member := range m.request(number).List(list) {
		all = append(all, member.Text("stack")+" "+member.Text("status"))
	}
	return strings.Join(all, ", ")
}

func (m *team) update(number int, stack string) Value {
	for _, member := range m.request(number).List("updates") {
		if member.Text("stack") == stack {
			return m.Get("/orders/" + member.Text("order"))
		}
	}
	return Value{}
}

func TestARequestIsPlannedAgainstTheStacksThatItChangesAndGetsOneComment(t *testing.T) {
	for kind, failed := range map[forge.Kind]string{forge.GitHub: "failure", forge.GitLab: "failed"} {
		t.Run(string(kind), func(t *testing.T) {
			m := startTeam(t, kind, "")
			m.stack("app", "app-2", Object{"password": "canary-7b1e-password"})
			m.stack("other", "other", nil)
			m.Order("app", "admins", nil, "succeeded")
			m.Apply(`{kind: Policy, name: sizes, stage: plan, action: warn, message: "thing.app is large, @boss"}`)
			first := m.push(7, appOf("large", "small")...)
			m.repo.Commit("other/"+FakeFile, Says("changed on main"))
			m.send(202, 7, first)
			m.await(first.Head, "plan", "success: 2 stacks: 2 planned")
			Contains(t, m.comment(7), "| `app-1`, `app-2` | Planned. | 1 to update; **findings: 1** |", `+     input = "large"`,
				"the policy sizes warns", "may not operate: 1.")
			Lacks(t, "the comment", m.comment(7), "admins", "other", "merge or rebase")
			Equal(t, m.Cloud.Input("app-1", "thing.app"), "small")

			second := m.plan(7, appOf("large", `"x-{{.password}}"`)...)
			Contains(t, m.comment(7), second.Head[:10], "| `app-1` |", "| `app-2` |", "(sensitive)")
			Lacks(t, "the comment", m.comment(7), "canary-7b1e")
			m.api.Took()
			m.send(202, 7, first)
			m.send(202, 7, second)
			m.settle()
			Lacks(t, "what late events have set off", m.api.Took(), "POST", "PATCH", "PUT")
			Equal(t, len(m.Get("/orders?speculative=true").List("items")), "4")

			m.forge.Write(7, 2, m.comment(7))
			m.forge.Delete(m.forge.Comments(7)[0].ID)
			broken := m.push(7, "app/"+FakeFile, "variables: [")
			m.send(202, 7, broken)
			m.await(broken.Head, "plan", failed+": 2 stacks: 2 failed")
			Contains(t, m.forge.Comments(7)[0].Body, second.Head[:10])
			m.forge.Delete(m.forge.Comments(7)[0].ID)
			Contains(t, m.comment(7), "is broken")

			m.plan(7, appOf("small", "small")...)
			Contains(t, m.comment(7), "No stack is changed.")
			m.plan(7, appOf("large", "small")...)
			m.send(202, 7, m.merge(7, "--no-ff"))
			m.settle()
			Equal(t, m.request(7).Text("state")+" "+m.members(7, "updates"), "merged ")
			m.Hidden(forgetest.Token, "canary-7b1e-password")
		})
	}
}

func TestWhatIsNotPlanned(t *testing.T) {
	m := startTeam(t, forge.GitHub, "apply_on_merge: true")
	m.Refused(`{kind: Webhook, name: w, secret: s, run_as: dana, items: [net], plans: {forge: gitea, credential: none}}`, "plans.api_url", "plans.credential")
	m.Item("text")
	m.Refused(`{kind: Webhook, name: w, secret: s, run_as: dana, items: [text], plans: {forge: svn, api_url: "https://a:b@c", credential: forge}}`, "plans.forge", "plans.api_url", "in git")

	fork := m.push(1, netOf("large", "net-1")...)
	fork.IsOwn = false
	Contains(t, m.send(200, 1, m.set(1, fork)).Body, "fork")
	elsewhere := m.push(2, netOf("larger", "net-1")...)
	elsewhere.Branch = "release"
	Contains(t, m.send(200, 2, m.set(2, elsewhere)).Body, "follows the branch")
	Equal(t, m.api.Took()+m.Get("/pull-requests").Text("items"), "[]")
	// The forge has the last word, whatever an event says.
	fork.IsOwn = true
	m.send(202, 1, fork)
	m.settle()
	Equal(t, m.request(1).Text("status")+": "+m.api.Took(), "skipped: GET /repos/acme/infra/pulls/1")

	readme := m.plan(3, "README.md", "More")
	Equal(t, m.forge.Status(readme.Head, "cmpd/ci/plan"), "success: No stack is changed")
	Equal(t, len(m.forge.Comments(3)), "0")
	Equal(t, m.Get("/orders?speculative=true").Text("items"), "[]")

	m.Apply("{kind: CatalogItem, name: net, config_provider: infra, template: net, template_version: " + m.Stack("net").Text("template_version") + "}")
	m.push(4, netOf("large", "net-1")...)
	m.repo.Git("checkout", "change-4")
	m.repo.Git("rm", "-r", "app")
	m.plan(4, "README.md", "Without the app")
	Contains(t, m.comment(4), "| `net` | Skipped. Its item is pinned", "| `app-1` | Skipped. The request removes its template.")
	m.merge(4, "--no-ff")
	m.apply(4, "success: 2 stacks: 2 skipped")
	Equal(t, len(m.Get("/orders").List("items")), "2")
}

func TestANewerPushOrTheEndOfARequestCancelsItsPlans(t *testing.T) {
	m := startTeam(t, forge.GitHub, "apply_on_merge: true")
	m.Restart("--workers", "0")
	statuses := func() string { return m.Get("/orders?speculative=true").Column("items", "status") }
	first := m.push(7, netOf("large", "net-1")...)
	m.send(202, 7, first)
	m.await(first.Head, "plan", "pending")
	second := m.push(7, netOf("larger", "net-1")...)
	m.send(202, 7, second)
	m.await(second.Head, "plan", "pending")
	Equal(t, statuses(), "queued cancelled")
	Equal(t, m.forge.Status(first.Head, "cmpd/ci/plan"), "error: The request has moved on")

	closed := second
	closed.State = forge.Closed
	m.send(202, 7, m.set(7, closed))
	m.await(second.Head, "plan", "error: 1 stack: cancelled")
	m.send(202, 7, m.set(7, second))
	m.await(second.Head, "plan", "pending")
	turned := second
	turned.Branch = "release"
	m.send(202, 7, m.set(7, turned))
	m.await(second.Head, "plan", "error")
	Contains(t, m.comment(7), "No item follows")
	m.send(202, 7, m.set(7, second))
	m.await(second.Head, "plan", "pending")

	// Its plan has not finished, so nobody has reviewed it.
	m.merge(7, "--ff-only")
	m.apply(7, "pending")
	Equal(t, statuses(), "cancelled cancelled cancelled cancelled")
	m.AddWorker()
	m.await(second.Head, "apply", "pending: 1 stack: awaiting approval")
	Contains(t, m.comment(7), "No plan of this stack was there to be reviewed")
	m.Decide(m.update(7, "net"), "approve", "succeeded")
	m.await(second.Head, "apply", "success: 1 stack: updated")
	Equal(t, m.Cloud.Input("net", "thing.net"), "larger")
}

func TestAnInterruptedPlanIsMadeOnceMore(t *testing.T) {
	m := startTeam(t, forge.GitHub, "")
	interrupt := func() {
		Eventually(t, "the plan runs", func() bool { return m.Cloud.Waiting(drivertest.Planning) == 1 })
		m.settle()
		m.Kill()
		Eventually(t, "its engine has stopped", func() bool { return m.Cloud.Waiting(drivertest.Planning) == 0 })
		m.Launch()
	}
	m.Cloud.Hold(drivertest.Planning)
	first := m.push(7, netOf("large", "net-1")...)
	m.send(202, 7, first)
	interrupt()
	interrupt()
	m.await(first.Head, "plan", "failure: 1 stack: failed")
	Contains(t, m.comment(7), "its worker died")

	second := m.push(7, netOf("larger", "net-1")...)
	m.send(202, 7, second)
	interrupt()
	m.Cloud.Release()
	m.await(second.Head, "plan", "success: 1 stack: planned")
	Equal(t, m.Get("/orders?speculative=true").Column("items", "status"), "succeeded interrupted interrupted interrupted")
}

func TestAForgeThatFailsIsTriedAgainAndGetsOneComment(t *testing.T) {
	m := startTeam(t, forge.GitHub, "")
	tryNow := func() {
		m.SQL(`UPDATE pull_requests SET due_at = now(), paused_until = 'epoch', claimed_until = 'epoch'`)
	}
	failsWith := func(part string) {
		Eventually(t, "the delivery fails with "+part, func() bool { return strings.Contains(m.request(7).Text("delivery_error"), part) })
	}
	// The first comment is written, and its reply is lost.
	m.api.Next("GET /repos/acme/infra/pulls", Answer(502, "<html>"))
	m.api.Next("POST /repos/acme/infra/issues", func(w http.ResponseWriter, r *http.Request) {
		m.forge.ServeHTTP(httptest.NewRecorder(), r)
		w.Header().Set("Retry-After", "3000")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	request := m.push(7, netOf("large", "net-1")...)
	m.send(202, 7, request)
	failsWith("429")
	Contains(t, m.AuditLines(), "fail webhook", "acme/infra#7: the forge answered 502")
	Contains(t, m.CLI("pull-request", "show", "7"), "acme/infra#7 (open): Grow", "Delivery error: the forge answered 429")
	Contains(t, m.CLI("get", "pull-requests", "--state", "open"), "acme/infra", "429")
	_, page := m.PageReader("otto", "operator")("/pull-requests/" + m.request(7).Text("id"))
	Contains(t, page, "The forge could not be asked or told", "answered 429", "Plan again", "Plans of "+request.Head[:10])
	Eventually(t, "the plan has ended", func() bool { return m.request(7).Text("summary") == "1 stack: planned" })
	m.api.Took()
	m.send(202, 7, request)
	m.settle()
	Equal(t, m.api.Took(), "")
	tryNow()
	m.await(request.Head, "plan", "success")
	Contains(t, m.comment(7), "Planned.")
	Equal(t, m.request(7).Text("delivery_error"), "")

	// A server dies once it has written the comment, and two others take over.
	written, never := make(chan struct{}), make(chan struct{})
	m.api.Next("POST /repos/acme/infra/issues", func(w http.ResponseWriter, r *http.Request) {
		m.forge.ServeHTTP(httptest.NewRecorder(), r)
		Held(written, never, nil)(w, r)
	})
	request = m.push(8, netOf("larger", "net-1")...)
	m.send(202, 8, request)
	<-written
	m.Kill()
	// An earlier call of its own, which had timed out, gets through too.
	m.forge.Write(8, forgetest.Bot, m.comment(8))
	tryNow()
	m.Launch()
	m.AddWorker()
	m.await(request.Head, "plan", "success")
	Contains(t, m.comment(8), "Planned.")
}

func TestARequestIsSeenWithItsStacksAndCanBeRefreshed(t *testing.T) {
	m := startTeam(t, forge.GitHub, "")
	m.push(7, netOf("large", "net-1")...)
	m.repo.Commit(netOf("small", "net-2")...)
	request := m.plan(7, appOf("large", "small")...)
	Contains(t, m.comment(7), "| `net` | Planned. The target branch has later changes", "| `app-1` | Planned. |")
	path, eve := "/pull-requests/"+m.request(7).Text("id"), m.User("eve", "requester", "web")
	eve.Expect(404, "GET "+path, nil)
	m.Expect(200, "PATCH /stacks/net", Object{"group": "web"})
	Equal(t, eve.Get(path).Column("plans", "stack"), "net")
	Equal(t, eve.Get("/pull-requests?stack=app-1").Text("items"), "[]")
	eve.Expect(403, "POST "+path+"/refresh", nil)
	_, page := m.PageReader("walt", "requester", "web")("/pull-requests?stack=net")
	Contains(t, page, "acme/infra#7", "2 stacks: 2 planned")

	m.forge.Delete(m.forge.Comments(7)[0].ID)
	m.Cloud.SetInput("app-1", "thing.disk", "by hand")
	Contains(t, m.CLI("pull-request", "refresh", "acme/infra#7"), "will be refreshed")
	m.settle()
	m.await(request.Head, "plan", "success")
	Contains(t, m.comment(7), "by hand")
	Contains(t, m.AuditLines(), "plan pull request", "refresh pull request")
	Contains(t, m.CLIFails("pull-request", "show", "8"), "there is no pull request")
	m.CLI("delete", "webhook", "ci")
	m.Expect(404, "GET "+path, nil)
}

func TestGiteasOwnHeadersAreEnough(t *testing.T) {
	m := startTeam(t, forge.GitHub, "")
	body, _, _ := m.forge.Event(m.repo.URL(), 7, m.push(7, "README.md", "More"))
	signed := func(secret string) string {
		return strings.TrimPrefix(HubSignature(secret, jsonval.Text(body)), "sha256=")
	}
	Equal(t, m.Hook("ci", body, "X-Gitea-Event", "pull_request", "X-Gitea-Signature", signed("wrong")).Status, "401")
	form := "payload=" + url.QueryEscape(jsonval.Text(body))
	Equal(t, m.Hook("ci", form, "X-Gitea-Event", "pull_request", "X-Gitea-Signature", signed(HookSecret)).Status, "202")
	m.await(m.requests[7].Head, "plan", "success")
}
