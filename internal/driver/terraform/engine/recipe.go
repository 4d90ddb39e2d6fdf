package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// Recipe is what it takes to run a job by hand. Of each secret it has only the name.
type Recipe struct {
	Workspace string           `json:"workspace,omitempty"`
	Override  providerOverride `json:"override,omitzero"`
	Values    map[string]any   `json:"values"`
	Secrets   []string         `json:"secrets,omitempty"`
	// Env is nil where a variable is a secret.
	Env map[string]any `json:"env,omitempty"`
}

// Recipe gives the job's recipe.
func (job Job) Recipe() Recipe {
	recipe := Recipe{Workspace: job.Prepared.module.Workspace, Env: map[string]any{}}
	recipe.Override, recipe.Values = overrideProviders(job.Providers)
	maps.Copy(recipe.Values, job.Variables)
	for _, name := range slices.Sorted(maps.Keys(recipe.Values)) {
		if seal.HasSecret(recipe.Values[name]) {
			delete(recipe.Values, name)
			recipe.Secrets = append(recipe.Secrets, name)
		}
	}
	for name, value := range job.Env {
		if recipe.Env[name] = value; seal.HasSecret(value) {
			recipe.Env[name] = nil
		}
	}
	return recipe
}

// localBackend names its own folder for workspaces. With the usual one, init would ask to migrate them onto themselves.
const localBackend = `# The state is in this folder. To move it, delete this file, and run init -migrate-state.
terraform {
  backend "local" { workspace_dir = "workspaces" }
}
`

// Write makes a root module's folder one in which the plain engine finds the state and the values.
// Of the secrets, those in known are written too.
func (r Recipe) Write(root, engine, lockFile string, state []byte, known map[string]any) error {
	values, needed := maps.Clone(r.Values), ""
	for _, name := range r.Secrets {
		if value, ok := known[name]; ok {
			values[name] = value
		} else {
			needed += fmt.Sprintf("    TF_VAR_%s=…\n", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		value := "…"
		if r.Env[name] != nil {
			value = jsonval.Text(r.Env[name])
		}
		needed += fmt.Sprintf("    %s=%s\n", name, value)
	}
	if needed != "" {
		needed = "It holds no credential. cmpd ran it with these settings, which you need in your environment:\n\n" + needed + "\n"
	}
	var indented bytes.Buffer
	statePath, err := filepath.Join(root, "terraform.tfstate"), json.Indent(&indented, []byte(jsonval.Text(values)+"\n"), "", "  ")
	if r.Workspace != "" && r.Workspace != "default" {
		statePath = filepath.Join(root, "workspaces", r.Workspace, "terraform.tfstate")
		err = errors.Join(err, writeFile(filepath.Join(root, ".terraform", "environment"), []byte(r.Workspace)))
	}
	backend, errBackend := lastOverride(root, ".tf")
	variables, errVariables := lastOverride(root, ".auto.tfvars.json")
	return errors.Join(err, errBackend, errVariables, r.Override.write(root), writeFile(statePath, state), writeFile(variables, indented.Bytes()),
		writeFile(filepath.Join(root, lockFileName), []byte(lockFile)),
		writeFile(backend, []byte(localBackend)),
		writeFile(filepath.Join(root, "EXPORTED.md"), fmt.Appendf(nil,
			"# A stack exported from cmpd\n\nThis folder has the stack's state and values, secrets included.\n\n%sThen run `%s init` and `%[2]s plan` here.\n",
			needed, engine)))
}
