package terraform

import (
	"maps"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/platform/seal"
)

// recipe is what it takes to repeat a run by hand. Of each secret it has only the name. It is stored with each run.
type recipe struct {
	Workspace string              `json:"workspace,omitempty"`
	Override  overrides.Providers `json:"override,omitzero"`
	Values    map[string]any      `json:"values"`
	Secrets   []string            `json:"secrets,omitempty"`
	// Network is that of the run's downloads.
	Network string `json:"network,omitempty"`
	// Env is nil where a variable is a secret.
	Env map[string]any `json:"env,omitempty"`
}

func recipeOf(request driver.Request) recipe {
	r := recipe{Workspace: request.Settings.Workspace, Network: networkOf(request.Place), Env: map[string]any{}}
	r.Override, r.Values = overrides.ForProviders(request.Providers)
	maps.Copy(r.Values, request.Variables)
	for _, name := range slices.Sorted(maps.Keys(r.Values)) {
		if seal.HasSecret(r.Values[name]) || isSecretPath(r.Values[name]) {
			delete(r.Values, name)
			r.Secrets = append(r.Secrets, name)
		}
	}
	for name, value := range request.Env {
		if seal.HasSecret(value) || isSecretPath(value) {
			value = nil
		}
		r.Env[name] = value
	}
	return r
}
