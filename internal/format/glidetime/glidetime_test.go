package glidetime

import (
	"testing"
	"time"
)

// A Tuesday, on a day that February lacks.
var now = time.Date(2026, 3, 31, 14, 25, 36, 0, time.UTC)

func TestCall(t *testing.T) {
	for text, want := range map[string]string{
		`gs.dateGenerate("2026-01-02 03:04:05")`:   "2026-01-02 03:04:05",
		`gs.dateGenerate('2026-01-02','03:04:05')`: "2026-01-02 03:04:05",
		`gs.dateGenerate("2026-01-02", "start")`:   "2026-01-02 00:00:00",
		` gs.dateGenerate('2026-01-02','end');`:    "2026-01-02 23:59:59",
		`gs.minutesAgo(30)`:                        "2026-03-31 13:55:36",
		`gs.hoursAgoEnd(1)`:                        "2026-03-31 13:59:59",
		`gs.daysAgoStart(-1)`:                      "2026-04-01 00:00:00",
		`gs.monthsAgo(1)`:                          "2026-02-28 14:25:36",
		`gs.quartersAgoStart(1)`:                   "2025-10-01 00:00:00",
		`gs.nowDateTime()`:                         "2026-03-31 14:25:36",
		`gs.endOfYesterday()`:                      "2026-03-30 23:59:59",
		`gs.beginningOfThisWeek()`:                 "2026-03-30 00:00:00",
		`gs.endOfLastWeek()`:                       "2026-03-29 23:59:59",
		`gs.endOfLastMonth()`:                      "2026-02-28 23:59:59",
		`gs.beginningOfLast7Days()`:                "2026-03-24 00:00:00",
		`gs.endOfLast7Days()`:                      "2026-03-31 23:59:59",
		`gs.beginningOfLast2Years()`:               "2025-01-01 00:00:00",
		`gs.endOfNext2Quarters()`:                  "2026-09-30 23:59:59",
		`gs.beginningOfCurrentHour()`:              "2026-03-31 14:00:00",
	} {
		if got, err := Call(text, now); err != nil || got.Format(time.DateTime) != want {
			t.Errorf("%s gave %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "1", "gs.getUserID()", "gs.daysAgo()", "gs.daysAgo(1+1)", "gs.daysAgo(1);gs.daysAgo(2)", "gs.now(1)",
		"gs.daysAgo(gs.daysAgo(1))", "gs.dateGenerate('2026-02-30','end')", "gs.dateGenerate('2026-01-02','7')",
		"gs.yearsAgo(99999)", "gs.beginningOfTime()", "gs.endOfThis2Days()",
	} {
		if got, err := Call(text, now); err == nil {
			t.Errorf("%s gave %s", text, got)
		}
	}
}
