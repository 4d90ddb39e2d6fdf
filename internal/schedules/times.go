package schedules

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

func parseCron(text string) (cron.Schedule, error) {
	if len(strings.Fields(text)) != 5 || strings.Contains(text, "=") {
		return nil, errors.New("this has five fields: minute, hour, day, month and weekday, such as 0 19 * * 1-5")
	}
	parsed, err := cron.ParseStandard("TZ=UTC " + text)
	if err != nil {
		return nil, fmt.Errorf("this can't be read: %w", err)
	} else if parsed.Next(time.Now()).IsZero() {
		return nil, errors.New("there is no such day")
	}
	return parsed, nil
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

// moments gives those at which an action is due after one. Round a change of the clocks they may be out of order.
func (s *Schedule) moments(action Action, after time.Time) iter.Seq[time.Time] {
	zone, _ := time.LoadLocation(s.TimeZone) // it was checked when it was stored, and so was the cron
	times, _ := parseCron(action.Cron)
	return func(yield func(time.Time) bool) {
		for wall := times.Next(wallClock(after.In(zone)).Add(-clockChange)); !wall.IsZero(); wall = times.Next(wall) {
			if moment := momentOf(wall, zone); moment.After(after) && !yield(moment) {
				return
			}
		}
	}
}

// next gives the first moment after one at which an action is due.
func (s *Schedule) next(action Action, after time.Time) (first time.Time) {
	for moment := range s.moments(action, after) {
		if first.IsZero() || moment.Before(first) {
			first = moment
		} else if moment.Sub(first) > clockChange {
			break
		}
	}
	return first
}

// latest gives the last moment after one, and up to another, at which anything was due, and the actions that were.
func (s *Schedule) latest(after, until time.Time) (last time.Time, due []Action) {
	for _, action := range s.Actions {
		var own time.Time
		for moment := range s.moments(action, after) {
			if moment.Sub(until) > clockChange {
				break
			} else if !moment.After(until) && moment.After(own) {
				own = moment
			}
		}
		if own.After(last) {
			last, due = own, []Action{action}
		} else if !own.IsZero() && own.Equal(last) {
			due = append(due, action)
		}
	}
	return last, due
}
