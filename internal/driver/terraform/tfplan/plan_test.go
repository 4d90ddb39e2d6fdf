package tfplan

import (
	"reflect"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/platform/seal"
)

const plan = `{
	"format_version": "1.2",
	"resource_changes": [
		{"address": "a.same", "change": {"actions": ["no-op"]}},
		{"address": "data.a.read", "mode": "data", "change": {"actions": ["read"]}},
		{"address": "a.new", "change": {"actions": ["create"], "after": {}}},
		{"address": "a.moved", "previous_address": "a.old", "change": {"actions": ["no-op"]}},
		{"address": "a.imported", "change": {"actions": ["no-op"], "importing": {"id": "i"}}},
		{"address": "a.db", "change": {
			"actions": ["delete", "create"], "replace_paths": [["disks", 0]],
			"before": {"id": "1", "password": "old-secret", "disks": [{"size": "s"}]},
			"before_sensitive": {"password": true},
			"after": {"password": "new-secret", "disks": [{"size": "m"}]}, "after_sensitive": {"password": true},
			"after_unknown": {"id": true}
		}}
	],
	"resource_drift": [
		{"address": "a.same", "change": {"actions": ["update"], "before": {"tags": null}, "after": {"tags": {}}}},
		{"address": "a.new", "change": {"actions": ["delete"], "before": {"id": "2"}}}
	],
	"output_changes": {
		"kept": {"actions": ["no-op"], "before": "x", "after": "x"},
		"url": {"actions": ["update"], "before": "x", "after": "y"}
	}
}`

func parse(t *testing.T, text string) driver.Changes {
	t.Helper()
	changes, err := Parse([]byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

func summary(changes []driver.Change) string {
	var parts []string
	for _, change := range changes {
		parts = append(parts, string(change.Action)+" "+change.Address)
	}
	return strings.Join(parts, ", ")
}

func TestOnlyWhatAnApplyWouldTouchIsAChangeOrDrift(t *testing.T) {
	changes := parse(t, plan)
	if got := summary(changes.Resources); got != "create a.new, move a.moved, import a.imported, replace a.db" {
		t.Errorf("the changes are: %s", got)
	}
	if got := summary(changes.Drift); got != "delete a.new" {
		t.Errorf("the drift is: %s", got)
	}
	if want := []driver.Attribute{{Path: "url", Before: "x", After: "y"}}; !reflect.DeepEqual(changes.Outputs, want) {
		t.Errorf("the outputs are %+v", changes.Outputs)
	}
}

func TestAttributesShowWhatIsSecretUnknownOrForcesAReplacement(t *testing.T) {
	want := []driver.Attribute{
		{Path: "disks[0].size", Before: "s", After: "m", ForcesReplacement: true},
		{Path: "id", Before: "1", After: driver.KnownAfterApply},
		{Path: "password", Before: seal.Mask, After: seal.Mask},
	}
	if got := parse(t, plan).Resources[3].Attributes; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestTheFingerprintCoversSecretsAndNotWhatStaysTheSame(t *testing.T) {
	first := parse(t, plan).Fingerprint
	if parse(t, strings.Replace(plan, "new-secret", "another", 1)).Fingerprint == first {
		t.Error("another secret gives the same fingerprint")
	}
	if parse(t, strings.ReplaceAll(plan, "a.same", "a.other")).Fingerprint != first {
		t.Error("a resource that stays the same changes the fingerprint")
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	for _, text := range []string{`{"format_version": "2.0"}`, `{}`, `{"format_version": "1.2"`} {
		if _, err := Parse([]byte(text), nil); err == nil || !strings.Contains(err.Error(), "not of format 1") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(plan)
	f.Add(`{"format_version": "1.2", "action_invocations": [{"address": "action.a.b", "config_values": {"k": [1]}, "config_sensitive": {"k": [true]}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if changes, err := Parse([]byte(text), &seal.Redactor{}); err == nil && changes.Fingerprint == "" {
			t.Error("the plan has no fingerprint")
		}
	})
}

func TestWhatADataSourceHasReadIsLearnedIfItIsSensitive(t *testing.T) {
	redactor := &seal.Redactor{}
	_, err := Parse([]byte(`{"format_version": "1.2", "prior_state": {"values": {"root_module": {"child_modules": [
		{"resources": [{"mode": "data", "values": {"id": "plain-text", "key": "secret-text"}, "sensitive_values": {"key": true}}]}
	]}}}}`), redactor)
	if got := redactor.Text("plain-text secret-text"); got != "plain-text "+seal.Mask || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestASensitiveOutputIsLearned(t *testing.T) {
	redactor := &seal.Redactor{}
	_, err := Parse([]byte(`{"format_version": "1.2",
		"output_changes": {"o": {"actions": ["create"], "after": "of-an-output", "after_sensitive": true}}}`), redactor)
	if got := redactor.Text("is of-an-output"); err != nil || got != "is "+seal.Mask {
		t.Errorf("got %q, %v", got, err)
	}
}
