package now_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestServiceNowIdentifiesAndReconciles(t *testing.T) {
	s := Start(t)
	const route = "POST /identifyreconcile?sysparm_data_source=Scanner"
	payload := func(cpus string) Object {
		return Object{
			"items": []Object{
				{"className": "cmdb_ci_vm_instance", "values": Object{"name": "web", "object_id": "i-1", "cpus": cpus},
					"lookup": []any{}, "internal_id": "a"},
				{"className": "cmdb_ci_aws_datacenter", "values": Object{"object_id": "eu-west-1"}},
				{"className": "cmdb_ci_cloud_service_account", "values": Object{"object_id": "111122223333"}},
			},
			"relations": []Object{{"parent": 0, "child": 1, "type": "Hosted on::Hosts"},
				{"parent": 1, "child": 2, "type": "Hosted on::Hosts"}},
		}
	}
	operations := func(reply Response) (all []string) {
		for _, outcome := range append(reply.List("result.items"), reply.List("result.relations")...) {
			all = append(all, outcome.Text("operation")+outcome.Text("errorCount"))
		}
		return all
	}
	const inserted = `["INSERT0","INSERT0","INSERT0","INSERT0","INSERT0"]`
	Equal(t, operations(s.Now(200, "POST /identifyreconcile/query?sysparm_data_source=Scanner", payload("2"))),
		inserted)
	failed := s.Now(200, route, payload("many"), "ABANDONED", "cpus", `"hasError":true`)
	Equal(t, operations(failed), `["NO_CHANGE1","NO_CHANGE1","NO_CHANGE1","NO_CHANGE1","NO_CHANGE1"]`)
	Equal(t, s.Now(200, "GET /table/cmdb_ci", nil).At("result"), "[]")

	first := s.Now(200, route, payload("2"), `"errors":[]`)
	id := first.Text("result.items.0.sysId")
	Equal(t, operations(first), inserted)
	Equal(t, operations(s.Now(200, route, payload("2"), id)),
		`["NO_CHANGE0","NO_CHANGE0","NO_CHANGE0","NO_CHANGE0","NO_CHANGE0"]`)
	Equal(t, operations(s.Now(200, "POST /identifyreconcile/query", payload("8"), id))[0], "UPDATE0")
	Equal(t, s.Now(200, "GET /table/cmdb_ci/"+id, nil).At("result.cpus"), "2")
	Equal(t, operations(s.Now(200, route, payload("4"), id))[0], "UPDATE0")
	Equal(t, s.Now(200, "GET /table/cmdb_ci/"+id, nil).At("result.cpus"), "4")
	Equal(t, s.Get("/cis/"+id).At("sources.cpus"), "source Scanner")

	s.Now(200, route,
		`{"items": [{"className": "none", "values": {"name": "x"}}, {"className": "cmdb_ci"}], "relations": [{"parent": 0, "child": 7}]}`,
		"there is no CI class", "nothing identifies it", "indexes of two items")
	s.Now(400, "POST /identifyreconcile", payload("2"), "sysparm_data_source")
	s.Now(400, route, Object{}, "items: this is required")
	s.Now(400, route, `{"items": [{"related": [{}], "setings": {}}], "relations": [{"child": 1}]}`, "related",
		"setings", "parent and child")

	keyed := func(class, name, more string) string {
		return `{"items": [{"className": "` + class + `", "values": {"name": "` + name + `"}, ` + more + `
			"sys_object_source_info": {"source_name": "Scanner", "source_native_key": "k"}}]}`
	}
	id = s.Now(200, route, keyed("cmdb_ci_cmp_resource", "one", ""), "INSERT").Text("result.items.0.sysId")
	s.Now(200, route, keyed("cmdb_ci_logical_datacenter", "two", `"settings": {"updateWithoutSwitch": true},`),
		id, `"UPDATE"`, "cmdb_ci_cmp_resource")
	s.Now(200, route, keyed("cmdb_ci_logical_datacenter", "two", ""), id, "UPDATE_WITH_SWITCH")
	s.Now(200, route, keyed("cmdb_ci_aws_datacenter", "two", ""), id, "UPDATE_WITH_UPGRADE")

	const pair = `{"items": [{"className": "cmdb_ci_cloud_subnet", "internal_id": "s", "values": {"name": "s"}},
		{"className": "cmdb_ci_network", "internal_id": "n", "values": {"name": "n"}}],`
	both := s.Now(200, route, pair+`"relations": [{"parent_id": "s", "child_id": "n", "type": "Uses::Used by"}],
		"referenceItems": [{"referenced": "n", "referencedBy": "s", "referenceField": "network"}]}`, `"inputIndices":[1]`)
	Equal(t, operations(both), `["INSERT0","INSERT0","INSERT0"]`)
	Equal(t, s.Get("/cis/"+both.Text("result.items.0.sysId")).At("attributes.network"), both.Text("result.items.1.sysId"))
	s.Now(400, route, pair+`"relations": [{"parent_id": "s", "child_id": "x"}]}`, "child_id", "exactly one item")
	s.Now(413, route, Object{"items": make([]Object, 1001)})
}
