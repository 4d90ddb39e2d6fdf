package now_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

const dependsOn = "1a9cb166f1571100a92eb60da2bce5c5"

func TestServiceNowRelationsAndInstances(t *testing.T) {
	s := Start(t)
	web1, subnet := s.SeedMachines()
	Equal(t, s.Now(200, "GET /table/cmdb_rel_type?sys_name=Depends+on::Used+by", nil).At("result.0.sys_id"), dependsOn)

	const instances = "/cmdb/instance/cmdb_ci_linux_server"
	body := Object{"source": "Mine", "attributes": Object{"name": "metal"},
		"outbound_relations": []Object{{"type": dependsOn, "target": web1}},
		"inbound_relations":  []Object{{"type": "Guards::Guarded by", "target": "none"}}}
	s.Now(400, "POST "+instances, body, "inbound_relations[0].target")
	Equal(t, s.Now(200, "GET /v1"+instances, nil).At("result"), "[]")
	body["inbound_relations"] = []Object{{"type": "Guards::Guarded by", "target": subnet}}
	made := s.Now(201, "POST "+instances, body)
	id, outbound := made.Text("result.attributes.sys_id"), made.Text("result.outbound_relations.0.sys_id")
	Equal(t, s.Now(201, "POST "+instances, body).Body, made.Body)
	Equal(t, s.Now(200, "GET "+instances, nil).At("result"), `[{"name":"metal","sys_id":"`+id+`"}]`)
	Equal(t, made.At("result.outbound_relations.0.target"),
		`{"display_value":"web1","link":"`+s.URL+`/api/now/cmdb/instance/cmdb_ci/`+web1+`","value":"`+web1+`"}`)
	guards := made.Text("result.inbound_relations.0.type.value")
	Equal(t, s.Now(200, "GET /table/cmdb_rel_type/"+guards, nil).At("result.child_descriptor"), "Guarded by")
	s.Now(200, "PUT "+instances+"/"+id, Object{"source": "Mine", "attributes": Object{"os": "BSD"}}, `"os":"BSD"`)
	Equal(t, s.Get("/cis/"+id).At("sources.os"), "source Mine")
	s.Now(400, "PATCH "+instances+"/"+id, Object{"attributes": Object{"os": "x"}}, "source")
	s.Now(400, "GET /cmdb/instance/sys_user", nil, "no CI class")
	machine := s.Now(200, "GET /cmdb/instance/cmdb_ci/"+web1+"?sysparm_relation_limit=1", nil)
	Equal(t, machine.At("result.attributes.cloud_subnet.display_value"), "front")
	Equal(t, machine.At("result.inbound_relations"), "[]")

	// A relation that follows from a reference would come back.
	derived := machine.Text("result.outbound_relations.0.sys_id")
	s.Now(409, "DELETE /table/cmdb_rel_ci/"+derived, nil, "follows from")
	s.Now(404, "DELETE "+instances+"/"+id+"/relation/"+derived, nil)
	s.Now(204, "DELETE "+instances+"/"+id+"/relation/"+outbound, nil)
	s.Now(404, "GET /table/cmdb_rel_ci/"+outbound, nil)
	s.Now(201, "POST "+instances+"/"+id+"/relation", Object{"source": "Mine",
		"outbound_relations": []Object{{"type": dependsOn, "target": web1}}}, outbound)

	const table = "/table/cmdb_rel_ci"
	relation := Object{"parent": id, "child": subnet, "type": guards}
	added := s.Now(201, "POST "+table+"?sysparm_display_value=true", relation)
	Equal(t, added.At("result.type.display_value"), "Guards::Guarded by")
	record := table + "/" + added.Text("result.sys_id")
	Equal(t, s.Now(200, "GET "+table+"?sysparm_fields=child.name&sysparm_query=parent.os=BSD^ORDERBYchild.name",
		nil).At("result"), `[{"child.name":"front"},{"child.name":"web1"}]`)
	Equal(t, s.Now(200, "GET "+table+"?sysparm_fields=child.name&sysparm_query=sys_id="+added.Text("result.sys_id"),
		nil).At("result"), `[{"child.name":"front"}]`)
	Equal(t, s.Now(200, "GET "+table+"?sysparm_fields=child.name&sysparm_offset=1&sysparm_query=sys_id="+
		added.Text("result.sys_id")+"^NQparent="+id+"^ORDERBYchild.name", nil).At("result"), `[{"child.name":"web1"}]`)
	s.Now(400, "GET "+table+"?type.colour=red", nil, "type.colour")
	s.Now(400, "PATCH "+record, Object{"child": web1}, "can't change")
	s.Now(400, "POST "+table, Object{"parent": id, "child": id, "type": guards}, "itself")
	s.Now(400, "POST "+table, Object{"parent": id, "child": web1, "type": "x"}, "cmdb_rel_type")
	s.Now(400, "POST "+table, Object{"parent": id, "port": "80"}, "child", "port")
	s.Now(403, "POST /table/cmdb_rel_type", Object{"name": "A::B"})

	// A requester sees a relation only with both of its ends.
	s.Item("text")
	dana := s.User("dana", "requester")
	dana.Order("text", "hers", Object{"text": "x"}, "succeeded")
	s.Order("text", "other", Object{"text": "y"}, "succeeded")
	hers, other := s.CIs("stack=hers", "id")[0], s.CIs("stack=other", "id")[0]
	hidden := s.Record("cmdb_rel_ci", Object{"parent": other, "child": hers, "type": "Hushes::Hushed by"})
	scanned := s.Record("cmdb_ci_vm_instance", Object{"name": "scanned"})
	s.Record("cmdb_rel_ci", Object{"parent": hers, "child": scanned, "type": dependsOn})
	Must(s.Database().Exec(t.Context(), `UPDATE cis SET unowned = true, hidden = true WHERE id = $1`, scanned))
	seen := dana.Now(200, "GET "+table, nil, hers)
	for _, reply := range []Response{seen, dana.Now(200, "GET /table/cmdb_rel_type", nil),
		dana.Now(200, "GET /cmdb/instance/cmdb_ci/"+hers, nil, "Hosted on"),
		dana.Now(200, "GET /table/cmdb_ci_server", nil)} {
		Lacks(t, "a requester's reply", reply.Body, other, web1, scanned, "Hushes", "Guards")
	}
	dana.Now(404, "GET "+table+"/"+hidden, nil)
	dana.Now(404, "DELETE "+record, nil)
	dana.Now(403, "DELETE "+table+"/"+seen.Text("result.0.sys_id"), nil)
	dana.Now(403, "POST "+table, relation)
	dana.Now(403, "PATCH /cmdb/instance/cmdb_ci/"+hers, Object{"source": "Mine"})

	s.Now(204, "DELETE "+record, nil)
	described := "|CI " + id + ", Guards::Guarded by, CI " + subnet
	Contains(t, s.AuditLines(), "|relate"+described, "|unrelate"+described)
}
