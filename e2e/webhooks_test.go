package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"go.yaml.in/yaml/v3"

	. "cmpd/internal/server/servertest"
)

func TestTheDocumentedJobsRun(t *testing.T) {
	s, r := Start(t), NewRepo(t, t.TempDir(), "app", FakeFile, Says("main"))
	s.Publish("app", r.URL())
	s.User("dana", "requester")
	s.Webhook("ci", "items: [app]")
	page := string(Must(os.ReadFile("../docs/webhooks.md")))
	block := func(name string) string {
		return regexp.MustCompile("(?s)```[^\n]+\n((?:#!.{1,20}\n)?# " + regexp.QuoteMeta(name) +
			".*?)```").FindStringSubmatch(page)[1]
	}
	checkout := Write(t, "cmpd-hook.sh", block("cmpd-hook.sh"))
	run := func(file, path string) (string, error) {
		var document any
		if err := yaml.Unmarshal([]byte(block(file)), &document); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-ec", ValueOf(document).Text(path))
		cmd.Dir, cmd.Env = checkout, []string{
			"PATH=" + os.Getenv("PATH"), "CMPD_HOOK_URL=" + s.URL + "/api/v1/hooks/ci", "CMPD_HOOK_SECRET=" +
				HookSecret, "CMPD_HOOK_WAIT=1ms",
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
	r.Commit(FakeFile, "variables: [{name: release}]\n---\noutputs: {release: {{json .release}}}")
	succeeds(workflow, deploy)
	Equal(t, s.Stack("app-staging").Text("outputs.release"), "abc")
	succeeds(pipeline, "review.script.0")
	Equal(t, s.Stack("app-review-4").Text("outputs.release"), "def")
	succeeds(pipeline, "stop_review.script.0")
	succeeds(pipeline, "stop_review.script.0")
	Equal(t, s.Stack("app-review-4").Text("status"), "terminated")

	r.Commit(FakeFile, "variables: [{name: release}]\n---\nresources: [{name: broken, fails: a file is absent}]")
	out, err := run(workflow, deploy)
	Contains(t, fmt.Sprint(out, err), "failed", "absent", "exit status 1")
}
