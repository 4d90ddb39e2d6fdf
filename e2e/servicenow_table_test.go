package e2e

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// names gives the names of the records that a list has, in its order.
func (r response) names() string {
	var names []string
	for _, record := range r.list("result") {
		names = append(names, record.text("name"))
	}
	return strings.Join(names, " ")
}

// seedMachines makes four machines, of which web1 is in a subnet of a network.
func (s *server) seedMachines() (web1, subnet string) {
	network := s.record("cmdb_ci_network", object{"name": "main", "cidr": "10.0.0.0/16"})
	subnet = s.record("cmdb_ci_cloud_subnet", object{"name": "front", "network": network})
	web1 = s.record("cmdb_ci_vm_instance", object{"name": "web1", "cpus": "2", "state": "on", "cloud_subnet": subnet, "tags": `{"app.io/team":"web"}`})
	s.record("cmdb_ci_vm_instance", object{"name": "web2", "cpus": 10, "state": "off"})
	s.record("cmdb_ci_vm_instance", object{"name": "db1", "cpus": "4", "state": "on"})
	s.record("cmdb_ci_vm_instance", object{"name": "50%_a^b"})
	return web1, subnet
}

func TestServiceNowEncodedQueries(t *testing.T) {
	s := start(t)
	s.seedMachines()
	const list, odd = "GET /table/cmdb_ci_vm_instance?sysparm_query=", "50%_a^b"
	for query, want := range map[string]string{
		"":                                     "web1 web2 db1 " + odd,
		"state=on":                             "web1 db1",
		"name=WEB1":                            "web1",
		"state!=on":                            "web2 " + odd,
		"cpus<4":                               "web1",
		"cpus<=4":                              "web1 db1",
		"cpus>4":                               "web2",
		"cpus>=4":                              "web2 db1",
		"cpusBETWEEN3@10":                      "web2 db1",
		"nameLIKEeb":                           "web1 web2",
		"nameLIKE%":                            odd,
		"nameNOT LIKEeb":                       "db1 " + odd,
		"nameSTARTSWITHd":                      "db1",
		"nameENDSWITH1":                        "web1 db1",
		"name=50%_a^^b":                        odd,
		"name=' OR 1=1 --":                     "",
		"cpusIN2,10":                           "web1 web2",
		"nameNOT INweb1,web2":                  "db1 " + odd,
		"cpusISEMPTY":                          odd,
		"cloud_subnetISNOTEMPTY":               "web1",
		"state=on^cpus>2^EQ":                   "db1",
		"state=on^cpus=2^ORcpus=10":            "web1",
		"state=on^cpus=2^NQcpus=10":            "web1 web2",
		"cpus>0^ORDERBYcpus":                   "web1 db1 web2",
		"cpus>0^ORDERBYDESCstate^ORDERBYname":  "db1 web1 web2",
		"cloud_subnet.network.name=main":       "web1",
		"tags.app.io/team=web":                 "web1",
		"sys_created_on>2020-01-01^nameLIKEdb": "db1",
	} {
		equal(t, query+": "+s.now(200, list+url.QueryEscape(query), nil).names(), query+": "+want)
	}
	for _, query := range []string{"nonsense", "colour=red", "state=on^cpus", "cpus>many", "cpusBETWEEN1", "ORDERBYcolour", "name=javascript:1", "name.x=1"} {
		s.now(400, list+url.QueryEscape(query), nil)
	}
	equal(t, s.now(200, list+"cpus>2&state=on", nil).names(), "db1")
	equal(t, s.now(200, "GET /table/cmdb_ci?name=50%25_a^b", nil).names(), odd)
	equal(t, s.now(200, "GET /table/cmdb_ci?name=web1^ORname=db1", nil).names(), "")
	equal(t, s.now(200, "GET /table/cmdb_ci?sysparm_query=nameLIKEn", nil).names(), "main front")
	s.now(400, "GET /table/cmdb_ci?colour=red", nil, "colour")
	s.now(400, list+"nameLIKE%", nil, "can't be read")
	s.now(400, list+"name=a;b", nil, "can't be read")
}

func TestServiceNowShowsFieldsAndPages(t *testing.T) {
	s := start(t)
	web1, subnet := s.seedMachines()
	link := `"link":"` + s.url + `/api/now/table/cmdb_ci_cloud_subnet/` + subnet + `"`
	for options, want := range map[string]string{
		"":                                    `{"cloud_subnet":{` + link + `,"value":"` + subnet + `"},"install_status":"1","os_template":""}`,
		"sysparm_exclude_reference_link=True": `{"cloud_subnet":"` + subnet + `","install_status":"1","os_template":""}`,
		"sysparm_display_value=true":          `{"cloud_subnet":{"display_value":"front",` + link + `},"install_status":"Installed","os_template":""}`,
		"sysparm_display_value=true&sysparm_exclude_reference_link=true": `{"cloud_subnet":"front","install_status":"Installed","os_template":""}`,
		"sysparm_display_value=all": `{"cloud_subnet":{"display_value":"front",` + link + `,"value":"` + subnet + `"},` +
			`"install_status":{"display_value":"Installed","value":"1"},"os_template":{"display_value":"","value":""}}`,
	} {
		equal(t, s.now(200, "GET /table/cmdb_ci/"+web1+"?sysparm_fields=cloud_subnet,install_status,os_template&"+options, nil).at("result"), want)
	}
	equal(t, s.now(200, "GET /table/cmdb_ci_vm_instance?sysparm_limit=2&sysparm_fields=cpus,+cloud_subnet.network.cidr,tags.app.io/team,colour", nil).at("result"),
		`[{"cloud_subnet.network.cidr":"10.0.0.0/16","cpus":"2","tags.app.io/team":"web"},{"cloud_subnet.network.cidr":"","cpus":"10","tags.app.io/team":""}]`)
	s.now(200, "GET /v1/table/cmdb_ci_vm_instance/"+web1, nil, `"memory":""`, `"cpus":"2"`, `"tags":"{"app.io/team":"web"}"`)

	const list = "GET /v2/table/cmdb_ci_vm_instance?sysparm_query=cpus>0^ORDERBYname&"
	pages := func(options string) string {
		reply := s.now(200, list+options, nil)
		text := fmt.Sprintf("%s of %s", reply.names(), reply.header.Get("X-Total-Count"))
		for _, match := range regexp.MustCompile(`<([^>]+)>;rel="(\w+)"`).FindAllStringSubmatch(reply.header.Get("Link"), -1) {
			text += fmt.Sprintf(", %s %s", match[2], s.expect(200, "GET "+strings.TrimPrefix(match[1], s.url+"/"), nil).names())
		}
		return text
	}
	equal(t, pages("sysparm_limit=1&sysparm_offset=1"), "web1 of 3, first db1, prev db1, next web2, last web2")
	equal(t, pages("sysparm_limit=2"), "db1 web1 of 3, first db1 web1, next web2, last web2")
	equal(t, pages("sysparm_limit=2&sysparm_offset=2"), "web2 of 3, first db1 web1, prev db1 web1, last web2")
	equal(t, pages("sysparm_limit=2&sysparm_no_count=true"), "db1 web1 of , first db1 web1, next web2")
	equal(t, pages("sysparm_offset=9&sysparm_suppress_pagination_header=true"), " of 3")
	equal(t, pages("sysparm_limit=999999&sysparm_view=&sysparm_fields=&sysparm_query_no_domain=true"), "db1 web1 web2 of 3")
	for _, option := range []string{
		"sysparm_limit=0", "sysparm_limit=x", "sysparm_offset=-1", "sysparm_offset=99999999999999999999", "sysparm_display_value=some",
		"sysparm_no_count=1", "sysparm_view=mobile", "sysparm_group_by=name", "sysparm_query=name=x", "sysparm_fields=a.b.c.d.e.f",
	} {
		s.now(400, list+option, nil, strings.Split(option, "=")[0])
	}
	s.now(404, "GET /v1/table/cmdb_ci?name=none", nil, "No Record found")
	equal(t, s.now(200, "GET /v2/table/cmdb_ci?name=none", nil).value, `{"result":[]}`)
	s.now(400, "GET /table/incident", nil, "incident")
	s.now(400, "GET /table/cmdb_ci/"+web1+"?sysparm_query=name=x", nil)

	must(s.database().Exec(t.Context(), `
		INSERT INTO cis (id, class, name, object_id, address, resource_type, resource_id, attributes, sources, retired)
		SELECT md5(n::text), class, name, '', '', '', '', attributes, sources, false FROM cis, generate_series(1, 10000) n WHERE id = $1`, web1))
	s.now(400, "GET /table/cmdb_ci?sysparm_limit=999999", nil, "page with sysparm_offset")
	full := s.now(200, "GET /table/cmdb_ci_vm_instance?sysparm_fields=cloud_subnet.name", nil)
	equal(t, fmt.Sprint(len(full.list("result")), " of ", full.header.Get("X-Total-Count")), "10000 of 10004")
}

func TestServiceNowWritesRecords(t *testing.T) {
	s := start(t)
	web1, subnet := s.seedMachines()
	created := s.now(201, "POST /table/cmdb_ci?sysparm_fields=sys_id,cpus", object{"sys_class_name": "cmdb_ci_vm_instance", "name": "new", "cpus": "02"})
	record := "/table/cmdb_ci/" + created.text("result.sys_id")
	equal(t, created.header.Get("Location"), s.url+"/api/now"+record)
	s.now(200, "PUT "+record, object{"memory": "512"}, `"cpus":"2"`, `"memory":"512"`)
	s.now(200, "PATCH "+record, object{"cpus": ""}, `"cpus":""`, `"memory":"512"`)
	s.now(200, "PATCH "+record+"?sysparm_input_display_value=true", object{"cloud_subnet": "front", "operational_status": "Non-Operational"},
		subnet, `"operational_status":"2"`)

	// A record that is sent back as it was read stays as it was.
	before := s.get("/cis/" + web1)
	s.now(200, "PUT /table/cmdb_ci/"+web1, s.now(200, "GET /table/cmdb_ci/"+web1, nil).at("result").any)
	equal(t, s.get("/cis/"+web1), before.String())

	s.now(400, "PATCH "+record, object{"cpus": "many"}, "cpus")
	s.now(400, "PATCH "+record, object{"cloud_subnet": "front"}, "sys_id")
	s.now(400, "PATCH "+record+"?sysparm_input_display_value=true", object{"cloud_subnet": "back"}, "back")
	s.record("cmdb_ci_cloud_subnet", object{"name": "front"})
	s.now(400, "PATCH "+record+"?sysparm_input_display_value=true", object{"cloud_subnet": "front"}, "more than one")
	s.now(400, "PATCH "+record, object{"sys_class_name": "cmdb_ci_network"}, "can't change")
	s.now(400, "PATCH "+record+"?sysparm_suppress_auto_sys_field=true", object{})
	s.now(400, "POST /table/cmdb_ci", object{"sys_id": web1}, "sys_id")
	s.now(400, "POST /table/cmdb_ci_network", object{"sys_class_name": "cmdb_ci_vm_instance"}, "sys_class_name")
	for _, body := range []string{"", "<request/>", "[]", `{"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"} {
		s.now(400, "POST /table/cmdb_ci", body)
	}
	s.now(413, "POST /table/cmdb_ci", object{"name": strings.Repeat("x", 4<<20)})
	s.now(403, "POST /table/sys_user", object{"user_name": "eve"})
	for _, method := range []string{"GET", "PUT", "PATCH", "DELETE"} {
		s.now(404, method+" /table/cmdb_ci_network/"+web1, object{}, "No Record found")
		s.now(404, method+" /table/cmdb_ci/%00", object{})
	}
	equal(t, s.now(204, "DELETE "+record, nil).body, "")
	s.now(404, "GET "+record, nil)
}

func TestServiceNowEditOutlivesAnUpdateOfTheStack(t *testing.T) {
	s := start(t)
	s.item("text")
	s.order("text", "t", object{"text": "one"}, "succeeded")
	id := s.cis("stack=t", "id")[0]
	record := "/table/cmdb_ci_cmp_resource/" + id
	s.now(200, "PATCH "+record, object{"short_description": "Ask Kim first", "u_cost_centre": "42"})
	s.update("t", object{"text": "two"}, "succeeded")
	s.now(200, "GET "+record, nil, `"short_description":"Ask Kim first"`, `"u_cost_centre":"42"`)
	equal(t, s.get("/cis/"+id).at("sources.short_description"), "user admin")
	s.now(409, "DELETE "+record, nil, "belongs to a stack")

	s.destroy("t")
	equal(t, s.now(200, "GET /table/cmdb_ci?u_cost_centre=42&sysparm_fields=install_status,state", nil).at("result"),
		`[{"install_status":"7","state":"terminated"}]`)
	equal(t, s.now(200, "GET /table/cmdb_ci_cmp_resource?sysparm_query=install_status!=7", nil).at("result"), "[]")
}
