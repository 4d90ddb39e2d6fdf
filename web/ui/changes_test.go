package ui

import (
	"strings"
	"testing"

	"cmpd/internal/driver"
)

func TestValuesThatAreNotKnownYetAreFoldedUnlessTheyForceAReplacement(t *testing.T) {
	attributes := []driver.Attribute{
		{Path: "size", Before: "small", After: "large"},
		{Path: "subnet", Before: "a", After: driver.KnownAfterApply, ForcesReplacement: true},
	}
	for _, path := range strings.Fields("arn dns id ip mac zone") {
		attributes = append(attributes, driver.Attribute{Path: path, After: driver.KnownAfterApply})
	}
	var page strings.Builder
	if err := Attributes(attributes).Render(t.Context(), &page); err != nil {
		t.Fatal(err)
	}
	shown, folded, _ := strings.Cut(page.String(), "<details")
	if strings.Count(shown, "<dt>") != 2 || !strings.Contains(shown, "size") || !strings.Contains(shown, "subnet") {
		t.Errorf("this is shown: %s", shown)
	}
	if strings.Count(folded, "<dt>") != 6 || !strings.Contains(folded, "arn, dns, id, ip, and 2 more") {
		t.Errorf("this is folded: %s", folded)
	}
}
