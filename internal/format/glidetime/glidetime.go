// Package glidetime reads the times in ServiceNow's queries, such as gs.daysAgoStart(7). They look like JavaScript,
// but each is matched against the few shapes that are known, and nothing is run. All times are in UTC.
package glidetime

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Span is a period. Last is its last whole second.
type Span struct{ First, Last time.Time }

// edge gives the last second for "end", and otherwise the first.
func (s Span) edge(which string) time.Time {
	if strings.EqualFold(which, "end") {
		return s.Last
	}
	return s.First
}

const units = `(second|minute|hour|day|week|month|quarter|year)`

var (
	call      = regexp.MustCompile(`^\s*gs\.(\w+)\(([^()]*)\)\s*;?\s*$`)
	agoName   = regexp.MustCompile(`^` + units + `sAgo(Start|End)?$`)
	edgeName  = regexp.MustCompile(`^(beginning|end)Of(\w+)$`)
	count     = regexp.MustCompile(`^['"]?(-?\d{1,5})['"]?$`)
	dateParts = regexp.MustCompile(`^['"]([\d :-]+)['"](?:\s*,\s*['"]([\d:]+|start|end)['"])?$`)
	period    = regexp.MustCompile(`^(this|current|last|next)([1-9]\d{0,3})?` + units + `s?$`)
	distance  = regexp.MustCompile(`^@` + units + `(?:ofweek)?@(ago|ahead)@(\d{1,5})$`)
)

// Call gives the time that a call of one of the date helpers stands for.
func Call(text string, now time.Time) (time.Time, error) {
	if match := call.FindStringSubmatch(text); match != nil {
		// A year of more or fewer than four digits would not sort as text.
		if at, ok := helper(match[1], strings.TrimSpace(match[2]), now.UTC()); ok && at.Year() > 0 && at.Year() < 1e4 {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("a query runs no JavaScript, and reads only date helpers such as %s or %s",
		"gs.daysAgoStart(7)", "gs.dateGenerate('2026-01-31','23:59:59')")
}

func helper(name, arguments string, now time.Time) (at time.Time, ok bool) {
	if name == "dateGenerate" {
		return generate(arguments)
	}
	if ago, n := agoName.FindStringSubmatch(name), count.FindStringSubmatch(arguments); ago != nil && n != nil {
		at = shift(now, ago[1], -number(n[1]))
		if ago[2] != "" {
			at = around(at, ago[1]).edge(ago[2])
		}
		return at, true
	}
	if arguments != "" {
		return at, false
	}
	if match := edgeName.FindStringSubmatch(name); match != nil {
		span, ok := Named(match[2], now)
		return span.edge(match[1]), ok
	}
	at, ok = map[string]time.Time{
		"now": around(now, "day").First, "nowDateTime": now, "nowNoTZ": now, "nowGlideDateTime": now,
		"yesterday": shift(now, "day", -1), "lastWeek": shift(now, "week", -1),
	}[name]
	return at, ok
}

// generate reads a date with its time, or a date and then a time, "start" or "end".
func generate(arguments string) (time.Time, bool) {
	match := dateParts.FindStringSubmatch(arguments)
	if match == nil {
		return time.Time{}, false
	}
	date, clock := match[1], match[2]
	if day, err := time.Parse(time.DateOnly, date); err == nil && !strings.Contains(clock, ":") {
		return around(day, "day").edge(clock), clock == "" || clock == "start" || clock == "end"
	}
	at, err := time.Parse(time.DateTime, strings.TrimSpace(date+" "+clock))
	return at, err == nil
}

// Named gives the period with a name such as Today, LastMonth or "Last 7 days", or the day with a date.
func Named(name string, now time.Time) (span Span, ok bool) {
	if day, err := time.Parse(time.DateOnly, name); err == nil {
		return around(day, "day"), true
	}
	now, name = now.UTC(), strings.ToLower(strings.ReplaceAll(name, " ", ""))
	if days, ok := map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}[name]; ok {
		return around(shift(now, "day", days), "day"), true
	}
	if name == "oneyearago" {
		return around(shift(now, "year", -1), "month"), true
	}
	match := period.FindStringSubmatch(name)
	if match == nil {
		return span, false
	}
	which, n, unit := match[1], number(match[2]), match[3]
	between := func(from, to int) Span {
		return Span{around(shift(now, unit, from), unit).First, around(shift(now, unit, to), unit).Last}
	}
	switch {
	case which == "next":
		return between(1, max(n, 1)), true
	case which != "last":
		return between(0, 0), n == 0
	case n == 0:
		return between(-1, -1), true
	case unit == "quarter" || unit == "year":
		return between(1-n, 0), true // the last two years are this one and the one before
	}
	return between(-n, 0), true
}

// Relative reads a distance from now, such as @hour@ago@3. It also gives the hour, or other unit, that the time is in.
func Relative(text string, now time.Time) (at time.Time, span Span, ok bool) {
	match := distance.FindStringSubmatch(text)
	if match == nil {
		return at, span, false
	}
	n := number(match[3])
	if match[2] == "ago" {
		n = -n
	}
	at = shift(now.UTC(), match[1], n)
	return at, around(at, match[1]), true
}

// number reads digits that a pattern has matched. It is 0 for none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

var (
	lengths = map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour}
	days    = map[string]int{"day": 1, "week": 7}
	months  = map[string]int{"month": 1, "quarter": 3, "year": 12}
)

func shift(at time.Time, unit string, n int) time.Time {
	shifted := at.Add(time.Duration(n)*lengths[unit]).AddDate(0, n*months[unit], n*days[unit])
	if months[unit] > 0 && shifted.Day() != at.Day() {
		return shifted.AddDate(0, 0, -shifted.Day()) // a month before 31 March is the end of February
	}
	return shifted
}

// around gives the whole unit that a time is in. A week starts on Monday.
func around(at time.Time, unit string) Span {
	first := at.Truncate(lengths[unit] + time.Duration(days[unit])*24*time.Hour) // Go's zero time is a Monday
	if n := months[unit]; n > 0 {
		first = time.Date(at.Year(), at.Month()-(at.Month()-1)%time.Month(n), 1, 0, 0, 0, 0, time.UTC)
	}
	return Span{first, shift(first, unit, 1).Add(-time.Second)}
}
