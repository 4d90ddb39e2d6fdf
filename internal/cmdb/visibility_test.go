package cmdb

import (
	"slices"
	"strings"
	"testing"

	"cmpd/internal/platform/auth"
)

func TestACallerSeesTheirStacksCIsAndThoseNearThem(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	for _, owner := range []string{"ann", "bob"} {
		stack := f.newStack()
		if _, err := f.pool.Exec(ctx, `UPDATE stacks SET owner = $2 WHERE id = $1`, stack, owner); err != nil {
			t.Fatal(err)
		}
		f.report(Report{StackID: stack}, `[{"vm_instance": {"attributes": {"object_id": "`+owner+`-vm"}}}]`)
	}
	all, err := selectCIs(ctx, f.pool, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		caller    auth.Caller
		cis       string
		relations int
	}{
		{auth.Caller{}, "", 0},
		{auth.Caller{Name: "ann"}, "ann-vm north", 1},
		{auth.Server, "ann-vm bob-vm dev north", 3},
	} {
		cis, relations, err := f.Among(ctx, c.caller, idsOf(all))
		var names []string
		for _, ci := range cis {
			names = append(names, ci.Name)
		}
		slices.Sort(names)
		if err != nil || strings.Join(names, " ") != c.cis || len(relations) != c.relations {
			t.Errorf("%q sees %v with %d relations, %v", c.caller.Name, names, len(relations), err)
		}
	}

	datacenter := all[slices.IndexFunc(all, func(ci *CI) bool { return ci.Name == "north" })]
	impact, err := f.Impact(ctx, auth.Caller{Name: "ann"}, datacenter.ID, 3, 10)
	if err != nil || len(impact.Items) != 1 || impact.Items[0].Owner != "ann" {
		t.Errorf("for ann, the datacenter's impact is %+v, %v", impact, err)
	}
	nowhere := Search{Caller: auth.Server, Table: RootClass, HostedIn: Hosts{Only: true}}
	if count, err := f.Count(ctx, f.pool, nowhere); count != 0 || err != nil {
		t.Errorf("a search in no account found %d, %v", count, err)
	}
}
