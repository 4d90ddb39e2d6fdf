package enterprise

import (
	"testing"

	"cmpd/internal/driver"
)

func TestALogForPeopleGivesTheJournalsEvents(t *testing.T) {
	p := &parser{begun: map[string]driver.Action{}}
	for _, c := range []struct{ line, want string }{
		{"\x02\x1b[1ma.b: Creating...\x1b[0m\r\n", "begun create a.b "},
		{`module.m["x: y"].a.b[0]: Creation complete after 2s [id=[1]]`, `finished create module.m["x: y"].a.b[0] [1]`},
		{"a.b (deposed object 1a2b): Destroying... [id=old]", "begun delete a.b "},
		{"a.c: Modifying... [id=c]", "begun update a.c "},
		{"a.c: Still modifying... [id=c, 10s elapsed]", "   "},
		{"a.d: Provisioning with 'local-exec'...", "begun provision a.d "},
		{"a.d (local-exec): a.e: Creating...", "   "},
		{"data.a.b: Read complete after 0s [id=1]", "   "},
		{"│ Error: no room", "   "},
		{"│   with a.c,", "failed update a.c "},
		{"╵", "   "},
		{"Error: exit status 1: no room", "   "},
	} {
		e := p.parse(clean(c.line))
		if got := string(e.Phase) + " " + string(e.Action) + " " + e.Address + " " + e.ID; got != c.want {
			t.Errorf("%q gives %q", c.line, got)
		}
	}
	if got := p.failure(); got != "no room\n  with a.c," {
		t.Errorf("the failure is %q", got)
	}
}
