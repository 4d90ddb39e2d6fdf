package tfspec

import (
	"encoding/json"
	"reflect"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

func TestSettingsReachTheMachineByteForByte(t *testing.T) {
	want := Settings{
		Module:    Module{Path: "a", Repairs: map[string][]byte{"a/main.tf": {0xff}}},
		Options:   driver.Options{NoRefresh: true, Move: []string{"a.b", `a.c["<"]`}},
		Variables: json.RawMessage(`{"big":12345678901234567890.10,"html":"<&>"}`),
	}
	data, err := jsonval.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got Settings
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s became %+v: %v", data, got, err)
	}
}
