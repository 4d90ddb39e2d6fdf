package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"cmpd/internal/platform/auth"
)

// lacks fails if the text has one of the parts.
func lacks(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s shows %q: %s", what, part, text[max(0, strings.Index(text, part)-200):min(len(text), strings.Index(text, part)+200)])
		}
	}
}

// column gives one field of each entry of a list, joined.
func (v value) column(list, field string) string {
	var texts []string
	for _, entry := range v.list(list) {
		texts = append(texts, entry.text(field))
	}
	return strings.Join(texts, " ")
}

func TestWhatEachRoleMayDo(t *testing.T) {
	s := start(t)
	s.item("text")
	s.order("text", "theirs", object{"text": "x"}, "succeeded")
	ci := s.cis("stack=theirs", "id")[0]
	store := func(definition object) object { return object{"definitions": []object{definition}} }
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
		{tryApply, store(object{"kind": "CatalogItem", "name": "new", "config_provider": "main", "template": "text"}), "designer"},
		{tryApply, store(object{"kind": "ConfigProvider", "name": "new"}), "designer"},
		{tryApply, store(object{"kind": "ResourcePool", "name": "new", "options": []string{"a"}}), "designer"},
		{tryApply, store(object{"kind": "CIClass", "name": "u_new"}), "designer"},
		{tryApply, store(s.get("/scripts").list("items")[0].any.(object)), "designer"},
		{tryApply, store(s.get("/resource-blocks").list("items")[0].any.(object)), "designer"},
		{tryApply, store(s.get("/resource-mappings").list("items")[0].any.(object)), "designer"},
		{tryApply, store(object{"kind": "ServiceAccount", "name": "new", "cloud": "local"}), ""},
		{tryApply, store(object{"kind": "Credential", "name": "new", "type": "aws", "fields": object{"access_key": "a", "secret_key": "b"}}), ""},
		{tryApply, store(s.get("/credential-mappings/local").any.(object)), ""},
		{tryApply, store(object{"kind": "User", "name": "new", "roles": []string{"admin"}}), ""},
		{tryApply, store(object{"kind": "Group", "name": "new"}), ""},
		{tryApply, store(object{"kind": "Policy", "name": "new", "stage": "order", "action": "deny", "message": "no"}), ""},
		{tryApply, store(object{"kind": "Quota", "name": "new", "user": "admin", "max_stacks": 1}), ""},
		{tryApply, store(object{"kind": "Webhook", "name": "new", "secret": "a secret", "run_as": "admin", "items": []string{"text"}}), ""},
		{tryApply, store(object{"kind": "Notifier", "name": "new", "type": "slack", "url": "http://127.0.0.1/unused"}), ""},
		{"GET /audit", nil, "auditor"},
		{tryOrder, object{"item": "text", "stack": "new", "parameters": object{"text": "x"}}, "designer operator requester"},
		{"GET /stacks/theirs", nil, "operator auditor"},
		{"GET /orders/1/log", nil, "operator auditor"},
		{"GET /stacks/theirs/outputs/text", nil, "operator"},
		{"GET /stacks/theirs/state", nil, "operator"},
		{"POST /stacks/theirs/orders?dry_run=true", object{"operation": "DeleteStack"}, "operator"},
		{"GET /cis/" + ci, nil, "operator auditor"},
		{"GET api/now/table/cmdb_ci/" + ci, nil, "operator auditor"},
		{"PATCH api/now/table/cmdb_ci/" + ci, object{"short_description": "x"}, "operator"},
		{"POST api/now/table/cmdb_ci_network", object{"name": "new"}, "operator"},
		{"POST api/now/identifyreconcile/query", object{"items": []object{}}, "operator"},
	}
	for _, role := range auth.Roles {
		as := s.user("an-"+role, role)
		for _, action := range actions {
			reply := as.send(action.spec, action.body)
			if allowed := role == auth.Admin || slices.Contains(strings.Fields(action.allowed), role); allowed && reply.status >= 300 ||
				!allowed && reply.status != 403 && reply.status != 404 {
				t.Errorf("%s: %s %.80v gave %d: %.300s", role, action.spec, action.body, reply.status, reply.body)
			}
		}
	}

	// A refusal to delete does not name the stacks that a designer can't see.
	designer := s.user("dee", "designer")
	s.expect(409, "DELETE /config-providers/main", nil, "CatalogItem text", "stack theirs")
	designer.expect(409, "DELETE /config-providers/main", nil, "CatalogItem text, at least one stack")
	designer.expect(403, "DELETE /service-accounts/local", nil)
	designer.refused("{kind: ResourcePool, name: p, options: [a]}\n---\n{kind: Group, name: g}", "groups can't be stored", "needs the role admin")
	s.expect(404, "GET /resource-pools/p", nil)
}

const grantedAccounts = `
{kind: Credential, name: key, type: aws, fields: {access_key: made-up-id, secret_key: made-up-key}}
---
{kind: ServiceAccount, name: web-aws, cloud: aws, account_id: "1", credential: key, locations: [north], groups: [web]}
---
{kind: ServiceAccount, name: hush-aws, cloud: aws, account_id: "2", credential: key, locations: [north], groups: [hush]}
---
{kind: ServiceAccount, name: hush-local, cloud: local, groups: [hush]}`

func TestItemsAndAccountsAreGrantedToGroups(t *testing.T) {
	s := start(t)
	ann, hal, out, dee := s.user("ann", "requester", "web"), s.user("hal", "requester", "hush"), s.user("out", "requester"), s.user("dee", "designer")
	s.apply(grantedAccounts)
	s.item("text", "groups: [web, hush]", "accounts: [local, hush-local]", "fields: {text: {accounts: {hush-local: {default: x}}}}")
	s.publish("hush-item", write(t, "main.tf", says("ok")), "groups: [hush]")
	s.publish("cloud", write(t, "main.tf", `
provider "aws" {}
provider "aws" { alias = "west" }
resource "aws_vpc" "a" { provider = aws.west }`))

	equal(t, ann.get("/catalog-items").column("items", "name"), "cloud text")
	equal(t, hal.get("/catalog-items").column("items", "name"), "cloud hush-item text")
	equal(t, ann.get("/catalog-items/text").at("accounts"), `["local"]`)
	equal(t, ann.form("text").column("x-accounts", "name"), "local")
	equal(t, hal.form("text").column("x-accounts", "name"), "hush-local local")
	equal(t, ann.now(200, "GET /table/sn_cmp_bp_cat_item", nil).names(), "cloud text")
	equal(t, ann.now(200, "GET /table/sys_user", nil).names(), "ann")
	equal(t, s.now(200, "GET /table/sys_user", nil).names(), "admin ann dee hal out")
	contains(t, ann.cli("get", "items"), "text")

	// The one account that is granted is the one choice, and a cloud that is hidden is still needed.
	equal(t, ann.check(object{"item": "cloud"}), "[]")
	equal(t, ann.check(object{"item": "cloud", "providers": object{"aws.west": object{"account": "web-aws"}}}), "[]")
	equal(t, out.check(object{"item": "cloud"}), `["account: no account for this is granted to your groups"]`)
	contains(t, out.check(object{"item": "cloud", "account": "local"})[0], "which the template doesn't use")
	dee.expect(403, "POST /orders", object{"item": "hush-item", "stack": "d"}, "none of your groups")
	lacks(t, "a requester's replies", ann.replies.String()+out.replies.String(), "hush")

	// What is hidden reads as what does not exist.
	for hidden, ask := range map[string][]func(name string) response{
		"hush-item": {
			func(name string) response { return ann.send("GET /catalog-items/"+name, nil) },
			func(name string) response { return ann.send("GET /catalog-items/"+name+"/form", nil) },
			func(name string) response { return ann.send("POST /orders", object{"item": name, "stack": "a"}) },
			func(name string) response {
				return ann.send("POST api/now/cmp_catalog_api/submitrequest?cat_id="+name, object{"StackName": "a"})
			},
		},
		"hush-local": {func(name string) response {
			return ann.send("POST /orders", object{"item": "text", "stack": "a", "account": name, "parameters": object{"text": "x"}})
		}},
		"hush-aws": {
			func(name string) response { return ann.send("GET /catalog-items/cloud/form?account="+name, nil) },
			func(name string) response {
				return ann.send("POST /orders", object{"item": "cloud", "stack": "a", "account": name})
			},
			func(name string) response {
				return ann.send("POST /orders", object{"item": "cloud", "stack": "a", "providers": object{"aws.west": object{"account": name}}})
			},
		},
	} {
		for _, send := range ask {
			absent := "m" + hidden[1:]
			reply := send(hidden)
			if equal(t, strings.ReplaceAll(reply.body, hidden, absent), send(absent).body); reply.status < 400 {
				t.Errorf("%s gave %d", hidden, reply.status)
			}
		}
	}

	end := time.Now().UTC().Add(48 * time.Hour)
	submit := "POST /cmp_catalog_api/submitrequest?cat_id=text"
	ann.now(400, submit, object{"StackName": "a", "text": "x", "LeaseEndDate": "2001-01-01 00:00:00"}, "LeaseEndDate: this time has passed")
	number := ann.now(200, submit, object{"StackName": "a", "text": "x", "LeaseEndDate": end.Format(time.DateTime)}).text("sys_id")
	ann.await(value{object{"id": number}}, "succeeded")
	if expires := must(time.Parse(time.RFC3339, ann.stack("a").text("lease_expires_at"))); expires.Sub(end).Abs() > time.Hour {
		t.Errorf("the lease ends at %s, want about %s", expires, end)
	}

	// A stack outlasts its grant.
	s.item("text", "groups: [hush]")
	ann.update("a", object{"text": "y"}, "succeeded")
	s.apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	status := "GET /cmp_catalog_api/status?req_item=" + hal.now(200, submit, object{"StackName": "h", "text": "x", "CloudAccount": "local"}).text("sys_id")
	eventually(t, "the order waits", func() bool { return hal.now(200, status, nil).text("stage") == "Waiting for Approval" })
	s.expect(202, "POST /orders/"+hal.now(200, status, nil).text("sys_id")+"/reject", object{"comment": "no"})
	hal.now(200, status, nil, "Request Rejected", "Closed Incomplete")
}

func TestARequesterSeesOnlyTheirOwnCIs(t *testing.T) {
	s := start(t)
	ann, mate, hal := s.user("ann", "requester", "web"), s.user("mate", "requester", "web"), s.user("hal", "requester")
	s.item("text")
	hal.order("text", "hush-stack", object{"text": "x"}, "succeeded")
	ann.order("text", "web", object{"text": "x"}, "succeeded")
	note, hisStack := s.cis("stack=web", "id")[0], s.stack("hush-stack").text("id")
	datacenter := s.cis("class=logical_datacenter", "id")[0]
	// The CIs that a cloud's resources would give are put into the stacks by hand.
	record := func(stack, class string, values object) string {
		id := s.record("cmdb_ci_"+class, values)
		must(s.database().Exec(t.Context(), `UPDATE cis SET stack_id = (SELECT id FROM stacks WHERE name = $2) WHERE id = $1`, id, stack))
		must(s.database().Exec(t.Context(), `INSERT INTO ci_relations VALUES ($1, 'Hosted on::Hosts', $2)`, id, datacenter))
		return id
	}
	image, farImage := record("", "os_template", object{"name": "debian", "object_id": "debian"}), record("", "os_template", object{"name": "far", "object_id": "far"})
	network := record("hush-stack", "network", object{"name": "hush-net", "object_id": "hush-net", "cidr": "10.9.0.0/16", "hush_code": "1"})
	subnet := record("web", "cloud_subnet", object{"name": "front", "object_id": "front", "network": network})
	vm := record("web", "vm_instance", object{"name": "web1", "cloud_subnet": subnet, "os_template": image, "rack": "r1"})
	hisVM := record("hush-stack", "vm_instance", object{"name": "hush-vm", "cloud_subnet": subnet, "os_template": image})

	equal(t, mate.cis("class=vm_instance", "name"), `["web1"]`)
	equal(t, ann.now(200, "GET /table/cmdb_ci?sysparm_limit=1", nil).header.Get("X-Total-Count"), "3")
	for id, status := range map[string]int{note: 200, datacenter: 200, image: 200, farImage: 404, network: 404, hisVM: 404} {
		for _, below := range []string{"", "/relations", "/impact", "/history"} {
			reply := ann.expect(status, "GET /cis/"+id+below, nil)
			lacks(t, below, strings.ReplaceAll(reply.body, id, ""), "hush", `"hal"`, hisStack, network, hisVM, farImage)
		}
		ann.now(status, "GET /table/cmdb_ci/"+id, nil)
	}
	for _, below := range []string{"", "/relations", "/impact", "/history"} {
		contains(t, s.get("/cis/"+subnet+below).String(), map[bool]string{true: hisVM, false: network}[below == "/impact"])
		lacks(t, below, ann.get("/cis/"+subnet+below).String(), "hush", network, hisVM)
	}
	equal(t, ann.get("/cis/"+image+"/impact").column("items", "name"), "web1")
	equal(t, ann.get("/cis/"+subnet+"/relations").column("items", "parent"), subnet+" "+vm)
	equal(t, len(ann.get("/cis/"+datacenter+"/history").list("items")), "0")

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
		equal(t, ann.now(200, vms+url.QueryEscape(query), nil).names(), want)
		if all := s.now(200, vms+url.QueryEscape(query), nil).names(); all == want {
			t.Errorf("%s gives an admin no other result", query)
		}
	}
	equal(t, ann.now(200, vms+"&sysparm_display_value=true&sysparm_exclude_reference_link=true&sysparm_fields=os_template,cloud_subnet.network,cloud_subnet.network.cidr", nil).at("result"),
		`[{"cloud_subnet.network":"","cloud_subnet.network.cidr":"","os_template":"debian"}]`)
	lacks(t, "an error", ann.now(400, vms+"mush_code=1", nil).body, "hush")
	ann.now(400, vms+"hush_code=1", nil)
	ann.now(403, "PATCH /table/cmdb_ci/"+vm, object{"name": "mine"})

	s.publish("pooled", write(t, "main.tf", `
variable "image" { default = "" }
variable "network" { default = "" }
variable "subnet" { default = "" }`), "fields: {image: {pool: ImagePool}, network: {pool: NetworkPool}, subnet: {pool: SubnetPool}}")
	form := ann.form("pooled").at("properties")
	equal(t, form.text("image.enum")+form.text("network.enum")+form.text("subnet.enum"), `["debian","far"][]["front"]`)
	equal(t, ann.check(object{"item": "pooled", "parameters": object{"image": "far", "subnet": "front"}}), "[]")
	equal(t, hal.check(object{"item": "pooled", "parameters": object{"network": "hush-net"}}), "[]")
	for _, typed := range []string{"hush-net", "anything"} {
		equal(t, ann.check(object{"item": "pooled", "parameters": object{"network": typed}}),
			`["parameters.network: this is not in the pool NetworkPool in this account and location; it has: nothing"]`)
	}
	ann.order("pooled", "p", nil, "succeeded")
	ann.expect(422, "POST /stacks/p/orders", object{"operation": "UpdateStack", "parameters": object{"network": "hush-net"}}, "not in the pool")

	// Before an account is chosen, a pool has what is in those that are granted.
	s.apply(`
{kind: ServiceAccount, name: second, cloud: local}
---
{kind: ServiceAccount, name: third, cloud: local}
---
{kind: ServiceAccount, name: local, cloud: local, groups: [web]}
---
{kind: ResourcePool, name: NetworkPool, options: [any, {value: here, when: {account: local}}]}`)
	for as, want := range map[*server]string{ann: `["debian","far"]["any","here"]`, hal: `["any"]`} {
		form := as.form("pooled").at("properties")
		equal(t, form.text("image.enum")+form.text("network.enum"), want)
	}
}
