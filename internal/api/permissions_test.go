package api_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/platform/auth"
	. "cmpd/internal/server/servertest"
)

func TestWhatEachRoleMayDo(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "theirs", Object{"text": "x"}, "succeeded")
	ci := s.CIs("stack=theirs", "id")[0]
	store := func(definition Object) Object { return Object{"definitions": []Object{definition}} }
	const (
		tryApply = "POST /apply?dry_run=true"
		tryOrder = "POST /orders?dry_run=true"
		readers  = "designer operator auditor"
	)
	// An admin may do it all.
	actions := []struct {
		spec    string
		body    any
		allowed string
	}{
		{"GET /kinds", nil, "designer operator approver requester auditor"},
		{"GET /catalog-items/text", nil, readers + " requester"},
		{"GET /catalog-items/text/form", nil, readers + " requester"},
		{"GET /catalog-items/text/versions", nil, readers},
		{"GET /service-accounts", nil, readers},
		{"GET /credentials", nil, readers},
		{"GET /templates", nil, readers},
		{"GET /methods", nil, readers},
		{"GET api/now/table/sn_cmp_wl_cfg_mgmt_provider", nil, readers},
		{"POST /config-providers/main/discover", nil, "designer"},
		{tryApply, store(Object{"kind": "CatalogItem", "name": "new", "config_provider": "main", "template": "text"}),
			"designer"},
		{tryApply, store(Object{"kind": "ConfigProvider", "name": "new"}), "designer"},
		{tryApply, store(Object{"kind": "ResourcePool", "name": "new", "options": []string{"a"}}), "designer"},
		{tryApply, store(Object{"kind": "CIClass", "name": "u_new"}), "designer"},
		{tryApply, store(s.Get("/scripts").List("items")[0].Any.(Object)), "designer"},
		{tryApply, store(s.Get("/resource-blocks").List("items")[0].Any.(Object)), "designer"},
		{tryApply, store(s.Get("/resource-mappings").List("items")[0].Any.(Object)), "designer"},
		{tryApply, store(Object{"kind": "ServiceAccount", "name": "new", "cloud": "local"}), ""},
		{tryApply, store(Object{"kind": "Credential", "name": "new", "type": "aws",
			"fields": Object{"access_key": "a", "secret_key": "b"}}), ""},
		{tryApply, store(s.Get("/credential-mappings/local").Any.(Object)), ""},
		{tryApply, store(Object{"kind": "User", "name": "new", "roles": []string{"admin"}}), ""},
		{tryApply, store(Object{"kind": "Group", "name": "new"}), ""},
		{tryApply, store(Object{"kind": "Policy", "name": "new", "stage": "order", "action": "deny", "message": "no"}),
			""},
		{tryApply, store(Object{"kind": "Quota", "name": "new", "user": "admin", "max_stacks": 1}), ""},
		{tryApply, store(Object{"kind": "Webhook", "name": "new", "secret": "a secret", "run_as": "admin",
			"items": []string{"text"}}), ""},
		{tryApply, store(Object{"kind": "Notifier", "name": "new", "type": "slack", "url": "http://127.0.0.1/unused"}),
			""},
		{"GET /audit", nil, "auditor"},
		{tryOrder, Object{"item": "text", "stack": "new", "parameters": Object{"text": "x"}},
			"designer operator requester"},
		{"GET /stacks/theirs", nil, "operator auditor"},
		{"GET /orders/1/log", nil, "operator auditor"},
		{"GET /stacks/theirs/outputs/text", nil, "operator"},
		{"GET /stacks/theirs/origin", nil, "designer"},
		{"GET /stacks/theirs/state", nil, "operator"},
		{"POST /stacks/theirs/orders?dry_run=true", Object{"operation": "DeleteStack"}, "operator"},
		{"GET /cis/" + ci, nil, "operator auditor"},
		{"GET api/now/table/cmdb_ci/" + ci, nil, "operator auditor"},
		{"PATCH api/now/table/cmdb_ci/" + ci, Object{"short_description": "x"}, "operator"},
		{"POST api/now/table/cmdb_ci_network", Object{"name": "new"}, "operator"},
		{"POST api/now/identifyreconcile/query", Object{"items": []Object{}}, "operator"},
	}
	for _, role := range auth.Roles {
		as := s.User("an-"+role, role)
		for _, action := range actions {
			reply := as.Send(action.spec, action.body)
			if allowed := role == auth.Admin || slices.Contains(strings.Fields(action.allowed), role); allowed &&
				reply.Status >= 300 ||
				!allowed && reply.Status != 403 && reply.Status != 404 {
				t.Errorf("%s: %s %.80v gave %d: %.300s", role, action.spec, action.body, reply.Status, reply.Body)
			}
		}
	}
}

func TestARefusalToDeleteNamesNoStackThatADesignerCannotSee(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "theirs", Object{"text": "x"}, "succeeded")
	designer := s.User("dee", "designer")
	s.Expect(409, "DELETE /config-providers/main", nil, "CatalogItem text", "stack theirs")
	designer.Expect(409, "DELETE /config-providers/main", nil, "CatalogItem text, at least one stack")
}

func TestADesignerStoresNothingOfABatchThatHasAnAdminsKind(t *testing.T) {
	s := Start(t)
	designer := s.User("dee", "designer")
	designer.Expect(403, "DELETE /service-accounts/local", nil)
	designer.Refused("{kind: ResourcePool, name: p, options: [a]}\n---\n{kind: Group, name: g}",
		"groups can't be stored", "needs the role admin")
	s.Expect(404, "GET /resource-pools/p", nil)
}

func TestARequesterSeesOnlyTheirOwnCIs(t *testing.T) {
	s := Start(t)
	ann, mate, hal := s.User("ann", "requester", "web"), s.User("mate", "requester", "web"), s.User("hal", "requester")
	s.Item("text")
	hal.Order("text", "hush-stack", Object{"text": "x"}, "succeeded")
	ann.Order("text", "web", Object{"text": "x"}, "succeeded")
	note, hisStack := s.CIs("stack=web", "id")[0], s.Stack("hush-stack").Text("id")
	datacenter := s.CIs("class=logical_datacenter", "id")[0]
	// The CIs that a cloud's resources would give are put into the stacks by hand.
	record := func(stack, class string, values Object) string {
		id := s.Record("cmdb_ci_"+class, values)
		Must(s.Database().Exec(t.Context(),
			`UPDATE cis SET stack_id = (SELECT id FROM stacks WHERE name = $2) WHERE id = $1`, id, stack))
		Must(s.Database().Exec(t.Context(), `INSERT INTO ci_relations VALUES ($1, 'Hosted on::Hosts', $2)`, id,
			datacenter))
		return id
	}
	image, farImage := record("", "os_template", Object{"name": "debian", "object_id": "debian"}),
		record("", "os_template", Object{"name": "far", "object_id": "far"})
	network := record("hush-stack", "network",
		Object{"name": "hush-net", "object_id": "hush-net", "cidr": "10.9.0.0/16", "hush_code": "1"})
	subnet := record("web", "cloud_subnet", Object{"name": "front", "object_id": "front", "network": network})
	vm := record("web", "vm_instance",
		Object{"name": "web1", "cloud_subnet": subnet, "os_template": image, "rack": "r1"})
	hisVM := record("hush-stack", "vm_instance",
		Object{"name": "hush-vm", "cloud_subnet": subnet, "os_template": image})

	Equal(t, mate.CIs("class=vm_instance", "name"), `["web1"]`)
	Equal(t, ann.Now(200, "GET /table/cmdb_ci?sysparm_limit=1", nil).Header.Get("X-Total-Count"), "3")
	for id, status := range map[string]int{note: 200, datacenter: 200, image: 200, farImage: 404, network: 404,
		hisVM: 404} {
		for _, below := range []string{"", "/relations", "/impact", "/history"} {
			reply := ann.Expect(status, "GET /cis/"+id+below, nil)
			Lacks(t, below, strings.ReplaceAll(reply.Body, id, ""), "hush", `"hal"`, hisStack, network, hisVM, farImage)
		}
		ann.Now(status, "GET /table/cmdb_ci/"+id, nil)
	}
	for _, below := range []string{"", "/relations", "/impact", "/history"} {
		Contains(t, s.Get("/cis/"+subnet+below).String(),
			map[bool]string{true: hisVM, false: network}[below == "/impact"])
		Lacks(t, below, ann.Get("/cis/"+subnet+below).String(), "hush", network, hisVM)
	}
	Equal(t, ann.Get("/cis/"+image+"/impact").Column("items", "name"), "web1")
	Equal(t, ann.Get("/cis/"+subnet+"/relations").Column("items", "parent"), subnet+" "+vm)
	Equal(t, len(ann.Get("/cis/"+datacenter+"/history").List("items")), "0")

	// A reference to another's CI is one that is not set.
	const vms = "GET /table/cmdb_ci_vm_instance?sysparm_query="
	for query, want := range map[string]string{
		"cloud_subnet.name=front^os_template.name=debian^ORrack=r1":    "web1",
		"cloud_subnet.networkISEMPTY^ORDERBYcloud_subnet.network.name": "web1",
		"cloud_subnet.network.cidr!=10.9.0.0/16":                       "web1",
		"cloud_subnet.network.nameISEMPTY":                             "web1",
		"cloud_subnet.network.cidr=10.9.0.0/16":                        "",
		"cloud_subnet.network.nameSTARTSWITHh":                         "",
		"cloud_subnet.network=" + network:                              "",
		"cloud_subnet.networkIN" + network:                             "",
		"cloud_subnet.networkSTARTSWITH" + network[:2]:                 "",
		"name=none^NQsys_id=" + hisVM:                                  "",
	} {
		Equal(t, ann.Now(200, vms+url.QueryEscape(query), nil).Names(), want)
		if all := s.Now(200, vms+url.QueryEscape(query), nil).Names(); all == want {
			t.Errorf("%s gives an admin no other result", query)
		}
	}
	Equal(t, ann.Now(200, vms+
		"&sysparm_display_value=true&sysparm_exclude_reference_link=true&sysparm_fields=os_template,cloud_subnet.network,cloud_subnet.network.cidr", nil).At("result"),
		`[{"cloud_subnet.network":"","cloud_subnet.network.cidr":"","os_template":"debian"}]`)
	Lacks(t, "an error", ann.Now(400, vms+"mush_code=1", nil).Body, "hush")
	ann.Now(400, vms+"hush_code=1", nil)
	ann.Now(403, "PATCH /table/cmdb_ci/"+vm, Object{"name": "mine"})

	s.Publish("pooled", FakeTemplate(t, `
variables:
  - {name: image, type: string, default: ""}
  - {name: network, type: string, default: ""}
  - {name: subnet, type: string, default: ""}`),
		"fields: {image: {pool: ImagePool}, network: {pool: NetworkPool}, subnet: {pool: SubnetPool}}")
	form := ann.Form("pooled").At("properties")
	Equal(t, form.Text("image.enum")+form.Text("network.enum")+form.Text("subnet.enum"), `["debian","far"][]["front"]`)
	Equal(t, ann.Check(Object{"item": "pooled", "parameters": Object{"image": "far", "subnet": "front"}}), "[]")
	Equal(t, hal.Check(Object{"item": "pooled", "parameters": Object{"network": "hush-net"}}), "[]")
	for _, typed := range []string{"hush-net", "anything"} {
		Equal(t, ann.Check(Object{"item": "pooled", "parameters": Object{"network": typed}}),
			`["parameters.network: this is not in the pool NetworkPool in this account and location; it has: nothing"]`)
	}
	ann.Order("pooled", "p", nil, "succeeded")
	ann.Expect(422, "POST /stacks/p/orders",
		Object{"operation": "UpdateStack", "parameters": Object{"network": "hush-net"}}, "not in the pool")

	// Before an account is chosen, a pool has what is in those that are granted.
	s.Apply(`
{kind: ServiceAccount, name: second, cloud: local}
---
{kind: ServiceAccount, name: third, cloud: local}
---
{kind: ServiceAccount, name: local, cloud: local, groups: [web]}
---
{kind: ResourcePool, name: NetworkPool, options: [any, {value: here, when: {account: local}}]}`)
	for as, want := range map[*Server]string{ann: `["debian","far"]["any","here"]`, hal: `["any"]`} {
		form := as.Form("pooled").At("properties")
		Equal(t, form.Text("image.enum")+form.Text("network.enum"), want)
	}
}
