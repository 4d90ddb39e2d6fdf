package e2e

import (
	"encoding/csv"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"

	"github.com/jackc/pgx/v5"
	"go.yaml.in/yaml/v3"
)

// audited gives the actor and the action of each entry that the query finds, newest first.
func (s *server) audited(query string) string {
	s.t.Helper()
	var entries []string
	for _, entry := range s.get("/audit?" + query).list("items") {
		entries = append(entries, entry.text("actor")+" "+entry.text("action"))
	}
	return strings.Join(entries, ", ")
}

func TestTheAuditLogSaysWhoDidWhatAndHoldsNoSecret(t *testing.T) {
	const canary = "canary-41d9e2-audit"
	s := start(t)
	s.item("secret")
	dana, ivy := s.user("dana", "requester"), s.user("ivy", "auditor")
	s.apply(`
{kind: Credential, name: c, type: own, fields: {key: ` + canary + `}}
---
{kind: Webhook, name: ci, secret: ` + canary + `, run_as: dana, items: [secret]}
---
{kind: Notifier, name: chat, type: slack, url: "http://127.0.0.1/` + canary + `", events: [lease.expired]}`)
	dana.order("secret", "Db-1", object{"password": canary}, "succeeded")
	s.await(s.hook("ci", object{"action": "ensure", "stack": "Db-1", "parameters": object{"password": canary + "2"}}, "X-Gitlab-Token", canary).value, "succeeded")
	s.hook("ci", object{}, "X-Gitlab-Token", canary+"3")
	s.get("/stacks/Db-1/outputs/password")
	s.get("/stacks/Db-1/state")

	equal(t, ivy.audited("target=dB-1"), "admin read state, admin reveal output password, dana order UpdateStack, dana order CreateStack")
	equal(t, ivy.audited("actor=dana&source=127.0.0.1&since=1h&action=order"), "dana order UpdateStack, dana order CreateStack")
	equal(t, ivy.audited("action=order+CreateStack"), "dana order CreateStack")
	equal(t, ivy.audited("source=127.0.0.1+via+webhook+ci"), "dana order UpdateStack")
	for _, query := range []string{"action=ord", "source=127.0.0", "until=7d", "since=2999-01-01", "target=%25", "actor=%00"} {
		equal(t, ivy.audited(query), "")
	}
	at := ivy.get("/audit?action=reveal").text("items.0.at")
	contains(t, ivy.cli("audit", "--since", at), "reveal output password", "127.0.0.1")
	equal(t, strings.Contains(ivy.cli("audit", "--until", at), "reveal"), "false")
	ivy.expect(422, "GET /audit?since=yesterday", nil, "since", "24h")
	ivy.expect(422, "GET /audit?cursor=eA", nil, "cursor")
	dana.expect(403, "GET /audit", nil, "auditor")

	all := ivy.cli("audit", "-o", "json") + s.log()
	for _, secret := range []string{canary, token, dana.clientEnv["CMPD_TOKEN"]} {
		if strings.Contains(all, secret) {
			t.Errorf("%s is in the audit log or the server's", secret)
		}
	}
}

func TestTheAuditLogIsExportedWholeAndCannotBeEdited(t *testing.T) {
	s := start(t, "--workers", "0")
	db := must(pgx.Connect(t.Context(), s.databaseURL))
	defer db.Close(t.Context())
	must(db.Exec(t.Context(), `INSERT INTO audit (actor, source, action, target) SELECT 'bulk', '', 'store', '=' || n FROM generate_series(1, 2100) n`))

	rows := must(csv.NewReader(strings.NewReader(s.cli("audit", "--actor", "bulk", "-o", "csv"))).ReadAll())
	equal(t, []any{len(rows), rows[0], rows[1][5], rows[2100][5]}, `[2101,["id","at","actor","source","action","target"],"'=2100","'=1"]`)
	entries := value{must(jsonval.Decode([]byte(s.cli("audit", "--actor", "bulk", "-o", "json", "--limit", "1500"))))}.list("items")
	equal(t, []any{len(entries), entries[1499].text("target")}, `[1500,"=601"]`)
	var document struct{ Items []any }
	equal(t, []any{yaml.Unmarshal([]byte(s.cli("audit", "--actor", "bulk", "-o", "yaml")), &document), len(document.Items)}, "[null,2100]")
	contains(t, s.cli("audit", "--actor", "nobody", "-o", "json"), `"items": []`)

	for _, sql := range []string{`UPDATE audit SET actor = 'x'`, `DELETE FROM audit`, `TRUNCATE audit`} {
		if _, err := db.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "can only be added to") {
			t.Errorf("%s gave %v", sql, err)
		}
	}
}
