package auth

import (
	"strings"
	"testing"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
)

func TestMain(m *testing.M) {
	defer pgtest.Stop()
	m.Run()
}

func TestWhoSeesAStack(t *testing.T) {
	pool := pgtest.Pool(t)
	const stacks = `(VALUES ('a', 'ann', '', 'app'), ('b', 'bob', 'ops', 'app'), ('c', 'cy', '', 'db'))
		s (id, owner, group_name, item)`
	for name, c := range map[string]struct {
		caller Caller
		want   string
	}{
		"nobody":              {Caller{}, ""},
		"an owner":            {Caller{Name: "ann"}, "a"},
		"a member of a group": {Caller{Name: "ann", Groups: []string{"ops"}}, "ab"},
		"an auditor":          {Caller{Name: "eve", Roles: []string{Auditor}}, "abc"},
		"the server":          {Server, "abc"},
		"an admin's webhook": {
			Caller{Kind: Webhook, Name: "eve", Roles: []string{Admin}, Items: []string{"db"}}, "c",
		},
		"a webhook with no items": {Caller{Kind: Webhook, Name: "eve", Roles: []string{Admin}}, ""},
	} {
		var filter postgres.Filter
		filter.Add(c.caller.Sees(&filter, "s"))
		ids, err := postgres.Column[string](t.Context(), pool, `SELECT id FROM `+stacks+filter.Where()+` ORDER BY id`,
			filter.Args...)
		if got := strings.Join(ids, ""); err != nil || got != c.want {
			t.Errorf("%s sees %q, want %q; %v", name, got, c.want, err)
		}
		if c.caller.SeesEveryStack() != (c.want == "abc") {
			t.Errorf("for %s, SeesEveryStack disagrees with Sees", name)
		}
	}
}

func TestARefusalNamesTheRolesThatWouldDo(t *testing.T) {
	err := Caller{Roles: []string{Requester}}.Require(ReadAudit)
	if fault.CodeOf(err) != fault.Forbidden || !strings.HasSuffix(err.Error(), "the role auditor or admin") {
		t.Errorf("it gave %v", err)
	}
}
