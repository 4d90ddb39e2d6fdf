package e2e

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "cmpd/internal/server/servertest"
)

const reserve = "POST /api/subnets/office/reservations"

func released(id string) string { return "DELETE /api/reservations/" + id }

func TestIPAMExampleHoldsAnAddressForTheLifeOfAStack(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	order := s.Order("host", "web", nil, "succeeded")
	Equal(t, order.At("steps.0.response"), `{"address":"10.0.0.1","id":"r1"}`)
	Equal(t, ipam.Took(), reserve)

	Equal(t, StepStatuses(s.Update("web", Object{"role": "db"}, "succeeded")), "deploy succeeded")
	Equal(t, s.Stack("web").At("outputs.address"), "10.0.0.1")
	s.Update("web", Object{"role": "broken"}, "failed")
	Equal(t, ipam.Took(), "")

	// A second destroy is no retry of the first, and still knows what that one released.
	s.EditSteps(1, func(steps []any) []any { return append(steps, s.Gate(false)) })
	ipam.Next("DELETE", Answer(503, "busy"))
	s.Operate("web", Object{"operation": "DeleteStack"}, "failed")
	Equal(t, ipam.Took(), released("r1")+"; "+released("r1"))
	Contains(t, s.Update("web", Object{"role": "web"}, "failed").Text("error"), "Reserve of Addresses was undone")
	s.Gate(true)
	Equal(t, StepStatuses(s.Destroy("web")), "destroy succeeded, release skipped, gate succeeded")
	Equal(t, ipam.Took(), "")
	if strings.Contains(s.Replies.String()+s.Log(), IPAMToken) {
		t.Error("the token was shown")
	}
}

func TestIPAMExampleReleasesOnceAfterAFailure(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	order := s.Order("host", "bad", Object{"role": "broken"}, "failed")
	Equal(t, StepStatuses(order), "reserve undone succeeded, deploy failed")
	Equal(t, ipam.Took(), reserve+"; "+released("r1"))
	Equal(t, s.Stack("bad").At("status"), "error")
	Equal(t, s.CIs("stack=bad", "address"), `["terraform_data.host"]`)

	s.Retry(order, "failed")
	Equal(t, ipam.Took(), reserve+"; "+released("r2"))
	Equal(t, StepStatuses(s.Destroy("bad")), "destroy succeeded, release skipped")
	Equal(t, ipam.Took(), "")

	// A refusal changed nothing. After a 500, nobody knows.
	ipam.Next("POST", Answer(409, "the subnet is full"), Answer(500, ""))
	Contains(t, s.Order("host", "full", nil, "failed").Text("error"), "step reserve", "409: the subnet is full")
	Equal(t, s.Stack("full").At("status"), "terminated")
	s.Order("host", "unsure", nil, "failed")
	Equal(t, s.Stack("unsure").At("status"), "error")
	s.Destroy("unsure")
	Equal(t, ipam.Took(), reserve+"; "+reserve)
}

func TestAnAddressThatLiveResourcesUseIsKept(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	s.EditSteps(0, func(steps []any) []any { return append(steps, s.Gate(false)) })
	Equal(t, StepStatuses(s.Order("host", "kept", nil, "failed")), "reserve succeeded, deploy succeeded, gate failed")
	Equal(t, ipam.Took(), reserve)

	s.EditSteps(0, func(steps []any) []any {
		delete(steps[0].(Object), "keep_after_apply")
		return steps
	})
	s.Script("Terraform Deploy Processor", "response_processor", `function processResponse() { throw new Error('oops'); }`)
	order := s.Order("host", "web", nil, "failed")
	Equal(t, StepStatuses(order), "reserve succeeded, deploy failed, gate pending")
	Equal(t, ipam.Took(), reserve)

	// With no keep_after_apply a later step's failure undoes, and Terraform then has to apply the new address.
	s.CLI("delete", "script", "Terraform Deploy Processor")
	order = s.Retry(order, "failed")
	Equal(t, ipam.Took(), released("r2"))
	s.Gate(true)
	s.Retry(order, "succeeded")
	Equal(t, s.Stack("web").At("outputs.address"), "10.0.0.3")
	s.Destroy("web")
	Equal(t, ipam.Took(), reserve+"; "+released("r3"))
}

func TestUndosRunLastFirstAndOutliveOneThatFails(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	s.EditSteps(0, func(steps []any) []any {
		second := s.Get("/resource-blocks/IPAM%20Datacenter").At("interfaces.0.operations.0.steps.0").Any.(Object)
		second["name"], second["undo"].(Object)["name"] = "second", "release second"
		return slices.Insert(steps, 1, any(second), any(s.Gate(false)))
	})
	s.Order("host", "clean", nil, "failed")
	Equal(t, ipam.Took(), strings.Join([]string{reserve, reserve, released("r2"), released("r1")}, "; "))
	Equal(t, s.Stack("clean").At("status"), "terminated")

	ipam.Next(released("r4"), Answer(403, "not yours"))
	order := s.Order("host", "refused", nil, "failed")
	Equal(t, StepStatuses(order), "reserve undone succeeded, second succeeded failed, gate failed, deploy pending")
	Contains(t, order.Text("error"), "the gate is shut", "undo of step second", "403: not yours")
	Equal(t, s.Stack("refused").At("status"), "error")
	ipam.Took()

	// This undo may have worked, so the retry can't build on the address: it finishes the undo, and reserves again.
	ipam.Next(released("r6"), Answer(500, ""), Answer(500, ""), Answer(500, ""))
	order = s.Order("host", "doubt", nil, "failed")
	ipam.Took()
	s.Gate(true)
	s.Retry(order, "succeeded")
	Equal(t, ipam.Took(), strings.Join([]string{reserve, released("r6"), reserve}, "; "))
	Equal(t, s.Stack("doubt").At("outputs.address"), "10.0.0.8")

	// Both steps called the same method, and each release reads the response of the one that it takes back.
	s.EditSteps(1, func(steps []any) []any {
		second := maps.Clone(steps[1].(Object))
		second["name"], second["undoes"] = "release second", "second"
		return append(steps, second)
	})
	s.Destroy("doubt")
	Equal(t, ipam.Took(), released("r7")+"; "+released("r8"))
	s.Destroy("refused")
	Equal(t, ipam.Took(), released("r4"))
}

func TestACancelledOrderWaitsForItsRequestAndUndoesIt(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	reached, release := make(chan struct{}), make(chan struct{})
	ipam.Next("POST", Held(reached, release, Answer(201, `{"id": "late", "address": "10.0.0.99"}`)))
	// The pause between this step's attempts gives the cancellation time to arrive.
	s.EditSteps(0, func(steps []any) []any {
		return slices.Insert(steps, 1, any(Object{
			"name": "slow", "provider": "IPAM", "interface": "Addresses", "method": "Release", "version": "1.0", "parameters": Object{"id": "slow"},
		}))
	})
	ipam.Next(released("slow"), TooManyRequests)
	order := s.Place("host", "web", nil)
	<-reached
	Equal(t, s.Send("POST /orders/"+order.Text("id")+"/cancel", nil).At("status"), "running")
	close(release)
	Equal(t, s.Await(order, "cancelled").At("steps.0.status"), "undone")
	Contains(t, ipam.Took(), released("late"))
	Equal(t, s.Stack("web").At("status"), "terminated")
}

func TestAWorkersDeathInARESTStepLeavesTheStackInError(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	reached := make(chan struct{})
	ipam.Next("POST", Held(reached, nil, nil))
	order := s.Place("host", "web", nil)
	<-reached
	_ = s.Signal(syscall.SIGKILL)
	s.Launch()
	order = s.Await(order, "interrupted")
	Equal(t, order.At("error"), "its worker died")
	Equal(t, StepStatuses(order), "reserve interrupted, deploy pending")
	Equal(t, s.Stack("web").At("status"), "error")
	s.Retry(order, "succeeded")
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
	s := StartProcess(t)
	ipam := s.UseIPAM()
	s.Gate(false)
	s.Apply(callingBlocks)
	order := s.Order("host", "web", nil, "failed")
	Equal(t, StepStatuses(order), "net failed, net/name succeeded, net/reserve undone succeeded, net/gate failed, "+
		"note pending, host pending, host/deploy pending")
	Equal(t, order.At("steps.2.parameters.hostname"), "web.example.org")
	Contains(t, s.OrderLog(order), "naming web")

	s.Gate(true)
	order = s.Retry(order, "succeeded")
	Contains(t, s.OrderLog(order), "Step net/name had finished already")
	Equal(t, order.At("steps.4.response.name"), "10.0.0.2.arpa")
	Equal(t, StepStatuses(s.Update("web", Object{"role": "db"}, "succeeded")), "host succeeded, host/deploy succeeded")
	s.Destroy("web")
	Equal(t, ipam.Took(), strings.Join([]string{reserve, released("r1"), reserve, released("r2")}, "; "))

	Equal(t, s.Order("host", "bad", Object{"role": "broken"}, "failed").At("steps.0.status"), "undone")
	Equal(t, StepStatuses(s.Destroy("bad")), "host succeeded, host/destroy succeeded, give skipped, give/release skipped")
	Equal(t, ipam.Took(), reserve+"; "+released("r3"))
}

func TestABadStepIsRefusedWhenStored(t *testing.T) {
	s := StartProcess(t)
	s.UseIPAM()
	s.Gate(true)
	s.Apply(callingBlocks)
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
		s.Refused(strings.Replace(callingBlocks, c[0], c[1], 1), c[2:]...)
	}
	s.Refused("kind: CredentialMapping\nname: m\nblock: Network", "must be cmdb_ci_logical_datacenter")
	network := strings.Split(callingBlocks, "---")[1]
	s.Refused(strings.Replace(network, "ID:", "Key:", 1), "would break the block IPAM Datacenter", `no output "ID"`)
	s.Expect(409, "DELETE /resource-blocks/Network", nil, "ResourceBlock IPAM Datacenter")
	s.Expect(409, "DELETE /scripts/Gate", nil, "ResourceBlock Network")
	s.Expect(422, "PUT /resource-blocks/B", Object{"interfaces": []Object{{"name": "i", "operations": []Object{{
		"name": "o", "steps": []Object{Step("tf", nil, Object{"undo": s.Gate(true)})},
	}}}}}, "never rolled back")

	Contains(t, s.Get("/methods").String(), `"cloud_api":"IPAM"`, "ExecuteCommand")
	s.Expect(409, "DELETE /cloud-apis/IPAM", nil, "ResourceBlock Network")
	s.Expect(409, "DELETE /credentials/ipam-token", nil, "CloudAPI IPAM")
	api := s.CLI("get", "cloud-api", "IPAM")
	s.Refused(strings.Replace(api, "method: Release", "method: Free", 1), "would break the block Network", `unknown CAPI method "Release"`)
	s.Refused(strings.Replace(api, "name: hostname", "name: fqdn", 1), "would break the block Network", `no parameter "hostname"`)
	Contains(t, s.Apply(api), "unchanged")
}
