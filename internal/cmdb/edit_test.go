package cmdb

import (
	"fmt"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

var admin = auth.Caller{Name: "admin", Roles: []string{auth.Admin}}

func TestAnEditStandsUntilAnOrderHasNews(t *testing.T) {
	f := newFixture(t)
	report := Report{
		StackID: f.newStack(), HasState: true,
		Resources: []Resource{{Address: "v.v", Type: "v", ID: "i", Managed: true}},
	}
	order := func(name string) *CI {
		f.report(report,
			fmt.Sprintf(
				`[{"vm_instance": {"attributes": {"object_id": "i", "name": %q, "cpus": 2, "short_description": null}}}]`, name))
		return f.list(Query{StackID: report.StackID})[0].WithSources()
	}
	id := order("web").ID
	if _, err := f.Update(t.Context(), admin, id, Record{
		"name": "Ours", "short_description": "Keep me", "memory": "512",
	}); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"web", `["Ours","user admin","Keep me",512,"order"]`},
		{"renamed", `["renamed","order","Keep me",512,"order"]`},
	} {
		ci := order(c[0])
		got := jsonval.Text([]any{
			ci.Name, ci.Sources["name"], ci.Attributes["short_description"],
			ci.Attributes["memory"], ci.Sources["cpus"],
		})
		if got != c[1] {
			t.Errorf("after an order that says %s: %s, want %s", c[0], got, c[1])
		}
	}
	history, _ := f.History(t.Context(), auth.Server, id, postgres.Page{Limit: 10})
	if len(history.Items) != 3 || history.Items[1].Actor != "admin" ||
		string(history.Items[0].Changes) != `{"name": {"to": "renamed", "from": "Ours"}}` {
		t.Errorf("the history is %s", jsonval.Text(history))
	}
	for want, values := range map[fault.Code][]Record{
		fault.Invalid:  {{"cpus": "many"}, {"tags.env": "x"}, {"stack_id": "x"}, {"cloud_subnet": id}},
		fault.Conflict: {{"object_id": "other"}, {"install_status": "7.0"}},
	} {
		for _, value := range values {
			if _, err := f.Update(t.Context(), admin, id, value); fault.CodeOf(err) != want {
				t.Errorf("%v gave %v", value, err)
			}
		}
	}
	image, _ := f.Create(t.Context(), admin, "os_template", Record{"name": "Debian"})
	if _, err := f.Update(t.Context(), admin, id, Record{"os_template": image.ID}); err != nil ||
		fault.CodeOf(f.Delete(t.Context(), admin, image.ID)) != fault.Conflict {
		t.Errorf("a CI that another refers to could be deleted: %v", err)
	}
	if err := f.Delete(t.Context(), admin, id); fault.CodeOf(err) != fault.Conflict {
		t.Errorf("deleting a stack's CI gave %v", err)
	}
}

func TestACIThatRefersToItselfIsStillInUseByOthers(t *testing.T) {
	f := newFixture(t)
	var ids []string
	for _, name := range []string{"a", "b", "c"} {
		ci, err := f.Create(t.Context(), admin, "network", Record{"name": name})
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, ci.ID)
	}
	for _, used := range ids {
		for _, id := range ids {
			if _, err := f.Update(t.Context(), admin, id, Record{"network": used}); err != nil {
				t.Fatal(err)
			}
		}
		if err := f.Delete(t.Context(), admin, used); fault.CodeOf(err) != fault.Conflict {
			t.Fatalf("deleting it gave %v", err)
		}
	}
}
