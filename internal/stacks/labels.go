package stacks

import (
	"regexp"
	"strings"
	"unicode"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
)

// Labels are text by key, by which rollouts, schedules and lists choose stacks.
type Labels map[string]string

var labelKey = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,62}$`)

// Check reports what is wrong with those of a stack, or with those that choose some.
func (labels Labels) Check(problems *fault.Problems, location string) {
	if len(labels) > 64 {
		problems.Add(location, "there may be 64 labels at most")
		return
	}
	for _, key := range defs.Keys(labels) {
		if !labelKey.MatchString(key) {
			problems.Add(location, "%.70q can't be a label's key, which has 1 to 63 letters, digits and ._/-", key)
		} else if len(labels[key]) > 255 || strings.ContainsFunc(labels[key], unicode.IsControl) {
			problems.Add(location+"."+key, "a label has up to 255 bytes, and no control character")
		}
	}
}

// ParseLabels reads some that are written as KEY=VALUE.
func ParseLabels(location string, written []string) (Labels, error) {
	labels := Labels{}
	var problems fault.Problems
	for _, text := range written {
		key, value, ok := strings.Cut(text, "=")
		if earlier, twice := labels[key]; !ok || twice && earlier != value {
			problems.Add(location, "a label is written as KEY=VALUE, with each key once")
		}
		labels[key] = value
	}
	labels.Check(&problems, location)
	return labels, problems.Err("the request is not valid")
}

// Has reports whether the labels include all of some others.
func (labels Labels) Has(others Labels) bool {
	for key, wanted := range others {
		if value, ok := labels[key]; !ok || value != wanted {
			return false
		}
	}
	return true
}

// OrEmpty is for JSON, in which nil would be null.
func (labels Labels) OrEmpty() Labels {
	if labels == nil {
		return Labels{}
	}
	return labels
}
