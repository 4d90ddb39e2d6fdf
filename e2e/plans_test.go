package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/platform/fsutil"
	. "cmpd/internal/server/servertest"
)

// planBesideAnApply plans other code against a stack of the gated template while its apply waits at the gate.
func planBesideAnApply(t *testing.T, s *Server, stack string) {
	order, dir := atGate(s, "gated", stack)
	code := Write(t, "main.tf", "resource \"terraform_data\" \"new\" {\n  input = abspath(path.root)\n}")
	plan := s.Await(s.Speculate(stack, code), "succeeded")
	Contains(t, plan.Text("changes"), "/work/"+plan.Text("id")+"/source")
	Contains(t, s.Get("/orders/"+plan.Text("id")+"/plan").Text("resource_changes"), "terraform_data.new")
	Rewrite(t, dir, "go", "", "end", "")
	s.Await(order, "succeeded")
	Equal(t, s.CIs("stack="+stack, "address"), gatedInFull)
}

func TestASpeculativePlanHasItsOwnFolderOnAWorkerAHostAndAnAgent(t *testing.T) {
	s := StartProcess(t, "--workers", "1")
	publishGated(s, "gated")
	planBesideAnApply(t, s, "on-worker")

	host := startHost(t)
	runOnHost(s, "gated", host)
	planBesideAnApply(t, s, "on-host")
	Equal(t, fsutil.Glob(host.DataDir(), "[rw]*/*"), "null")

	s.Apply("{kind: ConfigProvider, name: gated}")
	agent := s.AgentProcess(s.URL, s.UsePool("dc"), "--workers", "1")
	agent.Launch()
	planBesideAnApply(t, s, "on-agent")
	Eventually(t, "no work folder is left", func() bool {
		return len(fsutil.Glob(s.DataDir(), "work/*"))+len(fsutil.Glob(agent.DataDir(), "work/*")) == 0
	})
}

func TestASpeculativePlanLeavesNothingInTheCachesOfVersions(t *testing.T) {
	mirror := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0"} {
		Rewrite(t, mirror, fmt.Sprintf("%s/terraform-provider-shelf_%s_%s.zip", shelfAddress, version, platform),
			string(zipped("terraform-provider-shelf_v"+version, shelfProgram(t))))
	}
	s := StartProcess(t, "--provider-dir", mirror)
	s.Publish("app", usesShelf(t, shelfAddress, "1.0.0", foreignHash))
	s.Said("app", "app")
	prepared := fsutil.Glob(s.DataDir(), "prepared/*")
	kept := func() string {
		all := fsutil.Glob(s.DataDir(), "providers/*/*/*/*")
		for _, dir := range prepared {
			all = append(all, string(Must(os.ReadFile(filepath.Join(dir, ".terraform.lock.hcl")))))
		}
		return strings.Join(all, "\n") + s.Column(`SELECT lock_file FROM revisions`) +
			s.Column(`SELECT version FROM template_modules`)
	}
	before := kept()

	module := NewRepo(t, t.TempDir(), "module", "main.tf", `resource "terraform_data" "from_git" {}`)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		code := usesShelf(t, shelfAddress, version, foreignHash)
		Rewrite(t, code, "module.tf", fmt.Sprintf(`module "m" { source = "git::%s" }`, module.URL()))
		Contains(t, s.CLI("plan", "app", "--dir", code), "+ module.m.terraform_data.from_git")
	}
	Equal(t, kept(), before)
	Lacks(t, "an update's log", s.OrderLog(s.Update("app", nil, "succeeded")), "Preparing")
	Equal(t, shelfVersion(s, "app"), "1.0.0")
}

func TestBrowserPlansABranchFromAStacksPage(t *testing.T) {
	s := Start(t)
	repo := NewRepo(t, t.TempDir(), "infra", FakeFile, Says("old"))
	s.Publish("app", repo.URL())
	s.Said("app", "app")
	repo.Git("checkout", "-b", "change")
	repo.Commit(FakeFile, Says("new"))
	b := newTab(s)
	b.signIn("kim", "operator, designer")
	b.open("/stacks/app")
	b.click("Plan a branch")
	b.fill("Branch, tag or commit", "chnage")
	b.click("Plan it")
	b.see("chnage")
	b.inspect("plan-a-branch")
	b.fill("Branch, tag or commit", "change")
	b.click("Plan it")
	b.awaitStatus("Speculative plan of app", "Succeeded")
	b.see("can't be applied")
	b.inspect("speculative-plan")
}
