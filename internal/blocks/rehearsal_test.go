package blocks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func previewOf(s *Server, item, stack string) Value {
	return s.Await(s.Expect(202, "POST /orders", Object{"item": item, "stack": stack, "preview": true}).Value, "succeeded")
}

func TestAPreviewRunsTheScriptsThatItsPlanIsMadeOf(t *testing.T) {
	s := Start(t)
	s.Item("text", "fields: {text: {default: unnamed}}")
	s.Script("Name", "step", `function execute(parameters) { return {name: "for " + parameters.stack}; }`)
	s.Script("After", "step", `function execute() { throw new Error("it needs an apply"); }`)
	named := []Object{
		{"name": "name", "script": "Name", "parameters": Object{"stack": "${parameter.StackName}"}},
		Step("deploy", Object{"TemplateParameters": Object{"text": "${Scripts.Name.Output.resp.name}"}}, nil),
	}
	s.Operation("CreateStack", append(named, Object{"name": "after", "script": "After"})...)
	preview := previewOf(s, "text", "one")
	Equal(t, StepStatuses(preview), "name succeeded, deploy succeeded, after skipped")

	s.Operation("CreateStack", named...)
	s.Await(s.Expect(202, "POST /orders", Object{"from_preview": preview.Text("id")}).Value, "succeeded")
	Equal(t, s.Stack("one").At("outputs.text"), "for one")

	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	s.Decide(s.User("dana", "requester").Order("text", "two", nil, "awaiting_approval"), "approve", "succeeded")
}

func TestAPreviewSaysThatItsPlanLacksASkippedStep(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	preview := previewOf(s, "host", "web")
	const warning = "The step reserve is skipped here, and the plan depends on its response."
	_, page := s.PageReader("olga", "operator")("/orders/" + preview.Text("id"))
	for _, shown := range []string{preview.Text("steps.0.warning"), s.OrderLog(preview), page} {
		Contains(t, shown, warning)
	}
	Equal(t, ipam.Took(), "")
	s.Order("host", "web", nil, "succeeded")
	Lacks(t, "an update's preview", s.OrderLog(s.Preview("web", nil)), "Warning")
}
