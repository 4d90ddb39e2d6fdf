package impact

import "testing"

func TestAnApprovalCoversOnlyWhatItsApproverWasShown(t *testing.T) {
	a, b := Affected{CI: "a"}, Affected{StackID: "b"}
	for name, c := range map[string]struct {
		approved, later Impact
		covers          bool
	}{
		"the same":       {Impact{Items: []Affected{a, b}}, Impact{Items: []Affected{b, a}}, true},
		"less":           {Impact{Items: []Affected{a, b}}, Impact{Items: []Affected{a}}, true},
		"another":        {Impact{Items: []Affected{a}}, Impact{Items: []Affected{b}}, false},
		"the first":      {Impact{}, Impact{Items: []Affected{a}}, false},
		"now cut short":  {Impact{Items: []Affected{a}}, Impact{Items: []Affected{a}, Truncated: true}, false},
		"both cut short": {Impact{Items: []Affected{a}, Truncated: true}, Impact{Items: []Affected{b}, Truncated: true}, true},
	} {
		if got := c.approved.Covers(c.later); got != c.covers {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
