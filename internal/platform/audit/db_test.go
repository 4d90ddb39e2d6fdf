package audit

import (
	"strings"
	"testing"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
)

func TestMain(m *testing.M) {
	defer pgtest.Stop()
	m.Run()
}

func TestEntriesAreFoundNewestFirst(t *testing.T) {
	pool, auditor := pgtest.Pool(t), auth.Caller{Roles: []string{auth.Auditor}}
	for _, action := range []string{"sign in", "sign out", "signal"} {
		if err := Record(t.Context(), pool, auth.Caller{Name: "ann", Source: "127.0.0.1"}, action,
			"Web\x00"); err != nil {
			t.Fatal(err)
		}
	}
	for query, want := range map[Query]string{
		{Actor: "ann", Source: "127.0.0.1", Target: "web", Since: "1h"}: "signal, sign out, sign in",
		{Action: "sign"}:                   "sign out, sign in",
		{Action: "Sign  In", Actor: "ANN"}: "sign in",
		{Until: "1d"}:                      "",
	} {
		var actions []string
		for page, more := (postgres.Page{Limit: 2}), true; more; more = page.Cursor != "" {
			list, err := List(t.Context(), pool, auditor, query, page, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, entry := range list.Items {
				actions = append(actions, entry.Action)
			}
			page.Cursor = list.Next
		}
		if got := strings.Join(actions, ", "); got != want {
			t.Errorf("%+v found %q, want %q", query, got, want)
		}
	}
	page := postgres.Page{Limit: 1}
	if _, err := List(t.Context(), pool, auditor, Query{Since: "soon"}, page, nil); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("a time that is none gave %v", err)
	}
	if _, err := List(t.Context(), pool, auth.Caller{Name: "ann"}, Query{},
		page, nil); fault.CodeOf(err) != fault.Forbidden {
		t.Errorf("one who is no auditor got %v", err)
	}
}
