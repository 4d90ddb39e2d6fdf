package blocks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestABadScriptFailsItsOrderAndARetryNeedsNoSecondApply(t *testing.T) {
	s := Start(t)
	s.Item("slow")
	s.Script("Ours", "response_processor", Processor(`throw new Error("boom");`))
	s.Operation("CreateStack",
		Step("deploy", nil, Object{"response_processors": []string{"Terraform Deploy Processor", "Ours"}}))
	order := s.Order("slow", "s", nil, "failed")
	Contains(t, order.Text("error"), `the script "Ours" failed at line 2: Error: boom`)

	for _, bad := range [][2]string{
		{"var i = 0;\nwhile (true) { i++; }", "at line 3: it ran longer than 10 s"},
		{"var all = []; while (true) all.push(new ArrayBuffer(64e6));", "memory"},
		{"return 'nonsense';", "not JSON"},
		{`return '[{"cmdb_ci_vm_instance": {"address": "no.such", "attributes": {"object_id": "x"}}}]';`,
			"not in the state"},
	} {
		s.Script("Ours", "response_processor", Processor(bad[0]))
		order = s.Retry(order, "failed")
		Contains(t, order.Text("error"), `the script "Ours"`, bad[1])
	}
	Equal(t, s.Stack("s").At("status"), "error")
	Equal(t, s.CIs("stack=s", "id"), "[]")
	Equal(t, len(s.Get("/stacks/s/state").List("resources")), "4")

	s.Script("Ours", "response_processor", Processor(`gs.info("mended"); return "[]";`))
	log := s.CLI("retry", order.Text("number"))
	Contains(t, log, "[Ours] info: mended", "CMDB: 4 created")
	Equal(t, s.Cloud.TakeCalls(), `["apply s"]`)
	Equal(t, s.Stack("s").At("status"), "active")
	Equal(t, s.Stack("s").At("revision"), "1")
	Equal(t, s.Cloud.Things("s"), SlowInFull)
}

func TestAProcessorsOwnEntriesBecomeCIs(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Script("Ours", "response_processor", Processor(`
var state = JSON.parse(JSON.parse(response).terraform.state);
var chain = function (cls, id) {
  var ids = {cmdb_ci_cloud_service_account: {criterion: {object_id: account}}, cmdb_ci_logical_datacenter: {criterion: {object_id: ldc}}};
  ids[cls] = {criterion: {object_id: id}};
  return ids;
};
return JSON.stringify([{cmdb_ci_vm_instance: {
  validator: "virtual_machine_create_update_validator", validator_overrides: {},
  identification: chain("cmdb_ci_vm_instance", state.resources[0].instances[0].attributes.id),
  attributes: {name: state.outputs.text.value, cpus: 2, serial: state.outputs.serial.value},
  references: {cmdb_ci_os_template: {identification: chain("cmdb_ci_os_template", "img-1"), attributes: {name: "Debian"}}}
}}]);`))
	s.Operation("CreateStack", Step("deploy", nil, Object{"response_processors": []string{"Ours"}}))
	s.Order("text", "t", Object{"text": "a\x00b", "serial": Number("9007199254740993")}, "succeeded")
	vm := s.Get("/cis?stack=t").At("items.0")
	Equal(t, []string{vm.Text("name"), vm.Text("address"), vm.Text("attributes.serial")},
		"[\"a\ufffdb\",\"thing.note\",\"9007199254740993\"]")
	Equal(t, s.Relations(vm),
		`["vm_instance Hosted on::Hosts logical_datacenter","vm_instance Provisioned From::Provisioned os_template"]`)

	s.Update("t", Object{"text": "renamed"}, "succeeded")
	Equal(t, s.Get("/cis/"+vm.Text("id")).At("name"), "renamed")
	s.Destroy("t")
	Equal(t, s.Get("/cis/"+vm.Text("id")).At("retired"), "true")
	Equal(t, s.CIs("class=os_template", "name"), `["Debian"]`)
}
