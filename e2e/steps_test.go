package e2e

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const reserve = "POST /api/subnets/office/reservations"

func released(id string) string { return "DELETE /api/reservations/" + id }

func TestIPAMExampleHoldsAnAddressForTheLifeOfAStack(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	order := s.order("host", "web", nil, "succeeded")
	equal(t, order.at("steps.0.response"), `{"address":"10.0.0.1","id":"r1"}`)
	equal(t, ipam.took(), reserve)

	equal(t, stepStatuses(s.update("web", object{"role": "db"}, "succeeded")), "deploy succeeded")
	equal(t, s.stack("web").at("outputs.address"), "10.0.0.1")
	s.update("web", object{"role": "broken"}, "failed")
	equal(t, ipam.took(), "")

	// A second destroy is no retry of the first, and still knows what that one released.
	s.editSteps(1, func(steps []any) []any { return append(steps, s.gate(false)) })
	ipam.next("DELETE", answer(503, "busy"))
	s.operate("web", object{"operation": "DeleteStack"}, "failed")
	equal(t, ipam.took(), released("r1")+"; "+released("r1"))
	contains(t, s.update("web", object{"role": "web"}, "failed").text("error"), "Reserve of Addresses was undone")
	s.gate(true)
	equal(t, stepStatuses(s.destroy("web")), "destroy succeeded, release skipped, gate succeeded")
	equal(t, ipam.took(), "")
	if strings.Contains(s.replies.String()+s.log(), ipamToken) {
		t.Error("the token was shown")
	}
}

func TestIPAMExampleReleasesOnceAfterAFailure(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	order := s.order("host", "bad", object{"role": "broken"}, "failed")
	equal(t, stepStatuses(order), "reserve undone succeeded, deploy failed")
	equal(t, ipam.took(), reserve+"; "+released("r1"))
	equal(t, s.stack("bad").at("status"), "error")
	equal(t, s.cis("stack=bad", "address"), `["terraform_data.host"]`)

	s.retry(order, "failed")
	equal(t, ipam.took(), reserve+"; "+released("r2"))
	equal(t, stepStatuses(s.destroy("bad")), "destroy succeeded, release skipped")
	equal(t, ipam.took(), "")

	// A refusal changed nothing. After a 500, nobody knows.
	ipam.next("POST", answer(409, "the subnet is full"), answer(500, ""))
	contains(t, s.order("host", "full", nil, "failed").text("error"), "step reserve", "409: the subnet is full")
	equal(t, s.stack("full").at("status"), "terminated")
	s.order("host", "unsure", nil, "failed")
	equal(t, s.stack("unsure").at("status"), "error")
	s.destroy("unsure")
	equal(t, ipam.took(), reserve+"; "+reserve)
}

func TestAnAddressThatLiveResourcesUseIsKept(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	s.editSteps(0, func(steps []any) []any { return append(steps, s.gate(false)) })
	equal(t, stepStatuses(s.order("host", "kept", nil, "failed")), "reserve succeeded, deploy succeeded, gate failed")
	equal(t, ipam.took(), reserve)

	s.editSteps(0, func(steps []any) []any {
		delete(steps[0].(object), "keep_after_apply")
		return steps
	})
	s.script("Terraform Deploy Processor", "response_processor", `function processResponse() { throw new Error('oops'); }`)
	order := s.order("host", "web", nil, "failed")
	equal(t, stepStatuses(order), "reserve succeeded, deploy failed, gate pending")
	equal(t, ipam.took(), reserve)

	// With no keep_after_apply a later step's failure undoes, and Terraform then has to apply the new address.
	s.cli("delete", "script", "Terraform Deploy Processor")
	order = s.retry(order, "failed")
	equal(t, ipam.took(), released("r2"))
	s.gate(true)
	s.retry(order, "succeeded")
	equal(t, s.stack("web").at("outputs.address"), "10.0.0.3")
	s.destroy("web")
	equal(t, ipam.took(), reserve+"; "+released("r3"))
}

func TestUndosRunLastFirstAndOutliveOneThatFails(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	s.editSteps(0, func(steps []any) []any {
		second := s.get("/resource-blocks/IPAM%20Datacenter").at("interfaces.0.operations.0.steps.0").any.(object)
		second["name"], second["undo"].(object)["name"] = "second", "release second"
		return slices.Insert(steps, 1, any(second), any(s.gate(false)))
	})
	s.order("host", "clean", nil, "failed")
	equal(t, ipam.took(), strings.Join([]string{reserve, reserve, released("r2"), released("r1")}, "; "))
	equal(t, s.stack("clean").at("status"), "terminated")

	ipam.next(released("r4"), answer(403, "not yours"))
	order := s.order("host", "refused", nil, "failed")
	equal(t, stepStatuses(order), "reserve undone succeeded, second succeeded failed, gate failed, deploy pending")
	contains(t, order.text("error"), "the gate is shut", "undo of step second", "403: not yours")
	equal(t, s.stack("refused").at("status"), "error")
	ipam.took()

	// This undo may have worked, so the retry can't build on the address: it finishes the undo, and reserves again.
	ipam.next(released("r6"), answer(500, ""), answer(500, ""), answer(500, ""))
	order = s.order("host", "doubt", nil, "failed")
	ipam.took()
	s.gate(true)
	s.retry(order, "succeeded")
	equal(t, ipam.took(), strings.Join([]string{reserve, released("r6"), reserve}, "; "))
	equal(t, s.stack("doubt").at("outputs.address"), "10.0.0.8")

	// Both steps called the same method, and each release reads the response of the one that it takes back.
	s.editSteps(1, func(steps []any) []any {
		second := maps.Clone(steps[1].(object))
		second["name"], second["undoes"] = "release second", "second"
		return append(steps, second)
	})
	s.destroy("doubt")
	equal(t, ipam.took(), released("r7")+"; "+released("r8"))
	s.destroy("refused")
	equal(t, ipam.took(), released("r4"))
}

func TestACancelledOrderWaitsForItsRequestAndUndoesIt(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	reached, release := make(chan struct{}), make(chan struct{})
	ipam.next("POST", held(reached, release, answer(201, `{"id": "late", "address": "10.0.0.99"}`)))
	// The pause between this step's attempts gives the cancellation time to arrive.
	s.editSteps(0, func(steps []any) []any {
		return slices.Insert(steps, 1, any(object{
			"name": "slow", "provider": "IPAM", "interface": "Addresses", "method": "Release", "version": "1.0", "parameters": object{"id": "slow"},
		}))
	})
	ipam.next(released("slow"), tooManyRequests)
	order := s.place("host", "web", nil)
	<-reached
	equal(t, s.send("POST /orders/"+order.text("id")+"/cancel", nil).at("status"), "running")
	close(release)
	equal(t, s.await(order, "cancelled").at("steps.0.status"), "undone")
	contains(t, ipam.took(), released("late"))
	equal(t, s.stack("web").at("status"), "terminated")
}

func TestAWorkersDeathInARESTStepLeavesTheStackInError(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	reached := make(chan struct{})
	ipam.next("POST", held(reached, nil, nil))
	order := s.place("host", "web", nil)
	<-reached
	_ = s.signal(syscall.SIGKILL)
	s.launch()
	order = s.await(order, "interrupted")
	equal(t, order.at("error"), "its worker died")
	equal(t, stepStatuses(order), "reserve interrupted, deploy pending")
	equal(t, s.stack("web").at("status"), "error")
	s.retry(order, "succeeded")
}

const callingBlocks = `
kind: Script
name: Hostname
type: step
source: "function execute(p) { gs.info('naming ' + p.stack); return {name: p.stack + '.' + p.domain}; }"
---
kind: ResourceBlock
name: Network
class: cmdb_ci_network
interfaces:
  - name: Addressing
    operations:
      - name: Take
        parameters: [{name: where, required: true}, {name: role, default: example.org}]
        steps:
          - {name: name, script: Hostname, parameters: {stack: "${parameter.StackName}", domain: "${parameter.role}"}}
          - name: reserve
            <<: &ipam {provider: IPAM, interface: Addresses, version: "1.0"}
            method: Reserve
            parameters: {subnet: "${parameter.where}", hostname: "${Scripts.Hostname.Output.resp.name}"}
            undo: {<<: *ipam, name: back, method: Release, parameters: {id: "${Addresses.Reserve.Output.resp.id}"}}
          - {name: gate, script: Gate}
        outputs: {Address: "${Addresses.Reserve.Output.resp.address}", ID: "${Addresses.Reserve.Output.resp.id}"}
      - name: Return
        parameters: [{name: id, required: true}]
        steps: [{<<: *ipam, name: release, method: Release, parameters: {id: "${parameter.id}"}}]
---
kind: ResourceBlock
name: IPAM Datacenter
interfaces:
  - name: Stacks
    operations:
      - name: CreateStack
        steps:
          - {name: net, block: Network, operation: Take, parameters: {where: office}}
          - {name: note, script: Hostname, parameters: {stack: "${Outputs[net.Take].Address}", domain: arpa}}
          - {name: host, block: Local Datacenter, operation: CreateStack}
      - name: DeleteStack
        steps:
          - {name: host, block: Local Datacenter, operation: DeleteStack}
          - {name: give, block: Network, operation: Return, undoes: net, parameters: {id: "${Outputs[net.Take].ID}"}}
`

func TestAStepCallsAnotherBlocksOperation(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	s.gate(false)
	s.apply(callingBlocks)
	order := s.order("host", "web", nil, "failed")
	equal(t, stepStatuses(order), "net failed, net/name succeeded, net/reserve undone succeeded, net/gate failed, "+
		"note pending, host pending, host/deploy pending")
	equal(t, order.at("steps.2.parameters.hostname"), "web.example.org")
	contains(t, s.orderLog(order), "naming web")

	s.gate(true)
	order = s.retry(order, "succeeded")
	contains(t, s.orderLog(order), "Step net/name had finished already")
	equal(t, order.at("steps.4.response.name"), "10.0.0.2.arpa")
	equal(t, stepStatuses(s.update("web", object{"role": "db"}, "succeeded")), "host succeeded, host/deploy succeeded")
	s.destroy("web")
	equal(t, ipam.took(), strings.Join([]string{reserve, released("r1"), reserve, released("r2")}, "; "))

	equal(t, s.order("host", "bad", object{"role": "broken"}, "failed").at("steps.0.status"), "undone")
	equal(t, stepStatuses(s.destroy("bad")), "host succeeded, host/destroy succeeded, give skipped, give/release skipped")
	equal(t, ipam.took(), reserve+"; "+released("r3"))
}

func TestABadStepIsRefusedWhenStored(t *testing.T) {
	s := start(t)
	s.useIPAM()
	s.gate(true)
	s.apply(callingBlocks)
	for _, c := range [][]string{
		{"{name: gate, script: Gate}", "{name: gate, block: IPAM Datacenter, operation: CreateStack}", "in a circle", "Network.Take calls"},
		{"block: Network, operation: Take", "block: Netwrk, operation: Take", "steps[0].block", `did you mean "Network"`},
		{"operation: Take", "operation: Tak", "steps[0].operation", `did you mean "Take"`},
		{"{where: office}", "{wher: office}", `did you mean "where"`, "needs the parameters where"},
		{"Take].Address", "Take].Host", `no output "Host"`},
		{"[net.Take].Address", "[nets.Take].Address", `did you mean "net.Take"`},
		{"${parameter.StackName}", "${Addresses.Reserve.Output.resp.id}", "no earlier step calls Addresses.Reserve"},
		{"undoes: net", "undoes: nett", `did you mean "net"`},
		{"script: Gate", "script: TerraformDeploy", "must be of type step"},
		{"script: Gate", "script: Gate, method: Reserve", "only a step of type cloud_api"},
		{"script: Gate", "script: Gate, keep_after_apply: true", "the step has none"},
		{"name: gate", "name: a/b", "has no /"},
		{"{where: office}", "{where: office}, undo: {name: u, script: Gate}", "undone by the undos"},
		{"name: role", "name: Location", "cmpd sets Location itself"},
		{"name: IPAM Datacenter", "name: IPAM Datacenter\nclass: cmdb_ci_network", "the credential mapping ipam names this block"},
	} {
		s.refused(strings.Replace(callingBlocks, c[0], c[1], 1), c[2:]...)
	}
	s.refused("kind: CredentialMapping\nname: m\nblock: Network", "must be cmdb_ci_logical_datacenter")
	network := strings.Split(callingBlocks, "---")[1]
	s.refused(strings.Replace(network, "ID:", "Key:", 1), "would break the block IPAM Datacenter", `no output "ID"`)
	s.expect(409, "DELETE /resource-blocks/Network", nil, "ResourceBlock IPAM Datacenter")
	s.expect(409, "DELETE /scripts/Gate", nil, "ResourceBlock Network")
	s.expect(422, "PUT /resource-blocks/B", object{"interfaces": []object{{"name": "i", "operations": []object{{
		"name": "o", "steps": []object{step("tf", nil, object{"undo": s.gate(true)})},
	}}}}}, "never rolled back")

	contains(t, s.get("/methods").String(), `"cloud_api":"IPAM"`, "ExecuteCommand")
	s.expect(409, "DELETE /cloud-apis/IPAM", nil, "ResourceBlock Network")
	s.expect(409, "DELETE /credentials/ipam-token", nil, "CloudAPI IPAM")
	api := s.cli("get", "cloud-api", "IPAM")
	s.refused(strings.Replace(api, "method: Release", "method: Free", 1), "would break the block Network", `unknown CAPI method "Release"`)
	s.refused(strings.Replace(api, "name: hostname", "name: fqdn", 1), "would break the block Network", `no parameter "hostname"`)
	contains(t, s.apply(api), "unchanged")
}
