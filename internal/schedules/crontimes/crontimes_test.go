package crontimes

import (
	"strings"
	"testing"
	"time"
)

func TestEachTimeIsDueOnceAcrossAChangeOfTheClocks(t *testing.T) {
	for _, c := range []struct{ zone, cron, from, want string }{
		{"Europe/Berlin", "30 2 * * *", "2027-03-27T00:00:00Z", "27 01:30, 28 01:30, 29 00:30"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30T00:00:00Z", "30 00:30, 31 01:30, 01 01:30"},
		{"America/New_York", "30 2 * * *", "2027-03-13T00:00:00Z", "13 07:30, 14 07:30, 15 06:30"},
		{"America/New_York", "30 1 * * *", "2027-11-06T00:00:00Z", "06 05:30, 07 05:30, 08 06:30"},
		{"Asia/Kolkata", "0 19 * * 1-5", "2027-01-01T00:00:00Z", "01 13:30"},
	} {
		zone, _ := time.LoadLocation(c.zone)
		times, err := Parse(c.cron, zone)
		if err != nil {
			t.Fatal(err)
		}
		start, _ := time.Parse(time.RFC3339, c.from)
		var got []string
		for mark, now := start, start; now.Sub(start) < 72*time.Hour; now = now.Add(7 * time.Minute) {
			if at := times.Latest(mark, now); !at.IsZero() {
				if next := times.Next(mark); !next.Equal(at) {
					t.Errorf("%s was announced, and %s is due", next, at)
				}
				got, mark = append(got, at.UTC().Format("02 15:04")), now
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s in %s is due at %q, want %s", c.cron, c.zone, got, c.want)
		}
	}
}
