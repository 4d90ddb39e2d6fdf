package runs_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestASpeculativePlanShowsAsOneAndOffersNothingToApply(t *testing.T) {
	s := Start(t)
	repo := NewRepo(t, t.TempDir(), "infra", FakeFile, Says("old"))
	dana, kim := reader(t, s, "dana", "requester", "devs"), reader(t, s, "kim", "operator, designer")
	s.Publish("app", fmt.Sprintf("%q", repo.URL()), "contributors: [devs]")
	s.Order("app", "app", nil, "succeeded")
	Contains(t, kim("/stacks/app"), "Plan a branch", "/plans")
	Lacks(t, "an operator's page", reader(t, s, "olga", "operator")("/stacks/app"), "Plan a branch")

	repo.Git("checkout", "-b", "change")
	commit := repo.Commit(FakeFile, Says("new"))
	asDana := s.With(s.Expect(201, "POST /users/dana/tokens", nil).Text("token"))
	plan := s.Await(asDana.Expect(202, "POST /stacks/app/plans", Object{"ref": "change"}).Value, "succeeded")
	failed := s.Await(asDana.Speculate("app", FakeTemplate(t, "\n---\n{{outside \"unset\"}}")), "failed")
	for _, read := range []func(string) string{dana, kim} {
		Contains(t, read(pathOf(plan)), "Speculative plan of app", "not published", "<code>change</code>", commit[:8])
		Contains(t, read(pathOf(failed)), "dana has uploaded the code")
		Contains(t, read("/orders"), "Speculative plan")
		Contains(t, read("/search?q=app"), "Speculative plan")
		for _, path := range []string{pathOf(plan), pathOf(plan) + "/plan", pathOf(failed)} {
			Lacks(t, path, read(path), "Apply this plan", "/retry", "/edit")
		}
	}
	Contains(t, kim(pathOf(plan)), plan.Text("id")+"/plan")
	Lacks(t, "a contributor's page", dana(pathOf(plan)), plan.Text("id")+"/plan", "Open the stack", "TemplateParameters")
}
