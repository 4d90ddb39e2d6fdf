package api_test

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.yaml.in/yaml/v3"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestTheAuditLogIsExportedWholeAndCannotBeEdited(t *testing.T) {
	s := Start(t, "--workers", "0")
	db := Must(pgx.Connect(t.Context(), s.DatabaseURL))
	defer db.Close(t.Context())
	Must(db.Exec(t.Context(),
		`INSERT INTO audit (actor, source, action, target) SELECT 'bulk', '', 'store', '=' || n FROM generate_series(1, 2100) n`))

	rows := Must(csv.NewReader(strings.NewReader(s.CLI("audit", "--actor", "bulk", "-o", "csv"))).ReadAll())
	Equal(t, []any{len(rows), rows[0], rows[1][5], rows[2100][5]},
		`[2101,["id","at","actor","source","action","target","outcome","order_number","stack","link"],"'=2100","'=1"]`)
	entries := ValueOf(Must(jsonval.Decode([]byte(s.CLI("audit", "--actor", "bulk", "-o", "json", "--limit",
		"1500"))))).List("items")
	Equal(t, []any{len(entries), entries[1499].Text("target")}, `[1500,"=601"]`)
	var document struct{ Items []any }
	err := yaml.Unmarshal([]byte(s.CLI("audit", "--actor", "bulk", "-o", "yaml")), &document)
	Equal(t, []any{err, len(document.Items)}, "[null,2100]")
	Contains(t, s.CLI("audit", "--actor", "nobody", "-o", "json"), `"items": []`)

	for _, sql := range []string{`UPDATE audit SET actor = 'x'`, `DELETE FROM audit`, `TRUNCATE audit`} {
		if _, err := db.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "can only be added to") {
			t.Errorf("%s gave %v", sql, err)
		}
	}
}

func TestTheAuditLogSaysWhoDidWhatAndHoldsNoSecret(t *testing.T) {
	const canary = "canary-41d9e2-audit"
	s := Start(t)
	s.Item("secret")
	dana, ivy := s.User("dana", "requester"), s.User("ivy", "auditor")
	s.Apply(`
{kind: Credential, name: c, type: own, fields: {key: ` + canary + `}}
---
{kind: Webhook, name: ci, secret: ` + canary + `, run_as: dana, items: [secret]}
---
{kind: Notifier, name: chat, type: slack, url: "http://127.0.0.1/` + canary + `", events: [lease.expired]}`)
	dana.Order("secret", "Db-1", Object{"password": canary}, "succeeded")
	s.Await(s.Hook("ci", Object{"action": "ensure", "stack": "Db-1", "parameters": Object{"password": canary + "2"}},
		"X-Gitlab-Token", canary).Value, "succeeded")
	s.Hook("ci", Object{}, "X-Gitlab-Token", canary+"3")
	s.Get("/stacks/Db-1/outputs/password")
	s.Get("/stacks/Db-1/state")

	Equal(t, ivy.Audited("target=dB-1"),
		"admin read state, admin reveal output password, dana order UpdateStack, dana order CreateStack")
	Equal(t, ivy.Audited("actor=dana&source=127.0.0.1&since=1h&action=order"),
		"dana order UpdateStack, dana order CreateStack")
	Equal(t, ivy.Audited("action=order+CreateStack"), "dana order CreateStack")
	Equal(t, ivy.Audited("source=127.0.0.1+via+webhook+ci"), "dana order UpdateStack")
	for _, query := range []string{"action=ord", "source=127.0.0", "until=7d", "since=2999-01-01", "target=%25",
		"actor=%00"} {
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

func TestAnAuditEntryHasItsOutcomeItsOrderAndALink(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Item("partial")
	dana := s.User("Dana", "requester")
	first := dana.Order("text", "app", nil, "succeeded")
	dana.Order("partial", "half", nil, "failed")
	dana.Preview("app", nil)
	dana.CLI("amend", "app", "--protected")
	dana.Expect(403, "GET /stacks/app/state", nil)
	dana.Destroy("half")
	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	dana.CLI("cancel", dana.Update("app", nil, "awaiting_approval").Text("id"))
	// A cancel as version 0.1 wrote it, and a name that only looks like an order.
	s.SQL(`INSERT INTO audit (actor, source, action, target) VALUES ('old', '', 'cancel', $1), ('old', '', 'sign out', $1)`,
		"order "+first.Text("id"))

	entries := func(query string) string {
		var lines []string
		for _, e := range s.Get("/audit?" + query).List("items") {
			line := e.Text("action") + " " + e.Text("outcome") + " " + e.Text("stack") + " " + e.Text("link")
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
		return strings.Join(lines, "; ")
	}
	const destroyed = "order DeleteStack succeeded half /orders/4"
	for query, want := range map[string]string{
		"action=destroy": destroyed, "action=Order+Destroy": destroyed, "action=deletestack": destroyed,
		"action=ORDER+deleteStack&actor=dANA": destroyed,
		"action=create":                       "order CreateStack failed half /orders/2; order CreateStack succeeded app /orders/1",
		"outcome=Failed":                      "order CreateStack failed half /orders/2",
		"order=3":                             "order UpdateStack previewed app /orders/3",
		"order=5":                             "cancel done app /orders/5; order UpdateStack cancelled app /orders/5",
		"order=99":                            "",
		"action=cancel&target=app":            "cancel done app /orders/5",
		"action=change":                       "change stack done app /stacks/" + first.Text("stack_id"),
		"outcome=done&order=5":                "cancel done app /orders/5",
		"outcome=done&order=Order+5":          "cancel done app /orders/5",
		"outcome=previewed":                   "order UpdateStack previewed app /orders/3",
		"outcome=denied":                      "denied denied",
		"actor=old":                           "sign out done; cancel done app /orders/1",
		"target=policy+all":                   "store done /definitions/policies/all/versions",
		"action=issue&target=dana":            "issue token done /users/Dana",
	} {
		Equal(t, query+": "+entries(query), query+": "+want)
	}
	s.Expect(422, "GET /audit?order=x", nil, "number or id")
	s.Expect(422, "GET /audit?outcome=x", nil, "one of: done")

	row := strings.Fields(strings.Split(s.CLI("audit", "--action", "destroy"), "\n")[1])
	Equal(t, row[len(row)-2:], `["succeeded","4"]`)
	shown, day := row[0]+" "+row[1], s.Get("/audit?action=destroy").At("items.0.at").String()
	Contains(t, s.CLI("audit", "--since", shown, "--until", shown), "DeleteStack")
	day = Must(time.Parse(time.RFC3339, day)).UTC().Format(time.DateOnly)
	Equal(t, entries("action=destroy&since="+day+"&until="+day), destroyed)
	Contains(t, s.CLI("audit", "--order", "4", "-o", "csv"), ",succeeded,4,half,/orders/4\n")
}
