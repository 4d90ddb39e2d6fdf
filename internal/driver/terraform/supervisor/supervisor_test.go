package supervisor

import (
	"strings"
	"testing"
)

func TestOnlyCommandsWithEventsAreAskedForJSON(t *testing.T) {
	for given, want := range map[string]string{
		"apply -auto-approve plan": "apply -json -auto-approve plan", "destroy": "destroy -json", "plan": "plan -json",
		"init -no-color": "init -no-color", "state rm apply": "state rm apply", "": "",
	} {
		if got, answered := arguments(strings.Fields(given), nil); answered || strings.Join(got, " ") != want {
			t.Errorf("%q became %q, and was answered: %t", given, got, answered)
		}
	}
}
