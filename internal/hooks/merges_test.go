package hooks_test

import (
	"strings"
	"testing"

	"cmpd/internal/forge"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func TestAMergeUpdatesProducersFirstAndWaitsWhereThePlanDiffers(t *testing.T) {
	for kind, pending := range map[forge.Kind]string{forge.GitHub: "pending", forge.GitLab: "running"} {
		t.Run(string(kind), func(t *testing.T) {
			m := startTeam(t, kind, "apply_on_merge: true")
			m.stack("app", "app-2", nil)
			m.plan(7, append(netOf("large", "net-2"), appOf("large", "small")...)...)
			merged := m.merge(7, "--squash")
			m.Signed(202, "ci?wait=1m", Object{"ref": "refs/heads/main", "repository": Object{"clone_url": m.repo.URL()}}, "X-GitHub-Event", "push")
			m.Cloud.Hold("thing.net")
			m.apply(7, pending)
			Eventually(t, "app-2 is updated", func() bool { return m.members(7, "updates") == "app-1 waiting, app-2 succeeded, net running" })
			m.Cloud.Release()
			// app-1 was reviewed with the output that net had then.
			Eventually(t, "the comment says so", func() bool { return strings.Contains(m.comment(7), "Awaiting approval.") })
			Equal(t, m.members(7, "updates"), "app-1 awaiting_approval, app-2 succeeded, net succeeded")
			Contains(t, m.comment(7), "Merged as "+merged.MergeCommit[:10], "The plan differs from the one that was reviewed.", `+     input = "net-2"`)
			Equal(t, m.Cloud.Input("app-1", "thing.app"), "small")
			order := m.update(7, "app-1")
			_, page := m.PageReader("ann", "approver")("/approvals")
			Contains(t, page, "The pull request ", "infra#7 asks for approval")
			Lacks(t, "the approver's page", page, "Read the")
			m.Decide(order, "approve", "succeeded")
			m.await(merged.MergeCommit, "apply", "success: 3 stacks: 3 updated")
			Equal(t, m.Stack("app-1").Text("commit")+" "+m.Stack("app-1").Text("behind"), merged.MergeCommit+" false")

			m.send(202, 7, merged)
			m.settle()
			Equal(t, len(m.Get("/orders?operation=UpdateStack&speculative=false").List("items")), "3")
			Contains(t, m.AuditLines(), "apply pull request")
		})
	}
}

func TestAFailedProducerHoldsBackItsConsumersUntilItIsRetried(t *testing.T) {
	m := startTeam(t, forge.GitHub, "apply_on_merge: true")
	m.plan(7, append(netOf("large", "net-1"), appOf("large", "small")...)...)
	merged := m.merge(7, "--no-ff")
	m.Apply(`{kind: Policy, name: freeze, stage: plan, items: [net], action: deny, message: Not today.}`)
	m.apply(7, "failure: 2 stacks: 1 held back, 1 rejected")
	Contains(t, m.comment(7), "| `app-1` | Held back. It takes outputs", "Not today.")
	Equal(t, m.Stack("net").Text("behind"), "true")
	m.CLI("delete", "policy", "freeze")
	m.Retry(m.update(7, "net"), "succeeded")
	m.await(merged.MergeCommit, "apply", "success: 2 stacks: 2 updated")
}

func TestAnEarlierMergeIsNeverPutOverALaterOne(t *testing.T) {
	m := startTeam(t, forge.GitHub, "apply_on_merge: true")
	inputs := func() string {
		return jsonval.Text(m.Cloud.Input("app-1", "thing.app")) + " " + jsonval.Text(m.Cloud.Input("app-1", "thing.disk"))
	}
	// Their events come in the wrong order.
	m.plan(1, appOf("large", "small")...)
	m.merge(1, "--no-ff")
	m.plan(2, appOf("larger", "small")...)
	m.merge(2, "--no-ff")
	m.apply(2, "success")
	m.apply(1, "success")
	Equal(t, inputs(), "larger small")
	Contains(t, m.comment(1), "a later merge")

	// The later one takes the earlier back, so that it needs no order.
	m.plan(3, appOf("larger", "large")...)
	m.merge(3, "--squash")
	m.plan(4, appOf("larger", "small")...)
	m.merge(4, "--squash")
	m.apply(4, "success: 1 stack: skipped")
	m.apply(3, "success: 1 stack: skipped")
	Equal(t, inputs(), "larger small")

	// The earlier one waits for its producer, and the later one lets it go first.
	m.plan(5, append(netOf("large", "net-1"), appOf("huge", "small")...)...)
	m.merge(5, "--no-ff")
	m.Apply(`{kind: Policy, name: ask, stage: plan, items: [net], action: require_approval}`)
	m.apply(5, "pending: 2 stacks: 1 awaiting approval")
	m.plan(6, appOf("huge", "huge")...)
	m.merge(6, "--no-ff")
	m.apply(6, "pending")
	Equal(t, m.members(6, "updates"), "app-1 waiting")
	m.Restart()
	m.Decide(m.update(5, "net"), "approve", "succeeded")
	m.await(m.requests[5].MergeCommit, "apply", "success: 2 stacks: 2 updated")
	m.await(m.requests[6].MergeCommit, "apply", "pending: 1 stack: awaiting approval")
	m.Decide(m.update(6, "app-1"), "approve", "succeeded")
	Equal(t, inputs(), "huge huge")

	// Somebody has given the stack a later commit by hand.
	m.plan(7, appOf("tiny", "huge")...)
	m.merge(7, "--no-ff")
	m.repo.Commit(appOf("tiny", "tiny")...)
	m.Signed(202, "ci", Object{"action": "discover"})
	m.Operate("app-1", Object{"operation": "UpdateStack", "template_version": "latest"}, "succeeded")
	m.apply(7, "success: 1 stack: skipped")
	Equal(t, inputs(), "tiny tiny")
}

func TestAMergeThatWasNeverPlannedOrIsRestoredWaitsForApproval(t *testing.T) {
	m := startTeam(t, forge.GitHub, "apply_on_merge: true")
	m.plan(1, netOf("large", "net-1")...)
	m.push(2, appOf("large", "small")...)
	m.push(2, "README.md", "More")
	merged := m.merge(2, "--ff-only")
	edit, header, value := m.forge.Event(m.repo.URL(), 2, merged)
	edit.(Object)["action"] = "edited"
	Contains(t, m.Signed(200, "ci", edit, header, value).Body, "has ended before")
	m.apply(2, "pending: 1 stack: awaiting approval")
	Equal(t, m.members(2, "updates"), "app-1 awaiting_approval")
	m.Decide(m.update(2, "app-1"), "reject", "rejected")
	m.await(merged.MergeCommit, "apply", "failure: 1 stack: rejected")

	// What was open in the backup may have been merged and applied since.
	backup, key := m.Backup(), m.Key()
	m.Stop()
	m.merge(1, "--no-ff")
	m.DatabaseURL = pgtest.Empty(t)
	m.UseKey(key)
	m.CLI(m.OnMachine("restore", backup)...)
	m.Launch()
	Equal(t, m.members(1, "plans"), "net succeeded")
	m.CLI("resume")
	m.await(m.requests[1].MergeCommit, "apply", "pending: 1 stack: awaiting approval")
	Contains(t, m.comment(1), "Merged as")
}
