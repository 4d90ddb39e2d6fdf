// Package tfspec is what the driver's two halves say to each other through an executor: its own parts of a run's Spec
// and Result. All of it is plain data.
package tfspec

import (
	"encoding/json"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/platform/git"
)

// The commands. Each first finds its engine, and runs init if the machine has no prepared folder for the module.
const (
	// Prepare does no more, and its result's value is a Prepared.
	Prepare = "prepare"
	// Query gives the Lists.
	Query = "query"
	// Plan gives the PlanArchive and the PlanJSON.
	Plan = "plan"
	// Apply applies the PlanArchive, if it is given one, and gives the KeptFiles.
	Apply = "apply"
	// Adopt writes a template for the Adoption. Its result's value is an Adopted, and it gives the AdoptedState and the
	// PlanJSON.
	Adopt = "adopt"
)

// The artifacts. They hold secrets in clear.
const (
	// PlanArchive has the plan file, and the files that the plan made, such as a function's zip, which its apply needs.
	PlanArchive = "plan.tar.gz"
	// Lists is JSON with a driver.Listed for each type. Its sensitive attributes are masked.
	Lists = "lists.json"
	// PlanJSON is what `show -json` prints.
	PlanJSON = "plan.json"
	// KeptFiles has what the stack's applies have made or changed in the source, for its next plan or apply.
	// It is empty if there is nothing.
	KeptFiles = "files.tar.gz"
	// AdoptedState has the resources that a template was written for.
	AdoptedState = "adopted.tfstate"
)

// Settings are those of a Spec.
type Settings struct {
	Engine binaries.Need `json:"engine"`
	// PreferredVersion is that of a saved plan's engine. It is taken if it meets the need, and can be had.
	PreferredVersion string `json:"preferred_version,omitempty"`
	Module           Module `json:"module"`
	// Query is set for the command of that name.
	Query QuerySettings `json:"query,omitzero"`

	// HasOldState is set for Prepare if the state is from an engine that did not mark its providers' secrets.
	HasOldState bool `json:"has_old_state,omitempty"`

	// Adoption is set for Adopt, which is otherwise like Plan.
	Adoption *driver.Adoption `json:"adoption,omitempty"`

	// The rest is for Plan and Apply.
	// HasNewSource is set if the KeptFiles are from another version. Where this one has a file too, its own counts.
	HasNewSource bool                `json:"has_new_source,omitempty"`
	Destroy      bool                `json:"destroy,omitempty"`
	Options      driver.Options      `json:"options,omitzero"`
	Providers    overrides.Providers `json:"providers,omitzero"`
	// Variables is an object with those that hold no secret.
	Variables json.RawMessage `json:"variables,omitempty"`
	// Redirects holds, by folder in the source, the overrides that have it read the RemoteStates of the Secrets.
	Redirects map[string]string `json:"redirects,omitempty"`
	// PlanNeedsVariables is set if the variables have to be given beside the saved plan.
	PlanNeedsVariables bool `json:"plan_needs_variables,omitempty"`
}

// QuerySettings are the lists to make, and the module's name for the provider that makes them.
type QuerySettings struct {
	Provider string             `json:"provider"`
	Lists    []driver.QueryList `json:"lists"`
}

// Module is a root module, with all that its prepared folder depends on besides the files and the engine.
type Module struct {
	// Path is its folder in the source.
	Path string `json:"path"`
	// Repairs holds, by path, the files that are rewritten for a run.
	Repairs map[string][]byte `json:"repairs,omitempty"`
	// InitVariables is an object with the values that init needs; empty if it needs none.
	InitVariables json.RawMessage `json:"init_variables,omitempty"`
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
	// RemoteStates holds the outputs of other stacks, by the name of their file.
	RemoteStates map[string][]byte `json:"remote_states,omitempty"`
	// Known is set for Adopt, and has the secrets that must not be written into the template.
	Known []string `json:"known,omitempty"`
}

// Prepared is what a Prepare run has chosen. The order's later runs keep to it.
type Prepared struct {
	EngineVersion string `json:"engine_version"`
	// LockFile holds the providers that init chose, with their hashes.
	LockFile string `json:"lock_file"`
	// Sensitive is set only where the engine, or the state, does not mark what the providers' schemas do.
	Sensitive tfstate.Sensitive `json:"sensitive,omitempty"`
}

// Adopted is what an Adopt run has written.
type Adopted struct {
	Files     driver.Files `json:"files"`
	Addresses []string     `json:"addresses"`
}

// OriginsFile is among downloaded modules, and holds a list of Origin.
const OriginsFile = "cmpd-origins.json"

// Origin is where a downloaded module came from. It has a Version if that is a registry, and a Commit if it is git.
type Origin struct {
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	Commit  string `json:"commit,omitempty"`
	// Constraints are those of the calls of a registry's module.
	Constraints []string `json:"constraints,omitempty"`
}
