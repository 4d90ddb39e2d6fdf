package cli_test

import (
	"slices"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// completes gives what a shell is offered for the last word of a line, after the directive: 0 lets it offer files, and
// 4 does not.
func completes(s *Server, line string) string {
	offers := strings.Split(strings.TrimSpace(s.CLI(append([]string{"__complete"}, strings.Split(line, " ")...)...)),
		"\n")
	slices.Sort(offers)
	return strings.Join(offers, ",")
}

func TestCompletionOffersWhatTheCallerMaySee(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text")
	s.Apply("{kind: Group, name: web}")
	s.Item("partial", "groups: [web]")
	s.Place("text", "web-1", Object{"text": "x"})
	s.CLI("cancel", s.Place("text", "web-ended", Object{"text": "x"}).Text("id"))
	s.Place("text", "my-web", Object{"text": "x"})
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
		if got := completes(s, line); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	eve := s.User("eve", "requester")
	Equal(t, completes(eve, "order "), ":4,text")
	Equal(t, completes(eve, "destroy "), ":4")
	Contains(t, s.CLI("completion", "bash"), "__start_cmpd")
	s.Stop()
	Equal(t, completes(s, "order "), ":4")
}
