package e2e

import (
	"encoding/csv"
	"net/url"
	"strings"
	"testing"
)

// toyCloud maps terraform_data to a class of an admin's own, by what its input says.
const toyCloud = `
kind: CIClass
name: u_rack
parent: vm_instance
attributes: {slots: integer, feeds: {type: reference, class: u_rack}, u_rack: {type: reference, class: u_rack}}
---
kind: ResourceMapping
name: terraform_data
class: u_rack
object_id: input.value.id
attributes: {name: input.value.name, slots: input.value.slots, tags: input.value.tags}
references: [{class: u_rack, object_id: input.value.uses}]
`

const racks = `
variable "racks" { type = any }
resource "terraform_data" "rack" {
  for_each = var.racks
  input    = merge(each.value, { id = each.key })
}
resource "terraform_data" "monitor" {
  count      = length(var.racks) > 1 ? 1 : 0
  depends_on = [terraform_data.rack]
}`

func startWithRacks(t *testing.T) *server {
	s := start(t)
	s.apply(toyCloud)
	s.publish("racks", write(t, "main.tf", racks))
	s.cli("order", "racks", "--stack", "base", "--group", "infra", "--set", "racks={power: {name: Power, slots: '4', tags: {Cost Center: '7'}}}")
	s.cli("order", "racks", "--stack", "app", "--set", `racks={a: {name: "=1+1", slots: 10, uses: power}, b: {name: B, slots: 2}}`)
	return s
}

func TestAnAdminsClassCanBeQueriedAndFollowed(t *testing.T) {
	s := startWithRacks(t)
	equal(t, s.cis("class=vm_instance", "attributes.slots"), `["10","2","4"]`)
	equal(t, s.cis("query="+url.QueryEscape("slots>3^tags.Cost Center=7"), "name"), `["Power"]`)
	page := s.get("/cis?class=u_rack&query=ORDERBYDESCslots&limit=2")
	equal(t, s.get("/cis?class=u_rack&query=ORDERBYDESCslots&limit=2&cursor="+page.text("next")).at("items.0.name"), "B")
	contains(t, s.cliFails("get", "cis", "--query", "slot=1"), `did you mean "slots"`)

	// The mapping's reference crosses to the other stack, and the state's own dependency adds the monitor.
	equal(t, strings.Join(strings.Fields(s.cli("impact", "Power")), " "),
		"DEPTH CLASS NAME OBJECT_ID STACK OWNER GROUP 1 u_rack =1+1 a app admin - 2 cmdb_ci_cmp_resource terraform_data.monitor[0] "+
			s.cis("class=cmp_resource", "object_id")[0]+" app admin -")
	contains(t, s.cli("impact", "power", "--depth", "1", "-o", "json"), `"truncated": false`)
	account := s.cis("class=cloud_service_account", "id")[0]
	equal(t, len(s.get("/cis/"+account+"/impact").list("items")), "5")
	equal(t, s.get("/cis/"+account+"/impact?limit=2").at("truncated"), "true")

	rows := must(csv.NewReader(strings.NewReader(s.cli("get", "cis", "--query", "object_id=a", "-o", "csv"))).ReadAll())
	equal(t, rows[0][:4], `["id","class","name","object_id"]`)
	equal(t, rows[1][1:4], `["u_rack","'=1+1","a"]`)

	s.cli("update", "app", "--set", "racks={a: {name: A, slots: 10}}")
	contains(t, s.cli("impact", "power"), "Nothing depends on it")
	contains(t, s.cli("get", "history", "a"), "updated", "admin", `"from":"=1+1"`, "created")
	equal(t, s.get("/cis/"+s.cis("query=object_id=a", "id")[0]+"/history").at("items.0.order_number"), "3")
	contains(t, s.cliFails("update", "app", "--set", "racks={a: {slots: many}}"), "the attribute slots of u_rack", "of type integer")

	s.expect(409, "DELETE /ci-classes/u_rack", nil, "ResourceMapping terraform_data")
	s.cli("delete", "resource-mapping", "terraform_data")
	s.expect(409, "DELETE /ci-classes/u_rack", nil, "has CIs")
	s.refused("kind: CIClass\nname: u_rack\nparent: network\nattributes: {slots: string, name: string, b: text}",
		"parent can't change", "it is integer", "every CI has", `"text" is not known`)
	s.refused("kind: CIClass\nname: u_a\nparent: u_b\n---\nkind: CIClass\nname: u_b\nparent: u_a", "below itself")
}

func TestADataSourceRelatesToAnotherStacksCI(t *testing.T) {
	s := start(t)
	s.item("text")
	s.order("text", "t", nil, "succeeded")
	id := s.cis("stack=t", "object_id")[0]
	state := `{"version": 4, "resources": [
		{"mode": "data", "type": "terraform_data", "name": "theirs", "instances": [{"attributes": {"id": "` + id + `"}}]},
		{"mode": "managed", "type": "x", "name": "ours", "instances": [{"attributes": {"id": "1"}, "dependencies": ["data.terraform_data.theirs"]}]}]}`
	contains(t, s.cli("script", "test", "Terraform Deploy Processor", "--state", write(t, "s", savedOnWindows(state))+"/s", "--account", "local"),
		"cmdb_ci_cmp_resource x.ours would be created", "new relation: x.ours depends on terraform_data.note")
	equal(t, len(s.cis("class=cmp_resource", "id")), "1")
}

func TestAProcessorReadsTheCMDBAndCanBeTried(t *testing.T) {
	s := startWithRacks(t)
	s.script("Reader", "response_processor", processor(`
var gr = new GlideRecord('u_rack');
gr.addQuery('slots', '>', 3).addOrCondition('name', 'B');
gr.addEncodedQuery('object_id!=nothing');
gr.addNotNullQuery('name');
gr.orderByDesc('slots');
gr.query();
var names = [];
while (gr.next()) { names.push(gr.getValue('name') + ':' + gr.slots + ':' + gr.short_description.nil()); }
gs.info(names.join(' '));
gr.get('object_id', 'a');
gs.info('uses {0}, {1}, {2}', gr.u_rack.name, gr.getDisplayValue('u_rack'), gr.u_rack.getRefRecord().getValue('tags'));
gr.get('object_id', 'power');
gs.info('empty [{0}] {1} ' + gr.tags, gr.u_rack.u_rack.name, !gr.u_rack);
var by = new GlideAggregate('u_rack');
by.addNotNullQuery('feeds').addOrCondition('object_id', 'a');
by.addAggregate('COUNT', 'u_rack');
by.query();
by.next();
gs.info('grouped {0} {1}', by.u_rack.name, by.getDisplayValue('u_rack'));
var ga = new GlideAggregate('cmdb_ci');
ga.addQuery('slots', 'IN', '2,4,10');
ga.addAggregate('COUNT');
ga.addAggregate('SUM', 'slots');
ga.groupBy('sys_class_name');
ga.query();
while (ga.next()) { gs.info('{0} has {1} with {2}', ga.sys_class_name, ga.getAggregate('COUNT'), ga.getAggregate('SUM', 'slots')); }
try { gs.eventQueue('x'); } catch (e) { gs.warn(e.message); }
return JSON.stringify([{u_rack: {attributes: {object_id: 'b', slots: 3}}}]);`))
	contains(t, s.cli("script", "test", "Reader", "--stack", "app"),
		"=1+1:10:true Power:4:true B:2:true", `uses Power, Power, {"Cost Center":"7"}`, `empty [] true {"Cost Center":"7"}`, "grouped Power Power", "u_rack has 3 with 16", "gs.eventQueue() is not available",
		"u_rack B would be updated\n  slots: 2 -> 3", "1 CIs would change")
	equal(t, s.cis("query=object_id=b", "attributes.slots"), `["2"]`)
	contains(t, s.cli("script", "test", "Terraform Deploy Processor", "--stack", "app"), "0 CIs would change")
	contains(t, s.cli("script", "test", "Terraform Destroy Processor", "--stack", "app", "--destroy"), "would be retired", "3 CIs would change")

	s.script("Reader", "response_processor", processor("var gr = new GlideRecord('u_rack');\ngr.addQuery('slot', 1);\ngr.query();"))
	contains(t, s.cliFails("script", "test", "Reader", "--stack", "app"), `"Reader" failed at line 4`, `no column "slot"`)
	contains(t, s.cliFails("script", "test", "Reader", "--state", write(t, "s", "{")+"/s"), "reading state")
}

func TestAResourceKeepsItsCIWhenItGetsAMapping(t *testing.T) {
	s := start(t)
	s.publish("racks", write(t, "main.tf", racks))
	s.cli("order", "racks", "--stack", "r", "--set", "racks={a: {name: A, tags: {team: web}}}")
	id := s.cis("stack=r", "id")[0]
	s.expect(200, "PATCH api/now/table/cmdb_ci/"+id, object{"short_description": "Ours"})
	s.apply(toyCloud)
	s.cli("update", "r")
	equal(t, s.cis("stack=r", "id"), `["`+id+`"]`)
	ci := s.get("/cis/" + id)
	equal(t, []string{ci.text("class"), ci.text("object_id"), ci.text("attributes.short_description")}, `["u_rack","a","Ours"]`)
	contains(t, s.cli("get", "ci-class", "vm_instance"), "cpus")

	// A person's tag and reference both count.
	feeder := s.expect(201, "POST api/now/table/u_rack", object{"name": "Feeder"}).text("result.sys_id")
	s.expect(200, "PATCH api/now/table/cmdb_ci/"+id, object{"tags": `{"team": "web", "floor": "2"}`, "feeds": feeder})
	s.expect(409, "PATCH api/now/table/cmdb_ci/"+id, object{"state": "terminated"})
	s.cli("update", "r", "--set", "racks={a: {name: A, tags: {team: db}}}")
	equal(t, s.get("/cis/"+id).at("attributes.tags"), `{"floor":"2","team":"db"}`)
	equal(t, s.get("/cis/"+feeder+"/impact").at("items.0.id"), id)

	contains(t, s.cli("order", "racks", "--stack", "twin", "--set", "racks={a: {name: A}}"), "1 of these CIs were another stack's")
	s.cli("delete", "resource-mapping", "terraform_data")
	s.cli("update", "twin")
	equal(t, s.cis("stack=twin", "class"), `["cmdb_ci_cmp_resource"]`)
}
