package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

func TestPeerAWSInstanceIsStoppedAndStartedByOperations(t *testing.T) {
	s := startForAWS(t)
	m := startMoto(t)
	useMoto(s, m)
	s.CLI("apply", "-f", "../examples/power")
	image := regexp.MustCompile(`ami-\w+`).FindString(m.ec2(t, "DescribeImages"))
	s.CLI("order", "workstation", "--stack", "w", "--location", "us-east-1", "--set", "image="+image)
	order, providers := s.Expect(202, "POST /stacks/w/orders", Object{"operation": "Stop"}).Value, map[int]bool{}
	Eventually(t, "the order ends", func() bool {
		for _, pid := range process.In(s.Dir,
			func(info process.Info) bool { return strings.HasPrefix(info.Name, "terraform-prov") }) {
			providers[pid] = true
		}
		return s.Get("/orders/"+order.Text("id")+"?wait=200ms").Text("finished_at") != ""
	})
	Equal(t, fmt.Sprint(s.Stack("w").Text("outputs.power"), ", providers started: ", len(providers)),
		"stopped, providers started: 1")
	Contains(t, m.ec2(t, "DescribeInstances"), "<name>stopped</name>")
}

func TestOnlyTheWorkerOfItsNodePreparesATemplate(t *testing.T) {
	s := StartProcess(t)
	ipam := s.UseIPAM()
	order := s.WaitingForNode("kept")
	behind := s.Expect(202, "POST /stacks/kept/orders", Object{"operation": "UpdateStack"}).Value
	edge := s.AddWorker("--node", "edge")
	s.Await(order, "succeeded")
	s.Await(behind, "succeeded")
	Equal(t, len(regexp.MustCompile("POST").FindAllString(ipam.Took(), -1)), "1")
	Equal(t, []bool{Exists(s.DataDir() + "/prepared"), Exists(edge.DataDir() + "/prepared")}, "[false,true]")
	Contains(t, s.CLI("get", "workers"), "edge")
}
