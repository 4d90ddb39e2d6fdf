package blocks_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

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
	s := Start(t)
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
	Equal(t, StepStatuses(s.Destroy("bad")),
		"host succeeded, host/destroy succeeded, give skipped, give/release skipped")
	Equal(t, ipam.Took(), reserve+"; "+released("r3"))
}

func TestABadStepIsRefusedWhenStored(t *testing.T) {
	s := Start(t)
	s.UseIPAM()
	s.Gate(true)
	s.Apply(callingBlocks)
	for _, c := range [][]string{
		{"{name: gate, script: Gate}", "{name: gate, block: IPAM Datacenter, operation: CreateStack}", "in a circle",
			"Network.Take calls"},
		{"block: Network, operation: Take", "block: Netwrk, operation: Take", "steps[0].block",
			`did you mean "Network"`},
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
		{"name: IPAM Datacenter", "name: IPAM Datacenter\nclass: cmdb_ci_network",
			"the credential mapping ipam names this block"},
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
	s.Refused(strings.Replace(api, "method: Release", "method: Free", 1), "would break the block Network",
		`unknown CAPI method "Release"`)
	s.Refused(strings.Replace(api, "name: hostname", "name: fqdn", 1), "would break the block Network",
		`no parameter "hostname"`)
	Contains(t, s.Apply(api), "unchanged")
}
