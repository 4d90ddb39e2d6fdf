package checks

import (
	"encoding/json"
	"strings"
	"testing"

	"cmpd/internal/platform/seal"
)

func TestAPlansLinesTellTheResourceAndHaveNoCredential(t *testing.T) {
	credentials := &seal.Redactor{}
	credentials.Add(`top"secret<key>`)
	file, err := newPlanFile([]byte(`{"variables":{"key":{"value":"is top\"secret\u003ckey\u003e"}},
		"modules":[{"resources":[
			{"address":"db.a[\"x\"]","type":"db","values":{"address":"10.0.0.1","type":"inner","empty":{},"odd":"}{"}},
			{"values":{"size":12345678901234567890},"type":"db","address":"db.b"}],
		"address":"module.m"}]}`+"\n"), credentials)
	if err != nil || !json.Valid(file.text) || !strings.Contains(string(file.text), `"is (sensitive)"`) {
		t.Fatalf("got %s, %v", file.text, err)
	}
	for part, want := range map[string]string{
		`"inner"`: `db.a["x"]`, `"odd"`: `db.a["x"]`, "12345678901234567890": "db.b", "module.m": "", `"key"`: "",
	} {
		before, _, _ := strings.Cut(string(file.text), part)
		if got := file.addressAt(1 + strings.Count(before, "\n")); got != want {
			t.Errorf("the line with %s is of %q, want %q", part, got, want)
		}
	}
}
