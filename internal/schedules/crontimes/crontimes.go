// Package crontimes tells when a cron line is due in a time zone, once for each time, also when the clocks change.
package crontimes

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Times are those of one line in one zone.
type Times struct {
	onClocks cron.Schedule
	zone     *time.Location
}

// Parse reads a line of five fields.
func Parse(text string, zone *time.Location) (Times, error) {
	if len(strings.Fields(text)) != 5 || strings.Contains(text, "=") {
		return Times{}, errors.New("this has five fields: minute, hour, day, month and weekday, such as 0 19 * * 1-5")
	}
	parsed, err := cron.ParseStandard("TZ=UTC " + text)
	if err != nil {
		return Times{}, fmt.Errorf("this can't be read: %w", err)
	} else if parsed.Next(time.Now()).IsZero() {
		return Times{}, errors.New("there is no such day")
	}
	return Times{parsed, zone}, nil
}

// clockChange is more than the clocks of a place are ever put forward or back.
const clockChange = 3 * time.Hour

// wallClock gives what the clocks of a moment's zone show, as if that were UTC.
func wallClock(moment time.Time) time.Time {
	_, offset := moment.Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// momentOf gives the one moment that stands for a time on the clocks of a zone. A time that they show twice gets one of
// the two, and one that they leave out is as much later as they were put forward.
func momentOf(wall time.Time, zone *time.Location) time.Time {
	moment := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, zone)
	return moment.Add(max(0, wall.Sub(wallClock(moment))))
}

// moments gives those that are due after one. Round a change of the clocks they may be out of order.
func (t Times) moments(after time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		start := wallClock(after.In(t.zone)).Add(-clockChange)
		for wall := t.onClocks.Next(start); !wall.IsZero(); wall = t.onClocks.Next(wall) {
			if moment := momentOf(wall, t.zone); moment.After(after) && !yield(moment) {
				return
			}
		}
	}
}

// Next gives the first moment after one.
func (t Times) Next(after time.Time) (first time.Time) {
	for moment := range t.moments(after) {
		if first.IsZero() || moment.Before(first) {
			first = moment
		} else if moment.Sub(first) > clockChange {
			break
		}
	}
	return first
}

// Latest gives the last moment after one and up to another. It is zero if there is none.
func (t Times) Latest(after, until time.Time) (last time.Time) {
	for moment := range t.moments(after) {
		if moment.Sub(until) > clockChange {
			break
		} else if !moment.After(until) && moment.After(last) {
			last = moment
		}
	}
	return last
}
