package now_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestServiceNowEncodedQueries(t *testing.T) {
	s := Start(t)
	s.SeedMachines()
	const list, odd = "GET /table/cmdb_ci_vm_instance?sysparm_query=", "50%_a^b"
	for query, want := range map[string]string{
		"":                                    "web1 web2 db1 " + odd,
		"state=on":                            "web1 db1",
		"name=WEB1":                           "web1",
		"state!=on":                           "web2 " + odd,
		"cpus<4":                              "web1",
		"cpus<=4":                             "web1 db1",
		"cpus>4":                              "web2",
		"cpus>=4":                             "web2 db1",
		"cpusBETWEEN3@10":                     "web2 db1",
		"nameLIKEeb":                          "web1 web2",
		"nameLIKE%":                           odd,
		"nameNOT LIKEeb":                      "db1 " + odd,
		"nameSTARTSWITHd":                     "db1",
		"nameENDSWITH1":                       "web1 db1",
		"name=50%_a^^b":                       odd,
		"name=' OR 1=1 --":                    "",
		"cpusIN2,10":                          "web1 web2",
		"nameNOT INweb1,web2":                 "db1 " + odd,
		"cpusISEMPTY":                         odd,
		"cloud_subnetISNOTEMPTY":              "web1",
		"state=on^cpus>2^EQ":                  "db1",
		"state=on^cpus=2^ORcpus=10":           "web1",
		"state=on^cpus=2^NQcpus=10":           "web1 web2",
		"cpus>0^ORDERBYcpus":                  "web1 db1 web2",
		"cpus>0^ORDERBYDESCstate^ORDERBYname": "db1 web1 web2",
		"cloud_subnet.network.name=main":      "web1",
		"tags.app.io/team=web":                "web1",
		"name*eb^name%2":                      "web2",
		"name!*eb^cpusNOTEMPTY^cloud_subnet.nameANYTHING":                                "db1",
		"nameNSAMEASstate^cpusGT_FIELDinstall_status^stateSAMEASstate":                   "web1 web2 db1",
		"tags.REGIONISEMPTY^cpusLT_FIELDinstall_status":                                  "",
		"name=db1^sys_created_onRELATIVEGE@hour@ago@1":                                   "db1",
		"sys_created_on<javascript:gs.hoursAgo(1)":                                       "",
		"sys_created_onON2020-01-01":                                                     "",
		"name=db1^sys_created_onNOTONTomorrow":                                           "db1",
		"name=db1^sys_created_onONx@javascript:gs.daysAgo(1)@javascript:gs.endOfToday()": "db1",
		"sys_created_on>2020-01-01^nameLIKEdb":                                           "db1",
	} {
		Equal(t, query+": "+s.Now(200, list+url.QueryEscape(query), nil).Names(), query+": "+want)
	}
	for _, query := range []string{"nonsense", "colour=red", "state=on^cpus", "cpus>many", "cpusBETWEEN1",
		"ORDERBYcolour", "name=javascript:1", "name.x=1", "sys_created_onONsome day",
		"sys_created_onBETWEEN2020-01-01@javascript:gs.getUserID()", "nameSAMEAScolour", "colourANYTHING",
		"sys_created_onRELATIVEGE@hour@3"} {
		s.Now(400, list+url.QueryEscape(query), nil)
	}
	Equal(t, s.Now(200, list+"cpus>2&state=on", nil).Names(), "db1")
	Equal(t, s.Now(200, "GET /table/cmdb_ci?name=50%25_a^b", nil).Names(), odd)
	Equal(t, s.Now(200, "GET /table/cmdb_ci?name=web1^ORname=db1", nil).Names(), "")
	Equal(t, s.Now(200, "GET /table/cmdb_ci?sysparm_query=nameLIKEn", nil).Names(), "main front")
	s.Now(400, "GET /table/cmdb_ci?colour=red", nil, "colour")
	s.Now(400, list+"nameLIKE%", nil, "can't be read")
	s.Now(400, list+"name=a;b", nil, "can't be read")
}

func TestServiceNowShowsFieldsAndPages(t *testing.T) {
	s := Start(t)
	web1, subnet := s.SeedMachines()
	link := `"link":"` + s.URL + `/api/now/table/cmdb_ci_cloud_subnet/` + subnet + `"`
	for options, want := range map[string]string{
		"": `{"cloud_subnet":{` + link + `,"value":"` + subnet +
			`"},"install_status":"1","os_template":""}`,
		"sysparm_exclude_reference_link=True": `{"cloud_subnet":"` + subnet +
			`","install_status":"1","os_template":""}`,
		"sysparm_display_value=true": `{"cloud_subnet":{"display_value":"front",` + link +
			`},"install_status":"Installed","os_template":""}`,
		"sysparm_display_value=true&sysparm_exclude_reference_link=true": `{"cloud_subnet":"front","install_status":"Installed","os_template":""}`,
		"sysparm_display_value=all": `{"cloud_subnet":{"display_value":"front",` + link + `,"value":"` + subnet +
			`"},` +
			`"install_status":{"display_value":"Installed","value":"1"},"os_template":{"display_value":"","value":""}}`,
	} {
		Equal(t, s.Now(200, "GET /table/cmdb_ci/"+web1+"?sysparm_fields=cloud_subnet,install_status,os_template&"+
			options, nil).At("result"), want)
	}
	Equal(t, s.Now(200,
		"GET /table/cmdb_ci_vm_instance?sysparm_limit=2&sysparm_fields=cpus,+cloud_subnet.network.cidr,tags.app.io/team,colour", nil).At("result"),
		`[{"cloud_subnet.network.cidr":"10.0.0.0/16","cpus":"2","tags.app.io/team":"web"},{"cloud_subnet.network.cidr":"","cpus":"10","tags.app.io/team":""}]`)
	s.Now(200, "GET /v1/table/cmdb_ci_vm_instance/"+web1, nil, `"memory":""`, `"cpus":"2"`,
		`"tags":"{"app.io/team":"web"}"`)

	const list = "GET /v2/table/cmdb_ci_vm_instance?sysparm_query=cpus>0^ORDERBYname&"
	pages := func(options string) string {
		reply := s.Now(200, list+options, nil)
		text := fmt.Sprintf("%s of %s", reply.Names(), reply.Header.Get("X-Total-Count"))
		for _, match := range regexp.MustCompile(`<([^>]+)>;rel="(\w+)"`).FindAllStringSubmatch(reply.Header.Get("Link"), -1) {
			text += fmt.Sprintf(", %s %s", match[2],
				s.Expect(200, "GET "+strings.TrimPrefix(match[1], s.URL+"/"), nil).Names())
		}
		return text
	}
	Equal(t, pages("sysparm_limit=1&sysparm_offset=1"), "web1 of 3, first db1, prev db1, next web2, last web2")
	Equal(t, pages("sysparm_limit=2"), "db1 web1 of 3, first db1 web1, next web2, last web2")
	Equal(t, pages("sysparm_limit=2&sysparm_offset=2"), "web2 of 3, first db1 web1, prev db1 web1, last web2")
	Equal(t, pages("sysparm_limit=2&sysparm_no_count=true"), "db1 web1 of , first db1 web1, next web2")
	Equal(t, pages("sysparm_offset=9&sysparm_suppress_pagination_header=true"), " of 3")
	Equal(t, pages("sysparm_limit=999999&sysparm_view=&sysparm_fields=&sysparm_query_no_domain=true"),
		"db1 web1 web2 of 3")
	for _, option := range []string{
		"sysparm_limit=0", "sysparm_limit=x", "sysparm_offset=-1", "sysparm_offset=99999999999999999999",
		"sysparm_display_value=some",
		"sysparm_no_count=1", "sysparm_qeury=name=x", "sysparm_group_by=name", "sysparm_query=name=x",
		"sysparm_fields=a.b.c.d.e.f",
	} {
		s.Now(400, list+option, nil, strings.Split(option, "=")[0])
	}
	s.Now(404, "GET /v1/table/cmdb_ci?name=none", nil, "No Record found")
	Equal(t, s.Now(200, "GET /v2/table/cmdb_ci?name=none", nil).Value, `{"result":[]}`)
	s.Now(400, "GET /table/incident", nil, "incident")
	s.Now(404, "GET /table/cmdb_ci/"+web1+"?sysparm_query=name=x", nil, "matches sysparm_query")

	Must(s.Database().Exec(t.Context(), `
		INSERT INTO cis (id, class, name, object_id, address, resource_type, resource_id, attributes, sources, retired)
		SELECT md5(n::text), class, name, '', '', '', '', attributes, sources, false FROM cis, generate_series(1, 10000) n WHERE id = $1`, web1))
	s.Now(400, "GET /table/cmdb_ci?sysparm_limit=999999", nil, "page with sysparm_offset")
	full := s.Now(200, "GET /table/cmdb_ci_vm_instance?sysparm_fields=cloud_subnet.name", nil)
	Equal(t, fmt.Sprint(len(full.List("result")), " of ", full.Header.Get("X-Total-Count")), "10000 of 10004")
}

func TestServiceNowWritesRecords(t *testing.T) {
	s := Start(t)
	web1, subnet := s.SeedMachines()
	created := s.Now(201, "POST /table/cmdb_ci?sysparm_fields=sys_id,cpus",
		Object{"sys_class_name": "cmdb_ci_vm_instance", "name": "new", "cpus": "02"})
	record := "/table/cmdb_ci/" + created.Text("result.sys_id")
	Equal(t, created.Header.Get("Location"), s.URL+"/api/now"+record)
	s.Now(200, "PUT "+record, Object{"memory": "512"}, `"cpus":"2"`, `"memory":"512"`)
	s.Now(200, "PATCH "+record, Object{"cpus": ""}, `"cpus":""`, `"memory":"512"`)
	s.Now(200, "PATCH "+record+"?sysparm_input_display_value=true",
		Object{"cloud_subnet": "front", "operational_status": "Non-Operational"},
		subnet, `"operational_status":"2"`)

	// A record that is sent back as it was read stays as it was.
	before := s.Get("/cis/" + web1)
	s.Now(200, "PUT /table/cmdb_ci/"+web1, s.Now(200, "GET /table/cmdb_ci/"+web1, nil).At("result").Any)
	Equal(t, s.Get("/cis/"+web1), before.String())

	s.Now(400, "PATCH "+record, Object{"cpus": "many"}, "cpus")
	s.Now(400, "PATCH "+record, Object{"cloud_subnet": "front"}, "sys_id")
	s.Now(400, "PATCH "+record+"?sysparm_input_display_value=true", Object{"cloud_subnet": "back"}, "back")
	s.Record("cmdb_ci_cloud_subnet", Object{"name": "front"})
	s.Now(400, "PATCH "+record+"?sysparm_input_display_value=true", Object{"cloud_subnet": "front"}, "more than one")
	s.Now(400, "PATCH "+record, Object{"sys_class_name": "cmdb_ci_network"}, "can't change")
	s.Now(400, "PATCH "+record+"?sysparm_suppress_auto_sys_field=true", Object{})
	s.Now(400, "POST /table/cmdb_ci", Object{"sys_id": web1}, "sys_id")
	s.Now(400, "POST /table/cmdb_ci_network", Object{"sys_class_name": "cmdb_ci_vm_instance"}, "sys_class_name")
	for _, body := range []string{"", "<request/>", "[]", `{"a":` + strings.Repeat("[", 200) +
		strings.Repeat("]", 200) + "}"} {
		s.Now(400, "POST /table/cmdb_ci", body)
	}
	s.Now(413, "POST /table/cmdb_ci", Object{"name": strings.Repeat("x", 4<<20)})
	s.Now(403, "POST /table/sys_user", Object{"user_name": "eve"})
	for _, method := range []string{"GET", "PUT", "PATCH", "DELETE"} {
		s.Now(404, method+" /table/cmdb_ci_network/"+web1, Object{}, "No Record found")
		s.Now(404, method+" /table/cmdb_ci/%00", Object{})
	}
	Equal(t, s.Now(204, "DELETE "+record, nil).Body, "")
	s.Now(404, "GET "+record, nil)
}

func TestServiceNowEditOutlivesAnUpdateOfTheStack(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "t", Object{"text": "one"}, "succeeded")
	id := s.CIs("stack=t", "id")[0]
	record := "/table/cmdb_ci_cmp_resource/" + id
	s.Now(200, "PATCH "+record, Object{"short_description": "Ask Kim first", "u_cost_centre": "42"})
	s.Update("t", Object{"text": "two"}, "succeeded")
	s.Now(200, "GET "+record, nil, `"short_description":"Ask Kim first"`, `"u_cost_centre":"42"`)
	Equal(t, s.Get("/cis/"+id).At("sources.short_description"), "user admin")
	s.Now(409, "DELETE "+record, nil, "belongs to a stack")

	s.Destroy("t")
	Equal(t, s.Now(200, "GET /table/cmdb_ci?u_cost_centre=42&sysparm_fields=install_status,state", nil).At("result"),
		`[{"install_status":"7","state":"terminated"}]`)
	Equal(t, s.Now(200, "GET /table/cmdb_ci_cmp_resource?sysparm_query=install_status!=7", nil).At("result"), "[]")
}
