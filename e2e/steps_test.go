package e2e

import (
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
