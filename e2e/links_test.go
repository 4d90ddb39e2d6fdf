package e2e

import "testing"

func output(name string) object { return object{"$output": name} }

func TestAStackTakesAnothersOutputAndFollowsIt(t *testing.T) {
	s := start(t)
	s.item("text")
	s.item("shapes")
	s.order("text", "net.1", object{"text": "vpc-1"}, "succeeded")
	s.cli("order", "shapes", "--stack", "app", "--var-file", write(t, "v.yaml", "tags:\n  vpc: {$output: net.1.text}\n  own: x\n")+"/v.yaml")
	s.cli("order", "text", "--stack", "third", "--set-output", "text=net.1.text")
	equal(t, s.stack("app").at("outputs.tags"), `{"own":"x","vpc":"vpc-1"}`)
	equal(t, s.stack("app").at("depends_on.0.stack"), "net.1")

	for cause, text := range map[string]any{
		`did you mean "text"`: output("net.1.txet"), "there is no stack": output("none.text"), "is written as": output("text"),
		"no other key": object{"$output": "net.1.text", "x": 1}, "cycle": output("third.text"), "itself": output("net.1.text"),
	} {
		s.expect(422, "POST /stacks/net.1/orders", object{"operation": "UpdateStack", "parameters": object{"text": text}}, cause)
	}
	s.expect(422, "POST /orders", object{"item": "text", "stack": "x", "parameters": object{"text": output("app.tags")}}, "parameters.text")
	s.expect(409, "POST /stacks/net.1/orders", object{"operation": "DeleteStack"}, "app, third")
	s.expect(409, "POST /stacks/net.1/orders", object{"operation": "AbandonStack"}, "in use")

	s.update("net.1", object{"serial": 2}, "succeeded")
	equal(t, s.stack("app").at("out_of_date"), "false")
	s.update("net.1", object{"text": "vpc-2"}, "succeeded")
	equal(t, len(s.get("/stacks?out_of_date=true").list("items")), "2")
	s.cli("drift", "app")
	equal(t, []string{s.stack("app").text("out_of_date"), s.stack("app").text("outputs.tags.vpc")}, `["true","vpc-1"]`)
	s.cli("update", "app")
	equal(t, []string{s.stack("app").text("out_of_date"), s.stack("app").text("outputs.tags.vpc")}, `["false","vpc-2"]`)

	s.update("third", object{"text": "plain"}, "succeeded")
	equal(t, s.stack("third").at("depends_on"), "[]")
	s.cli("destroy", "net.1", "--force")
	equal(t, s.stack("app").at("out_of_date"), "true")
	s.order("text", "net.1", object{"text": "somebody else's"}, "succeeded")
	contains(t, s.cliFails("update", "app"), "net.1, which is terminated")
	s.destroy("app")
}

func TestALinkedOutputStaysSensitiveAndWithinTheItemsRules(t *testing.T) {
	s := start(t)
	s.item("secret")
	s.item("text")
	s.order("secret", "db", object{"password": "canary-linked-password"}, "succeeded")
	s.order("text", "app", object{"text": output("db.password")}, "succeeded")
	s.order("text", "further", object{"text": output("app.text")}, "succeeded")
	equal(t, s.stack("further").at("outputs.text"), "(sensitive)")
	s.get("/stacks/further/diff")
	s.operate("further", object{"operation": "DeleteStack", "preview": true}, "succeeded")
	s.hidden("canary-linked")
	equal(t, s.get("/stacks/further/outputs/text").at("value"), "canary-linked-password")

	s.apply("{kind: CatalogItem, name: limited, config_provider: main, template: text, fields: {text: {options: [small]}}}")
	s.order("text", "own", object{"text": "small"}, "succeeded")
	s.order("limited", "l", object{"text": output("own.text")}, "succeeded")
	s.update("own", object{"text": "huge"}, "succeeded")
	contains(t, s.cliFails("update", "l"), "must be one of: small")
}
