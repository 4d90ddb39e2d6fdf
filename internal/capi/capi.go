// Package capi is the Cloud API: the registry of the methods that a block's steps call.
package capi

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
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
	Object      bool   `json:"object"`
	Description string `json:"description"`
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
}

// Unchanged is the failure of a call that is known to have changed nothing.
type Unchanged struct{ Err error }

func (u Unchanged) Error() string { return u.Err.Error() }
func (u Unchanged) Unwrap() error { return u.Err }

// Call is one call of a method.
type Call struct {
	// Parameters are JSON values, which may hold handles.
	Parameters map[string]any
	// Step is the name of the step on its order.
	Step     string
	Intent   Intent
	Ledger   Ledger
	Redactor *seal.Redactor
	Log      func(line string)
}

// Deployment is what ran a stack's state.
type Deployment struct {
	TemplateVersion string `json:"template_version"`
	Engine          string `json:"engine"`
	EngineVersion   string `json:"engine_version"`
	LockFile        string `json:"lock_file"`
}

// Ledger is what is stored of one stack, as the order that holds its lock sees it.
type Ledger interface {
	engine.Observer
	Claim() engine.Claim
	// LoadState gives the newest state, or with earlier the one from before this order; nil if there is none.
	LoadState(ctx context.Context, earlier bool) ([]byte, error)
	// LastDeployment is the zero value for a stack that has had none.
	LastDeployment(ctx context.Context) (Deployment, error)
	// Fence is an error if another order has taken the stack. None can until tx ends.
	Fence(ctx context.Context, tx postgres.DB) error
	// Begin records, before the engine starts, that the order may change something.
	Begin(ctx context.Context, deployment Deployment, recipe engine.Recipe) error
}

// RedactedState gives a state of the ledger as scripts and the CMDB may see it.
func RedactedState(ctx context.Context, ledger Ledger, earlier bool, redactor *seal.Redactor) (*tfstate.State, error) {
	data, err := ledger.LoadState(ctx, earlier)
	if err != nil {
		return nil, err
	}
	state, err := tfstate.ParseOrEmpty(data)
	if err != nil {
		return nil, err
	}
	return state.ForScripts(redactor), nil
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
			return Method{}, part.name, fmt.Errorf("unknown CAPI %s %q%s", part.name, part.of(key), fault.Suggest(part.of(key), slices.Compact(known)))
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
