package csvcell

import (
	"encoding/json"
	"testing"
)

func TestACellNeverTurnsIntoAFormula(t *testing.T) {
	for value, want := range map[any]string{
		"=1+1": "'=1+1", " @x": "' @x", "\t1": "'\t1", "-2+3": "'-2+3",
		"＝x": "'＝x", "a;=1": "a;'=1", "=a;=b": "'=a;'=b",
		"a=b-c": "a=b-c", json.Number("-5"): "-5", nil: "",
	} {
		if got := Of(value); got != want {
			t.Errorf("%q became %q, want %q", value, got, want)
		}
	}
}
