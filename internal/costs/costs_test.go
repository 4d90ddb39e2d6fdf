package costs_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

// All prices in these tests are made up.
const prices = `
kind: PriceList
name: company
currency: USD
prices:
  - {class: vm_instance, query: tags.tier=gold, hourly: 0.2}
  - {class: vm_instance, location: elsewhere, hourly: 9}
  - {class: vm_instance, location: local, query: instance_type=small, hourly: 0.1}
  - {class: vm_instance, query: instance_type=spot, unpriced: true}
  - {class: vm_instance, query: instance_type=spot, hourly: 9}
  - {class: vm_instance, query: cpusISNOTEMPTY, extra: licence, per: cpus, monthly: 0.1}`

// startPriced has the item vms, whose machines are given by name. One without a type has its id for one.
func startPriced(t *testing.T) *Server {
	s := Start(t)
	s.Apply(prices + `
---
kind: ResourceMapping
name: thing
class: cmdb_ci_vm_instance
attributes: {instance_type: input.type or id, cpus: input.cpus, tags: input.tags, state: input.state}`)
	s.Publish("vms", FakeTemplate(t, `
variables: [{name: vms}]
---
resources:
{{- range $name, $vm := .vms}}
  - {name: {{$name}}, input: {{json $vm}}}
{{- end}}`))
	return s
}

func vms(pairs ...any) Object {
	all := Object{}
	for i := 0; i < len(pairs); i += 2 {
		all[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	return Object{"vms": all}
}

var (
	small = Object{"type": "small"}
	gold  = Object{"type": "small", "tags": Object{"Tier": "Gold"}, "cpus": 3}
	spot  = Object{"type": "spot"}
)

func TestAPlanCostsWhatItsStackWill(t *testing.T) {
	s := startPriced(t)
	first := s.Order("vms", "app", vms("kept", small, "grows", small, "goes", small), "succeeded")
	Equal(t, first.Text("plan_id")+first.Text("cost"), "")
	Equal(t, s.Stack("app").At("monthly_cost"), "219")

	next := vms("kept", small, "grows", gold, "cheap", spot, "later", Object{})
	preview := s.Preview("app", next)
	Equal(t, preview.At("cost"), `{"after":219.3,"before":219,"currency":"USD","partial":[],"resources":[`+
		`{"address":"thing.goes","after":0,"before":73},{"address":"thing.grows","after":146.3,"before":73}],`+
		`"unknown":["thing.later"],"unpriced":["thing.cheap","thing.later"]}`)
	_, page := s.PageReader("ada", "admin")("/orders/" + preview.Text("number"))
	Contains(t, page, "219.00 → 219.30 USD a month (+0.30), without 2 resources that have no price")
	Contains(t, s.CLI("update", "app", "--preview", "--set", "vms="+ValueOf(next["vms"]).String()),
		"Cost: 219.00 → 219.30 USD", "thing.cheap: no price", "thing.later: not known until the apply")

	s.Apply(`
{kind: Policy, name: js, stage: plan, action: require_approval, when: plan.cost.after > 219.2 && plan.cost.unpriced.length == 2}
---
kind: Policy
name: rego
stage: plan
rego: |
  package main
  warn contains sprintf("It adds %v.", [data.cmpd.plan.cost.after - data.cmpd.plan.cost.before]) if true`)
	asked := s.Update("app", next, "awaiting_approval")
	Contains(t, asked.Text("findings"), "It adds 0.3")
	_, page = s.PageReader("kim", "approver")("/approvals")
	Contains(t, page, "219.00 → 219.30 USD")
	s.User("lee", "approver").Decide(asked, "approve", "succeeded")
	Equal(t, s.Stack("app").Text("monthly_cost")+" "+s.Stack("app").Text("unpriced"), "219.3 2")
	Contains(t, s.CLI("costs", "app"), "146.30 USD  company[0] + company[5]", "no price")

	s.Apply("{kind: Policy, name: js, stage: plan, action: deny, disabled: true, when: plan.cost.after - plan.cost.before == 219}")
	Equal(t, strings.Count(s.CLI("policy", "test", "js"), "deny"), "1")
	Equal(t, s.Operate("app", Object{"operation": "DeleteStack", "preview": true}, "succeeded").At("cost.after"), "0")
}

func TestListsAreReadInOrderAndChecked(t *testing.T) {
	s := startPriced(t)
	s.Order("vms", "app", vms("a", small), "succeeded")
	list := "{kind: PriceList, name: %s, priority: %d, currency: USD, prices: [{class: cmdb_ci, monthly: 0.000000000000001}]}"
	for _, step := range []struct {
		name     string
		priority int
		want     string
	}{{"z", 0, "73"}, {"z", 1, "0.000000000000001"}, {"z", -1, "73"}, {"a", 0, "0.000000000000001"}} {
		s.Apply(fmt.Sprintf(list, step.name, step.priority))
		Equal(t, s.Stack("app").At("monthly_cost"), step.want)
	}
	s.Refused("{kind: PriceList, name: b, currency: EUR, prices: [{class: network, monthly: 0}]}", "converts no currencies")
	for price, want := range map[string]string{
		"class: vm, monthly: 1":                                       "prices[0].class",
		"class: network":                                              "give one of hourly",
		"class: network, monthly: 1, hourly: 1":                       "give one of hourly",
		"class: network, monthly: -1":                                 "a number of 0 or more",
		"class: network, monthly: '1e999999999'":                      "a number of 0 or more",
		"class: network, monthly: 1, query: terminated_on>2020-01-01": "can't compare times",
		"class: network, monthly: 1, per: cidr":                       "must be a number",
		"class: network, monthly: 1, query: cird=x":                   `no column "cird"`,
		"class: vm_instance, monthly: 1, query: cpus>many":            "cpus>many",
		"class: vm_instance, monthly: 1, query: network.cidr=x":       "a plan doesn't tell it",
		"class: vm_instance, monthly: 1, query: sys_idISNOTEMPTY":     "a plan doesn't tell it",
		"class: vm_instance, monthly: 1, query: cpus=1^ORDERBYname":   "no ORDERBY",
	} {
		s.Refused("{kind: PriceList, name: b, currency: USD, prices: [{"+price+"}]}", want)
	}
	for _, name := range []string{"a", "z", "company"} {
		s.Expect(204, "DELETE /price-lists/"+name, nil)
	}
	Equal(t, s.Stack("app").Text("monthly_cost")+s.Preview("app", vms("b", small)).Text("cost"), "")
	Equal(t, s.Get("/costs").At("items"), "[]")
	s.Apply(s.CLI("prices", "import", "awsprices/testdata/made-up.json"))
}

func TestABudgetHoldsAgainstOrdersAtOnce(t *testing.T) {
	s := startPriced(t)
	dana, kim := s.User("dana", "requester", "web"), s.User("kim", "requester")
	s.Apply("{kind: Quota, name: web, group: web, max_monthly_cost: 219}")
	Contains(t, dana.Order("vms", "x", vms("a", spot), "rejected").Text("error"), "not known for thing.a")
	ends := make([]string, 8)
	var placing sync.WaitGroup
	for i := range ends {
		placing.Go(func() {
			ends[i] = dana.Send("POST /orders?wait=2m",
				Object{"item": "vms", "stack": fmt.Sprint("s", i), "parameters": vms("a", small)}).Text("status")
		})
	}
	placing.Wait()
	Equal(t, strings.Count(strings.Join(ends, " "), "succeeded"), "3")
	Equal(t, dana.Get("/usage").At("items"),
		`[{"currency":"USD","group":"web","max":219,"measure":"monthly cost","quota":"web","used":219}]`)

	// What is stopped keeps its part of the budget.
	own := dana.Get("/stacks?status=active").Text("items.0.name")
	dana.Update(own, vms("a", Object{"type": "small", "state": "off"}), "succeeded")
	Contains(t, dana.Order("vms", "more", vms("a", small), "rejected").Text("error"),
		"the quota web allows 219 USD a month, and this would make it 292.00")
	kim.Order("vms", "other", vms("a", small), "succeeded")
	s.Expect(403, "PATCH /stacks/other", Object{"group": "web"}, "the quota web")
	s.Apply("{kind: Quota, name: web, group: web, max_monthly_cost: 1, allow_unpriced: true}")
	dana.Order("vms", "y", vms("a", spot), "succeeded")
	s.Apply("{kind: Quota, name: web, group: web, max_monthly_cost: 1}\n---\n{kind: Policy, name: p, stage: plan, action: warn}")
	s.Expect(204, "DELETE /price-lists/company", nil)
	Contains(t, dana.Order("vms", "z", vms("a", small), "rejected").Text("error"), "there is no price list")
	dana.Destroy(own)
}

func TestTheSumsFollowEachChangeAndShowEachTheirShare(t *testing.T) {
	s := startPriced(t)
	dana, kim := s.User("dana", "requester", "web"), s.User("kim", "requester", "data")
	by := func(as *Server, grouping string) string {
		report := as.Get("/costs?group_by=" + grouping)
		return report.Column("items", "key") + ": " + report.Column("items", "monthly")
	}
	dana.Order("vms", "shop", vms("a", small, "b", small, "c", spot), "succeeded")
	kim.Order("vms", "lake", vms("a", small), "succeeded")
	Equal(t, by(s, "group"), "web data: 146 73")
	Equal(t, dana.Get("/costs?group_by=item").At("items"),
		`[{"currency":"USD","if_started":0,"key":"vms","monthly":146,"stopped":0,"unowned":0,"unpriced":1}]`)
	dana.Expect(404, "GET /stacks/lake/cost", nil)
	s.Expect(422, "GET /costs?group_by=label:", nil, "label:KEY")
	s.Expect(422, "GET /costs/history?days=0", nil, "from 1 to 1096")
	s.SQL(`UPDATE cost_history SET day = day - 2`)

	s.Expect(200, "PATCH /stacks/lake", Object{"labels": Object{"team": "=1+1"}, "owner": "dana", "group": "web"})
	Equal(t, by(dana, "label:team"), " =1+1: 146 73")
	Equal(t, by(kim, "owner"), ": ")
	machine := s.Get("/cis?stack=lake").Text("items.0.id")
	s.Now(200, "PATCH /table/cmdb_ci_vm_instance/"+machine, Object{"state": "off"})
	Equal(t, s.Get("/costs").At("total"),
		`{"currency":"USD","if_started":73,"key":"","monthly":146,"stopped":1,"unowned":0,"unpriced":1}`)
	s.Now(200, "PATCH /table/cmdb_ci_vm_instance/"+machine, Object{"state": "on"})
	s.SQL(`UPDATE cis SET stack_id = NULL, unowned = true WHERE id = $1`, machine)
	Equal(t, by(s, "owner")+", "+by(s, "account")+", "+by(dana, "account"), "dana (unowned): 146 73, local: 219, local: 146")
	s.Apply(strings.Replace(prices, "hourly: 0.1", "hourly: 1", 1))
	Equal(t, by(s, "owner"), "dana (unowned): 1460 730")
	dana.Destroy("shop")

	history := s.Get("/costs/history?group_by=owner")
	Equal(t, history.Column("items", "key")+": "+history.Column("items", "monthly"),
		"dana kim dana kim (unowned): 146 73 146 73 730")
	Equal(t, kim.Get("/costs/history?days=2").Column("items", "monthly"), "73")
	Contains(t, s.CLI("costs"), "(unowned)  730.00 USD", "(total)")
	Contains(t, s.CLI("costs", "--days", "3", "-o", "csv"), "currency,day,if_started,key,monthly", ",web,146,")
	s.Expect(200, "PATCH /stacks/lake", Object{"group": ""})
	kim.Order("vms", "pond", vms("a", small), "succeeded")
	s.Expect(200, "PATCH /stacks/pond", Object{"labels": Object{"team": "=1+1"}})
	read := s.PageReader("ann", "requester", "data")
	_, page := read("/costs")
	Contains(t, page, "The monthly cost was 73.00 USD on", "and is 730.00 USD today", "<rect")
	Lacks(t, "the page", page, "web", "Unowned</dt>")
	_, page = read("/costs.csv?by=label&label=team&days=1")
	Contains(t, page, "day,key,monthly,currency", ",'=1+1,730,USD,0,0,0,0")
	_, page = read("/stacks/pond/cost")
	Contains(t, page, "thing.a", "730.00 USD")

	want := s.Get("/costs/history?group_by=owner").At("items")
	restored := NewServer(t, "--offline")
	restored.DatabaseURL = pgtest.Empty(t)
	restored.UseKey(s.Key())
	restored.CLI(restored.OnMachine("restore", s.Backup())...)
	restored.Launch()
	Equal(t, restored.Get("/costs/history?group_by=owner").At("items"), want.String())
}

func TestWhatAScanFindsIsPricedUntilItIsGone(t *testing.T) {
	s := startPriced(t)
	for i := range 20 {
		s.Estate.Put("local", "thing", fmt.Sprint("i-", i), Object{"input": small})
	}
	s.Scan("local")
	Equal(t, s.Get("/costs?group_by=account").At("items"),
		`[{"currency":"USD","if_started":0,"key":"local","monthly":1460,"stopped":0,"unowned":1460,"unpriced":0}]`)
	Equal(t, s.User("dana", "requester").Get("/costs?group_by=account").At("items"), "[]")
	s.Estate.Remove("local", "thing", "i-0")
	s.Estate.Put("local", "thing", "i-1", Object{"input": spot})
	s.Scan("local")
	Equal(t, s.Get("/costs").At("items"),
		`[{"currency":"USD","if_started":0,"key":"(unowned)","monthly":1314,"stopped":0,"unowned":1314,"unpriced":1}]`)
}

func TestWhatAPriceLeavesOutIsNamed(t *testing.T) {
	s := startPriced(t)
	s.Apply(strings.Replace(prices, "hourly: 0.1", "hourly: 0.1, without: its root volume", 1))
	s.Order("vms", "app", vms("a", small), "succeeded")
	Contains(t, s.CLI("costs", "app"), "73.00 USD, without its root volume")
	_, page := s.PageReader("ada", "admin")("/stacks/app/cost")
	Contains(t, page, "without its root volume")
	next := ValueOf(vms("a", small, "b", small, "c", spot)["vms"]).String()
	Contains(t, s.CLI("update", "app", "--preview", "--set", "vms="+next),
		"(+73.00), without 1 resource that has no price and parts of 2 resources",
		"thing.a: priced without its root volume", "thing.b: 0.00 → 73.00, without its root volume")
	s.Refused(strings.Replace(prices, "unpriced: true", "unpriced: true, without: x", 1), "prices[3].without")
}

func TestABudgetLetsAnAdoptionPassAndThenCountsIt(t *testing.T) {
	s := Start(t)
	s.Apply(`
{kind: PriceList, name: flat, currency: USD, prices: [{class: cmdb_ci, monthly: 10}]}
---
{kind: Quota, name: admin, user: admin, max_monthly_cost: 9}`)
	s.Cloud.MakeByHand("disk", "by hand")
	s.Estate.Put("local", "thing", "disk", Object{"input": "by hand"})
	s.Scan("local")
	request := Object{"stack": "app", "cis": []string{s.Get("/cis?unowned=true").Text("items.0.id")}}
	adoption := s.Await(s.Expect(202, "POST /adoptions", request).Value, "succeeded")
	Equal(t, adoption.Text("cost.before")+" "+adoption.Text("cost.after"), "10 10")
	report := s.Get("/costs?group_by=owner")
	Equal(t, report.Column("items", "key")+": "+report.Column("items", "monthly"), "admin: 10")
	Equal(t, s.Get("/usage").At("items.0.used"), "10")
	s.Item("text")
	Contains(t, s.Order("text", "more", nil, "rejected").Text("error"), "the quota admin allows 9 USD a month")
}
