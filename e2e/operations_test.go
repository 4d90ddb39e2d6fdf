package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

func TestAWSInstanceIsStoppedAndStartedByOperations(t *testing.T) {
	s := startForAWS(t)
	m := startMoto(t)
	useMoto(s, m)
	s.CLI("apply", "-f", "../examples/power")
	image := regexp.MustCompile(`ami-\w+`).FindString(m.ec2(t, "DescribeImages"))
	s.CLI("order", "workstation", "--stack", "w", "--location", "us-east-1", "--set", "image="+image)
	order, providers := s.Expect(202, "POST /stacks/w/orders", Object{"operation": "Stop"}).Value, map[int]bool{}
	Eventually(t, "the order ends", func() bool {
		for _, pid := range process.In(s.Dir, func(info process.Info) bool { return strings.HasPrefix(info.Name, "terraform-prov") }) {
			providers[pid] = true
		}
		return s.Get("/orders/"+order.Text("id")+"?wait=200ms").Text("finished_at") != ""
	})
	Equal(t, fmt.Sprint(s.Stack("w").Text("outputs.power"), ", providers started: ", len(providers)), "stopped, providers started: 1")
	Contains(t, m.ec2(t, "DescribeInstances"), "<name>stopped</name>")
}

func TestFurtherOperationsHaveTheirOwnForms(t *testing.T) {
	s := StartProcess(t)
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
	ping := s.Operate("t", Object{"operation": "Ping", "parameters": Object{"times": "41", "token": "canary-argument"}}, "succeeded")
	Equal(t, ping.At("steps.0.response.said"), "42")
	s.CLI("update", "t")
	Equal(t, s.Stack("t").At("outputs"), `{"serial":4,"text":"stopped"}`)
	s.Hidden("canary-argument")
}

func TestAnOrderWaitsForItsNodeAndSaysSo(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	item := s.Get("/catalog-items").At("items.0")
	s.Expect(200, "PUT /config-providers/"+item.Text("config_provider"), Object{"url": "edge"})
	waiting := func(stack string) Value {
		order := s.Expect(202, "POST /orders", Object{"item": item.Text("name"), "stack": stack}).Value
		Eventually(t, "it waits", func() bool { return s.Get("/orders/"+order.Text("id")).Text("waiting") != "" })
		return s.Get("/orders/" + order.Text("id"))
	}
	order := waiting("given-up")
	Contains(t, order.Text("status")+order.Text("waiting"), "queued", "cmpd worker --node edge")
	Contains(t, s.OrderLog(order), "waiting for the node edge")
	Equal(t, len(s.Get("/orders?waiting=true").List("items")), "1")
	s.CLI("cancel", order.Text("id"))
	Contains(t, ipam.Took(), "POST", "DELETE /api/reservations/r1")
	Equal(t, s.Stack("given-up").At("status"), "terminated")

	order = waiting("kept")
	behind := s.Expect(202, "POST /stacks/kept/orders", Object{"operation": "UpdateStack"}).Value
	edge := s.AddWorker("--node", "edge")
	s.Await(order, "succeeded")
	s.Await(behind, "succeeded")
	Equal(t, len(regexp.MustCompile("POST").FindAllString(ipam.Took(), -1)), "1")
	Equal(t, []bool{Exists(s.DataDir() + "/prepared"), Exists(edge.DataDir() + "/prepared")}, "[false,true]")
	Contains(t, s.CLI("get", "workers"), "edge")
}
