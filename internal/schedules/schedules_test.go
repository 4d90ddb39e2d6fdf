package schedules_test

import (
	"fmt"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// startOffice gives a server whose schedule was due to Start 5 hours ago, and to Stop 3 hours ago.
func startOffice(t *testing.T) (s, dana *Server) {
	t.Helper()
	s = Start(t)
	s.Item("text")
	s.User("ops", "operator")
	dana = s.User("dana", "requester")
	s.Apply(`{kind: ResourceBlock, name: Local Datacenter, interfaces: [{name: Power, operations: [
  {name: Stop, set: {text: stopped}, steps: [{name: apply, block: Local Datacenter, operation: CreateStack}]},
  {name: Start, set: {text: started}, steps: [{name: apply, block: Local Datacenter, operation: CreateStack}]}]}]}`)
	hour := func(ago time.Duration) int { return time.Now().UTC().Add(-ago * time.Hour).Hour() }
	s.Apply(fmt.Sprintf(`{kind: Schedule, name: office, run_as: ops, labels: {env: dev}, items: [text],
  actions: [{cron: "0 %d * * *", operation: Start}, {cron: "0 %d * * *", operation: Stop}]}`, hour(5), hour(3)))
	for name, label := range map[string]string{"dev": "env=dev", "named": "schedule=office", "prod": "env=prod"} {
		dana.CLI("order", "text", "--stack", name, "--set", "text=new", "--label", label)
	}
	return s, dana
}

func TestAfterDowntimeOnlyTheLatestActionRunsAndOnlyOnce(t *testing.T) {
	s, _ := startOffice(t)
	s.Another()
	s.SQL(`UPDATE schedule_marks SET until = now() - interval '3 days'`)
	Eventually(t, "both are stopped", func() bool { return len(s.Get("/orders?operation=Stop&status=succeeded").List("items")) == 2 })
	s.Restart()
	Equal(t, []any{s.Stack("dev").Text("inputs.text"), s.Stack("named").Text("inputs.text"), s.Stack("prod").Text("inputs.text"), s.Get("/orders?requester=ops").Column("items", "operation")},
		`["stopped","stopped","new","Stop Stop"]`)
	Contains(t, s.CLI("get", "times", "dev"), "Stop", "ordered", "Start", "pending")
}

func TestAnOwnerSkipsTheNextStop(t *testing.T) {
	s, dana := startOffice(t)
	Contains(t, dana.CLI("skip", "dev"), "skipped", "by dana")
	dana.CLI("skip", "named")
	Lacks(t, "the times", dana.CLI("skip", "named", "--undo"), "skipped")
	Contains(t, dana.CLIFails("skip", "prod"), "no schedule orders Stop")
	_, page := s.PageReader("op", "operator")("/stacks/dev")
	Contains(t, page, "Next scheduled", "Skipped by dana", "Skip this Start")
	// A day goes by.
	s.SQL(`UPDATE schedule_runs SET due_at = due_at - interval '24 hours'`)
	s.SQL(`UPDATE schedule_marks SET until = now() - interval '1 day'`)
	Eventually(t, "the other is stopped", func() bool { return s.Stack("named").Text("inputs.text") == "stopped" })
	Equal(t, []string{s.Get("/orders?requester=ops").Column("items", "stack"), s.Get("/stacks/dev/schedule").Column("next", "status")}, `["named","pending pending"]`)
}

func TestAScheduleIsCheckedWhenItIsStored(t *testing.T) {
	s := Start(t)
	s.Refused(`{kind: Schedule, name: x, run_as: nobody, time_zone: Berlin, items: [none], actions: [
  {cron: "0 25 * * *", operation: Stopp}, {cron: "@every 1s", operation: CreateStack}, {cron: "0 0 30 2 *", operation: AbandonStack}]}`,
		"run_as", "time_zone", "items[0]", "actions[0].cron", `did you mean "Stop"`, "five fields", "actions[1].operation", "no such day", "actions[2].operation")
}
