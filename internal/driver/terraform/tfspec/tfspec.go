// Package tfspec is what the driver's two halves say to each other through an executor: its own parts of a run's Spec
// and Result. All of it is plain data.
package tfspec

import (
	"encoding/json"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/platform/git"
)

// The commands. Each first finds its engine, and runs init if the machine has no prepared folder for the module.
const (
	// Prepare does no more, and its result's value is a Prepared.
	Prepare = "prepare"
	// Plan gives both of the artifacts.
	Plan = "plan"
	// Apply applies the PlanArchive, if it is given one.
	Apply = "apply"
)

// The artifacts. Both hold secrets in clear.
const (
	// PlanArchive has the plan file, and the files that the plan made, such as a function's zip, which its apply needs.
	PlanArchive = "plan.tar.gz"
	// PlanJSON is what `show -json` prints.
	PlanJSON = "plan.json"
)

// Settings are those of a Spec.
type Settings struct {
	Engine binaries.Need `json:"engine"`
	// PreferredVersion is that of a saved plan's engine. It is taken if it meets the need, and can be had.
	PreferredVersion string `json:"preferred_version,omitempty"`
	Module           Module `json:"module"`

	// The rest is for Plan and Apply.
	Destroy   bool                `json:"destroy,omitempty"`
	Options   driver.Options      `json:"options,omitzero"`
	Providers overrides.Providers `json:"providers,omitzero"`
	// Variables is an object with those that hold no secret.
	Variables json.RawMessage `json:"variables,omitempty"`
	// PlanNeedsVariables is set if the variables have to be given beside the saved plan.
	PlanNeedsVariables bool `json:"plan_needs_variables,omitempty"`
}

// Module is a root module, with all that its prepared folder depends on besides the files and the engine.
type Module struct {
	// Path is its folder in the source.
	Path string `json:"path"`
	// Repairs holds, by path, the files that today's engines take only once rewritten.
	Repairs map[string][]byte `json:"repairs,omitempty"`
	// CallsRemote is set if it calls remote modules. FromRegistry lists those that come from a registry.
	CallsRemote  bool     `json:"calls_remote,omitempty"`
	FromRegistry []string `json:"from_registry,omitempty"`
	// ProviderVersions are further constraints, by source address.
	ProviderVersions map[string]string `json:"provider_versions,omitempty"`
	// LockFile, if set, takes the place of the template's own.
	LockFile  string `json:"lock_file,omitempty"`
	Workspace string `json:"workspace,omitempty"`
}

// Secrets are those of a Spec.
type Secrets struct {
	// SourceAuth signs in to fetch modules and providers.
	SourceAuth git.Auth `json:"source_auth,omitzero"`
	// Variables is an object with those that hold a secret.
	Variables json.RawMessage `json:"variables,omitempty"`
}

// Prepared is what a Prepare run has chosen. The order's later runs keep to it.
type Prepared struct {
	EngineVersion string `json:"engine_version"`
	// LockFile holds the providers that init chose, with their hashes.
	LockFile string `json:"lock_file"`
}
