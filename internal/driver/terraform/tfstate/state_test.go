package tfstate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/platform/seal"
)

const sample = `{"version": 4, "serial": 3, "lineage": "l",
 "outputs": {"id": {"value": "id-of-the-first", "sensitive": true}, "big": {"value": 9007199254740993}},
 "resources": [
  {"mode": "managed", "type": "terraform_data", "name": "a", "instances": [
   {"index_key": 0, "attributes": {"id": "id-of-the-first", "pin": 1234,
     "input": {"value": {"password": "canary-canary", "user": "root"}, "type": ["object", {"password": "string"}]},
     "output": "x canary-canary x", "rules": [{"k": "in-a-set"}]},
    "private": "cHJpdmF0ZQ==",
    "sensitive_attributes": [
     [{"type": "get_attr", "value": "input"}, {"type": "index", "value": {"value": "password", "type": "string"}}],
     [{"type": "get_attr", "value": "pin"}],
     [{"type": "get_attr", "value": "rules"}, {"type": "index", "value": {"value": {"k": "in-a-set"}}}]]},
   {"index_key": "0", "attributes": {"id": "2"}},
   {"index_key": "say \"hi\" ${x}\u0000ü", "attributes": {}}]},
  {"module": "module.m[\"k\"]", "mode": "data", "type": "t", "name": "d", "instances": [{"attributes": {"id": 7}}]},
  {"mode": "managed", "type": "t", "name": "none", "instances": []}]}`

func TestAddressesAreTerraformsOwn(t *testing.T) {
	state, err := Parse([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, object := range state.Objects() {
		got = append(got, object.Address+" "+object.ID)
	}
	want := []string{
		`terraform_data.a[0] id-of-the-first`, `terraform_data.a["0"] 2`,
		`terraform_data.a["say \"hi\" $${x}\u0000ü"] `, `module.m["k"].data.t.d 7`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEmptyCutAndOldFilesAreRefused(t *testing.T) {
	for _, text := range []string{"", sample[:200], `{"version": 3}`, "{}", "null"} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%.20q was accepted", text)
		}
	}
}

func TestScriptsGetNoSecretAndNoRoundedNumber(t *testing.T) {
	state, _ := Parse([]byte(sample))
	data := ScriptFormat{}.Write(ScriptFormat{}.Redact(state.Snapshot(), &seal.Redactor{}))
	for _, hidden := range []string{"canary", "1234", "cHJpdmF0ZQ", "in-a-set"} {
		if strings.Contains(data, hidden) {
			t.Errorf("%s is in %s", hidden, data)
		}
	}
	for _, kept := range []string{`"id":"id-of-the-first"`, `"user":"root"`, `"9007199254740993"`} {
		if !strings.Contains(data, kept) {
			t.Errorf("%s is not in %s", kept, data)
		}
	}
	if original, _ := json.Marshal(state); !strings.Contains(string(original), `"pin":1234`) {
		t.Error("the original state was changed")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := Parse(data)
		if err != nil {
			return
		}
		got, want := len((ScriptFormat{}).Redact(state.Snapshot(), &seal.Redactor{}).Resources),
			len(state.Objects())
		if got != want {
			t.Errorf("redacting left %d of %d objects", got, want)
		}
	})
}

func TestScriptsReadAnotherEnginesSnapshotAsAStateFile(t *testing.T) {
	var format ScriptFormat
	text := format.Write(format.Redact(&driver.Snapshot{
		Serial: 2, Secrets: []any{"canary-canary"},
		Outputs: map[string]driver.Output{"Url": {Value: "https://canary-canary@host"}},
		Resources: []driver.Resource{
			{Address: "Queue", Type: "AWS::SQS::Queue", Provider: "aws", ID: "q", Managed: true,
				DependsOn:  []string{"Inner/Key"},
				Attributes: map[string]any{"Pin": seal.Hide("1")}},
			{Address: "Inner/Key", Type: "AWS::KMS::Key", Provider: "aws", ID: "k", Managed: true, Retained: true},
		},
	}, &seal.Redactor{}))
	read, err := format.Read(text)
	if err != nil {
		t.Fatal(err)
	}
	queue, key := read.Resources[0], read.Resources[1]
	got := fmt.Sprint(queue.Address, " ", queue.Provider, queue.Attributes, queue.DependsOn,
		key.Address, " ", key.Retained, read.Outputs)
	want := "Queue awsmap[Pin:(sensitive) id:q] [Inner/Key]Inner/Key true map[Url:{https://(sensitive)@host false }]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTaintMarksOnlyTheCurrentInstanceAndKeepsTheRest(t *testing.T) {
	const state = `{"future":9007199254740993,"resources":[{"instances":[{"deposed":"x","index_key":0},{"index_key":0,"private":"p"%s},{"index_key":1}],"mode":"managed","name":"b","type":"a"}],"version":4}`
	got, err := Taint(fmt.Appendf(nil, state, ""), func(address string) bool { return address == "a.b[0]" })
	if want := fmt.Sprintf(state, `,"status":"tainted"`); strings.TrimSpace(string(got)) != want || err != nil {
		t.Errorf("it gave %s, %v", got, err)
	}
}
