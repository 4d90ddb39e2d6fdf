package now_test

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// These are the requests that the Python clients make. None of those is in a registry that the tests install from.

// pysnow gives the parameters that it sends with every request, whatever its method.
func pysnow(query string) string {
	return "?sysparm_limit=10000&sysparm_offset=0&sysparm_display_value=False&sysparm_view=" +
		"&sysparm_suppress_pagination_header=False&sysparm_exclude_reference_link=False" +
		"&sysparm_query=" + url.QueryEscape(query)
}

func TestAUsersClassOfServersHasOnlyItsOwnCIs(t *testing.T) {
	s := Start(t)
	s.SeedMachines()
	const file = `
{kind: CIClass, name: cmdb_ci_hardware, attributes: {os: object}}
---
{kind: CIClass, name: cmdb_ci_server, parent: hardware, attributes: {fqdn: list}}
---
{kind: ResourceMapping, name: aws_route, class: server, attributes: {os: tags}}`
	s.Apply(file)
	s.Record("cmdb_ci_server", Object{"name": "metal", "os": `{"family": "bsd"}`})
	Lacks(t, "a second apply", s.Apply(file), "updated")
	Equal(t, s.Now(200, "GET /table/cmdb_ci_server", nil).Names(), "metal")
	Equal(t, s.Now(200, "GET /table/cmdb_ci_server?os.family=bsd", nil).Names(), "metal")
	s.Apply(s.CLI("get", "ci-class", "cmdb_ci_server", "-o", "yaml"))
}

func TestServiceNowClientsRequests(t *testing.T) {
	s := Start(t)
	web1, subnet := s.SeedMachines()
	const machines = "/table/cmdb_ci_vm_instance"

	// pysnow
	record := machines + "/" + s.Now(201, "POST "+machines+pysnow("name=an earlier search"),
		Object{"name": "new"}).Text("result.sys_id")
	s.Now(200, "PUT "+record+pysnow("name=new"), Object{"cpus": "8"}, `"cpus":"8"`)
	Equal(t, s.Now(200, "GET "+machines+pysnow(`cpus=8^sys_created_onBETWEEN`+
		`javascript:gs.dateGenerate("2020-01-01 00:00:00")@javascript:gs.dateGenerate("2999-01-01 00:00:00")`),
		nil).Names(), "new")
	s.Now(404, "PUT "+record+pysnow("cpus=2"), Object{"cpus": "9"})
	s.Now(404, "DELETE "+record+pysnow("cpus=2"), nil)
	s.Now(400, "DELETE "+record+pysnow("cpus"), nil)
	s.Now(400, "DELETE "+record+"?cpus=2", nil)
	s.Now(400, "GET /cmp_catalog_api/stacks"+pysnow("name=x"), nil, "widen")
	s.Now(200, "GET /cmp_catalog_api/stacks"+pysnow("")+"&sysparm_transaction_scope=global", nil)
	s.Now(204, "DELETE "+record+pysnow("name=new^cpus=8"), nil)

	// Ansible's inventory
	const hosts = "GET /table/cmdb_ci_server?sysparm_display_value=True&sysparm_exclude_reference_link=true"
	s.Record("cmdb_ci_linux_server", Object{"name": "metal", "host_name": "m1", "os": "Linux"})
	s.Record("cmdb_ci_vm_instance", Object{"name": "gone", "install_status": "7"})
	all := s.Now(200, hosts, nil)
	Equal(t, all.Names()+" of "+all.Header.Get("X-Total-Count"), "web1 web2 db1 50%_a^b metal of 5")
	Contains(t, all.At("result.0").String(), `"host_name":""`, `"fqdn":""`, `"ip_address":""`, `"os":""`)
	Equal(t, s.Now(200, hosts+"&sysparm_query=cpus=2^ORos=Linux", nil).Names(), "web1 metal")
	Equal(t, s.Now(200, "GET "+machines+"?name=metal", nil).Names(), "")
	Equal(t, s.Now(200, "GET /table/cmdb_rel_ci?sysparm_display_value=True&child="+subnet+
		"&parent.name=web1&sysparm_fields=type.name,parent.sys_id,child.name,child.sys_class_name", nil).At("result"),
		`[{"child.name":"front","child.sys_class_name":"cmdb_ci_cloud_subnet","parent.sys_id":"`+web1+
			`","type.name":"Depends on::Used by"}]`)
	tiny := s.Now(201, "POST /tinyurl", Object{"url": s.URL + "/api/now" + machines + "?name=db1"}).Text("result")
	_, query, _ := strings.Cut(tiny, "?")
	Equal(t, s.Now(200, "GET "+machines+"?"+query, nil).Names(), "db1")
	s.Now(400, "GET "+machines+"?sysparm_tiny=abc123", nil, "sysparm_tiny")

	// Ansible's configuration_item
	Equal(t, s.Now(200, "GET /table/cmdb_ci?serial_number=S1", nil).Names(), "")
	Equal(t, s.Now(200, "GET /attachment?table_name=cmdb_ci&table_sys_id="+web1, nil).Header.Get("X-Total-Count"), "0")
	s.Now(200, "PATCH /table/cmdb_ci_server/"+web1, Object{"sys_class_name": "cmdb_ci_server", "serial_number": "S1"},
		`"sys_class_name":"cmdb_ci_vm_instance"`, `"serial_number":"S1"`)

	// PySNC's batches
	part := func(id, method, path, body string) Object {
		return Object{"id": id, "method": method, "url": "/api/now" + path,
			"body": base64.StdEncoding.EncodeToString([]byte(body))}
	}
	batch := Object{"batch_request_id": 1, "rest_requests": []Object{
		part("a", "PATCH", machines+"/"+web1+"?sysparm_fields=cpus", `{"cpus":"3"}`),
		part("b", "POST", "/v1/batch", "{}"), part("c", "GET", machines+"?cpus=3&sysparm_fields=name", ""),
	}}
	replies := func(caller *Server) (text string) {
		for _, reply := range caller.Now(200, "POST /v1/batch", batch, `"batch_request_id":"1"`).List("serviced_requests") {
			text += reply.Text("id") + reply.Text("status_code")
			if reply.Text("status_code") == "200" {
				text += string(Must(base64.StdEncoding.DecodeString(reply.Text("body"))))
			}
		}
		return text
	}
	Equal(t, replies(s), `a200{"result":{"cpus":"3"}}b404c200{"result":[{"name":"web1"}]}`)
	Equal(t, replies(s.User("dana", "requester")), `a404b404c200{"result":[]}`)
	s.Now(400, "POST /batch", Object{"rest_requests": []Object{
		part("a", "DELETE", machines+"/"+web1, ""), {"method": "GET", "url": "/api/v1/cis"},
	}}, "rest_requests[1]")
	s.Now(200, "GET "+machines+"/"+web1, nil)
}
