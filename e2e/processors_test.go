package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func processor(body string) string {
	return "function processResponse(response, account, ldc, correlationId, step, requestor, stackId) {\n" + body + "\n}"
}

func TestABadScriptFailsItsOrderAndARetryNeedsNoSecondApply(t *testing.T) {
	s := start(t)
	s.item("slow")
	s.script("Ours", "response_processor", processor(`throw new Error("boom");`))
	s.operation("CreateStack", step("deploy", nil, object{"response_processors": []string{"Terraform Deploy Processor", "Ours"}}))
	dir := write(t, "go", "")
	order := s.order("slow", "s", object{"dir": dir}, "failed")
	contains(t, order.text("error"), `the script "Ours" failed at line 2: Error: boom`)

	for _, bad := range [][2]string{
		{"var i = 0;\nwhile (true) { i++; }", "at line 3: it ran longer than 10 s"},
		{"var all = []; while (true) all.push(new ArrayBuffer(64e6));", "memory"},
		{"return 'nonsense';", "not JSON"},
		{`return '[{"cmdb_ci_vm_instance": {"address": "no.such", "attributes": {"object_id": "x"}}}]';`, "not in the state"},
	} {
		s.script("Ours", "response_processor", processor(bad[0]))
		order = s.retry(order, "failed")
		contains(t, order.text("error"), `the script "Ours"`, bad[1])
	}
	equal(t, s.stack("s").at("status"), "error")
	equal(t, s.cis("stack=s", "id"), "[]")
	equal(t, len(s.get("/stacks/s/state").list("resources")), "2")

	s.script("Ours", "response_processor", processor(`gs.info("mended"); return "[]";`))
	log := s.cli("retry", order.text("number"))
	contains(t, log, "[Ours] info: mended", "CMDB: 4 created")
	if strings.Contains(log, "Terraform 1.") {
		t.Errorf("the engine ran again:\n%s", log)
	}
	equal(t, s.stack("s").at("status"), "active")
	equal(t, s.stack("s").at("revision"), "1")
	equal(t, string(must(os.ReadFile(filepath.Join(dir, "0")))), "made\n")
}

func TestAProcessorsOwnEntriesBecomeCIs(t *testing.T) {
	s := start(t)
	s.item("text")
	s.script("Ours", "response_processor", processor(`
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
	s.operation("CreateStack", step("deploy", nil, object{"response_processors": []string{"Ours"}}))
	s.order("text", "t", object{"text": "a\x00b", "serial": number("9007199254740993")}, "succeeded")
	vm := s.get("/cis?stack=t").at("items.0")
	equal(t, []string{vm.text("name"), vm.text("address"), vm.text("attributes.serial")}, "[\"a\ufffdb\",\"terraform_data.note\",\"9007199254740993\"]")
	equal(t, s.relations(vm), `["vm_instance Hosted on::Hosts logical_datacenter","vm_instance Provisioned From::Provisioned os_template"]`)

	s.update("t", object{"text": "renamed"}, "succeeded")
	equal(t, s.get("/cis/"+vm.text("id")).at("name"), "renamed")
	s.destroy("t")
	equal(t, s.get("/cis/"+vm.text("id")).at("retired"), "true")
	equal(t, s.cis("class=os_template", "name"), `["Debian"]`)
}
