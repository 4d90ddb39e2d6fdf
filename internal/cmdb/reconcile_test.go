package cmdb

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
	"cmpd/internal/shipped"
)

func TestMain(m *testing.M) {
	code := m.Run()
	pgtest.Stop()
	os.Exit(code)
}

type fixture struct {
	testing.TB
	*Service
	store  *defs.Store
	schema Schema
}

func newFixture(t testing.TB) fixture {
	pool := pgtest.Pool(t)
	key, _ := seal.ParseKey(seal.GenerateKey())
	store := defs.NewStore(pool, key)
	f := fixture{TB: t, Service: New(pool, store), store: store}
	f.shipAll()
	return f
}

func (f *fixture) shipAll() {
	documents, err := shipped.Documents()
	for _, document := range documents {
		if jsonval.At(document.Value, "kind") == "CIClass" {
			err = cmp.Or(err, f.store.Ship(document.Value))
		}
	}
	if f.schema, _ = f.Schema(f.Context(), f.pool); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) newStack() string {
	id := postgres.NewID()
	if _, err := f.pool.Exec(f.Context(), `
		INSERT INTO stacks (id, name, status, item, owner, group_name, account, account_id, location)
		VALUES ($1::text, $1, '', '', '', '', '', '', '')`, id); err != nil {
		f.Fatal(err)
	}
	return id
}

func (f fixture) report(report Report, entries string) (counts Counts) {
	var err error
	if report.Entries, err = f.schema.ParseEntries([]byte(entries)); err == nil {
		report.Place = Place{
			AccountID: cmp.Or(report.Place.AccountID, "1"), AccountName: "dev",
			DatacenterClass: "cmdb_ci_aws_datacenter", Location: cmp.Or(report.Place.Location, "north"),
		}
		err = pgx.BeginFunc(f.Context(), f.pool, func(tx pgx.Tx) (err error) {
			counts, err = f.Reconcile(f.Context(), tx, report)
			return err
		})
	}
	if err != nil {
		f.Error(err)
	}
	return counts
}

func (f fixture) list(query Query) []*CI {
	list, err := f.List(f.Context(), auth.Server, query, postgres.Page{Limit: 1000})
	if err != nil {
		f.Fatal(err)
	}
	return list.Items
}

func TestLiveCIsMatchTheLastStateAndASecondRunChangesNothing(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		stack := f.newStack()
		for range rapid.IntRange(1, 4).Draw(t, "orders") {
			report := Report{StackID: stack, Place: Place{Location: stack}, HasState: true}
			var entries, want []string
			for i, id := range rapid.SliceOfN(rapid.SampledFrom([]string{"-", "", "a", "b"}), 0, 4).Draw(t, "ids") {
				if id == "-" {
					continue
				}
				resource := Resource{Address: fmt.Sprintf("x.n[%d]", i), Type: "x", ID: id, Managed: true}
				class := "cmp_resource"
				if id != "" &&
					!slices.ContainsFunc(report.Resources, func(r Resource) bool { return r.ID == id }) && i%2 == 1 {
					resource.Type, class = "net", "network"
				}
				report.Resources, want = append(report.Resources, resource), append(want, resource.Address+" "+id)
				entries = append(entries,
					fmt.Sprintf(`{%q: {"address": %q, "attributes": {"object_id": %q}}}`, class, resource.Address, id))
			}
			f.report(report, "["+strings.Join(entries, ",")+"]")
			if again := f.report(report, "["+strings.Join(entries, ",")+"]"); again != (Counts{}) {
				t.Fatalf("a second run changed %+v", again)
			}
			var got []string
			for _, ci := range f.list(Query{StackID: stack}) {
				got = append(got, ci.Address+" "+ci.ObjectID)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("the live CIs are %q, want %q", got, want)
			}
		}
	})
}

const subnet = `[{"cloud_subnet": {"attributes": {"object_id": "%s"}, "references": {"network": {"attributes": {"object_id": "net"}}}}}]`

func TestOrdersAtOnceMakeOneCIAndOtherPlacesAnother(t *testing.T) {
	f := newFixture(t)
	var all sync.WaitGroup
	for i := range 6 {
		report := Report{StackID: f.newStack(), Place: Place{Location: []string{"north", "south"}[i%2]}}
		all.Go(func() { f.report(report, fmt.Sprintf(subnet, report.StackID)) })
	}
	all.Wait()
	got := fmt.Sprint(len(f.list(Query{Class: "network"})), len(f.list(Query{Class: "logical_datacenter"})),
		len(f.list(Query{Class: AccountClass})))
	if got != "2 2 1" {
		t.Errorf("networks, datacenters and accounts: %s", got)
	}
	found, err := f.Search(t.Context(), f.pool, Search{
		Caller: auth.Server, Table: "cloud_subnet", Query: "network.object_id=net", Limit: 10,
	})
	if len(found) != 6 || err != nil {
		t.Errorf("a dot-walk found %d subnets: %v", len(found), err)
	}
}

func TestARetiredCIStaysRetired(t *testing.T) {
	f := newFixture(t)
	const network = `[{"network": {"attributes": {"object_id": "net"}}}]`
	made := Report{
		StackID: f.newStack(), HasState: true,
		Resources: []Resource{{Address: "n.n", Type: "n", ID: "net", Managed: true}},
	}
	f.report(made, network)
	if counts := f.report(made, `[{}]`); counts != (Counts{}) {
		t.Errorf("a result that leaves it out changed %+v", counts)
	}
	f.report(Report{StackID: made.StackID, HasState: true}, network)
	f.report(Report{StackID: f.newStack()}, fmt.Sprintf(subnet, "sub"))
	if live := f.list(Query{Class: "network"}); len(live) != 0 {
		t.Fatalf("a mention brought it back: %+v", live[0])
	}
	f.report(made, network)
	if live, retired := f.list(Query{Class: "network"}), f.list(
		Query{Class: "network", Retired: true}); len(live) != 1 || len(retired) != 1 {
		t.Errorf("made again, there are %d live and %d retired", len(live), len(retired))
	}
}

func TestNonsenseIsRefusedWithItsCause(t *testing.T) {
	f := newFixture(t)
	for result, want := range map[string]string{
		`{}`: "not a list", `null`: "not a list", `[1]`: "entry 1: an entry must be an object",
		`[{"cmdb_ci_vm_instnce": {}}]`:      `did you mean "cmdb_ci_vm_instance"`,
		`[{"cmdb_ci_network": {}}]`:         "nothing identifies it",
		`[{"network": {"attribute": {}}}]`:  `did you mean "attributes"`,
		`[{"network": {"attributes": []}}]`: "attributes must be an object",
		`[{}, {"network": {"identification": {"network": {"criterion": {"object_id": ""}}}}}]`: "entry 2: network: the identification of network has no criterion",
	} {
		if _, err := f.schema.ParseEntries([]byte(result)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", result, err, want)
		}
	}
}

func TestACIHasOneHostAndAGlobalOneIsAtHandEverywhere(t *testing.T) {
	f := newFixture(t)
	report := Report{
		StackID: f.newStack(), HasState: true,
		Resources: []Resource{{Address: "x.x", Type: "x", ID: "1", Managed: true}},
	}
	for location, want := range map[string]string{"north": "1 0", "south": "0 1", Global: "1 1"} {
		f.report(report,
			`[{"cmp_resource": {"address": "x.x", "identification": {"aws_datacenter": {"criterion": {"object_id": "`+
				location+`"}}}}}]`)
		var counts []any
		for _, from := range []string{"north", "south"} {
			count, _ := f.Count(t.Context(), f.pool, Search{
				Caller: auth.Server, Table: ResourceClass,
				HostedIn: Hosts{Only: true, AccountIDs: []string{"1"}, Location: from},
			})
			counts = append(counts, count)
		}
		if got := fmt.Sprint(counts...); got != want {
			t.Errorf("in %s, north and south have %s, want %s", location, got, want)
		}
	}
}

func TestTheSameIDInAnotherAccountIsAnotherCI(t *testing.T) {
	f := newFixture(t)
	for _, account := range []string{"1", "2", "1"} {
		f.report(Report{StackID: f.newStack(), Place: Place{AccountID: account}},
			`[{"network": {"attributes": {"object_id": "net"}}}]`)
	}
	if networks := f.list(Query{Class: "network"}); len(networks) != 2 {
		t.Errorf("there are %d networks", len(networks))
	}
}
