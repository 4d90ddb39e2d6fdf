package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
)

// now makes a request below /api/now that must give the status, and an error in ServiceNow's shape.
func (s *server) now(status int, spec string, body any, parts ...string) response {
	s.t.Helper()
	reply := s.expect(status, strings.Replace(spec, " /", " api/now/", 1), body, parts...)
	if status >= 400 && (reply.text("status") != "failure" || reply.text("error.message") == "" || reply.text("error.detail") == "") {
		s.t.Errorf("%s gave an error of another shape: %s", spec, reply.body)
	}
	return reply
}

// record makes a record through the Table API, and gives its sys_id.
func (s *server) record(table string, values object) string {
	s.t.Helper()
	return s.now(201, "POST /table/"+table, values).text("result.sys_id")
}

const rackClass = `
kind: CIClass
name: u_rack
attributes:
  number: string
  slots: integer
  network: {type: reference, class: cmdb_ci_network}
`

func TestServiceNowRoutesNeedSignIn(t *testing.T) {
	s := start(t)
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, spec := range []string{
		"GET table/cmdb_ci", "POST v1/table/cmdb_ci", "GET v2/table/cmdb_ci/x", "PUT table/cmdb_ci/x", "PATCH table/cmdb_ci/x",
		"DELETE table/cmdb_ci/x", "POST identifyreconcile", "POST identifyreconcile/query", "POST cmp_catalog_api/submitrequest",
		"GET cmp_catalog_api/status", "GET cmp_catalog_api/stacks", "GET nothing",
	} {
		for _, header := range []string{"", "Bearer wrong", "Basic !", basic("admin:cmpd_wrong"), basic("admin:"), basic("eve:" + token), basic(":" + token)} {
			reply := s.send(strings.Replace(spec, " ", " api/now/", 1), nil, "Authorization", header)
			equal(t, fmt.Sprint(spec, reply.status, reply.text("error.message")), fmt.Sprint(spec, 401, "User Not Authenticated"))
			contains(t, reply.header.Get("WWW-Authenticate"), "Basic", "Bearer")
		}
	}
	equal(t, s.send("GET api/now/table/sys_user?user_name=admin", nil, "Authorization", basic("admin:"+token)).at("result.0.name"), "admin")
	equal(t, s.send("GET /cis", nil, "Authorization", basic("admin:"+token)).status, "401")
	equal(t, s.send("POST api/now/table/cmdb_ci", object{}, "Sec-Fetch-Site", "cross-site").status, "403")
	equal(t, s.send("GET api/now/table/cmdb_ci", nil, "Accept", "application/xml").status, "406")
	s.now(404, "GET /attachment/x", nil, "there is no route")
	equal(t, s.now(405, "DELETE /table/cmdb_ci", nil).header.Values("Allow"), `["GET","POST"]`)
}

func TestServiceNowRealClientReadsAndWrites(t *testing.T) {
	s := start(t, "--trusted-proxy", "127.0.0.1")
	s.apply(rackClass)
	s.item("text")
	s.order("text", "t", object{"text": "hello"}, "succeeded")
	network := s.record("cmdb_ci_network", object{"name": "shop", "cidr": "10.0.0.0/16"})

	// The client speaks HTTPS only, so it gets the proxy that a real cmpd has.
	front := tlsServer(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(s.url)))
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	node := exec.CommandContext(t.Context(), "node", "testdata/servicenow/client.cjs")
	node.Env = []string{
		"NODE_PATH=" + tool(t, "servicenow-client/node_modules"), "PORT=" + must(url.Parse(front.URL)).Port(), "TOKEN=" + token,
		"NODE_EXTRA_CA_CERTS=" + filepath.Join(write(t, "ca.pem", certificate(front)), "ca.pem"),
	}
	var errOut strings.Builder
	node.Stderr = &errOut
	text, err := node.Output()
	if err != nil {
		t.Fatalf("node: %v\n%s", err, &errOut)
	}
	out := value{must(jsonval.Decode(text))}
	equal(t, out.at("signedIn"), "Authenticated")
	equal(t, out.at("created.network"), `{"display_value":"shop","link":"`+front.URL+`/api/now/table/cmdb_ci_network/`+network+`"}`)
	equal(t, out.at("created.install_status"), "Installed")
	equal(t, out.at("sysId"), out.text("created.sys_id"))
	equal(t, out.at("updated.slots"), "8")
	equal(t, out.at("found"), `[{"name":"till","network.cidr":"10.0.0.0/16","slots":"8"}]`)
	equal(t, out.at("sample.0.address"), "terraform_data.note")
	contains(t, out.text("badQuery.error.message"), "nonsense")
	equal(t, out.at("deleted"), "204")
	equal(t, out.at("left"), "[]")
	equal(t, out.at("refused"), "401")
}

func TestServiceNowCatalogOrdersAStack(t *testing.T) {
	s := start(t)
	const password = "canary-7d1e-password"
	publish := func(more string) {
		s.publish("web-app", must(filepath.Abs("testdata/servicenow/web")), "title: Small Site", more, "fields: {internal: {value: the-designers-own}}")
	}
	publish("")
	s.item("text")
	equal(t, len(s.now(200, "GET /cmp_catalog_api/stacks", nil).any.([]any)), "2")
	listed := s.now(200, "GET /cmp_catalog_api/stacks?blueprint_name=WEB&display_variables=true", nil)
	id := listed.text("0.id")
	equal(t, listed.at("0.variables.1"), `{"default_value":"1","name":"size","question_text":"size"}`)
	publish("description: Changed")
	equal(t, s.now(200, "GET /table/sn_cmp_bp_cat_item?name=web-app&sysparm_fields=sys_id,short_description", nil).at("result"),
		`[{"short_description":"Changed","sys_id":"`+id+`"}]`)
	equal(t, s.now(200, "GET /table/sn_cmp_bp_cat_item/"+id, nil).at("result.title"), "Small Site")
	s.now(403, "DELETE /table/sn_cmp_bp_cat_item/"+id, nil, "read-only")

	submit, location := "POST /cmp_catalog_api/submitrequest?cat_id="+id, s.get("/service-accounts/local").text("locations.0")
	body := object{
		"StackName": "a", "CloudAccount": "local", "Location": "Local Datacenter - " + location, "UserGroup": "ops",
		"CostCenter": "", "ScheduleProfile": "-- No Schedule --", "ScheduleTimeZone": "UTC", "UseExistingWorkspace": false,
		"web_app_name": "007", "Small_Site_size": "3", "zones": `["a","b"]`, "labels": `{"team":"web"}`, "policy": `{"a":1}`, "password": password,
	}
	first := s.send(strings.Replace(submit, " /", " api/now/", 1), body, "Idempotency-Key", "k")
	equal(t, first.at("number"), "RITM0000001")
	equal(t, s.send(strings.Replace(submit, " /", " api/now/", 1), body, "Idempotency-Key", "k").at("number"), "RITM0000001")
	s.await(value{object{"id": first.text("sys_id")}}, "succeeded")
	equal(t, s.stack("a").at("outputs.given"), `["007",3,["a","b"],{"team":"web"},"{\"a\":1}"]`)
	status := s.now(200, "GET /cmp_catalog_api/status?req_item=RITM0000001", nil, "Deployment Successful", "Closed Complete")
	equal(t, status.at("catItem"), id)
	equal(t, s.now(200, "GET /table/sys_user/"+status.text("openedBy"), nil).at("result.user_name"), "admin")
	equal(t, status.at("submissionData"), `{"CloudAccount":"local","Location":"`+location+`","StackName":"a","UserGroup":"ops",`+
		`"labels":{"team":"web"},"name":"007","password":"(sensitive)","policy":"{\"a\":1}","size":3,"zones":["a","b"]}`)

	// An empty field gets its default, and a secret stays masked where it was pasted into another field.
	second := s.now(200, "POST /cmp_catalog_api/submitrequest?cat_id=web-app",
		object{"StackName": "b", "name": "b", "size": "", "zones": "", "password": password, "policy": "is " + password}, "is (sensitive)")
	s.await(value{object{"id": second.text("sys_id")}}, "succeeded")
	equal(t, s.stack("b").at("outputs.given.1"), "1")

	s.now(409, submit, object{"StackName": "a", "name": "x"}, "already a stack")
	s.now(400, submit, object{"size": "many", "zones": "[", "namme": "x", "internal": "x"},
		"StackName: ", "size: this must be a number", "zones: this must be a list", `did you mean "name"`, "internal: the item sets this")
	s.now(400, submit, object{"StackName": "c", "name": "x", "web_app_name": "y", "LeaseEndDate": "2030-01-01"}, "given twice", "LeaseEndDate")
	s.now(400, submit, object{"StackName": "c", "CloudAccount": "none"}, "CloudAccount: ")
	s.now(400, submit, object{"StackName": "c", "Location": "moon"}, "Location: ")
	s.now(400, submit, object{"StackName": []any{}}, "StackName: this must be text")
	s.now(400, "POST /cmp_catalog_api/submitrequest", object{}, "cat_id")
	s.now(404, "POST /cmp_catalog_api/submitrequest?cat_id=none", object{})
	s.now(400, "GET /cmp_catalog_api/status", nil, "req_item")
	s.now(404, "GET /cmp_catalog_api/status?req_item=RITM0000099", nil)
	s.now(400, "GET /cmp_catalog_api/stacks?colour=red", nil, "colour")

	s.expect(204, "DELETE /catalog-items/web-app", nil)
	s.now(200, "GET /cmp_catalog_api/status?req_item=RITM0000001", nil, `"StackName":"a"`)
	if strings.Contains(s.replies.String()+s.log(), password) {
		t.Error("the password was shown")
	}
}

func TestServiceNowStatusFollowsAnOrder(t *testing.T) {
	s := start(t)
	status := func(order value) string {
		reply := s.now(200, fmt.Sprintf("GET /cmp_catalog_api/status?req_item=RITM%07s", order.text("number")), nil)
		return reply.text("stage") + ", " + reply.text("state")
	}
	s.item("slow")
	running, _ := s.sleeping()
	queued := s.expect(202, "POST /stacks/s/orders", object{"operation": "UpdateStack"}).value
	equal(t, status(running), "Deploying Stack, Work in Progress")
	equal(t, status(queued), "Deploying Stack, Open")
	for _, order := range []value{queued, running} {
		s.expect(202, "POST /orders/"+order.text("id")+"/cancel", nil)
		equal(t, status(s.await(order, "cancelled")), "Deployment Cancelled, Closed Incomplete")
	}
	equal(t, status(s.order("slow", "f", object{"dir": filepath.Join(t.TempDir(), "none")}, "failed")), "Deployment Failed, Closed Incomplete")
}

func TestServiceNowIdentifiesAndReconciles(t *testing.T) {
	s := start(t)
	const route = "POST /identifyreconcile?sysparm_data_source=Scanner"
	payload := func(cpus string) object {
		return object{
			"items": []object{
				{"className": "cmdb_ci_vm_instance", "values": object{"name": "web", "object_id": "i-1", "cpus": cpus}, "lookup": []any{}, "internal_id": "a"},
				{"className": "cmdb_ci_aws_datacenter", "values": object{"object_id": "eu-west-1"}},
				{"className": "cmdb_ci_cloud_service_account", "values": object{"object_id": "111122223333"}},
			},
			"relations": []object{{"parent": 0, "child": 1, "type": "Hosted on::Hosts"}, {"parent": 1, "child": 2, "type": "Hosted on::Hosts"}},
		}
	}
	operations := func(reply response) (all []string) {
		for _, outcome := range append(reply.list("result.items"), reply.list("result.relations")...) {
			all = append(all, outcome.text("operation")+outcome.text("errorCount"))
		}
		return all
	}
	const inserted = `["INSERT0","INSERT0","INSERT0","INSERT0","INSERT0"]`
	equal(t, operations(s.now(200, "POST /identifyreconcile/query?sysparm_data_source=Scanner", payload("2"))), inserted)
	failed := s.now(200, route, payload("many"), "ABANDONED", "cpus", `"hasError":true`)
	equal(t, operations(failed), `["NO_CHANGE1","NO_CHANGE1","NO_CHANGE1","NO_CHANGE1","NO_CHANGE1"]`)
	equal(t, s.now(200, "GET /table/cmdb_ci", nil).at("result"), "[]")

	first := s.now(200, route, payload("2"), `"errors":[]`)
	id := first.text("result.items.0.sysId")
	equal(t, operations(first), inserted)
	equal(t, operations(s.now(200, route, payload("2"), id)), `["NO_CHANGE0","NO_CHANGE0","NO_CHANGE0","NO_CHANGE0","NO_CHANGE0"]`)
	equal(t, operations(s.now(200, "POST /identifyreconcile/query", payload("8"), id))[0], "UPDATE0")
	equal(t, s.now(200, "GET /table/cmdb_ci/"+id, nil).at("result.cpus"), "2")
	equal(t, operations(s.now(200, route, payload("4"), id))[0], "UPDATE0")
	equal(t, s.now(200, "GET /table/cmdb_ci/"+id, nil).at("result.cpus"), "4")
	equal(t, s.get("/cis/"+id).at("sources.cpus"), "source Scanner")

	s.now(200, route, `{"items": [{"className": "none", "values": {"name": "x"}}, {"className": "cmdb_ci"}], "relations": [{"parent": 0, "child": 7}]}`,
		"there is no CI class", "nothing identifies it", "indexes of two items")
	s.now(400, "POST /identifyreconcile", payload("2"), "sysparm_data_source")
	s.now(400, route, object{}, "items: this is required")
	s.now(400, route, `{"items": [{"related": [{}], "settings": {}}], "relations": [{"child": 1}]}`, "related", "settings", "parent and child")
	s.now(413, route, object{"items": make([]object, 1001)})
}
