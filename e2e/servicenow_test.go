package e2e

import (
	"fmt"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

const rackClass = `
kind: CIClass
name: u_rack
attributes:
  number: string
  slots: integer
  network: {type: reference, class: cmdb_ci_network}
`

func TestServiceNowRealClientReadsAndWrites(t *testing.T) {
	s := StartProcess(t, "--trusted-proxy", "127.0.0.1")
	s.Apply(rackClass)
	s.Item("text")
	s.Order("text", "t", Object{"text": "hello"}, "succeeded")
	network := s.Record("cmdb_ci_network", Object{"name": "shop", "cidr": "10.0.0.0/16"})

	// The client speaks HTTPS only, so it gets the proxy that a real cmpd has.
	front := TLSServer(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(Must(url.Parse(s.URL)))
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	node := exec.CommandContext(t.Context(), "node", "testdata/servicenow/client.cjs")
	node.Env = []string{
		"NODE_PATH=" + tool(t, "servicenow-client/node_modules"), "PORT=" + Must(url.Parse(front.URL)).Port(), "TOKEN=" + Token,
		"NODE_EXTRA_CA_CERTS=" + filepath.Join(Write(t, "ca.pem", Certificate(front)), "ca.pem"),
	}
	var errOut strings.Builder
	node.Stderr = &errOut
	text, err := node.Output()
	if err != nil {
		t.Fatalf("node: %v\n%s", err, &errOut)
	}
	out := ValueOf(Must(jsonval.Decode(text)))
	Equal(t, out.At("signedIn"), "Authenticated")
	Equal(t, out.At("created.network"), `{"display_value":"shop","link":"`+front.URL+`/api/now/table/cmdb_ci_network/`+network+`"}`)
	Equal(t, out.At("created.install_status"), "Installed")
	Equal(t, out.At("sysId"), out.Text("created.sys_id"))
	Equal(t, out.At("updated.slots"), "8")
	Equal(t, out.At("found"), `[{"name":"till","network.cidr":"10.0.0.0/16","slots":"8"}]`)
	Equal(t, out.At("sample.0.address"), "terraform_data.note")
	Contains(t, out.Text("badQuery.error.message"), "nonsense")
	Equal(t, out.At("deleted"), "204")
	Equal(t, out.At("left"), "[]")
	Equal(t, out.At("refused"), "401")
}

func TestServiceNowCatalogOrdersAStack(t *testing.T) {
	s := StartProcess(t)
	const password = "canary-7d1e-password"
	publish := func(more string) {
		s.Publish("web-app", Must(filepath.Abs("testdata/servicenow/web")), "title: Small Site", more, "fields: {internal: {value: the-designers-own}}")
	}
	publish("")
	s.Item("text")
	Equal(t, len(s.Now(200, "GET /cmp_catalog_api/stacks", nil).Any.([]any)), "2")
	listed := s.Now(200, "GET /cmp_catalog_api/stacks?blueprint_name=WEB&display_variables=true", nil)
	id := listed.Text("0.id")
	Equal(t, listed.At("0.variables.1"), `{"default_value":"1","name":"size","question_text":"size"}`)
	publish("description: Changed")
	Equal(t, s.Now(200, "GET /table/sn_cmp_bp_cat_item?name=web-app&sysparm_fields=sys_id,short_description", nil).At("result"),
		`[{"short_description":"Changed","sys_id":"`+id+`"}]`)
	Equal(t, s.Now(200, "GET /table/sn_cmp_bp_cat_item/"+id, nil).At("result.title"), "Small Site")
	s.Now(403, "DELETE /table/sn_cmp_bp_cat_item/"+id, nil, "read-only")

	submit, location := "POST /cmp_catalog_api/submitrequest?cat_id="+id, s.Get("/service-accounts/local").Text("locations.0")
	body := Object{
		"StackName": "a", "CloudAccount": "local", "Location": "Local Datacenter - " + location, "UserGroup": "ops",
		"CostCenter": "", "ScheduleProfile": "-- No Schedule --", "ScheduleTimeZone": "UTC", "UseExistingWorkspace": false,
		"web_app_name": "007", "Small_Site_size": "3", "zones": `["a","b"]`, "labels": `{"team":"web"}`, "policy": `{"a":1}`, "password": password,
	}
	first := s.Send(strings.Replace(submit, " /", " api/now/", 1), body, "Idempotency-Key", "k")
	Equal(t, first.At("number"), "RITM0000001")
	Equal(t, s.Send(strings.Replace(submit, " /", " api/now/", 1), body, "Idempotency-Key", "k").At("number"), "RITM0000001")
	s.Await(ValueOf(Object{"id": first.Text("sys_id")}), "succeeded")
	Equal(t, s.Stack("a").At("outputs.given"), `["007",3,["a","b"],{"team":"web"},"{\"a\":1}"]`)
	status := s.Now(200, "GET /cmp_catalog_api/status?req_item=RITM0000001", nil, "Deployment Successful", "Closed Complete")
	Equal(t, status.At("catItem"), id)
	Equal(t, s.Now(200, "GET /table/sys_user/"+status.Text("openedBy"), nil).At("result.user_name"), "admin")
	Equal(t, status.At("submissionData"), `{"CloudAccount":"local","Location":"`+location+`","StackName":"a","UserGroup":"ops",`+
		`"labels":{"team":"web"},"name":"007","password":"(sensitive)","policy":"{\"a\":1}","size":3,"zones":["a","b"]}`)

	// An empty field gets its default, and a secret stays masked where it was pasted into another field.
	second := s.Now(200, "POST /cmp_catalog_api/submitrequest?cat_id=web-app",
		Object{"StackName": "b", "name": "b", "size": "", "zones": "", "password": password, "policy": "is " + password}, "is (sensitive)")
	s.Await(ValueOf(Object{"id": second.Text("sys_id")}), "succeeded")
	Equal(t, s.Stack("b").At("outputs.given.1"), "1")

	s.Now(409, submit, Object{"StackName": "a", "name": "x"}, "already a stack")
	s.Now(400, submit, Object{"size": "many", "zones": "[", "namme": "x", "internal": "x"},
		"StackName: ", "size: this must be a number", "zones: this must be a list", `did you mean "name"`, "internal: the item sets this")
	s.Now(400, submit, Object{"StackName": "c", "name": "x", "web_app_name": "y", "LeaseEndDate": "2030-01-01"}, "given twice", "LeaseEndDate")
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
	s := StartProcess(t)
	status := func(order Value) string {
		reply := s.Now(200, fmt.Sprintf("GET /cmp_catalog_api/status?req_item=RITM%07s", order.Text("number")), nil)
		return reply.Text("stage") + ", " + reply.Text("state")
	}
	s.Item("slow")
	running, _ := sleeping(s)
	queued := s.Expect(202, "POST /stacks/s/orders", Object{"operation": "UpdateStack"}).Value
	Equal(t, status(running), "Deploying Stack, Work in Progress")
	Equal(t, status(queued), "Deploying Stack, Open")
	for _, order := range []Value{queued, running} {
		s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
		Equal(t, status(s.Await(order, "cancelled")), "Deployment Cancelled, Closed Incomplete")
	}
	Equal(t, status(s.Order("slow", "f", Object{"dir": filepath.Join(t.TempDir(), "none")}, "failed")), "Deployment Failed, Closed Incomplete")
}
