package defs

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

// Duration is a length of time as people write it: 90s, 30m, 12h, 7d, 2w or 1d12h. Empty is none.
type Duration string

const longest = 20 * 366 * 24 * time.Hour

var daysAndRest = regexp.MustCompile(`^(?:(\d{1,3})w)?(?:(\d{1,4})d)?(.*)$`)

// Value gives the length; 0 for none.
func (d Duration) Value() time.Duration {
	const day = 24 * time.Hour
	parts := daysAndRest.FindStringSubmatch(string(d))
	if parts == nil {
		return 0
	}
	weeks, _ := strconv.Atoi(parts[1])
	days, _ := strconv.Atoi(parts[2])
	rest, err := time.ParseDuration(parts[3])
	if parts[3] != "" && err != nil || rest < 0 || rest > longest {
		return 0
	}
	return time.Duration(7*weeks+days)*day + rest
}

// DecodeValue takes from a second to 20 years.
func (d *Duration) DecodeValue(value any) error {
	text, _ := value.(string)
	*d = Duration(text)
	if value != "" && (d.Value() < time.Second || d.Value() > longest) {
		return errors.New("this must be a time from a second to 20 years, such as 30m, 12h or 7d")
	}
	return nil
}
