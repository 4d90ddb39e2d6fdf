package tfquery

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
)

var zonesAndRecords = []driver.QueryList{
	{Type: "zone"}, {Type: "record", Within: "zone", FromParent: map[string]string{"zone_id": "id"}},
}

func found(address, object string) string {
	return fmt.Sprintf(`{"type":"list_resource_found","list_resource_found":{"address":%q,"resource_object":%s}}`+"\n",
		address, object)
}

func complete(address string, total int) string {
	return fmt.Sprintf(`{"type":"list_complete","list_complete":{"address":%q,"total":%d}}`+"\n", address, total)
}

func diagnosed(severity, place string) string {
	return fmt.Sprintf(`{"type":"diagnostic","diagnostic":{"severity":%q,"summary":"No","detail":"Why."%s}}`+"\n",
		severity, place)
}

func TestAListHasFailedUnlessItsEndCameWithNoComplaint(t *testing.T) {
	zones := found("list.zone.all", `{"id":"a"}`) + found("list.zone.all", `{"id":"b"}`) + complete("list.zone.all", 2)
	first := zones + complete(`list.record.all["a"]`, 0)
	all := first + complete(`list.record.all["b"]`, 0)
	for _, c := range []struct {
		printed      string
		exit         error
		zone, record string
	}{
		{all, nil, "", ""},
		{complete("list.zone.all", 0), nil, "", ""},
		{all + diagnosed("warning", ""), nil, "", ""},
		{first, nil, "", "has not reported the list's end"},
		{first + "panic: oops\n", errors.New("exit status 2"), "", "exit status 2\npanic: oops"},
		{all + diagnosed("warning", `,"address":"list.record.all[\"b\"]"`), nil, "", "No: Why."},
		{first + complete(`list.record.all["b"]`, Limit), nil, "", "cut at 50000"},
		{all + found(`list.record.all["b"]`, "null"), nil, "", "without its attributes"},
		{diagnosed("error", `,"range":{"filename":"zone.tfquery.json"}`), nil, "No: Why.", "within each zone"},
		{all + diagnosed("error", ""), nil, "No: Why.", "No: Why."},
		{all + `{"type":"list_resource_found","secret`, nil, "can't be read", "can't be read"},
	} {
		output := Read([]byte(c.printed), nil)
		for i, want := range []string{c.zone, c.record} {
			got := output.Outcome(zonesAndRecords[i], zonesAndRecords, c.exit).Failure
			if (got == "") != (want == "") || !strings.Contains(got, want) {
				t.Errorf("%s: %q, want %q, after\n%s", zonesAndRecords[i].Type, got, want, c.printed)
			}
		}
	}
}

func TestAListedResourceHasItsParentAndNoSecret(t *testing.T) {
	output := Read([]byte(found(`list.record.all["a.b[\"c\"]"]`,
		`{"id":"r","size":9007199254740993,"keys":[{"value":"top-secret-1"}],"url":"https://u:top-secret-1@h"}`)),
		tfstate.Sensitive{"record": {{"keys", "*", "value"}}})
	got := jsonval.Text(output.Outcome(zonesAndRecords[1], zonesAndRecords, nil).Resources)
	if strings.Contains(got, "top-secret") || !strings.Contains(got, `"size":9007199254740993`) ||
		!strings.Contains(got, `"parent":"a.b[\"c\"]"`) {
		t.Error(got)
	}
}

func TestAnArgumentIsNeverAnExpression(t *testing.T) {
	list := driver.QueryList{Type: "zone", Config: map[string]any{"tags": map[string]any{"%{if}": `${file("x")}`}}}
	if got := File(list, nil, "dns"); !strings.Contains(got, `{"%%{if}":"$${file(\"x\")}"}`) {
		t.Error(got)
	}
}
