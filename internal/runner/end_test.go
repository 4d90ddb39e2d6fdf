package runner_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestADestroyThatLeavesResourcesKeepsTheStack(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "t", nil, "succeeded")
	s.Operation("DeleteStack", Step("destroy", Object{"Script": "destroy"}, Object{"condition": "false"}))
	Contains(t, s.Operate("t", Object{"operation": "DeleteStack"}, "failed").Text("error"),
		"1 resources still in the state")
	Equal(t, s.Stack("t").At("status"), "active")

	// The admin's block named one operation. Deleted, it gives way to the shipped one.
	Contains(t, s.CLI("get", "block", "Local Datacenter"), "CreateStack", "condition: \"false\"")
	s.Expect(204, "DELETE /resource-blocks/Local%20Datacenter", nil)
	s.Expect(409, "DELETE /resource-blocks/Local%20Datacenter", nil, "comes with cmpd")
	s.Destroy("t")
}

func TestAFailedApplyKeepsWhatItMade(t *testing.T) {
	s := Start(t)
	s.Item("partial")
	order := s.Order("partial", "p", nil, "failed")
	Contains(t, order.Text("error"), "it exited with 1", "thing.second")
	Equal(t, order.At("steps.0.status"), "failed")
	Equal(t, s.Stack("p").At("status"), "error")
	Equal(t, s.CIs("stack=p", "address"), `["thing.first","thing.second"]`)
	Equal(t, s.CIs("stack=p", "attributes.tainted"), `["","true"]`)

	s.Destroy("p")
	Equal(t, s.CIs("stack=p", "address"), `[]`)
	retired := s.Get("/cis?stack=p&retired=true").List("items")
	Equal(t, len(retired), "2")
	attributes := retired[0].At("attributes")
	Equal(t, []string{attributes.Text("install_status"), attributes.Text("operational_status"),
		attributes.Text("state")}, `["7","6","terminated"]`)
	Contains(t, attributes.Text("terminated_on"), "20")
	Equal(t, s.Stack("p").At("status"), "terminated")
	Equal(t, s.CIs("class=cloud_service_account", "name"), `["local"]`)
	s.Expect(409, "POST /orders/"+order.Text("id")+"/retry", nil, "came after it")
	s.Expect(409, "POST /stacks/p/orders", Object{"operation": "DeleteStack"}, "terminated")

	s.Order("partial", "p", Object{"exit_code": 0}, "succeeded")
	Equal(t, len(s.CIs("stack=p", "id")), "3")
}
