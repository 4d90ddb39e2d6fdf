package now_test

import (
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const webApp = `
variables:
  - {name: name, type: string}
  - {name: size, type: number, default: 1}
  - {name: zones, type: list, default: []}
  - {name: labels, type: map, default: {team: none}}
  - {name: policy, type: string, default: ""}
  - {name: internal, type: string, default: ""}
  - {name: password, type: string, default: unset, sensitive: true}
---
resources: [{name: web, input: {{json .name}}}]
outputs: {given: [{{json .name}}, {{json .size}}, {{json .zones}}, {{json .labels}}, {{json .policy}}]}`

func TestServiceNowCatalogOrdersAStack(t *testing.T) {
	s := Start(t)
	const password = "canary-7d1e-password"
	publish := func(more string) {
		s.Publish("web-app", FakeTemplate(t, webApp), "title: Small Site", more,
			"fields: {internal: {value: the-designers-own}}")
	}
	publish("")
	s.Item("text")
	Equal(t, len(s.Now(200, "GET /cmp_catalog_api/stacks", nil).Any.([]any)), "2")
	listed := s.Now(200, "GET /cmp_catalog_api/stacks?blueprint_name=WEB&display_variables=true", nil)
	id := listed.Text("0.id")
	Equal(t, listed.At("0.variables.1"), `{"default_value":"1","name":"size","question_text":"size"}`)
	publish("description: Changed")
	Equal(t, s.Now(200, "GET /table/sn_cmp_bp_cat_item?name=web-app&sysparm_fields=sys_id,short_description",
		nil).At("result"),
		`[{"short_description":"Changed","sys_id":"`+id+`"}]`)
	Equal(t, s.Now(200, "GET /table/sn_cmp_bp_cat_item/"+id, nil).At("result.title"), "Small Site")
	s.Now(403, "DELETE /table/sn_cmp_bp_cat_item/"+id, nil, "read-only")

	submit, location := "POST /cmp_catalog_api/submitrequest?cat_id="+id,
		s.Get("/service-accounts/local").Text("locations.0")
	body := Object{
		"StackName": "a", "CloudAccount": "local", "Location": "Local Datacenter - " + location, "UserGroup": "ops",
		"CostCenter": "", "ScheduleProfile": "-- No Schedule --", "ScheduleTimeZone": "UTC",
		"UseExistingWorkspace": false,
		"web_app_name":         "007", "Small_Site_size": "3", "zones": `["a","b"]`, "labels": `{"team":"web"}`,
		"policy": `{"a":1}`, "password": password,
	}
	first := s.Send(strings.Replace(submit, " /", " api/now/", 1), body, "Idempotency-Key", "k")
	Equal(t, first.At("number"), "RITM0000001")
	Equal(t, s.Send(strings.Replace(submit, " /", " api/now/", 1), body, "Idempotency-Key", "k").At("number"),
		"RITM0000001")
	s.Await(ValueOf(Object{"id": first.Text("sys_id")}), "succeeded")
	Equal(t, s.Stack("a").At("outputs.given"), `["007",3,["a","b"],{"team":"web"},"{\"a\":1}"]`)
	status := s.Now(200, "GET /cmp_catalog_api/status?req_item=RITM0000001", nil, "Deployment Successful",
		"Closed Complete")
	Equal(t, status.At("catItem"), id)
	Equal(t, s.Now(200, "GET /table/sys_user/"+status.Text("openedBy"), nil).At("result.user_name"), "admin")
	Equal(t, status.At("submissionData"), `{"CloudAccount":"local","Location":"`+location+
		`","StackName":"a","UserGroup":"ops",`+
		`"labels":{"team":"web"},"name":"007","password":"(sensitive)","policy":"{\"a\":1}","size":3,"zones":["a","b"]}`)

	// An empty field gets its default, and a secret stays masked where it was pasted into another field.
	second := s.Now(200, "POST /cmp_catalog_api/submitrequest?cat_id=web-app",
		Object{"StackName": "b", "name": "b", "size": "", "zones": "", "password": password, "policy": "is " +
			password}, "is (sensitive)")
	s.Await(ValueOf(Object{"id": second.Text("sys_id")}), "succeeded")
	Equal(t, s.Stack("b").At("outputs.given.1"), "1")

	s.Now(409, submit, Object{"StackName": "a", "name": "x"}, "already a stack")
	s.Now(400, submit, Object{"size": "many", "zones": "[", "namme": "x", "internal": "x"},
		"StackName: ", "size: this must be a number", "zones: this must be a list", `did you mean "name"`,
		"internal: the item sets this")
	s.Now(400, submit, Object{"StackName": "c", "name": "x", "web_app_name": "y", "LeaseEndDate": "2030-01-01"},
		"given twice", "LeaseEndDate")
	s.Now(400, submit, Object{"StackName": "c", "CloudAccount": "none"}, "CloudAccount: ")
	s.Now(400, submit, Object{"StackName": "c", "Location": "moon"}, "Location: ")
	s.Now(400, submit, Object{"StackName": []any{}}, "StackName: this must be text")
	s.Now(400, "POST /cmp_catalog_api/submitrequest", Object{}, "cat_id")
	s.Now(404, "POST /cmp_catalog_api/submitrequest?cat_id=none", Object{})
	s.Now(400, "GET /cmp_catalog_api/status", nil, "req_item")
	s.Now(404, "GET /cmp_catalog_api/status?req_item=RITM0000099", nil)
	s.Now(400, "GET /cmp_catalog_api/stacks?colour=red", nil, "colour")

	s.Expect(204, "DELETE /catalog-items/web-app", nil)
	s.Now(200, "GET /cmp_catalog_api/status?req_item=RITM0000001", nil, `"StackName":"a"`)
	if strings.Contains(s.Replies.String()+s.Log(), password) {
		t.Error("the password was shown")
	}
}

func TestServiceNowStatusFollowsAnOrder(t *testing.T) {
	s := Start(t)
	status := func(order Value) string {
		reply := s.Now(200, fmt.Sprintf("GET /cmp_catalog_api/status?req_item=RITM%07s", order.Text("number")), nil)
		return reply.Text("stage") + ", " + reply.Text("state")
	}
	running := s.Hanging("s")
	queued := s.Expect(202, "POST /stacks/s/orders", Object{"operation": "UpdateStack"}).Value
	Equal(t, status(running), "Deploying Stack, Work in Progress")
	Equal(t, status(queued), "Deploying Stack, Open")
	for _, order := range []Value{queued, running} {
		s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
		Equal(t, status(s.Await(order, "cancelled")), "Deployment Cancelled, Closed Incomplete")
	}
	s.Item("partial")
	Equal(t, status(s.Order("partial", "f", nil, "failed")), "Deployment Failed, Closed Incomplete")
}

func TestServiceNowStatusFollowsAnApproval(t *testing.T) {
	s := Start(t)
	s.Item("text")
	hal := s.User("hal", "requester", "hush")
	const submit = "POST /cmp_catalog_api/submitrequest?cat_id=text"
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	status := "GET /cmp_catalog_api/status?req_item=" +
		hal.Now(200, submit, Object{"StackName": "h", "text": "x", "CloudAccount": "local"}).Text("sys_id")
	Eventually(t, "the order waits",
		func() bool { return hal.Now(200, status, nil).Text("stage") == "Waiting for Approval" })
	s.Expect(202, "POST /orders/"+hal.Now(200, status, nil).Text("sys_id")+"/reject", Object{"comment": "no"})
	hal.Now(200, status, nil, "Request Rejected", "Closed Incomplete")
}
