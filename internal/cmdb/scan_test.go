package cmdb

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
)

// sight has a listing in the north, which begins now, find one resource of the type n.
func (f fixture) sight(class, id string) (intake Intake) {
	entries, err := f.schema.ParseEntries(fmt.Appendf(nil, `[{%q: {"attributes": {"object_id": %q}}}]`, class, id))
	if err != nil {
		f.Fatal(err)
	}
	listing := Listing{
		Place: Place{AccountID: "1", AccountName: "dev", DatacenterClass: "cmdb_ci_aws_datacenter", Location: "north"},
		Type:  "n", Began: time.Now(),
	}
	nothing := func() (Making, error) { return func(string) bool { return false }, nil }
	err = pgx.BeginFunc(f.Context(), f.pool, func(tx pgx.Tx) (err error) {
		intake, err = f.Sight(f.Context(), tx, listing, []Sighting{{Type: "n", ID: id, Entry: entries[0]}}, nothing)
		return err
	})
	if err != nil {
		f.Fatal(err)
	}
	return intake
}

// only gives the one CI, live or retired, that has an object_id.
func (f fixture) only(id string) *CI {
	f.Helper()
	all := append(f.list(Query{Encoded: "object_id=" + id}), f.list(Query{Encoded: "object_id=" + id, Retired: true})...)
	if len(all) != 1 {
		f.Fatalf("%s has %d CIs", id, len(all))
	}
	return all[0]
}

func TestAResourceThatHasLeftItsStackKeepsItsCI(t *testing.T) {
	f := newFixture(t)
	for _, class := range []string{"network", "cmp_resource"} {
		for _, how := range []string{"forgotten", "retained"} {
			id := how + "-" + class
			entry := fmt.Sprintf(`[{%q: {"address": "n.n", "attributes": {"object_id": %q}}}]`, class, id)
			held := func(isRetained bool) []Resource {
				return []Resource{{Address: "n.n", Type: "n", ID: id, Managed: true, Retained: isRetained}}
			}
			stack := f.newStack()
			f.report(Report{StackID: stack, HasState: true, Resources: held(false)}, entry)
			made := f.only(id)
			if how == "retained" {
				f.report(Report{StackID: stack, HasState: true, Resources: held(true)}, entry)
			} else {
				f.report(Report{StackID: stack, HasState: true}, `[]`)
			}
			f.sight(class, id)
			// Pools have had what was retained, and never what was forgotten.
			if ci := f.only(id); ci.ID != made.ID || !ci.Unowned || ci.Retired || ci.hidden != (how == "forgotten") {
				t.Errorf("%s is %+v", id, ci)
			}
			stack = f.newStack()
			f.report(Report{StackID: stack, HasState: true, Resources: held(false)}, entry)
			if ci := f.only(id); ci.ID != made.ID || ci.Unowned || ci.hidden || ci.StackID != stack {
				t.Errorf("imported, %s is %+v", id, ci)
			}
		}
	}
}

func TestAScanFindsTheCIThatOthersHaveForAResource(t *testing.T) {
	f := newFixture(t)
	entered, err := f.Create(t.Context(), auth.Server, "network", Record{"object_id": "entered", "name": "Ours"})
	if err != nil {
		t.Fatal(err)
	}
	f.sight("network", "entered")
	if ci := f.only("entered"); ci.ID != entered.ID || !ci.Unowned || ci.hidden || ci.Name != "Ours" {
		t.Errorf("what a person entered is %+v", ci)
	}

	// A stack's own script gives its resource another class than the mapping does.
	resources := []Resource{{Address: "n.n", Type: "n", ID: "scripted", Managed: true}}
	f.report(Report{StackID: f.newStack(), HasState: true, Resources: resources},
		`[{"vm_instance": {"attributes": {"object_id": "scripted"}}}]`)
	if intake := f.sight("network", "scripted"); intake.Unowned != 0 || f.only("scripted").LastSeen == nil {
		t.Errorf("what a script reported gave %+v", intake)
	}

	f.sight("cmp_resource", "mapped-later")
	unmapped := f.only("mapped-later")
	f.sight("network", "mapped-later")
	if ci := f.only("mapped-later"); ci.ID != unmapped.ID || ci.Class != networkClass {
		t.Errorf("with a mapping, it is %+v", ci)
	}

	// A script that reports what its stack only reads neither takes it, nor changes it, nor retires it.
	resources = []Resource{{Address: "data.n.n", Type: "n", ID: "mapped-later"}}
	f.report(Report{StackID: f.newStack(), HasState: true, Resources: resources},
		`[{"network": {"attributes": {"object_id": "mapped-later", "install_status": 7}}}]`)
	if ci := f.only("mapped-later"); !ci.Unowned || !ci.hidden || installStatus(ci.Attributes) != "1" {
		t.Errorf("read by a stack, it is %+v", ci)
	}
}
