package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestATerminalShowsAnOrdersErrorOnce(t *testing.T) {
	const diagnostic, failure = "Error: no room\n  with thing.a\n", "step deploy: no room\n  with thing.a"
	var shown strings.Builder
	screen := &logScreen{out: &shown, number: 4}
	fmt.Fprint(screen, diagnostic+"Order 4 failed: step deploy: no room\n")
	if got := shown.String() + screen.unseen(failure); got != diagnostic+"step deploy: no room" {
		t.Errorf("it shows:\n%s", got)
	}
	fmt.Fprint(screen, strings.Repeat("undoing a step\n", screenLines))
	if got := screen.unseen(failure); got != failure {
		t.Errorf("an error that has scrolled away is cut to %q", got)
	}
}
