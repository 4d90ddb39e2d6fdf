package tfstate

import (
	"testing"

	"cmpd/internal/format/jsonval"
)

func TestTwoStatesGiveThePlanBetweenThem(t *testing.T) {
	state := func(instances string) *State {
		parsed, err := Parse([]byte(`{"version": 4, "resources": [
			{"mode": "data", "type": "t", "name": "read", "instances": [{"attributes": {"id": "1"}}]},
			{"module": "module.a[\"module.x\"].module.b", "mode": "managed", "type": "t", "name": "n",
			 "provider": "provider[\"example.com/acme/t\"].west", "instances": [` + instances + `]}]}`))
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	plan := jsonval.Of(PlanBetween(
		state(`{"index_key": 0, "attributes": {"id": "a"}}, {"index_key": 1, "attributes": {"id": "b", "size": 1}},
			{"index_key": 2, "attributes": {"id": "c"}}, {"index_key": 3, "attributes": {"id": "d"}}`),
		state(`{"index_key": 0, "attributes": {"id": "a"}}, {"index_key": 1, "attributes": {"id": "b", "size": 2}},
			{"index_key": 2, "attributes": {"id": "z"}}, {"index_key": 4, "attributes": {"id": "e"}}`)))
	const inner = "planned_values.root_module.child_modules.0.child_modules.0."
	for path, want := range map[string]string{
		"resource_changes.0.change.actions": `["no-op"]`,
		"resource_changes.1": `{"address":"module.a[\"module.x\"].module.b.t.n[1]","change":{"actions":["update"],` +
			`"after":{"id":"b","size":2},"after_unknown":{},"before":{"id":"b","size":1}},"index":1,"mode":"managed",` +
			`"module_address":"module.a[\"module.x\"].module.b","name":"n","provider_name":"example.com/acme/t","type":"t"}`,
		"resource_changes.2.change.actions": `["delete","create"]`,
		"resource_changes.3.change":         `{"actions":["delete"],"after":null,"after_unknown":{},"before":{"id":"d"}}`,
		"resource_changes.4.change.actions": `["create"]`,
		"resource_changes.5":                "",
		inner + "address":                   `module.a["module.x"].module.b`,
		inner + "resources.3.values":        `{"id":"e"}`,
	} {
		if got := jsonval.Text(jsonval.At(plan, path)); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}
