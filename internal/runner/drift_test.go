package runner_test

import (
	"testing"

	"cmpd/internal/driver/drivertest"
	. "cmpd/internal/server/servertest"
)

func TestDriftIsCheckedOnScheduleAndGivesWay(t *testing.T) {
	s := Start(t, "--workers", "1")
	dir := FakeTemplate(t, Says("ok"))
	s.Item("shapes")
	s.Publish("app", dir)
	s.Order("app", "a", nil, "succeeded")
	s.Refused("{kind: CatalogItem, name: app, config_provider: app, template: ., drift_interval: often}",
		"drift_interval", "such as 30m")
	s.Publish("app", dir, "drift_interval: 1s")
	Eventually(t, "a check has run", func() bool { return s.Stack("a").Text("drift_checked_at") != "" })

	s.Cloud.Hold(drivertest.Planning)
	Eventually(t, "a check holds the only worker", func() bool { return s.Cloud.Waiting(drivertest.Planning) == 1 })
	check := s.Get("/orders?operation=CheckDrift").At("items.0")
	Equal(t, []string{check.Text("requester"), s.Stack("a").Text("status")}, `["cmpd","active"]`)
	s.Order("shapes", "s", nil, "succeeded")
	Contains(t, s.Await(check, "cancelled").Text("error"), "gave way")
	s.Operate("a", Object{"operation": "AbandonStack"}, "succeeded")
}

func TestDriftIsFoundWithNoChangeAndAnUpdatePutsItRight(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "s", Object{"text": "ours"}, "succeeded")
	state := s.Get("/stacks/s/state").String()
	s.Cloud.SetInput("s", "thing.note", "theirs")
	check := s.Operate("s", Object{"operation": "CheckDrift"}, "succeeded")
	Equal(t, Attribute(check.List("drift"), "thing.note", "input"), "ours -> theirs")
	Equal(t, []any{s.Stack("s").Text("drifted"), s.CIs("stack=s", "drifted")}, `["true",["true"]]`)
	Equal(t, s.Get("/stacks/s/state").String(), state)
	Equal(t, s.Cloud.Input("s", "thing.note"), "theirs")

	s.Update("s", nil, "succeeded")
	Equal(t, []any{s.Stack("s").Text("drifted"), s.CIs("stack=s", "drifted")}, `["false",["false"]]`)
	Equal(t, s.Cloud.Input("s", "thing.note"), "ours")
}
