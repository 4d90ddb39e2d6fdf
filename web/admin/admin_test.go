package admin_test

import (
	"encoding/csv"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

var nextLink = regexp.MustCompile(`rel="next" href="([^"]+)"`)

func TestAdminPagesSuitEachRoleAndGoOnPastOnePage(t *testing.T) {
	s := Start(t)
	readers := map[string]func(string) (int, string){}
	for role, first := range map[string]string{
		"requester": "/catalog", "designer": "/templates", "approver": "/approvals", "operator": "/attention",
		"auditor": "/audit", "": "/account",
	} {
		readers[role] = s.PageReader("the-"+role, role)
		b := NewBrowser()
		b.Do("POST", s.URL+"/sign-in", url.Values{"name": {"the-" + role}, "password": {Password}}.Encode())
		Equal(t, b.Do("GET", s.URL+"/", "").Header.Get("Location"), first)
	}
	for path, want := range map[string]int{"/account": 200, "/users": 403, "/users/admin": 404, "/workers": 403, "/agents": 403,
		"/signing-keys": 403, "/audit": 403, "/audit.csv": 403} {
		if status, _ := readers["requester"](path); status != want {
			t.Errorf("%s gave a requester %d, want %d", path, status, want)
		}
	}
	read := readers["auditor"]
	status, page := read("/users/admin")
	Equal(t, []any{status, strings.Contains(page, "API tokens"), strings.Contains(page, ">Save<")}, "[200,false,false]")

	var many []string
	for i := range 60 {
		many = append(many, fmt.Sprintf("{kind: User, name: u%02d, groups: [web]}", i))
	}
	s.Apply(strings.Join(append(many, "{kind: Group, name: web, roles: [approver]}"), "\n---\n"))
	Must(s.Database().Exec(t.Context(),
		`INSERT INTO audit (actor, source, action, target) SELECT 'busy', '', 'store', '=' || n FROM generate_series(1, 2070) n`))
	for path, want := range map[string]string{"/users?role=approver": "[50,11]", "/users?group=web&search=U5": "[10]",
		"/audit?actor=busy&target==20": "[50,32]"} {
		var rows []int
		for next := []string{"", path}; next != nil; next = nextLink.FindStringSubmatch(page) {
			_, page = read(html.UnescapeString(next[1]))
			rows = append(rows, strings.Count(page, "<tr>")-1)
		}
		Equal(t, rows, want)
	}
	_, page = read("/audit.csv?actor=busy")
	rows := Must(csv.NewReader(strings.NewReader(page)).ReadAll())
	Equal(t, []any{len(rows), rows[1][5], rows[len(rows)-1][5]}, `[2071,"'=2070","'=1"]`)
	for _, path := range []string{"/audit.csv?since=soon", "/audit?cursor=!", "/users?cursor=!"} {
		status, _ = read(path)
		Equal(t, status, "422")
	}
}

func TestTheAuditPageLinksAnEntryToItsOrderAndExportsWhatItsFiltersFind(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "app", nil, "succeeded")
	read := s.PageReader("ivy", "auditor")
	_, page := read("/audit?action=Create&outcome=succeeded")
	Contains(t, page, `<a href="/orders/1">Order 1</a>`, "/audit.csv?action=Create&amp;outcome=succeeded")
	_, page = read("/audit?order=first")
	Contains(t, page, `aria-invalid="true"`, "number or id")
}
