package audit

import (
	"strconv"
	"strings"
	"time"

	"cmpd/internal/platform/fault"
)

// Query narrows a list of entries. Empty fields don't, and letter case never matters.
type Query struct {
	Actor   string `query:"actor"`
	Action  string `query:"action" doc:"An action, or its first words. An order is also found by its operation or its command, such as DeleteStack or destroy."`
	Target  string `query:"target" doc:"Text that the target holds."`
	Source  string `query:"source" doc:"A client's address."`
	Order   string `query:"order" doc:"An order's number or id."`
	Outcome string `query:"outcome"`
	Since   string `query:"since" doc:"From this time on: RFC 3339, a date or a date and time in UTC, or a time ago, such as 24h or 7d."`
	Until   string `query:"until" doc:"Before this time. One written as 2026-03-01 08:00:00 is included. The same date as since gives that day."`
}

// commands gives the operation that each of the CLI's commands orders, without capitals.
var commands = map[string]string{
	"create": "createstack", "update": "updatestack", "destroy": "deletestack", "drift": "checkdrift",
	"import": "importstack", "abandon": "abandonstack", "move": "moveresource", "forget": "forgetresource",
	"restore-state": "restorestate", "import-resource": "importresource",
}

// actionWords gives the first words of the actions that the query asks for, without capitals.
func (q Query) actionWords() string {
	words := strings.Join(strings.Fields(strings.ToLower(q.Action)), " ")
	name := strings.TrimPrefix(words, "order ")
	for command, operation := range commands {
		if name == command || name == operation {
			return "order " + operation
		}
	}
	return words
}

// period gives the first moment that the query covers, and the first after it. Either is zero if it is not given.
func (q Query) period() (since, until time.Time, err error) {
	const usage = "this must be a time such as 2026-03-01 08:00:00, a date, or a time ago, such as 24h or 7d"
	since, _, ok := parseTime(q.Since)
	if !ok {
		return since, until, fault.At("since", usage)
	}
	until, length, ok := parseTime(q.Until)
	if !ok {
		return since, until, fault.At("until", usage)
	}
	// Whoever copies an entry's time from a table means to find that entry, whose time has a fraction of a second too.
	if length < day || until.Equal(since) {
		until = until.Add(length)
	}
	return since, until, nil
}

const day = 24 * time.Hour

// layouts gives, for each way to write a time, how long the period is that it names.
var layouts = map[string]time.Duration{
	time.RFC3339: 0, time.DateOnly: day, time.DateTime: time.Second, "2006-01-02T15:04:05": time.Second,
	"2006-01-02 15:04": time.Minute, "2006-01-02T15:04": time.Minute,
}

// parseTime gives the zero time for empty text.
func parseTime(text string) (at time.Time, length time.Duration, ok bool) {
	if text = strings.TrimSpace(text); text == "" {
		return at, 0, true
	}
	for layout, length := range layouts {
		if at, err := time.Parse(layout, strings.TrimSuffix(strings.ToUpper(text), " UTC")); err == nil {
			return at, length, true
		}
	}
	text = strings.ToLower(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Now().AddDate(0, 0, -int(days)), 0, err == nil
	}
	ago, err := time.ParseDuration(text)
	return time.Now().Add(-ago), 0, err == nil && ago >= 0
}

// InUTC rewrites a time of day that names no zone, from the given zone into UTC. Other text stays as it is.
func InUTC(text string, zone *time.Location) string {
	for layout, length := range layouts {
		if at, err := time.ParseInLocation(layout, strings.TrimSpace(text), zone); err == nil && length%day != 0 {
			return at.UTC().Format(layout)
		}
	}
	return text
}
