// Package fault holds the few kinds of error that a caller can act on. The API maps them to
// HTTP in one place; any other error is cmpd's own failure.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Code is a kind of error.
type Code int

// The kinds of error.
const (
	Internal Code = iota
	Invalid
	NotFound
	Conflict
	Unauthenticated
	Forbidden
	Stale
	TooLarge
	Throttled
	// Unavailable is the failure of another server that the request needs.
	Unavailable
)

// Problem is what is wrong with one field of an input.
type Problem struct {
	Location string `json:"location" doc:"The path of the field, such as parameters.size."`
	Message  string `json:"message"`
	Line     int    `json:"line,omitempty" doc:"The line within the field's own text, for a script."`
}

// Error is an error that may be shown to the caller.
type Error struct {
	Code     Code
	Message  string
	Problems []Problem
	// RetryAfter is how long a Throttled caller has to wait.
	RetryAfter time.Duration
	// Command is the CLI's way to do what the message advises. The portal shows the message too, so that names none.
	Command string
}

func (e *Error) Error() string {
	if len(e.Problems) == 0 {
		return e.Message
	}
	parts := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		parts[i] = strings.TrimPrefix(p.Location+": "+p.Message, ": ")
	}
	return e.Message + ": " + strings.Join(parts, "; ")
}

// New makes an error of the given kind.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithCommand sets the Command of an error that this package has made.
func WithCommand(err error, format string, args ...any) error {
	if known, ok := errors.AsType[*Error](err); ok {
		known.Command = fmt.Sprintf(format, args...)
	}
	return err
}

// At makes an Invalid error about one field.
func At(location, format string, args ...any) error {
	var problems Problems
	problems.Add(location, format, args...)
	return problems.Err("the request is not valid")
}

// Wait makes a Throttled error. The time is rounded up to seconds.
func Wait(wait time.Duration, reason string) error {
	wait = max(time.Second, (wait + time.Second - 1).Truncate(time.Second))
	return &Error{Code: Throttled, Message: fmt.Sprintf("%s; try again in %s", reason, wait), RetryAfter: wait}
}

// Wrap says what was being done when err happened. It gives nil for nil, so that it can wrap a function's last step.
func Wrap(err error, activity string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", activity, err)
}

// CodeOf gives the kind of err.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Internal
}

// Problems collects every bad field of an input, so that one reply names them all.
type Problems []Problem

// Add records a problem.
func (p *Problems) Add(location, format string, args ...any) {
	*p = append(*p, Problem{Location: location, Message: fmt.Sprintf(format, args...)})
}

// Err is nil if there are no problems, else an Invalid error that lists them.
func (p *Problems) Err(message string) error {
	if len(*p) == 0 {
		return nil
	}
	return &Error{Code: Invalid, Message: message, Problems: *p}
}
