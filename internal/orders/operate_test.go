package orders_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestFurtherOperationsHaveTheirOwnForms(t *testing.T) {
	s := Start(t)
	s.Script("Note", "step", `function execute(parameters) { return {said: parameters.times + 1}; }`)
	s.Refused("{kind: ResourceBlock, name: Local Datacenter, interfaces: [{name: i, operations: [{name: CheckDrift, steps: [{name: n, script: Note}]}]}]}", "cmpd's own")
	s.Apply(`
kind: ResourceBlock
name: Local Datacenter
interfaces:
  - name: Power
    operations:
      - {name: Stop, set: {text: stopped}, steps: &apply [{name: apply, block: Local Datacenter, operation: CreateStack}]}
      - {name: Resize, parameters: [{name: to, type: number, required: true, options: [2, 4], sets: serial}], steps: *apply}
      - name: Ping
        parameters: [{name: times, type: number, default: 1}, {name: token, sensitive: true}]
        steps: [{name: note, script: Note, parameters: {times: "${parameter.times}"}}]`)
	s.Item("text")
	s.Item("shapes")
	s.Order("text", "t", Object{"text": "running"}, "succeeded")
	s.Order("shapes", "other", nil, "succeeded")
	Equal(t, s.Get("/stacks/t/operations").At("items.1.form.properties"), `{"to":{"enum":[2,4],"type":"number"}}`)
	Equal(t, len(s.Get("/stacks/other/operations").List("items")), "1")
	Contains(t, s.CLIFails("run", "other", "Stop"), "does not have")
	Contains(t, s.CLIFails("run", "t", "Resize"), "parameters.to: this is required")
	Contains(t, s.CLIFails("run", "t", "Resize", "--set", "to=3"), "one of: 2, 4")
	Contains(t, s.CLIFails("run", "t", "Ping", "--set", "tims=3"), "parameters.tims")
	Contains(t, s.CLIFails("run", "t", "Ping", "--preview"), "needs a Terraform step")

	s.CLI("run", "t", "Stop")
	s.CLI("run", "t", "Resize", "--set", "to=4")
	ping := s.Operate("t", Object{"operation": "Ping", "parameters": Object{"times": "41", "token": "canary-argument"}},
		"succeeded")
	Equal(t, ping.At("steps.0.response.said"), "42")
	s.CLI("update", "t")
	Equal(t, s.Stack("t").At("outputs"), `{"serial":4,"text":"stopped"}`)
	s.Hidden("canary-argument")
}
