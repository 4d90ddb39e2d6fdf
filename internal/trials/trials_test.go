package trials_test

import (
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

func TestAPolicyCanBeTriedOnPastOrders(t *testing.T) {
	s := Start(t)
	dana := s.User("dana", "requester", "web")
	s.Item("text")
	dana.Order("text", "big", Object{"text": "huge"}, "succeeded")
	dana.Order("text", "little", Object{"text": "small"}, "succeeded")
	const sizes = "{kind: Policy, name: sizes, stage: %s, items: [text], when: %q, action: deny, message: Too large., disabled: %t}"
	for stage, when := range map[string]string{"order": "order.parameters.text !== 'small'",
		"plan": "plan.changes.some(c => c.after.input === 'huge')"} {
		s.Apply(fmt.Sprintf(sizes, stage, when, true))
		verdicts := s.Get("/policies/sizes/verdicts")
		Equal(t, []string{verdicts.Text("items.0.action"), verdicts.Text("items.1.action"),
			verdicts.Text("items.1.stack")}, `["","deny","big"]`)
	}
	Contains(t, s.CLI("policy", "test", "sizes"), "Too large.")
}

func TestADataSourceRelatesToAnotherStacksCI(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "t", nil, "succeeded")
	id := s.CIs("stack=t", "object_id")[0]
	state := `{"version": 4, "resources": [
		{"mode": "data", "type": "thing", "name": "theirs", "instances": [{"attributes": {"id": "` + id + `"}}]},
		{"mode": "managed", "type": "x", "name": "ours", "instances": [{"attributes": {"id": "1"}, "dependencies": ["data.thing.theirs"]}]}]}`
	Contains(t, s.CLI("script", "test", "Terraform Deploy Processor", "--state", Write(t, "s", SavedOnWindows(state))+
		"/s", "--account", "local"),
		"cmdb_ci_cmp_resource x.ours would be created", "new relation: x.ours depends on thing.note")
	Equal(t, len(s.CIs("class=cmp_resource", "id")), "1")
}

func TestExpressionsAreTriedAgainstAStack(t *testing.T) {
	s := Start(t)
	const secret = "canary-5f1c-tester"
	s.Apply(`{kind: Credential, name: key, type: token, fields: {token: ` + secret + `}}`)
	s.Publish("vault", FakeTemplate(t, `
variables: [{name: password, sensitive: true}, {name: size, type: number, default: 3}]
---
resources: [{name: one, secret: {{json .password}}}]`))
	s.Order("vault", "safe", Object{"password": secret + "-password", "size": 5}, "succeeded")
	cases := []struct{ kind, source, want string }{
		{"value", "${parameter.size}", `{"value":5}`},
		{"value", "${CloudScript.scripts.TerraformDeploy}", `{"value":"apply"}`},
		{"value", "${Configuration Orchestration Interface.ExecuteCommand.Output.resp.terraform.state}", "thing"},
		{"value", "a ${parameter.password}", seal.Mask},
		{"value", "${parameter.TemplateParameters}", seal.Mask},
		{"value", "${capiResolver.NodeCredentialResolver#nodeCredentialId=key}", seal.Mask},
		{"value", "${parameter.${parameter.password}}", `"error"`},
		{"value", "${parameter.sizes}", `"error"`},
		{"condition", "${parameter.size} > 4", `{"value":true}`},
		{"condition", "'${parameter.password}' > 'a'", "a secret can't be given"},
	}
	var expressions []Object
	for _, c := range cases {
		expressions = append(expressions, Object{c.kind: c.source})
	}
	request := Object{"expressions": expressions}
	for i, answer := range s.Expect(200, "POST /stacks/safe/evaluate", request).List("items") {
		if Contains(t, answer.String(), cases[i].want); strings.Contains(answer.String(), secret) {
			t.Errorf("%s shows a secret: %s", cases[i].source, answer)
		}
	}
	stranger := s.User("dee", "designer")
	stranger.Expect(404, "POST /stacks/safe/evaluate", request)
	stranger.Expect(404, "POST /scripts/TerraformDeploy/call", Object{"type": "cloud_script", "stack": "safe"})
	Equal(t, stranger.Expect(200, "POST /scripts/TerraformDeploy/call", Object{"type": "cloud_script"}).At("value"),
		"apply")
}
