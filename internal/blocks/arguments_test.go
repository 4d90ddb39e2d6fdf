package blocks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func blockOf(steps ...Object) Object {
	return Object{"interfaces": []Object{{"name": "I", "operations": []Object{{"name": "CreateStack", "steps": steps}}}}}
}

func countingAPI(parameterType string) string {
	return `{kind: CloudAPI, name: Counter, base_url: "http://127.0.0.1:1", methods: [{interface: C, method: Add,
  version: "1.0", http_method: POST, path: /add, parameters: [{name: n, in: body, type: ` + parameterType + `}]}]}`
}

func counting(n any) Object {
	return Object{
		"name": "add", "provider": "Counter", "interface": "C", "method": "Add", "version": "1.0",
		"parameters": Object{"n": n},
	}
}

func TestAValueThatEveryOrderWouldRefuseIsNotSaved(t *testing.T) {
	s := Start(t)
	const route = "PUT /resource-blocks/B?dry_run=true"
	for _, c := range []struct{ name, value, want string }{
		{"Script", "terraform apply", "must be apply or destroy"},
		{"Script", "terraform apply ${parameter.flags}", "must be apply or destroy"},
		{"Script", "", "must be apply or destroy"},
		{"AdditionalParameters", `{"ServerType": "Windows"}`, "Linux only"},
		{"AdditionalParameters", `{"ServerTyp": "Linux"}`, "did you mean"},
		{"ConfigurationParameters", "{}", "needs a template_version"},
		{"ProviderParameters", `{"env": {"TF_LOG": "trace"}}`, "TF_LOG"},
	} {
		s.Expect(422, route, blockOf(Step("s", Object{c.name: c.value}, nil)),
			`"interfaces[0].operations[0].steps[0].parameters.`+c.name+`"`, c.want)
	}
	for _, script := range []string{" destroy\n", "${parameter.action}", "de${parameter.rest}"} {
		s.Expect(201, route, blockOf(Step("s", Object{"Script": script, "AdditionalParameters": ""}, nil)))
	}
	s.Expect(201, route, blockOf(Step("s", Object{"Script": "terraform apply"}, Object{"condition": "false"})))
	s.Expect(404, "GET /resource-blocks/B", nil)
}

func TestAStoredValueThatIsRefusedTodayStillApplies(t *testing.T) {
	s := Start(t)
	s.Apply(countingAPI("string"))
	s.Expect(201, "PUT /resource-blocks/B", blockOf(counting("many")))
	s.Apply(countingAPI("number"))
	s.Expect(200, "PUT /resource-blocks/B", blockOf(Step("first", nil, nil), counting("many")))
	s.Expect(422, "PUT /resource-blocks/B", blockOf(counting("few")), "must be of type number")
	s.Expect(200, "PUT /resource-blocks/B", blockOf(counting("3")))
}

func TestAnExpressionIsTriedAtItsPlaceInABlockThatIsNotSaved(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "t", nil, "succeeded")
	s.Apply(countingAPI("string"))
	s.Script("Shell", "cloud_script", `function evaluateTemplate() { return "terraform apply"; }`)
	const (
		state = "${Configuration Orchestration Interface.ExecuteCommand.Output.resp.terraform.state}"
		sum   = "${C.Add.Output.resp.sum}"
		shell = "${CloudScript.scripts.Shell}"
		steps = "interfaces[0].operations[0].steps"
	)
	answers := s.Expect(200, "POST /stacks/t/evaluate", Object{
		"block": blockOf(counting(state), Step("s", Object{"Script": shell, "NodeAddress": sum}, nil), counting(state)),
		"expressions": []Object{
			{"at": steps + "[0].parameters.n", "value": state},
			{"at": steps + "[1].parameters.NodeAddress", "value": sum},
			{"at": steps + "[1].parameters.Script", "value": shell},
			{"at": steps + "[2].parameters.n", "value": state},
		},
	})
	Contains(t, answers.Text("items.0.error"), "no earlier step calls")
	Equal(t, answers.At("items.1"), `{"pending":true,"value":null}`)
	Contains(t, answers.Text("items.2.error"), "must be apply or destroy")
	Contains(t, answers.Text("items.3"), `"past":true`, "thing")
}
