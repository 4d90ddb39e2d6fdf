package sarif

import (
	"reflect"
	"testing"
)

const twoRuns = "\ufeff" + `{"version": "2.1.0", "runs": [{
  "tool": {
    "driver": {"name": "one", "globalMessageStrings": {"shared": {"text": "Shared {0}"}}, "rules": [
      {"id": "A", "messageStrings": {"open": {"text": "{0} is {{open}} to {1}{7}"}}},
      {"id": "B", "shortDescription": {"text": "About B"}, "defaultConfiguration": {"level": "note"}}]},
    "extensions": [{"rules": [{"id": "X"}]}]},
  "artifacts": [{"location": {"uri": "my%20dir/main.tf"}}],
  "logicalLocations": [{"fullyQualifiedName": "a.b"}],
  "results": [
    {"ruleIndex": 0, "message": {"id": "open", "arguments": ["It", "all"]}, "locations": [{
      "physicalLocation": {"artifactLocation": {"index": 0}, "region": {"startLine": 3}},
      "logicalLocations": [{"index": 0}]}]},
    {"ruleId": "B", "ruleIndex": -1, "message": {}},
    {"ruleId": "B", "level": "error", "message": {"id": "shared", "arguments": ["words"]}},
    {"rule": {"index": 0, "toolComponent": {"index": 0}}, "kind": "review", "message": {"text": "${{a}} {0}"}},
    {"kind": "pass", "message": {"text": "fine"}},
    {"baselineState": "absent", "message": {"text": "gone"}}]
}, {
  "invocations": [{"executionSuccessful": true}],
  "results": [
    {"message": {"text": "by the tool"}, "suppressions": [{"kind": "external"}]},
    {"message": {"text": "in the code"}, "suppressions": [{"kind": "inSource", "status": "accepted"}]},
    {"message": {"text": "refused"}, "suppressions": [{"kind": "external", "status": "rejected"}]},
    {"message": {"text": "plain"}, "suppressions": []}]
}]}`

func TestResultsAreReadAsToolsWriteThem(t *testing.T) {
	want := Log{Results: []Result{
		{
			Rule: "A", Message: "It is {open} to all{7}", IsSerious: true,
			File: "my dir/main.tf", Line: 3, Names: []string{"a.b"},
		},
		{Rule: "B", Message: "About B"},
		{Rule: "B", Message: "Shared words", IsSerious: true},
		{Rule: "X", Message: "${{a}} {0}"},
		{Message: "in the code", IsSerious: true, IsSkippedInSource: true},
		{Message: "refused", IsSerious: true},
		{Message: "plain", IsSerious: true},
	}}
	if got, err := Parse([]byte(twoRuns)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestARunThatDidNotDoItsWorkIsAFailure(t *testing.T) {
	log, err := Parse([]byte(`{"runs": [{"results": null}, {"results": [], "tool": {"driver": {"name": "lint"}},
		"invocations": [{"executionSuccessful": false, "toolExecutionNotifications": [{"message": {"text": "Why"}}]}]}]}`))
	want := []string{"the tool wrote no list of results", "lint says that its run failed\nWhy"}
	if err != nil || !reflect.DeepEqual(log.Failures, want) {
		t.Errorf("got %q, %v", log.Failures, err)
	}
	for _, text := range []string{"", "{}", "null", "[]", `{"runs": [{"results": [`, `{"runs": [{"results": 1}]}`} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%q was taken for SARIF", text)
		}
	}
}
