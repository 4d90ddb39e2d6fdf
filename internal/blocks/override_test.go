package blocks_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

func localBlockWith(operations ...string) string {
	var all []Object
	for _, name := range operations {
		all = append(all, Object{"name": name, "steps": []Object{{"name": "say", "script": "Say"}}})
	}
	return fmt.Sprint(ValueOf(Object{"kind": "ResourceBlock", "name": "Local Datacenter", "interfaces": []Object{{"name": "Ours", "operations": all}}}))
}

func TestApplyNamesWhatABlockLoses(t *testing.T) {
	s := Start(t)
	s.Script("Say", "step", "function execute() {}")
	Lacks(t, "a first change", s.Apply(localBlockWith("Backup")), "Warning")
	Contains(t, s.Apply(localBlockWith("Backup", "DeleteStack")), "Warning: this removes the step destroy from the operation DeleteStack")
	second := Write(t, "block.yaml", localBlockWith("Scan"))
	for _, said := range []string{s.CLI("apply", "-f", second, "--dry-run"), s.CLI("apply", "-f", second)} {
		Contains(t, said, "Warning: this removes the operation Backup\n", "own operation DeleteStack, and the shipped one takes its place")
	}
	s.Apply("{kind: CIClass, name: cmdb_ci_network, attributes: {u_zone: string}}")
	Contains(t, s.Apply("{kind: CIClass, name: cmdb_ci_network, attributes: {u_vlan: string}}"), "this removes the attribute u_zone")
}

func TestAnOverrideThatOthersCallCanNotBeDeleted(t *testing.T) {
	s := Start(t)
	s.Script("Say", "step", "function execute() {}")
	s.Apply(localBlockWith("Backup"))
	s.Apply(`{kind: ResourceBlock, name: Caller, class: cmdb_ci_logical_datacenter, interfaces: [{name: I, operations: [
  {name: CreateStack, steps: [{name: call, block: Local Datacenter, operation: Backup}]}]}]}`)
	s.Expect(409, "DELETE /resource-blocks/Local%20Datacenter", nil, "this would break the block Caller")
	s.Refused("{kind: CredentialMapping, name: m, block: Caller}", "has no operation DeleteStack")
	s.CLI("delete", "resource-block", "Caller")
	s.CLI("delete", "resource-block", "Local Datacenter")
}
