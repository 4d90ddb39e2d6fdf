package cmdb

import (
	"slices"
	"strings"
	"testing"
)

func TestIDsAreFoundWithinTexts(t *testing.T) {
	for text, want := range map[string]string{
		"vpc-0a1b2c3d":                                                       "vpc-0a1b2c3d",
		`{"Resource":["arn:aws:s3:::logs/*"]}`:                               "arn:aws:s3:::logs",
		"arn:aws:logs:eu-west-1:1:log-group:app:*":                           "arn:aws:logs:eu-west-1:1:log-group:app",
		"export DB=pg://app@db.c9a.example:5432/app":                         "db.c9a.example",
		"/subscriptions/S/resourceGroups/Web":                                "/subscriptions/s/resourcegroups/web",
		"https://www.googleapis.com/compute/v1/projects/p/global/networks/n": "projects/p/global/networks/n",
	} {
		if got := IDsIn(text); !slices.Contains(got, want) {
			t.Errorf("%s has %q, want %s", text, got, want)
		}
	}
	common := []any{"default", "application", "eu-central-1a", "10.200.30.0/24", "2026-01-02T03:04:05Z", "123456789012"}
	if got := IDsIn(append(common, strings.Repeat("a1", 300))); got != nil {
		t.Errorf("these were taken for ids: %q", got)
	}
	if got := Mentions(map[string]any{"tags": map[string]any{"near": "vpc-0a1b2c3d"}}); len(got) > 0 {
		t.Errorf("a tag makes the mentions %v", got)
	}
}
