package e2e

import (
	"strings"
	"testing"
)

func TestTheAttentionPageSaysWhatARestoreHolds(t *testing.T) {
	s := start(t, "--workers", "0")
	s.item("text", "lease: {default: 1h}")
	s.place("text", "one", nil)
	s.place("text", "two", nil)
	s.stop()
	s.cli(s.onMachine("hold")...)
	s.sql(`UPDATE hold SET backup_at = '2026-03-04 05:06:07Z'; UPDATE stacks SET lease_expires_at = now() WHERE name = 'one'`)
	s.launch()

	const title = "on hold after a restore"
	admin, operator := s.pageReader("ada", "admin"), s.pageReader("olga", "operator")
	for _, read := range []func(string) (int, string){admin, operator} {
		_, page := read("/attention")
		contains(t, page, title, "after 2026-03-04 05:06:07 UTC", "2 orders that had not started", "1 stack whose lease has ended",
			"0 notifications and 0 tasks of webhooks", "<code>cmpd resume</code>")
	}
	if status, page := s.pageReader("dana", "requester")("/attention"); status != 200 || strings.Contains(page, title) {
		t.Errorf("a requester got %d, or was shown the hold:\n%s", status, page)
	}

	s.cli("resume")
	if status, page := operator("/attention"); status != 200 || strings.Contains(page, title) {
		t.Errorf("after the resume the page gave %d, or still shows the hold:\n%s", status, page)
	}
}
