package processors

import (
	"encoding/json"
	"testing"

	"cmpd/internal/driver"
)

func TestAnAmountIsKnownOnlyIfItIsAFiniteNumberOrAbsent(t *testing.T) {
	forecast := Forecast{"vm": {Attributes: map[string]Attribute{"cpus": {From: "cores"}}}}
	for _, c := range []struct {
		cores  any
		amount float64
		known  bool
	}{
		{json.Number("4"), 4, true},
		{"2.5", 2.5, true},
		{nil, 0, true},
		{driver.KnownAfterApply, 0, false},
		{"many", 0, false},
		{"NaN", 0, false},
		{"-Inf", 0, false},
	} {
		if amount, known := forecast.Amount("vm", map[string]any{"cores": c.cores}, "cpus"); amount != c.amount || known != c.known {
			t.Errorf("%v gives %v and %v, want %v and %v", c.cores, amount, known, c.amount, c.known)
		}
	}
}
