package servertest

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
)

// IPAMToken is what the IPAM of NewIPAM asks for.
const IPAMToken = "ipam-token-canary"

// NewIPAM starts an IPAM for examples/ipam, whose nth reservation is rN, of the address 10.0.0.N.
func NewIPAM(t testing.TB) *Service {
	var mu sync.Mutex
	count, routes := 0, http.NewServeMux()
	routes.HandleFunc("POST /api/subnets/{subnet}/reservations", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		count++
		Answer(201, fmt.Sprintf(`{"id": "r%d", "address": "10.0.0.%[1]d"}`, count))(w, r)
	})
	routes.Handle("DELETE /api/reservations/{id}", Answer(204, ""))
	return NewService(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+IPAMToken {
			Answer(401, "who are you?")(w, r)
			return
		}
		routes.ServeHTTP(w, r)
	}))
}

// UseIPAM applies examples/ipam, with a new IPAM.
func (s *Server) UseIPAM() *Service {
	ipam, dir := NewIPAM(s.T), s.T.TempDir()
	if err := os.CopyFS(dir, os.DirFS(InCheckout("examples/ipam"))); err != nil {
		s.T.Fatal(err)
	}
	Rewrite(s.T, dir, "ipam.yaml",
		strings.Replace(string(Must(os.ReadFile(dir+"/ipam.yaml"))), "https://ipam.example.com", ipam.URL, 1))
	if !s.isProcess {
		NoErrors(s.T, os.RemoveAll(dir+"/templates"))
		Rewrite(s.T, dir, "templates/host/"+FakeFile, fakeHost)
	}
	s.ClientEnv["IPAM_TOKEN"] = IPAMToken
	s.CLI("apply", "-f", dir)
	return ipam
}

// fakeHost takes the place of the example's template where no Terraform runs.
const fakeHost = `
variables:
  - {name: subnet, type: string, default: office}
  - {name: address, type: string, default: ""}
  - {name: role, type: string, default: web}
---
resources:
  - name: host
    input: {address: {{json .address}}, subnet: {{json .subnet}}, role: {{json .role}}}
    {{if eq .role "broken"}}fails: The host did not come up.{{end}}
outputs: {address: {{json .address}}}`

// EditSteps changes the steps of one operation of the example's block.
func (s *Server) EditSteps(operation int, edit func(steps []any) []any) {
	s.T.Helper()
	block := s.Get("/resource-blocks/IPAM%20Datacenter")
	at := block.At(fmt.Sprintf("interfaces.0.operations.%d", operation)).Any.(Object)
	at["steps"] = edit(at["steps"].([]any))
	s.Expect(200, "PUT /resource-blocks/IPAM%20Datacenter", block.Any)
}

// Gate defines the script Gate, which fails unless it is open.
func (s *Server) Gate(open bool) Object {
	s.Script("Gate", "step", fmt.Sprintf(`function execute() { if (!%t) throw new Error('the gate is shut'); }`, open))
	return Object{"name": "gate", "script": "Gate"}
}

// Desk defines a ticket desk's API, at the address that replaces URL.
const Desk = `
kind: Credential
name: desk
type: desk
fields: {token: desk-token-canary, username: robot, password: desk-password-canary}
---
kind: CloudAPI
name: Desk
base_url: URL/v1
auth: {type: header, header: X-Key, credential: desk}
headers: {X-Team: cloud}
max_reply_bytes: 2000
methods:
  - interface: Tickets
    method: Open
    version: "1"
    http_method: POST
    path: /queues/{queue}/tickets
    timeout: 1m
    parameters:
      - {name: queue, in: path}
      - {name: q, in: query}
      - {name: X-Note, in: header}
      - {name: title, in: body}
      - {name: size, in: body, type: number}
`

const deskTemplate = `
variable "queue" { default = "ops" }
variable "q" { default = "" }
variable "note" { default = "" }
variable "size" { default = "1" }
variable "title" {
  type    = any
  default = "hello"
}
variable "hush" {
  default   = "a/b c&hush-canary"
  sensitive = true
}`

// UseDesk makes CreateStack one call of a ticket desk, and gives a function that orders it.
func (s *Server) UseDesk(url string, query string) func(parameters Object, status string) Value {
	s.Apply(strings.Replace(Desk, "URL", url, 1))
	s.Publish("ticket", Write(s.T, "main.tf", deskTemplate))
	s.Operation("CreateStack", Object{
		"name": "open", "provider": "Desk", "interface": "Tickets", "method": "Open", "version": "1",
		"parameters": Object{
			"queue": "${parameter.queue}", "q": query, "X-Note": "${parameter.note}", "title": "${parameter.title}",
			"size": "${parameter.size}",
		},
	})
	count := 0
	return func(parameters Object, status string) Value {
		s.T.Helper()
		count++
		return s.Order("ticket", fmt.Sprint("t", count), parameters, status)
	}
}

// OthersDefinitions has one of each kind that cmpd ships none of.
const OthersDefinitions = `
{kind: Credential, name: hush-key, type: aws, fields: {access_key: made-up-id, secret_key: made-up-key}}
---
{kind: SecretStore, name: hush-store, address: "http://127.0.0.1/hush", token: hush}
---
{kind: ServiceAccount, name: hush-account, cloud: local, groups: [hush-group]}
---
{kind: CatalogItem, name: hush-item, config_provider: main, template: text, groups: [hush-group]}
---
{kind: CloudAPI, name: hush-api, base_url: "http://localhost",
  methods: [{interface: Hush, method: Ask, version: "1.0", http_method: GET, path: /ask}]}
---
{kind: IdentityProvider, name: corp, issuer: "https://id.example.com", client_id: hush,
  everyone: {groups: [hush-group]}}
---
{kind: Policy, name: hush-policy, stage: order, action: deny, message: hush, disabled: true}
---
{kind: Check, name: hush-check, command: [hush], action: deny, disabled: true}
---
{kind: Notifier, name: hush-notifier, type: slack, url: "http://127.0.0.1/hush", events: [lease.expired]}
---
{kind: Credential, name: hush-snow, type: servicenow, fields: {username: hush, password: hush-hush-hush}}
---
{kind: CMDBSync, name: hush-sync, url: "http://127.0.0.1/hush", credential: hush-snow, paused: true}
---
{kind: PriceList, name: hush-prices, currency: USD, prices: [{class: dns_zone, monthly: 1}]}
---
{kind: AgentPool, name: hush-pool}
---
{kind: Schedule, name: hush-schedule, run_as: hush-user, labels: {hush: hush},
  actions: [{cron: "0 0 29 2 *", operation: UpdateStack}]}
---
{kind: Blueprint, name: hush-blueprint, parts: [{name: one, item: hush-item, parameters: {text: hush}}]}
---
{kind: Webhook, name: hush-hook, secret: hush, run_as: hush-user, items: [hush-item]}
---
{kind: Quota, name: hush-quota, group: hush-group, max_stacks: 5}`

// SeedMachines makes four machines, of which web1 is in a subnet of a network.
func (s *Server) SeedMachines() (web1, subnet string) {
	network := s.Record("cmdb_ci_network", Object{"name": "main", "cidr": "10.0.0.0/16"})
	subnet = s.Record("cmdb_ci_cloud_subnet", Object{"name": "front", "network": network})
	web1 = s.Record("cmdb_ci_vm_instance",
		Object{"name": "web1", "cpus": "2", "state": "on", "cloud_subnet": subnet, "tags": `{"app.io/team":"web"}`})
	s.Record("cmdb_ci_vm_instance", Object{"name": "web2", "cpus": 10, "state": "off"})
	s.Record("cmdb_ci_vm_instance", Object{"name": "db1", "cpus": "4", "state": "on"})
	s.Record("cmdb_ci_vm_instance", Object{"name": "50%_a^b"})
	return web1, subnet
}

// DeletionsNeedApproval is a policy that has the group web approve each plan that destroys something.
const DeletionsNeedApproval = `
kind: Policy
name: deletions
stage: plan
when: plan.changes.some(c => c.action === 'delete' || c.action === 'replace')
action: require_approval
approvers: [web]
message: This change destroys resources.`

// UseDesignedItem stores the item d, of a Terraform template whose designer has hidden, fixed and narrowed its fields.
func (s *Server) UseDesignedItem() {
	s.T.Helper()
	s.ClientEnv["DB_PASSWORD"] = "canary-in-an-item"
	s.CLI("apply", "-f", InCheckout("e2e/testdata/designed/item.yaml"))
}
