package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/platform/process"
)

func TestAWSInstanceIsStoppedAndStartedByOperations(t *testing.T) {
	s := startForAWS(t)
	m := startMoto(t)
	s.useMoto(m)
	s.cli("apply", "-f", "../examples/power")
	image := regexp.MustCompile(`ami-\w+`).FindString(m.ec2(t, "DescribeImages"))
	s.cli("order", "workstation", "--stack", "w", "--location", "us-east-1", "--set", "image="+image)
	order, providers := s.expect(202, "POST /stacks/w/orders", object{"operation": "Stop"}).value, map[int]bool{}
	eventually(t, "the order ends", func() bool {
		for _, pid := range process.In(s.dir, func(info process.Info) bool { return strings.HasPrefix(info.Name, "terraform-prov") }) {
			providers[pid] = true
		}
		return s.get("/orders/"+order.text("id")+"?wait=200ms").text("finished_at") != ""
	})
	equal(t, fmt.Sprint(s.stack("w").text("outputs.power"), ", providers started: ", len(providers)), "stopped, providers started: 1")
	contains(t, m.ec2(t, "DescribeInstances"), "<name>stopped</name>")
}

func TestFurtherOperationsHaveTheirOwnForms(t *testing.T) {
	s := start(t)
	s.script("Note", "step", `function execute(parameters) { return {said: parameters.times + 1}; }`)
	s.refused("{kind: ResourceBlock, name: Local Datacenter, interfaces: [{name: i, operations: [{name: CheckDrift, steps: [{name: n, script: Note}]}]}]}", "cmpd's own")
	s.apply(`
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
	s.item("text")
	s.item("shapes")
	s.order("text", "t", object{"text": "running"}, "succeeded")
	s.order("shapes", "other", nil, "succeeded")
	equal(t, s.get("/stacks/t/operations").at("items.1.form.properties"), `{"to":{"enum":[2,4],"type":"number"}}`)
	equal(t, len(s.get("/stacks/other/operations").list("items")), "1")
	contains(t, s.cliFails("run", "other", "Stop"), "does not have")
	contains(t, s.cliFails("run", "t", "Resize"), "parameters.to: this is required")
	contains(t, s.cliFails("run", "t", "Resize", "--set", "to=3"), "one of: 2, 4")
	contains(t, s.cliFails("run", "t", "Ping", "--set", "tims=3"), "parameters.tims")
	contains(t, s.cliFails("run", "t", "Ping", "--preview"), "needs a Terraform step")

	s.cli("run", "t", "Stop")
	s.cli("run", "t", "Resize", "--set", "to=4")
	ping := s.operate("t", object{"operation": "Ping", "parameters": object{"times": "41", "token": "canary-argument"}}, "succeeded")
	equal(t, ping.at("steps.0.response.said"), "42")
	s.cli("update", "t")
	equal(t, s.stack("t").at("outputs"), `{"serial":4,"text":"stopped"}`)
	s.hidden("canary-argument")
}

func TestAnOrderWaitsForItsNodeAndSaysSo(t *testing.T) {
	s := start(t)
	ipam := s.useIPAM()
	item := s.get("/catalog-items").at("items.0")
	s.expect(200, "PUT /config-providers/"+item.text("config_provider"), object{"url": "edge"})
	waiting := func(stack string) value {
		order := s.expect(202, "POST /orders", object{"item": item.text("name"), "stack": stack}).value
		eventually(t, "it waits", func() bool { return s.get("/orders/"+order.text("id")).text("waiting") != "" })
		return s.get("/orders/" + order.text("id"))
	}
	order := waiting("given-up")
	contains(t, order.text("status")+order.text("waiting"), "queued", "cmpd worker --node edge")
	contains(t, s.orderLog(order), "waiting for the node edge")
	equal(t, len(s.get("/orders?waiting=true").list("items")), "1")
	s.cli("cancel", order.text("id"))
	contains(t, ipam.took(), "POST", "DELETE /api/reservations/r1")
	equal(t, s.stack("given-up").at("status"), "terminated")

	order = waiting("kept")
	behind := s.expect(202, "POST /stacks/kept/orders", object{"operation": "UpdateStack"}).value
	edge := s.addWorker("--node", "edge")
	s.await(order, "succeeded")
	s.await(behind, "succeeded")
	equal(t, len(regexp.MustCompile("POST").FindAllString(ipam.took(), -1)), "1")
	equal(t, []bool{exists(s.dataDir() + "/prepared"), exists(edge.dataDir() + "/prepared")}, "[false,true]")
	contains(t, s.cli("get", "workers"), "edge")
}
