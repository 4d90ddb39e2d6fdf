package api_test

import (
	"encoding/csv"
	"net/url"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// toyCloud maps thing to a class of an admin's own, by what its input says.
const toyCloud = `
kind: CIClass
name: u_rack
parent: vm_instance
attributes: {slots: integer, feeds: {type: reference, class: u_rack}, u_rack: {type: reference, class: u_rack}}
---
kind: ResourceMapping
name: thing
class: u_rack
object_id: input.id
attributes: {name: input.value.name, slots: input.value.slots, tags: input.value.tags}
references: [{class: u_rack, object_id: input.value.uses}]
`

const racks = `
variables: [{name: racks}]
---
resources:
{{- range $id, $rack := .racks}}
  - {name: rack, key: {{json $id}}, input: {id: {{json $id}}, value: {{json $rack}}}}
{{- end}}
{{- if gt (len .racks) 1}}
  - {name: monitor, key: 0, depends_on: [thing.rack]}
{{- end}}`

func startWithRacks(t *testing.T) *Server {
	s := Start(t)
	s.Apply(toyCloud)
	s.Publish("racks", FakeTemplate(t, racks))
	s.CLI("order", "racks", "--stack", "base", "--group", "infra", "--set",
		"racks={power: {name: Power, slots: '4', tags: {Cost Center: '7'}}}")
	s.CLI("order", "racks", "--stack", "app", "--set",
		`racks={a: {name: "=1+1", slots: 10, uses: power}, b: {name: B, slots: 2}}`)
	return s
}

func TestAnAdminsClassCanBeQueried(t *testing.T) {
	s := startWithRacks(t)
	Equal(t, s.CIs("class=vm_instance", "attributes.slots"), `["10","2","4"]`)
	Equal(t, s.CIs("query="+url.QueryEscape("slots>3^tags.Cost Center=7"), "name"), `["Power"]`)
	page := s.Get("/cis?class=u_rack&query=ORDERBYDESCslots&limit=2")
	Equal(t, s.Get("/cis?class=u_rack&query=ORDERBYDESCslots&limit=2&cursor="+page.Text("next")).At("items.0.name"),
		"B")
	Contains(t, s.CLIFails("get", "cis", "--query", "slot=1"), `did you mean "slots"`)
}

func TestImpactFollowsReferencesAndDependenciesAcrossStacks(t *testing.T) {
	s := startWithRacks(t)
	// The mapping's reference crosses to the other stack, and the state's own dependency adds the monitor.
	Equal(t, strings.Join(strings.Fields(s.CLI("impact", "Power")), " "),
		"DEPTH CLASS NAME OBJECT_ID STACK OWNER GROUP 1 u_rack =1+1 a app admin - 2 cmdb_ci_cmp_resource thing.monitor[0] "+
			s.CIs("class=cmp_resource", "object_id")[0]+" app admin -")
	Contains(t, s.CLI("impact", "power", "--depth", "1", "-o", "json"), `"truncated": false`)
	account := s.CIs("class=cloud_service_account", "id")[0]
	Equal(t, len(s.Get("/cis/"+account+"/impact").List("items")), "5")
	Equal(t, s.Get("/cis/"+account+"/impact?limit=2").At("truncated"), "true")
}

func TestCIsAreExportedAsCSVWithNoFormula(t *testing.T) {
	s := startWithRacks(t)
	rows := Must(csv.NewReader(strings.NewReader(s.CLI("get", "cis", "--query", "object_id=a", "-o", "csv"))).ReadAll())
	Equal(t, rows[0][:4], `["id","class","name","object_id"]`)
	Equal(t, rows[1][1:4], `["u_rack","'=1+1","a"]`)
}

func TestAnUpdateChangesACIAndItsHistorySaysHow(t *testing.T) {
	s := startWithRacks(t)
	s.CLI("update", "app", "--set", "racks={a: {name: A, slots: 10}}")
	Contains(t, s.CLI("impact", "power"), "Nothing depends on it")
	Contains(t, s.CLI("get", "history", "a"), "updated", "admin", ": =1+1 -> ", "created")
	Equal(t, s.Get("/cis/"+s.CIs("query=object_id=a", "id")[0]+"/history").At("items.0.order_number"), "3")
	Contains(t, s.CLIFails("update", "app", "--set", "racks={a: {slots: many}}"), "the attribute slots of u_rack",
		"of type integer")
}

func TestAClassInUseCannotBeDeletedOrReshaped(t *testing.T) {
	s := startWithRacks(t)
	s.Expect(409, "DELETE /ci-classes/u_rack", nil, "ResourceMapping thing")
	s.CLI("delete", "resource-mapping", "thing")
	s.Expect(409, "DELETE /ci-classes/u_rack", nil, "has CIs")
	s.Refused("kind: CIClass\nname: u_rack\nparent: network\nattributes: {slots: string, name: string, b: text}",
		"parent can't change", "it is integer", "every CI has", `"text" is not known`)
	s.Refused("kind: CIClass\nname: u_a\nparent: u_b\n---\nkind: CIClass\nname: u_b\nparent: u_a", "below itself")
}

func TestAProcessorReadsTheCMDBAndCanBeTried(t *testing.T) {
	s := startWithRacks(t)
	s.Script("Reader", "response_processor", Processor(`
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
	Contains(t, s.CLI("script", "test", "Reader", "--stack", "app"),
		"=1+1:10:true Power:4:true B:2:true", `uses Power, Power, {"Cost Center":"7"}`,
		`empty [] true {"Cost Center":"7"}`, "grouped Power Power", "u_rack has 3 with 16",
		"gs.eventQueue() is not available",
		"u_rack B would be updated\n  slots: 2 -> 3", "1 CIs would change")
	Equal(t, s.CIs("query=object_id=b", "attributes.slots"), `["2"]`)
	Contains(t, s.CLI("script", "test", "Terraform Deploy Processor", "--stack", "app"), "0 CIs would change")
	Contains(t, s.CLI("script", "test", "Terraform Destroy Processor", "--stack", "app", "--destroy"),
		"would be retired", "3 CIs would change")

	s.Script("Reader", "response_processor",
		Processor("var gr = new GlideRecord('u_rack');\ngr.addQuery('slot', 1);\ngr.query();"))
	Contains(t, s.CLIFails("script", "test", "Reader", "--stack", "app"), `"Reader" failed at line 4`,
		`no column "slot"`)
	Contains(t, s.CLIFails("script", "test", "Reader", "--state", Write(t, "s", "{")+"/s"), "reading state")
}

func TestAResourceKeepsItsCIWhenItGetsAMapping(t *testing.T) {
	s := Start(t)
	s.Publish("racks", FakeTemplate(t, racks))
	s.CLI("order", "racks", "--stack", "r", "--set", "racks={a: {name: A, tags: {team: web}}}")
	id := s.CIs("stack=r", "id")[0]
	s.Expect(200, "PATCH api/now/table/cmdb_ci/"+id, Object{"short_description": "Ours"})
	s.Apply(toyCloud)
	s.CLI("update", "r")
	Equal(t, s.CIs("stack=r", "id"), `["`+id+`"]`)
	ci := s.Get("/cis/" + id)
	Equal(t, []string{ci.Text("class"), ci.Text("object_id"), ci.Text("attributes.short_description")},
		`["u_rack","a","Ours"]`)
	Contains(t, s.CLI("get", "ci-class", "vm_instance"), "cpus")

	// A person's tag and reference both count.
	feeder := s.Expect(201, "POST api/now/table/u_rack", Object{"name": "Feeder"}).Text("result.sys_id")
	s.Expect(200, "PATCH api/now/table/cmdb_ci/"+id, Object{"tags": `{"team": "web", "floor": "2"}`, "feeds": feeder})
	s.Expect(409, "PATCH api/now/table/cmdb_ci/"+id, Object{"state": "terminated"})
	s.CLI("update", "r", "--set", "racks={a: {name: A, tags: {team: db}}}")
	Equal(t, s.Get("/cis/"+id).At("attributes.tags"), `{"floor":"2","team":"db"}`)
	Equal(t, s.Get("/cis/"+feeder+"/impact").At("items.0.id"), id)

	Contains(t, s.CLI("order", "racks", "--stack", "twin", "--set", "racks={a: {name: A}}"),
		"1 of these CIs were another stack's")
	s.CLI("delete", "resource-mapping", "thing")
	s.CLI("update", "twin")
	Equal(t, s.CIs("stack=twin", "class"), `["cmdb_ci_cmp_resource"]`)
}
