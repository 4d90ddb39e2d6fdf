package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

// gitea is a real one, with the users acme, who owns the repository infra, bot and stranger.
type gitea struct {
	t      *testing.T
	url    string
	tokens map[string]string
}

const giteaSettings = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://127.0.0.1:%[1]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[picture]
DISABLE_GRAVATAR = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`

func startGitea(t *testing.T) gitea {
	dir, listener := t.TempDir(), Must(net.Listen("tcp", "127.0.0.1:0"))
	g := gitea{t: t, url: "http://" + listener.Addr().String(), tokens: map[string]string{}}
	Rewrite(t, dir, "app.ini", fmt.Sprintf(giteaSettings, listener.Addr().(*net.TCPAddr).Port))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(tool(t, "gitea/bin/gitea"), append([]string{"--work-path", dir, "--config", filepath.Join(dir, "app.ini")}, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=gitea"}
		return cmd
	}
	run := func(args ...string) string {
		out, err := command(args...).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %v: %v: %s", args, err, out)
		}
		return string(out)
	}
	run("migrate")
	// The bot has the scopes that the manual names, and no more.
	for user, scopes := range map[string]string{"acme": "all", "stranger": "all", "bot": "write:issue,write:repository"} {
		said := strings.Fields(run("admin", "user", "create", "--username", user, "--password", Password, "--email", user+"@example.com",
			"--must-change-password=false", "--access-token", "--access-token-scopes", scopes))
		g.tokens[user] = said[slices.IndexFunc(said, func(word string) bool { return len(word) == 40 })]
	}
	listener.Close()
	server, log := command("web"), Must(os.Create(filepath.Join(dir, "said")))
	server.Stdout, server.Stderr = log, log
	exited := Must(process.Start(server))
	t.Cleanup(func() {
		_ = server.Process.Kill()
		if <-exited; t.Failed() {
			t.Logf("Gitea's log:\n%.5000s", Must(os.ReadFile(log.Name())))
		}
	})
	Eventually(t, "Gitea answers", func() bool {
		reply, err := http.Get(g.url + "/api/v1/version")
		return err == nil && reply.Body.Close() == nil
	})
	return g
}

// try makes a call as a user. A path that starts with no slash is below the repository.
func (g gitea) try(user, spec string, body any) Response {
	method, path, _ := strings.Cut(spec, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/repos/acme/infra/" + path
	}
	request := Must(http.NewRequest(method, g.url+"/api/v1"+path, strings.NewReader(jsonval.Text(body))))
	request.Header = http.Header{"Authorization": {"token " + g.tokens[user]}, "Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(request)
	NoErrors(g.t, err)
	defer reply.Body.Close()
	text := Must(io.ReadAll(reply.Body))
	decoded, _ := jsonval.Decode(text)
	return Response{Value: ValueOf(Object{"it": decoded}), Status: reply.StatusCode, Body: string(text)}
}

// call is try for one that must succeed. The reply is at the path it.
func (g gitea) call(user, spec string, body any) Response {
	g.t.Helper()
	reply := g.try(user, spec, body)
	if reply.Status/100 != 2 {
		g.t.Fatalf("%s gave %d: %s", spec, reply.Status, reply.Body)
	}
	return reply
}

func (g gitea) remote(user, repository string) string {
	return strings.Replace(g.url, "//", "//"+user+":"+g.tokens[user]+"@", 1) + "/" + repository + ".git"
}

func (g gitea) awaitStatus(s *Server, commit, name, start string) {
	g.t.Helper()
	var last string
	Eventually(g.t, "the status is "+start, func() bool {
		for _, status := range g.call("acme", "GET commits/"+commit+"/status", nil).List("it.statuses") {
			if status.Text("context") == "cmpd/infra/"+name {
				last = status.Text("status") + ": " + status.Text("description")
			}
		}
		if !strings.HasPrefix(last, start) && last != "" && !strings.HasPrefix(last, "pending") {
			g.t.Fatalf("the status is %s, want %s: %s", last, start, s.CLI("get", "orders"))
		}
		return strings.HasPrefix(last, start)
	})
}

// comment gives a request's, which must be its only one.
func (g gitea) comment(number string) Value {
	g.t.Helper()
	comments := g.call("acme", "GET issues/"+number+"/comments", nil).List("it")
	if len(comments) != 1 {
		g.t.Fatalf("the request has the comments %v", comments)
	}
	return comments[0]
}

// merge gives the commit that main has afterwards.
func (g gitea) merge(number, how string) string {
	g.t.Helper()
	Eventually(g.t, "Gitea has merged", func() bool {
		// It answers 405 while it looks for conflicts.
		return g.try("acme", "POST pulls/"+number+"/merge", Object{"Do": how, "delete_branch_after_merge": true}).Status == 200
	})
	return g.call("acme", "GET branches/main", nil).Text("it.commit.id")
}

func TestPeerGiteaGetsPlansAndItsMergesAreApplied(t *testing.T) {
	s := StartProcess(t, "--public-url", "https://cmpd.example")
	g := startGitea(t)
	g.call("acme", "POST /user/repos", Object{"name": "infra", "default_branch": "main", "private": true})
	g.call("acme", "PUT collaborators/bot", Object{"permission": "write"})
	g.call("acme", "PUT collaborators/stranger", Object{"permission": "read"})
	const viaModules = `module "label" { source = "../modules/label" }` + "\n"
	prefix := func(text string) string { return fmt.Sprintf(`output "text" { value = %q }`, text) }
	repo := NewRepo(t, t.TempDir(), "infra",
		"modules/prefix/main.tf", prefix("old"),
		"modules/label/main.tf", `module "prefix" { source = "../prefix" }`+"\n"+`output "text" { value = module.prefix.text }`,
		"net/main.tf", viaModules+`resource "terraform_data" "net" { input = module.label.text }`+"\n"+`output "id" { value = module.label.text }`,
		"app/main.tf", viaModules+`variable "net" { default = "none" }
variable "password" {
  default   = ""
  sensitive = true
}
resource "terraform_data" "app" { input = [module.label.text, var.net] }
resource "terraform_data" "login" { input = "${module.label.text} ${nonsensitive(var.password)}" }`,
		"dns/main.tf", `resource "terraform_data" "zone" { input = file("${path.module}/../data/zone.txt") }`, "data/zone.txt", "one")
	repo.Git("push", g.remote("acme", "acme/infra"), "main")

	definitions := fmt.Sprintf(`{kind: Credential, name: forge-token, type: git, fields: {token: %q}}
---
{kind: ConfigProvider, name: infra, source: "%s/acme/infra.git", credential: forge-token}
---
{kind: User, name: ci, roles: [operator]}
---
{kind: Webhook, name: infra, secret: %s, run_as: ci, items: [net, app, dns],
  plans: {forge: gitea, api_url: %[2]q, credential: forge-token, apply_on_merge: true}}`, g.tokens["bot"], g.url, HookSecret)
	for _, item := range []string{"net", "app", "dns"} {
		definitions += fmt.Sprintf("\n---\n{kind: CatalogItem, name: %s, config_provider: infra, template: %[1]s}", item)
	}
	s.Apply(definitions)
	s.Order("net", "net", nil, "succeeded")
	s.Order("app", "app", Object{"net": Output("net.id"), "password": "canary-4f0a-password"}, "succeeded")
	s.Order("dns", "dns", nil, "succeeded")
	s.Apply(`kind: Policy
name: logins
stage: plan
rego: |
  package main
  warn contains {"msg": sprintf("it holds %s", [r.change.after.input]), "address": r.address} if {
    some r in input.resource_changes
    r.name == "login"
  }
---
{kind: Check, name: scan, items: [net], action: warn, command: [sh, -c, "echo it is open to @stranger; exit 1"]}`)
	g.call("acme", "POST hooks", Object{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request"},
		"config": Object{"url": s.URL + "/api/v1/hooks/infra", "content_type": "json", "secret": HookSecret},
	})
	push := func(branch string, files ...string) string {
		commit := repo.Commit(files...)
		repo.Git("push", g.remote("acme", "acme/infra"), "HEAD:refs/heads/"+branch)
		return commit
	}
	open := func(user, head string) string {
		return g.call(user, "POST pulls", Object{"title": "Change", "base": "main", "head": head}).Text("it.number")
	}
	fromMain := func() {
		repo.Git("fetch", g.remote("acme", "acme/infra"), "main")
		repo.Git("checkout", "--detach", "FETCH_HEAD")
	}

	// Neither a fork's request gets anything, nor one that a reader has pushed to refs/for/main.
	foreign := repo.Commit("data/zone.txt", "foreign")
	g.call("stranger", "POST forks", Object{})
	repo.Git("push", g.remote("stranger", "stranger/infra"), "HEAD:refs/heads/fork")
	open("stranger", "stranger:fork")
	repo.Git("push", g.remote("stranger", "acme/infra"), "HEAD:refs/for/main/topic")
	Equal(t, len(g.call("acme", "GET pulls", nil).List("it")), "2")

	// A module two levels down changes two stacks, and a file beside the template the third.
	fromMain()
	head := push("prefix", "modules/prefix/main.tf", prefix("draft"))
	first := open("acme", "prefix")
	g.awaitStatus(s, head, "plan", "success: 2 stacks: 2 planned")
	id := g.comment(first).Text("id")
	head = push("prefix", "modules/prefix/main.tf", prefix("new\n```\n</details> @stranger #1 <img src=x>"))
	g.awaitStatus(s, head, "plan", "success: 2 stacks: 2 planned")
	comment := g.comment(first)
	Equal(t, comment.Text("id")+" "+comment.Text("user.login"), id+" bot")
	Contains(t, comment.Text("body"), "`app`", "`net`", "! update terraform_data.net", "@stranger", "(sensitive)", "https://cmpd.example/orders/")
	Contains(t, comment.Text("body"), "terraform_data.login\n#   the policy logins warns: it holds new", "# the check scan warns")
	Lacks(t, "the comment", comment.Text("body"), "dns", "canary-4f0a")
	// This is the repository's route. The one at the top crashes Gitea 1.25 on a commit's hash.
	page := g.call("acme", "POST markdown", Object{"Text": comment.Text("body"), "Mode": "comment", "Context": "/acme/infra"}).Body
	Equal(t, []int{strings.Count(page, "<details"), strings.Count(page, "</details>"), strings.Count(page, "<table>")}, "[2,2,1]")
	Lacks(t, "Gitea's HTML", page, "<img", `/stranger"`, "issues/1")
	g.call("acme", "DELETE issues/comments/"+id, nil)

	fromMain()
	zone := push("zone", "data/zone.txt", "two")
	second := open("acme", "zone")
	g.awaitStatus(s, zone, "plan", "success: 1 stack: planned")
	Contains(t, g.comment(second).Text("body"), "`dns`", `+     input = "two"`)

	// The app was reviewed with the output that net had then.
	squashed, rebased := g.merge(first, "squash"), g.merge(second, "rebase")
	g.awaitStatus(s, rebased, "apply", "success: 1 stack: updated")
	g.awaitStatus(s, squashed, "apply", "pending: 2 stacks: 1 awaiting approval, 1 updated")
	Contains(t, g.comment(first).Text("body"), "Merged as "+squashed[:10], "The plan differs from the one that was reviewed.")
	s.Decide(s.Get("/orders?status=awaiting_approval&stack=app").At("items.0"), "approve", "succeeded")
	g.awaitStatus(s, squashed, "apply", "success: 2 stacks: 2 updated")
	Equal(t, s.Get("/stacks?behind=true").Text("items")+s.Get("/stacks?out_of_date=true").Text("items"), "[][]")

	fromMain()
	zone = push("again", "data/zone.txt", "three")
	third := open("acme", "again")
	g.awaitStatus(s, zone, "plan", "success: 1 stack: planned")
	g.awaitStatus(s, g.merge(third, "merge"), "apply", "success: 1 stack: updated")
	Contains(t, g.comment(third).Text("body"), "| [`dns`](https://cmpd.example/orders/", ") | Updated.")

	Equal(t, s.Get("/pull-requests").Column("items", "number"), third+" "+second+" "+first)
	Equal(t, len(g.call("acme", "GET commits/"+foreign+"/statuses", nil).List("it")), "0")
	Lacks(t, "the audit log", s.AuditLines(), "fail webhook")
	s.Hidden(g.tokens["bot"], "canary-4f0a-password")
}
