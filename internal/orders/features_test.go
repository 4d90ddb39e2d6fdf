package orders_test

import (
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/driver/drivertest"
	. "cmpd/internal/server/servertest"
)

func TestWhatADriverCannotDoIsRefusedWhenTheOrderIsPlaced(t *testing.T) {
	const engine = drivertest.FakeServiceEngine
	s := Start(t)
	s.Publish("plain", Write(t, engine+".yaml", "---\nresources: [{name: a}]"))
	s.Order("plain", "s", nil, "succeeded")
	s.Cloud.TakeCalls()
	for feature, request := range map[driver.Feature]Object{
		driver.Target:         {"operation": "UpdateStack", "target": []string{"thing.a"}},
		driver.ForceReplace:   {"operation": "UpdateStack", "replace": []string{"thing.a"}},
		driver.MoveResource:   {"operation": "MoveResource", "address": "thing.a", "to": "thing.b"},
		driver.ForgetResource: {"operation": "ForgetResource", "address": "thing.a"},
		driver.SkipRefresh:    {"operation": "DeleteStack", "refresh": false},
		driver.CheckDrift:     {"operation": "CheckDrift"},
	} {
		s.Expect(422, "POST /stacks/s/orders", request, feature.Refusal(engine))
	}
	state := s.Get("/stacks/s/state").Any
	s.Expect(422, "POST /imports", Object{"item": "plain", "stack": "i", "state": state},
		driver.ImportState.Refusal(engine))
	s.Expect(422, "GET /stacks/s/export", nil, driver.Export.Refusal(engine))
	Equal(t, len(s.Get("/orders").List("items")), "1")
	Equal(t, s.Cloud.TakeCalls(), "[]")
}

func TestWhatADriverCanDoReachesIt(t *testing.T) {
	s := Start(t)
	s.Item("slow")
	s.Order("slow", "s", nil, "succeeded")
	s.Cloud.Delete("s", "thing.quick[0]")
	s.Cloud.Delete("s", "thing.slow")
	order := s.Operate("s", Object{"operation": "UpdateStack", "target": []string{"thing.slow"}}, "succeeded")
	Equal(t, ChangesOf(order, "changes"), `["create thing.slow"]`)

	s.CLI("abandon", "s")
	s.CLI("import", "slow", "--stack", "again", "--state", Write(t, "f", s.CLI("get", "state", "s"))+"/f",
		"--allow-changes")
	Equal(t, s.CIs("stack=again", "address"), `["thing.quick[1]","thing.quick[2]","thing.slow"]`)
}
