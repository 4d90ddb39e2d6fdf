package policy_test

import (
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// startWithNetwork has nina's stack net, whose thing.vpc is thing-0001, and an item user that holds some ids.
func startWithNetwork(t *testing.T) (s, nina *Server) {
	s = Start(t)
	s.Publish("net", FakeTemplate(t, `variables: [{name: vpc, type: bool, default: true}]
---
resources:
{{if .vpc}}  - {name: vpc}{{end}}
  - {name: own, input: thing-0001}
outputs: {vpc: {{if .vpc}}thing-0001{{else}}none{{end}}, size: small}
`))
	s.Publish("user", FakeTemplate(t, `variables: [{name: ids, type: list, default: []}, {name: unused, default: none}]
---
resources:
{{range $i, $id := .ids}}  - {name: user, key: {{$i}}, input: "attach --to {{$id}}"}
{{end}}`))
	nina = s.User("nina", "requester")
	nina.Order("net", "net", nil, "succeeded")
	return s, nina
}

func affected(of Value) (all []string) {
	for _, a := range of.List("impact") {
		all = append(all, strings.TrimSpace(fmt.Sprintln(
			a.At("address"), a.At("depth"), a.At("stack"), a.At("owner"), a.At("via"), a.At("detail"), a.At("through_name"))))
	}
	return all
}

var withoutVPC = Object{"vpc": false}

func TestAPlanListsWhatDependsOnWhatItDeletesToThoseWhoMaySeeIt(t *testing.T) {
	s, nina := startWithNetwork(t)
	s.User("hush-owner", "requester").Order("user", "hush-stack", Object{"ids": []string{"thing-0001"}}, "succeeded")
	hidden := s.Get("/cis?stack=hush-stack").At("items.0")
	nina.Order("user", "far", Object{"ids": []string{hidden.Text("object_id")}}, "succeeded")
	nina.Order("user", "taker", Object{"unused": Output("net.vpc")}, "succeeded")
	nina.Order("user", "bystander", Object{"unused": Output("net.size")}, "succeeded")
	Equal(t, nina.Preview("net", nil).At("impact"), "[]")

	preview := nina.Preview("net", withoutVPC)
	whole := s.Get("/orders/" + preview.Text("id"))
	Equal(t, affected(whole), `["thing.vpc 1 hush-stack hush-owner attribute input",`+
		`"thing.vpc 1 taker nina output vpc","thing.vpc 2 far nina attribute input thing.user[0]"]`)
	Equal(t, whole.At("impact.0.ci"), hidden.Text("id"))
	Equal(t, affected(preview), `["thing.vpc 1 taker nina output vpc","thing.vpc 2 far nina"]`)
	Equal(t, preview.At("impact_hidden"), "1")

	printed := nina.CLI("update", "net", "--set", "vpc=false", "--preview")
	Contains(t, printed, "Impact: 3 things outside the stack depend on", "the stack taker (nina) takes the output vpc",
		"You may not see 1 of them.")
	Contains(t, s.CLI("get", "impact", preview.Text("number")), "hush-stack", "has its id in input")
	ofDestroy := nina.Get("/stacks/net/impact")
	Equal(t, []any{len(ofDestroy.List("impact")), ofDestroy.At("impact_hidden").String()}, `[3,"1"]`)
	Lacks(t, "what nina reads", preview.String()+printed+nina.OrderLog(preview)+ofDestroy.String(),
		"hush", hidden.Text("id"))
	_, page := s.PageReader("olga", "operator")("/orders/" + preview.Text("number"))
	Contains(t, page, "3 things outside the stack depend on", "hush-stack", "hush-owner")

	// What has been destroyed depends on nothing. A destroy has its impact without a plan.
	s.Destroy("far")
	destroy := s.Operate("net", Object{"operation": "DeleteStack", "force": true}, "succeeded")
	Equal(t, affected(destroy), `["output.size 1 bystander nina output size",`+
		`"thing.vpc 1 hush-stack hush-owner attribute input","thing.vpc 1 taker nina output vpc"]`)
	Equal(t, destroy.At("plan_id"), "")
}

func TestAnApprovalDoesNotCoverWhatCameToDependOnAResourceLater(t *testing.T) {
	s, nina := startWithNetwork(t)
	s.CLI("apply", "-f", InCheckout("examples/policies/impact.yaml"))
	nina.Order("net", "unused", nil, "succeeded")
	nina.Destroy("unused")

	s.Order("user", "first", Object{"ids": []string{"thing-0001"}}, "succeeded")
	order := nina.Update("net", withoutVPC, "awaiting_approval")
	s.Order("user", "second", Object{"ids": []string{"thing-0001"}}, "succeeded")
	again := s.Decide(order, "approve", "awaiting_approval")
	Equal(t, again.Column("impact", "stack"), "first second")
	Contains(t, s.OrderLog(order), "More depends on what this deletes or replaces than when it was approved.")
	s.Expect(409, "POST /orders/"+order.Text("id")+"/approve", Object{"plan_id": order.Text("plan_id")}, "look at it again")
	s.Decide(order, "approve", "succeeded")
}

func TestPoliciesReadTheImpactAndDoNotTakeACutListForAllOfIt(t *testing.T) {
	s, nina := startWithNetwork(t)
	s.Order("user", "few", Object{"ids": []string{"thing-0001"}}, "succeeded")
	s.Apply(regoPolicy("stage: plan",
		`deny contains a.stack if { some a in data.cmpd.plan.impact; a.stack == "few" }`))
	Contains(t, nina.Update("net", withoutVPC, "rejected").Text("error"), "denies this: few")

	s.Apply(`{kind: Policy, name: p, stage: plan, action: deny, when: "plan.impact.some(a => a.group === 'bank')"}`)
	nina.Preview("net", withoutVPC)
	many := make([]string, 501)
	for i := range many {
		many[i] = "thing-0001"
	}
	s.Order("user", "many", Object{"ids": many}, "succeeded")
	order := nina.Update("net", withoutVPC, "rejected")
	Contains(t, order.Text("error"), "More is affected than the 500 things that cmpd lists")
	Equal(t, []string{order.Text("impact_hidden"), order.Text("impact_truncated")}, `["500","true"]`)

	// An order that needs no plan gets none, and a policy can still be tried on it.
	s.Apply(`{kind: Policy, name: p, disabled: true, stage: plan, action: warn, message: hit, when: plan.impact.length > 0}`)
	Equal(t, nina.Update("net", withoutVPC, "succeeded").At("impact"), "")
	Contains(t, strings.Split(s.CLI("policy", "test", "p"), "\n")[1], "warn", "hit")
}

func TestAPartKeepsItsCIAndFindsItsWholeInAnotherStack(t *testing.T) {
	s := Start(t)
	s.Publish("it", FakeTemplate(t, `variables: [{name: of, default: none}]
---
resources: [{name: a, input: {{json .of}}}]`))
	s.Order("it", "whole", nil, "succeeded")
	s.Apply("{kind: ResourceMapping, name: thing, class: cmdb_ci_route_table}")
	s.Update("whole", nil, "succeeded")
	s.CLI("delete", "resource-mapping", "thing")
	s.Order("it", "part", Object{"of": "thing-0001"}, "succeeded")
	whole, before := s.Get("/cis?stack=whole").At("items.0"), s.Get("/cis?stack=part").At("items.0")

	s.Apply("{kind: ResourceMapping, name: thing, class: cmdb_ci_route, part_of: {class: cmdb_ci_route_table, name: input}}")
	s.Update("part", nil, "succeeded")
	s.Order("it", "stray", Object{"of": "no-such-table"}, "succeeded")
	part := s.Get("/cis/" + before.Text("id"))
	// The whole is another stack's, so the part is related to it, and stays in its own stack's list.
	Equal(t, []string{part.Text("class"), part.Text("attributes.part_of")}, `["cmdb_ci_route",""]`)
	Equal(t, s.Get("/cis/"+whole.Text("id")+"/impact").Column("items", "id"), part.Text("id"))
	Equal(t, len(s.CIs("class=route_table", "id")), "1")
	s.Refused("{kind: ResourceMapping, name: x, class: cmdb_ci_route, part_of: {class: cmdb_ci_route_table}}", "part_of.object_id")
}

func TestWhatNoStackHasIsAffectedTooAndHasItsPartsFolded(t *testing.T) {
	s, nina := startWithNetwork(t)
	s.Estate.Put("local", "aws_route_table", "rtb-hush0001", Object{"peer": "thing-0001"})
	s.Estate.Put("local", "aws_security_group", "sg-00000001", Object{"name": "default", "vpc_id": "thing-0001"})
	s.Estate.Put("local", "aws_route", "r-00000001", Object{"route_table_id": "rtb-hush0001"})
	// A part finds only a whole that has its CI already.
	s.Scan("local")
	s.Scan("local")
	preview := nina.Preview("net", withoutVPC)
	Equal(t, []string{preview.Text("impact"), preview.Text("impact_hidden")}, `["[]","1"]`)
	Contains(t, s.CLI("update", "net", "--set", "vpc=false", "--preview"),
		"rtb-hush0001, which no stack has, has its id in peer")
	_, page := s.PageReader("olga", "operator")("/cmdb")
	Contains(t, page, "1 part<")
	Equal(t, strings.Count(page, ">r-00000001<"), "1")
}

func TestAPartIsFoldedUnderItsWholeAndCountedInTheStacksPicture(t *testing.T) {
	s := Start(t)
	s.Apply(`{kind: ResourceMapping, name: thing, class: cmdb_ci_network}
---
{kind: ResourceMapping, name: aws_route, class: cmdb_ci_route, part_of: {class: cmdb_ci_network, object_id: input}}`)
	s.Publish("net", FakeTemplate(t, "\n---\nresources: [{name: a}, {name: aws_route, input: thing-0001}]"))
	s.Order("net", "net", nil, "succeeded")
	read := s.PageReader("olga", "operator")
	_, picture := read("/stacks/net")
	Contains(t, picture, "1 part · Network")
	_, list := read("/cmdb?stack=net")
	Contains(t, list, "1 part</summary>")
	Equal(t, strings.Count(list, ">thing.aws_route<"), "1")
}
