package orders_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

const keptTemplate = `variables:
  - {name: keys, type: map, sensitive: true}
  - {name: env, default: []}
  - {name: tags, type: map, default: {team: web}}
  - {name: size, type: number, default: 1}
---
resources:
  - {name: all, input: {keys: {{json .keys}}, env: {{json .env}}, tags: {{json .tags}}, size: {{json .size}}}}`

func updateOf(parameters Object, more ...any) Object {
	request := Object{"operation": "UpdateStack", "parameters": parameters}
	for i := 0; i < len(more); i += 2 {
		request[more[i].(string)] = more[i+1]
	}
	return request
}

func TestAnUpdateChangesAPartOfAValueThatItCannotSee(t *testing.T) {
	const secret = "canary-in-a-row"
	s := Start(t)
	s.Publish("app", FakeTemplate(t, keptTemplate))
	s.Order("app", "a", Object{
		"keys": Object{"hidden-key": secret, "old": "another-secret"}, "tags": Object{"by-" + secret: "x"},
		"env": []any{Object{"name": "A", "value": "1"}, Object{"name": "URL", "value": "db://" + secret}},
	}, "succeeded")
	form := s.Expect(200, "GET /stacks/a/form", nil)
	Lacks(t, "the form", form.Body, secret, "hidden-key")
	Equal(t, form.At("properties.keys.x-value"), "(sensitive)")
	Equal(t, form.At("properties.keys.x-kept"), `{"$keep":[]}`)
	Equal(t, form.At("properties.tags.x-kept"), `{"$keep":[]}`)
	Equal(t, form.At("properties.env.x-kept"), `[{"name":"A","value":"1"},{"name":"URL","value":{"$keep":[1,"value"]}}]`)

	s.Operate("a", updateOf(Object{
		"keys": Object{"$keep": true, "new": "third-secret", "old": nil},
		"env":  []any{Object{"name": "DB", "value": Object{"$keep": []any{1, "value"}}}},
	}, "unset", []string{"tags"}), "succeeded")
	s.CLI("update", "a", "--set", "tags={$keep: true, cost: c1}")
	Equal(t, s.Cloud.Input("a", "thing.all"), `{"env":[{"name":"DB","value":"db://`+secret+`"}],`+
		`"keys":{"hidden-key":"`+secret+`","new":"third-secret"},"size":1,"tags":{"cost":"c1","team":"web"}}`)

	s.Expect(422, "POST /stacks/a/orders", updateOf(Object{
		"keys": Object{"$keep": true, "typo": nil}, "env": Object{"$keep": []any{7}},
		"size": Object{"$keep": true, "a": 1}, "tags": Object{"$keep": "all"},
	}), "no row with a key", "does not have a part", "is no object", "takes true, or a list")
	s.Expect(422, "POST /orders", Object{"item": "app", "stack": "b", "parameters": Object{"keys": Object{"$keep": true}}},
		"no value to keep")
}

func TestAValueThatTheItemFixesCannotBeKeptInPart(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, keptTemplate), "fields: {keys: {value: {a: the-designers-secret}}}")
	s.Order("app", "a", nil, "succeeded")
	for _, key := range []string{"a", "b"} {
		s.Expect(422, "POST /stacks/a/orders", updateOf(Object{"keys": Object{"$keep": true, key: nil}}), "the item sets this")
	}
}

func TestAnUpdateDoesNotUndoOneThatItsSenderHasNotSeen(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, keptTemplate))
	first := s.Order("app", "a", Object{"keys": Object{}}, "succeeded").Text("id")
	Equal(t, s.Get("/stacks/a/form").At("x-based-on"), first)
	row := func(key, value string) Object { return Object{"tags": Object{"$keep": true, key: value}} }
	s.Operate("a", updateOf(Object{"size": 2, "tags": Object{"team": "web", "one": "1"}}, "based_on", first), "succeeded")

	for _, undoing := range []Object{
		updateOf(Object{"size": 3}), updateOf(nil, "unset", []string{"size"}), updateOf(nil, "revision", 1),
		updateOf(Object{"tags": Object{"team": "web"}}), updateOf(row("one", "other")),
	} {
		undoing["based_on"] = first
		s.Expect(409, "POST /stacks/a/orders", undoing, "has moved on", `"location":"parameters.`)
	}
	s.Operate("a", updateOf(Object{"size": 2}, "based_on", first), "succeeded")
	s.Operate("a", updateOf(row("two", "2"), "based_on", first), "succeeded")
	s.Order("app", "b", Object{"keys": Object{}}, "succeeded")
	s.Expect(422, "POST /stacks/b/orders", updateOf(nil, "based_on", first), `"location":"based_on"`)

	// Three are placed from the same form before any of them runs.
	seen := s.Get("/stacks/a/form").Text("x-based-on")
	s.Apply(`{kind: Policy, name: ask, stage: plan, action: require_approval, when: "order.comment == 'ask'"}`)
	ahead := s.Operate("a", updateOf(row("three", "3"), "based_on", seen, "comment", "ask"), "awaiting_approval")
	other := s.Expect(202, "POST /stacks/a/orders", updateOf(row("four", "4"), "based_on", seen))
	clash := s.Expect(202, "POST /stacks/a/orders", updateOf(row("three", "mine"), "based_on", seen))
	s.User("kim", "approver").Decide(ahead, "approve", "succeeded")
	s.Await(other.Value, "succeeded")
	Contains(t, s.Await(clash.Value, "failed").Text("error"), "has moved on", "tags")
	Equal(t, s.Stack("a").At("status"), "active")
	Equal(t, ValueOf(s.Cloud.Input("a", "thing.all")).At("tags"), `{"four":"4","one":"1","team":"web","three":"3","two":"2"}`)
}

func TestARowBesideALinkIsChangedWithoutARightToItsSource(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Publish("app", FakeTemplate(t, keptTemplate))
	s.Order("text", "net", nil, "succeeded")
	dana := s.User("dana", "requester")
	dana.Order("app", "a", Object{"keys": Object{}}, "succeeded")
	s.Update("a", Object{"tags": Object{"net": Output("net.text")}}, "succeeded")
	dana.Update("a", Object{"tags": Object{"$keep": true, "cost": "c1"}}, "succeeded")
	Equal(t, ValueOf(s.Cloud.Input("a", "thing.all")).At("tags"), `{"cost":"c1","net":"from the template"}`)
	Equal(t, s.Stack("a").Column("depends_on", "output"), "text")
	dana.Expect(422, "POST /stacks/a/orders", updateOf(Object{"tags": Object{"$keep": true, "more": Output("net.serial")}}),
		"there is no stack")
}

func TestOneRefusalNamesEachFieldThatIsWrong(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "taken", nil, "succeeded")
	wrong := Object{"text": Output("nowhere.x"), "serial": "many"}
	locations := func(status int, route string, request Object) string {
		t.Helper()
		return s.Expect(status, "POST "+route, request).Column("errors", "location")
	}
	Equal(t, locations(422, "/orders", Object{
		"item": "text", "stack": "taken", "lease": "soon", "location": "mars", "parameters": wrong,
	}), "lease parameters.text location parameters.serial stack")
	Equal(t, locations(422, "/orders", Object{"item": "text", "stack": "taken", "lease": "soon"}), "lease stack")
	Equal(t, locations(409, "/orders", Object{"item": "text", "stack": "taken"}), "stack")
	Equal(t, locations(422, "/orders", Object{"item": "text", "stack": "a b", "template_version": "beef"}),
		"stack template_version")
	Equal(t, locations(422, "/stacks/taken/orders", updateOf(wrong, "preview", "maybe")),
		"preview parameters.text parameters.serial")
	Equal(t, len(s.Get("/orders").List("items")), "1")

	s.Apply(`kind: ResourceBlock
name: Local Datacenter
interfaces:
  - name: Counting
    operations:
      - name: Count
        parameters: [{name: to, type: string, sets: serial}, {name: why, required: true}]
        steps: [{name: apply, block: Local Datacenter, operation: CreateStack}]`)
	Equal(t, locations(422, "/stacks/taken/orders", Object{"operation": "Count", "parameters": Object{"to": "many"}}),
		"parameters.why parameters.to")
}
