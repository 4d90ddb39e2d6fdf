// Package audit records who did what.
package audit

import (
	"strconv"
	"strings"
	"time"

	"cmpd/internal/format/csvcell"
)

// Entry is one thing that was done or refused.
type Entry struct {
	ID     string    `json:"id"`
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	Source string    `json:"source" doc:"The client's address; empty for what cmpd does unasked."`
	Action string    `json:"action"`
	Target string    `json:"target"`
}

// Columns head a CSV file of entries.
var Columns = []string{"id", "at", "actor", "source", "action", "target"}

// Row gives the entry's cells under Columns.
func (e Entry) Row() []string {
	return []string{
		e.ID, e.At.UTC().Format(time.RFC3339Nano), csvcell.Of(e.Actor), csvcell.Of(e.Source),
		csvcell.Of(e.Action), csvcell.Of(e.Target),
	}
}

// Query narrows a list of entries. Empty fields don't.
type Query struct {
	Actor  string `query:"actor"`
	Action string `query:"action" doc:"An action, or its first words."`
	Target string `query:"target" doc:"Text that the target holds, in any case."`
	Source string `query:"source" doc:"A client's address."`
	Since  string `query:"since" doc:"From this time on: RFC 3339, a date in UTC, or a time ago, such as 24h or 7d."`
	Until  string `query:"until" doc:"Before this time."`
}

func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Now().AddDate(0, 0, -int(days)), err == nil
	}
	ago, err := time.ParseDuration(text)
	return time.Now().Add(-ago), err == nil && ago >= 0
}
