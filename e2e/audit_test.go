package e2e

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTheAuditLogSaysWhoDidWhatAndHoldsNoSecret(t *testing.T) {
	const canary = "canary-41d9e2-audit"
	s := StartProcess(t)
	s.Item("secret")
	dana, ivy := s.User("dana", "requester"), s.User("ivy", "auditor")
	s.Apply(`
{kind: Credential, name: c, type: own, fields: {key: ` + canary + `}}
---
{kind: Webhook, name: ci, secret: ` + canary + `, run_as: dana, items: [secret]}
---
{kind: Notifier, name: chat, type: slack, url: "http://127.0.0.1/` + canary + `", events: [lease.expired]}`)
	dana.Order("secret", "Db-1", Object{"password": canary}, "succeeded")
	s.Await(s.Hook("ci", Object{"action": "ensure", "stack": "Db-1", "parameters": Object{"password": canary + "2"}}, "X-Gitlab-Token", canary).Value, "succeeded")
	s.Hook("ci", Object{}, "X-Gitlab-Token", canary+"3")
	s.Get("/stacks/Db-1/outputs/password")
	s.Get("/stacks/Db-1/state")

	Equal(t, ivy.Audited("target=dB-1"), "admin read state, admin reveal output password, dana order UpdateStack, dana order CreateStack")
	Equal(t, ivy.Audited("actor=dana&source=127.0.0.1&since=1h&action=order"), "dana order UpdateStack, dana order CreateStack")
	Equal(t, ivy.Audited("action=order+CreateStack"), "dana order CreateStack")
	Equal(t, ivy.Audited("source=127.0.0.1+via+webhook+ci"), "dana order UpdateStack")
	for _, query := range []string{"action=ord", "source=127.0.0", "until=7d", "since=2999-01-01", "target=%25", "actor=%00"} {
		Equal(t, ivy.Audited(query), "")
	}
	at := ivy.Get("/audit?action=reveal").Text("items.0.at")
	Contains(t, ivy.CLI("audit", "--since", at), "reveal output password", "127.0.0.1")
	Equal(t, strings.Contains(ivy.CLI("audit", "--until", at), "reveal"), "false")
	ivy.Expect(422, "GET /audit?since=yesterday", nil, "since", "24h")
	ivy.Expect(422, "GET /audit?cursor=eA", nil, "cursor")
	dana.Expect(403, "GET /audit", nil, "auditor")

	all := ivy.CLI("audit", "-o", "json") + s.Log()
	for _, secret := range []string{canary, Token, dana.ClientEnv["CMPD_TOKEN"]} {
		if strings.Contains(all, secret) {
			t.Errorf("%s is in the audit log or the server's", secret)
		}
	}
}
