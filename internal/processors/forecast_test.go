package processors

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/platform/seal"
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

func TestAForecastTellsWhatIsAbsentFromWhatIsNotKnownYet(t *testing.T) {
	const later = driver.KnownAfterApply
	forecast := Forecast{"aws_x": {Location: "region", Attributes: map[string]Attribute{
		"size": {From: "disk.0.size"}, "tags": {From: "tags_all or tags"},
	}}}
	for _, c := range []struct {
		after      map[string]any
		size, tags any
	}{
		{map[string]any{"tags_all": later}, nil, nil},
		{map[string]any{"disk": later, "tags_all": later, "tags": later}, cmdb.Unknown{}, cmdb.Unknown{}},
		{
			map[string]any{"disk": []any{map[string]any{"size": seal.Mask}}, "tags_all": map[string]any{"a": later, "b": "c"}},
			cmdb.Unknown{},
			map[string]any{"a": cmdb.Unknown{}, "b": "c"},
		},
	} {
		got := forecast.Attributes(driver.Change{Type: "aws_x", After: c.after})
		if !reflect.DeepEqual([]any{got["size"], got["tags"]}, []any{c.size, c.tags}) {
			t.Errorf("%v gives %#v", c.after, got)
		}
	}
	one := cmdb.Place{Location: "here", Further: map[string]cmdb.Place{"google": {Location: "far"}}}
	two := cmdb.Place{Location: "here", Further: map[string]cmdb.Place{"aws.other": {Location: "there"}}}
	in := func(region string, order cmdb.Place) string {
		return forecast.Location(driver.Change{Type: "aws_x", After: map[string]any{"region": region}}, order)
	}
	if got := []string{in(later, one), in(later, two), in("named", two)}; !slices.Equal(got, []string{"here", "", "named"}) {
		t.Errorf("the locations are %q", got)
	}
}
