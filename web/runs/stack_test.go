package runs_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAStackInErrorSaysWhichOrderChangedWhat(t *testing.T) {
	s := Start(t)
	s.Item("partial")
	read := reader(t, s, "kim", "operator")
	s.Order("partial", "p", Object{"exit_code": 0}, "succeeded")
	// An engine that plans and applies in one run, and fails in the plan, leaves no journal.
	failInPlan := func() Value {
		s.Cloud.SetInput("p", "thing.second", "changed")
		order := s.Update("p", Object{"exit_code": 1}, "failed")
		s.SQL(`DELETE FROM journal WHERE order_id = $1 AND phase <> 'planned'`, order.Text("id"))
		return order
	}
	first := failInPlan()
	for _, path := range []string{"/stacks/p", pathOf(first)} {
		Contains(t, read(path), "Order 2 failed before it changed any resource", "/orders/2/edit")
	}

	s.Cloud.SetInput("p", "thing.second", "changed")
	s.Update("p", Object{"exit_code": 1}, "failed")
	Contains(t, read("/stacks/p"), "Order 3 failed after it had begun to change resources")
	failInPlan()
	s.Apply("{kind: Policy, name: no, stage: plan, action: deny}")
	s.Update("p", nil, "rejected")
	Contains(t, read("/stacks/p"), "Order 4 failed before it changed any resource", "Order 3 failed after it had begun")
	Lacks(t, "the page", read("/stacks/p"), "Order 5", "Order 2")

	s.Expect(204, "DELETE /policies/no", nil)
	s.Update("p", Object{"exit_code": 0}, "succeeded")
	Lacks(t, "an active stack", read("/stacks/p"), " failed ")
	failInPlan()
	Lacks(t, "a stack that was mended in between", read("/stacks/p"), "Order 3")
}

func TestAFailedDriftCheckShowsUntilAnotherSucceeds(t *testing.T) {
	s := Start(t)
	s.Publish("reader", FakeTemplate(t, "\n---\nresources: [{name: note, input: {{outside `image`}}}]"))
	read := reader(t, s, "kim", "operator")
	s.Cloud.SetOutside("image", "one")
	s.Order("reader", "r", nil, "succeeded")
	s.Cloud.SetOutside("image", "[") // which spoils the template
	check := s.Operate("r", Object{"operation": "CheckDrift"}, "failed")
	Contains(t, read("/stacks/r"), "Its last drift check failed", check.Text("error"), pathOf(check))
	s.Cloud.SetOutside("image", "one")
	s.Operate("r", Object{"operation": "CheckDrift"}, "succeeded")
	Lacks(t, "the page", read("/stacks/r"), "check failed")
}

func TestAStackOffersWhatItsDriverCanDoAndItsUserMay(t *testing.T) {
	const canary = "canary-among-the-inputs"
	s := Start(t)
	s.Publish("keyed", FakeTemplate(t, `variables: [{name: password, type: string, sensitive: true}, {name: size, type: string}]
---
resources: [{name: disk}, {name: login, secret: {{json .password}}}]`))
	s.Publish("remote", Write(t, "fake-service.yaml", "\n---\nresources: [{name: disk}]"))
	owner, operator := reader(t, s, "dana", "requester", "web"), reader(t, s, "kim", "operator")
	dana := s.With(s.Login("dana", Password).Text("token"))
	dana.Order("keyed", "k", Object{"password": canary, "size": "enormous"}, "succeeded")
	dana.Order("remote", "r", nil, "succeeded")

	page := operator("/stacks/k?tab=manage")
	Contains(t, page, `data-open="target"`, `value="thing.disk"`, `data-open="abandon"`, "CheckDrift", `name="force"`)
	Lacks(t, "the fake's page", page, `data-open="replace"`, "MoveResource", "ForgetResource", `name="refresh"`, canary)
	Lacks(t, "the page of a driver without features", operator("/stacks/r?tab=manage"), `data-open="target"`, "CheckDrift")
	page = owner("/stacks/k?tab=manage")
	Contains(t, page, "enormous", `data-open="owner"`)
	Lacks(t, "the owner's page", page, "tab=manage", "AbandonStack", `name="force"`, `data-open="group"`, canary)
	Lacks(t, "an auditor's page", reader(t, s, "aud", "auditor")("/stacks/k"), "data-api", "tab=manage")
}

func TestTheStacksAreFilteredByOwnerAndGroupAndCountInQuotas(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.User("dana", "requester", "web").Order("text", "danas-app", nil, "succeeded")
	s.User("eve", "requester", "data").Order("text", "eves-app", nil, "succeeded")
	read := reader(t, s, "kim", "operator")
	for _, path := range []string{"/stacks?owner=dana", "/stacks?group=web"} {
		Contains(t, read(path), "danas-app")
		Lacks(t, path, read(path), "eves-app")
	}
	s.Apply("{kind: Quota, name: small, group: web, max_stacks: 3}")
	Contains(t, read("/quotas"), "The group web", "1 of 3")
	Lacks(t, "another group's quotas", reader(t, s, "ed", "requester", "data")("/quotas"), "small")
}

func TestRevisionsDoNotPassOffAForgottenResourceAsDeleted(t *testing.T) {
	s := Start(t)
	s.Item("text")
	read := reader(t, s, "kim", "operator")
	s.Order("text", "app", nil, "succeeded")
	// The fake engine can't forget, so an update stands in.
	forget := s.Update("app", Object{"text": "two"}, "succeeded")
	s.Update("app", Object{"text": "three"}, "succeeded")
	s.SQL(`UPDATE orders SET operation = 'ForgetResource' WHERE id = $1`, forget.Text("id"))
	for _, query := range []string{"to=2", "from=1&to=3", "from=3&to=1"} {
		Contains(t, read("/stacks/app?tab=revisions&"+query), "Revision 2</a> forgot a resource")
	}
	for _, query := range []string{"to=3", "to=1", "from=0&to=3", "from=2&to=2"} {
		Lacks(t, query, read("/stacks/app?tab=revisions&"+query), "forgot a resource")
	}

	abandon := s.Operate("app", Object{"operation": "AbandonStack"}, "succeeded")
	Contains(t, read(pathOf(abandon)), "It needed no step")
}
