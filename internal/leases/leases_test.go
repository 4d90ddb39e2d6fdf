package leases_test

import (
	"slices"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestALeaseEndsOnceAlsoAfterTheServerWasDown(t *testing.T) {
	s := Start(t)
	dana := s.User("dana", "requester", "web")
	s.Refused("{kind: CatalogItem, name: x, config_provider: main, template: shapes, lease: {default: 2d, max: 1d}}",
		"longer than max")
	s.Item("shapes", "lease: {default: 1h, max: 1d, warn: 2h}")
	dana.Expect(422, "POST /orders", Object{"item": "shapes", "stack": "a", "lease": "2d"},
		"longest lease of this item is 1d")
	dana.Order("shapes", "a", nil, "succeeded")
	Eventually(t, "its owner is warned",
		func() bool { return len(dana.Get("/stacks?expiring=true").List("items")) == 1 })
	before := dana.Stack("a").Text("lease_expires_at")
	dana.CLI("extend", "a", "--by", "12h")
	Equal(t, []any{dana.Stack("a").Text("lease_expires_at") > before,
		len(dana.Get("/stacks?expiring=true").List("items"))}, "[true,0]")
	Contains(t, dana.CLIFails("extend", "a", "--by", "12h"), "1d at most")
	Contains(t, dana.CLIFails("amend", "a", "--protected"), "role operator")
	s.CLI("extend", "a", "--by", "12h")

	s.Apply("{kind: Policy, name: all, stage: order, operations: [DeleteStack, UpdateStack], action: require_approval}")
	waiting := dana.Update("a", nil, "awaiting_approval")
	s.Stop()
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	s.Launch()
	other := s.AddWorker()
	Eventually(t, "it is destroyed", func() bool { return other.Stack("a").Text("status") == "terminated" })
	Contains(t, s.Await(waiting, "cancelled").Text("error"), "lease ended")
	destroys := s.Get("/orders?operation=DeleteStack").List("items")
	Equal(t, []any{len(destroys), destroys[0].Text("requester")}, `[1,"cmpd"]`)
}

func TestAnExpiredStackThatCannotBeDestroyedIsReportedAndTriedAgain(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, `---
resources: [{name: x}]`), "lease: 1h")
	s.Order("app", "a", nil, "succeeded")
	s.Cloud.Refuse("thing.x", "it is in use")
	s.CLI("amend", "a", "--protected")
	s.Expect(409, "POST /stacks/a/orders", Object{"operation": "DeleteStack", "force": true}, "protected")
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	reported := func(cause string) {
		Eventually(t, "it says "+cause,
			func() bool { return strings.Contains(s.Stack("a").Text("expiry_error"), cause) })
	}
	reported("protected")
	s.CLI("amend", "a", "--protected=false")
	reported("it is in use")
	s.Cloud.Refuse("thing.x", "")
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET expiry_due_at = now()`))
	Eventually(t, "it is destroyed", func() bool { return s.Stack("a").Text("status") == "terminated" })
}

func TestOwnersAreToldOfResultsAndOfALeasesEnd(t *testing.T) {
	s := Start(t)
	got := &Inbox{}
	s.Apply("{kind: Notifier, name: all, type: webhook, secret: signing-secret-of-the-test, url: " +
		NewService(t, got).URL + "/events}")
	s.Item("shapes", "lease: {default: 1h, warn: 2h}")
	told := func(count int) (types []string) {
		for _, event := range got.Await(t, "/events", count) {
			types = append(types, event.Text("type")+" "+event.Text("stack"))
		}
		slices.Sort(types)
		return types
	}
	s.Order("shapes", "a", nil, "succeeded")
	s.CLI("amend", "a", "--protected")
	Equal(t, told(2), `["lease.expiring a","order.succeeded a"]`)
	Must(s.Database().Exec(t.Context(), `UPDATE stacks SET lease_expires_at = now()`))
	Equal(t, told(4), `["lease.destroy_failed a","lease.expired a","lease.expiring a","order.succeeded a"]`)
}
