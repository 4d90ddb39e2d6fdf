package web_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestNoPageShowsAnothersStack(t *testing.T) {
	s := Start(t)
	owner := s.User("hush-owner", "requester", "hush-group")
	s.Publish("shop", FakeTemplate(t, `---
resources: [{name: network}, {name: web, depends_on: [thing.network]}]`), "lease: {default: 3h, warn: 1d}")
	s.Apply("{kind: Policy, name: p, stage: order, operations: [UpdateStack], action: require_approval, approvers: [hush-group]}")
	order := owner.Order("shop", "hush-stack", nil, "succeeded")
	owner.Update("hush-stack", nil, "awaiting_approval")
	read, ci, stack := s.PageReader("stranger", "requester, approver", "web"), s.CIs("stack=hush-stack", "id")[0],
		"/stacks/"+order.Text("stack_id")
	for path, want := range map[string]int{
		"/": 200, "/attention": 200, "/approvals": 200, "/cmdb": 200, "/cmdb?search=thing": 200, "/stacks": 200,
		"/orders": 200, "/catalog": 200, "/search?q=stack": 200, "/search?q=network": 200, "/search?q=1": 200,
		"/cmdb.csv": 200, "/approvals?show=all&decided=1,2": 200, "/cmdb/" + ci + "/impact.csv": 404,
		"/cmdb/" + ci: 404, "/cmdb/" + ci + "?tab=history": 404, "/orders/1": 404, "/orders/2": 404, stack: 404, stack +
			"/update": 404,
		"/users": 403, "/audit": 403, "/workers": 403, "/definitions/credentials": 403, "/definitions/users/admin": 404,
	} {
		if status, page := read(path); status != want || strings.Contains(page, "hush") ||
			strings.Contains(page, "thing.") {
			t.Errorf("%s gave %d, want %d and nothing of another's:\n%s", path, status, want,
				page[max(0, strings.Index(page, "<main")):])
		}
	}
}

func TestTheCMDBNamesStacksAndLinksThemByID(t *testing.T) {
	s := Start(t)
	s.Publish("shop", FakeTemplate(t, `---
resources: [{name: network}, {name: web, depends_on: [thing.network]}]`))
	id := s.Order("shop", "store", nil, "succeeded").Text("stack_id")
	read, network := s.PageReader("olga", "operator"), "/cmdb/"+s.CIs("stack=store&search=network", "id")[0]
	for _, path := range []string{"/cmdb", network + "?tab=impact", "/search?q=thing.web"} {
		_, page := read(path)
		Contains(t, page, `<a href="/stacks/`+id+`">store</a>`)
	}
	_, page := read(network + "?tab=history")
	Contains(t, page, "<dt>stack</dt>", "store")
	Lacks(t, "the history", page, id)
	for _, path := range []string{"/cmdb.csv?search=THING.WEB", network + "/impact.csv"} {
		_, page = read(path)
		Equal(t, strings.Count(page, "\n"), "2")
		Contains(t, page, "thing.web", ",store,")
	}
}
