package stacks_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

// startWithLinks gives a server whose stacks app and third take an output of net.1.
func startWithLinks(t *testing.T) *Server {
	s := Start(t)
	s.Item("text")
	s.Item("shapes")
	s.Order("text", "net.1", Object{"text": "vpc-1"}, "succeeded")
	s.CLI("order", "shapes", "--stack", "app", "--var-file",
		Write(t, "v.yaml", "tags:\n  vpc: {$output: net.1.text}\n  own: x\n")+"/v.yaml")
	s.CLI("order", "text", "--stack", "third", "--set-output", "text=net.1.text")
	return s
}

func TestAStackTakesAnothersOutput(t *testing.T) {
	s := startWithLinks(t)
	Equal(t, s.Stack("app").At("outputs.tags"), `{"own":"x","vpc":"vpc-1"}`)
	Equal(t, s.Stack("app").At("depends_on.0.stack"), "net.1")
}

func TestABadLinkIsRefusedWithItsCause(t *testing.T) {
	s := startWithLinks(t)
	for cause, text := range map[string]any{
		`did you mean "text"`: Output("net.1.txet"), "there is no stack": Output("none.text"),
		"is written as": Output("text"),
		"no other key":  Object{"$output": "net.1.text", "x": 1}, "cycle": Output("third.text"),
		"itself": Output("net.1.text"),
	} {
		s.Expect(422, "POST /stacks/net.1/orders",
			Object{"operation": "UpdateStack", "parameters": Object{"text": text}}, cause)
	}
	s.Expect(422, "POST /orders",
		Object{"item": "text", "stack": "x", "parameters": Object{"text": Output("app.tags")}}, "parameters.text")
}

func TestAStackWhoseOutputIsTakenCannotEnd(t *testing.T) {
	s := startWithLinks(t)
	s.Expect(409, "POST /stacks/net.1/orders", Object{"operation": "DeleteStack"}, "app, third take its outputs")
	s.Destroy("third")
	s.Expect(409, "POST /stacks/net.1/orders", Object{"operation": "AbandonStack"}, "in use: app takes its outputs")
}

func TestAStackIsOutOfDateUntilItTakesAChangedOutput(t *testing.T) {
	s := startWithLinks(t)
	s.Update("net.1", Object{"serial": 2}, "succeeded")
	Equal(t, s.Stack("app").At("out_of_date"), "false")
	s.Update("net.1", Object{"text": "vpc-2"}, "succeeded")
	Equal(t, len(s.Get("/stacks?out_of_date=true").List("items")), "2")
	s.CLI("drift", "app")
	Equal(t, []string{s.Stack("app").Text("out_of_date"), s.Stack("app").Text("outputs.tags.vpc")}, `["true","vpc-1"]`)
	s.CLI("update", "app")
	Equal(t, []string{s.Stack("app").Text("out_of_date"), s.Stack("app").Text("outputs.tags.vpc")}, `["false","vpc-2"]`)

	s.Update("third", Object{"text": "plain"}, "succeeded")
	Equal(t, s.Stack("third").At("depends_on"), "[]")
}

func TestALinkDoesNotPassToANewStackOfTheSameName(t *testing.T) {
	s := startWithLinks(t)
	s.CLI("destroy", "net.1", "--force")
	Equal(t, s.Stack("app").At("out_of_date"), "true")
	s.Order("text", "net.1", Object{"text": "somebody else's"}, "succeeded")
	Contains(t, s.CLIFails("update", "app"), "net.1, which is terminated")
	s.Destroy("app")
}

func TestALinkedOutputStaysSensitive(t *testing.T) {
	s := Start(t)
	s.Item("secret")
	s.Item("text")
	s.Order("secret", "db", Object{"password": "canary-linked-password"}, "succeeded")
	s.Order("text", "app", Object{"text": Output("db.password")}, "succeeded")
	s.Order("text", "further", Object{"text": Output("app.text")}, "succeeded")
	Equal(t, s.Stack("further").At("outputs.text"), "(sensitive)")
	s.Get("/stacks/further/diff")
	s.Operate("further", Object{"operation": "DeleteStack", "preview": true}, "succeeded")
	s.Hidden("canary-linked")
	Equal(t, s.Get("/stacks/further/outputs/text").At("value"), "canary-linked-password")
}

func TestALinkedOutputStaysWithinTheItemsRules(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: CatalogItem, name: limited, config_provider: main, template: text, fields: {text: {options: [small]}}}")
	s.Order("text", "own", Object{"text": "small"}, "succeeded")
	s.Order("limited", "l", Object{"text": Output("own.text")}, "succeeded")
	s.Update("own", Object{"text": "huge"}, "succeeded")
	Contains(t, s.CLIFails("update", "l"), "must be one of: small")
}

func TestALinkToAStackThatIsNotReadySaysSo(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Hanging("net")
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": "app", "parameters": Object{"text": Output("net.id")}},
		"the stack net is not ready: its status is processing")
}
