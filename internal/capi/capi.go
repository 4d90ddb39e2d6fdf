// Package capi is the Cloud API: the registry of the methods that a block's steps call.
package capi

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// ScriptInterface is the interface under which expressions read the response of a script step.
const ScriptInterface = "Scripts"

// Key names a method.
type Key struct {
	Provider  string `json:"provider,omitempty"`
	Interface string `json:"interface,omitempty"`
	Method    string `json:"method,omitempty"`
	Version   string `json:"version,omitempty"`
}

// Parameter is one input of a method.
type Parameter struct {
	Name     string `json:"name"`
	Required bool   `json:"required"`
	// Object is set if its value is a JSON object, rather than text.
	Object      bool     `json:"object"`
	Description string   `json:"description"`
	Choices     []string `json:"choices,omitempty" doc:"The only values that it takes, if there is such a list."`
	// Check, if set, says why Run would refuse a value whatever the other parameters are. It has no effect.
	Check func(value any) error `json:"-"`
}

// Method is one version of something that a step can call. A released version never changes its meaning.
type Method struct {
	Key
	Parameters []Parameter `json:"parameters"`
	CloudAPI   string      `json:"cloud_api,omitempty" doc:"The definition that declares it, unless it is built in."`
	// ReadOnly is set for a method that changes nothing.
	ReadOnly bool `json:"-"`
	// Stateful is set for a method that keeps the stack's state.
	Stateful bool `json:"-"`
	// Run gives the response, redacted. It may give one with an error, if it got far enough to change something.
	Run func(ctx context.Context, call Call) (any, error) `json:"-"`
	// Salvage gives the response of a call whose worker died, from what that had stored. Its parameters are redacted.
	// It is nil for a method that stores nothing as it runs.
	Salvage func(ctx context.Context, call Call) (any, error) `json:"-"`
	// Resources gives what the stack has now, redacted. It is set for a method that is Stateful.
	Resources func(ctx context.Context, call Call) (*driver.Snapshot, error) `json:"-"`
}

// Unchanged is the failure of a call that is known to have changed nothing.
type Unchanged struct{ Err error }

func (u Unchanged) Error() string { return u.Err.Error() }
func (u Unchanged) Unwrap() error { return u.Err }

// Call is one call of a method.
type Call struct {
	// Parameters are JSON values, which may hold handles.
	Parameters map[string]any
	// OrderParameters are the order's own, of which the step's are made.
	OrderParameters map[string]any
	// Step is the name of the step on its order.
	Step     string
	Intent   Intent
	Ledger   Ledger
	Redactor *seal.Redactor
	Log      func(line string)
}

// Registry is the methods that steps can call.
type Registry []Method

// Find gives a method. Its error is about the first part of the key that is unknown, which field names.
func (r Registry) Find(key Key) (method Method, field string, err error) {
	parts := []struct {
		name string
		of   func(Key) string
	}{
		{"provider", func(k Key) string { return k.Provider }},
		{"interface", func(k Key) string { return k.Interface }},
		{"method", func(k Key) string { return k.Method }},
		{"version", func(k Key) string { return k.Version }},
	}
	left := slices.Clone(r)
	for _, part := range parts {
		var known []string
		for _, m := range left {
			known = append(known, part.of(m.Key))
		}
		left = slices.DeleteFunc(left, func(m Method) bool { return part.of(m.Key) != part.of(key) })
		if len(left) == 0 {
			slices.Sort(known)
			return Method{}, part.name, fmt.Errorf("unknown CAPI %s %q%s",
				part.name, part.of(key), fault.Suggest(part.of(key), slices.Compact(known)))
		}
	}
	return left[0], "", nil
}

// Parameter gives one of the method's parameters.
func (m Method) Parameter(name string) (Parameter, error) {
	var known []string
	for _, parameter := range m.Parameters {
		if parameter.Name == name {
			return parameter, nil
		}
		known = append(known, parameter.Name)
	}
	return Parameter{}, fmt.Errorf("%s has no parameter %q%s", m.Method, name, fault.Suggest(name, known))
}
