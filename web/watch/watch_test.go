package watch_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTheAttentionPageSaysWhatARestoreHolds(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text", "lease: {default: 1h}")
	s.Place("text", "one", nil)
	s.Place("text", "two", nil)
	s.Stop()
	s.CLI(s.OnMachine("hold")...)
	s.SQL(`UPDATE hold SET backup_at = '2026-03-04 05:06:07Z'; UPDATE stacks SET lease_expires_at = now() WHERE name = 'one'`)
	s.Launch()

	const title = "on hold after a restore"
	admin, operator := s.PageReader("ada", "admin"), s.PageReader("olga", "operator")
	for _, read := range []func(string) (int, string){admin, operator} {
		_, page := read("/attention")
		Contains(t, page, title, "after 2026-03-04 05:06:07 UTC", "2 orders that had not started",
			"1 stack whose lease has ended",
			"0 notifications and 0 tasks of webhooks", "<code>cmpd resume</code>")
	}
	if status, page := s.PageReader("dana", "requester")("/attention"); status != 200 || strings.Contains(page, title) {
		t.Errorf("a requester got %d, or was shown the hold:\n%s", status, page)
	}

	s.CLI("resume")
	if status, page := operator("/attention"); status != 200 || strings.Contains(page, title) {
		t.Errorf("after the resume the page gave %d, or still shows the hold:\n%s", status, page)
	}
}
