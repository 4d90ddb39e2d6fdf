package cmdb

import (
	"strings"
	"testing"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

func (f *fixture) apply(classes ...Class) (err error) {
	var documents []any
	for _, class := range classes {
		class.Kind = "CIClass"
		documents = append(documents, jsonval.Of(class))
	}
	if _, err = f.store.Apply(f.Context(), admin, defs.Batch{Documents: documents}); err == nil {
		f.schema, err = f.Schema(f.Context(), f.pool)
	}
	return err
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(jsonval.Text(err), err)
	}
}

func classOf(name, parent string, attributes map[string]Column) Class {
	return Class{Header: defs.Header{Name: name}, Parent: parent, Attributes: attributes}
}

// firstRelease ships only what release 0.1 did.
func firstRelease(t *testing.T, key *seal.Key, today Schema) fixture {
	pool := pgtest.Pool(t)
	store := defs.NewStore(pool, key)
	f := fixture{TB: t, Service: New(pool, store), store: store}
	for name, attributes := range fixedClasses {
		class := classOf(name, today[name].Parent, map[string]Column{})
		class.Kind = "CIClass"
		for _, attribute := range attributes {
			class.Attributes[attribute] = today[name].Attributes[attribute]
		}
		f.must(store.Ship(jsonval.Of(class)))
	}
	return f
}

// rivals takes each name that has been shipped since release 0.1, with another parent and another type. The attributes
// are declared in the class itself, or else above or below it.
func rivals(today Schema, where string) (classes []Class, attributes map[string][]string) {
	attributes = map[string][]string{}
	above := map[string]Column{}
	for _, name := range defs.Keys(today) {
		class, columns := today[name], map[string]Column{}
		for attribute, column := range class.Attributes {
			// Only a user's class has a user's parent. A query walks through a reference that no user has declared.
			if column.yields && (where != "above" || class.yields) && (where != "nowhere" || column.Type != Reference) {
				columns[attribute], above[attribute] = Column{Type: Object}, Column{Type: Object}
			}
		}
		parent, holder := class.Parent, name
		if class.yields {
			parent = "u_hardware"
		}
		switch where {
		case "itself":
			classes = append(classes, classOf(name, parent, columns))
		case "below":
			holder = "u_" + name
			classes = append(classes, classOf(name, parent, nil), classOf(holder, name, columns))
		default:
			classes = append(classes, classOf(name, parent, nil))
		}
		if len(columns) > 0 {
			attributes[holder] = defs.Keys(columns)
		}
	}
	if where != "above" {
		above = nil
	}
	return append(classes, classOf("u_hardware", "", above)), attributes
}

func TestWhatWasShippedLaterYieldsToAUsersClasses(t *testing.T) {
	today := newFixture(t).schema
	key, _ := seal.ParseKey(seal.GenerateKey())
	for _, where := range []string{"itself", "above", "below", "nowhere"} {
		t.Run(where, func(t *testing.T) {
			classes, attributes := rivals(today, where)
			fill := func(f *fixture) {
				for class, names := range attributes {
					values := Record{"name": class}
					for _, name := range names {
						values[name] = Record{"key": class}
					}
					_, err := f.Create(t.Context(), admin, class, values)
					f.must(err)
				}
			}
			finds := func(f *fixture, want int) {
				for class, names := range attributes {
					query := strings.Join(append(names, ""), ".key="+class+"^") + "name=" + class
					if got := len(f.list(Query{Class: class, Encoded: query})); got != want {
						t.Errorf("%s has %d CIs with %s, want %d", class, got, query, want)
					}
				}
			}
			old := firstRelease(t, key, today)
			old.must(old.apply(classes...))
			fill(&old)
			old.store = defs.NewStore(old.pool, key)
			old.Service = New(old.pool, old.store)
			old.shipAll()
			finds(&old, 1)
			old.must(old.apply(classes...))
			fill(&old)
			finds(&old, 2)

			fresh := newFixture(t)
			fresh.must(fresh.apply(classes...))
			fill(&fresh)
			fresh.must(fresh.apply(classes...))
			finds(&fresh, 1)
		})
	}
}

func TestAShippedClassYieldsOnlyWhereNothingBreaks(t *testing.T) {
	f := newFixture(t)
	_, err := f.Create(t.Context(), admin, "cmdb_ci_linux_server", Record{"name": "metal"})
	f.must(err)
	for what, class := range map[string]Class{
		"a parent, with CIs below":  classOf("cmdb_ci_server", "network", nil),
		"a parent of the first set": classOf("cmdb_ci_aws_datacenter", "network", nil),
		"a type of the first set":   classOf("u_vm", "vm_instance", map[string]Column{"cpus": {Type: List}}),
	} {
		if f.apply(class) == nil {
			t.Errorf("%s was changed", what)
		}
	}
	if _, err := f.Create(t.Context(), admin, "cloud_log_group", Record{"retention_days": "long"}); err == nil {
		t.Error("a shipped class took a value of another type")
	}

	// What the shipped mappings report, and a user's type can't hold, fails no order.
	f.must(f.apply(classOf(RootClass, "", map[string]Column{"host_name": {Type: Integer}, PartOf: {Type: String}})))
	stack := f.newStack()
	f.report(Report{StackID: stack}, `[{"vm_instance": {"references": {}, "attributes":
		{"object_id": "i", "host_name": "web", "fqdn": "web.test", "part_of": "billing"}}}]`)
	got := f.list(Query{StackID: stack, Encoded: "part_of=billing", OnlyWholes: true})[0].Attributes
	if got["host_name"] != nil || got["fqdn"] != "web.test" {
		t.Errorf("the machine has %v", got)
	}

	// A user's class with no CIs can be deleted, as it could before one of its name was shipped.
	f.must(f.apply(classOf("cmdb_ci_route", "network", map[string]Column{"destination": {Type: List}})))
	f.must(f.store.Delete(t.Context(), admin, f.Classes.Ref("cmdb_ci_route"), nil))
}
