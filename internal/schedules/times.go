package schedules

import (
	"time"

	"cmpd/internal/schedules/crontimes"
)

func (s *Schedule) times(action Action) crontimes.Times {
	zone, _ := time.LoadLocation(s.TimeZone) // it was checked when it was stored, and so was the cron
	times, _ := crontimes.Parse(action.Cron, zone)
	return times
}

// latest gives the last moment after one, and up to another, at which anything was due, and the actions that were.
func (s *Schedule) latest(after, until time.Time) (last time.Time, due []Action) {
	for _, action := range s.Actions {
		if own := s.times(action).Latest(after, until); own.After(last) {
			last, due = own, []Action{action}
		} else if !own.IsZero() && own.Equal(last) {
			due = append(due, action)
		}
	}
	return last, due
}
