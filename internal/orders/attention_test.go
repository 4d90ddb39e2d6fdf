package orders_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// troubled gives each order that needs attention, by its trouble and its number.
func troubled(s *Server) string {
	var all []string
	for _, trouble := range []string{"failed", "interrupted", "drift_check"} {
		for _, order := range s.Get("/orders?attention=" + trouble).List("items") {
			all = append(all, trouble+" "+order.Text("number"))
		}
	}
	return strings.Join(all, ", ")
}

// moody can't be planned while the cloud has no mood.
const moody = `
variables: [{name: breaks, type: bool, default: false}, {name: reads, type: string, default: mood}]
---
resources: [{name: app, input: "{{outside .reads}} {{.breaks}}"{{if .breaks}}, fails: it broke{{end}}}]`

func TestAttentionBlamesTheOrderThatLeftAStackInError(t *testing.T) {
	s := Start(t)
	kim := s.User("kim", "approver")
	s.Cloud.SetOutside("mood", "fine")
	s.Publish("app", FakeTemplate(t, moody))
	s.Order("app", "a", nil, "succeeded")
	s.Update("a", Object{"breaks": true}, "failed")
	Equal(t, troubled(s), "failed 2")

	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	waiting := s.Update("a", Object{"breaks": false}, "awaiting_approval")
	Equal(t, troubled(s), "")
	s.CLI("cancel", waiting.Text("id"))
	Equal(t, troubled(s), "failed 2")
	kim.Decide(s.Update("a", Object{"breaks": false}, "awaiting_approval"), "reject", "rejected")
	Equal(t, troubled(s), "failed 2")
	inThePlan := s.Update("a", Object{"reads": "nothing"}, "failed")
	Equal(t, []any{troubled(s), s.Stack("a").Text("status")}, `["failed 2","error"]`)

	// Once the cause is dismissed, the later failure is still news.
	s.CLI("dismiss", "2")
	Equal(t, troubled(s), "failed "+inThePlan.Text("number"))
	kim.Decide(s.Update("a", Object{"breaks": false}, "awaiting_approval"), "approve", "succeeded")
	Equal(t, troubled(s), "")
}

func TestAttentionHasAnOrderThatWasCancelledHalfWay(t *testing.T) {
	s := Start(t)
	order := s.Hanging("half")
	s.Expect(202, "POST /orders/1/cancel", nil)
	s.Cloud.Release("thing.slow")
	s.Await(order, "cancelled")
	Equal(t, []any{troubled(s), s.Stack("half").Text("status")}, `["failed 1","error"]`)
	s.Destroy("half")
	Equal(t, troubled(s), "")
}

func TestAFailedDriftCheckNeedsAttentionUntilOneWorks(t *testing.T) {
	s := Start(t)
	s.Cloud.SetOutside("mood", "fine")
	s.Publish("app", FakeTemplate(t, moody))
	s.Order("app", "a", nil, "succeeded")
	check := Object{"operation": "CheckDrift"}
	s.Cloud.SetOutside("mood", `"`) // which spoils the template
	s.Operate("a", check, "failed")
	s.Operate("a", check, "failed")
	s.Cloud.SetOutside("mood", "fine")
	s.Preview("a", nil)
	Equal(t, troubled(s), "drift_check 3")
	s.Operate("a", check, "succeeded")
	Equal(t, troubled(s), "")
}

func TestAFailedFirstOrderIsDismissedByWhoeverMayOperateItsStack(t *testing.T) {
	s := Start(t)
	dana, ivy := s.User("dana", "requester"), s.User("ivy", "auditor")
	s.Publish("app", FakeTemplate(t, moody))
	first := dana.Order("app", "never", nil, "failed")
	Equal(t, troubled(dana), "failed 1")
	ivy.Expect(403, "POST /orders/1/dismiss", nil)
	for range 2 {
		Contains(t, dana.CLI("dismiss", "1"), "Order 1, for never, is dismissed.")
	}
	Equal(t, []any{troubled(s), s.Get("/orders/1").Text("dismissed_by"), s.Audited("action=dismiss&order=1")},
		`["","dana","dana dismiss"]`)

	dana.Retry(first, "failed")
	Equal(t, troubled(s), "failed 2")
	s.Cloud.SetOutside("mood", "fine")
	dana.Retry(s.Get("/orders/2"), "succeeded")
	dana.Expect(409, "POST /orders/2/dismiss", nil, "nothing to dismiss")
	dana.Expect(409, "POST /orders/3/dismiss", nil, "nothing to dismiss")
}
