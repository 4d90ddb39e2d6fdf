package shop

import (
	"strings"
	"testing"
)

func TestAReadmeRunsAndLoadsNothing(t *testing.T) {
	for source, want := range map[string]string{
		"# Title":                        "<h3>Title</h3>",
		"[a](https://example.com)":       `<p><a href="https://example.com">a</a></p>`,
		"[a](javascript:alert(1))":       "<p>a</p>",
		"[a](&#106;avascript:alert(1))":  "<p>a</p>",
		"<javascript:alert(1)>":          "<p>javascript:alert(1)</p>",
		"[a](/sign-out) [b](#input_b)":   "<p>a b</p>",
		"[![b](https://x/y)](https://x)": "<p>b</p>",
		"<script>alert(1)</script>":      "<!-- raw HTML omitted -->",
		"`<b>`":                          "<p><code>&lt;b&gt;</code></p>",
	} {
		var out strings.Builder
		if err := readme([]byte(source)).Render(t.Context(), &out); err != nil || strings.TrimSpace(out.String()) != want {
			t.Errorf("%s gave %s (%v), want %s", source, &out, err, want)
		}
	}
}
