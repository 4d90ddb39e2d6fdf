package api_test

import (
	"encoding/csv"
	"strings"
	"testing"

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
		`[2101,["id","at","actor","source","action","target"],"'=2100","'=1"]`)
	entries := ValueOf(Must(jsonval.Decode([]byte(s.CLI("audit", "--actor", "bulk", "-o", "json", "--limit",
		"1500"))))).List("items")
	Equal(t, []any{len(entries), entries[1499].Text("target")}, `[1500,"=601"]`)
	var document struct{ Items []any }
	Equal(t, []any{yaml.Unmarshal([]byte(s.CLI("audit", "--actor", "bulk", "-o", "yaml")), &document),
		len(document.Items)}, "[null,2100]")
	Contains(t, s.CLI("audit", "--actor", "nobody", "-o", "json"), `"items": []`)

	for _, sql := range []string{`UPDATE audit SET actor = 'x'`, `DELETE FROM audit`, `TRUNCATE audit`} {
		if _, err := db.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "can only be added to") {
			t.Errorf("%s gave %v", sql, err)
		}
	}
}
