package retention_test

import (
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// removedOf says what retention has taken of an order.
func removedOf(s *Server, order Value) string {
	order = s.Get("/orders/" + order.Text("id"))
	return strings.TrimSpace(map[bool]string{true: "log"}[order.Text("log_removed_at") != ""] +
		map[bool]string{true: " plan"}[order.Text("plan_removed_at") != ""])
}

func TestRetentionTakesOldLogsAndPlansButNoneThatIsNeeded(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: Policy, name: p, stage: order, action: warn}")
	preview := func(text string) Value {
		return s.Operate("a", Object{"operation": "UpdateStack", "parameters": Object{"text": text}, "preview": true},
			"succeeded")
	}
	first := s.Order("text", "a", Object{"text": "one"}, "succeeded")
	last := s.Update("a", Object{"text": "two"}, "succeeded")
	check := s.Operate("a", Object{"operation": "CheckDrift"}, "succeeded")
	idle, taken := preview("three"), preview("four")
	state, size := s.Get("/orders/"+first.Text("id")+"/state").String(), len(s.OrderLog(first))

	s.Restart("--workers", "0")
	fromPreview := func(order Value) Object {
		return Object{"operation": "UpdateStack",
			"from_preview": order.Text("id")}
	}
	cancelled := s.Expect(202, "POST /stacks/a/orders", fromPreview(taken)).Value
	s.CLI("cancel", cancelled.Text("id"))
	waiting := s.Place("text", "b", Object{"text": "b"})
	s.SQL(`UPDATE orders SET created_at = created_at - interval '1 year', finished_at = finished_at - interval '1 year'`)
	s.SQL(`UPDATE plans SET made_at = made_at - interval '1 year'`)

	s.Restart("--keep-logs", "1s", "--keep-plans", "forever")
	Eventually(t, "logs are removed", func() bool { return removedOf(s, idle) != "" })
	Equal(t, removedOf(s, idle), "log")
	s.Restart("--keep-plans", "1s")
	Eventually(t, "plans are removed", func() bool { return removedOf(s, idle) == "log plan" })
	Equal(t, []string{removedOf(s, first), removedOf(s, last), removedOf(s, check), removedOf(s, taken),
		removedOf(s, cancelled), removedOf(s, waiting)}, `["log","","","log","",""]`)
	Equal(t, s.Get("/orders/"+first.Text("id")+"/state").String(), state)
	findings := func(order Value) int { return len(s.Get("/orders/" + order.Text("id")).List("findings")) }
	Eventually(t, "findings are removed", func() bool { return findings(first)+findings(idle) == 0 })
	Equal(t, []int{findings(last), findings(taken)}, "[1,1]")
	Contains(t, s.OrderLog(last), "1 changed")

	note := s.CLI("logs", first.Text("number"))
	if !strings.HasPrefix(note, "This log was removed for its age on 2") || strings.Count(note, "\n") != 1 {
		t.Errorf("the removed log is %q", note)
	}
	Equal(t, s.Send(fmt.Sprintf("GET /orders/%s/log?offset=%d", first.Text("id"), size), nil).Body, note)
	followed := s.CLI("logs", idle.Text("number"), "--follow")
	Contains(t, followed, "The plan was removed for its age")
	Lacks(t, "a removed plan", followed, "--from-preview")
	_, page := s.PageReader("audrey", "auditor")("/orders/" + idle.Text("id"))
	Contains(t, page, "The plan was removed for its age")
	s.Expect(409, "POST /stacks/a/orders", fromPreview(idle), "removed for its age")

	s.Restart("--workers", "2")
	Contains(t, s.OrderLog(s.Retry(cancelled, "succeeded")), "Taking the saved plan")
	Equal(t, s.Stack("a").Text("outputs.text"), "four")
	s.Await(waiting, "succeeded")
	Eventually(t, "what was overtaken is removed",
		func() bool { return removedOf(s, taken) == "log plan" && removedOf(s, last) == "log" })
}
