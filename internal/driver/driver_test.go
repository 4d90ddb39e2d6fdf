package driver

import (
	"errors"
	"fmt"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

func same(t *testing.T, got any, want string) {
	t.Helper()
	if text := jsonval.Text(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestTwoSnapshotsAreComparedByWhatTheStackHolds(t *testing.T) {
	resource := func(address, id string, attributes map[string]any) Resource {
		return Resource{Address: address, Type: "thing", ID: id, Managed: true, Attributes: attributes}
	}
	kept, read, old := resource("kept", "k", nil), resource("read", "r", nil), resource("same", "old", nil)
	kept.Retained, read.Managed, old.Deposed = true, false, "older"
	before := &Snapshot{Outputs: map[string]Output{"key": {Value: "first", Sensitive: true}}, Resources: []Resource{
		resource("same", "s", map[string]any{"size": "1"}), resource("kept", "k", map[string]any{}),
		resource("changed", "c", map[string]any{"pin": seal.Hide("1")}), resource("anew", "1", map[string]any{"id": "1"}),
	}}
	after := &Snapshot{Outputs: map[string]Output{"key": {Value: "second", Sensitive: true}}, Resources: []Resource{
		resource("same", "s", map[string]any{"size": "1"}), kept, read, old,
		resource("changed", "c", map[string]any{"pin": seal.Hide("2")}), resource("anew", "2", map[string]any{"id": "2"}),
		resource("added", "a", map[string]any{"note": "with a-long-secret in it"}),
	}, Secrets: []any{"a-long-secret"}}

	changes := Between(before, after, &seal.Redactor{})
	var got []string
	for _, change := range changes.Resources {
		got = append(got, fmt.Sprint(change.Action, " ", change.Address, " ", change.After))
	}
	same(t, got, `["create added map[note:with (sensitive) in it]","replace anew map[id:2]",`+
		`"update changed map[pin:(sensitive)]","delete kept <nil>"]`)
	same(t, changes.Outputs, `[{"path":"key","before":"(sensitive)","after":"(sensitive)"}]`)
	same(t, fmt.Sprint(CountByAction(changes.Resources)), "[1 to create 1 to delete 1 to replace 1 to update]")
}

func TestAValueIsConvertedToItsTypeAndNeverQuoted(t *testing.T) {
	variable := &Variable{Sensitive: true, Type: &Type{Kind: Map, Element: &Type{Kind: List, Element: &Type{Kind: Number}}}}
	var problems fault.Problems
	same(t, variable.Check(&problems, "ports", map[string]any{"web": []any{"080"}}), `{"web":[80]}`)
	variable.Check(&problems, "ports", map[string]any{"secret-key": []any{"secret-value"}})
	variable.Check(&problems, "ports", nil)
	same(t, problems.Err("bad").Error(), "bad: ports.*[0]: this must be a number, and is text; ports: this must not be null")
}

func TestAnAddressIsWithinOnlyWholeParts(t *testing.T) {
	for address, want := range map[string]bool{"module.a": true, "module.a.b.c": true, `module.a["k"]`: true, "module.ab": false} {
		if IsWithin(address, "module.a") != want {
			t.Errorf("%s is within module.a: %t", address, !want)
		}
	}
}

// exporter has the interface of a feature, whether or not it lists that.
type exporter struct {
	Driver
	Exporter
	features []Feature
}

func (exporter) Engines() []string     { return []string{"one"} }
func (e exporter) Features() []Feature { return e.features }

func TestAFeatureNeedsBothItsNameAndItsInterface(t *testing.T) {
	if _, err := With[Exporter](Set{exporter{features: []Feature{Export}}}, "one", Export); err != nil {
		t.Error(err)
	}
	_, unlisted := With[Exporter](Set{exporter{}}, "one", Export)
	_, lacking := With[Finder](Set{exporter{features: []Feature{ImportByName}}}, "one", ImportByName)
	_, unknown := With[Exporter](Set{exporter{}}, "onw", Export)
	same(t, fmt.Sprint(unlisted, "; ", lacking, "; ", unknown), "the engine one can't export a stack; "+
		`the engine one can't take over a stack by its name; there is no engine "onw"; did you mean "one"?`)
}

func TestAStoppedRunSaysWhatItMayHaveLeft(t *testing.T) {
	for remains, want := range map[string]string{
		"": "it was cancelled", "the stack a may be there": "it was cancelled; the stack a may be there",
	} {
		run := RunError{Ending: Unread, Err: errors.New("no answer"), Remains: remains}
		if got := WithRemains(errors.New("it was cancelled"), fmt.Errorf("deploy: %w", run)).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
