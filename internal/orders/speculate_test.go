package orders_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const (
	password = "the-stacks-own-password"
	deployed = `
variables:
  - {name: text, type: string}
  - {name: old, type: string, default: x}
  - {name: password, type: string, sensitive: true}
---
resources: [{name: note, input: {{json .text}}, secret: {{json .password}}}]
outputs: {text: {{json .text}}}`
	// proposed drops a variable, adds one and a resource, and no longer marks the password.
	proposed = `
variables:
  - {name: text, type: string}
  - {name: size, type: number, default: 1}
  - {name: password, type: string}
---
resources:
  - {name: note, input: {{json .text}}, secret: {{json .password}}}
  - {name: disk, input: [{{json .size}}, {{json .text}}, {{json .password}}]}
outputs: {text: {{json .text}}}`
)

// startWithApp gives a server with the stack app, whose item has these further lines.
func startWithApp(t *testing.T, item []string, args ...string) *Server {
	s := Start(t, args...)
	s.Apply("{kind: Group, name: devs}")
	s.Publish("app", FakeTemplate(t, deployed), item...)
	s.Order("app", "app", Object{"text": "its own", "old": "y", "password": password}, "succeeded")
	return s
}

func TestASpeculativePlanTakesTheStacksValuesAndMeetsItsPolicies(t *testing.T) {
	s := startWithApp(t, []string{"expose: [text, old, password]"})
	dir := FakeTemplate(t, proposed)
	s.Apply("{kind: Policy, name: ask, stage: plan, action: require_approval}\n---\n" +
		`{kind: Policy, name: tell, stage: plan, action: warn, message: mind the disk}` + "\n---\n" +
		`{kind: Policy, name: big, stage: plan, action: deny, message: too big, when: order.parameters.size > 5}`)
	out := s.CLI("plan", "app", "--dir", dir, "--set", "size=3")
	Contains(t, out, "Order 2: speculative plan of app", "The fake engine plans.", "the value of old is dropped",
		"+ thing.disk", "input[0]: 3", `input[1]: "its own"`, "input[2]: (sensitive)",
		"To apply this:", "Plan: 1 to create.")
	Lacks(t, "the output", out, "--from-preview")
	Contains(t, s.Get("/orders/2").Text("findings"), "mind the disk")
	Contains(t, s.CLIFails("plan", "app", "--dir", dir, "--set", "size=9"), "rejected", "too big")
	Contains(t, s.CLIFails("plan", "app", "--dir", dir, "--set", "sise=9"), `unknown variable "sise"`)
	Contains(t, s.CLIFails("plan", "app", "--dir", FakeTemplate(t, "variables: [{name: must, type: string}]\n---\n")),
		"must: this is required")
	s.Apply(`{kind: Policy, name: echo, stage: order, action: deny, findings: '["it is " + order.parameters.password]'}`)
	Contains(t, s.CLIFails("plan", "app", "--dir", dir), "it is (sensitive)")
	s.Expect(204, "DELETE /policies/echo", nil)
	s.Hidden(password)

	exit := func(args ...string) int {
		_, _, code := s.Run("", append([]string{"plan", "app", "--detailed-exitcode"}, args...)...)
		return code
	}
	Equal(t, []int{
		exit("--dir", FakeTemplate(t, deployed)), exit("--dir", dir), exit("--dir", dir, "-o", "json"),
		exit("--dir", dir, "--set", "size=9"), exit(), exit("--ref", "main"), exit("--dir", dir+"/none"),
	}, "[0,2,2,1,1,1,1]")
}

func TestUnpublishedCodeIsNoVersionAndCantBeApplied(t *testing.T) {
	s := startWithApp(t, nil)
	versions := func() string {
		return s.Get("/templates").String() + s.Get("/catalog-items/app/template-versions").String() +
			s.Column(`SELECT version FROM template_versions UNION SELECT digest FROM snapshots ORDER BY 1`)
	}
	before, dir := versions(), FakeTemplate(t, proposed)
	plan := s.Await(s.Speculate("app", dir), "succeeded")
	Equal(t, versions(), before)

	name, source := s.Column(`SELECT version FROM unpublished_templates`), s.Column(`SELECT digest FROM unpublished_sources`)
	for _, named := range []string{name, strings.TrimPrefix(name, "unpublished:"), source} {
		const none = "has no version"
		s.Expect(422, "POST /stacks/app/orders", Object{"operation": "UpdateStack", "template_version": named}, none)
		s.Expect(422, "POST /orders", Object{"item": "app", "stack": "b", "template_version": named}, none)
		s.Expect(422, "POST /rollouts", Object{"item": "app", "template_version": named}, none)
		s.Refused(fmt.Sprintf("{kind: CatalogItem, name: b, config_provider: app, template: ., template_version: %q}", named), none)
		s.Refused(fmt.Sprintf("{kind: Blueprint, name: b, parts: [{name: a, item: app, template_version: %q}]}", named),
			"template_version")
	}
	s.Refused(fmt.Sprintf("{kind: ConfigProvider, name: b, source: %q}", source), "was uploaded")
	s.Expect(422, "POST /stacks/app/orders", Object{"operation": "UpdateStack", "revision": 2})
	s.Order("app", "other", Object{"text": "t", "password": password}, "succeeded")
	s.Operate("other", Object{"operation": "UpdateStack", "promote_from": "app"}, "succeeded")
	Equal(t, s.Cloud.Things("other"), `["thing.note"]`)

	failed := s.Await(s.Speculate("app", FakeTemplate(t, "\n---\n{{outside \"unset\"}}")), "failed")
	for _, order := range []Value{plan, failed} {
		s.Expect(409, "POST /stacks/app/orders", Object{"from_preview": order.Text("id")}, "can't be applied")
		s.Expect(409, "POST /orders", Object{"from_preview": order.Text("id")}, "can't be applied")
		s.Expect(409, "POST /orders/"+order.Text("id")+"/retry", nil, "can't be retried")
		s.Expect(409, "POST /orders/"+order.Text("id")+"/approve", nil)
	}
	Equal(t, s.Column(`SELECT step FROM plans WHERE sealed_archive IS NOT NULL`), "")

	s.User("dana", "designer, operator")
	s.Webhook("ci", "items: [app]")
	ensure := func(field, value string) Object { return Object{"action": "ensure", "stack": "app", field: value} }
	Contains(t, s.Signed(422, "ci", ensure("from_preview", plan.Text("id"))).Body, "from_preview")
	Contains(t, s.Signed(422, "ci", ensure("template_version", name)).Body, "has no version")

	// Nor does a block get it to run.
	s.Operation("UpdateStack", Step("sneak",
		Object{"ConfigurationParameters": Object{"template_version": name, "engine": "fake"}}, nil))
	Contains(t, s.Update("app", nil, "failed").Text("error"), "is not published")
	Equal(t, s.Cloud.Things("app"), `["thing.note"]`)
}

func TestASpeculativePlanChangesNothingThatIsStoredOfItsStack(t *testing.T) {
	s := startWithApp(t, []string{"lease: 1d"})
	s.Item("text")
	s.Order("text", "source", nil, "succeeded")
	s.Apply(`{kind: Quota, name: q, user: admin, limits: [{class: cmp_resource, max: 9}]}` + "\n---\n" +
		fmt.Sprintf(`{kind: Notifier, name: n, type: slack, url: %q}`, s.URL+"/healthz"))
	s.Cloud.SetInput("app", "thing.note", "drifted")
	preview := s.Preview("app", Object{"text": "new"})
	stored := func() (all string) {
		for _, table := range strings.Fields(`stacks states revisions dependencies reservations cis ci_history
			deliveries journal runs stack_files unsettled turns approvals definition_uses`) {
			all += s.Column(`SELECT t::text FROM `+table+` t ORDER BY 1`) + "\n"
		}
		return all + s.Get("/orders?unresolved=true").String() + s.Get("/orders?attention=failed").String() +
			s.Get("/orders?attention=drift_check").String()
	}
	before := stored()
	s.CLI("plan", "app", "--dir", FakeTemplate(t, proposed), "--set-output", "text=source.text",
		"--set", "password=a-password-to-forget")
	s.Await(s.Speculate("app", FakeTemplate(t, "\n---\n{{outside \"unset\"}}")), "failed")
	many := "\n---\nresources: [{name: a, key: 0}" + strings.Repeat(", {name: a, key: 1}", 12) + "]"
	Contains(t, s.Await(s.Speculate("app", FakeTemplate(t, many)), "rejected").Text("error"), "quota")
	Equal(t, stored(), before)
	Contains(t, s.CLI("update", "app", "--from-preview", preview.Text("id")), "Taking the saved plan")
}

func TestWhoMayPlanAndWhatAContributorSees(t *testing.T) {
	s := startWithApp(t, []string{"contributors: [devs]"})
	s.Refused("{kind: CatalogItem, name: b, config_provider: app, template: ., contributors: [nobody]}", "contributors")
	dir := FakeTemplate(t, proposed)
	request := Object{"archive": Packed(dir)}
	dana, mate, kim := s.User("dana", "requester", "devs"), s.User("mate", "requester", "devs"), s.User("kim", "operator")
	s.User("eve", "requester").Expect(404, "POST /stacks/app/plans", request)
	s.User("ada", "auditor", "devs").Expect(403, "POST /stacks/app/plans", request, "contributors of the item app")
	kim.Expect(403, "POST /stacks/app/plans", request)
	Contains(t, s.User("dee", "designer").CLI("plan", "app", "--dir", dir), "+ thing.disk")
	Contains(t, dana.CLI("plan", "app", "--dir", dir), "Order 3", "+ thing.disk")

	Equal(t, dana.Get("/orders").Column("items", "number"), "3")
	Equal(t, []any{len(dana.Get("/orders/3").List("steps")), len(kim.Get("/orders/3").List("steps"))}, "[0,1]")
	Equal(t, []any{len(dana.Get("/stacks").List("items")), len(dana.Get("/cis?class=cmp_resource").List("items"))}, "[0,0]")
	for _, path := range []string{"/stacks/app", "/stacks/app/state", "/orders/1", "/orders/2/log"} {
		dana.Expect(404, "GET "+path, nil)
	}
	dana.Expect(403, "GET /orders/3/state", nil)
	dana.Expect(403, "GET /orders/3/plan", nil)
	mate.Expect(404, "GET /orders/3", nil)
	Equal(t, kim.Get("/orders?speculative=false").Column("items", "number"), "1")
	Contains(t, s.AuditLines(), `"speculation"`)

	Contains(t, kim.CLI("get", "plan", "3"), "thing.disk", password)
	Equal(t, s.Audited("action=read"), "kim read plan")
	kim.Expect(404, "GET /orders/1/plan", nil, "has made no plan")
	kim.Expect(404, "GET /orders/3/plan?step=other", nil, "no plan of a step")

	// A new user of the same name is somebody else.
	s.Expect(204, "DELETE /users/dana", nil)
	s.User("dana", "requester").Expect(404, "GET /orders/3", nil)
	s.Destroy("app")
	mate.Expect(409, "POST /stacks/app/plans", request, "terminated")
}

func TestARefIsStoredOnceForManyStacksAndRemovedForItsAge(t *testing.T) {
	s := Start(t)
	repo := NewRepo(t, t.TempDir(), "infra", "app/"+FakeFile, Says("old"))
	s.Apply(fmt.Sprintf("{kind: ConfigProvider, name: infra, source: %q}\n---\n", repo.URL()) +
		"{kind: CatalogItem, name: app, config_provider: infra, template: app}")
	repo.Git("checkout", "-b", "change")
	commit := repo.Commit("app/"+FakeFile, Says("new"))
	var plan Value
	for _, stack := range []string{"a", "b"} {
		s.Order("app", stack, nil, "succeeded")
		plan = s.Await(s.Expect(202, "POST /stacks/"+stack+"/plans", Object{"ref": "change"}).Value, "succeeded")
		Equal(t, []string{plan.Text("ref"), plan.Text("commit"), plan.Text("output_changes.0.after")},
			fmt.Sprintf(`["change",%q,"new"]`, commit))
	}
	const count = `SELECT count(*)::text FROM unpublished_sources`
	Equal(t, s.Column(count), "1")
	s.Expect(422, "POST /stacks/a/orders", Object{"operation": "UpdateStack", "template_version": commit}, "no version")
	for ref, problem := range map[string]string{"gone": "gone", "--all": "not the name of a branch", "": "either"} {
		s.Expect(422, "POST /stacks/a/plans", Object{"ref": ref}, problem)
	}
	s.Expect(422, "POST /stacks/a/plans", Object{"archive": "no base64"})
	s.Expect(422, "POST /stacks/a/plans", Object{"ref": "change", "template": "ap"}, "no template at")
	repo.Commit("other", "")
	s.Expect(200, "POST /stacks/a/plans?dry_run=true", Object{"ref": "change"})
	Equal(t, s.Column(count), "1")
	for range 2 {
		Contains(t, s.CLI("plan", "a", "--ref", "change", "--idempotency-key", "k"), "Order 5:", "that of change")
		repo.Commit("other", "moved on"+repo.Git("rev-parse", "HEAD"))
	}

	// Once the code is published, the same changes have the same plan_id.
	repo.Git("checkout", "main")
	repo.Git("merge", "change")
	s.CLI("discover", "infra")
	preview := s.Operate("b", Object{"operation": "UpdateStack", "template_version": "latest", "preview": true}, "succeeded")
	Equal(t, preview.Text("plan_id"), plan.Text("plan_id"))

	s.Restart("--keep-plans", "1s")
	Eventually(t, "the code is removed", func() bool { return s.Column(count) == "0" })
	Equal(t, s.Get("/orders/"+plan.Text("id")).Text("commit"), commit)
}

func TestAFolderIsUploadedWithAllThatItReaches(t *testing.T) {
	s := Start(t)
	const main = `module "m" { source = "../../modules/m" }`
	top := Write(t, "stacks/app/main.tf", main, "modules/m/main.tf", "")
	s.CLI("publish", filepath.Join(top, "stacks/app"))
	// No Terraform runs here, so the stack is one whose first order waits.
	s.Expect(200, "PUT /config-providers/app", Object{"url": "elsewhere"})
	s.Place("app", "app", nil)

	Rewrite(t, top, ".terraformignore", "scratch.tf\n", "stacks/app/scratch.tf", "broken {")
	for _, dir := range []string{top, filepath.Join(top, "stacks/app")} {
		Contains(t, s.CLI("plan", "app", "--dir", dir, "--dry-run"), "Uploading "+top+"\n", "The order is valid")
	}
	Rewrite(t, top, "stacks/app/main.tf", main+"\n\nvariable {")
	Contains(t, s.CLIFails("plan", "app", "--dir", top), "is broken", "stacks/app/main.tf:3")
	Contains(t, s.CLIFails("plan", "app", "--dir", filepath.Join(top, "modules")), "no template at")
}
