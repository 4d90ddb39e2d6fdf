package runner

import (
	"errors"
	"fmt"
	"testing"

	"cmpd/internal/driver"
)

func TestACancelledOrderSaysWhatItsRunMayHaveLeft(t *testing.T) {
	for remains, want := range map[string]string{
		"": "it was cancelled", "the stack a may be there": "it was cancelled; the stack a may be there",
	} {
		run := driver.RunError{Ending: driver.Unread, Err: errors.New("no answer"), Remains: remains}
		if got := outcomeOf(errCancelled, fmt.Errorf("deploy: %w", run)).failure.Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
