package policy_test

import (
	"fmt"
	"testing"

	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

func regoPolicy(fields, rules string) string {
	return fmt.Sprintf("{kind: Policy, name: p, %s, rego: %q}", fields, "package main\n"+rules)
}

func TestAFolderOfRegoIsStoredWithItsDataAndReadsBack(t *testing.T) {
	s := Start(t)
	s.Item("text")
	dir := Write(t,
		"policy.yaml", "{kind: Policy, name: sizes, stage: plan, rego: [{file: rules}, {file: lib.rego}], data: {file: data}}",
		"rules/sub/main.rego", "package main\n\ndeny contains msg if {\n\tsome step in input.steps\n\tdata.lib.is_large(step)\n"+
			"\tmsg := sprintf(\"%s of %s is too large\", [step.address, data.cmpd.stack])\n}\n",
		"rules/fixture.yaml", "steps: [{env: NOT_SET}]",
		"lib.rego", "package lib\n\nis_large(step) { step.after.input == data.sizes.large[_] }\n",
		"data/sizes/list.yaml", "large: [huge]")
	Equal(t, s.CLI("apply", "-f", dir), "Policy sizes created\n")
	Contains(t, s.Apply(s.CLI("get", "policy", "sizes", "-o", "yaml")), "Policy sizes unchanged")
	s.Order("text", "little", Object{"text": "small"}, "succeeded")
	Equal(t, s.Order("text", "big", Object{"text": "huge"}, "rejected").At("findings"),
		`[{"action":"deny","address":"thing.note","kind":"policy","message":"thing.note of big is too large","source":"sizes"}]`)
	Equal(t, s.Cloud.Things("big"), "[]")

	Rewrite(t, dir, "rules/sub/main.rego", "package main\n\ndeny contains msg if true\n")
	Contains(t, s.CLIFails("apply", "-f", dir), dir+"/rules/sub/main.rego:3: ", "msg is unsafe")
}

func TestRegoThatCannotWorkIsRefusedOrWarnedOfWhenStored(t *testing.T) {
	s := Start(t)
	s.Refused("kind: Policy\nname: p\nstage: plan\nrego: |\n  package main\n  deny contains x\n", "defs.yaml:6: rego: ", "var x is unsafe")
	dir := Write(t, "p.yaml", "{kind: Policy, name: p, stage: plan, rego: {file: a.rego}}", "a.rego", "package main\n\ndeny contains {")
	Contains(t, s.CLIFails("apply", "-f", dir), "a.rego:3: rego: ", "unexpected")
	s.Refused(regoPolicy("stage: plan, when: 'true', action: warn, message: m", "deny contains `x`"), "has no when", "has no action", "has no message")
	s.Refused("{kind: Policy, name: p, stage: plan, action: deny, data: 'a: 1', namespaces: [main]}", "data: this is for", "namespaces: this is for")
	s.Expect(422, "PUT /policies/p", Object{"stage": "plan", "rego": Object{"file": "a.rego"}}, "only cmpd apply reads")

	const reads = "deny contains [data.cmpd.stak, data.cmpd.plan.changes, data.cmpd.from_item, data.cmpd.group]"
	atOrder, atPlan := s.Apply(regoPolicy("stage: order", reads)), s.Apply(regoPolicy("stage: plan", reads))
	Contains(t, atOrder, `p.rego:2: data.cmpd has no field "stak" at this stage; did you mean "stack"?`,
		`no field "plan"`)
	Lacks(t, "the warnings", atPlan, `no field "plan"`, `no field "from_item"`, `no field "group"`)
}

func TestRegoJudgesAnOrderOrAsksForApproval(t *testing.T) {
	s := Start(t)
	s.Item("text")
	dana := s.User("dana", "requester", "web")
	s.Apply(regoPolicy("stage: order", `deny contains data.cmpd.requester if data.cmpd.parameters.text == "huge"`))
	dana.Expect(403, "POST /orders", Object{"item": "text", "stack": "a", "parameters": Object{"text": "huge"}}, "the policy p denies this: dana")

	s.Apply(regoPolicy("stage: plan, approvers: [web]", `deny contains {"msg": "new", "resource": data.cmpd.plan.changes[_].address}`))
	order := dana.Order("text", "b", nil, "awaiting_approval")
	Equal(t, []string{order.Text("findings.0.action"), order.Text("findings.0.address")}, `["require_approval","thing.note"]`)

	s.Apply(regoPolicy("stage: plan, approvers: [web]", "x := v if some v in [1, 2]\nwarn contains x"))
	Contains(t, dana.Order("text", "c", nil, "rejected").Text("error"), "it failed: p.rego:2: complete rules must not produce multiple outputs")
}

func TestWhatRegoSaysAndPrintsIsMaskedAlsoInATrial(t *testing.T) {
	s := Start(t)
	const secret = `canary-"5f1c"-é<&>`
	s.Publish("vault", FakeTemplate(t, "variables: [{name: password, sensitive: true}]\n---\nresources: [{name: one, secret: {{json .password}}}]"))
	s.Order("vault", "unplanned", Object{"password": secret}, "succeeded")
	s.Expect(202, "POST /orders?wait=30s", Object{"item": "vault", "stack": "previewed", "preview": true, "parameters": Object{"password": secret}})
	s.Apply(regoPolicy("stage: plan", `warn contains sprintf("%v %s %s", [step.after, step.after.secret, json.marshal(step)]) if {
		some step in input.steps
		print(step.after)
	}`))
	order := s.Order("vault", "planned", Object{"password": secret}, "succeeded")
	log, trial := s.OrderLog(order), s.CLI("policy", "test", "p")
	Contains(t, order.Text("findings.0.message"), seal.Mask)
	Contains(t, log, "The policy p: p.rego:4: ")
	verdicts := s.Get("/policies/p/verdicts")
	Contains(t, verdicts.Text("items.0.message"), seal.Mask)
	Contains(t, verdicts.Text("items.1.message"), seal.Mask)
	Contains(t, trial, "warn", "A preview.", "No plan is kept, so input was empty.")
	Lacks(t, "what is shown", order.String()+log+trial+verdicts.String(), "canary", "5f1c")
}
