package rollouts_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const first = `variables: [{name: fails, type: bool, default: false}, {name: old, default: x}, {name: zone, default: a}]
---
resources: [{name: x, input: one}]`

const second = `variables: [{name: fails, type: bool, default: false}, {name: zone}]
---
resources: [{name: x, input: two{{if .fails}}, fails: as it was told{{end}}}]`

// startFleet gives a server with a stack of each name, which is labelled by its first letter, and has a newer version.
func startFleet(t *testing.T, names ...string) *Server {
	t.Helper()
	s, dir := Start(t), FakeTemplate(t, first)
	s.Publish("app", dir)
	for _, name := range names {
		parameters := Object{"zone": "a", "fails": strings.HasSuffix(name, "fails")}
		if strings.HasSuffix(name, "bare") {
			parameters = Object{}
		} else if strings.HasSuffix(name, "old") {
			parameters["old"] = "y"
		}
		s.Await(s.Expect(202, "POST /orders", Object{"item": "app", "stack": name, "parameters": parameters, "labels": Object{"env": name[:1]}}).Value, "succeeded")
	}
	Rewrite(t, dir, FakeFile, second)
	s.Publish("app", dir)
	return s
}

func has(t *testing.T, rollout Value, want string) {
	t.Helper()
	got := rollout.Text("status")
	for _, wave := range rollout.List("waves") {
		got += " | " + wave.Text("status") + ":"
		for _, member := range wave.List("stacks") {
			got += " " + member.Text("stack") + "=" + member.Text("status")
		}
	}
	if got != want {
		t.Fatalf("got %s\nwant %s\nin %s", got, want, rollout)
	}
}

func TestWavesGoInTurnAndWaitForTheirGoAhead(t *testing.T) {
	s := startFleet(t, "p1", "d1", "d2", "d3", "x1")
	before := s.Stack("p1").Text("template_version")
	request := Object{"item": "app", "parallel": 2, "waves": []Object{{"labels": Object{"env": "d"}}, {"labels": Object{"env": "p"}, "approve": true}}}
	s.Cloud.Hold("thing.x")
	id := s.Expect(202, "POST /rollouts", request).Text("id")
	Eventually(t, "two run", func() bool { return s.Cloud.Waiting("thing.x") == 2 })
	has(t, s.Get("/rollouts/"+id), "running | running: d1=running d2=running d3=pending | pending: p1=pending")
	s.Expect(409, "POST /rollouts", request, id)
	s.CLI("rollout", "pause", "app")
	s.Cloud.Release()
	Eventually(t, "they have ended", func() bool { return s.Get("/rollouts/"+id).Text("moved") == "2" })
	has(t, s.Get("/rollouts/"+id), "paused | paused: d1=succeeded d2=succeeded d3=pending | pending: p1=pending")
	s.Restart()
	s.Another()
	_, said, code := s.Run("", "rollout", "resume", id)
	Equal(t, code, "2")
	Contains(t, said, "wave 2 waits for a go-ahead")
	s.User("eve", "requester").Expect(404, "POST /rollouts/"+id+"/resume", nil)
	s.User("al", "auditor").Expect(403, "POST /rollouts/"+id+"/resume", nil)
	_, page := s.PageReader("op", "operator")("/rollouts/" + id)
	Contains(t, page, "Go ahead with wave 2", "3 of 4 stacks have succeeded")
	has(t, s.Expect(200, "POST /rollouts/"+id+"/resume?wait=60s", nil).Value, "succeeded | succeeded: d1=succeeded d2=succeeded d3=succeeded | succeeded: p1=succeeded")
	Equal(t, []any{len(s.Get("/orders?operation=UpdateStack").List("items")), s.Cloud.Input("x1", "thing.x")}, `[4,"one"]`)
	Contains(t, s.AuditLines(), "start rollout", "pause rollout", "resume rollout")

	Contains(t, s.CLI("rollout", "start", "app", "--template-version", before), "4 of 4 stacks have succeeded")
	Equal(t, s.Cloud.Input("p1", "thing.x"), "one")
}

func TestTooManyFailuresEndARollout(t *testing.T) {
	s := startFleet(t, "a-fails", "b-bare", "c", "d")
	start := func(failures int) Value {
		return s.Expect(202, "POST /rollouts?wait=60s", Object{"item": "app", "parallel": 1, "max_failures": failures}).Value
	}
	before := s.Stack("c").Text("template_version")
	has(t, start(1), "failed | failed: a-fails=failed b-bare=failed c=pending d=pending")
	has(t, start(2), "succeeded | failed: a-fails=failed b-bare=failed c=succeeded d=succeeded")

	// Going back takes the stack that the new version has broken too, and an empty wave keeps its pause.
	back := s.Expect(202, "POST /rollouts?wait=60s", Object{"item": "app", "template_version": before,
		"waves": []Object{{"labels": Object{"env": "c"}}, {"labels": Object{"env": "none"}, "approve": true}, {}}}).Value
	has(t, back, "paused | succeeded: c=succeeded | succeeded: | paused: a-fails=pending d=pending")
	s.CLI("rollout", "resume", "app")
	Equal(t, []any{s.Stack("a-fails").Text("status"), s.Cloud.Input("a-fails", "thing.x")}, `["active","one"]`)
	s.Expect(422, "POST /rollouts", Object{"item": "app", "template_version": "v9"}, "template_version")
	s.Expect(422, "POST /rollouts", Object{"item": "app", "parallel": -1, "waves": []Object{{"labels": Object{"no key": ""}}}}, "parallel", "waves[0].labels")
}

func TestAPreviewGroupsEqualPlans(t *testing.T) {
	s := startFleet(t, "a", "b", "c", "d-bare", "e-old")
	said, _, code := s.Run("", "rollout", "start", "app", "--preview", "--pause-before", "1")
	Equal(t, code, "1")
	Contains(t, said, "3 stacks: update thing.x", "a, b, c", "1 stack can't: needs zone", "drops the value of old")
	Equal(t, s.Cloud.Input("a", "thing.x"), "one")
}

func TestUpdateAllJoinsTheRolloutUnderWayAndLeavesPullRequestsAlone(t *testing.T) {
	s := startFleet(t, "a", "b", "pr-7")
	s.SQL(`INSERT INTO hook_tasks (hook, subject, pull_request) VALUES ('h', 'repo#7', '{"stack": "pr-7", "open": true, "open_at": "2020-01-01T00:00:00Z"}')`)
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	Contains(t, s.CLI("update", "--item", "app", "--all", "--dry-run"), "a: the order is valid", "b: the order is valid")
	for range 2 {
		_, said, code := s.Run("", "update", "--item", "app", "--all", "--parallel", "1")
		Equal(t, code, "2")
		Contains(t, said, "awaits approval")
	}
	waiting := s.Get("/orders?operation=UpdateStack")
	Equal(t, waiting.Column("items", "stack"), "b a")
	s.User("ann", "approver").CLI("approve", waiting.Text("items.1.id"))
	s.Await(waiting.List("items")[1], "succeeded")
	s.CLI("rollout", "cancel", "app")
	has(t, s.Get("/rollouts/"+s.Get("/rollouts").Text("items.0.id")), "cancelled | cancelled: a=succeeded b=cancelled")
	Equal(t, s.User("dana", "requester").Expect(202, "POST /rollouts", Object{"item": "app"}).Text("stacks"), "0")
}

func TestARestoredServerNeitherRollsOnNorEndsAnEnvironmentUnannounced(t *testing.T) {
	s := startFleet(t, "a")
	s.Apply("{kind: Blueprint, name: one, parts: [{name: app, item: app, parameters: {zone: a}}]}")
	s.CLI("order", "one", "--environment", "kept", "--lease", "1h")
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	id := s.Expect(202, "POST /rollouts", Object{"item": "app"}).Text("id")
	s.Stop()
	s.SQL(`UPDATE environments SET lease_expires_at = now()`)
	s.CLI(s.OnMachine("hold")...)
	s.Launch()
	Contains(t, s.CLI("resume", "--dry-run"), "whose lease has ended: 1")
	s.CLI("extend", "--environment", "kept", "--by", "1h")
	s.CLI("resume")
	Equal(t, []string{s.Get("/rollouts/" + id).Text("status"), s.Get("/environments/kept").Text("status")}, `["paused","active"]`)
}

func TestAStackThatHasMovedToAnotherItemIsSkipped(t *testing.T) {
	s := startFleet(t, "p1")
	id := s.Expect(202, "POST /rollouts", Object{"item": "app", "waves": []Object{{"approve": true}}}).Text("id")
	s.Publish("other", FakeTemplate(t, first))
	preview := s.Operate("p1", Object{"operation": "UpdateStack", "item": "other", "preview": true}, "succeeded")
	s.Operate("p1", Object{"from_preview": preview.Text("id")}, "succeeded")
	s.CLI("rollout", "resume", id)
	Contains(t, s.Get("/rollouts/"+id).String(), "skipped", "it has moved to the item other")
}
