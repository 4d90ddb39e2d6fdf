package defs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Checker collects what is wrong with one definition, and what it uses.
type Checker struct {
	fault.Problems
	DB postgres.DB
	// Previous is the definition that is being replaced, or nil.
	Previous Definition
	// Warnings are for what is allowed, but may not be meant.
	Warnings []string
	uses     map[Ref]bool
	// err is a failure of ours, such as a lost connection, and no fault of the definition.
	err error
	// outside is the definition's slow work, kept across the passes of one Apply.
	outside *outsideWork
}

type outsideWork struct {
	run    func(ctx context.Context) (any, error)
	done   bool
	result any
	err    error
}

// Outside gives the result of slow work, such as a download, which must not hold up every order by
// running under the lock on definitions. The first time, it only notes the work. Apply then
// releases the lock, does the work, and starts again. A failure of the work is a problem at location.
func Outside[T any](c *Checker, location string, work func(ctx context.Context) (T, error)) (result T, ok bool) {
	if !c.outside.done {
		c.outside.run = func(ctx context.Context) (any, error) { return work(ctx) }
		return result, false
	}
	c.Fail(location, c.outside.err)
	result, _ = c.outside.result.(T)
	return result, c.outside.err == nil
}

// Fail records err as a problem at location if it is the definition's fault. Any other error ends the whole batch.
func (c *Checker) Fail(location string, err error) {
	switch {
	case err == nil:
	case fault.CodeOf(err) == fault.Internal:
		c.err = err
	default:
		c.Add(location, "%s", err)
	}
}

// Warn adds a warning.
func (c *Checker) Warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// AddOrWarn is Add, for a rule that an earlier release lacked. Where the stored definition has the same fault, it only
// warns, so that the file which stored it still applies.
func (c *Checker) AddOrWarn(isStored bool, location, format string, args ...any) {
	if isStored {
		c.Warn("%s: %s", location, fmt.Sprintf(format, args...))
	} else {
		c.Add(location, format, args...)
	}
}

// Require reports a field that is empty.
func (c *Checker) Require(location, value string) {
	if value == "" {
		c.Add(location, "this field is required")
	}
}

// OneOf reports a field that is not one of the choices.
func (c *Checker) OneOf(location, value string, choices ...string) {
	if value == "" {
		c.Add(location, "this field is required: %s", strings.Join(choices, ", "))
	} else if !slices.Contains(choices, value) {
		c.Add(location, "%q is not known%s", value, fault.Suggest(value, choices))
	}
}

// CheckChoice is OneOf for a field that has a type of its own.
func CheckChoice[T ~string](c *Checker, location string, value T, choices ...T) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	c.OneOf(location, string(value), names...)
}

// Keys gives the keys of a map in order, so that problems are listed the same way each time.
func Keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
