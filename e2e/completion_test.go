package e2e

import (
	"slices"
	"strings"
	"testing"
)

// completes gives what a shell is offered for the last word of a line, after the directive: 0 lets it offer files, and 4 does not.
func (s *server) completes(line string) string {
	offers := strings.Split(strings.TrimSpace(s.cli(append([]string{"__complete"}, strings.Split(line, " ")...)...)), "\n")
	slices.Sort(offers)
	return strings.Join(offers, ",")
}

func TestCompletionOffersWhatTheCallerMaySee(t *testing.T) {
	s := start(t, "--workers", "0")
	s.item("text")
	s.apply("{kind: Group, name: web}")
	s.item("partial", "groups: [web]")
	s.place("text", "web-1", object{"text": "x"})
	s.cli("cancel", s.place("text", "web-ended", object{"text": "x"}).text("id"))
	s.place("text", "my-web", object{"text": "x"})
	for line, want := range map[string]string{
		"order ":                ":4,partial,text",
		"order text ":           ":4",
		"order text --stack ":   ":4",
		"order text --account ": ":4,local",
		"destroy web":           ":4,web-1",
		"get cis --stack ":      ":4,my-web,web-1",
		"get stack m":           ":4,my-web",
		"get form t":            ":4,text",
		"get ite":               ":4,items",
		"get nonsense ":         ":4",
		"get stacks -o ":        ":4,csv,json,table,yaml",
		"delete item p":         ":4,partial",
		"logs 2":                "2\tCreateStack web-ended: cancelled,:4",
		"export web-1 ":         ":0",
		"apply -f ":             ":0",
	} {
		if got := s.completes(line); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	eve := s.user("eve", "requester")
	equal(t, eve.completes("order "), ":4,text")
	equal(t, eve.completes("destroy "), ":4")
	contains(t, s.cli("completion", "bash"), "__start_cmpd")
	s.stop()
	equal(t, s.completes("order "), ":4")
}
